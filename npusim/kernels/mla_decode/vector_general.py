"""Softmax for up to 127 heads. A block is one page, so all of a core's rows fit in UB, in one or two strips."""

import numpy as np

from npusim.lang import Array, Flag, Index, Launch, Tile, VectorCore, round_up, stage

from ..combine import Combine
from ..idioms import STRIP, by_row, strips
from ..paging import PAGE_KEYS
from .problem import MAX_TOKENS
from .tiling import QK_DONE, SOFTMAX_DONE, Tiling
from .vector import CORE_ROWS, LSE_STORED, RESULT_READY, CoreRows, Position, SoftmaxStep, Vector
from .workspace import Workspace

MASKED = -3e38  # finite, so that a part in which a row sees no key gets the weight 0 rather than NaN
MASK_TABLE_SHAPE = (MAX_TOKENS - 1, 3 * PAGE_KEYS)  # the last token sees every key, and needs no row

SCORES_FREE = Flag("V_MTE2", 2)  # guards the mask as well
P_FREE = Flag("MTE3_MTE2", 3)
# Upstream also sets these flags at the start. They guard nothing, but each takes time to issue.
UNUSED = Flag("V_MTE2", 4), Flag("MTE3_MTE2", 0, 2)


def _mask_table() -> Array:
    """Row t hides the columns from PAGE_KEYS + t on. The mask of any block is a range of these columns."""
    return MASKED * (1 - np.tri(*MASK_TABLE_SHAPE, PAGE_KEYS - 1))


class GeneralVector(Vector):
    softmax_flags = SCORES_FREE, *UNUSED, P_FREE

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace, combine: Combine | None) -> None:
        super().__init__(tiling, launch, workspace, combine)
        self.scores = self.ub("scores", 0, CORE_ROWS, PAGE_KEYS)
        self.probabilities = launch.buffer("UB", "probabilities", (CORE_ROWS, PAGE_KEYS), self.problem.dtype, at=32768)
        self.factors = self.ub("factors", 101376, 2, 128)
        self.block_sum = self.ub("block_sum", 102912, 2, 256)
        self.running_max = self.ub("running_max", 104960, CORE_ROWS)
        self.running_sum = self.ub("running_sum", 105984, CORE_ROWS)
        if self.problem.hides_keys:
            self.mask = self.ub("mask", 108544, MAX_TOKENS - 1, PAGE_KEYS)
            self.mask_table = launch.constant("stairs", MASK_TABLE_SHAPE, "fp32", _mask_table)

    @stage("softmax", numbered_by="block")
    def softmax(
        self, core: VectorCore, own: CoreRows, step: SoftmaxStep, block: Index, mask_column: Index, at: Position
    ) -> None:
        """P is cast to 16 bits without normalising. The row sums are taken from the fp32 values, while P is stored."""
        (keys, slot, first, masked), group, row = step, at.group, at.row
        core.cross_wait(QK_DONE)
        core.wait(P_FREE)
        if rows := own.rows:
            padded = self.scores.view(rows, round_up(keys, 16))
            scores, p_16bit = padded[:, :keys], self.probabilities.view(*padded.shape)
            core.wait(SCORES_FREE)
            if masked:
                mask_rows = own.tokens - 1
                core.copy(self.mask[:mask_rows, :keys], self.mask_table[:mask_rows, mask_column : mask_column + keys])
            self.load(core, padded, self.workspace.scores(group, slot, keys)[row : row + rows])
            for strip in strips(scores):
                core.muls(strip, strip, self.problem.scale)
            core.barrier("V")
            if masked:
                self.add_mask(core, own, scores)
            self.find_block_max(core, scores)
            self.update_max(core, slice(rows), step, exp_factors=False)
            if first and own.split:
                core.wait(LSE_STORED)
            by_row(core, core.sub, scores, self.new_max, self.scratch)
            with core.chained():
                core.exp(padded, padded)
                core.cast(p_16bit, padded)
            core.sync(RESULT_READY)
            core.copy(self.workspace.probabilities(group, slot, keys)[row : row + rows], p_16bit)
            self.sum_rows(core, scores, slot)
            core.set(SCORES_FREE)
        core.cross_set(SOFTMAX_DONE, "MTE3")
        core.set(P_FREE)

    def add_mask(self, core: VectorCore, own: CoreRows, scores: Tile) -> None:
        """A token's row of the mask is added to that token's row in every head."""
        for token in range(own.tokens - 1):
            mask = self.mask[token : token + 1, : scores.shape[1]]
            for strip, hidden in zip(strips(scores[token :: own.tokens]), strips(mask), strict=True):
                core.add(strip, strip, hidden)
        core.barrier("V")

    def find_block_max(self, core: VectorCore, scores: Tile) -> None:
        """A reduction takes one strip, so two strips are first merged into one, in the buffer of P."""
        rows = scores.shape[0]
        with core.chained():
            if scores.shape[1] > STRIP:
                (left, right), scores = strips(scores), self.probabilities.view(rows, STRIP, dtype="fp32")
                overlap = scores[:, : right.shape[1]]
                core.copy(scores, left)
                core.max(overlap, overlap, right)
            core.repeat_max(self.block_max[:rows], scores)

    def sum_rows(self, core: VectorCore, scores: Tile, slot: int) -> None:
        left, *others = strips(scores)
        with core.chained():
            for right in others:
                overlap = left[:, : right.shape[1]]
                core.add(overlap, overlap, right)
            core.repeat_sum(self.block_sum[slot, : left.shape[0]], left)

    def finish_statistics(self, core: VectorCore, rows: int, first: bool, slot: int) -> None:
        if not first:
            core.exp(self.factors[slot, :rows], self.factors[slot, :rows])
            core.barrier("V")
        self.update_sum(core, slice(rows), self.block_sum[slot, :rows], first, slot)
