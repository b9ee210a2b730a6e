"""The cube core's program: one step's products of Q K^T alternate with those of P V, `prelaunch` steps behind."""

from collections.abc import Callable, Sequence
from itertools import accumulate, cycle
from typing import NamedTuple

from npusim.lang import CubeCore, Flag, Index, Launch, Program, Ring, TaskQueue, Tile, ceil_div, stage

from ...idioms import mmad
from ...paging import PAGE_KEYS
from .fifos import Fifos
from .tiling import Block, Step, Tiling

# Each flag has an id for each half of a double buffer. L0A and L0B share a flag, and the unit flag guards L0C.
K_FREE, P_FREE, V_FREE = Flag("MTE1_MTE2", 0, 1), Flag("MTE1_MTE2", 2, 3), Flag("MTE1_MTE2", 4, 5)
L0_FREE = Flag("M_MTE1", 0, 1)


class Product(NamedTuple):
    """Product i of a step, and the half of each double buffer that it uses."""

    rows: int
    step: Step
    i: int
    l1: int
    l0: int
    l0c: int


class Place(NamedTuple):
    """A product's step number, its slot in the rings, its KV head, and its first key's row in a page or tensor."""

    t: Index
    group: Index
    slot: Index
    head: Index
    row: Index


class Cube:
    def __init__(self, tiling: Tiling, launch: Launch, fifos: Fifos, blocks: TaskQueue[Block]) -> None:
        self.tiling, self.launch, self.fifos, self.blocks = tiling, launch, fifos, blocks
        self.dense, self.first_keys = tiling.problem.kv_layout == "separate", [0, *accumulate(tiling.problem.kv_lens)]
        dtype, rows, keys = tiling.problem.dtype, tiling.schedule.tile_q, tiling.schedule.cube_kv
        self.dim = dim = tiling.problem.head_dim
        width = max(dim, keys)
        self.l1_q = launch.buffer("L1", "Q", (rows, dim), dtype)
        self.l1_k = Ring(launch.buffer("L1", "K", (2, keys, dim), dtype), "MTE2", "MTE1", K_FREE.ids[0])
        self.l1_p = Ring(launch.buffer("L1", "P", (2, rows, keys), dtype), "MTE2", "MTE1", P_FREE.ids[0])
        self.l1_v = Ring(launch.buffer("L1", "V", (2, keys, dim), dtype), "MTE2", "MTE1", V_FREE.ids[0])
        self.l0a = Ring(launch.buffer("L0A", "Q or P", (2, rows, width), dtype), "MTE1", "M", L0_FREE.ids[0])
        self.l0b = launch.buffer("L0B", "K or V", (2, keys, dim), dtype)
        self.l0c = launch.buffer("L0C", "S or O", (2, rows, width), "fp32")

    def program(self, core: CubeCore) -> Program:
        while block := (yield from self.blocks.next(core)):
            with core.flags_free(K_FREE, P_FREE, V_FREE, L0_FREE):
                self.load_q(core, block.rows, block.token, block.head)
                yield from self.products(core, block)
            self.fifos.scores.drain(core, block)
            self.fifos.partial_out.drain(core, block)
            core.barrier("ALL")

    def products(self, core: CubeCore, block: Block) -> Program:
        schedule, group, rows, steps = self.tiling.schedule, core.index, block.rows, block.steps
        k_half, v_half, l0_half, l0c_half = (cycle((0, 1)) for _ in range(4))

        def issue(multiply: Callable[..., None], t: int, i: int, l1: int, l0c: int) -> None:
            """Issues product i of step t."""
            row, pages = self.locate(block.sequence, block.first_key + t * schedule.tile_kv + i * schedule.cube_kv)
            at = Place(t, group, t % schedule.fifo_depth, block.kv_head, row)
            multiply(core, Product(rows, steps[t], i, l1, next(l0_half), l0c), at, *pages)

        for t in range(len(steps) + schedule.prelaunch):
            late = t - schedule.prelaunch
            qk_products = ceil_div(steps[t].keys, schedule.cube_kv) if t < len(steps) else 0
            pv_products = ceil_div(steps[late].keys, schedule.cube_kv) if late >= 0 else 0
            # P V holds its half of L0C for the whole step, which leaves Q K^T only the other.
            out_half = next(l0c_half) if pv_products else None
            for i in range(max(qk_products, pv_products)):
                if i < qk_products:
                    issue(self.qk, t, i, next(k_half), next(l0c_half) if out_half is None else 1 - out_half)
                if i < pv_products and out_half is not None:
                    issue(self.pv, late, i, next(v_half), out_half)
            if qk_products and pv_products:
                next(l0c_half)
            yield

    def locate(self, sequence: int, key: int) -> tuple[int, list[int]]:
        """The row of a product's first key, and the product's pages. Dense K and V have no pages."""
        if self.dense:
            return self.first_keys[sequence] + key, []
        page, row = divmod(key, PAGE_KEYS)
        table = self.launch.tables["block_table"][sequence]
        return row, table[page : page + ceil_div(self.tiling.schedule.cube_kv, PAGE_KEYS)].tolist()

    @stage("QK")
    def load_q(self, core: CubeCore, rows: int, token: Index, head: Index) -> None:
        """The flag that follows the first K covers this load too."""
        core.copy(self.l1_q[:rows], self.launch.tensors["q"][token : token + rows, head])

    @stage("QK", numbered_by="t")
    def qk(self, core: CubeCore, product: Product, at: Place, *pages: Index) -> None:
        """One product of a step's scores. Q moves to L0A every time."""
        (rows, step, i, *_), fifo = product, self.fifos.scores
        keys, *later = self.tiling.product_keys(step)[i:]
        scores = self.l0c[product.l0c].view(rows, keys)
        with self.l1_k.filling(core, product.l1) as k:
            self.fetch(core, k[:keys], "k", at, pages)
        with self.l1_k.draining(core, product.l1) as k:
            a, b = self.to_l0(core, product.l0, self.l1_q[:rows], k[:keys], transpose=False)
        with self.l0a.draining(core, product.l0):
            mmad(core, scores, a, b, unit_flag=3)
        if i == 0:
            fifo.reclaim(core, step)
        core.fixpipe(fifo.slots[at.group, at.slot, i, :rows, :keys], scores, unit_flag=3)
        if not later:
            fifo.publish(core, "FIX")

    @stage("PV", numbered_by="t")
    def pv(self, core: CubeCore, product: Product, at: Place, *pages: Index) -> None:
        """One product of a step's partial output. The load of V is issued before the wait for softmax."""
        (rows, step, i, *_), source, sink = product, self.fifos.probabilities, self.fifos.partial_out
        keys, *later = self.tiling.product_keys(step)[i:]
        out = self.l0c[product.l0c].view(rows, self.dim)
        with self.l1_v.filling(core, product.l1) as v:
            self.fetch(core, v[:keys], "v", at, pages)
        if i == 0:
            source.receive(core)
        with self.l1_p.filling(core, product.l1) as p:
            core.copy(p[:rows, :keys], source.slots[at.group, at.slot, i, :rows, :keys])
        if not later:
            source.release(core, step)
        with self.l1_v.draining(core, product.l1) as v, self.l1_p.draining(core, product.l1) as p:
            a, b = self.to_l0(core, product.l0, p[:rows, :keys], v[:keys], transpose=True)
        with self.l0a.draining(core, product.l0):
            mmad(core, out, a, b, accumulate=i > 0, unit_flag=2 if later else 3)
        if not later:
            sink.reclaim(core, step)
            core.fixpipe(sink.slots[at.group, at.slot, :rows], out, unit_flag=3)
            sink.publish(core, "FIX")

    def fetch(self, core: CubeCore, tile: Tile, pool: str, at: Place, pages: Sequence[Index]) -> None:
        """Brings a product's K or V into L1: with one copy if they are dense, and otherwise one page at a time."""
        if self.dense:
            core.copy(tile, self.launch.tensors[pool][at.row : at.row + tile.shape[0], at.head])
            return
        for page, first in zip(pages, range(0, tile.shape[0], PAGE_KEYS), strict=False):
            keys = min(PAGE_KEYS, tile.shape[0] - first)
            core.scalar_work(accesses=1)  # its entry in the block table
            core.copy(tile[first : first + keys], self.launch.tensors[pool][page, at.row : at.row + keys, at.head])

    def to_l0(self, core: CubeCore, half: int, left: Tile, right: Tile, transpose: bool) -> tuple[Tile, Tile]:
        with self.l0a.filling(core, half) as l0a:
            a, b = l0a.view(*left.shape), self.l0b[half].view(*(right.shape[::-1] if transpose else right.shape))
            core.copy(a, left)
            core.copy(b, right, transpose=transpose)
        return a, b
