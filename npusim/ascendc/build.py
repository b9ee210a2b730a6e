"""Builds a program: one shared library for each kind of core, and the runtime that loads them."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from npusim.ascendc import ir, rewrite
from npusim.ascendc.compiler import cached, find_clang, major_version, run_all

INCLUDE = Path(__file__).parent / "include"
RUNTIME = Path(__file__).parent / "runtime"

_DEFINES = {"__CCE__": "1", "__CCE_AICORE__": "220", "__NPU_ARCH__": "2201", "CATLASS_ARCH": "2201"}
_DEFINES_BY_KIND = {
    "vector": ("-D__DAV_VEC__", "-D__DAV_C220_VEC__"),
    "cube": ("-D__DAV_CUBE__", "-D__DAV_C220_CUBE__"),
}
# Without optimisation, each call keeps its own line and its own stack frame. The vendor's compiler allows narrowing
# in braces, and a function that ends without its `return`.
_LANGUAGE = "-std=c++17", "-fPIC", "-w", "-Wno-c++11-narrowing", "-Wno-reserved-user-defined-literal", "-ferror-limit=5"
_CODE = "-O0", "-fno-omit-frame-pointer", "-fno-strict-return", "-ffp-contract=off", "-gdwarf-4", "-gline-tables-only"
# Real kernels do read variables that they have not set. With zeros in those, a run repeats exactly.
_ZEROED = "-ftrivial-auto-var-init=zero"
_ALLOW_ZEROED = "-enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang"
_FILE_MARKER = re.compile(rb'^# \d+ "(/[^"\\\n]*)"(?: [12])?$', re.MULTILINE)  # not of a system header
_MAY_USE_CUBE = re.compile(
    rb"Mmad|LoadData|Fixpipe|Nd2Nz|AIC|CUBE_|__cube__|__mix__|CrossCore|ffts|SyncAll\s*<|::(?:[ABC][12]|CO1)\b"
)


@dataclass(frozen=True)
class Sources:
    """What is compiled. A unit is the text of a file that includes the user's files."""

    units: Sequence[str]
    include: Sequence[str]
    defines: Mapping[str, str]
    headers: Mapping[str, str]  # generated ones, by name
    needs_cube: bool = False


@dataclass(frozen=True)
class Build:
    runtime: Path
    libraries: tuple[Path, ...]  # for the vector cores and the host; and for the cube cores, if they can have work


def preprocessed(sources: Sources, kind: str = "vector") -> list[bytes]:
    clang = find_clang()
    # The folder's name is part of the text, so it must be the same each time.
    files = {f"unit{number}.cpp": unit for number, unit in enumerate(sources.units)} | dict(sources.headers)

    def write(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8", "surrogateescape")

    folder = cached(clang, [repr(files).encode()], write)
    defines = [f"-D{name}={value}" for name, value in (_DEFINES | dict(sources.defines)).items()]
    # Ours come first, so that an include path which has the vendor's toolkit does no harm.
    include = [f"-I{each}" for each in (INCLUDE, *sources.include, folder)]
    command = [clang, "-E", *_LANGUAGE, *_DEFINES_BY_KIND[kind], *defines, *include, "-include", "npusim/language.h"]
    return run_all([*command, folder / f"unit{number}.cpp"] for number in range(len(sources.units)))


def users_files(texts: Sequence[bytes]) -> Iterator[Path]:
    """The files that these preprocessed texts came from, without ours and the system's."""
    for name in dict.fromkeys(name for text in texts for name in _FILE_MARKER.findall(text)):
        path = Path(name.decode(errors="surrogateescape"))
        if not path.is_relative_to(INCLUDE) and path.is_file():
            yield path


def texts_of(sources: Sources) -> dict[str, list[bytes]]:
    """The preprocessed units, for each kind of core that can have work."""
    texts = {"vector": preprocessed(sources)}
    unusual_paths = any(b"\\" in line for text in texts["vector"] for line in re.findall(rb'^# 1 ".*', text, re.M))
    files = users_files(texts["vector"])
    if sources.needs_cube or unusual_paths or any(_MAY_USE_CUBE.search(path.read_bytes()) for path in files):
        texts["cube"] = preprocessed(sources, "cube")
    return texts


def build(sources: Sources) -> Build:
    """Cached by the preprocessed text, so a change in any header is noticed."""
    clang, texts = find_clang(), texts_of(sources)
    tools = [Path(file).read_bytes() for file in (__file__, ir.__file__, rewrite.__file__)]
    inputs = [*tools, *(text for each in texts.values() for text in each)]
    folder = cached(clang, inputs, lambda draft: _compile(clang, texts, draft))
    return Build(_runtime(clang), tuple(folder / f"{kind}.so" for kind in texts))


def _compile(clang: str, texts: Mapping[str, Sequence[bytes]], folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        units = {kind: [Path(scratch, f"{kind}{n}.ii") for n in range(len(each))] for kind, each in texts.items()}
        for kind, paths in units.items():
            for path, text in zip(paths, texts[kind], strict=True):
                path.write_bytes(rewrite.plain_cpp(text.decode("latin-1")).encode("latin-1"))
        zeros = [_ZEROED, *[_ALLOW_ZEROED] * (major_version(clang) == 15)]
        to_ir = [clang, *_LANGUAGE, *_CODE, *zeros, "-fno-discard-value-names", "-S", "-emit-llvm", "-o", "-"]
        modules = iter(run_all([*to_ir, path] for paths in units.values() for path in paths))
        links: list[list[str | Path]] = []
        for kind, paths in units.items():
            for path, module in zip(paths, ir.edited([next(modules).decode("latin-1") for _ in paths]), strict=True):
                path.with_suffix(".ll").write_bytes(module.encode("latin-1"))
            link = [clang, *_CODE, "-w", "-fPIC", "-shared", "-pthread", "-Wl,-Bsymbolic"]
            links.append([*link, *(path.with_suffix(".ll") for path in paths), "-o", folder / f"{kind}.so"])
        run_all(links)


def _runtime(clang: str) -> Path:
    files = [*sorted(RUNTIME.iterdir()), INCLUDE / "npusim" / "wire.h", INCLUDE / "acl" / "acl.h"]

    def make(folder: Path) -> None:
        # As one unit, it compiles in half the time.
        unit = folder / "runtime.cpp"
        unit.write_text("".join(f'#include "{file.name}"\n' for file in files if file.suffix == ".cpp"))
        options = "-std=c++17", "-O1", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-rdynamic"
        run_all([[clang, *options, f"-I{INCLUDE}", f"-I{RUNTIME}", unit, "-ldl", "-o", folder / "runtime"]])

    return cached(clang, [file.read_bytes() for file in files], make) / "runtime"
