"""A vector core's program: the softmax of one item, and then the update for the item that is `depth` - 1 behind."""

from collections.abc import Iterator
from math import lcm

from npusim.lang import ITEM_BYTES, Deal, Index, Program, Tile, VectorCore, stage

from . import functions
from .buffers import LANES, STRIP, Buffers, Slot
from .functions import CausalEdge, Statistics
from .tiling import TILE, Rows, Tiling


class Vector:
    def __init__(self, tiling: Tiling, deal: Deal, depth: int, buffers: Buffers, o: Tile) -> None:
        self.tiling, self.deal, self.depth, self.buffers, self.o = tiling, deal, depth, buffers, o
        self.problem = tiling.problem

    def program(self, core: VectorCore) -> Program:
        buffers, period = self.buffers, lcm(2, self.depth)
        for flag in (*buffers.scores.ids, *buffers.item_out.ids):  # all slots start free
            core.cross_set(flag, "V")
        for turn, task in enumerate(map(self.tiling.task, self.deal.tasks_of(core.index))):
            out, half, blocks = buffers.out.at(turn), task.rows.half, task.blocks
            first_row = core.sub_index * half
            for j in range(blocks + self.depth - 1):
                if j < blocks:
                    diagonal = task.diagonal_of(j)
                    edge = None if diagonal is None else CausalEdge(first_row, task.rows.heads, diagonal)
                    self.softmax(core, first_row, half, task.keys_of(j), j % period, j == 0, edge, j)
                if (late := j - (self.depth - 1)) >= 0:
                    self.update(core, out, half, late % period, late == 0, late)
                yield
            self.finish(core, out, task.rows, first_row, task.token, task.head)

    @stage(numbered_by="block")
    def softmax(
        self,
        core: VectorCore,
        first_row: int,
        rows: int,
        keys: int,
        turn: int,
        first: bool,
        edge: CausalEdge | None,
        block: Index,
    ) -> None:
        """No flag frees a slot of P: the update of its previous item came first, and that followed the item's PV."""
        buffers = self.buffers
        scores, strips, p = buffers.scores.at(turn), buffers.p_strips.at(turn), buffers.p.at(turn)
        stats = Statistics(buffers.row_max, buffers.row_sum, buffers.rescale[turn % self.depth])
        in_ub = strips.tile[: rows // STRIP, :keys]
        with core.locked("V", strips.id):
            core.cross_wait(scores.id, "V")
            with core.function("masked softmax" if edge else "softmax") as v:
                functions.softmax(v, in_ub, scores.tile[:keys], stats, self.problem.score_gain, first, edge)
            core.cross_set(scores.id, "V")
        with core.locked("MTE3", strips.id):
            core.copy_nz(p.tile[:keys, first_row : first_row + rows], in_ub)
        core.cross_set(p.id, "MTE3")

    @stage(numbered_by="block")
    def update(self, core: VectorCore, out: Slot, rows: int, turn: int, first: bool, block: Index) -> None:
        item_out, used = self.buffers.item_out.at(turn), (slice(rows), slice(self.problem.value_dim))
        if first:
            core.lock("V", out.id)
        core.cross_wait(item_out.id, "V")
        with core.function("update") as v:
            rescale = None if first else self.buffers.rescale[turn % self.depth]
            functions.update(v, out.tile[used], item_out.tile[used], rescale)
        core.cross_set(item_out.id, "V")

    @stage()
    def finish(self, core: VectorCore, out: Slot, rows: Rows, first_row: int, token: Index, head: Index) -> None:
        dim, stop = self.problem.value_dim, min(rows.total, first_row + rows.half)
        result = out.tile.view(LANES, TILE * 4 // ITEM_BYTES[self.o.dtype], dtype=self.o.dtype)[:, :dim]
        if first_row < stop:
            with core.function("finish") as v:
                functions.finish(v, result, out.tile[: stop - first_row, :dim], self.buffers.row_sum)
        core.unlock("V", out.id)
        with core.locked("MTE3", out.id):
            for row, tokens, heads in _rectangles(first_row, stop, rows.heads):
                at_token, at_head = token + row // rows.heads, head + row % rows.heads
                source = result[row - first_row :][: tokens * heads].reshape(tokens, heads, dim)
                core.copy(self.o[at_token : at_token + tokens, at_head : at_head + heads], source)


def _rectangles(row: int, stop: int, heads: int) -> Iterator[tuple[int, int, int]]:
    """Cuts a range of rows into whole tokens and parts of one token, each as (first row, tokens, heads)."""
    while row < stop:
        width = min(heads - row % heads, stop - row)
        tokens = (stop - row) // heads if width == heads else 1
        yield row, tokens, width
        row += tokens * width
