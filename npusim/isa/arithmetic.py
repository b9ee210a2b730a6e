"""The vector unit's arithmetic, lane by lane. Each result is rounded on its own, and integers wrap."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from npusim.isa.dtypes import Array, as_type, bits_of, narrow, widen
from npusim.isa.instruction import (
    NUMBER,
    OPTION,
    Definition,
    Role,
    reads,
    require,
    same_types,
    updates,
    whole_number,
    writes,
)
from npusim.isa.lanes import LANEWISE_RULES, check_lanewise, lanewise_overlap, repeat_stride_limit
from npusim.isa.tile import Tile

FLOATS = ("fp16", "fp32")  # bf16 can only be cast and moved
NUMBERS = (*FLOATS, "int16", "int32")
_SHIFTED = ("int16", "uint16", "int32", "uint32")
_DST, _TOTAL, _SRC = writes("UB"), updates("UB"), reads("UB")
_UNARY, _BINARY, _WITH_NUMBER = (_DST, _SRC), (_DST, _SRC, _SRC), (_DST, _SRC, NUMBER)
_RUNNING_TOTALS = {"add", "sub", "mul", "max", "min"}
# These were in the first release, so their rules only warn.
_LENIENT = {*_RUNNING_TOTALS, "div", "adds", "muls", "maxs", "mins", "axpy", "abs", "exp", "ln", "sqrt"}


def _arithmetic(
    name: str,
    function: Callable[..., Any],
    roles: tuple[Role, ...],
    dtypes: Collection[str] = FLOATS,
    cost_class: str = "",
    widens: bool = False,
) -> Definition:
    """`function` takes the sources and the keyword `out`, as a numpy ufunc does. Floats are computed in fp32."""

    def effect(out: Array, *values: Any, saturate: bool = False) -> None:
        if out.dtype.kind != "f":
            function(*(as_type(value, out.dtype) for value in values), out=out)
        elif values[0].itemsize == 4:
            function(*values, out=out)
        else:
            wide = function(*(widen(np.asarray(value, np.float16)) for value in values), out=widen(out))
            if out.itemsize == 2:
                out[...] = narrow(wide, "fp16", saturate)

    tiles = sum(role is not NUMBER for role in roles)
    types = same_types(dtypes, tiles) + [("fp32", *["fp16"] * (tiles - 1))] * widens
    rules = partial(lanewise_overlap, running_total=name in _RUNNING_TOTALS), repeat_stride_limit, whole_number
    return Definition(
        name, cost_class or name, roles, effect, types, check_lanewise, True, rules=rules, lenient=name in _LENIENT
    )


def _extreme(choose: np.ufunc, join_bits: np.ufunc) -> Callable[..., Array]:
    """The chip ranks +0 above -0, and numpy calls them equal. Equal numbers differ at most in that sign bit."""

    def function(a: Array, b: Any, out: Array) -> Array:
        ties = a == b
        tied = join_bits(bits_of(a), bits_of(np.asarray(b, a.dtype))) if ties.any() else None
        choose(a, b, out=out)
        if tied is not None:
            np.copyto(bits_of(out), tied, where=ties)
        return out

    return function


maximum, minimum = _extreme(np.maximum, np.bitwise_and), _extreme(np.minimum, np.bitwise_or)


def _leaky_relu(x: Array, slope: Any, out: Array) -> Array:
    out[...] = np.where(x < 0, x * slope, x)
    return out


def _bitwise(name: str, function: np.ufunc) -> Definition:
    """The time of these is not published. It is taken to be that of add."""
    roles = _BINARY[: function.nin + 1]

    def effect(out: Array, *values: Array) -> None:
        function(*values, out=out)

    types = same_types(("int16", "uint16"), len(roles))
    return Definition(
        name, "add", roles, effect, types, check_lanewise, rules=LANEWISE_RULES, lenient=name == "bit_and"
    )


def _shift_left(out: Array, values: Array, bits: int) -> None:
    """A signed type keeps its sign bit."""
    sign = 1 << 8 * out.itemsize - 1 if out.dtype.kind == "i" else 0
    unsigned = bits_of(values)
    shifted = unsigned << bits
    bits_of(out)[...] = shifted ^ (shifted ^ unsigned) & sign


def _shift_right(out: Array, values: Array, bits: int, rounds: bool) -> None:
    last_bit_out = values >> bits - 1 & 1 if rounds and bits else 0
    out[...] = (values >> bits) + last_bit_out


def _check_shift(name: str, dst: Tile, src: Tile, bits: int, *rounds: bool) -> None:
    width = 8 * src.item_bytes
    require(isinstance(bits, int) and 0 <= bits <= width, name, f"it shifts by 0 to {width} bits, not {bits!r}", src)
    check_lanewise(name, dst, src)


def _shift(name: str, effect: Callable[..., None], *options: Role) -> Definition:
    """The time of a shift is not published. It is taken to be that of adds."""
    roles, types, lenient = (*_UNARY, *options), same_types(_SHIFTED, 2), name == "shift_left"
    return Definition(name, "adds", roles, effect, types, _check_shift, rules=LANEWISE_RULES, lenient=lenient)


DEFINITIONS = (
    _arithmetic("add", np.add, _BINARY, NUMBERS),
    _arithmetic("sub", np.subtract, _BINARY, NUMBERS, "add"),
    _arithmetic("mul", np.multiply, _BINARY, NUMBERS),
    _arithmetic("max", maximum, _BINARY, NUMBERS),
    _arithmetic("min", minimum, _BINARY, NUMBERS, "max"),
    _arithmetic("div", np.divide, _BINARY),
    _arithmetic("adds", np.add, _WITH_NUMBER, NUMBERS),
    _arithmetic("muls", np.multiply, _WITH_NUMBER, NUMBERS),
    _arithmetic("maxs", maximum, _WITH_NUMBER, NUMBERS),
    _arithmetic("mins", minimum, _WITH_NUMBER, NUMBERS, "maxs"),
    _arithmetic("abs", np.abs, _UNARY),
    _arithmetic("relu", lambda x, out: maximum(x, 0, out=out), _UNARY, (*FLOATS, "int32"), "abs"),
    _arithmetic("leaky_relu", _leaky_relu, _WITH_NUMBER, cost_class="muls"),
    _arithmetic("exp", np.exp, _UNARY),
    _arithmetic("ln", np.log, _UNARY),
    _arithmetic("sqrt", np.sqrt, _UNARY),
    # The chip's results of these two are approximate, by an amount that is not published.
    _arithmetic("reciprocal", np.reciprocal, _UNARY),
    _arithmetic("rsqrt", lambda x, out: np.reciprocal(np.sqrt(x), out=out), _UNARY, cost_class="reciprocal"),
    _arithmetic("axpy", lambda x, factor, out: np.add(out, x * factor, out=out), (_TOTAL, _SRC, NUMBER), widens=True),
    _arithmetic(
        "mul_add_dst", lambda a, b, out: np.add(out, a * b, out=out), (_TOTAL, _SRC, _SRC), FLOATS, "mul_add", True
    ),
    _arithmetic(
        "fused_mul_add", lambda a, b, out: np.add(out * a, b, out=out), (_TOTAL, _SRC, _SRC), FLOATS, "mul_add"
    ),
    _bitwise("bit_and", np.bitwise_and),
    _bitwise("bit_or", np.bitwise_or),
    _bitwise("bit_not", np.invert),
    _shift("shift_left", _shift_left, OPTION),
    _shift("shift_right", _shift_right, OPTION, OPTION),
)
