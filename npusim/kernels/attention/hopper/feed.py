"""The producer: it keeps rings of K and V tiles in shared memory filled."""

from collections.abc import Sequence
from copy import copy

from npusim.lang import Index, Tile, stage
from npusim.lang.gpu import Cta, GpuLaunch, Mbarrier

from ..layouts import Layout, Pool
from . import fp4
from .plan import Item, KeyTile, Plan

STAGES = 2


class Cache:
    """Where K or V is in GM. TMA moves a tile in one copy, or in one for each page that it touches."""

    def __init__(self, plan: Plan, layout: Layout, pool: Pool) -> None:
        self.layout, self.pool, self.dim = layout, pool, layout.dims[pool]
        self.page_keys = plan.problem.page_size if plan.problem.kv_layout == "paged" else 0

    def pages(self, item: Item) -> Sequence[int]:
        return self.layout.pages(self.pool, item.sequence, item.kv_head)

    def place(self, pages: Sequence[int], tile: KeyTile) -> tuple[int, Sequence[int]]:
        """The tile's first row within its first page, and its pages."""
        if not self.page_keys:
            return 0, (pages[0] + tile.key,)
        page, row = divmod(tile.key, self.page_keys)
        return row, pages[page : (tile.key + tile.keys - 1) // self.page_keys + 1]

    def fetch(self, core: Cta, dst: Tile, row: int, head: Index, pages: Sequence[Index], tma: bool = True) -> None:
        done, keys = 0, dst.shape[0]
        for page in pages:
            count = min(keys - done, self.page_keys - row) if self.page_keys else keys
            core.copies.copy(dst[done : done + count], self.layout.rows(self.pool, page, row, count, head), tma=tma)
            done, row = done + count, 0


class Feed(Cache):
    """A stage is free once all its readers have released it.

    A cache of another type than Q's, and V for an fp8 matmul, are loaded into a scratch tile first. The producer's
    warpgroup dequantizes or transposes them from there. XQA's readers dequantize an 8-bit cache themselves.
    """

    def __init__(self, plan: Plan, launch: GpuLaunch, layout: Layout, pool: Pool, readers: Sequence[str]) -> None:
        super().__init__(plan, layout, pool)
        problem, name = plan.problem, pool.upper()
        shape = (plan.tile_kv, plan.dim if pool == "k" else plan.value_dim)
        self.narrow = plan.style == "xqa" and problem.quantized and problem.kv_dtype != "fp4"
        staged = str(problem.kv_dtype if self.narrow else problem.dtype)
        self.stages = [launch.buffer("SMEM", f"{pool}{slot}", shape, staged) for slot in range(STAGES)]
        self.scratch: list[Tile] = []
        self.scales: list[Tile] = []
        if (problem.quantized and not self.narrow) or (pool == "v" and problem.dtype == "fp8"):
            two_fit = plan.style == "xqa" and (plan.rows < 32 or plan.dim < 256)
            slots = range(STAGES if two_fit else 1)
            dtype = str(problem.kv_dtype)
            if dtype == "fp4":
                shape, dtype, blocks = (plan.tile_kv, self.dim // 2), "int8", (plan.tile_kv, self.dim // fp4.BLOCK)
                self.scales = [launch.buffer("SMEM", f"{pool}_scales{i}", blocks, "fp8") for i in slots]
                self.scales_in_gm = Cache(plan, copy(layout), pool)  # they are paged as the values are
                self.scales_in_gm.layout.pools = {pool: launch.tensors[f"{pool}_block_scales"]}
            self.scratch = [launch.buffer("SMEM", f"{pool}_scratch{i}", shape, dtype) for i in slots]
            self.loaded = [Mbarrier(f"{name} scratch full {i}", ["COPY"], ["PRODUCER"]) for i in slots]
            self.drained = [Mbarrier(f"{name} scratch empty {i}", ["PRODUCER"], ["COPY"], open=True) for i in slots]
        filler = ["PRODUCER" if self.scratch else "COPY"]
        self.full = [Mbarrier(f"{name} full {slot}", filler, readers) for slot in range(STAGES)]
        self.empty = [Mbarrier(f"{name} empty {slot}", readers, filler, open=True) for slot in range(STAGES)]

    def tile(self, slot: int, keys: int) -> Tile:
        return self.stages[slot][:keys, : self.dim]

    def load(self, core: Cta, item: Item, pages: Sequence[int], tile: KeyTile, slot: int) -> None:
        row, touched = self.place(pages, tile)
        self._load(core, slot, tile.keys, row, item.kv_head, *touched)

    @stage("load")
    def _load(self, core: Cta, slot: int, keys: int, row: int, head: Index, *pages: Index) -> None:
        copies, producer, tile = core.copies, core.producer, self.tile(slot, keys)
        if not self.scratch:
            copies.wait(self.empty[slot])
            self.fetch(core, tile, row, head, pages)
            copies.arrive(self.full[slot])
            return
        i = slot % len(self.scratch)
        stored = self.scratch[i][:keys] if self.scales else self.scratch[i][:keys, : self.dim]
        copies.wait(self.drained[i])
        self.fetch(core, stored, row, head, pages)
        if self.scales:
            self.scales_in_gm.fetch(core, self.scales[i][:keys], row, head, pages)
        copies.arrive(self.loaded[i])
        producer.wait(self.loaded[i])
        producer.wait(self.empty[slot])
        if self.scales:
            producer.widen_fp4(tile, stored, self.scales[i][:keys])
        else:
            (producer.transpose if stored.dtype == tile.dtype else producer.convert)(tile, stored)
        producer.arrive(self.full[slot])
        producer.arrive(self.drained[i])
