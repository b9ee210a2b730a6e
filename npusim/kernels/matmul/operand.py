"""Moves A or B from GM through L1 to L0, in each layout."""

from typing import NamedTuple

from npusim.lang import CubeCore, Index, Launch, Tile, ceil_div

from .problem import MX_RUN, Problem

_MAX_PITCH = 65535  # elements from row to row, in one copy to L1


class Position(NamedTuple):
    """A place in an operand as it is stored in GM."""

    head: Index
    row: Index
    column: Index
    run: Index  # with MX scales: the row and the column of its scale
    outer: Index


class Operand:
    """L0 needs an operand as [outer, K], where outer is M for A and N for B. L1 keeps the axis order of GM."""

    def __init__(self, problem: Problem, launch: Launch, name: str) -> None:
        schedule, is_a = problem.schedule, name == "a"
        layout = problem.layout_a if is_a else problem.layout_b
        outer = schedule.tile_m if is_a else schedule.tile_n
        self.gm, self.is_a, self.has_heads = launch.tensors[name], is_a, bool(problem.heads)
        self.l1_k = (schedule.l1_ka if is_a else schedule.l1_kb) or 1
        self.k_is_rows = is_a == (layout == "col")
        self.nz = layout == "nz"
        # An NZ tensor's columns are counted in strips.
        self.column_unit = problem.lanes if self.nz else 1
        shape = (self.l1_k, outer) if self.k_is_rows else (outer, self.l1_k)
        self.l1 = launch.buffer("L1", name.upper(), (schedule.l1_stages, *shape), problem.dtype)
        self.l0 = launch.buffer(f"L0{name.upper()}", name.upper(), (2, outer, schedule.l0_k or 1), problem.dtype)
        self.gm_scales = launch.tensors[f"{name}_scale"] if problem.mx_scales else None
        if self.gm_scales:
            shape = self.l1_k // MX_RUN, outer
            self.l1_scales = launch.buffer("L1", f"{name.upper()} scales", (schedule.l1_stages, *shape), "uint8")
            # The chip finds an operand's scales at its address / 16.
            self.l0_scales = launch.buffer(f"SCALE_{name.upper()}", "scales", (2, self.l0.strides[0] // 16), "uint8")

    def position(self, head: int, outer: int, k: int) -> Position:
        row, column = (k, outer) if self.k_is_rows else (outer, k)
        return Position(head, row, column // self.column_unit, k // MX_RUN, outer)

    def to_l1(self, core: CubeCore, slot: int, outer: int, k_left: int, k: int, at: Position) -> None:
        """Loads up to `k_left` along K, starting `k` after the position `at`."""
        depth = min(self.l1_k, k_left)
        down, across = (k, 0) if self.k_is_rows else (0, k // self.column_unit)
        rows, columns = (depth, outer) if self.k_is_rows else (outer, depth)
        row, column, tile = at.row + down, at.column + across, self.l1[slot, :rows, :columns]
        gm = self.gm if not self.has_heads else self.gm[:, at.head] if self.is_a else self.gm[at.head]
        if self.nz:
            core.copy_nz(tile, gm[column : column + ceil_div(columns, self.column_unit), row : row + rows])
        elif self.has_heads and gm.strides[0] > _MAX_PITCH * gm.item_bytes:
            for each in range(rows):
                core.copy(tile[each], gm[row + each, column : column + columns])
        else:
            core.copy(tile, gm[row : row + rows, column : column + columns])
        if self.gm_scales:
            run, runs = at.run + k // MX_RUN, depth // MX_RUN
            core.copy(
                self.l1_scales[slot, :runs, :outer], self.gm_scales[run : run + runs, at.outer : at.outer + outer]
            )

    def to_l0(self, core: CubeCore, half: int, slot: int, outer: int, k: int, depth: int) -> Tile:
        tile, slab = self.l0[half].view(outer, depth), slice(k, k + depth)
        source = self.l1[slot, slab, :outer] if self.k_is_rows else self.l1[slot, :outer, slab]
        core.copy(tile, source, transpose=self.k_is_rows)
        if self.gm_scales:
            core.copy_scales(
                self.scales_of(tile, half), self.l1_scales[slot, k // MX_RUN : slab.stop // MX_RUN, :outer]
            )
        return tile

    def scales_of(self, tile: Tile, half: int) -> Tile:
        return self.l0_scales[half].view(tile.shape[1] // MX_RUN, tile.shape[0])
