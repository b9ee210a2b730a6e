"""The Python variables, attributes and containers that a kernel's function can reach, apart from its own locals.

The search follows the names in the function's code, and in the code of the functions that it finds on the way. It does
not enter the objects of npusim or of a library.
"""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from io import IOBase
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from npusim.lang.sources import is_kernel_module

_CONTAINERS = list, dict, set, deque, bytearray, np.ndarray
_PLAIN = {int, float, bool, str, type(None), range}
_MAX_ITEMS = 32  # a longer container is a table, whose items are not searched
_MAX_ARRAY_ELEMENTS = 2**16  # a larger array is data, which is not saved
_IMPLICIT_NAMES = "__init__", "__call__", "__getitem__", "__iter__", "__next__", "__enter__", "__exit__"
# The attributes in which wrappers keep what they wrap.
_WRAPPERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    property: ("fget",),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


class Variable(NamedTuple):
    """A global, a variable of a closure, an attribute, or an item of a short list or dict."""

    read: Callable[[], Any]
    write: Callable[[Any], None]


class PythonState:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.variables: list[Variable] = []
        self._containers: list[Any] = []
        # What `changed` reads. Most variables are in a dict, and reading those needs no function of their own.
        self._dicts: list[dict[Any, Any]] = []
        self._keys: list[Any] = []
        self._readers: list[Callable[[], Any]] = []
        self._seen: dict[int, Any] = {}  # by id; keeping the object keeps its id unique
        self._globals: set[tuple[int, str]] = set()
        self._names: set[str] = set(_IMPLICIT_NAMES)
        self._owners: list[tuple[Any, set[str]]] = []  # objects, and their attributes that no code has named so far
        self._pending = list(roots)
        while self._pending:
            while self._pending:
                if type(value := self._pending.pop()) not in _PLAIN and id(value) not in self._seen:
                    self._seen[id(value)] = value
                    self._visit(value)
            self._follow_attributes()
        self._readers += [each.__len__ for each in self._containers if _is_short(each)]
        self._dict_values = list(map(dict.get, self._dicts, self._keys))
        self._read_values = list(map(operator.call, self._readers))

    @cached_property
    def iterators(self) -> list[Variable]:
        """The variables that hold a generator or a library's iterator, whose position cannot be saved."""
        found = ((each, type(each.read())) for each in self.variables)
        iterators = ((each, kind) for each, kind in found if hasattr(kind, "__next__"))
        return [each for each, kind in iterators if not (is_kernel_module(kind.__module__) or issubclass(kind, IOBase))]

    def changed(self) -> bool:
        """Whether a variable holds another object than when it was found. It is quick enough for each call."""
        try:
            in_dicts, read = map(dict.get, self._dicts, self._keys), map(operator.call, self._readers)
            differs = operator.is_not
            return any(map(differs, in_dicts, self._dict_values)) or any(map(differs, read, self._read_values))
        except (AttributeError, IndexError, ValueError):  # a variable was deleted
            return True

    def saved(self) -> Callable[[], None]:
        """Returns a function that undoes the changes from now on."""
        values = [each.read() for each in self.variables]
        copies = [(each, each.copy()) for each in self._containers]
        attributes = [(vars(each), set(vars(each))) for each, _ in self._owners if _has_own_dict(each)]

        def restore() -> None:
            for container, copy in copies:
                _refill(container, copy)
            for variable, value in zip(self.variables, values, strict=True):
                if variable.read() is not value:
                    variable.write(value)
            for namespace, names in attributes:
                for name in namespace.keys() - names:
                    del namespace[name]

        return restore

    def _add(self, read: Callable[[], Any], write: Callable[[Any], None], watched: bool = True) -> None:
        with suppress(ValueError):  # a closure's variable that has no value yet
            self._pending.append(read())
            self.variables.append(Variable(read, write))
            self._readers += [read] * watched

    def _add_item(self, container: Any, key: Any, watched: bool = True) -> None:
        write = partial(operator.setitem, container, key)
        if not isinstance(container, dict):
            self._add(partial(operator.getitem, container, key), write)
            return
        self._add(partial(dict.get, container, key), write, watched=False)  # indexing a defaultdict could add the key
        if watched:
            self._dicts.append(container)
            self._keys.append(key)

    def _add_attribute(self, owner: Any, name: str) -> None:
        self._add(partial(getattr, owner, name), partial(object.__setattr__, owner, name))

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._visit_function(value)
        elif kind is CellType:
            self._add_attribute(value, "cell_contents")
        elif kind in _WRAPPERS:
            self._pending += [getattr(value, name) for name in _WRAPPERS[kind]]
        elif isinstance(value, type | ModuleType):
            if is_kernel_module(value.__name__ if kind is ModuleType else value.__module__):
                self._owners.append((value, set(vars(value))))
                self._pending += getattr(value, "__bases__", ())
        else:
            self._visit_items(value)
            if is_kernel_module(kind.__module__) or kind.__name__ == "SimpleNamespace":
                self._owners.append((value, {*getattr(value, "__dict__", ()), *_slots(kind)}))
                self._pending.append(kind)

    def _visit_function(self, function: FunctionType) -> None:
        if not is_kernel_module(function.__globals__.get("__name__")):
            self._pending.append(getattr(function, "__wrapped__", None))  # such as a stage or a context manager
            return
        names, namespace = _names_in(function.__code__), function.__globals__
        self._names |= names
        self._pending += [*(function.__closure__ or ()), function.__defaults__, function.__kwdefaults__]
        for name in names:
            if name in namespace and (id(namespace), name) not in self._globals:
                self._globals.add((id(namespace), name))
                self._add_item(namespace, name, watched=not _is_definition(namespace[name]))

    def _visit_items(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and (value.size > _MAX_ARRAY_ELEMENTS or not value.flags.writeable):
            return
        if isinstance(value, _CONTAINERS):
            self._containers.append(value)
        if isinstance(value, tuple) and len(value) <= _MAX_ITEMS:
            self._pending += value
        elif isinstance(value, list | deque | dict) and _is_short(value):
            for key in list(value) if isinstance(value, dict) else range(len(value)):
                self._add_item(value, key)

    def _follow_attributes(self) -> None:
        for owner, unnamed in self._owners:
            for name in unnamed & self._names:
                unnamed.remove(name)
                if isinstance(owner, type):
                    read = partial(vars(owner).get, name)
                    self._add(read, partial(setattr, owner, name), watched=not _is_definition(read()))
                elif name in getattr(owner, "__dict__", ()):
                    self._add_item(vars(owner), name)
                elif hasattr(owner, name):
                    self._add_attribute(owner, name)


def _is_definition(value: Any) -> bool:
    """Whether a global or a class's attribute is a function, a class, a module or the like, which nothing rebinds."""
    return isinstance(value, type | ModuleType) or hasattr(type(value), "__get__")


def _is_short(container: Any) -> bool:
    return not isinstance(container, np.ndarray) and len(container) <= _MAX_ITEMS


def _has_own_dict(owner: Any) -> bool:
    return isinstance(getattr(owner, "__dict__", None), dict)


def _slots(kind: type) -> Iterator[str]:
    return (name for base in kind.__mro__ for name in getattr(base, "__slots__", ()))


@lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> frozenset[str]:
    """The globals and attributes that the code names, with those of the functions that it defines."""
    return frozenset(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))


def _same_items(container: Any, copy: Any) -> bool:
    if isinstance(container, set | bytearray):
        return bool(container == copy)
    pairs = [(container, copy), *([(container.values(), copy.values())] if isinstance(container, dict) else [])]
    return len(container) == len(copy) and all(all(map(operator.is_, *pair)) for pair in pairs)


def _refill(container: Any, copy: Any) -> None:
    if isinstance(container, np.ndarray):
        container[...] = copy
    elif not _same_items(container, copy):  # a program may be iterating over one that has not changed
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(copy)
