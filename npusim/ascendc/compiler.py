"""Finds clang, runs it, and keeps what it builds."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path

from npusim.errors import ConfigError

_OLDEST, _NEWEST = 15, 24  # _Float16 on x86 needs 15
_KEPT_BUILDS = 200
_MESSAGE_LINES = 60
_INSTALL = "On Debian 12: sudo apt-get install clang-16. On Ubuntu 24.04: sudo apt-get install clang"
_OUR_UNIT = re.compile(r"In file included from .*/unit\d+\.cpp:")
# A diagnostic about code that the user has not written, with the line that it quotes and the marks under that.
_IN_GENERATED_MAIN = re.compile(r"^((?:<config>|.*/npusim/launch\.h):\d.*)\n(?:.*\n[ |]*[~^][ ~^]*\n)?", re.MULTILINE)
_NOT_SIMULATED = {
    r"\bMatmul(Impl|Type|Config)?\b|TCubeTiling|REGIST_MATMUL_OBJ": "the high-level Matmul class",
    r"Soft[mM]ax(Config|Flash|ShapeInfo|Tiling)|'TopK\w*'": "this part of the high-level vector API",
    r"\bpto(/|::)|'pto'": "PTO's intrinsics",
    r"MicroAPI|RegTensor|__VEC_SCOPE__|__simd_vf__|\bReg::": "the register API of later chips",
}
_MAY_BE_OURS = r"AscendC'|'AscendC::|file not found|(identifier|call to|type name|template named) '([A-Z][a-z]|acl)"


def find_clang() -> str:
    """NPUSIM_CLANG names another compiler than the one that is found."""
    if sys.platform != "linux":
        raise ConfigError("Ascend C sources run on Linux alone; on other systems, use a container or WSL")
    chosen = os.environ.get("NPUSIM_CLANG")
    names = (
        [chosen] if chosen else ["clang++-16", "clang++", *(f"clang++-{n}" for n in range(_NEWEST, _OLDEST - 1, -1))]
    )
    for path in filter(None, map(shutil.which, names)):
        if re.search(r"-(1[5-9]|2\d)$", path) or major_version(path) >= _OLDEST:
            return path
    tried = f"NPUSIM_CLANG is {chosen!r}, which is not one" if chosen else "none was found"
    raise ConfigError(f"Ascend C needs clang {_OLDEST} or later, and {tried}. {_INSTALL}")


def major_version(path: str) -> int:
    with suppress(OSError):
        text = subprocess.run([path, "--version"], capture_output=True, text=True, errors="replace").stdout
        if found := re.search(r"clang version (\d+)", text):
            return int(found[1])
    return 0


def run_all(commands: Iterable[Sequence[str | Path]]) -> list[bytes]:
    """Runs some commands side by side, and returns their outputs. A failure is a ConfigError with its message."""
    commands, width, outputs = list(commands), os.cpu_count() or 1, []
    for first in range(0, len(commands), width):
        with ExitStack() as stack:
            started = []
            for command in commands[first : first + width]:
                output, messages = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=messages, start_new_session=True
                )
                stack.callback(end_group, process)
                started.append((process, output, messages))
            for process, output, messages in started:
                failed = process.wait()
                output.seek(0)
                messages.seek(0)
                if failed:
                    raise _compile_error(messages.read().decode(errors="replace"))
                outputs.append(output.read())
    return outputs


def end_group(process: "subprocess.Popen[bytes]") -> None:
    """Ends a process that leads its own session, and whatever it has started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _compile_error(message: str) -> ConfigError:
    message = _IN_GENERATED_MAIN.sub(lambda found: found[1] + "\n" if " error: " in found[1] else "", message)
    lines = [line for line in message.strip().splitlines() if not _OUR_UNIT.match(line)]
    shown = lines[:_MESSAGE_LINES] + [f"({len(lines) - _MESSAGE_LINES} more lines)"] * (len(lines) > _MESSAGE_LINES)
    errors = "\n".join(line for line in lines if "error:" in line)
    shown += [f"npusim does not simulate {what}." for sign, what in _NOT_SIMULATED.items() if re.search(sign, errors)]
    if errors.startswith("<config>"):
        shown.append("Check the config's `entry`, its `arguments` and their `fields` against the source.")
    elif re.search(_MAY_BE_OURS, errors):
        shown.append(
            "If the vendor's toolkit compiles this, npusim's headers lack that part of it: see docs/ascendc.md."
        )
    return ConfigError("the sources do not compile:\n" + "\n".join(shown), place="clang")


def cache_folder() -> Path:
    """NPUSIM_CACHE names another."""
    if chosen := os.environ.get("NPUSIM_CACHE"):
        return Path(chosen).absolute() / "ascendc"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "npusim" / "ascendc"


def cached(clang: str, inputs: Iterable[bytes], make: Callable[[Path], None]) -> Path:
    """The folder that `make` filled for these inputs. It appears whole or not at all."""
    from filelock import FileLock

    compiler = os.stat(clang)
    digest = sha256(f"{os.path.realpath(clang)} {compiler.st_size} {compiler.st_mtime}".encode())
    for each in inputs:
        digest.update(sha256(each).digest())
    root = cache_folder()
    folder = root / digest.hexdigest()[:32]
    if folder.is_dir():
        with suppress(OSError):
            os.utime(folder)
        return folder
    try:
        root.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="draft", dir=root))
    except OSError as error:
        raise ConfigError(f"the build cache {root} cannot be written ({error.strerror}); set NPUSIM_CACHE") from None
    try:
        with FileLock(root / f"{folder.name[:2]}.lock"):  # the workers of a sweep then build it only once
            if not folder.is_dir():
                make(draft)
                draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):  # another process may be pruning too
        builds = [each for each in root.iterdir() if re.fullmatch(r"[0-9a-f]{32}|draft\w{8}", each.name)]
        for old in sorted(builds, key=os.path.getmtime)[:-_KEPT_BUILDS]:
            shutil.rmtree(old)
    return folder
