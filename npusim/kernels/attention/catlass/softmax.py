"""The arithmetic of the online softmax on data that is in UB. The vector cores' stages are made of these steps."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from npusim.lang import Flag, Index, Launch, Tile, VectorCore, round_up

from ...idioms import by_row, reduce_rows
from ..masks import MASKED
from .buffers import MASK_FREE, PROBABILITIES_FREE, VectorBuffers
from .statistics import NO_MAXIMUM
from .tiling import Tiling

MASK_LOADED, PROBABILITIES_READY = Flag("MTE2_V", 2), Flag("V_MTE3", 0, 1)


class Step(NamedTuple):
    """One vector core's rows of one block: everything that the instructions of its softmax depend on."""

    tokens: int
    heads: int
    keys: int
    first: bool  # it is the task's first block
    slot: int


class Chunk(NamedTuple):
    """The rows of a step that softmax processes at once. `parity` picks the half of each double buffer."""

    step: Step
    row: int
    rows: int
    parity: int

    def half_of(self, buffer: Tile) -> Tile:
        """The chunk in a double buffer. No reduction or mmad reads the columns that pad it to a multiple of 16."""
        return buffer[self.parity].view(self.rows, round_up(self.step.keys, 16))


class Softmax:
    """`scores` is a function that gives the place of a chunk's scores in UB."""

    def __init__(self, tiling: Tiling, launch: Launch, ub: VectorBuffers, scores: Callable[[Chunk], Tile]) -> None:
        self.problem, self.ub, self.scores, self.mask_table = tiling.problem, ub, scores, tiling.mask.table(launch)

    def chunks(self, step: Step) -> list[Chunk]:
        rows, most = step.tokens * step.heads, self.ub.chunk_scores // round_up(step.keys, 16) // 8 * 8
        return [Chunk(step, row, min(most, rows - row), row // most % 2) for row in range(0, rows, most)]

    def load_mask(self, core: VectorCore, step: Step, row: Index, column: Index) -> tuple[Chunk, Tile]:
        """Loads a tile of the mask's table once per head. Returns the edge block as one chunk, and its mask."""
        assert self.mask_table
        chunk, tokens = Chunk(step, 0, step.tokens * step.heads, 0), step.tokens
        table = self.mask_table[row : row + tokens, column : column + step.keys]
        mask = self.ub.mask.view(*self.scores(chunk).shape, dtype=table.dtype)
        core.wait(MASK_FREE)
        for head in range(step.heads):
            core.copy(mask[head * tokens : (head + 1) * tokens, : step.keys], table)
        core.set(MASK_LOADED)
        return chunk, mask

    def cast_mask(self, core: VectorCore, mask: Tile) -> Tile:
        """Returns the mask in fp32, with 1 for a hidden pair. That takes both halves of the probabilities."""
        hidden = self.ub.probabilities.view(*mask.shape, dtype="fp32")
        core.wait(PROBABILITIES_FREE, MASK_LOADED)
        if mask.dtype == "bool":  # a custom mask marks visible pairs. It is inverted in the unused half of the scores
            visible, mask = mask.view(*mask.shape, dtype="int8"), self.ub.scores[1].view(*mask.shape, dtype="fp16")
            with core.chained():
                core.cast(mask, visible)
                core.adds(mask, mask, -1)
                core.abs(mask, mask)
        core.cast(hidden, mask)
        core.barrier("V")
        return hidden

    def exponentiate(self, core: VectorCore, chunk: Chunk, hidden: Tile | None = None) -> None:
        """Scales and masks S, and replaces it by exp(S - the running maximum). Also finds the rescaling factor."""
        ub, step, scores, rows = self.ub, chunk.step, self.scores(chunk), slice(chunk.row, chunk.row + chunk.rows)
        block_max, new_max, running_max = ub.block_max[rows], ub.new_max[rows], ub.running_max[rows]
        factor = ub.factors[step.slot, rows]
        self.scale(core, scores)
        if hidden:
            with core.chained():
                core.muls(hidden, hidden, MASKED)
                core.add(scores, scores, hidden)
            core.set(MASK_FREE)
        self.reduce(core, "max", ub.block_max, chunk)
        with core.chained():
            if step.first and hidden and (self.problem.may_see_nothing or not self.problem.causal):
                core.maxs(new_max, block_max, NO_MAXIMUM)  # otherwise, a fully masked row would get weights of 1
            elif step.first:
                core.copy(new_max, block_max)
                core.barrier("V")  # upstream has a second barrier here
            else:
                core.max(new_max, block_max, running_max)
                core.sub(factor, running_max, new_max)
                core.exp(factor, factor)
            core.copy(running_max, new_max)
        by_row(core, core.sub, scores[:, : step.keys], ub.new_max[chunk.row :], ub.scratch)
        core.exp(scores, scores)
        core.barrier("V")

    def scale(self, core: VectorCore, scores: Tile) -> None:
        with core.chained():
            if not (cap := self.problem.softcap):
                core.muls(scores, scores, self.problem.score_gain)
                return
            # There is no tanh instruction: cap * tanh(s / cap) = cap - 2 cap / (exp(2 s / cap) + 1).
            dividend = self.ub.scratch.view(1, 8)
            core.duplicate(dividend, -2 * cap)
            core.muls(scores, scores, 2 * self.problem.score_gain / cap)
            core.exp(scores, scores)
            core.adds(scores, scores, 1)
            core.div(scores, dividend[:, :1], scores)
            core.adds(scores, scores, cap)

    def reduce(self, core: VectorCore, how: Literal["max", "sum"], out: Tile, chunk: Chunk) -> None:
        """Finds each row's maximum or sum. The instructions need a multiple of 8 rows."""
        rows = round_up(chunk.rows, 8)
        scores = self.scores(chunk._replace(rows=rows))[:, : chunk.step.keys]
        reduce_rows(core, how, out[chunk.row : chunk.row + rows], scores, self.ub.scratch)

    def update_sum(self, core: VectorCore, chunk: Chunk) -> None:
        rows = slice(chunk.row, chunk.row + chunk.rows)
        running_sum = self.ub.running_sum[rows]
        with core.chained():
            if chunk.step.first:
                core.copy(running_sum, self.ub.block_sum[rows])
            else:
                core.mul(running_sum, self.ub.factors[chunk.step.slot, rows], running_sum)
                core.add(running_sum, running_sum, self.ub.block_sum[rows])

    def update_out(self, core: VectorCore, out: Tile, partial_out: Tile, slot: int) -> None:
        """O = O * exp(old maximum - new maximum) + this block's P V."""
        by_row(core, core.mul, out, self.ub.factors[slot], self.ub.scratch)
        core.add(out, out, partial_out)
        core.barrier("V")
