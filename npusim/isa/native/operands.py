"""From a pointer and an instruction's fields to the tiles that it touches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from npusim.errors import Location, fault
from npusim.isa.dtypes import ITEM_BYTES, numpy_dtype
from npusim.isa.instruction import RESULT
from npusim.isa.register import Slot
from npusim.isa.tile import BLOCK_BYTES, FRACTAL_ROWS, Tile

FRACTAL_BYTES = FRACTAL_ROWS * BLOCK_BYTES
MAX_16_BITS = 65535
_ALIGNMENT_BYTES = {"GM": 1, "UB": 32, "L1": 32, "L0A": 512, "L0B": 512, "L0C": 1024, "BT": 64, "FB": 128}


class Call(NamedTuple):
    """An entry of the table with its operands. RESULT stands for a register that the front end supplies."""

    key: str
    operands: tuple[Any, ...]
    unit_flag: int = 0

    def with_results(self, new_slot: Callable[[], Slot]) -> "Call":
        return self._replace(operands=tuple(new_slot() if each is RESULT else each for each in self.operands))


def within(call: str, lowest: int, highest: int, **fields: int) -> None:
    for name, value in fields.items():
        if not lowest <= value <= highest:
            raise fault("rule", f"{call}: {name} is {value}; the chip takes {lowest} to {highest}")


def named(call: str, names: Sequence[str], **field: int) -> str:
    """The name for the value of one field, which is an enumeration in C++."""
    within(call, 0, len(names) - 1, **field)
    return names[next(iter(field.values()))]


def per_block(tile: Tile) -> int:
    return BLOCK_BYTES // tile.item_bytes


def retyped(pointer: Tile, dtype: str) -> Tile:
    size = ITEM_BYTES[dtype]
    return replace(pointer, dtype=dtype, shape=(pointer.size * pointer.item_bytes // size,), strides=(size,))


def number_of(bits: int, dtype: str) -> float:
    """The element that has the low bits of a register."""
    size = ITEM_BYTES[dtype]
    element = np.array(bits % 256**size, f"u{size}").view(numpy_dtype(dtype))
    return int(element) if element.dtype.kind in "iub" else float(element)


def in_space(call: str, pointer: Tile, *spaces: str) -> Tile:
    if pointer.space not in spaces:
        raise fault("illegal", f"{call}: this operand must be in {' or '.join(spaces)}; it is in {pointer.space}")
    return pointer


def at(call: str, pointer: Tile, *axes: tuple[int, int], skip_bytes: int = 0, alignment_bytes: int = 0) -> Tile:
    """The elements along these (count, stride in bytes) axes, from `skip_bytes` past the pointer."""
    region, start = pointer.region, pointer.offset + skip_bytes
    shape, strides = zip(*axes, strict=True)
    tile = Tile(region, pointer.dtype, shape, strides, start, pointer.terms)
    alignment_bytes, end = alignment_bytes or _ALIGNMENT_BYTES[region.space], start + tile.span_bytes
    where = Location(buffer=f"{region.space} {region.name}", byte_range=(start, end))
    if pointer.offset % alignment_bytes:
        problem = f"an operand starts at byte {pointer.offset} of {region.space}; that must be a multiple of"
        raise fault("misaligned", f"{call}: {problem} {alignment_bytes}", where)
    if start < 0 or end > region.offset + region.nbytes:
        problem = f"it reaches bytes {start} to {end} of {where.buffer}, which ends at {region.offset + region.nbytes}"
        raise fault("out_of_bounds", f"{call}: {problem}", where)
    return tile


def row(pointer: Tile, elements: int) -> tuple[int, int]:
    """The axis of adjacent elements."""
    return elements, pointer.item_bytes
