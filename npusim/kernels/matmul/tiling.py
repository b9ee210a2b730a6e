"""Which tiles of C each core computes, and in what order it goes through K."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from npusim.lang import ConfigError, ceil_div

from .problem import Problem


class Extent(NamedTuple):
    """A range of M, N or K. A range at the edge of a matrix may be shorter than the others."""

    first: int
    length: int


def cut(whole: Extent, length: int) -> list[Extent]:
    end = whole.first + whole.length
    return [Extent(first, min(length, end - first)) for first in range(whole.first, end, length)]


class Span(NamedTuple):
    """The part of one tile's K loop that one L1 load covers. If A and B differ, it is the longer load."""

    head: int
    m: Extent
    n: Extent
    k: Extent
    starts_tile: bool
    ends_tile: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.m.length, self.n.length, self.k.length


class Tiling:
    def __init__(self, problem: Problem, cube_cores: int) -> None:
        self.schedule = schedule = problem.schedule
        self.m, self.n = Extent(0, problem.m), Extent(0, problem.n)
        self.k_spans = cut(Extent(0, problem.k), max(schedule.l1_ka or 1, schedule.l1_kb or 1))
        if schedule.core_m and schedule.core_n:
            self.rows, self.columns = cut(self.m, schedule.core_m), cut(self.n, schedule.core_n)
            self.rows_per_pass = ceil_div(len(self.rows), schedule.m_passes)
            self.cores = self.rows_per_pass * len(self.columns)
            if self.cores > cube_cores:
                grid = f"{self.rows_per_pass} x {len(self.columns)} rectangles per pass"
                raise ConfigError(
                    f"with core_n = {schedule.core_n} gives {grid}, and the chip has {cube_cores} cube cores; "
                    "raise core_m, core_n or m_passes",
                    key=("schedule", "core_m"),
                    value=schedule.core_m,
                )
            down = sum(ceil_div(rows.length, schedule.tile_m) for rows in self.rows)
            self.tile_count = down * sum(ceil_div(columns.length, schedule.tile_n) for columns in self.columns)
        else:
            self.rows, self.columns = cut(self.m, schedule.tile_m), cut(self.n, schedule.tile_n)
            self.tile_count = len(self.rows) * len(self.columns) * (problem.heads or 1)
            self.cores = min(cube_cores, self.tile_count)

    def spans_of_core(self, core: int) -> Iterator[Span]:
        start = core % len(self.k_spans) if self.schedule.shuffle_k else 0
        k_spans = self.k_spans[start:] + self.k_spans[:start]
        for head, m, n in self.tiles_of_core(core):
            for i, k in enumerate(k_spans):
                yield Span(head, m, n, k, i == 0, i == len(k_spans) - 1)

    def tiles_of_core(self, core: int) -> Iterator[tuple[int, Extent, Extent]]:
        """The head, the rows and the columns of each."""
        schedule = self.schedule
        if schedule.swizzle:
            for number in range(core, self.tile_count, self.cores):
                head, tile = divmod(number, len(self.rows) * len(self.columns))
                yield head, *self.swizzled(tile, *schedule.swizzle)
            return
        column, row = divmod(core, self.rows_per_pass)
        for rectangle in self.rows[row :: self.rows_per_pass]:
            ms, ns = cut(rectangle, schedule.tile_m), cut(self.columns[column], schedule.tile_n)
            m_outer = schedule.tile_order == "m_outer"
            yield from product([0], ms, ns) if m_outer else ((0, m, n) for n in ns for m in ms)

    def swizzled(self, tile: int, width: int, direction: int) -> tuple[Extent, Extent]:
        """Tiles are numbered across a band, then along it, and back along the next, so that neighbours share loads."""
        banded, along = (self.columns, self.rows) if direction else (self.rows, self.columns)
        band, within = divmod(tile, width * len(along))
        step, across = divmod(within, min(width, len(banded) - band * width))
        one, other = banded[band * width + across], along[-1 - step if band % 2 else step]
        return (other, one) if direction else (one, other)
