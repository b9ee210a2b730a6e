"""A vector core's program: softmax on the scores where the cube wrote them, and then the rescaling of O."""

from npusim.lang import Index, Launch, Program, Tile, VectorCore, round_up, stage

from ..catlass.buffers import PROBABILITIES_FREE, VectorBuffers
from ..catlass.dispatch import Dispatch
from ..catlass.finish import Finish
from ..catlass.softmax import PROBABILITIES_READY, Chunk, Softmax, Step
from ..catlass.tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, Task

OUT_FREE = 6  # a cross-core flag: the vector cores have used a block's partial output


def scores_in(ub: VectorBuffers, slot: int, keys: int) -> Tile:
    """A block's scores in the ring."""
    return ub.scores[slot].view(ub.scores.shape[1], round_up(keys, 16))


class Vector:
    def __init__(self, dispatch: Dispatch, launch: Launch, ub: VectorBuffers, l1_p: Tile) -> None:
        self.dispatch, self.tiling, self.ub, self.l1_p = dispatch, dispatch.tiling, ub, l1_p
        self.finish, self.softmax = Finish(dispatch, launch, ub), Softmax(self.tiling, launch, ub, self.scores)

    def scores(self, chunk: Chunk) -> Tile:
        return scores_in(self.ub, chunk.step.slot, chunk.step.keys)[chunk.row : chunk.row + chunk.rows]

    def program(self, core: VectorCore) -> Program:
        with core.flags_free(*self.ub.free_flags):
            yield from self.dispatch.run(core, self.task)
        if self.finish.merge:
            yield from self.finish.merge.program(core)

    def task(self, core: VectorCore, task: Task) -> Program:
        ahead, blocks, own = self.tiling.schedule.prelaunch, task.blocks, task.rows_of(core.sub_index)
        rows = own.tokens * own.heads
        for j in range(len(blocks) + ahead):
            if j < len(blocks):
                step = Step(own.tokens, own.heads, blocks[j].shape.keys, j == 0, j % (ahead + 1))
                if blocks[j].shape.edge and rows:
                    top, left = self.tiling.mask.corner(task.sequence, task.q_start, blocks[j].start)
                    self.edge_softmax(core, step, own.row, j, top + own.token, left)
                else:
                    self.plain_softmax(core, step, own.row, j)
            if (late := j - ahead) >= 0:
                self.rescale(core, rows, late == 0, late == len(blocks) - 1, late % (ahead + 1), late)
            yield
        self.finish.task(core, task, own)

    @stage("softmax", numbered_by="block")
    def plain_softmax(self, core: VectorCore, step: Step, l1_row: int, block: Index) -> None:
        """`l1_row` is this core's first row of P. It is not an Index, because an Index can address only GM."""
        core.cross_wait(QK_DONE)
        for chunk in self.softmax.chunks(step):
            self.softmax.exponentiate(core, chunk)
            core.wait(PROBABILITIES_FREE[chunk.parity])
            self.send_probabilities(core, chunk, l1_row)
            core.set(PROBABILITIES_FREE[chunk.parity])
            self.softmax.update_sum(core, chunk)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    @stage("softmax", numbered_by="block")
    def edge_softmax(self, core: VectorCore, step: Step, l1_row: int, block: Index, top: Index, left: Index) -> None:
        """`top` and `left` are the block's corner in the mask's table."""
        chunk, mask = self.softmax.load_mask(core, step, top, left)
        core.cross_wait(QK_DONE)
        self.softmax.exponentiate(core, chunk, self.softmax.cast_mask(core, mask))
        self.send_probabilities(core, chunk, l1_row)
        core.set(PROBABILITIES_FREE)
        self.softmax.update_sum(core, chunk)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    @stage("rescale", numbered_by="block")
    def rescale(self, core: VectorCore, rows: int, first: bool, last: bool, slot: int, block: Index) -> None:
        core.cross_wait(PV_DONE)
        if rows:
            out = self.ub.running_out[:rows]
            if first:
                core.copy(out, self.ub.block_out.view(*out.shape))
                core.barrier("V")
            else:
                self.softmax.update_out(core, out, self.ub.block_out.view(*out.shape), slot)
        if not last:
            core.cross_set(OUT_FREE, "V")

    def send_probabilities(self, core: VectorCore, chunk: Chunk, l1_row: int) -> None:
        """The copy to L1 also waits for the row sums, so that SOFTMAX_DONE frees the slot of scores too."""
        p, row = chunk.half_of(self.ub.probabilities), l1_row + chunk.row
        core.cast(p, self.scores(chunk))
        self.softmax.reduce(core, "sum", self.ub.block_sum, chunk)
        core.sync(PROBABILITIES_READY[chunk.parity])
        core.copy(self.l1_p[chunk.step.slot, row : row + chunk.rows, : p.shape[1]], p)
