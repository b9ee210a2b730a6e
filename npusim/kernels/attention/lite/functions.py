"""The three vector functions. Each works on one vector core's half of a task's rows."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from npusim.lang import Tile, VectorFunction, VectorRegister

from .buffers import LANES

LOWEST = -3.4028234663852886e38
WAYS = 4  # keys per trip. Each has its own maximum and sum, since one alone would take 2 or 3 cycles per key


class Statistics(NamedTuple):
    """One lane for each query."""

    row_max: Tile
    row_sum: Tile
    rescale: Tile  # the factor that brings earlier items to the new maximum


class CausalEdge(NamedTuple):
    """Row r of a task sees a block's key k if r >= heads * (k - diagonal)."""

    first_row: int  # this vector core's
    heads: int
    diagonal: int


def softmax(
    v: VectorFunction, p: Tile, scores: Tile, stats: Statistics, scale: float, first: bool, edge: CausalEdge | None
) -> None:
    """`scores` is [keys, queries], and `p` is its exponentials as NZ: [strips of queries, keys, 16]."""
    loaded, narrow = v.registers(WAYS), v.registers(WAYS, p.dtype)
    maxima, sums = v.registers(WAYS), v.registers(WAYS)
    old, rescale, lowest, rows = v.registers(4)
    visible = [v.predicate() if edge else None for _ in range(WAYS)]

    def scaled_keys() -> Iterator[list[Any]]:
        """Each operation is issued for all keys of a trip before the next one. The last few keys follow the loop."""
        whole, left_over = divmod(scores.shape[0], WAYS)
        for trip in chain(v.loop(whole), [whole] * bool(left_over)):
            keys = [WAYS * trip + way for way in range(left_over if isinstance(trip, int) else WAYS)]
            for x, key in zip(loaded, keys, strict=False):
                v.load(x, scores[key])
            for x in loaded[: len(keys)]:
                v.muls(x, x, scale)
            for predicate, key in zip(visible, keys, strict=False):
                if edge and predicate:
                    v.compare(predicate, rows, "ge", (key - edge.diagonal) * edge.heads)
            yield keys

    if edge:
        v.arange(rows, edge.first_row)
        v.fill(lowest, LOWEST)
    for each in maxima:
        v.fill(each, LOWEST)
    for keys in scaled_keys():
        for x, predicate in zip(loaded[: len(keys)], visible, strict=False):
            if predicate:
                v.select(x, predicate, x, lowest)
        for x, running in zip(loaded[: len(keys)], maxima, strict=False):
            v.max(running, running, x)
    top = _merged(v.max, maxima)
    if not first:
        v.load(old, stats.row_max)
        v.max(top, top, old)
        v.sub(rescale, old, top)
        v.exp(rescale, rescale)
        v.store(stats.rescale, rescale)
    v.store(stats.row_max, top)

    for each in sums:
        v.fill(each, 0)
    for keys in scaled_keys():
        ways = range(len(keys))
        for way in ways:
            v.exp_sub(loaded[way], loaded[way], top, mask=visible[way])
        for way in ways:
            v.add(sums[way], sums[way], loaded[way])
        for way in ways:
            v.cast(narrow[way], loaded[way])
        for way in ways:
            v.pack(narrow[way], narrow[way])
        for way in ways:
            v.store_blocks(p[:, keys[way]], narrow[way])
    total = _merged(v.add, sums)
    if not first:
        v.load(old, stats.row_sum)
        v.mul_add(total, old, rescale, total)
    v.store(stats.row_sum, total)


def _merged(combine: Callable[..., None], four: list[VectorRegister]) -> VectorRegister:
    a, b, c, d = four
    combine(a, a, b)
    combine(c, c, d)
    combine(a, a, c)
    return a


def update(v: VectorFunction, out: Tile, item_out: Tile, rescale: Tile | None) -> None:
    """out = out * rescale + item_out, two rows per trip. The first item has no `rescale`, and only copies."""
    rows, dim = out.shape
    places = [(row, slice(first, min(first + LANES, dim))) for row in (0, 1) for first in range(0, dim, LANES)]
    new, old, factors = v.registers(len(places)), v.registers(len(places)), v.registers(2)
    for pair in v.loop(rows // 2):
        for x, (row, columns) in zip(new, places, strict=True):
            v.load(x, item_out[2 * pair + row, columns])
        if rescale:
            for row, factor in enumerate(factors):
                v.load_broadcast(factor, rescale[2 * pair + row])
            for x, (row, columns) in zip(old, places, strict=True):
                v.load(x, out[2 * pair + row, columns])
            for x, earlier, (row, _) in zip(new, old, places, strict=True):
                v.mul_add(x, earlier, factors[row], x)
        for x, (row, columns) in zip(new, places, strict=True):
            v.store(out[2 * pair + row, columns], x)


def finish(v: VectorFunction, result: Tile, out: Tile, row_sum: Tile) -> None:
    """result = out / row_sum. Each row of `result` takes the place of its own row of `out`, so no barrier is needed."""
    total, even, odd = v.registers(3)
    low, high = v.registers(2, result.dtype)
    for row in v.loop(out.shape[0]):
        v.load_broadcast(total, row_sum[row])
        v.load_deinterleaved(even, odd, out[row])
        v.div(even, even, total)
        v.div(odd, odd, total)
        if result.dtype == "fp32":
            v.store_interleaved(result[row], even, odd)
        else:
            v.cast(low, even, 0)
            v.cast(high, odd, 1)
            v.bit_or(low, low, high)
            v.store(result[row], low)
