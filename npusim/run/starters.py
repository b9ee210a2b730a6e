"""What `npusim init` writes: a copy of a config or a chip, a new kernel, or a built-in kernel's source."""

import ast
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from npusim import kernels
from npusim.errors import ConfigError, choices
from npusim.run import bundled
from npusim.run.kernel_types import kernel_class

_KERNELS = Path(kernels.__file__).parent
_TYPE = re.compile(r"(?<=^  type: )\S+", re.MULTILINE)


def starter(name: str, out: Path, with_source: bool) -> dict[Path, bytes]:
    """The contents of each file, with the YAML file `out` first."""
    if template := bundled.templates().get(name):
        script = out.with_suffix(".py")
        if script == out:
            raise ConfigError("names the config, so it cannot end in .py", value=str(out), place="--out")
        return {out: _retyped(template, Path(script.name)), script: template.with_suffix(".py").read_bytes()}
    known = bundled.configs() | bundled.chips()
    if name in known and not with_source:
        return {out: known[name].read_bytes()}
    configs = _configs_to_copy()
    if name not in configs:
        allowed = configs if with_source else known | configs | bundled.templates()
        problem = "no bundled config or kernel has this name" if with_source else "nothing bundled has this name"
        raise ConfigError(f"{problem}; {choices(name, allowed)}", value=name)
    kernel = kernel_class(_type_of(configs[name]))[1]
    module = Path(*kernel.__module__.split(".")[2:])
    folder = Path(f"{out.stem.replace('.', '_')}_src")  # a package, whose name can hold no dot
    files = {out: _retyped(configs[name], folder / module.with_suffix(".py"), kernel.__name__)}
    files[out.parent / folder / "__init__.py"] = b'"""A built-in kernel of npusim, and the modules that it uses."""\n'
    return files | {out.parent / folder / file.relative_to(_KERNELS): file.read_bytes() for file in _sources(module)}


def write_new(files: Mapping[Path, bytes]) -> None:
    """Writes all of them or none, and replaces nothing."""
    home = next(iter(files)).parent
    made: list[Path] = []
    folders = sorted({home / folder for file in files for folder in file.relative_to(home).parents[:-1]})
    try:
        for path in folders:
            path.mkdir()
            made.append(path)
        for path, contents in files.items():
            with path.open("xb") as file:
                made.append(path)
                file.write(contents)
    except OSError as error:
        for ours in reversed(made):
            (os.rmdir if ours in folders else os.remove)(ours)
        raise ConfigError(f"cannot be written: {error.strerror}; -o names another file", place=str(path)) from None


def _type_of(config: Path) -> str:
    return str(_TYPE.findall(config.read_text(encoding="utf-8"))[0])


def _configs_to_copy() -> dict[str, Path]:
    """A kernel's name stands for the config of that name, or else for its most fully commented one."""
    by_size = sorted(bundled.configs().values(), key=lambda path: path.stat().st_size)
    return {_type_of(path): path for path in by_size} | bundled.configs()


def _retyped(config: Path, script: Path, class_name: str = "") -> bytes:
    """The config with its `type` pointing at the user's file."""
    kind = f"{script.as_posix()}:{class_name or _type_of(config).rpartition(':')[2]}"
    quoted = kind if re.fullmatch(r"[\w/.:]+", kind) else json.dumps(kind, ensure_ascii=False)
    return _TYPE.sub(lambda _: quoted, config.read_text(encoding="utf-8"), count=1).encode()


def _sources(module: Path) -> list[Path]:
    """The files of a kernel's folder, and of each module or folder beside it that these import."""
    wanted, files = [module.parts[0]], []
    for name in wanted:
        found = [file for file in (_KERNELS / f"{name}.py", *sorted((_KERNELS / name).rglob("*"))) if file.is_file()]
        files += [file for file in found if "__pycache__" not in file.parts]
        wanted += sorted({each for file in found if file.suffix == ".py" for each in _imported(file)} - set(wanted))
    return files


def _imported(file: Path) -> Iterator[str]:
    """The names at the top of the kernels' package that a file imports from."""
    depth = len(file.relative_to(_KERNELS).parts)
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level == depth:
            yield from [node.module.partition(".")[0]] if node.module else (alias.name for alias in node.names)
