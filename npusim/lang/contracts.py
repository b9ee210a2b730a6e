"""Calls a kernel's methods, and checks that each returns what its base class promises."""

import reprlib
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ParamSpec, TypeVar

from npusim.errors import Finding, KernelFault, Location
from npusim.isa.dtypes import ITEM_BYTES
from npusim.lang.driver import kernel_code
from npusim.lang.tensors import Input, Output

P = ParamSpec("P")
T = TypeVar("T")
_TYPES = {*ITEM_BYTES, "fp4"}  # the last is for the GPU kernels alone


def _tensors(value: Any, kind: type[Input | Output]) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(name, str) and isinstance(each, kind) and isinstance(each.shape, tuple) and each.dtype in _TYPES
        for name, each in value.items()
    )


_TENSOR = f"(shape, dtype), with a tuple as the shape and one of {', '.join(ITEM_BYTES)}"
_CONTRACTS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "inputs": (f"a dict of name: Input{_TENSOR}", lambda value: _tensors(value, Input)),
    "outputs": (f"a dict of name: Output{_TENSOR}", lambda value: _tensors(value, Output)),
    "reference": ("a dict of an output's name: array", lambda value: isinstance(value, Mapping)),
    "flops": (
        'a count and a type, as in (2 * m * n * k, "fp16")',
        lambda value: isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], Real),
    ),
    "instruction_estimate": ("a count", lambda value: isinstance(value, Real)),
}
_brief = reprlib.Repr()
_brief.maxother = 120


def checked_call(method: Callable[P, T], *args: P.args, **keywords: P.kwargs) -> T:
    """A fault that has no source line gets the first line of the method."""
    code = getattr(method, "__code__", None)
    begins = (Location(file=code.co_filename, line=code.co_firstlineno),) if code else ()
    name = getattr(method, "__name__", "")
    wanted, is_valid = _CONTRACTS.get(name, ("", lambda _: True))
    try:
        with kernel_code():
            result = method(*args, **keywords)
            if is_valid(result):
                return result
    except KernelFault as error:
        findings = (each if each.locations else Finding(each.kind, each.message, begins) for each in error.findings)
        raise KernelFault(findings) from error.__cause__
    raise KernelFault([Finding("illegal", f"{name} must return {wanted}; got {_brief.repr(result)}", begins)])
