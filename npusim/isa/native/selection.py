"""The vector instructions that compare, choose, rearrange and sort elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from npusim.errors import fault
from npusim.isa.instruction import RESULT
from npusim.isa.lanes import MAX_REPEAT_STRIDE, MAX_REPEATS, REPEAT_BYTES
from npusim.isa.native.lanes import Lanes, Strided
from npusim.isa.native.operands import Call, at, named, per_block, retyped, row, within
from npusim.isa.native.vector import strided
from npusim.isa.selection import PATTERNS
from npusim.isa.sorting import MAX_LIST_RECORDS, RECORD_BYTES, SORTED_RUN
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.views import Sparse, Walk, picked, viewed

COMPARISONS = "lt", "gt", "eq", "le", "ge", "ne"  # by CMPMODE
_SAME_BITS_IN_EACH_REPEAT = 0  # of SELMODE


def _vector(call: str, pointer: Tile, elements: int, alignment_bytes: int = 0) -> Tile:
    return viewed(at(call, pointer, row(pointer, elements), alignment_bytes=alignment_bytes))


def _comparison(key: str, dst: Tile, operands: Sequence[Strided], repeats: int, *others: Any) -> list[Call]:
    """It ignores the mask."""
    within(key, 0, MAX_REPEATS, repeats=repeats)
    lanes = Lanes.whole(key, REPEAT_BYTES // operands[0].pointer.item_bytes, repeats)
    if lanes.is_empty:
        return []
    bits = _vector(key, retyped(dst, "uint8"), repeats * lanes.width // 8)
    return [Call(key, (bits, *lanes.views(*operands), *others))]


def compare(dst: Tile, src0: Tile, src1: Tile, mode: int, repeats: int, **strides: Any) -> list[Call]:
    operands = strided("compare", strides, MAX_REPEAT_STRIDE, src0=src0, src1=src1)
    return _comparison("compare", dst, operands, repeats, named("compare", COMPARISONS, mode=mode))


def compare_scalar(dst: Tile, src: Tile, scalar: Any, mode: int, repeats: int, **strides: Any) -> list[Call]:
    operands = strided("compare_scalar", strides, src=src)
    return _comparison("compare_scalar", dst, operands, repeats, scalar, named("compare", COMPARISONS, mode=mode))


def select(dst: Tile, bits: Tile, src0: Tile, src1: Any, mode: int, **fields: Any) -> list[Call]:
    is_tile = isinstance(src1, Tile)
    operands = strided("select", fields, MAX_REPEAT_STRIDE, dst=dst, src0=src0, src1=src1)[: 2 + is_tile]
    lanes = Lanes.of("select", dst.item_bytes, **fields)
    if lanes.is_empty:
        return []
    chosen = np.flatnonzero(lanes.on()) % (lanes.width if mode == _SAME_BITS_IN_EACH_REPEAT else 2**32)
    out, *sources = lanes.views(*operands)
    used = _vector("select", retyped(bits, "uint8"), int(chosen.max()) // 8 + 1)
    in_order = None if chosen[-1] == len(chosen) - 1 else chosen
    return [Call("select" if is_tile else "select scalar", (out, used, *sources, *[src1] * (not is_tile), in_order))]


def gather_mask(
    dst: Tile,
    src: Tile,
    pattern: Tile | int,
    counted: bool,
    count: int,
    repeats: int,
    src_blk_stride: int,
    src_rep_stride: int,
    pattern_rep_stride: int,
) -> list[Call]:
    """Its result is the number of elements that it keeps."""
    call, source = "gather_mask", Strided(src, src_blk_stride, src_rep_stride)
    lanes = Lanes.whole(call, count if counted else REPEAT_BYTES // src.item_bytes, repeats)
    if lanes.is_empty:
        return []
    values = lanes.rows(source) or picked(src, lanes.addresses(source), lanes.walk(source))
    if isinstance(pattern, Tile):
        words = row(pattern, ceil_div(lanes.width, 8 * pattern.item_bytes))
        bits = viewed(at(call, pattern, (repeats, pattern_rep_stride * BLOCK_BYTES), words))
        return [
            Call("gather_mask by bits", (_vector(call, dst, min(dst.size, values.size) or 1), RESULT, values, bits))
        ]
    within(call, 1, len(PATTERNS), pattern=pattern)
    first, step = PATTERNS[pattern]
    kept = repeats * len(range(first, lanes.width, step))
    return [Call(call, (_vector(call, dst, kept or 1), RESULT, values, pattern))]


def _gathered_from(call: str, src: Tile, src_bytes: int, *others: Tile) -> Tile:
    """Offsets can reach the whole pointer. For races, it ends with its tensor, or where another operand begins."""
    whole = at(call, src, row(src, src.size or 1))
    ends = whole.span_bytes, src_bytes, *(each.offset - src.offset for each in others)
    mask = (1 << min(end for end in ends if end > 0)) - 1
    return viewed(Sparse(whole.region, whole.dtype, whole.shape, whole.strides, whole.offset, (), mask))


def gather(
    dst: Tile, src: Tile, offsets: Tile, base: Any, dst_rep_stride: int, src_bytes: int = 0, **mask: Any
) -> list[Call]:
    lanes = Lanes.of("gather", max(dst.item_bytes, 2), **mask)
    if lanes.is_empty:
        return []
    dense = Strided(offsets, 1, lanes.width // per_block(offsets))
    out, places = lanes.views(Strided(dst, 1, 8 if mask["counter"] else dst_rep_stride), dense)
    return [Call("gather by offsets", (out, _gathered_from("gather", src, src_bytes, dst, offsets), places, base))]


def gatherb(
    dst: Tile, src: Tile, offsets: Tile, repeats: int, dst_blk_stride: int, dst_rep_stride: int, src_bytes: int = 0
) -> list[Call]:
    within("gatherb", 0, MAX_REPEATS, repeats=repeats)
    if not repeats:
        return []
    dst, src = retyped(dst, "uint16"), retyped(src, "uint16")
    axes = (repeats, dst_rep_stride * BLOCK_BYTES), (8, dst_blk_stride * BLOCK_BYTES), row(dst, per_block(dst))
    out = viewed(at("gatherb", dst, *axes), Walk(repeats, 128, dst.offset // BLOCK_BYTES))
    places = viewed(at("gatherb", offsets, (repeats, BLOCK_BYTES), row(offsets, 8)))
    return [Call("gatherb", (out, _gathered_from("gatherb", src, src_bytes, dst, offsets), places, 0))]


def transpose(dst: Tile, src: Tile) -> list[Call]:
    return [Call("transpose", tuple(viewed(at("transpose", each, (16, 32), row(each, 16))) for each in (dst, src)))]


def trans_data_to_5hd(
    ub: Tile, dst: Sequence[int], src: Sequence[int], repeats: int, dst_rep_stride: int, src_rep_stride: int
) -> list[Call]:
    """`ub` points to byte 0 of UB, and `dst` and `src` hold the addresses of 16 blocks each."""
    call = "trans_data_to_5hd"
    within(call, 0, MAX_REPEATS, repeats=repeats)
    if ub.item_bytes not in (2, 4):
        raise fault("illegal", f"{call}: only types of 16 and 32 bits are simulated, not {ub.dtype}")
    if not repeats:
        return []

    def blocks(addresses: Sequence[int], stride: int) -> Tile:
        steps = np.arange(repeats) if repeats > 1 else np.array([1])  # with one repeat, the chip adds the stride once
        starts = np.add.outer(steps * stride * BLOCK_BYTES, addresses)
        for start in starts[-1].tolist():
            at(call, Tile(ub.region, ub.dtype, (0,), ub.strides, start), row(ub, per_block(ub)))
        return picked(ub, np.add.outer(starts, np.arange(0, BLOCK_BYTES, ub.item_bytes)))

    key = "transpose" if ub.item_bytes == 2 else "transpose b32"
    return [Call(key, (blocks(dst, dst_rep_stride), blocks(src, src_rep_stride)))]


def sort32(dst: Tile, scores: Tile, indices: Tile, repeats: int) -> list[Call]:
    count = repeats * SORTED_RUN
    sizes = (dst, count * RECORD_BYTES // dst.item_bytes), (scores, count), (indices, count)
    return [Call("sort32", tuple(_vector("sort32", *each) for each in sizes))] if repeats else []


def mrg_sort(dst: Tile, suspend: bool, valid_bit: int, repeats: int, **lists: Any) -> list[Call]:
    """The lists are src1 to src4, with length1 to length4. Each that is valid and not empty has a result."""
    call, per_record = "mrg_sort", RECORD_BYTES // dst.item_bytes
    if valid_bit not in (3, 7, 15):
        raise fault("rule", f"{call}: valid_bit is {valid_bit}; it is 3, 7 or 15, for 2, 3 or 4 lists")
    numbers = range(1, valid_bit.bit_length() + 1)
    within(call, 0, MAX_LIST_RECORDS, **{f"length{n}": lists[f"length{n}"] for n in numbers})
    used = [(lists[f"src{n}"], lists[f"length{n}"] * per_record) for n in numbers if lists[f"length{n}"]]
    if not (used and repeats):
        return []
    total = sum(size for _, size in used)
    merges = [(repeats, total * dst.item_bytes)] * (repeats > 1)
    out = viewed(at(call, dst, *merges, row(dst, total)))
    sources = [viewed(at(call, each, *merges, row(each, size), alignment_bytes=RECORD_BYTES)) for each, size in used]
    return [Call(f"{call} {len(used)}", (out, *[RESULT] * len(used), *sources, bool(suspend)))]


CALLS = compare, compare_scalar, select, gather_mask, gather, gatherb, transpose, trans_data_to_5hd, sort32, mrg_sort
