"""The steps that take one piece of K or V from GM through L1 and L0 to an mmad. The cube's stages are made of them."""

from npusim.lang import CubeCore, Flag, Index, Tile, round_up, stage

from ...idioms import mmad
from ...paging import PAGE_KEYS
from .buffers import L0A_FREE, L0B_FREE, L0C_FREE, CubeBuffers
from .cache import Cache, KvBlock
from .dequantize import Dequantizer
from .tiling import Piece

Q_LOADED, L0_FILLED, L0C_FILLED = Flag("MTE2_MTE1", 3), Flag("MTE1_M", 0, 1), Flag("M_FIX", 0, 1)


class Matmuls:
    def __init__(self, buffers: CubeBuffers, q: Tile, source: Cache | Dequantizer) -> None:
        self.buffers, self.q, self.source, self.l1 = buffers, q, source, {"k": buffers.l1_k, "v": buffers.l1_v}

    @stage("QK")
    def load_q(self, core: CubeCore, tokens: int, heads: int, token: Index, head: Index) -> None:
        q = self.q[token : token + tokens, head : head + heads].permute(1, 0, 2)
        core.copy(self.buffers.l1_q[: heads * tokens].reshape(*q.shape), q)
        core.sync(Q_LOADED)

    def begin_piece(self, core: CubeCore, kv: KvBlock, i: int) -> None:
        """Reads the block table for piece i, and fetches the piece unless an earlier one has prefetched it."""
        core.scalar_work(accesses=self.source.table_reads)
        if i == 0 and not kv.shape.prefetched:
            self.fetch(core, kv, 0)

    def fetch(self, core: CubeCore, kv: KvBlock, i: int) -> None:
        """Brings piece i into L1, if there is such a piece."""
        for piece in kv.shape.fetches[i : i + 1]:
            with self.l1[kv.pool].filling(core, piece.parity) as tile:
                self.source.fetch(core, tile, kv, piece)

    def q_to_l0a(self, core: CubeCore, q: Tile, free: Flag) -> None:
        core.wait(free)
        core.copy(q, self.buffers.l1_q[: q.shape[0]])

    def k_to_l0b(self, core: CubeCore, piece: Piece) -> tuple[Tile, Flag]:
        """Returns K in L0B, and the flag that frees it."""
        place, free = self.buffers.l0b.place(piece.parity, self.buffers.dim)
        k = place.view(piece.keys, self.buffers.dim)
        with self.buffers.l1_k.draining(core, piece.parity) as tile:
            core.wait(free)
            core.copy(k, tile[: piece.keys])
        core.sync(L0_FILLED[piece.parity])
        return k, free

    def v_to_l0b(self, core: CubeCore, piece: Piece, both_halves: bool = False) -> tuple[Tile, Flag]:
        """Returns V in L0B, transposed, and the flag that frees it."""
        l0b, dim = self.buffers.l0b, self.buffers.value_dim
        place, free = (l0b.tiles, L0B_FREE) if both_halves else l0b.place(piece.parity, dim)
        v = place.view(dim, piece.keys)
        with self.buffers.l1_v.draining(core, piece.parity) as tile:
            core.wait(free)
            core.copy(v, tile[: piece.keys], transpose=True)
        return v, free

    def multiply_qk(self, core: CubeCore, rows: int, piece: Piece) -> Tile:
        """Computes a piece's scores in its own halves of L0A and L0C. Returns that half of L0C; the caller frees it."""
        p, buffers = piece.parity, self.buffers
        place, q_free = buffers.l0a.place(p, buffers.dim)
        q = place.view(round_up(rows, 16), buffers.dim)
        scores = buffers.l0c.view(q.shape[0], 2 * PAGE_KEYS)[:, p * PAGE_KEYS :]
        self.q_to_l0a(core, q, q_free)
        k, k_free = self.k_to_l0b(core, piece)
        core.wait(L0C_FREE[p])
        mmad(core, scores[:, : piece.keys], q, k)
        core.set(q_free, k_free)
        core.sync(L0C_FILLED[p])
        return scores

    def multiply_pv(self, core: CubeCore, piece: Piece, l1_p: Tile, v: Tile, v_free: Flag) -> None:
        """Moves the piece's columns of P to its own half of L0A, and adds their product with V to L0C."""
        p = self.buffers.l0a.tiles[piece.parity].view(l1_p.shape[0], piece.keys)
        core.wait(L0A_FREE[piece.parity])
        core.copy(p, l1_p[:, piece.column : piece.column + piece.keys])
        self.accumulate(core, piece, p, v)
        core.set(L0A_FREE[piece.parity], v_free)

    def accumulate(self, core: CubeCore, piece: Piece, p: Tile, v: Tile) -> None:
        """The partial output takes all of L0C."""
        core.sync(L0_FILLED[piece.parity])
        if piece.column == 0:
            core.wait(L0C_FREE)
        mmad(core, self.buffers.l0c.view(p.shape[0], v.shape[0]), p, v, accumulate=piece.column > 0)
