"""The vector unit's instructions. All operands are in UB, and each result is rounded on its own."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from npusim.isa.dtypes import ITEM_BYTES, Array, assign, narrow, narrow_into, widen
from npusim.isa.instruction import (
    NUMBER,
    OPTION,
    Definition,
    Role,
    reads,
    require,
    same_shapes,
    same_types,
    updates,
    writes,
)
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div

REPEAT_BYTES = 256

_ARITHMETIC_TYPES = ("fp16", "fp32")  # bf16 can only be cast and moved
# There is no cast from fp32 to int8, or from fp16 to bf16. Kernels go through fp16 and fp32.
_CASTS = {
    "fp32": ("fp16", "bf16", "int32"),
    "fp16": ("fp32", "int32", "int16", "int8"),
    "bf16": ("fp32", "int32"),
    "int32": ("fp32", "fp16"),
    "int8": ("fp16",),
}
_CAST_TYPES = [(dst, src) for src, targets in _CASTS.items() for dst in targets]

_DST, _SRC = writes("UB"), reads("UB")
_UNARY, _BINARY, _WITH_NUMBER = (_DST, _SRC), (_DST, _SRC, _SRC), (_DST, _SRC, NUMBER)


def _require_axes(name: str, *tiles: Tile) -> None:
    for tile in tiles:
        require(tile.shape, name, "an operand needs an axis; slice it as [i : i + 1]", tile)


def _check_lanewise(name: str, dst: Tile, *sources: Any) -> None:
    """Each source has the shape of `dst`, or repeats along its rows or its columns."""
    _require_axes(name, dst)
    for tile in sources:
        if isinstance(tile, Tile) and tile.shape != dst.shape:
            extents = zip(tile.shape, dst.shape, strict=False)
            fits = len(tile.shape) == len(dst.shape) > 1 and all(ours in (1, theirs) for ours, theirs in extents)
            require(fits, name, "a source has the destination's shape, or 1 on an axis it repeats along", dst, tile)


def _arithmetic(name: str, function: Callable[..., Any], roles: tuple[Role, ...], cost_class: str = "") -> Definition:
    """`function` takes the sources and the keyword `out`, as a numpy ufunc does. It always computes in fp32."""

    def effect(out: Array, *values: Any, saturate: bool = False) -> None:
        if out.itemsize == 4:
            function(*values, out=out)
        else:
            wide = (widen(np.asarray(value, np.float16)) for value in values)
            out[...] = narrow(function(*wide, out=widen(out)), "fp16", saturate)

    types = same_types(_ARITHMETIC_TYPES, sum(role is not NUMBER for role in roles))
    return Definition(name, cost_class or name, roles, effect, types, _check_lanewise, saturates=True)


def _axpy(x: Array, factor: Any, out: Array) -> Array:
    out += x * factor
    return out


def _bit_and(out: Array, a: Array, b: Array) -> None:
    np.bitwise_and(a, b, out=out)


def _shift_left(out: Array, values: Array, bits: int) -> None:
    np.left_shift(values, bits, out=out)


def _check_shift(name: str, dst: Tile, src: Tile, bits: int) -> None:
    require(isinstance(bits, int) and 0 <= bits < 16, name, f"it shifts by 0 to 15 bits, not {bits!r}", src)
    _check_lanewise(name, dst, src)


def _cast(out: Array, values: Array, saturate: bool = False) -> None:
    """Rounds to nearest, with ties to even. Integers saturate, and NaN becomes 0."""
    if out.dtype.kind == "i":
        limits = np.iinfo(out.dtype)
        out[...] = np.clip(np.nan_to_num(np.rint(widen(values).astype(np.float64))), limits.min, limits.max)
    else:
        narrow_into(out, widen(values), saturate)


def _check_gather(name: str, dst: Tile, src: Tile) -> None:
    _require_axes(name, dst)
    same_shapes(name, dst, src)


def _brcb(out: Array, values: Array) -> None:
    out[...] = values[:, None]


def _check_brcb(name: str, dst: Tile, src: Tile) -> None:
    lanes = BLOCK_BYTES // dst.item_bytes
    fits = len(src.shape) == 1 and dst.shape == (src.size, lanes)
    require(fits, name, f"the shapes must be [n, {lanes}] and [n]", dst, src)


_ones = cache(partial(np.ones, dtype=np.float32))


def _reduction(name: str, group_bytes: int, largest: bool) -> Definition:
    """Reduces each `group_bytes` of a row to one element: their maximum, or else their sum."""

    def check(name: str, dst: Tile, src: Tile) -> None:
        _require_axes(name, src)
        *rows, columns = src.shape
        results = ceil_div(columns * src.item_bytes, group_bytes)
        fits = dst.shape == (*rows, results) or (results == 1 and dst.shape == tuple(rows))
        require(fits, name, f"the destination's shape must be {[*rows, results]}", dst, src)

    def effect(out: Array, values: Array) -> None:
        columns = values.shape[-1]
        lanes = min(columns, group_bytes // values.itemsize)
        if masked := -columns % lanes:  # these lanes must not change the result
            padded = np.full((*values.shape[:-1], columns + masked), -np.inf if largest else 0, np.float32)
            padded[..., :columns] = values
            values = padded
        groups = values.reshape(-1, lanes)
        out[...] = (np.maximum.reduce(groups.T.copy()) if largest else groups.dot(_ones(lanes))).reshape(out.shape)

    return Definition(name, name, (writes("UB", aligned=False), _SRC), effect, same_types(_ARITHMETIC_TYPES, 2), check)


_DEFINITIONS = (
    _arithmetic("add", np.add, _BINARY),
    _arithmetic("sub", np.subtract, _BINARY, cost_class="add"),
    _arithmetic("mul", np.multiply, _BINARY),
    _arithmetic("max", np.maximum, _BINARY),
    _arithmetic("min", np.minimum, _BINARY, cost_class="max"),
    _arithmetic("div", np.divide, _BINARY),
    _arithmetic("adds", np.add, _WITH_NUMBER),
    _arithmetic("muls", np.multiply, _WITH_NUMBER),
    _arithmetic("maxs", np.maximum, _WITH_NUMBER),
    _arithmetic("mins", np.minimum, _WITH_NUMBER, cost_class="maxs"),
    _arithmetic("axpy", _axpy, (updates("UB"), _SRC, NUMBER)),
    _arithmetic("abs", np.abs, _UNARY),
    _arithmetic("relu", lambda x, out: np.maximum(x, 0, out=out), _UNARY, cost_class="abs"),
    _arithmetic("exp", np.exp, _UNARY),
    _arithmetic("ln", np.log, _UNARY),
    _arithmetic("sqrt", np.sqrt, _UNARY),
    # The times of these two are not published. They are taken to be those of add and adds.
    Definition("bit_and", "add", _BINARY, _bit_and, same_types(["int16"], 3), _check_lanewise),
    Definition("shift_left", "adds", (_DST, _SRC, OPTION), _shift_left, same_types(["int16"], 2), _check_shift),
    Definition("cast", "cast", _UNARY, _cast, _CAST_TYPES, _check_lanewise, saturates=True),
    _reduction("repeat_max", REPEAT_BYTES, largest=True),
    _reduction("repeat_sum", REPEAT_BYTES, largest=False),
    _reduction("block_max", BLOCK_BYTES, largest=True),
    _reduction("block_sum", BLOCK_BYTES, largest=False),
    Definition("brcb", "brcb", _UNARY, _brcb, same_types(["fp16", "bf16", "fp32"], 2), _check_brcb),
    Definition("UB>UB", "copy_ub", _UNARY, assign, same_types(ITEM_BYTES, 2), _check_lanewise, call="copy"),
    Definition("duplicate", "copy_ub", (_DST, NUMBER), assign, check=_check_lanewise),
    Definition(
        "gather", "gather", (_DST, reads("UB", aligned=False)), assign, same_types(ITEM_BYTES, 2), _check_gather
    ),
)
TABLE = {each.name: each for each in _DEFINITIONS}
