"""L2: which lines are resident, kept a cell at a time, and the HBM traffic that follows from it.

A tensor's lines are laid out as a grid, as wide as its row pitch, and cut into cells of 128 lines. A cell
has a bit for each line, so hits and misses are exact however the tensor is tiled. Only recency is coarse:
cells, not lines, are replaced, the least recently used first.
"""

from collections import OrderedDict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npusim.isa.dtypes import Array
from npusim.isa.tile import Tile, ceil_div

LINE_BYTES = 512
CELL_LINES = 128
_WIDEST_CELL_LINES = 16

Cells = tuple[tuple[int, int], ...]  # (cell number from the band's first, mask of lines)


@dataclass(slots=True)
class Server:
    """Bandwidth that is shared first come, first served."""

    ticks_per_byte: float
    free: int = 0

    def reserve(self, now: int, nbytes: int) -> int:
        self.free = (now if now > self.free else self.free) + int(nbytes * self.ticks_per_byte) + 1
        return self.free


class Grid(NamedTuple):
    """A tensor's cells. A band is one row of cells; the pattern of an access repeats from band to band."""

    row_lines: int
    cell_columns: int

    @classmethod
    def suiting(cls, tile: Tile) -> "Grid":
        """Cells about as wide as the first tile that is moved, so that such a tile touches few."""
        run_bytes, axes = tile.bursts()
        row_lines = max([1] + [stride // LINE_BYTES for _, stride in axes])
        run_lines = min(ceil_div(run_bytes, LINE_BYTES), row_lines, _WIDEST_CELL_LINES)
        return cls(row_lines, 1 << (run_lines.bit_length() - 1))

    @property
    def band_bytes(self) -> int:
        return CELL_LINES // self.cell_columns * self.row_lines * LINE_BYTES

    @property
    def band_cells(self) -> int:
        return ceil_div(self.row_lines, self.cell_columns)


def burst_starts(offset: int, axes: tuple[tuple[int, int], ...]) -> Array:
    starts = np.array([offset])
    for count, stride in axes:
        starts = (starts[:, None] + np.arange(count) * stride).ravel()
    return starts


@lru_cache(maxsize=2**14)
def cells_of(grid: Grid, offset: int, run_bytes: int, axes: tuple[tuple[int, int], ...]) -> Cells:
    starts = burst_starts(offset, axes)
    first, last = starts // LINE_BYTES, (starts + run_bytes - 1) // LINE_BYTES
    lines = np.minimum(first[:, None] + np.arange((last - first).max() + 1), last[:, None]).ravel()
    row, column = np.divmod(lines, grid.row_lines)
    band, row = np.divmod(row, CELL_LINES // grid.cell_columns)
    across, column = np.divmod(column, grid.cell_columns)
    masks: dict[int, int] = {}
    bits = row * grid.cell_columns + column
    for cell, bit in zip((band * grid.band_cells + across).tolist(), bits.tolist(), strict=True):
        masks[cell] = masks.get(cell, 0) | 1 << bit
    return tuple(masks.items())


@dataclass(slots=True)
class _Cell:
    valid: int = 0
    dirty: int = 0
    filled: int = 0  # the tick at which its latest miss arrives


class L2:
    """Write-back, and allocates on a write without fetching."""

    def __init__(self, capacity_bytes: int, hbm: Server) -> None:
        self.hbm = hbm
        self.room_lines = capacity_bytes // LINE_BYTES
        self.fetched_lines = self.written_back_lines = 0
        self._cells: OrderedDict[int, _Cell] = OrderedDict()

    def read(self, first: int, wanted: Cells, now: int) -> tuple[int, int]:
        """The lines that miss, and when all the data is in L2. A hit on a line in flight waits for it."""
        cells, missed, ready = self._cells, 0, now
        for number, mask in wanted:
            number += first
            cell = cells.get(number)
            if cell is None:
                cell = cells[number] = _Cell()
            else:
                cells.move_to_end(number)
            if absent := mask & ~cell.valid:
                lines = absent.bit_count()
                missed += lines
                cell.valid |= mask
                cell.filled = self.hbm.reserve(now, lines * LINE_BYTES)
            if cell.filled > ready:
                ready = cell.filled
        if missed:
            self.fetched_lines += missed
            self._make_room(missed, now)
        return missed, ready

    def write(self, first: int, wanted: Cells, now: int) -> tuple[int, int]:
        """The lines that are new, and when there is room for them."""
        cells, missed = self._cells, 0
        for number, mask in wanted:
            number += first
            cell = cells.get(number)
            if cell is None:
                cell = cells[number] = _Cell()
            else:
                cells.move_to_end(number)
            if mask & ~cell.dirty:
                missed += (mask & ~cell.valid).bit_count()
                cell.valid |= mask
                cell.dirty |= mask
        return missed, self._make_room(missed, now) if missed else now

    def _make_room(self, lines: int, now: int) -> int:
        self.room_lines -= lines
        dirty = 0
        while self.room_lines < 0:
            _, cell = self._cells.popitem(last=False)
            self.room_lines += cell.valid.bit_count()
            dirty += cell.dirty.bit_count()
        self.written_back_lines += dirty
        return self.hbm.reserve(now, dirty * LINE_BYTES) if dirty else now

    def settle(self) -> None:
        """Keeps the contents for another launch, whose clock and counts start afresh."""
        self.fetched_lines = self.written_back_lines = 0
        for cell in self._cells.values():
            cell.filled = 0
