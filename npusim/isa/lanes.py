"""How a vector instruction's elements fall into repeats of 256 bytes, and the rules that follow from that."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from npusim.errors import fault
from npusim.isa.dtypes import Array
from npusim.isa.instruction import require, require_axes
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.views import Sparse, View, Walk, addresses_of, as_stored, picked

REPEAT_BYTES = 256
MAX_REPEATS = MAX_REPEAT_STRIDE = 255


def tiles_among(operands: Sequence[Any]) -> list[Tile]:
    return [each for each in operands if isinstance(each, Tile)]


def lanes_of(tiles: Sequence[Tile]) -> int:
    """The lanes of a repeat follow the widest type."""
    return REPEAT_BYTES // max(tile.item_bytes for tile in tiles)


def check_lanewise(name: str, dst: Tile, *sources: Any) -> None:
    """Each source has the shape of `dst`, or repeats along its rows or its columns."""
    require_axes(name, dst)
    for tile in sources:
        if isinstance(tile, Tile) and tile.shape != dst.shape:
            extents = zip(tile.shape, dst.shape, strict=False)
            fits = len(tile.shape) == len(dst.shape) > 1 and all(ours in (1, theirs) for ours, theirs in extents)
            require(fits, name, "a source has the destination's shape, or 1 on an axis it repeats along", dst, tile)


def walks(tiles: Sequence[Tile], masked: bool = False) -> list[Walk]:
    """How the chip would go through tiles that are used lane by lane, in the fewest repeats. The first has them all.

    Masked lanes save no time, so each row takes whole repeats, unless no tile has gaps or a row is a single block.
    """
    first, lanes = tiles[0], lanes_of(tiles)
    if isinstance(first, View) and first.walk:
        return [tile.walk for tile in tiles if isinstance(tile, View) and tile.walk]
    *outer, columns = first.shape
    alike = not masked and all(tile.shape == first.shape for tile in tiles)
    if not outer or (alike and all(tile.contiguous for tile in tiles)):
        return [Walk(ceil_div(first.size, lanes), lanes, tile.offset // BLOCK_BYTES) for tile in tiles]
    pitches = [tile.strides[-2] // BLOCK_BYTES if tile.shape[-2] > 1 else 0 for tile in tiles]
    starts = [tile.offset // BLOCK_BYTES for tile in tiles]
    if alike and all(columns * tile.item_bytes == BLOCK_BYTES for tile in tiles):
        repeats, blocks = prod(outer[:-1]) * ceil_div(outer[-1], 8), min(outer[-1], 8)
        return [Walk(repeats, lanes, at, pitch, 8 * pitch, blocks) for at, pitch in zip(starts, pitches, strict=True)]
    repeats = prod(outer) * ceil_div(columns, lanes)
    return [
        Walk(repeats, min(columns, lanes), at, int(tile.shape[-1] == columns), pitch)
        for tile, at, pitch in zip(tiles, starts, pitches, strict=True)
    ]


def lanes_on(mask: int, lanes: int) -> Array:
    return np.array([mask >> lane & 1 for lane in range(lanes)], bool)


def with_mask(operands: Sequence[Any], mask: int) -> list[Any]:
    """The operands of a lane-by-lane instruction, cut down to the lanes of each repeat whose bit is 1 in `mask`."""
    tiles = tiles_among(operands)
    shape, lanes = tiles[0].shape, lanes_of(tiles)
    on = np.broadcast_to(row_mask(mask, lanes, shape[-1]), shape)
    views = {}
    for tile, walk in zip(tiles, walks(tiles, masked=True), strict=True):
        addresses = addresses_of(tile)
        if tile.shape[-1] < shape[-1]:  # the chip repeats a column's whole block
            addresses = addresses + np.arange(shape[-1]) * tile.item_bytes % BLOCK_BYTES
        addresses = np.broadcast_to(addresses, shape)[on]
        views[tile] = picked(tile, addresses, walk._replace(lanes=int(on[..., :lanes].sum(-1).max())))
    return [views[each] if isinstance(each, Tile) else each for each in operands]


def row_mask(mask: int, lanes: int, columns: int) -> Array:
    """Which of a row's columns are on."""
    if not 0 < mask < 2**lanes or not mask % 2 ** min(lanes, columns):
        problem = f"a mask has a bit for each of the {lanes} lanes of a repeat, and leaves a column on; got {mask:#x}"
        raise fault("illegal", problem)
    return np.resize(lanes_on(mask, lanes), columns)


def _spans_meet(one: Tile, other: Tile) -> bool:
    one, other = as_stored(one), as_stored(other)
    return one.offset < other.offset + other.span_bytes and other.offset < one.offset + one.span_bytes


def _bytes_of(addresses: Array, tile: Tile) -> Array:
    return addresses[..., None] + np.arange(tile.item_bytes)


def _bytes_in(tile: Tile) -> Array:
    addresses = addresses_of(tile)
    return _bytes_of(addresses[addresses >= 0], tile)


def no_overlap(dst: Tile, *sources: Any) -> str | None:
    """The rule for instructions that move elements to other lanes."""
    for source in tiles_among(sources):
        if type(source) is View and isinstance(source.tile, Sparse):  # of a gather, which can reach all that follows
            source = replace(source.tile, shape=(ceil_div(source.tile.byte_mask.bit_length(), source.item_bytes),))
        if _spans_meet(dst, source) and np.isin(_bytes_in(dst), _bytes_in(source)).any():
            return "the destination must not overlap a source"
    return None


def lanewise_overlap(dst: Tile, *sources: Any, running_total: bool = False) -> str | None:
    """A repeat reads its sources and then writes. The next one does not wait for that write."""
    tiles, in_turn = tiles_among(sources), isinstance(dst, View) and dst.walk and dst.walk.in_turn
    for source in tiles:
        if (source is dst and not in_turn) or not _spans_meet(dst, source):
            continue
        same_place = (dst.offset, dst.shape, dst.strides) == (source.offset, source.shape, source.strides)
        if type(dst) is Tile and same_place and dst.item_bytes == source.item_bytes:
            continue
        all_walks = walks([dst, *tiles])
        if running_total and source is tiles[-1] and not (all_walks[0].repeat_stride and all_walks[-1].repeat_stride):
            continue
        if problem := _overlap(dst, source, all_walks[0]):
            return problem
    return None


def _overlap(dst: Tile, source: Tile, walk: Walk) -> str | None:
    elements = np.arange(dst.size)
    repeats = elements // (walk.lanes or dst.size)
    if type(dst) is Tile and walk.lanes * walk.repeats > dst.size + walk.lanes:  # each row ends in a part of a repeat
        rows, columns = np.divmod(elements, dst.shape[-1])
        repeats = rows * ceil_div(dst.shape[-1], walk.lanes) + columns // walk.lanes
    written = _bytes_of(addresses_of(dst).ravel(), dst)
    read = _bytes_of(np.broadcast_to(addresses_of(source), dst.shape).ravel(), source)
    first_writer = np.full(max(written.max(), read.max()) + 1, dst.size)
    np.minimum.at(first_writer, written, np.broadcast_to(elements[:, None], written.shape))
    writers = first_writer[read]
    is_written = writers < dst.size
    readers, writers = np.broadcast_to(elements[:, None], writers.shape)[is_written], writers[is_written]
    if (repeats[writers] < repeats[readers]).any():
        return "a repeat reads what an earlier repeat wrote. Use a destination that does not overlap the source"
    narrows = dst.item_bytes < source.item_bytes and dst.offset == source.offset
    widens = dst.item_bytes > source.item_bytes  # the vendor's kernels widen from the upper half of the result
    if not (narrows or widens) and ((repeats[writers] == repeats[readers]) & (writers != readers)).any():
        return "within a repeat, the destination and a source must coincide or be disjoint"
    return None


def repeat_stride_limit(*operands: Any) -> str | None:
    """Short rows are the repeats of one instruction, so their pitch must fit its field."""
    for tile in tiles_among(operands):
        if type(tile) is Tile and len(tile.shape) > 1 and tile.shape[-2] > 1:
            pitch, short = tile.strides[-2] // BLOCK_BYTES, tile.shape[-1] * tile.item_bytes <= REPEAT_BYTES
            if short and pitch > MAX_REPEAT_STRIDE:
                return (
                    f"the rows are {pitch} blocks apart, and a repeat stride is at most {MAX_REPEAT_STRIDE}. "
                    "The chip needs an instruction for each row"
                )
    return None


LANEWISE_RULES = lanewise_overlap, repeat_stride_limit
