"""The cube core: the products of Q K^T for one step alternate with those of P V, `prelaunch` steps behind.

Flag ids, for the half p of a double buffer. The unit flag guards L0C.

    MTE1_MTE2, MTE2_MTE1   L1 K: p   L1 P: 2 + p   L1 V: 4 + p
    M_MTE1, MTE1_M         L0A and L0B together: p
"""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from npusim.lang import CubeCore, Index, Launch, Program, Ring, TaskQueue, Tile, ceil_div, stage

from ...idioms import mmad
from ...paging import PAGE_KEYS
from .fifos import Fifos
from .tiling import Block, Step, Tiling


class Halves(NamedTuple):
    """The half of each double buffer that a product uses."""

    l1: int
    l0: int
    l0c: int


class Cube:
    def __init__(self, tiling: Tiling, launch: Launch, fifos: Fifos, blocks: TaskQueue[Block]) -> None:
        self.tiling, self.launch, self.fifos, self.blocks = tiling, launch, fifos, blocks
        self.schedule = tiling.schedule
        dtype, rows, keys = tiling.problem.dtype, self.schedule.tile_q, self.schedule.cube_kv
        self.dim = dim = tiling.problem.head_dim
        self.l1_q = launch.buffer("L1", "Q", (rows, dim), dtype)
        self.l1_k = Ring(launch.buffer("L1", "K", (2, keys, dim), dtype), "MTE2", "MTE1", first_id=0)
        self.l1_p = Ring(launch.buffer("L1", "P", (2, rows, keys), dtype), "MTE2", "MTE1", first_id=2)
        self.l1_v = Ring(launch.buffer("L1", "V", (2, keys, dim), dtype), "MTE2", "MTE1", first_id=4)
        self.l0a = Ring(launch.buffer("L0A", "Q or P", (2, rows, max(dim, keys)), dtype), "MTE1", "M")
        self.l0b = launch.buffer("L0B", "K or V", (2, keys, dim), dtype)
        self.l0c = launch.buffer("L0C", "S or O", (2, rows, max(dim, keys)), "fp32")

    def program(self, core: CubeCore) -> Program:
        while block := (yield from self.blocks.next(core)):
            with core.flags_free(MTE1_MTE2=range(6), M_MTE1=range(2)):
                self.load_q(core, block.rows, block.token, block.head)
                yield from self.products(core, block)
            self.fifos.scores.drain(core, block)
            self.fifos.partial_out.drain(core, block)
            core.barrier("ALL")

    def products(self, core: CubeCore, block: Block) -> Program:
        schedule, group, rows, steps = self.schedule, core.index, block.rows, block.steps
        table = self.launch.tables["block_table"][block.sequence].tolist()
        k_half, v_half, l0_half, l0c_half = (cycle((0, 1)) for _ in range(4))

        def place(t: int, i: int) -> tuple[int, ...]:
            """The Index arguments of product i of step t."""
            page, row = divmod(t * schedule.tile_kv + i * schedule.cube_kv, PAGE_KEYS)
            pages = table[page : page + ceil_div(schedule.cube_kv, PAGE_KEYS)]
            return t, group, t % schedule.fifo_depth, block.kv_head, row, *pages

        for t in range(len(steps) + schedule.prelaunch):
            late = t - schedule.prelaunch
            qk_products = ceil_div(steps[t].keys, schedule.cube_kv) if t < len(steps) else 0
            pv_products = ceil_div(steps[late].keys, schedule.cube_kv) if late >= 0 else 0
            # P V holds its half of L0C for the whole step, which leaves Q K^T only the other.
            out_half = next(l0c_half) if pv_products else None
            for i in range(max(qk_products, pv_products)):
                if i < qk_products:
                    scores_half = next(l0c_half) if out_half is None else 1 - out_half
                    self.qk(core, rows, steps[t], i, Halves(next(k_half), next(l0_half), scores_half), *place(t, i))
                if i < pv_products and out_half is not None:
                    self.pv(core, rows, steps[late], i, Halves(next(v_half), next(l0_half), out_half), *place(late, i))
            if qk_products and pv_products:
                next(l0c_half)
            yield

    @stage("QK")
    def load_q(self, core: CubeCore, rows: int, token: Index, head: Index) -> None:
        """The flag that follows the first K covers this load too."""
        core.copy(self.l1_q[:rows], self.launch.tensors["q"][token : token + rows, head])

    @stage("QK", numbered_by="t")
    def qk(
        self,
        core: CubeCore,
        rows: int,
        step: Step,
        i: int,
        halves: Halves,
        t: Index,
        group: Index,
        slot: Index,
        head: Index,
        row: Index,
        *pages: Index,
    ) -> None:
        """Product i of a step's scores. Q moves to L0A every time."""
        fifo, product_keys = self.fifos.scores, self.tiling.product_keys(step)
        keys = product_keys[i]
        scores = self.l0c[halves.l0c].view(rows, keys)
        with self.l1_k.filling(core, halves.l1) as k:
            self.fetch(core, k[:keys], "k", head, row, pages)
        with self.l1_k.draining(core, halves.l1) as k:
            a, b = self.to_l0(core, halves.l0, self.l1_q[:rows], k[:keys], transpose=False)
        with self.l0a.draining(core, halves.l0):
            mmad(core, scores, a, b, unit_flag=3)
        if i == 0:
            fifo.reclaim(core, step)
        core.fixpipe(fifo.slots[group, slot, i, :rows, :keys], scores, unit_flag=3)
        if i == len(product_keys) - 1:
            fifo.publish(core, "FIX")

    @stage("PV", numbered_by="t")
    def pv(
        self,
        core: CubeCore,
        rows: int,
        step: Step,
        i: int,
        halves: Halves,
        t: Index,
        group: Index,
        slot: Index,
        head: Index,
        row: Index,
        *pages: Index,
    ) -> None:
        """Product i of a step's partial output. V is on its way before softmax is awaited."""
        source, sink, product_keys = self.fifos.probabilities, self.fifos.partial_out, self.tiling.product_keys(step)
        keys, last = product_keys[i], i == len(product_keys) - 1
        out = self.l0c[halves.l0c].view(rows, self.dim)
        with self.l1_v.filling(core, halves.l1) as v:
            self.fetch(core, v[:keys], "v", head, row, pages)
        if i == 0:
            source.receive(core)
        with self.l1_p.filling(core, halves.l1) as p:
            core.copy(p[:rows, :keys], source.slots[group, slot, i, :rows, :keys])
        if last:
            source.release(core, step)
        with self.l1_v.draining(core, halves.l1) as v, self.l1_p.draining(core, halves.l1) as p:
            a, b = self.to_l0(core, halves.l0, p[:rows, :keys], v[:keys], transpose=True)
        with self.l0a.draining(core, halves.l0):
            mmad(core, out, a, b, accumulate=i > 0, unit_flag=3 if last else 2)
        if last:
            sink.reclaim(core, step)
            core.fixpipe(sink.slots[group, slot, :rows], out, unit_flag=3)
            sink.publish(core, "FIX")

    def fetch(self, core: CubeCore, tile: Tile, pool: str, head: Index, row: Index, pages: Sequence[Index]) -> None:
        """Brings a product's K or V into L1, one page at a time."""
        for page, first in zip(pages, range(0, tile.shape[0], PAGE_KEYS), strict=False):
            keys = min(PAGE_KEYS, tile.shape[0] - first)
            core.scalar_work(accesses=1)  # its entry in the block table
            core.copy(tile[first : first + keys], self.launch.tensors[pool][page, row : row + keys, head])

    def to_l0(self, core: CubeCore, half: int, left: Tile, right: Tile, transpose: bool) -> tuple[Tile, Tile]:
        with self.l0a.filling(core, half) as l0a:
            a, b = l0a.view(*left.shape), self.l0b[half].view(*(right.shape[::-1] if transpose else right.shape))
            core.copy(a, left)
            core.copy(b, right, transpose=transpose)
        return a, b
