"""A quantised cache. The cube multiplies neither fp8 nor mixed types, so the vector cores widen each block for it.

One widens K and the other V, into slots in GM, a block ahead of QK. Both types fit 16 bits exactly, and the scales
are folded into those of the scores and of O. The flag ids are 4 and 5, from MTE2 to V and from V to MTE3.
"""

from collections.abc import Sequence
from itertools import cycle

from npusim.lang import Core, CubeCore, Index, Launch, Ring, Tile, VectorCore, round_up, stage

from .buffers import WIDEN_STEP, VectorBuffers
from .layouts import POOLS, Layout, Pool
from .tiling import KV_WIDENED, Form, Piece, Task, Tiling

FLAG_IDS = (4, 5)
_ALL_BUT_BIT_14 = ~(1 << 14)


class Widener:
    """The cube's Source of K and V. A slot is free again once its block has been rescaled."""

    table_reads = 0

    def __init__(self, tiling: Tiling, launch: Launch, layout: Layout, ub: VectorBuffers) -> None:
        self.problem, self.layout, self.ub = tiling.problem, layout, ub
        self.stored, self.widened = (
            Ring(ub.stored, "MTE2", "V", FLAG_IDS[0]),
            Ring(ub.widened, "V", "MTE3", FLAG_IDS[0]),
        )
        self.depth = tiling.schedule.prelaunch + 2
        slots = (launch.chip.cube_cores * self.depth, max(tiling.tile_kv, tiling.tile_q))
        self.slots = {
            pool: launch.workspace(f"{pool}_widened", (*slots, layout.dims[pool]), self.problem.dtype) for pool in POOLS
        }

    def slot(self, group: int, block: int) -> int:
        return group * self.depth + block % self.depth

    def places(self, pool: Pool, task: Task, group: int) -> list[Sequence[int]]:
        return [[self.slot(group, block)] for block in range(len(task.blocks))]

    def await_block(self, core: Core) -> None:
        core.cross_wait(KV_WIDENED)

    def fetch(
        self, core: CubeCore, tile: Tile, pool: Pool, form: Form, piece: Piece, head: Index, pages: Sequence[Index]
    ) -> None:
        core.copy(tile[: piece.keys], self.slots[pool][pages[0], piece.column : piece.column + piece.keys])

    @stage("widen")
    def prepare(self, core: VectorCore) -> None:
        if self.problem.kv_dtype == "fp8":
            core.duplicate(self.ub.bits, _ALL_BUT_BIT_14)
            core.barrier("V")

    @stage("widen", numbered_by="block")
    def widen(
        self, core: VectorCore, pool: Pool, form: Form, block: Index, slot: Index, head: Index, *pages: Index
    ) -> None:
        """Piece i + 1 is loaded while piece i is widened, a few rows at a time."""
        dim, pieces, halves = self.layout.dims[pool], form.pieces, cycle((0, 1))
        pitch = round_up(dim, 32)  # so that all types have the same rows, and each instruction is one run
        step = WIDEN_STEP // pitch

        def load(piece: Piece) -> None:
            core.scalar_work(accesses=self.layout.table_reads)
            with self.stored.filling(core, piece.parity) as half:
                tile = half.view(piece.keys, dim, dtype=self.problem.kv_dtype)
                self.layout.fetch(core, tile, pool, form, piece, head, pages)

        load(pieces[0])
        for i, piece in enumerate(pieces):
            if i + 1 < len(pieces):
                load(pieces[i + 1])
            with self.stored.draining(core, piece.parity) as stored:
                for first in range(0, piece.keys, step):
                    rows, half, column = min(step, piece.keys - first), next(halves), piece.column + first
                    with self.widened.filling(core, half) as out:
                        self.convert(core, out.view(rows, pitch), stored.view(piece.keys, pitch)[first : first + rows])
                    with self.widened.draining(core, half) as out:
                        core.copy(self.slots[pool][slot, column : column + rows], out.view(rows, pitch)[:, :dim])
        core.cross_set(KV_WIDENED, "MTE3")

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
