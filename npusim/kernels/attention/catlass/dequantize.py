"""Dequantizes the cache on the vector cores, because an A2's cube multiplies neither fp8 nor mixed types.

One vector core converts K and the other V, into slots in GM, one block ahead of QK. Both int8 and fp8 fit 16 bits
exactly. Their scales are applied later, to the scores and to O.
"""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from npusim.lang import CubeCore, Index, Launch, Ring, Tile, VectorCore, round_up, stage

from ..layouts import POOLS, Pool
from .buffers import DEQUANTIZE_STEP, DEQUANTIZED_FREE, QUANTIZED_FREE, VectorBuffers
from .cache import Cache, KvBlock
from .tiling import KV_DEQUANTIZED, BlockShape, Piece, Task, Tiling

_ALL_BUT_BIT_14 = ~(1 << 14)


class Target(NamedTuple):
    """A block's number within its task, the slot that it is written to, and its KV head."""

    block: Index
    slot: Index
    head: Index


class Dequantizer:
    """The cube reads K and V from it as from a Cache. A slot is free again once its block has been rescaled."""

    table_reads = 0

    def __init__(self, tiling: Tiling, launch: Launch, cache: Cache, ub: VectorBuffers) -> None:
        self.problem, self.cache, self.ub, self.dims = tiling.problem, cache, ub, cache.layout.dims
        self.loaded = Ring(ub.quantized, "MTE2", "V", QUANTIZED_FREE.ids[0])
        self.converted = Ring(ub.dequantized, "V", "MTE3", DEQUANTIZED_FREE.ids[0])
        self.depth, dtype = tiling.schedule.prelaunch + 2, self.problem.dtype
        slots = (launch.chip.cube_cores * self.depth, max(tiling.tile_kv, tiling.tile_q))
        self.slots = {pool: launch.workspace(f"{pool}_widened", (*slots, self.dims[pool]), dtype) for pool in POOLS}

    def slot(self, group: int, block: int) -> int:
        return group * self.depth + block % self.depth

    def pages(self, pool: Pool, task: Task, group: int) -> list[Sequence[int]]:
        """Each block has one page, which is its slot."""
        return [[self.slot(group, block)] for block in range(len(task.blocks))]

    def await_block(self, core: CubeCore) -> None:
        core.cross_wait(KV_DEQUANTIZED)

    def fetch(self, core: CubeCore, tile: Tile, kv: KvBlock, piece: Piece) -> None:
        core.copy(tile[: piece.keys], self.slots[kv.pool][kv.pages[0], piece.column : piece.column + piece.keys])

    @stage("widen")
    def prepare(self, core: VectorCore) -> None:
        if self.problem.kv_dtype == "fp8":
            core.duplicate(self.ub.bits, _ALL_BUT_BIT_14)
            core.barrier("V")

    @stage("widen", numbered_by="block")
    def dequantize(self, core: VectorCore, pool: Pool, shape: BlockShape, at: Target, *pages: Index) -> None:
        """Piece i + 1 is loaded while piece i is converted, a few rows at a time."""
        dim, pieces, halves = self.dims[pool], shape.pieces, cycle((0, 1))
        pitch = round_up(dim, 32)  # rows are then aligned in every type, so each instruction covers contiguous data
        step = DEQUANTIZE_STEP // pitch

        def load(piece: Piece) -> None:
            core.scalar_work(accesses=self.cache.table_reads)
            with self.loaded.filling(core, piece.parity) as half:
                tile = half.view(piece.keys, dim, dtype=self.problem.kv_dtype)
                self.cache.fetch(core, tile, KvBlock(pool, shape, at.head, pages), piece)

        load(pieces[0])
        for i, piece in enumerate(pieces):
            if i + 1 < len(pieces):
                load(pieces[i + 1])
            with self.loaded.draining(core, piece.parity) as stored:
                for first in range(0, piece.keys, step):
                    rows, half, column = min(step, piece.keys - first), next(halves), piece.column + first
                    with self.converted.filling(core, half) as out:
                        self.convert(core, out.view(rows, pitch), stored.view(piece.keys, pitch)[first : first + rows])
                    with self.converted.draining(core, half) as out:
                        core.copy(self.slots[pool][at.slot, column : column + rows], out.view(rows, pitch)[:, :dim])
        core.cross_set(KV_DEQUANTIZED, "MTE3")

    def convert(self, core: VectorCore, out: Tile, stored: Tile) -> None:
        half, bits = out.view(*out.shape, dtype="fp16"), out.view(*out.shape, dtype="int16")
        with core.chained():
            core.cast(half, stored)
            if self.problem.kv_dtype == "fp8":
                # The byte seeeemmm, sign-extended and shifted, is sseeeemmm0000000. Without the second s that is
                # an fp16 whose exponent has a bias of 15 where E4M3's has 7.
                core.cast(bits, half)
                core.shift_left(bits, bits, 7)
                core.bit_and(bits, bits, self.ub.bits.view(*out.shape))
                core.muls(half, half, 2.0 ** (15 - 7))
            if out.dtype == "bf16":
                wide = self.ub.via_fp32.view(*out.shape)
                core.cast(wide, half)
                core.cast(out, wide)
