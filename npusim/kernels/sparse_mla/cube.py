"""The cube core's program: QK(g) and then PV(g - 1), on the keys that the vector cores have gathered."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, cycle
from typing import NamedTuple

from npusim.lang import CubeCore, Flag, Launch, Program, Tile, ceil_div, stage

from ..idioms import mmad
from ..latent import LATENT, MAX_HEADS, ROPE
from .tiling import ADDED, GATHERED, KV_SLOTS, PV_DONE, QK_DONE, RESCALED, ROOM, SOFTMAX_DONE, Place, Tiling, Workspace

QP_FREE, QP_FILLED = Flag("MTE1_MTE2", 2, 3, 4, 5), Flag("MTE2_MTE1", 2, 3, 4, 5)  # four buffers, for Q or P
KV_FREE, KV_FILLED = Flag("MTE1_MTE2", 6, 7, 1), Flag("MTE2_MTE1", 6, 7, 1)
L0_FREE, L0_FILLED = Flag("M_MTE1", 3, 4), Flag("MTE1_M", 3, 4)

TILE = 128  # the keys of a tile of S, and the columns of a tile of P V
HALF_DIM, HALF_LATENT, HALF_ROPE = (LATENT + ROPE) // 2, LATENT // 2, ROPE // 2
QK_STEP = HALF_DIM // 3
PV_KEYS = 2 * TILE  # that one buffer holds


class Buffers(NamedTuple):
    """The buffers that a stage starts with. They rotate through the whole launch."""

    qp_pair: int
    kv: int
    l0c: int

    def after(self, kv_fills: int, tiles: int) -> "Buffers":
        return Buffers(1 - self.qp_pair, (self.kv + kv_fills) % 3, (self.l0c + tiles) % 2)


def _pieces(whole: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, whole)) for first in range(0, whole, size)]


class Cube:
    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.workspace, self.heads, dtype = tiling, workspace, tiling.problem.heads, tiling.problem.dtype
        tokens = sum(tiling.problem.q_lens)
        self.q = launch.tensors["q"].reshape(tokens, self.heads, LATENT)
        self.q_rope = launch.tensors["q_rope"].reshape(tokens, self.heads, ROPE)
        # The two buffers of a pair are the halves of one tile, because the copy of Q's rope part goes to both.
        self.qp_pairs = launch.buffer("L1", "Q or P", (2, MAX_HEADS, 2 * HALF_DIM), dtype)
        self.kv = launch.buffer("L1", "K or V", (3, TILE, HALF_DIM), dtype)
        self.l0a, self.l0b = (launch.buffer(space, space, (2, TILE, TILE), dtype) for space in ("L0A", "L0B"))
        self.l0c = launch.buffer("L0C", "S or P V", (2, TILE, TILE), "fp32")

    def program(self, core: CubeCore) -> Program:
        buffers = Buffers(0, 0, 0)
        with core.flags_free(QP_FREE, KV_FREE, L0_FREE):
            for _ in range(KV_SLOTS):
                core.cross_set(ROOM, "MTE2")
            core.cross_set(ADDED, "FIX")
            for new, previous, _ in self.tiling.rounds(core.index):
                if new:
                    self.qk(core, new.keys, buffers, new.place)
                    buffers = buffers.after(kv_fills=2 * ceil_div(new.keys, TILE), tiles=ceil_div(new.keys, TILE))
                if previous:
                    self.pv(core, previous.keys, buffers, previous.place)
                    buffers = buffers.after(kv_fills=4 * ceil_div(previous.keys, PV_KEYS), tiles=4)
                yield

    @stage("QK", numbered_by="token")
    def qk(self, core: CubeCore, keys: int, buffers: Buffers, at: Place) -> None:
        """The 576 dimensions are ordered latent, rope, latent, and form two halves. Q is loaded for every block."""
        workspace, tiles, rows = self.workspace, _pieces(keys, TILE), self.workspace.rows
        latent, rope = workspace.latent[at.group, at.kv_slot], workspace.rope[at.group, at.kv_slot]
        kv_turns, l0_turns, q = count(buffers.kv), cycle((0, 1)), self.qp_pairs[buffers.qp_pair, :rows]
        core.cross_wait(GATHERED)
        for i, tile in enumerate(tiles):
            n = tile.stop - tile.start
            c = self.l0c[(buffers.l0c + i) % 2].view(rows, n)
            for half in (0, 1):
                parts = [latent[tile, :HALF_LATENT], rope[tile, :HALF_ROPE]]
                if half:
                    parts = [rope[tile, HALF_ROPE:], latent[tile, HALF_LATENT:]]
                with self.kv_buffer(core, next(kv_turns)) as (k, filled):
                    k = k[:n]
                    core.copy(k[:, : parts[0].shape[1]], parts[0])
                    core.copy(k[:, parts[0].shape[1] :], parts[1])
                    core.sync(filled)
                    if i == 0:
                        self.load_q(core, buffers.qp_pair, half, at)
                    for dims in _pieces(HALF_DIM, QK_STEP):
                        first, last = not half and not dims.start, half and dims.stop == HALF_DIM
                        with self.step(core, next(l0_turns), c, QK_STEP, first, bool(last)) as (a, b):
                            core.copy(a, q[:, half * HALF_DIM :][:, dims])
                            core.copy(b, k[:, dims])
                    if tile is tiles[-1]:
                        core.set(QP_FREE[2 * buffers.qp_pair + half])
                    if half:
                        core.fixpipe(workspace.scores(at, keys)[:, tile], c, unit_flag=3)
        core.cross_set(QK_DONE, "FIX")

    def load_q(self, core: CubeCore, pair: int, half: int, at: Place) -> None:
        q = self.qp_pairs[pair, : self.heads]
        if half:
            core.copy(q[:, HALF_LATENT + ROPE :], self.q[at.token, :, HALF_LATENT:])
        else:
            core.wait(QP_FREE[2 * pair], QP_FREE[2 * pair + 1])
            core.copy(q[:, :HALF_LATENT], self.q[at.token, :, :HALF_LATENT])
            core.copy(q[:, HALF_LATENT : HALF_LATENT + ROPE], self.q_rope[at.token])
        core.sync(QP_FILLED[2 * pair + half])

    @stage("PV", numbered_by="token")
    def pv(self, core: CubeCore, keys: int, buffers: Buffers, at: Place) -> None:
        """Adds P V to the accumulator in GM, in every block."""
        workspace, tiles, rows = self.workspace, _pieces(LATENT, TILE), self.workspace.rows
        kv_turns, l0_turns = count(buffers.kv), cycle((0, 1))
        core.cross_wait(SOFTMAX_DONE)
        for i, columns in enumerate(tiles):
            c = self.l0c[(buffers.l0c + i) % 2].view(rows, TILE)
            for half, part in enumerate(_pieces(keys, PV_KEYS)):
                n, qp = part.stop - part.start, 2 * buffers.qp_pair + half
                p = self.qp_pairs[buffers.qp_pair, :rows, half * HALF_DIM : half * HALF_DIM + n]
                with self.kv_buffer(core, next(kv_turns)) as (v, filled):
                    v = v.view(n, TILE)
                    for piece in _pieces(n, TILE):
                        core.copy(v[piece], workspace.latent[at.group, at.kv_slot, part, columns][piece])
                    core.sync(filled)
                    if i == 0:
                        core.wait(QP_FREE[qp])
                        core.copy(p[: self.heads], workspace.probabilities(at, keys)[: self.heads, part])
                        core.sync(QP_FILLED[qp])
                    for piece in _pieces(n, TILE):
                        first, last = not half and not piece.start, part.start + piece.stop == keys
                        with self.step(core, next(l0_turns), c, piece.stop - piece.start, first, last) as (a, b):
                            core.copy(b, v[piece], transpose=True)
                            core.copy(a, p[:, piece])
                    if columns is tiles[-1]:
                        core.set(QP_FREE[qp])
                    if part.stop == keys:
                        if i == 0:
                            core.cross_wait(RESCALED)
                        core.fixpipe(workspace.accumulator(at)[:, columns], c, unit_flag=3, atomic="add")
        core.cross_set(PV_DONE, "FIX")
        core.cross_set(ADDED, "FIX")
        core.cross_set(ROOM, "MTE2")

    @contextmanager
    def kv_buffer(self, core: CubeCore, turn: int) -> Iterator[tuple[Tile, Flag]]:
        """Waits for the buffer, gives it and its "filled" flag, and afterwards frees it."""
        core.wait(KV_FREE[turn % 3])
        yield self.kv[turn % 3], KV_FILLED[turn % 3]
        core.set(KV_FREE[turn % 3])

    @contextmanager
    def step(
        self, core: CubeCore, half: int, c: Tile, depth: int, first: bool, last: bool
    ) -> Iterator[tuple[Tile, Tile]]:
        """Gives tiles of L0A and L0B to fill, and afterwards multiplies them into c."""
        a, b = self.l0a[half].view(c.shape[0], depth), self.l0b[half].view(c.shape[1], depth)
        core.wait(L0_FREE[half])
        yield a, b
        core.sync(L0_FILLED[half])
        mmad(core, c, a, b, accumulate=not first, unit_flag=3 if last else 2)
        core.set(L0_FREE[half])
