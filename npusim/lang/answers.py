"""Calls a kernel's methods, and checks that each returns what its base class promises."""

import reprlib
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ParamSpec, TypeVar

from npusim.errors import Finding, KernelFault, Location
from npusim.isa.dtypes import ITEM_BYTES
from npusim.lang.driver import kernel_code
from npusim.lang.kernel import Input, Output

P = ParamSpec("P")
T = TypeVar("T")
_TYPES = {*ITEM_BYTES, "fp4"}  # the last is for the GPU kernels alone


def _tensors(answer: Any, kind: type[Input | Output]) -> bool:
    return isinstance(answer, Mapping) and all(
        isinstance(name, str) and isinstance(each, kind) and isinstance(each.shape, tuple) and each.dtype in _TYPES
        for name, each in answer.items()
    )


_TENSOR = f"(shape, dtype), with a tuple as the shape and one of {', '.join(ITEM_BYTES)}"
_PROMISES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "inputs": (f"a dict of name: Input{_TENSOR}", lambda answer: _tensors(answer, Input)),
    "outputs": (f"a dict of name: Output{_TENSOR}", lambda answer: _tensors(answer, Output)),
    "reference": ("a dict of an output's name: array", lambda answer: isinstance(answer, Mapping)),
    "flops": (
        'a count and a type, as in (2 * m * n * k, "fp16")',
        lambda answer: isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[0], Real),
    ),
    "instruction_estimate": ("a count", lambda answer: isinstance(answer, Real)),
}
_brief = reprlib.Repr()
_brief.maxother = 120


def answer(method: Callable[P, T], *args: P.args, **keywords: P.kwargs) -> T:
    """A fault that has no line of the kernel's is placed where the method begins."""
    code = getattr(method, "__code__", None)
    begins = (Location(file=code.co_filename, line=code.co_firstlineno),) if code else ()
    name = getattr(method, "__name__", "")
    wanted, kept = _PROMISES.get(name, ("", lambda _: True))
    try:
        with kernel_code():
            result = method(*args, **keywords)
            if kept(result):
                return result
    except KernelFault as error:
        findings = (each if each.locations else Finding(each.kind, each.message, begins) for each in error.findings)
        raise KernelFault(findings) from error.__cause__
    raise KernelFault([Finding("illegal", f"{name} must return {wanted}; got {_brief.repr(result)}", begins)])
