"""The cube core's program: QK for one item, and then PV for the item that is `depth` - 1 behind."""

from collections.abc import Sequence
from itertools import count
from math import lcm
from typing import Literal, NamedTuple

from npusim.lang import CubeCore, Deal, Index, Program, Tile, ceil_div, stage

from ..layouts import POOLS, Layout, Pool
from .buffers import Buffers, Slot
from .tiling import TILE, Rows, Tiling


class Item(NamedTuple):
    """All that the instructions of an item's stage depend on. The turns choose the slots."""

    columns: int  # the task's rows, with padding
    keys: int
    turn: int
    mmad_turn: int  # counts QK and PV alike, and goes on from task to task


class Cube:
    def __init__(self, tiling: Tiling, deal: Deal, depth: int, buffers: Buffers, layout: Layout) -> None:
        self.tiling, self.deal, self.depth, self.buffers, self.layout = tiling, deal, depth, buffers, layout
        self.problem = tiling.problem

    def program(self, core: CubeCore) -> Program:
        buffers, mmads = self.buffers, count()
        period, mmad_period = lcm(2, self.depth), lcm(2, len(buffers.c.ids))  # after these, the slots repeat
        for turn, task in enumerate(map(self.tiling.task, self.deal.tasks_of(core.index))):
            q, columns, blocks = buffers.q.at(turn), 2 * task.rows.half, task.blocks
            k_pages, v_pages = (self.layout.pages(pool, task.sequence, task.kv_head) for pool in POOLS)
            self.load_q(core, q, task.rows, task.token, task.head)
            for j in range(blocks + self.depth - 1):
                if j < blocks:
                    item = Item(columns, task.keys_of(j), j % period, next(mmads) % mmad_period)
                    page, row = divmod(j * TILE, self.problem.page_keys)
                    pages = slice(page, page + ceil_div(row + item.keys, self.problem.page_keys))
                    self.qk(
                        core, item, q, j == 0, j == blocks - 1, row, j, task.kv_head, *k_pages[pages], *v_pages[pages]
                    )
                if (late := j - (self.depth - 1)) >= 0:
                    self.pv(core, Item(columns, task.keys_of(late), late % period, next(mmads) % mmad_period), late)
                yield
        for flag in (*buffers.scores.ids, *buffers.item_out.ids):
            core.cross_wait(flag, "FIX")

    @stage("load Q")
    def load_q(self, core: CubeCore, q: Slot, rows: Rows, token: Index, head: Index) -> None:
        source = self.layout.q[token : token + rows.tokens, head : head + rows.heads]
        with core.locked("MTE2", q.id):
            core.copy(q.tile[: rows.total].reshape(*source.shape), source)

    @stage("QK", numbered_by="block")
    def qk(
        self,
        core: CubeCore,
        item: Item,
        q: Slot,
        first: bool,
        last: bool,
        row: int,
        block: Index,
        head: Index,
        *pages: Index,
    ) -> None:
        """`row` is where the block starts in its first page. `pages` has the pages of K, and then those of V."""
        buffers, dim = self.buffers, self.problem.head_dim
        k, a, b = buffers.k.at(item.turn), buffers.a.at(item.mmad_turn), buffers.b.at(item.mmad_turn)
        self.fetch(core, "k", k, item.keys, row, head, pages[: len(pages) // 2])
        self.fetch(core, "v", buffers.v.at(item.turn), item.keys, row, head, pages[len(pages) // 2 :])
        in_a, in_b = a.tile.view(item.keys, dim), b.tile.view(item.columns, dim)
        if first:
            core.lock("MTE1", q.id)
        with core.locked("MTE1", a.id):
            core.copy(in_b, q.tile[: item.columns])
            with core.locked("MTE1", k.id):
                core.copy(in_a, k.tile[: item.keys])
            if last:
                core.unlock("MTE1", q.id)
        self.multiply(core, item, in_a, in_b, buffers.scores.at(item.turn), "columns")

    @stage("PV", numbered_by="block")
    def pv(self, core: CubeCore, item: Item, block: Index) -> None:
        buffers = self.buffers
        p, v = buffers.p.at(item.turn), buffers.v.at(item.turn)
        a, b = buffers.a.at(item.mmad_turn), buffers.b.at(item.mmad_turn)
        in_a, in_b = a.tile.view(item.columns, item.keys), b.tile.view(self.problem.value_dim, item.keys)
        core.cross_wait(p.id, "MTE1")
        with core.locked("MTE1", a.id):
            core.copy(in_a, p.tile[: item.keys, : item.columns], transpose=True)
            with core.locked("MTE1", v.id):
                core.copy(in_b, v.tile[: item.keys], transpose=True)
        self.multiply(core, item, in_a, in_b, buffers.item_out.at(item.turn), "rows")

    def fetch(
        self, core: CubeCore, pool: Pool, slot: Slot, keys: int, row: int, head: Index, pages: Sequence[Index]
    ) -> None:
        """One copy for each page that the block touches."""
        if self.problem.kv_layout == "paged":
            core.scalar_work(accesses=len(pages))
        with core.locked("MTE2", slot.id):
            done = 0
            for page in pages:
                taken = min(keys - done, self.problem.page_keys - row)
                core.copy(slot.tile[done : done + taken], self.layout.rows(pool, page, row, taken, head))
                done, row = done + taken, 0

    def multiply(
        self, core: CubeCore, item: Item, a: Tile, b: Tile, ub: Slot, split_by: Literal["rows", "columns"]
    ) -> None:
        """Each vector core gets the half of the product that belongs to its queries."""
        c, m, n = self.buffers.c.at(item.mmad_turn), a.shape[0], b.shape[0]
        with core.locked("M", self.buffers.a.at(item.mmad_turn).id, c.id):
            core.mmad(c.tile.view(m, n), a, b)
        with core.locked("FIX", c.id):
            core.cross_wait(ub.id, "FIX")
            half = ub.tile[: m // 2, :n] if split_by == "rows" else ub.tile[:m, : n // 2]
            core.fixpipe_split(half, c.tile.view(m, n), split_by)
            core.cross_set(ub.id, "FIX")
