"""How a transfer's bursts are cut into requests to L2."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npusim.isa.dtypes import Array
from npusim.isa.tile import ceil_div

UNIT_BYTES = 128  # a request moves whole units

Axes = tuple[tuple[int, int], ...]  # the count and the stride in bytes of each axis of bursts


class Requests(NamedTuple):
    lines: int  # a request is the part of one burst that lies in one line
    bus_bytes: int
    straddled_lines: int  # lines that a burst covers only in part, while it also covers a neighbouring line


def burst_starts(offset: int, axes: Axes) -> Array:
    starts = np.array([offset])
    for count, stride in axes:
        starts = (starts[:, None] + np.arange(count) * stride).ravel()
    return starts


@lru_cache(maxsize=2**14)
def requests_of(line_bytes: int, offset: int, run_bytes: int, axes: Axes) -> Requests:
    starts = burst_starts(offset, axes)
    ends = starts + run_bytes - 1
    crossings = ends // line_bytes - starts // line_bytes
    units = ends // UNIT_BYTES - starts // UNIT_BYTES + 1
    straddled = sum((edges[crossings > 0] % line_bytes > 0).sum() for edges in (starts, ends + 1))
    return Requests(int((crossings + 1).sum()), int(units.sum()) * UNIT_BYTES, int(straddled))


@lru_cache(maxsize=2**14)
def splits_of(line_bytes: int, offset: int, run_bytes: int, axes: Axes) -> int:
    """How many more pieces the bursts are cut into than their length needs.

    A piece is an aligned line, half line or unit, or else a part of one unit.
    """
    bursts = np.bincount(burst_starts(offset, axes) % line_bytes)
    least = ceil_div(run_bytes, line_bytes)
    return sum(
        int(bursts[start]) * (_pieces(line_bytes, start, start + run_bytes) - least)
        for start in bursts.nonzero()[0].tolist()
    )


def _pieces(line_bytes: int, start: int, end: int) -> int:
    first, last = ceil_div(start, UNIT_BYTES), end // UNIT_BYTES  # the whole units lie between them
    if first > last:
        return 1
    pieces, size = (start % UNIT_BYTES > 0) + (end % UNIT_BYTES > 0), UNIT_BYTES
    while size < line_bytes and first < last:  # an end that has no aligned partner is a piece of this size
        pieces += first % 2 + last % 2
        first, last, size = ceil_div(first, 2), last // 2, 2 * size
    return pieces + last - first
