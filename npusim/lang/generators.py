"""Finds generators that are called with a core and never run. Python drops them in silence, with all their work.

Python has no hook for this, so generator functions are wrapped. That costs a little for each generator that is made,
and nothing while it runs.
"""

import ast
import gc
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, cast

from npusim.errors import Location, fault
from npusim.lang.core import Core
from npusim.lang.python_state import PythonState
from npusim.lang.sources import caller
from npusim.program.ops import Site

F = TypeVar("F", bound=Callable[..., Any])
DECORATOR_NAME = "__npusim_tracked__"  # the name of `tracked` in a module that `with_tracking` has changed


class _Created(NamedTuple):
    generator: Any
    site: Site


def tracked(function: F) -> F:
    """Makes a generator function tell its core of each generator that it returns. Any other function is unchanged."""
    if not inspect.isgeneratorfunction(function):
        return function

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        generator = function(*arguments, **keywords)
        if core := _core_of(function, (*arguments, *keywords.values())):
            require_started(core, last=False)
            core._generators.append(_Created(generator, caller()))
        return generator

    return cast(F, call)


def _core_of(function: Any, arguments: tuple[Any, ...]) -> Core | None:
    """The core among the arguments, in the function's closure, or among the attributes of `self`."""
    attributes = getattr(arguments[0], "__dict__", {}).values() if arguments else ()
    closure = gc.get_referents(*function.__closure__ or ())  # the values of those cells that have one
    return next((each for each in (*arguments, *closure, *attributes) if isinstance(each, Core)), None)


def require_started(core: Core, last: bool) -> None:
    """Faults if a generator can no longer start: nothing refers to it, or this is the `last` call of the program."""
    core._generators = [
        each for each in core._generators if inspect.getgeneratorstate(each.generator) == inspect.GEN_CREATED
    ]
    for each in core._generators:
        if last or sys.getrefcount(each.generator) <= 2:  # `each` and the argument
            name = each.generator.__qualname__.rpartition("<locals>.")[2]
            problem = f"{name} does nothing unless it is used with `yield from`"
            raise fault("illegal", problem, Location(file=each.site.file, line=each.site.line))


def with_tracking(module: ast.Module) -> ast.Module:
    """Gives each function of a kernel's file `tracked` as its innermost decorator."""
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list.append(ast.copy_location(ast.Name(DECORATOR_NAME, ast.Load()), node))
    return module


@contextmanager
def tracking(programs: Iterable[Any]) -> Iterator[None]:
    """For a kernel that was not loaded from a file: tracks the generator functions that its programs can reach."""
    found = [(each, each.read()) for each in PythonState(programs).variables]
    swaps = [(each, value, tracked(value)) for each, value in found if type(value) is FunctionType]
    swaps = [swap for swap in swaps if swap[1] is not swap[2]]
    for variable, _, wrapper in swaps:
        variable.write(wrapper)
    try:
        yield
    finally:
        for variable, function, wrapper in swaps:
            if variable.read() is wrapper:
                variable.write(function)
