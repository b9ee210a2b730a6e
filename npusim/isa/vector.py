"""The vector unit's instructions. All operands are in UB, and each result is rounded on its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from npusim.errors import fault
from npusim.hardware import Chip
from npusim.isa.dtypes import FLOATS, ITEM_BYTES, Array, assign, narrow, narrow_into, widen
from npusim.isa.instruction import Instruction, Operand, require, require_aligned, require_tile
from npusim.isa.register import Scalar
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.vector_cost import REPEAT_BYTES, conflict_cycles, repeats_of, vector_ticks

_ARITHMETIC_TYPES = ("fp16", "fp32")  # bf16 can only be cast and moved


def _axpy(x: Array, factor: Any, out: Array) -> Array:
    out += x * factor
    return out


class _Elementwise(NamedTuple):
    function: Callable[..., Any]
    cost_key: str
    reads_dst: bool = False


_ELEMENTWISE = {
    "add": _Elementwise(np.add, "add"),
    "sub": _Elementwise(np.subtract, "add"),
    "mul": _Elementwise(np.multiply, "mul"),
    "div": _Elementwise(np.divide, "div"),
    "max": _Elementwise(np.maximum, "max"),
    "min": _Elementwise(np.minimum, "max"),
    "adds": _Elementwise(np.add, "adds"),
    "muls": _Elementwise(np.multiply, "muls"),
    "maxs": _Elementwise(np.maximum, "maxs"),
    "mins": _Elementwise(np.minimum, "maxs"),
    "axpy": _Elementwise(_axpy, "axpy", reads_dst=True),
    "abs": _Elementwise(np.abs, "abs"),
    "exp": _Elementwise(np.exp, "exp"),
    "ln": _Elementwise(np.log, "ln"),
    "sqrt": _Elementwise(np.sqrt, "sqrt"),
}

# There is no fp32 to int8 and no fp16 to bf16: kernels go through fp16 and fp32.
_CASTS = {
    "fp32": ("fp16", "bf16", "int32"),
    "fp16": ("fp32", "int32", "int16", "int8"),
    "bf16": ("fp32", "int32"),
    "int32": ("fp32", "fp16"),
    "int8": ("fp16",),
}


def _check(name: str, dtypes: Any, *tiles: Tile) -> None:
    for tile in tiles:
        require_tile(name, tile, "UB", dtypes)
        require(tile.shape, name, "an operand needs an axis; slice it as [i : i + 1]", tile)
        require_aligned(name, tile)


def _lanewise(
    chip: Chip, name: str, cost_key: str, effect: Callable[..., object], dst: Tile, *sources: Operand
) -> Instruction:
    """An instruction whose sources have the shape of `dst`, or repeat along its rows or its columns."""
    tiles = [source for source in sources if isinstance(source, Tile)]
    for tile in tiles:
        if tile.shape != dst.shape:
            fits = len(tile.shape) == len(dst.shape) > 1 and all(
                ours in (1, theirs) for ours, theirs in zip(tile.shape, dst.shape, strict=True)
            )
            require(
                fits,
                name,
                "a source has the destination's shape, or 1 on an axis it repeats along",
                dst,
                tile,
            )
    flat = dst.contiguous and all(tile.shape == dst.shape and tile.contiguous for tile in tiles)
    item_bytes = max(tile.item_bytes for tile in (dst, *tiles))
    repeats = repeats_of(dst.shape, REPEAT_BYTES // item_bytes, flat)
    cost = vector_ticks(chip, cost_key, item_bytes, repeats, conflict_cycles(chip, dst, tiles, flat))
    return Instruction(name, "V", effect, dst, sources, *cost)


def _scalar_operand(name: str, value: Any) -> Scalar | float:
    if not isinstance(value, Scalar | int | float | np.number):
        raise fault("illegal", f"{name}: the scalar operand must be a number or a Scalar; got {value!r}")
    return value if isinstance(value, Scalar) else float(value)


def elementwise(chip: Chip, name: str, dst: Tile, *tiles: Tile, scalar: Any = None) -> Instruction:
    function, cost_key, reads_dst = _ELEMENTWISE[name]
    _check(name, _ARITHMETIC_TYPES, dst)
    _check(name, (dst.dtype,), *tiles)
    saturate = chip.saturate

    def unary(out: Array, x: Array) -> None:
        function(x, out=out)

    def binary(out: Array, x: Array, y: Any) -> None:
        function(x, y, out=out)

    def in_fp16(out: Array, *values: Any) -> None:
        wide = (widen(np.asarray(value, np.float16)) for value in values)
        out[...] = narrow(function(*wide, out=widen(out)), "fp16", saturate)

    sources = tiles if scalar is None else (*tiles, scalar)
    effect = in_fp16 if dst.dtype == "fp16" else (unary, binary)[len(sources) - 1]
    instruction = _lanewise(chip, name, cost_key, effect, dst, *sources)
    instruction.reads_dst = reads_dst
    return instruction


def join_strips(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Instructions with the same effect on the bytes in fewer numpy calls. Their costs mean nothing.

    Kernels apply a row's value to a matrix one 256-byte strip at a time. Adjacent strips can go as one.
    """
    joined: list[Instruction] = []
    for instruction in instructions:
        one, other = _in_place_by_row(joined[-1]) if joined else None, _in_place_by_row(instruction)
        if (
            one
            and other
            and one[1] == other[1]
            and one[0].offset + one[0].shape[1] * one[0].item_bytes == other[0].offset
        ):
            wide = replace(one[0], shape=(one[0].shape[0], one[0].shape[1] + other[0].shape[1]))
            if wide.shape[1] * wide.item_bytes <= wide.strides[0]:
                joined[-1] = replace(joined[-1], dst=wide, sources=(wide, instruction.sources[1]))
                continue
        joined.append(instruction)
    return joined


def _in_place_by_row(instruction: Instruction) -> tuple[Tile, tuple[Any, ...]] | None:
    """For x = x op column, with the column elsewhere: x, and what the next strip must have in common."""
    if instruction.name not in _ELEMENTWISE or len(instruction.sources) != 2:
        return None
    x, column = instruction.sources
    if x is not instruction.dst or not isinstance(x, Tile) or not isinstance(column, Tile):
        return None
    apart = column.offset >= x.offset + x.span_bytes or x.offset >= column.offset + column.span_bytes
    if len(x.shape) != 2 or column.shape != (x.shape[0], 1) or not apart:
        return None
    return x, (instruction.name, x.dtype, x.shape[0], x.strides, column.offset, column.strides)


def bit_and(chip: Chip, dst: Tile, a: Tile, b: Tile) -> Instruction:
    """Its time is not published; it is taken as that of an add."""
    _check("bit_and", ("int16",), dst, a, b)
    return _lanewise(chip, "bit_and", "add", lambda out, x, y: np.bitwise_and(x, y, out=out), dst, a, b)


def shift_left(chip: Chip, dst: Tile, src: Tile, bits: int) -> Instruction:
    """Its time is not published; it is taken as that of adding a scalar."""
    _check("shift_left", ("int16",), dst, src)
    require(isinstance(bits, int) and 0 <= bits < 16, "shift_left", f"it shifts by 0 to 15 bits, not {bits!r}", src)
    return _lanewise(chip, "shift_left", "adds", lambda out, x: np.left_shift(x, bits, out=out), dst, src)


def with_scalar(chip: Chip, name: str, dst: Tile, src: Tile, value: Any) -> Instruction:
    return elementwise(chip, name, dst, src, scalar=_scalar_operand(name, value))


def cast(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    """Rounds to nearest, ties to even. Integers saturate, and NaN becomes 0."""
    _check("cast", _CASTS, src)
    _check("cast", _CASTS[src.dtype], dst)
    dtype, saturate = dst.dtype, chip.saturate

    def to_float(out: Array, values: Array) -> None:
        narrow_into(out, widen(values), dtype, saturate)

    def to_integer(out: Array, values: Array) -> None:
        limits = np.iinfo(out.dtype)
        out[...] = np.clip(np.nan_to_num(np.rint(widen(values).astype(np.float64))), limits.min, limits.max)

    return _lanewise(chip, "cast", "cast", to_float if dtype in FLOATS else to_integer, dst, src)


def copy(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    _check("copy", ITEM_BYTES, dst)
    _check("copy", (dst.dtype,), src)
    return _lanewise(chip, "UB>UB", "copy_ub", assign, dst, src)


def duplicate(chip: Chip, dst: Tile, value: Any) -> Instruction:
    _check("duplicate", ITEM_BYTES, dst)
    return _lanewise(chip, "duplicate", "copy_ub", assign, dst, _scalar_operand("duplicate", value))


def gather(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    """Copies from a view with any strides and alignment, element by element and so slowly."""
    _check("gather", ITEM_BYTES, dst)
    require_tile("gather", src, "UB", (dst.dtype,))
    require(dst.shape == src.shape, "gather", "the shapes must match", dst, src)
    repeats = repeats_of(dst.shape, REPEAT_BYTES // dst.item_bytes, dst.contiguous)
    return Instruction("gather", "V", assign, dst, (src,), *vector_ticks(chip, "gather", dst.item_bytes, repeats))


def _spread(out: Array, values: Array) -> None:
    out[...] = values[:, None]


def brcb(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    """Fills block i of dst[n, lanes of a block] with src[i]. A repeat does 8 of them."""
    _check("brcb", ("fp16", "bf16", "fp32"), dst)
    _check("brcb", (dst.dtype,), src)
    lanes = BLOCK_BYTES // dst.item_bytes
    fits = len(src.shape) == 1 and dst.shape == (src.size, lanes)
    require(fits, "brcb", f"the shapes must be [n, {lanes}] and [n]", dst, src)
    cost = vector_ticks(chip, "brcb", dst.item_bytes, ceil_div(src.size, 8))
    return Instruction("brcb", "V", _spread, dst, (src,), *cost)


def reduce(chip: Chip, name: str, dst: Tile, src: Tile) -> Instruction:
    """Folds each block (`block_max`, `block_sum`) or each repeat (`repeat_...`) of a row into one lane."""
    _check(name, _ARITHMETIC_TYPES, src)
    require_tile(name, dst, "UB", (src.dtype,))
    per_block = name.startswith("block")
    group = (BLOCK_BYTES if per_block else REPEAT_BYTES) // src.item_bytes
    *rows, columns = src.shape
    results = ceil_div(columns, group)
    fits = dst.shape == (*rows, results) or (results == 1 and dst.shape == tuple(rows))
    require(fits, name, f"the destination's shape must be {[*rows, results]}", dst, src)
    is_max = name.endswith("max")
    lanes, shape = min(columns, group), dst.shape
    masked = results * lanes - columns
    ones = np.ones(lanes, np.float32)

    def effect(out: Array, values: Array) -> None:
        if masked:  # these lanes take no part
            padded = np.full((*rows, columns + masked), -np.inf if is_max else 0, np.float32)
            padded[..., :columns] = values
            values = padded
        groups = values.reshape(-1, lanes)
        out[...] = (np.maximum.reduce(groups.T.copy()) if is_max else groups.dot(ones)).reshape(shape)

    if per_block and rows and src.strides[-2] == BLOCK_BYTES:
        repeats = ceil_div(src.size // columns, 8)  # a block a row: one repeat takes 8 rows
    else:
        flat = src.contiguous and dst.contiguous and columns % group == 0
        repeats = repeats_of(src.shape, REPEAT_BYTES // src.item_bytes, flat)
    return Instruction(name, "V", effect, dst, (src,), *vector_ticks(chip, name, src.item_bytes, repeats))
