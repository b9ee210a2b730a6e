"""Softmax for up to 127 heads. A block is one page, so a core's rows fit in UB together, in one or two strips.

V_MTE2      scores and mask: 2
MTE3_MTE2   probabilities: 3
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from npusim.lang import Array, Index, Launch, Tile, VectorCore, round_up, stage

from ..combine import Combine
from ..idioms import STRIP, by_row, strips
from ..paging import PAGE_KEYS
from .problem import MOST_TOKENS
from .tiling import QK_DONE, SOFTMAX_DONE, Task, Tiling
from .vector import LSE_GUARD, SHARE_ROWS, Share, Vector
from .workspace import Workspace

MASKED = -3e38  # finite, so that a part in which a row sees no key gets the weight 0 rather than NaN
STAIRS_SHAPE = (MOST_TOKENS - 1, 3 * PAGE_KEYS)  # the last token sees every key, and needs no row


def _stairs() -> Array:
    """Row t hides the columns from PAGE_KEYS + t on. A window of it is the mask of any block."""
    return MASKED * (1 - np.tri(*STAIRS_SHAPE, PAGE_KEYS - 1))


class GeneralVector(Vector):
    free_flags: ClassVar[Mapping[str, Sequence[int]]] = {
        "MTE3_V": (0, 2),
        "V_MTE2": (0, 1, 2, 4),
        "MTE3_MTE2": (0, 2, 3, 4, 5),
    }

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace, combine: Combine | None) -> None:
        super().__init__(tiling, launch, workspace, combine)
        self.scores = self.ub("scores", 0, SHARE_ROWS, PAGE_KEYS)
        self.probabilities = launch.buffer("UB", "probabilities", (SHARE_ROWS, PAGE_KEYS), self.problem.dtype, at=32768)
        self.factors = self.ub("factors", 101376, 2, 128)
        self.block_sum = self.ub("block_sum", 102912, 2, 256)
        self.running_max = self.ub("running_max", 104960, SHARE_ROWS)
        self.running_sum = self.ub("running_sum", 105984, SHARE_ROWS)
        if self.problem.hides_keys:
            self.mask = self.ub("mask", 108544, MOST_TOKENS - 1, PAGE_KEYS)
            self.stairs = launch.constant("stairs", STAIRS_SHAPE, "fp32", _stairs)

    def issue_softmax(
        self, core: VectorCore, task: Task, share: Share, start: int, keys: int, j: int, row: int
    ) -> None:
        seen = self.problem.token_keys[task.token] - start  # by the task's first token, from this block on
        self.softmax(core, share, keys, seen < keys, j == 0, j % 2, j, core.index, row, PAGE_KEYS - seen)

    @stage("softmax", numbered_by="block")
    def softmax(
        self,
        core: VectorCore,
        share: Share,
        keys: int,
        masked: bool,
        first: bool,
        slot: int,
        block: Index,
        group: Index,
        row: Index,
        window: Index,
    ) -> None:
        """P is narrowed before it is normalised. The row sums are taken from the fp32 values, while P is stored."""
        core.cross_wait(QK_DONE)
        core.wait_flag("MTE3_MTE2", 3)
        if rows := share.rows:
            padded = self.scores.view(rows, round_up(keys, 16))
            scores, narrow = padded[:, :keys], self.probabilities.view(*padded.shape)
            core.wait_flag("V_MTE2", 2)
            if masked:
                hiding = share.tokens - 1
                core.copy(self.mask[:hiding, :keys], self.stairs[:hiding, window : window + keys])
            self.load(core, padded, self.workspace.scores(group, slot, keys)[row : row + rows])
            for strip in strips(scores):
                core.muls(strip, strip, self.problem.scale)
            core.barrier("V")
            if masked:
                self.add_mask(core, share, scores)
            self.update_max(core, scores, first, slot)
            if first and share.split:
                core.wait_flag("MTE3_V", LSE_GUARD)
            by_row(core, core.sub, scores, self.new_max, self.scratch)
            with core.chained():
                core.exp(padded, padded)
                core.cast(narrow, padded)
            core.sync("V_MTE3", 0)
            core.copy(self.workspace.probabilities(group, slot, keys)[row : row + rows], narrow)
            self.sum_rows(core, scores, slot)
            core.set_flag("V_MTE2", 2)
        core.cross_set(SOFTMAX_DONE, "MTE3")
        core.set_flag("MTE3_MTE2", 3)

    def add_mask(self, core: VectorCore, share: Share, scores: Tile) -> None:
        """One row of the mask serves a token's row in every head."""
        for token in range(share.tokens - 1):
            mask = self.mask[token : token + 1, : scores.shape[1]]
            for strip, hidden in zip(strips(scores[token :: share.tokens]), strips(mask), strict=True):
                core.add(strip, strip, hidden)
        core.barrier("V")

    def update_max(self, core: VectorCore, scores: Tile, first: bool, slot: int) -> None:
        """A reduction takes one strip, so a second is folded onto a copy of the first, where P will be."""
        rows = scores.shape[0]
        block_max, new_max, running_max = self.block_max[:rows], self.new_max[:rows], self.running_max[:rows]
        with core.chained():
            if scores.shape[1] > STRIP:
                (left, right), scores = strips(scores), self.probabilities.view(rows, STRIP, dtype="fp32")
                overlap = scores[:, : right.shape[1]]
                core.copy(scores, left)
                core.max(overlap, overlap, right)
            core.repeat_max(block_max, scores)
            if first:
                core.copy(new_max, block_max)
            else:
                core.max(new_max, block_max, running_max)
                core.sub(self.factors[slot, :rows], running_max, new_max)
            core.copy(running_max, new_max)

    def sum_rows(self, core: VectorCore, scores: Tile, slot: int) -> None:
        left, *others = strips(scores)
        with core.chained():
            for right in others:
                overlap = left[:, : right.shape[1]]
                core.add(overlap, overlap, right)
            core.repeat_sum(self.block_sum[slot, : left.shape[0]], left)

    def finish_statistics(self, core: VectorCore, rows: int, first: bool, slot: int) -> None:
        factors, block_sum, running_sum = (
            self.factors[slot, :rows],
            self.block_sum[slot, :rows],
            self.running_sum[:rows],
        )
        with core.chained():
            if first:
                core.copy(running_sum, block_sum)
            else:
                core.exp(factors, factors)
                core.mul(running_sum, factors, running_sum)
                core.add(running_sum, running_sum, block_sum)
