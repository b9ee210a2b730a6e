"""The cube core's program: relu(Q K^T) of each block goes to a slot in GM. Q stays in L1 for a whole tile."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from npusim.lang import CubeCore, Flag, Index, Launch, Program, Tile, ceil_div, round_up, stage

from ..idioms import mmad
from .problem import HEAD_DIM, Problem
from .tiling import BLOCK_KEYS, Part, Tiling
from .workspace import PRODUCTS, SLOTS, Workspace

PIECE = 256  # the rows of Q, or the keys, in one L1 buffer
MMAD = 128  # the rows of Q, and the keys, of one mmad
Q_BUFFERS, K_BUFFERS = 2, 3

K_FREE, Q_FREE, L0_FREE = Flag("MTE1_MTE2", 2, 3, 4), Flag("MTE1_MTE2", 5, 6), Flag("M_MTE1", 3, 4)
L1_FULL, L0_FULL = Flag("MTE2_MTE1", 2), Flag("MTE1_M", 2)


class Piece(NamedTuple):
    """Up to 256 keys of a block: everything that their instructions depend on, except addresses."""

    rows: int  # of Q: tokens x heads
    block_keys: int
    first_key: int  # within the block
    copies: tuple[int, ...]  # the keys in each load
    loads_q: bool
    frees_q: bool
    k_buffer: int
    q_buffer: int  # of the first 256 rows
    half: int  # of L0, for the first mmad


class Cube:
    def __init__(self, problem: Problem, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.workspace, self.heads, self.page_size = tiling, workspace, problem.heads, problem.page_size
        self.pages, dtype = launch.tables["block_table"], problem.dtype
        self.q, self.k = (
            each.reshape(each.size // HEAD_DIM, HEAD_DIM) for each in (launch.tensors["q"], launch.tensors["k_cache"])
        )
        self.l1_q = launch.buffer("L1", "Q", (Q_BUFFERS, PIECE, HEAD_DIM), dtype)
        self.l1_k = launch.buffer("L1", "K", (K_BUFFERS, PIECE, HEAD_DIM), dtype)
        self.l0a = launch.buffer("L0A", "Q", (2, MMAD, HEAD_DIM), dtype)
        self.l0b = launch.buffer("L0B", "K", (2, MMAD, HEAD_DIM), dtype)
        self.l0c = launch.buffer("L0C", "S", (2, MMAD, MMAD), "fp32")

    def program(self, core: CubeCore) -> Program:
        core.scalar_work(accesses=self.tiling.length_reads(core.index))
        blocks = k_buffer = q_buffer = half = 0
        with core.flags_free(K_FREE, Q_FREE, L0_FREE):
            for part in self.tiling.parts(core.index):
                tile = part.tile
                rows, q_row = len(tile.tokens) * self.heads, tile.tokens[0].number * self.heads
                for block in part.blocks:
                    keys, slot = tile.block_keys(block), core.index * SLOTS + blocks % SLOTS
                    core.cross_wait(PRODUCTS)
                    for first in range(0, keys, PIECE):
                        count = min(PIECE, keys - first)
                        copies, k_rows = zip(*self.loads(part, block * BLOCK_KEYS + first, count), strict=True)
                        loads_q = block == part.blocks[0] and first == 0
                        frees_q = block == part.blocks[-1] and first + count == keys
                        piece = Piece(rows, keys, first, copies, loads_q, frees_q, k_buffer, q_buffer, half)
                        self.multiply(core, piece, block, slot, q_row, *k_rows)
                        k_buffer = (k_buffer + 1) % K_BUFFERS
                        half = (half + ceil_div(count, MMAD) * ceil_div(rows, MMAD)) % 2
                    core.cross_set(PRODUCTS, "FIX")
                    blocks += 1
                    yield
                q_buffer = (q_buffer + ceil_div(rows, PIECE)) % Q_BUFFERS
        for _ in range(SLOTS):
            core.cross_wait(PRODUCTS)

    def loads(self, part: Part, first: int, count: int) -> Iterator[tuple[int, int]]:
        """The keys of each load, and its first row in the cache. A load ends after 128 keys, and with its page."""
        end, size = first + count, self.page_size
        edges = sorted({*range(first, end, MMAD), *range(round_up(first, size), end, size), end})
        for start, stop in pairwise(edges):
            yield stop - start, int(self.pages[part.tile.sequence, start // size]) * size + start % size

    @stage("QK", numbered_by="block")
    def multiply(self, core: CubeCore, piece: Piece, block: Index, slot: Index, q_row: Index, *k_rows: Index) -> None:
        l1_k, keys, half = self.l1_k[piece.k_buffer], 0, piece.half
        core.wait(K_FREE[piece.k_buffer])
        for count, row in zip(piece.copies, k_rows, strict=True):
            core.scalar_work(accesses=1)  # the block table
            core.copy(l1_k[keys : keys + count], self.k[row : row + count])
            keys += count
        core.sync(L1_FULL)
        out = self.workspace.products(slot, piece.block_keys)[:, piece.first_key : piece.first_key + keys]
        for first_row in range(0, piece.rows, PIECE):
            buffer, rows = (piece.q_buffer + first_row // PIECE) % Q_BUFFERS, min(PIECE, piece.rows - first_row)
            l1_q = self.l1_q[buffer, : round_up(rows, 16)]
            if piece.loads_q:
                core.wait(Q_FREE[buffer])
                core.copy(l1_q[:rows], self.q[q_row + first_row : q_row + first_row + rows])
                core.sync(L1_FULL)
            for key in range(0, keys, MMAD):
                for row in range(0, rows, MMAD):
                    q, k = l1_q[row : min(row + MMAD, l1_q.shape[0])], l1_k[key : min(key + MMAD, keys)]
                    self.product(core, half, out[first_row + row :, key:], q, k)
                    half = 1 - half
            if piece.frees_q:
                core.set(Q_FREE[buffer])
        core.set(K_FREE[piece.k_buffer])

    def product(self, core: CubeCore, half: int, out: Tile, q: Tile, k: Tile) -> None:
        """One mmad, to the top left of `out`. The unit flag lets the fixpipe follow it without a flag."""
        rows, keys = q.shape[0], k.shape[0]
        a, b, c = self.l0a[half].view(*q.shape), self.l0b[half].view(*k.shape), self.l0c[half].view(rows, keys)
        core.wait(L0_FREE[half])
        core.copy(a, q)
        core.copy(b, k)
        core.sync(L0_FULL)
        mmad(core, c, a, b, unit_flag=3)
        core.set(L0_FREE[half])
        core.fixpipe(out[:rows, :keys], c, relu=True, unit_flag=3)
