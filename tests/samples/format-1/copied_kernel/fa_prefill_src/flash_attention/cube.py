"""The cube core: S = Q K^T for one block, and then, `prelaunch` blocks behind, P V.

Flag ids, for the half p of a double buffer:

    MTE1_MTE2, MTE2_MTE1   L1 K: p   L1 V: 2 + p   L1 P: 4 and 5   (MTE2_MTE1 3: L1 Q)
    M_MTE1                 L0A: p    L0B: 2 + p                    (MTE1_M p: both are filled)
    FIX_M, M_FIX           L0C: p
"""

from collections.abc import Sequence

from npusim.lang import CubeCore, Index, Program, Tile, round_up, stage

from ..idioms import mmad
from ..paging import PAGE_KEYS
from .buffers import CubeBuffers
from .dispatch import Dispatch
from .layouts import Pool, Source
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, Form, Piece, Task
from .workspace import Workspace


class Cube:
    def __init__(self, dispatch: Dispatch, buffers: CubeBuffers, workspace: Workspace, q: Tile, source: Source) -> None:
        self.dispatch, self.tiling, self.workspace, self.q, self.source = (
            dispatch,
            dispatch.tiling,
            workspace,
            q,
            source,
        )
        self.dim, self.value_dim = self.tiling.problem.head_dim, self.tiling.problem.value_dim
        self.l1_q, self.l1_k, self.l1_p, self.l1_v = buffers.l1_q, buffers.l1_k, buffers.l1_p, buffers.l1_v
        self.l0a, self.l0b, self.l0c = buffers.l0a, buffers.l0b, buffers.l0c

    def program(self, core: CubeCore) -> Program:
        with core.flags_free(M_MTE1=range(8), FIX_M=range(2), MTE1_MTE2=range(8)):
            yield from self.dispatch.run(core, self.task)

    def task(self, core: CubeCore, task: Task) -> Program:
        group, ahead, rows, blocks = core.index, self.tiling.schedule.prelaunch, task.tokens * task.heads, task.blocks
        if not blocks:
            return
        k_pages, v_pages = self.source.places("k", task, group), self.source.places("v", task, group)
        self.load_q(core, task.tokens, task.heads, task.token, task.head)
        for j in range(len(blocks) + ahead):
            if j < len(blocks):
                form = blocks[j].form
                qk = self.qk_tail if form.edge else self.qk
                qk(core, rows, form, j, group, j % (ahead + 1), task.kv_head, *k_pages[j])
            if (late := j - ahead) >= 0:
                form = blocks[late].form
                pv = self.pv_tail if form.edge else self.pv
                pv(core, rows, form, late, group, late % (ahead + 1), task.kv_head, *v_pages[late])
            yield

    @stage("QK")
    def load_q(self, core: CubeCore, tokens: int, heads: int, token: Index, head: Index) -> None:
        q = self.q[token : token + tokens, head : head + heads]
        core.copy(self.l1_q[: heads * tokens].reshape(heads, tokens, self.dim), q.permute(1, 0, 2))
        core.sync("MTE2_MTE1", 3)

    @stage("QK", numbered_by="block")
    def qk(
        self,
        core: CubeCore,
        rows: int,
        form: Form,
        block: Index,
        group: Index,
        slot: Index,
        head: Index,
        *pages: Index,
    ) -> None:
        """Q stays in L0A for the block. Pieces fill the two halves of L0C, which leave together."""
        q = self.l0a.tiles.view(round_up(rows, 16), self.dim)
        pair = self.l0c.view(round_up(rows, 16), 2 * PAGE_KEYS)
        self.source.await_block(core)
        for i, piece in enumerate(form.pieces):
            last = i == len(form.pieces) - 1
            self.fetch_first(core, "k", form, i, head, pages)
            self.fetch(core, "k", form, i + 1, head, pages)
            if i == 0:
                core.wait_flag("M_MTE1", 0, 1)
                core.copy(q, self.l1_q[: q.shape[0]])
            k, k_ids = self.k_to_l0b(core, piece)
            if i % 2 == 0:
                core.wait_flag("FIX_M", 0, 1)
            filled = i % 2 * PAGE_KEYS + piece.keys
            mmad(core, pair[:, filled - piece.keys : filled], q, k)
            if last:
                core.set_flag("M_MTE1", 0, 1)
            core.set_flag("M_MTE1", *k_ids)
            if i % 2 or last:
                column = i // 2 * 2 * PAGE_KEYS
                core.sync("M_FIX", piece.parity)
                core.fixpipe(self.workspace.scores[group, slot, :rows, column : column + filled], pair[:rows, :filled])
                core.set_flag("FIX_M", 0, 1)
        core.cross_set(QK_DONE, "FIX")

    @stage("QK", numbered_by="block")
    def qk_tail(
        self,
        core: CubeCore,
        rows: int,
        form: Form,
        block: Index,
        group: Index,
        slot: Index,
        head: Index,
        *pages: Index,
    ) -> None:
        """An edge block: each piece has its own half of L0A and of L0C, and leaves alone."""
        halves = self.l0c.view(round_up(rows, 16), 2 * PAGE_KEYS)
        self.source.await_block(core)
        for i, piece in enumerate(form.pieces):
            p = piece.parity
            room, q_ids = self.l0a.room(p, self.dim)
            q, scores = room.view(round_up(rows, 16), self.dim), halves[:, p * PAGE_KEYS :]
            self.fetch_first(core, "k", form, i, head, pages)
            self.fetch(core, "k", form, i + 1, head, pages)
            core.wait_flag("M_MTE1", *q_ids)
            core.copy(q, self.l1_q[: q.shape[0]])
            k, k_ids = self.k_to_l0b(core, piece)
            core.wait_flag("FIX_M", p)
            mmad(core, scores[:, : piece.keys], q, k)
            core.set_flag("M_MTE1", *q_ids, *k_ids)
            core.sync("M_FIX", p)
            # Upstream writes as many columns as the block has keys so far. Nothing uses the surplus.
            width = min(piece.column + piece.keys, PAGE_KEYS)
            out = self.workspace.scores[group, slot, :rows, piece.column : piece.column + width]
            core.fixpipe(out, scores[:rows, :width])
            core.set_flag("FIX_M", p)
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def pv(
        self,
        core: CubeCore,
        rows: int,
        form: Form,
        block: Index,
        group: Index,
        slot: Index,
        head: Index,
        *pages: Index,
    ) -> None:
        """The first V piece is in L0B before softmax is awaited. All of P is loaded, however short the block."""
        weights = self.l1_p.view(round_up(rows, 16), self.tiling.tile_kv)
        for i, piece in enumerate(form.pieces):
            p = piece.parity
            self.fetch_first(core, "v", form, i, head, pages)
            room, v_ids = self.l0b.room(p, self.value_dim)
            v = self.v_to_l0b(core, piece, room, v_ids)
            if i == 0:
                core.cross_wait(SOFTMAX_DONE)
                core.wait_flag("MTE1_MTE2", 4, 5)
                core.copy(weights[:rows], self.workspace.probabilities[group, slot, :rows, : weights.shape[1]])
                core.sync("MTE2_MTE1", 4)
            self.fetch(core, "v", form, i + 1, head, pages)
            a = self.l0a.tiles[p].view(weights.shape[0], piece.keys)
            core.wait_flag("M_MTE1", p)
            core.copy(a, weights[:, piece.column : piece.column + piece.keys])
            self.accumulate(core, piece, a, v)
            core.set_flag("M_MTE1", p, *v_ids)
        core.set_flag("MTE1_MTE2", 4, 5)
        self.store_partial_out(core, rows, group, slot)

    @stage("PV", numbered_by="block")
    def pv_tail(
        self,
        core: CubeCore,
        rows: int,
        form: Form,
        block: Index,
        group: Index,
        slot: Index,
        head: Index,
        *pages: Index,
    ) -> None:
        """An edge block: P comes piece by piece, and L0A and L0B are not double-buffered."""
        tails = self.l1_p.view(2, self.tiling.tile_q, PAGE_KEYS)
        for i, piece in enumerate(form.pieces):
            p, columns = piece.parity, slice(piece.column, piece.column + piece.keys)
            weights = tails[p].view(round_up(rows, 16), piece.keys)
            self.fetch_first(core, "v", form, i, head, pages)
            v = self.v_to_l0b(core, piece, self.l0b.tiles, free_ids=[2, 3])
            if i == 0:
                core.cross_wait(SOFTMAX_DONE)
            core.wait_flag("MTE1_MTE2", 4 + p)
            core.copy(weights[:rows], self.workspace.probabilities[group, slot, :rows, columns])
            core.set_flag("MTE2_MTE1", 5)
            self.fetch(core, "v", form, i + 1, head, pages)
            a = self.l0a.tiles[0].view(*weights.shape)
            core.wait_flag("MTE2_MTE1", 5)
            core.wait_flag("M_MTE1", 0, 1)
            core.copy(a, weights)
            core.set_flag("MTE1_MTE2", 4 + p)
            self.accumulate(core, piece, a, v)
            core.set_flag("M_MTE1", 0, 1, 2, 3)
        self.store_partial_out(core, rows, group, slot)

    def fetch_first(self, core: CubeCore, pool: Pool, form: Form, i: int, head: Index, pages: Sequence[Index]) -> None:
        """Begins piece i. Only a piece that follows no other has not been fetched yet."""
        core.scalar_work(accesses=self.source.table_reads)
        if i == 0 and not form.prefetched:
            self.fetch(core, pool, form, 0, head, pages)

    def fetch(self, core: CubeCore, pool: Pool, form: Form, i: int, head: Index, pages: Sequence[Index]) -> None:
        """Brings piece i of K or V into L1, if there is such a piece."""
        if i < len(form.fetches):
            piece = form.fetches[i]
            with (self.l1_k if pool == "k" else self.l1_v).filling(core, piece.parity) as tile:
                self.source.fetch(core, tile, pool, form, piece, head, pages)

    def k_to_l0b(self, core: CubeCore, piece: Piece) -> tuple[Tile, list[int]]:
        """Also returns the ids of the flags that free it."""
        room, free_ids = self.l0b.room(piece.parity, self.dim)
        k = room.view(piece.keys, self.dim)
        with self.l1_k.draining(core, piece.parity) as tile:
            core.wait_flag("M_MTE1", *free_ids)
            core.copy(k, tile[: piece.keys])
        core.sync("MTE1_M", piece.parity)
        return k, free_ids

    def v_to_l0b(self, core: CubeCore, piece: Piece, room: Tile, free_ids: list[int]) -> Tile:
        v = room.view(self.value_dim, piece.keys)
        with self.l1_v.draining(core, piece.parity) as tile:
            core.wait_flag("M_MTE1", *free_ids)
            core.copy(v, tile[: piece.keys], transpose=True)
        return v

    def accumulate(self, core: CubeCore, piece: Piece, weights: Tile, v: Tile) -> None:
        core.sync("MTE1_M", piece.parity)
        if piece.column == 0:
            core.wait_flag("FIX_M", 0, 1)
        mmad(core, self.l0c.view(weights.shape[0], self.value_dim), weights, v, accumulate=piece.column > 0)

    def store_partial_out(self, core: CubeCore, rows: int, group: Index, slot: Index) -> None:
        core.sync("M_FIX", 0)
        core.fixpipe(self.workspace.partial_out[group, slot, :rows], self.l0c.view(rows, self.value_dim))
        core.set_flag("FIX_M", 0, 1)
        core.cross_set(PV_DONE, "FIX")
