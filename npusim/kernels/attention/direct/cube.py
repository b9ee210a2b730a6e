"""The cube core's program: Q K^T for one block, and then P V, `prelaunch` blocks behind. Both results go to UB."""

from typing import NamedTuple

from npusim.lang import CubeCore, Index, Program, Tile, round_up, stage

from ..catlass.buffers import L0C_FREE, VectorBuffers
from ..catlass.cache import KvBlock
from ..catlass.dispatch import Dispatch
from ..catlass.matmuls import L0C_FILLED, Matmuls
from ..catlass.tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, BlockShape, Piece, Task
from .vector import OUT_FREE, scores_in


class Step(NamedTuple):
    """Everything that a block's instructions depend on."""

    rows: int
    split: int  # the second vector core's first row
    shape: BlockShape
    slot: int

    @property
    def pieces(self) -> list[Piece]:
        """Columns in UB and L1 must be aligned, so the pieces of an edge block are joined into one in L1."""
        return [Piece(0, self.shape.keys, self.shape.first_parity)] if self.shape.edge else self.shape.pieces


class Cube:
    def __init__(self, dispatch: Dispatch, matmuls: Matmuls, ub: VectorBuffers) -> None:
        self.dispatch, self.matmuls, self.ub = dispatch, matmuls, ub
        self.buffers, self.cache = matmuls.buffers, matmuls.source

    def program(self, core: CubeCore) -> Program:
        with core.flags_free(*self.buffers.free_flags):
            yield from self.dispatch.run(core, self.task)

    def task(self, core: CubeCore, task: Task) -> Program:
        if not task.blocks:
            return
        ahead, rows, split = self.dispatch.tiling.schedule.prelaunch, task.tokens * task.heads, task.rows_of(1).row
        steps = [Step(rows, split, block.shape, j % (ahead + 1)) for j, block in enumerate(task.blocks)]
        k_pages, v_pages = self.cache.pages("k", task, core.index), self.cache.pages("v", task, core.index)
        self.matmuls.load_q(core, task.tokens, task.heads, task.token, task.head)
        for j in range(len(steps) + ahead):
            if j < len(steps):
                self.qk(core, steps[j], j, task.kv_head, *k_pages[j])
            if (late := j - ahead) >= 0:
                self.pv(core, steps[late], late == 0, late, task.kv_head, *v_pages[late])
            yield

    @stage("QK", numbered_by="block")
    def qk(self, core: CubeCore, step: Step, block: Index, head: Index, *pages: Index) -> None:
        in_ub = scores_in(self.ub, step.slot, step.shape.keys)
        for i, piece in enumerate(step.pieces):
            self.fetch(core, KvBlock("k", step.shape, head, pages), i)
            scores = self.matmuls.multiply_qk(core, step.rows, piece)
            self.send(core, step, in_ub[:, piece.column :], scores[:, : piece.keys])
            core.set(L0C_FREE[piece.parity])
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def pv(self, core: CubeCore, step: Step, first: bool, block: Index, head: Index, *pages: Index) -> None:
        l1_p, dim = self.buffers.l1_p[step.slot, : round_up(step.rows, 16)], self.buffers.value_dim
        for i, piece in enumerate(step.pieces):
            self.fetch(core, KvBlock("v", step.shape, head, pages), i)
            v, v_free = self.matmuls.v_to_l0b(core, piece)
            if i == 0:
                core.cross_wait(SOFTMAX_DONE)
            self.matmuls.multiply_pv(core, piece, l1_p, v, v_free)
        if not first:  # for the first block, SOFTMAX_DONE already shows that the previous task has ended
            core.cross_wait(OUT_FREE)
        core.sync(L0C_FILLED[0])
        in_ub = self.ub.block_out.view(self.ub.block_out.shape[0], dim)
        self.send(core, step, in_ub, self.buffers.l0c.view(step.rows, dim))
        core.set(L0C_FREE)
        core.cross_set(PV_DONE, "FIX")

    def fetch(self, core: CubeCore, kv: KvBlock, i: int) -> None:
        """Begins piece i of a plain block and prefetches the next, or fetches all of an edge block."""
        if not kv.shape.edge:
            self.matmuls.begin_piece(core, kv, i)
            self.matmuls.fetch(core, kv, i + 1)
            return
        core.scalar_work(accesses=self.cache.table_reads)
        with self.matmuls.l1[kv.pool].filling(core, kv.shape.first_parity) as tile:
            for piece in kv.shape.pieces:
                self.cache.fetch(core, tile[piece.column :], kv, piece)

    def send(self, core: CubeCore, step: Step, ub: Tile, l0c: Tile) -> None:
        """Writes each vector core's rows to its UB."""
        for sub_index, (first, stop) in enumerate([(0, step.split), (step.split, step.rows)]):
            if first < stop:
                core.fixpipe(ub[: stop - first, : l0c.shape[1]], l0c[first:stop], vector_core=sub_index)
