"""Softmax for 128 heads. A block is up to 512 keys, so a core's 64 rows go in four chunks, each narrowed in place.

MTE3_MTE2, MTE2_V, V_MTE3   the half p of the scores: p
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from npusim.lang import Index, Launch, Tile, VectorCore, round_up, stage

from ..combine import Combine
from ..idioms import by_row, fold_rows
from .tiling import QK_DONE, SOFTMAX_DONE, Task, Tiling
from .vector import LSE_GUARD, SHARE_ROWS, Share, Vector
from .workspace import Workspace

SOFTMAX_ROWS = 16


class Vector128(Vector):
    free_flags: ClassVar[Mapping[str, Sequence[int]]] = {
        "MTE3_V": (0, 2),
        "V_MTE2": (0, 1, 2, 4),
        "MTE3_MTE2": range(6),
    }

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace, combine: Combine | None) -> None:
        super().__init__(tiling, launch, workspace, combine)
        self.scores = self.ub("scores", 0, 2, SOFTMAX_ROWS, tiling.block_keys)
        self.factors = self.ub("factors", 101376, 2, SHARE_ROWS)
        self.block_sum = self.ub("block_sum", 103424, SHARE_ROWS)
        self.running_max = self.ub("running_max", 105472, SHARE_ROWS)
        self.running_sum = self.ub("running_sum", 106496, SHARE_ROWS)

    def issue_softmax(
        self, core: VectorCore, task: Task, share: Share, start: int, keys: int, j: int, row: int
    ) -> None:
        self.softmax(core, keys, j == 0, j == 0 and share.split, j % 2, j, core.index, row)

    @stage("softmax", numbered_by="block")
    def softmax(
        self, core: VectorCore, keys: int, first: bool, guarded: bool, slot: int, block: Index, group: Index, row: Index
    ) -> None:
        """The row sums come before the cast, which destroys the fp32 values."""
        core.cross_wait(QK_DONE)
        for start in range(0, SHARE_ROWS, SOFTMAX_ROWS):
            p, rows = start // SOFTMAX_ROWS % 2, slice(start, start + SOFTMAX_ROWS)
            task_rows = slice(row + rows.start, row + rows.stop)
            padded = self.scores[p].view(SOFTMAX_ROWS, round_up(keys, 16))
            scores, narrow = padded[:, :keys], padded.view(*padded.shape, dtype=self.problem.dtype)
            core.wait_flag("MTE3_MTE2", p)
            core.copy(padded, self.workspace.scores(group, slot, keys)[task_rows])
            core.sync("MTE2_V", p)
            core.muls(padded, padded, self.problem.scale)
            core.barrier("V")
            if guarded and start == 0:
                core.wait_flag("MTE3_V", LSE_GUARD)
            self.update_max(core, scores, rows, first, slot)
            by_row(core, core.sub, scores, self.new_max[rows], self.scratch)
            core.exp(padded, padded)
            core.barrier("V")
            fold_rows(core, "sum", self.block_sum[rows], scores, self.scratch)
            core.cast(narrow, padded)
            core.sync("V_MTE3", p)
            core.copy(self.workspace.probabilities(group, slot, keys)[task_rows], narrow)
            core.set_flag("MTE3_MTE2", p)
            self.update_sum(core, rows, first, slot)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    def update_max(self, core: VectorCore, scores: Tile, rows: slice, first: bool, slot: int) -> None:
        block_max, new_max, running_max = self.block_max[rows], self.new_max[rows], self.running_max[rows]
        factors = self.factors[slot, rows]
        fold_rows(core, "max", block_max, scores, self.scratch)
        with core.chained():
            if first:
                core.copy(new_max, block_max)
            else:
                core.max(new_max, block_max, running_max)
                core.sub(factors, running_max, new_max)
                core.exp(factors, factors)
            core.copy(running_max, new_max)

    def update_sum(self, core: VectorCore, rows: slice, first: bool, slot: int) -> None:
        running_sum = self.running_sum[rows]
        with core.chained():
            if first:
                core.copy(running_sum, self.block_sum[rows])
            else:
                core.mul(running_sum, self.factors[slot, rows], running_sum)
                core.add(running_sum, running_sum, self.block_sum[rows])

    def await_part_stored(self, core: VectorCore) -> None:
        """Softmax has left this flag set, and upstream sets it again before it waits.

        That wait takes softmax's set, so waiting first takes the same time, and never sets a flag twice.
        """
        core.wait_flag("MTE3_MTE2", 1)
        core.set_flag("MTE3_MTE2", 1)
