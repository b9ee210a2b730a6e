"""What `npusim init` writes: a copy of a config or a chip, a new kernel, or a built-in kernel's source."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path

from npusim import kernels
from npusim.errors import ConfigError, choices
from npusim.run import bundled
from npusim.run.kernel_types import kernel_class

_KERNELS = Path(kernels.__file__).parent
_TYPE = re.compile(r"(?<=^  type: )\S+", re.MULTILINE)


def starter(name: str, out: Path, with_source: bool) -> dict[str, bytes]:
    """The files to write, by their paths from the folder of `out`. The YAML file `out` comes first."""
    if template := bundled.templates().get(name):
        code = template.with_suffix(".cpp" if _type_of(template) == kernels.ASCEND_C else ".py")
        script = out.with_suffix(code.suffix)
        if script == out:
            raise ConfigError(f"names the config, so it cannot end in {code.suffix}", value=str(out), place="--out")
        config = _with_type(template, script.name) if code.suffix == ".py" else _with_source(template, script.name)
        return {out.name: config, script.name: code.read_bytes()}
    known = bundled.configs() | bundled.chips()
    if name in known and not with_source:
        return {out.name: known[name].read_bytes()}
    configs = _configs_to_copy()
    if name not in configs:
        allowed = configs if with_source else known | configs | bundled.templates()
        problem = "no bundled config or kernel has this name" if with_source else "nothing bundled has this name"
        raise ConfigError(f"{problem}; {choices(name, allowed)}", value=name)
    kernel = kernel_class(_type_of(configs[name]))[1]
    module = Path(*kernel.__module__.split(".")[2:])
    package = f"{out.stem.replace('.', '_')}_src"  # the name of a package cannot contain a dot
    return {
        out.name: _with_type(configs[name], f"{package}/{module.as_posix()}.py", kernel.__name__),
        f"{package}/__init__.py": b'"""A built-in kernel of npusim, and the modules that it uses."""\n',
        **{f"{package}/{file.as_posix()}": (_KERNELS / file).read_bytes() for file in _sources(module)},
    }


def _type_of(config: Path) -> str:
    return str(_TYPE.findall(config.read_text(encoding="utf-8"))[0])


def _configs_to_copy() -> dict[str, Path]:
    """Configs by name. A kernel with no config of its own name gets its longest one, which has the most comments."""
    single = {name: path for name, path in bundled.configs().items() if _TYPE.search(path.read_text(encoding="utf-8"))}
    by_size = sorted(single.values(), key=lambda path: path.stat().st_size)
    return {_type_of(path): path for path in by_size} | single


def _with_type(config: Path, script: str, class_name: str = "") -> bytes:
    """The config with its `type` pointing at the user's file."""
    kind = f"{script}:{class_name or _type_of(config).rpartition(':')[2]}"
    return _TYPE.sub(lambda _: _quoted(kind), config.read_text(encoding="utf-8"), count=1).encode()


def _with_source(config: Path, source: str) -> bytes:
    return config.read_text(encoding="utf-8").replace(f"[{config.stem}.cpp]", f"[{_quoted(source)}]").encode()


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w/.:]+", text) else json.dumps(text, ensure_ascii=False)


def _sources(module: Path) -> list[Path]:
    """The files that importing `module` loads through relative imports. Paths start at the package `kernels`."""
    modules, files = [module], []
    for wanted in modules:  # the list grows as imports are found
        packages = [package / "__init__.py" for package in (wanted, *wanted.parents) if package.name]
        for file in (*packages, Path(f"{wanted}.py")):
            if file not in files and (_KERNELS / file).is_file():
                files.append(file)
                modules += _relative_imports(file)
    return files


def _relative_imports(file: Path) -> Iterator[Path]:
    """Yields a and a/b for `from .a import b`, because b may be a module too."""
    for node in ast.walk(ast.parse((_KERNELS / file).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            yield from (source, *(source / alias.name for alias in node.names))
