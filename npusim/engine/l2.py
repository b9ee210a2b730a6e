"""L2: which lines are resident, and the HBM traffic that follows from that.

A tensor's lines form a grid that is as wide as its row pitch, and the grid is divided into cells of 128 lines.
An access consists of a few patches. A patch is a cell and a mask of its lines. Patches are kept in order of use,
and dropping the oldest evicts those of its lines that no newer patch covers. The result is an LRU over lines,
however the tensor is tiled, except that the lines of one patch are evicted together.
"""

from collections import OrderedDict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npusim.engine.bandwidth import Hbm
from npusim.engine.moments import Link
from npusim.engine.requests import Axes, burst_starts
from npusim.isa.tile import Tile, ceil_div

CELL_LINES = 128
_MAX_CELL_COLUMNS = 16

Cells = tuple[tuple[int, int], ...]  # (cell number from the band's first, mask of lines)


class Grid(NamedTuple):
    """A tensor's cells. A band is one row of cells; the pattern of an access repeats from band to band."""

    line_bytes: int
    row_lines: int
    cell_columns: int

    @classmethod
    def for_tile(cls, tile: Tile, line_bytes: int) -> "Grid":
        """Cells are about as wide as the first tile that is moved, so that such a tile touches few of them."""
        run_bytes, axes = tile.bursts()
        row_lines = max([1] + [stride // line_bytes for _, stride in axes])
        run_lines = min(ceil_div(run_bytes, line_bytes), row_lines, _MAX_CELL_COLUMNS)
        return cls(line_bytes, row_lines, 1 << (run_lines.bit_length() - 1))

    @property
    def band_bytes(self) -> int:
        return CELL_LINES // self.cell_columns * self.row_lines * self.line_bytes

    @property
    def band_cells(self) -> int:
        return ceil_div(self.row_lines, self.cell_columns)


@lru_cache(maxsize=2**14)
def cells_of(grid: Grid, offset: int, run_bytes: int, axes: Axes) -> Cells:
    starts = burst_starts(offset, axes)
    first, last = starts // grid.line_bytes, (starts + run_bytes - 1) // grid.line_bytes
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
    """A write-back cache. A write allocates its lines without fetching them."""

    def __init__(self, capacity_bytes: int, line_bytes: int, hbm: Hbm) -> None:
        self.line_bytes, self.hbm = line_bytes, hbm
        self.free_lines = capacity_bytes // line_bytes
        self.fetched_lines = self.written_back_lines = 0
        self._cells: dict[int, _Cell] = {}
        self._patches: OrderedDict[tuple[int, int], _Cell] = OrderedDict()  # by (cell, mask), oldest first

    def read(self, first: int, wanted: Cells, now: int, link: Link) -> tuple[int, int]:
        """Returns how many lines miss, and when all the data is in L2. A hit on a line in flight waits for it."""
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
                    cell.filled = self.hbm.read(now, lines * self.line_bytes, link)
            if cell.filled > ready:
                ready = cell.filled
        if missed:
            self.fetched_lines += missed
            self._make_room(missed, now, link)
        return missed, ready

    def write(self, first: int, wanted: Cells, now: int, link: Link) -> tuple[int, int]:
        """Returns how many lines are new, and when there is room for them."""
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
        return missed, self._make_room(missed, now, link) if missed else now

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

    def _make_room(self, lines: int, now: int, link: Link) -> int:
        self.free_lines -= lines
        dirty = 0
        while self.free_lines < 0:
            (number, evicted), cell = self._patches.popitem(last=False)
            cell.patches.remove(evicted)
            for newer in cell.patches:
                evicted &= ~newer
            self.free_lines += evicted.bit_count()
            dirty += (evicted & cell.dirty).bit_count()
            if cell.patches:
                cell.valid &= ~evicted
                cell.dirty &= ~evicted
            else:
                del self._cells[number]
        self.written_back_lines += dirty
        return self.hbm.write(now, dirty * self.line_bytes, link) if dirty else now

    def reset_clock(self) -> None:
        for cell in self._cells.values():
            cell.filled = 0
