"""The online softmax of one block, a chunk of heads at a time."""

from typing import Literal, NamedTuple

from npusim.lang import Flag, Index, Tile, VectorCore, ceil_div, round_up, stage

from ..idioms import STRIP, strips
from .amla import Amla
from .buffers import CHUNK_VALUES, IN_FREE, IN_LOADED, OUT_FREE, OUT_READY, Buffers
from .tiling import BLOCK_KEYS, Block, Place, Tiling, Workspace, entries_of

COUNTS_LOADED = Flag("MTE2_S", 0)
LOWEST_SCORE = -2e38
_SUB_BY_ROWS_FROM = 192  # keys; narrower chunks subtract the maximum by columns


class Chunk(NamedTuple):
    rows: range  # within the core's heads
    keys: int
    valid_counts: tuple[int, int]
    first: bool
    last: bool
    parity: int  # the block's slot of the statistics


class Softmax:
    def __init__(self, tiling: Tiling, workspace: Workspace, ub: Buffers) -> None:
        self.tiling, self.workspace, self.ub, self.amla = tiling, workspace, ub, Amla(ub, tiling.problem.dtype)

    def chunks(self, block: Block, heads: int) -> list[Chunk]:
        size, counts = CHUNK_VALUES // round_up(block.keys, 32) // 8 * 8, self.tiling.valid_counts(block)
        parts = (range(row, min(row + size, heads)) for row in range(0, heads, size))
        return [Chunk(rows, block.keys, counts, block.first, block.last, block.parity) for rows in parts]

    @stage("softmax")
    def prepare(self, core: VectorCore) -> None:
        core.duplicate(self.ub.first_max, LOWEST_SCORE)
        core.duplicate(self.ub.first_sum, 0)
        core.barrier("V")

    @stage("softmax", numbered_by="token")
    def run(self, core: VectorCore, chunk: Chunk, half: int, at: Place, head: Index) -> None:
        """Turns a chunk of S into P. `head` is the chunk's first."""
        ub, rows, keys = self.ub, len(chunk.rows), chunk.keys
        padded = ub.inputs[half].view(rows, round_up(keys, 32), dtype="fp32")
        if chunk.rows.start == 0:
            core.copy(ub.counts, self.workspace.counts[at.group, at.kv_slot])
            core.set(COUNTS_LOADED)
        core.wait(IN_FREE[half])
        core.copy(padded, self.workspace.scores(at, keys)[head : head + rows])
        if chunk.rows.start == 0:
            core.wait(COUNTS_LOADED)
        core.sync(IN_LOADED)
        core.muls(padded, padded, self.tiling.problem.scale)
        core.barrier("V")
        for sub_index, valid in enumerate(chunk.valid_counts):
            core.read_scalar(ub.counts[sub_index, :1])
            self.hide(core, padded, entries_of(keys, sub_index)[valid:])
        self.update(core, chunk, padded)
        self.amla.scale(core, padded[:, :keys], chunk.rows, chunk.parity, chunk.first, chunk.last)
        out = ub.out.view(*padded.shape, dtype=self.tiling.problem.dtype)
        core.wait(OUT_FREE)
        core.cast(out, padded, rounding="round")
        core.set(IN_FREE[half])
        core.sync(OUT_READY)
        core.copy(self.workspace.probabilities(at, keys)[head : head + rows], out)
        core.set(OUT_FREE)

    def hide(self, core: VectorCore, scores: Tile, columns: range) -> None:
        """An operand starts on a block of 8 columns, so those before the first whole block need a mask."""
        if not columns:
            return
        rows, aligned = scores.shape[0], round_up(columns.start, 8)
        if ragged := range(columns.start, min(aligned, columns.stop)):
            mask = sum(1 << column % 8 for column in ragged)
            for row in range(0, rows, 8):
                core.duplicate(scores[row : min(row + 8, rows), aligned - 8 : aligned], LOWEST_SCORE, mask=mask)
        for row in range(rows if aligned < columns.stop else 0):
            core.duplicate(scores[row, aligned : columns.stop], LOWEST_SCORE)
        core.barrier("V")

    def update(self, core: VectorCore, chunk: Chunk, padded: Tile) -> None:
        """Replaces the scores by exp(score - the new maximum), and updates each row's maximum and sum."""
        ub, rows, scores = self.ub, slice(chunk.rows.start, chunk.rows.stop), padded[:, : chunk.keys]
        largest, decay, total = (each[chunk.parity, rows] for each in (ub.max, ub.decay, ub.sum))
        old_largest, old_total = ub.max[1 - chunk.parity, rows], ub.sum[1 - chunk.parity, rows]
        if chunk.first:
            old_largest, old_total = ub.first_max[rows], ub.first_sum[rows]
        height = len(chunk.rows)
        reduced, blocks = ub.scratch[CHUNK_VALUES - STRIP :], ub.blocks[: round_up(height, 8)]
        self.reduce(core, "max", reduced[:height], scores)
        with core.chained():
            core.max(reduced[:height], reduced[:height], old_largest)
            core.sub(decay, old_largest, reduced[:height])
            core.exp(decay, decay)
            core.brcb(blocks, reduced[: blocks.shape[0]])
        if chunk.keys >= _SUB_BY_ROWS_FROM:
            for row in range(height):
                core.sub(scores[row : row + 1], scores[row : row + 1], blocks[row : row + 1, :1])
        else:
            for column in range(0, chunk.keys, 8):
                part = scores[:, column : min(column + 8, chunk.keys)]
                core.sub(part, part, blocks[:height, : part.shape[1]])
        core.barrier("V")
        with core.chained():
            core.exp(padded, padded)
            core.copy(largest, reduced[:height])
        self.reduce(core, "sum", reduced[:height], scores)
        with core.chained():
            core.mul(total, decay, old_total)
            core.add(total, total, reduced[:height])

    def reduce(self, core: VectorCore, how: Literal["max", "sum"], out: Tile, scores: Tile) -> None:
        """First each row becomes at most 64 values, and then two reductions by 8 make it one."""
        by_block, by_lane = (core.block_max, core.max) if how == "max" else (core.block_sum, core.add)
        (rows, keys), scratch = scores.shape, self.ub.scratch
        folded, (first, *further) = scratch.view(rows, STRIP), strips(scores)
        if keys == BLOCK_KEYS:
            for row in range(rows):
                by_block(folded[row], scores[row])
            core.barrier("V")
        elif not further:
            folded = first
        else:
            with core.chained():
                if further[0].shape == first.shape:
                    by_lane(folded, first, further.pop(0))
                else:
                    core.copy(folded, first)
                for strip in further:
                    by_lane(folded[:, : strip.shape[1]], folded[:, : strip.shape[1]], strip)
        eighths = scratch[rows * STRIP :].view(rows, 8)[:, : ceil_div(folded.shape[1], 8)]
        with core.chained():
            by_block(eighths, folded)
            by_block(out, eighths)
