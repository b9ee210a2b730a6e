"""Imports a user's Python file, and the user's modules that it imports. Each call reads them again.

They become modules of a private package. As a result, edits take effect in a running notebook, two kernels can each
have a `helpers.py`, and a user's file cannot hide a module of the same name from the rest of the program.
"""

import ast
import builtins
import os
import sys
from collections.abc import Sequence
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from npusim.lang.generators import DECORATOR_NAME, tracked, with_tracking

_PREFIX = "_npusim_kernel_"


def load(file: Path) -> ModuleType:
    """The file may import its siblings or, inside a package, the rest of that package."""
    root = file.parent
    while (root / "__init__.py").is_file() and root.name and "." not in root.name:
        root = root.parent
    private = _PREFIX + sha256(os.fsencode(file)).hexdigest()[:12]
    for stale in [name for name in list(sys.modules) if name.startswith(private)]:
        del sys.modules[stale]
    sys.modules[private] = ModuleType(private)
    sys.modules[private].__path__ = [str(root)]
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    package = import_module(".".join([private, *file.parent.relative_to(root).parts]))
    name = f"{package.__name__}.{file.stem.replace('.', '_')}"
    for loaded in (package, sys.modules.get(name)):  # an __init__.py may be the file, or have imported it
        if loaded and getattr(loaded, "__file__", None) == str(file):
            return loaded
    module = sys.modules[name] = module_from_spec(_spec(name, file))
    _Loader(name, str(file)).exec_module(module)
    return module


def _source(folder: str, name: str) -> Path | None:
    return next(filter(os.path.isfile, (Path(folder, name, "__init__.py"), Path(folder, f"{name}.py"))), None)


def _spec(name: str, file: Path) -> ModuleSpec:
    spec = spec_from_file_location(name, file, loader=_Loader(name, str(file)))
    assert spec
    return spec


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        file = _source(next(iter(path)), name.rpartition(".")[2]) if path and name.startswith(_PREFIX) else None
        return _spec(name, file) if file else None


_FINDER = _Finder()


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Always compiles. Cached bytecode would miss an edit within the same second that keeps the file's size."""
        tree = with_tracking(ast.parse(Path(self.path).read_bytes(), self.path))
        return compile(tree, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import, DECORATOR_NAME: tracked}
        super().exec_module(module)

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """Runs an `import` statement of the user's code. It looks among the user's files first."""
        private, top = self.name.partition(".")[0], name.partition(".")[0]
        if level or top in ("npusim", *sys.stdlib_module_names) or not _source(sys.modules[private].__path__[0], top):
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{private}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{private}.{top}"]
