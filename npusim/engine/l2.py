"""L2: which lines are resident, kept a cell at a time, and the HBM traffic that follows from it.

A tensor's lines are laid out as a grid, as wide as its row pitch, and cut into cells of 128 lines. An access
is a few patches: a cell and a mask of its lines. Patches are kept in order of use, and dropping the oldest
evicts those of its lines that no newer one covers. That is an LRU over lines, however the tensor is tiled,
except that the lines of one patch leave together.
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

    def reserve(self, now: int, nbytes: float) -> int:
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
    patches: list[int]  # the masks of its entries in the LRU order
    valid: int = 0
    dirty: int = 0
    filled: int = 0  # the tick at which its latest miss arrives


class L2:
    """Write-back, and allocates on a write without fetching."""

    def __init__(self, capacity_bytes: int, hbm: Server, write_cost: float = 1) -> None:
        self.hbm = hbm
        self.write_cost = write_cost
        self.room_lines = capacity_bytes // LINE_BYTES
        self.fetched_lines = self.written_back_lines = 0
        self._cells: dict[int, _Cell] = {}
        self._patches: OrderedDict[tuple[int, int], _Cell] = OrderedDict()  # by (cell, mask), oldest first

    def read(self, first: int, wanted: Cells, now: int) -> tuple[int, int]:
        """The lines that miss, and when all the data is in L2. A hit on a line in flight waits for it."""
        patches, missed, ready = self._patches, 0, now
        for number, mask in wanted:
            patch = first + number, mask
            cell = patches.get(patch)
            if cell is not None:
                patches.move_to_end(patch)
            else:
                cell, lines = self._admit(patch)
                if lines:
                    missed += lines
                    cell.filled = self.hbm.reserve(now, lines * LINE_BYTES)
            if cell.filled > ready:
                ready = cell.filled
        if missed:
            self.fetched_lines += missed
            self._make_room(missed, now)
        return missed, ready

    def write(self, first: int, wanted: Cells, now: int) -> tuple[int, int]:
        """The lines that are new, and when there is room for them."""
        patches, missed = self._patches, 0
        for number, mask in wanted:
            patch = first + number, mask
            cell = patches.get(patch)
            if cell is not None:
                patches.move_to_end(patch)
            else:
                cell, lines = self._admit(patch)
                missed += lines
            cell.dirty |= mask
        return missed, self._make_room(missed, now) if missed else now

    def _admit(self, patch: tuple[int, int]) -> tuple[_Cell, int]:
        """Makes a patch the newest. Returns its cell, and how many of its lines were absent."""
        number, mask = patch
        cell = self._cells.get(number)
        if cell is None:
            cell = self._cells[number] = _Cell([])
        absent = mask & ~cell.valid
        cell.valid |= mask
        cell.patches.append(mask)
        self._patches[patch] = cell
        return cell, absent.bit_count()

    def _make_room(self, lines: int, now: int) -> int:
        self.room_lines -= lines
        dirty = 0
        while self.room_lines < 0:
            (number, evicted), cell = self._patches.popitem(last=False)
            cell.patches.remove(evicted)
            for newer in cell.patches:
                evicted &= ~newer
            self.room_lines += evicted.bit_count()
            dirty += (evicted & cell.dirty).bit_count()
            if cell.patches:
                cell.valid &= ~evicted
                cell.dirty &= ~evicted
            else:
                del self._cells[number]
        self.written_back_lines += dirty
        return self.hbm.reserve(now, dirty * LINE_BYTES * self.write_cost) if dirty else now

    def settle(self) -> None:
        """Keeps the contents for another launch, whose clock and counts start afresh."""
        self.fetched_lines = self.written_back_lines = 0
        for cell in self._cells.values():
            cell.filled = 0
