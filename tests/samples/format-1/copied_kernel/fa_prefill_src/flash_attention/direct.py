"""`handoff: direct`, for a chip with a path from L0C to UB and from UB to L1, as the Ascend 950 has.

The order of stages is the same, but nothing goes through GM. The ring of scores lies in the vector cores' UB
and the ring of probabilities in L1. P V has a single place in UB, which the flag OUT_FREE hands back.
"""

from collections.abc import Sequence
from typing import Any

from npusim.lang import CubeCore, Index, Program, Tile, VectorCore, round_up, stage

from ..idioms import by_row, mmad
from ..paging import PAGE_KEYS
from .buffers import VectorBuffers
from .cube import Cube
from .layouts import Pool
from .softmax import Chunk, Softmax
from .tiling import OUT_FREE, PV_DONE, QK_DONE, SOFTMAX_DONE, Form, Piece, Task
from .vector import Share, Vector

Rows = tuple[int, int]  # of each vector core


def _slabs(form: Form) -> list[Piece]:
    """Columns of UB and L1 must be aligned, so the pieces of an edge block are joined in L1."""
    return [Piece(0, form.keys, form.first_parity)] if form.edge else form.pieces


def _scores(ring: Tile, slot: int, keys: int) -> Tile:
    return ring[slot].view(ring.shape[1], round_up(keys, 16))


class DirectCube(Cube):
    def __init__(self, ub: VectorBuffers, *cube: Any) -> None:
        super().__init__(*cube)
        self.ub_scores, self.ub_out = ub.scores, ub.block_out

    def task(self, core: CubeCore, task: Task) -> Program:
        ahead, blocks = self.tiling.schedule.prelaunch, task.blocks
        if not blocks:
            return
        split = Share.of(task, 1).row
        rows = split, task.tokens * task.heads - split
        k_pages, v_pages = self.source.places("k", task, core.index), self.source.places("v", task, core.index)
        self.load_q(core, task.tokens, task.heads, task.token, task.head)
        for j in range(len(blocks) + ahead):
            if j < len(blocks):
                self.qk_to_ub(core, rows, blocks[j].form, j % (ahead + 1), j, task.kv_head, *k_pages[j])
            if (late := j - ahead) >= 0:
                form, slot = blocks[late].form, late % (ahead + 1)
                self.pv_to_ub(core, rows, form, late == 0, slot, late, task.kv_head, *v_pages[late])
            yield

    @stage("QK", numbered_by="block")
    def qk_to_ub(
        self, core: CubeCore, rows: Rows, form: Form, slot: int, block: Index, head: Index, *pages: Index
    ) -> None:
        halves = self.l0c.view(round_up(sum(rows), 16), 2 * PAGE_KEYS)
        for i, slab in enumerate(_slabs(form)):
            p = slab.parity
            room, q_ids = self.l0a.room(p, self.dim)
            q, scores = room.view(halves.shape[0], self.dim), halves[:, p * PAGE_KEYS :][:, : slab.keys]
            self.fetch_slab(core, "k", form, i, head, pages)
            core.wait_flag("M_MTE1", *q_ids)
            core.copy(q, self.l1_q[: q.shape[0]])
            k, k_ids = self.k_to_l0b(core, slab)
            core.wait_flag("FIX_M", p)
            mmad(core, scores, q, k)
            core.set_flag("M_MTE1", *q_ids, *k_ids)
            core.sync("M_FIX", p)
            self.share_out(core, _scores(self.ub_scores, slot, form.keys)[:, slab.column :], scores, rows)
            core.set_flag("FIX_M", p)
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def pv_to_ub(
        self, core: CubeCore, rows: Rows, form: Form, first: bool, slot: int, block: Index, head: Index, *pages: Index
    ) -> None:
        weights = self.l1_p[slot, : round_up(sum(rows), 16)]
        for i, slab in enumerate(_slabs(form)):
            self.fetch_slab(core, "v", form, i, head, pages)
            room, v_ids = self.l0b.room(slab.parity, self.value_dim)
            v = self.v_to_l0b(core, slab, room, v_ids)
            if i == 0:
                core.cross_wait(SOFTMAX_DONE)
            a = self.l0a.tiles[slab.parity].view(weights.shape[0], slab.keys)
            core.wait_flag("M_MTE1", slab.parity)
            core.copy(a, weights[:, slab.column : slab.column + slab.keys])
            self.accumulate(core, slab, a, v)
            core.set_flag("M_MTE1", slab.parity, *v_ids)
        if not first:  # a task's first softmax has shown that the task before is over
            core.cross_wait(OUT_FREE)
        core.sync("M_FIX", 0)
        out = self.ub_out.view(self.ub_out.shape[0], self.value_dim)
        self.share_out(core, out, self.l0c.view(sum(rows), self.value_dim), rows)
        core.set_flag("FIX_M", 0, 1)
        core.cross_set(PV_DONE, "FIX")

    def fetch_slab(self, core: CubeCore, pool: Pool, form: Form, i: int, head: Index, pages: Sequence[Index]) -> None:
        if not form.edge:
            self.fetch_first(core, pool, form, i, head, pages)
            self.fetch(core, pool, form, i + 1, head, pages)
            return
        core.scalar_work(accesses=self.source.table_reads)
        with (self.l1_k if pool == "k" else self.l1_v).filling(core, form.first_parity) as tile:
            for piece in form.pieces:
                self.source.fetch(core, tile[piece.column :], pool, form, piece, head, pages)

    def share_out(self, core: CubeCore, ub: Tile, l0c: Tile, rows: Rows) -> None:
        for sub_index, (first, count) in enumerate(zip((0, rows[0]), rows, strict=True)):
            if count:
                core.fixpipe(ub[:count, : l0c.shape[1]], l0c[first : first + count], vector_core=sub_index)


class DirectSoftmax(Softmax):
    """Works on the scores where the cube left them. `l1_rows` is the part of L1's ring that is this share's."""

    def __init__(self, plain: Softmax, l1_rows: Tile) -> None:
        super().__init__(plain.problem, plain.ub, plain.workspace, plain.mask_table)
        self.l1_rows = l1_rows

    def scores(self, chunk: Chunk, keys: int) -> Tile:
        return _scores(self.ub.scores, chunk.slot, keys)[chunk.first : chunk.first + chunk.rows]

    def load_scores(self, core: VectorCore, chunk: Chunk, keys: int, group: Index, row: Index) -> None:
        pass

    def await_scores(self, core: VectorCore, chunk: Chunk) -> None:
        pass

    def store_probabilities(self, core: VectorCore, chunk: Chunk, keys: int, group: Index, row: Index) -> None:
        """The store waits for the row sums too, so that SOFTMAX_DONE also frees the slot of scores."""
        narrow = self.held(self.ub.probabilities, chunk, keys)
        core.cast(narrow, self.scores(chunk, keys))
        self.fold(core, "sum", self.ub.block_sum, chunk, keys)
        core.sync("V_MTE3", chunk.parity)
        core.copy(self.l1_rows[chunk.slot, chunk.first : chunk.first + chunk.rows, : narrow.shape[1]], narrow)


class DirectVector(Vector):
    def __init__(self, l1_p: Tile, *vector: Any) -> None:
        super().__init__(*vector)
        self.l1_p = l1_p
        self.by_first_row: dict[int, DirectSoftmax] = {}

    def softmax_of(self, share: Share) -> Softmax:
        """One for each first row, since an address in L1 is part of a stage."""
        if share.row not in self.by_first_row:
            self.by_first_row[share.row] = DirectSoftmax(self.softmax, self.l1_p[:, share.row :])
        return self.by_first_row[share.row]

    def add_block(self, core: VectorCore, rows: int, block: int, blocks: int, group: int, row: int) -> None:
        slot = block % (self.tiling.schedule.prelaunch + 1)
        self.rescale_in_ub(core, rows, block == 0, block == blocks - 1, slot, block)

    @stage("rescale", numbered_by="block")
    def rescale_in_ub(self, core: VectorCore, rows: int, first: bool, last: bool, slot: int, block: Index) -> None:
        core.cross_wait(PV_DONE)
        if rows:
            out = self.ub.running_out[:rows]
            addend = self.ub.block_out.view(*out.shape)
            if first:
                core.copy(out, addend)
            else:
                by_row(core, core.mul, out, self.ub.factors[slot], self.ub.scratch)
                core.add(out, out, addend)
            core.barrier("V")
        if not last:
            core.cross_set(OUT_FREE, "V")
