"""Softmax for 128 heads. A block has up to 512 keys, so a core handles its 64 rows in four chunks."""

from npusim.lang import Flag, Index, Launch, VectorCore, round_up, stage

from ..combine import Combine
from ..idioms import by_row, reduce_rows
from .tiling import QK_DONE, SOFTMAX_DONE, Tiling
from .vector import CORE_ROWS, LSE_STORED, PART_STORED_MTE2, CoreRows, Position, SoftmaxStep, Vector
from .workspace import Workspace

SOFTMAX_ROWS = 16

# The double buffer of the scores, with one id for each half. P overwrites the scores in place.
SCORES_FREE, SCORES_LOADED = Flag("MTE3_MTE2", 0, 1), Flag("MTE2_V", 0, 1)
P_READY = Flag("V_MTE3", 0, 1)
# Upstream also sets these flags at the start. They guard nothing, but each takes time to issue.
UNUSED_V, UNUSED_MTE3 = Flag("V_MTE2", 2, 4), Flag("MTE3_MTE2", 2, 3)


class Vector128(Vector):
    softmax_flags = UNUSED_V, SCORES_FREE, UNUSED_MTE3

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace, combine: Combine | None) -> None:
        super().__init__(tiling, launch, workspace, combine)
        self.scores = self.ub("scores", 0, 2, SOFTMAX_ROWS, tiling.block_keys)
        self.factors = self.ub("factors", 101376, 2, CORE_ROWS)
        self.block_sum = self.ub("block_sum", 103424, CORE_ROWS)
        self.running_max = self.ub("running_max", 105472, CORE_ROWS)
        self.running_sum = self.ub("running_sum", 106496, CORE_ROWS)

    @stage("softmax", numbered_by="block")
    def softmax(
        self, core: VectorCore, own: CoreRows, step: SoftmaxStep, block: Index, mask_column: Index, at: Position
    ) -> None:
        """The row sums are taken before the cast, which overwrites the fp32 values. No block needs a mask."""
        (keys, slot, first, _), group, row = step, at.group, at.row
        core.cross_wait(QK_DONE)
        for start in range(0, CORE_ROWS, SOFTMAX_ROWS):
            p, rows = start // SOFTMAX_ROWS % 2, slice(start, start + SOFTMAX_ROWS)
            task_rows = slice(row + rows.start, row + rows.stop)
            padded = self.scores[p].view(SOFTMAX_ROWS, round_up(keys, 16))
            scores, p_16bit = padded[:, :keys], padded.view(*padded.shape, dtype=self.problem.dtype)
            core.wait(SCORES_FREE[p])
            core.copy(padded, self.workspace.scores(group, slot, keys)[task_rows])
            core.sync(SCORES_LOADED[p])
            core.muls(padded, padded, self.problem.scale)
            core.barrier("V")
            if first and own.split and start == 0:
                core.wait(LSE_STORED)
            reduce_rows(core, "max", self.block_max[rows], scores, self.scratch)
            self.update_max(core, rows, step, exp_factors=True)
            by_row(core, core.sub, scores, self.new_max[rows], self.scratch)
            core.exp(padded, padded)
            core.barrier("V")
            reduce_rows(core, "sum", self.block_sum[rows], scores, self.scratch)
            core.cast(p_16bit, padded)
            core.sync(P_READY[p])
            core.copy(self.workspace.probabilities(group, slot, keys)[task_rows], p_16bit)
            core.set(SCORES_FREE[p])
            self.update_sum(core, rows, self.block_sum[rows], first, slot)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    def await_part_stored(self, core: VectorCore) -> None:
        """This flag is also SCORES_FREE[1], which softmax has left set. Upstream sets it again and then waits.

        That wait consumes softmax's set. So waiting first takes the same time, and never sets a flag twice.
        """
        core.wait(PART_STORED_MTE2)
        core.set(PART_STORED_MTE2)
