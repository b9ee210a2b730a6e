"""The vector cores' program for int8 operands and a float C, as in CATLASS's example 12.

The cube writes each tile's int32 sums to one of two slots in GM. The vector cores take turns at its chunks, and
multiply them by the scales of their columns and their rows.
"""

from itertools import product

from npusim.lang import Flag, Index, Launch, Program, VectorCore, round_up, stage

from ..idioms import by_row
from .problem import Problem
from .tiling import Extent, Tiling, cut

SLOTS = 2
CHUNK_ROWS, CHUNK_COLUMNS = 32, 256
# Cross-core flags, by slot.
SUMS_STORED, SUMS_READ = (0, 1), (2, 3)
# By the half of UB.
IN_FREE, IN_FULL = Flag("V_MTE2", 0, 1), Flag("MTE2_V", 0, 1)
OUT_FREE, OUT_FULL = Flag("MTE3_V", 0, 1), Flag("V_MTE3", 0, 1)


class Dequantize:
    def __init__(self, problem: Problem, tiling: Tiling, launch: Launch) -> None:
        self.tiling, self.gm, chunk = tiling, launch.tensors, (CHUNK_ROWS, CHUNK_COLUMNS)
        tile = problem.schedule.tile_m, problem.schedule.tile_n
        self.workspace = launch.workspace("sums", (tiling.cores, SLOTS, *tile), "int32")
        self.sums = launch.buffer("UB", "sums", (2, *chunk), "int32")
        self.row_scales = launch.buffer("UB", "a_scale", (2, CHUNK_ROWS), "fp32")
        self.column_scales = launch.buffer("UB", "b_scale", (2, 1, CHUNK_COLUMNS), "fp32")
        self.out = launch.buffer("UB", "out", (2, *chunk), self.gm["c"].dtype)
        self.scaled = launch.buffer("UB", "scaled", chunk, "fp32")
        self.blocks = launch.buffer("UB", "blocks", (CHUNK_ROWS * 8,), "fp32")

    def program(self, core: VectorCore) -> Program:
        half = 0
        with core.flags_free(IN_FREE, OUT_FREE):
            for number, (_, m, n) in enumerate(self.tiling.tiles_of_core(core.index)):
                slot = number % SLOTS
                core.cross_wait(SUMS_STORED[slot])
                chunks = list(product(cut(Extent(0, m.length), CHUNK_ROWS), cut(Extent(0, n.length), CHUNK_COLUMNS)))
                for rows, columns in chunks[core.sub_index :: 2]:
                    self.scale(
                        core, half, slot, rows, columns, core.index, m.first + rows.first, n.first + columns.first
                    )
                    half = 1 - half
                core.cross_set(SUMS_READ[slot], "MTE3")
                yield

    @stage("dequantize")
    def scale(
        self, core: VectorCore, half: int, slot: int, m: Extent, n: Extent, group: Index, row: Index, column: Index
    ) -> None:
        """One chunk. `m` and `n` are its place in the tile, and `row` and `column` its place in C."""
        rows, columns = m.length, n.length
        sums, scaled, out = (each[:rows, :columns] for each in (self.sums[half], self.scaled, self.out[half]))
        core.wait(IN_FREE[half])
        core.copy(sums, self.workspace[group, slot, m.first : m.first + rows, n.first : n.first + columns])
        core.copy(self.column_scales[half, 0, :columns], self.gm["b_scale"][column : column + columns])
        core.copy(self.row_scales[half, :rows], self.gm["a_scale"][row : row + rows])
        core.sync(IN_FULL[half])
        with core.chained():
            core.cast(scaled, sums)
            core.mul(scaled, scaled, self.column_scales[half, :, :columns])
        by_row(core, core.mul, scaled, self.row_scales[half, : round_up(rows, 8)], self.blocks)
        core.set(IN_FREE[half])
        core.wait(OUT_FREE[half])
        core.cast(out, scaled)
        core.barrier("V")
        core.sync(OUT_FULL[half])
        core.copy(self.gm["c"][row : row + rows, column : column + columns], out)
        core.set(OUT_FREE[half])
