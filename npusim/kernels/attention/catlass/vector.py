"""A vector core's program: the softmax of one block, and then the rescaling of O, `prelaunch` blocks behind."""

from typing import NamedTuple

from npusim.lang import Flag, Index, Launch, Program, Tile, VectorCore, stage

from ..layouts import POOLS
from .buffers import PARTIAL_OUT_FREE, PROBABILITIES_FREE, SCORES_FREE, VectorBuffers
from .dequantize import Dequantizer, Target
from .dispatch import Dispatch
from .finish import Finish
from .softmax import PROBABILITIES_READY, Chunk, Softmax, Step
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, Task

SCORES_LOADED = Flag("MTE2_V", 0, 1)
PARTIAL_OUT_LOADED = Flag("MTE2_V", 0)  # shares an id with the scores, which another stage loads


class Place(NamedTuple):
    """A block's number within its task, and this core's first row in the group's workspace."""

    block: Index
    group: Index
    row: Index


class Vector:
    def __init__(self, dispatch: Dispatch, launch: Launch, ub: VectorBuffers, dequantizer: Dequantizer | None) -> None:
        self.dispatch, self.ub, self.dequantizer, self.gm = dispatch, ub, dequantizer, launch.tensors
        self.tiling, self.finish = dispatch.tiling, Finish(dispatch, launch, ub)
        self.softmax = Softmax(self.tiling, launch, ub, lambda chunk: chunk.half_of(ub.scores))

    def program(self, core: VectorCore) -> Program:
        with core.flags_free(*self.ub.free_flags):
            if self.dequantizer:
                self.dequantizer.prepare(core)
            yield from self.dispatch.run(core, self.task)
        if self.finish.merge:
            yield from self.finish.merge.program(core)

    def task(self, core: VectorCore, task: Task) -> Program:
        group, ahead, blocks, dequantizer = core.index, self.tiling.schedule.prelaunch, task.blocks, self.dequantizer
        own, pool = task.rows_of(core.sub_index), POOLS[core.sub_index]
        rows, places = own.tokens * own.heads, [Place(j, group, own.row) for j in range(len(blocks))]
        pages = dequantizer.cache.pages(pool, task, group) if dequantizer else []
        for j in range(-1 if dequantizer else 0, len(blocks) + ahead):
            if dequantizer and (early := j + 1) < len(blocks):
                at = Target(early, dequantizer.slot(group, early), task.kv_head)
                dequantizer.dequantize(core, pool, blocks[early].shape, at, *pages[early])
            if 0 <= j < len(blocks):
                step = Step(own.tokens, own.heads, blocks[j].shape.keys, j == 0, j % (ahead + 1))
                if blocks[j].shape.edge and rows:
                    top, left = self.tiling.mask.corner(task.sequence, task.q_start, blocks[j].start)
                    self.edge_softmax(core, step, places[j], top + own.token, left)
                else:
                    self.plain_softmax(core, step, places[j])
            if (late := j - ahead) >= 0:
                self.rescale(core, rows, late == 0, late % (ahead + 1), places[late])
            yield
        self.finish.task(core, task, own)

    @stage("softmax", numbered_by="block")
    def plain_softmax(self, core: VectorCore, step: Step, at: Place) -> None:
        """Chunk c + 1 is loaded while chunk c is computed. A core without rows only passes the flag on."""
        chunks = self.softmax.chunks(step)
        core.cross_wait(QK_DONE)
        if chunks:
            self.load_scores(core, chunks[0], at)
        for c, chunk in enumerate(chunks):
            if c + 1 < len(chunks):
                self.load_scores(core, chunks[c + 1], at)
            core.wait(SCORES_LOADED[chunk.parity])
            self.softmax.exponentiate(core, chunk)
            core.wait(PROBABILITIES_FREE[chunk.parity])
            self.store_probabilities(core, chunk, at)
            core.set(PROBABILITIES_FREE[chunk.parity])
            self.softmax.update_sum(core, chunk)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    @stage("softmax", numbered_by="block")
    def edge_softmax(self, core: VectorCore, step: Step, at: Place, mask_row: Index, mask_column: Index) -> None:
        """The mask is loaded before the wait for QK."""
        chunk, mask = self.softmax.load_mask(core, step, mask_row, mask_column)
        core.cross_wait(QK_DONE)
        self.load_scores(core, chunk, at)
        hidden = self.softmax.cast_mask(core, mask)
        core.wait(SCORES_LOADED[chunk.parity])
        self.softmax.exponentiate(core, chunk, hidden)
        self.store_probabilities(core, chunk, at)
        core.set(PROBABILITIES_FREE)
        self.softmax.update_sum(core, chunk)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    @stage("rescale", numbered_by="block")
    def rescale(self, core: VectorCore, rows: int, first: bool, slot: int, at: Place) -> None:
        """Loads a block's partial output and adds it to O. The first block's is loaded straight into O."""
        core.cross_wait(PV_DONE)
        if not rows:
            return
        out = self.ub.running_out[:rows]
        partial_out = out if first else self.ub.block_out.view(*out.shape)
        core.wait(PARTIAL_OUT_FREE)
        core.copy(partial_out, self.gm["partial_out"][at.group, slot, at.row : at.row + rows])
        core.sync(PARTIAL_OUT_LOADED)
        if not first:
            self.softmax.update_out(core, out, partial_out, slot)
        core.set(PARTIAL_OUT_FREE)

    def load_scores(self, core: VectorCore, chunk: Chunk, at: Place) -> None:
        scores = self.softmax.scores(chunk)
        core.wait(SCORES_FREE[chunk.parity])
        core.copy(scores, _in_gm(self.gm["scores"], chunk, at)[:, : scores.shape[1]])
        core.set(SCORES_LOADED[chunk.parity])

    def store_probabilities(self, core: VectorCore, chunk: Chunk, at: Place) -> None:
        """P is cast to 16 bits before it is normalized. The row sums are taken from the fp32 values."""
        p = chunk.half_of(self.ub.probabilities)
        core.cast(p, self.softmax.scores(chunk))
        core.set(PROBABILITIES_READY[chunk.parity])
        self.softmax.reduce(core, "sum", self.ub.block_sum, chunk)
        core.set(SCORES_FREE[chunk.parity])
        core.wait(PROBABILITIES_READY[chunk.parity])
        core.copy(_in_gm(self.gm["probabilities"], chunk, at)[:, : p.shape[1]], p)


def _in_gm(tensor: Tile, chunk: Chunk, at: Place) -> Tile:
    return tensor[at.group, chunk.step.slot, at.row + chunk.row : at.row + chunk.row + chunk.rows]
