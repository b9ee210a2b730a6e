"""Sorting on the vector unit. The order is descending and stable.

A record has 8 bytes: a score in the first 4 (fp16: the first 2), and a uint32 index in the last 4. A vector of records
has the scores' type.
"""

from typing import Any

import numpy as np

from npusim.isa.arithmetic import FLOATS
from npusim.isa.dtypes import Array, bits_of
from npusim.isa.instruction import OPTION, RESULT, Definition, reads, require, require_vectors, same_types, writes
from npusim.isa.lanes import MAX_REPEATS, no_overlap
from npusim.isa.tile import Tile

RECORD_BYTES = 8
SORTED_RUN = 32  # the records that one repeat of sort32 orders
MAX_LIST_RECORDS = 4095


def _best_first(scores: Array) -> Array:
    """The order along the last axis. NaN, whose place the vendor does not state, comes last."""
    return np.argsort(-scores.astype(np.float32), axis=-1, kind="stable")


def _sort32(out: Array, scores: Array, indices: Array) -> None:
    runs = scores.reshape(-1, SORTED_RUN)
    records = bits_of(runs) | bits_of(indices).reshape(runs.shape).astype(np.uint64) << 32
    out.view(np.uint64)[...] = np.take_along_axis(records, _best_first(runs), -1).ravel()


def _check_sort32(name: str, dst: Tile, scores: Tile, indices: Tile) -> None:
    require_vectors(name, dst, scores, indices)
    runs, rest = divmod(scores.size, SORTED_RUN)
    require(not rest and runs <= MAX_REPEATS, name, f"it sorts 1 to {MAX_REPEATS} runs of {SORTED_RUN} scores", scores)
    fits = indices.size == scores.size and dst.size * dst.item_bytes == RECORD_BYTES * scores.size
    require(fits, name, f"each score needs an index, and {RECORD_BYTES} bytes of the destination", dst, scores, indices)


def _sort32_overlap(dst: Tile, *sources: Tile) -> str | None:
    """Records are wider than scores, so in place the first run's records overwrite the later runs."""
    for source in sources:
        run_bytes, end = SORTED_RUN * source.item_bytes, source.offset + source.span_bytes
        for done, unread in enumerate(range(source.offset + run_bytes, end, run_bytes), 1):
            if dst.offset < end and unread < dst.offset + done * SORTED_RUN * RECORD_BYTES:
                return "a repeat reads what an earlier repeat wrote. Use a destination that does not overlap the source"
    return None


def _merge(out: Array, *operands: Any) -> list[int]:
    """Returns how many records each list supplied. With a leading axis, each row is a merge of its own."""
    *lists, suspends = operands
    step = RECORD_BYTES // out.itemsize
    # The chip compares only the heads of the lists. So in an unsorted list, a record waits for those before it.
    keys = np.concatenate([np.minimum.accumulate(each[..., ::step].astype(np.float32), -1) for each in lists], -1)
    order, ends = _best_first(keys), np.cumsum([each.shape[-1] // step for each in lists])
    if suspends:
        order = order[: np.isin(order, ends - 1).argmax() + 1]
    records = np.concatenate([each.view(np.uint64) for each in lists], -1)
    out.view(np.uint64)[..., : order.shape[-1]] = np.take_along_axis(records, order, -1)
    supplied = np.bincount(np.searchsorted(ends, order.reshape(-1, order.shape[-1])[0], "right"), minlength=len(lists))
    return [int(each) for each in supplied]


def _check_merge(name: str, dst: Tile, *operands: Any) -> None:
    lists, suspends = [each for each in operands if isinstance(each, Tile)], operands[-1]
    for tile in (dst, *lists):
        row_bytes = tile.shape[-1] * tile.item_bytes if tile.shape else 1
        whole = not (row_bytes % RECORD_BYTES or tile.offset % RECORD_BYTES) and tile.strides[-1] == tile.item_bytes
        require(whole, name, f"a list is whole, adjacent records of {RECORD_BYTES} bytes, and starts on one", tile)
        fits = tile is dst or row_bytes <= MAX_LIST_RECORDS * RECORD_BYTES
        require(fits, name, f"a list has at most {MAX_LIST_RECORDS} records", tile)
    shape = [*lists[0].shape[:-1], sum(each.shape[-1] for each in lists)]
    fits = list(dst.shape) == shape and all(each.shape[:-1] == dst.shape[:-1] for each in lists)
    require(fits, name, f"the destination's shape must be {shape}", dst, *lists)
    if len(dst.shape) > 1:
        starts = [
            (each.shape, each.strides, each.offset - i * each.shape[-1] * each.item_bytes)
            for i, each in enumerate(lists)
        ]
        regular = len(dst.shape) == 2 and len(lists) == 4 and len(set(starts)) == 1 and dst.strides == lists[0].strides
        problem = "several merges in one call need four equal, adjacent lists each, and no suspension"
        require(regular and dst.contiguous and not suspends, name, problem, dst, *lists)


def _merging(lists: int) -> Definition:
    roles = writes("UB"), *[RESULT] * lists, *[reads("UB", aligned=False)] * lists, OPTION
    types = same_types(FLOATS, 1 + lists)
    return Definition("mrg_sort", "sort", roles, _merge, types, _check_merge, rules=(no_overlap,), by_data=True)


TABLE = {
    "sort32": Definition(
        "sort32",
        "sort",
        (writes("UB"), reads("UB"), reads("UB")),
        _sort32,
        [(dtype, dtype, index) for dtype in FLOATS for index in ("uint32", "int32")],
        _check_sort32,
        rules=(_sort32_overlap,),
    ),
    **{f"mrg_sort {lists}": _merging(lists) for lists in (1, 2, 3, 4)},  # the other lists can be empty
}
