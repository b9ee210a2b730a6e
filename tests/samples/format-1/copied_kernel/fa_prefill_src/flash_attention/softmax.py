"""One step of the online softmax on a vector core, for a plain block or an edge block.

Flag ids, for the half p of a double buffer:

    V_MTE2, MTE2_V   scores: p   mask: 2
    MTE3_V, V_MTE3   probabilities: p
"""

from typing import Literal, NamedTuple

from npusim.lang import Index, Tile, VectorCore, round_up, stage

from ..idioms import by_row, fold_rows
from .buffers import VectorBuffers
from .problem import Problem
from .statistics import NO_MAXIMUM
from .tiling import QK_DONE, SOFTMAX_DONE
from .workspace import Workspace

MASKED = -3e38  # finite, since (-inf) - (-inf) would be NaN


class Chunk(NamedTuple):
    """The rows of a share that softmax holds at once, in half `parity` of its buffers, of the block in `slot`."""

    first: int
    rows: int
    parity: int
    slot: int


class Softmax:
    def __init__(self, problem: Problem, ub: VectorBuffers, workspace: Workspace, mask_table: Tile | None) -> None:
        self.problem, self.ub, self.workspace, self.mask_table = problem, ub, workspace, mask_table

    @stage("softmax", numbered_by="block")
    def plain(
        self,
        core: VectorCore,
        rows: int,
        keys: int,
        first: bool,
        slot: int,
        block: Index,
        group: Index,
        row: Index,
    ) -> None:
        """Chunk c + 1 is loaded while chunk c is computed."""
        most = self.ub.chunk_scores // round_up(keys, 16) // 8 * 8
        chunks = [Chunk(start, min(most, rows - start), start // most % 2, slot) for start in range(0, rows, most)]
        core.cross_wait(QK_DONE)
        if chunks:
            self.load_scores(core, chunks[0], keys, group, row)
        for c, chunk in enumerate(chunks):
            if c + 1 < len(chunks):
                self.load_scores(core, chunks[c + 1], keys, group, row)
            self.scale_scores(core, chunk, keys)
            self.exponentiate(core, chunk, keys, first, slot)
            core.wait_flag("MTE3_V", chunk.parity)
            self.store_probabilities(core, chunk, keys, group, row)
            core.set_flag("MTE3_V", chunk.parity)
            self.update_sum(core, chunk, first, slot)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    @stage("softmax", numbered_by="block")
    def edge(
        self,
        core: VectorCore,
        tokens: int,
        heads: int,
        keys: int,
        first: bool,
        slot: int,
        block: Index,
        group: Index,
        row: Index,
        mask_row: Index,
        mask_column: Index,
    ) -> None:
        """The mask is widened over both halves of the probabilities."""
        chunk = Chunk(0, tokens * heads, 0, slot)
        if not chunk.rows:
            core.cross_wait(QK_DONE)
            core.cross_set(SOFTMAX_DONE, "MTE3")
            return
        assert self.mask_table
        table = self.mask_table[mask_row : mask_row + tokens, mask_column : mask_column + keys]
        scores, is_bool = self.scores(chunk, keys), table.dtype == "bool"
        mask, wide_mask = (
            self.ub.mask.view(*scores.shape, dtype=table.dtype),
            self.ub.probabilities.view(*scores.shape, dtype="fp32"),
        )
        core.wait_flag("V_MTE2", 2)
        for head in range(heads):
            core.copy(mask[head * tokens : (head + 1) * tokens, :keys], table)
        core.set_flag("MTE2_V", 2)
        core.cross_wait(QK_DONE)
        self.load_scores(core, chunk, keys, group, row)
        core.wait_flag("MTE3_V", 0, 1)
        core.wait_flag("MTE2_V", 2)
        core.cast(wide_mask, self.hidden(core, mask) if is_bool else mask)
        core.barrier("V")
        self.scale_scores(core, chunk, keys)
        with core.chained():
            core.muls(wide_mask, wide_mask, MASKED)
            core.add(scores, scores, wide_mask)
        core.set_flag("V_MTE2", 2)
        self.exponentiate(core, chunk, keys, first, slot, edge=True)
        self.store_probabilities(core, chunk, keys, group, row)
        core.set_flag("MTE3_V", 0, 1)
        self.update_sum(core, chunk, first, slot)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    def hidden(self, core: VectorCore, visible: Tile) -> Tile:
        """1 - a bool tile, in the half of the scores that an edge block leaves unused."""
        half = self.ub.scores[1].view(*visible.shape, dtype="fp16")
        with core.chained():
            core.cast(half, visible.view(*visible.shape, dtype="int8"))
            core.adds(half, half, -1)
            core.abs(half, half)
        return half

    def held(self, buffer: Tile, chunk: Chunk, keys: int) -> Tile:
        """A chunk in UB. The columns that pad it to 16 hold junk, which no fold and no mmad reads."""
        return buffer[chunk.parity].view(chunk.rows, round_up(keys, 16))

    def scores(self, chunk: Chunk, keys: int) -> Tile:
        return self.held(self.ub.scores, chunk, keys)

    def fold(self, core: VectorCore, how: Literal["max", "sum"], out: Tile, chunk: Chunk, keys: int) -> None:
        whole = chunk._replace(rows=round_up(chunk.rows, 8))
        scores = self.scores(whole, keys)[:, :keys]
        fold_rows(core, how, out[whole.first : whole.first + whole.rows], scores, self.ub.scratch)

    def load_scores(self, core: VectorCore, chunk: Chunk, keys: int, group: Index, row: Index) -> None:
        scores, row = self.scores(chunk, keys), row + chunk.first
        core.wait_flag("V_MTE2", chunk.parity)
        core.copy(scores, self.workspace.scores[group, chunk.slot, row : row + chunk.rows, : scores.shape[1]])
        core.set_flag("MTE2_V", chunk.parity)

    def await_scores(self, core: VectorCore, chunk: Chunk) -> None:
        core.wait_flag("MTE2_V", chunk.parity)

    def scale_scores(self, core: VectorCore, chunk: Chunk, keys: int) -> None:
        scores = self.scores(chunk, keys)
        self.await_scores(core, chunk)
        with core.chained():
            if not (cap := self.problem.softcap):
                core.muls(scores, scores, self.problem.score_gain)
                return
            # There is no tanh: cap * tanh(s / cap) = cap - 2 cap / (exp(2 s / cap) + 1).
            dividend = self.ub.scratch.view(1, 8)
            core.duplicate(dividend, -2 * cap)
            core.muls(scores, scores, 2 * self.problem.score_gain / cap)
            core.exp(scores, scores)
            core.adds(scores, scores, 1)
            core.div(scores, dividend[:, :1], scores)
            core.adds(scores, scores, cap)

    def exponentiate(
        self, core: VectorCore, chunk: Chunk, keys: int, first: bool, slot: int, edge: bool = False
    ) -> None:
        """S = exp(S - the running maximum), and the factor by which that maximum's rise shrinks the past."""
        scores, rows = self.scores(chunk, keys), slice(chunk.first, chunk.first + chunk.rows)
        block_max, new_max, running_max = self.ub.block_max[rows], self.ub.new_max[rows], self.ub.running_max[rows]
        factor = self.ub.factors[slot, rows]
        self.fold(core, "max", self.ub.block_max, chunk, keys)
        with core.chained():
            if first and edge and (self.problem.may_see_nothing or not self.problem.causal):
                core.maxs(new_max, block_max, NO_MAXIMUM)  # or a row with only masked scores would weigh them all 1
            elif first:
                core.copy(new_max, block_max)
                core.barrier("V")  # upstream has a second one here
            else:
                core.max(new_max, block_max, running_max)
                core.sub(factor, running_max, new_max)
                core.exp(factor, factor)
            core.copy(running_max, new_max)
        by_row(core, core.sub, scores[:, :keys], self.ub.new_max[chunk.first :], self.ub.scratch)
        core.exp(scores, scores)
        core.barrier("V")

    def store_probabilities(self, core: VectorCore, chunk: Chunk, keys: int, group: Index, row: Index) -> None:
        """P is narrowed before it is normalised. The row sums are taken from the fp32 values."""
        narrow, row = self.held(self.ub.probabilities, chunk, keys), row + chunk.first
        core.cast(narrow, self.scores(chunk, keys))
        core.set_flag("V_MTE3", chunk.parity)
        self.fold(core, "sum", self.ub.block_sum, chunk, keys)
        core.set_flag("V_MTE2", chunk.parity)
        core.wait_flag("V_MTE3", chunk.parity)
        core.copy(self.workspace.probabilities[group, chunk.slot, row : row + chunk.rows, : narrow.shape[1]], narrow)

    def update_sum(self, core: VectorCore, chunk: Chunk, first: bool, slot: int) -> None:
        rows = slice(chunk.first, chunk.first + chunk.rows)
        running_sum = self.ub.running_sum[rows]
        with core.chained():
            if first:
                core.copy(running_sum, self.ub.block_sum[rows])
            else:
                core.mul(running_sum, self.ub.factors[slot, rows], running_sum)
                core.add(running_sum, running_sum, self.ub.block_sum[rows])
