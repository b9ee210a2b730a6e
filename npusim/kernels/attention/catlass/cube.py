"""The cube core's program: S = Q K^T for one block, and then P V for the block that is `prelaunch` blocks earlier."""

from typing import NamedTuple

from npusim.lang import CubeCore, Flag, Index, Launch, Program, round_up, stage

from ...idioms import mmad
from ...paging import PAGE_KEYS
from .buffers import L0A_FREE, L0C_FREE, P_FREE
from .cache import KvBlock
from .dispatch import Dispatch
from .matmuls import L0C_FILLED, Matmuls
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, BlockShape, Task

P_LOADED, EDGE_P_LOADED = Flag("MTE2_MTE1", 4), Flag("MTE2_MTE1", 5)


class Place(NamedTuple):
    """A block's number within its task, its slot in the workspace, and its KV head."""

    block: Index
    group: Index
    slot: Index
    head: Index


class Cube:
    def __init__(self, dispatch: Dispatch, launch: Launch, matmuls: Matmuls) -> None:
        self.dispatch, self.matmuls, self.gm = dispatch, matmuls, launch.tensors
        self.schedule, self.buffers, self.source = dispatch.tiling.schedule, matmuls.buffers, matmuls.source

    def program(self, core: CubeCore) -> Program:
        with core.flags_free(*self.buffers.free_flags):
            yield from self.dispatch.run(core, self.task)

    def task(self, core: CubeCore, task: Task) -> Program:
        group, ahead, rows, blocks = core.index, self.schedule.prelaunch, task.tokens * task.heads, task.blocks
        if not blocks:
            return
        k_pages, v_pages = self.source.pages("k", task, group), self.source.pages("v", task, group)
        places = [Place(j, group, j % (ahead + 1), task.kv_head) for j in range(len(blocks))]
        self.matmuls.load_q(core, task.tokens, task.heads, task.token, task.head)
        for j in range(len(blocks) + ahead):
            if j < len(blocks):
                qk = self.edge_qk if blocks[j].shape.edge else self.plain_qk
                qk(core, rows, blocks[j].shape, places[j], *k_pages[j])
            if (late := j - ahead) >= 0:
                pv = self.edge_pv if blocks[late].shape.edge else self.plain_pv
                pv(core, rows, blocks[late].shape, places[late], *v_pages[late])
            yield

    @stage("QK", numbered_by="block")
    def plain_qk(self, core: CubeCore, rows: int, shape: BlockShape, at: Place, *pages: Index) -> None:
        """Q stays in L0A for the whole block. Two pieces fill the halves of L0C, and one fixpipe stores both."""
        kv, out = KvBlock("k", shape, at.head, pages), self.gm["scores"][at.group, at.slot, :rows]
        q = self.buffers.l0a.tiles.view(round_up(rows, 16), self.buffers.dim)
        pair = self.buffers.l0c.view(round_up(rows, 16), 2 * PAGE_KEYS)
        self.source.await_block(core)
        for i, piece in enumerate(shape.pieces):
            last = i == len(shape.pieces) - 1
            self.matmuls.begin_piece(core, kv, i)
            self.matmuls.fetch(core, kv, i + 1)
            if i == 0:
                self.matmuls.q_to_l0a(core, q, L0A_FREE)
            k, k_free = self.matmuls.k_to_l0b(core, piece)
            if i % 2 == 0:
                core.wait(L0C_FREE)
            filled = i % 2 * shape.piece_keys + piece.keys
            mmad(core, pair[:, filled - piece.keys : filled], q, k)
            if last:
                core.set(L0A_FREE)
            core.set(k_free)
            if i % 2 or last:
                column = i // 2 * 2 * shape.piece_keys
                core.sync(L0C_FILLED[piece.parity])
                core.fixpipe(out[:, column : column + filled], pair[:rows, :filled])
                core.set(L0C_FREE)
        core.cross_set(QK_DONE, "FIX")

    @stage("QK", numbered_by="block")
    def edge_qk(self, core: CubeCore, rows: int, shape: BlockShape, at: Place, *pages: Index) -> None:
        """Each piece has its own half of L0A and of L0C, and its own fixpipe."""
        kv, out = KvBlock("k", shape, at.head, pages), self.gm["scores"][at.group, at.slot, :rows]
        self.source.await_block(core)
        for i, piece in enumerate(shape.pieces):
            self.matmuls.begin_piece(core, kv, i)
            self.matmuls.fetch(core, kv, i + 1)
            scores = self.matmuls.multiply_qk(core, rows, piece)
            # Upstream writes as many columns as the block has keys so far. Nothing uses the surplus.
            width = min(piece.column + piece.keys, shape.piece_keys)
            core.fixpipe(out[:, piece.column : piece.column + width], scores[:rows, :width])
            core.set(L0C_FREE[piece.parity])
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def plain_pv(self, core: CubeCore, rows: int, shape: BlockShape, at: Place, *pages: Index) -> None:
        """The first piece of V reaches L0B before the wait for softmax. All of P is loaded, even for a short block."""
        kv = KvBlock("v", shape, at.head, pages)
        l1_p = self.buffers.l1_p.view(round_up(rows, 16), self.schedule.tile_kv)
        for i, piece in enumerate(shape.pieces):
            self.matmuls.begin_piece(core, kv, i)
            v, v_free = self.matmuls.v_to_l0b(core, piece)
            if i == 0:
                core.cross_wait(SOFTMAX_DONE)
                core.wait(P_FREE)
                core.copy(l1_p[:rows], self.gm["probabilities"][at.group, at.slot, :rows, : l1_p.shape[1]])
                core.sync(P_LOADED)
            self.matmuls.fetch(core, kv, i + 1)
            self.matmuls.multiply_pv(core, piece, l1_p, v, v_free)
        core.set(P_FREE)
        self.store_partial_out(core, rows, at)

    @stage("PV", numbered_by="block")
    def edge_pv(self, core: CubeCore, rows: int, shape: BlockShape, at: Place, *pages: Index) -> None:
        """P is loaded piece by piece, and L0A and L0B are not double-buffered."""
        kv, halves = KvBlock("v", shape, at.head, pages), self.buffers.l1_p.view(2, self.schedule.tile_q, PAGE_KEYS)
        for i, piece in enumerate(shape.pieces):
            l1_p = halves[piece.parity].view(round_up(rows, 16), piece.keys)
            p, columns = self.buffers.l0a.tiles[0].view(*l1_p.shape), slice(piece.column, piece.column + piece.keys)
            self.matmuls.begin_piece(core, kv, i)
            v, v_free = self.matmuls.v_to_l0b(core, piece, both_halves=True)
            if i == 0:
                core.cross_wait(SOFTMAX_DONE)
            core.wait(P_FREE[piece.parity])
            core.copy(l1_p[:rows], self.gm["probabilities"][at.group, at.slot, :rows, columns])
            core.set(EDGE_P_LOADED)
            self.matmuls.fetch(core, kv, i + 1)
            core.wait(EDGE_P_LOADED, L0A_FREE)
            core.copy(p, l1_p)
            core.set(P_FREE[piece.parity])
            self.matmuls.accumulate(core, piece, p, v)
            core.set(L0A_FREE, v_free)
        self.store_partial_out(core, rows, at)

    def store_partial_out(self, core: CubeCore, rows: int, at: Place) -> None:
        out = self.gm["partial_out"][at.group, at.slot, :rows]
        core.sync(L0C_FILLED[0])
        core.fixpipe(out, self.buffers.l0c.view(*out.shape))
        core.set(L0C_FREE)
        core.cross_set(PV_DONE, "FIX")
