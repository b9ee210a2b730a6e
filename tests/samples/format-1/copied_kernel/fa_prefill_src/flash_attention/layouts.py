"""A layout says which tensors hold Q, K and V, and where in them a key lives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Literal, Protocol

import numpy as np

from npusim.lang import Array, Core, CubeCore, Index, Input, Launch, Tile, VectorCore, ceil_div

from ..paging import PAGE_KEYS, Shapes, block_table, check_block_table, pool_pages
from .problem import Problem
from .tiling import Form, Piece, Task

Pool = Literal["k", "v"]
POOLS: tuple[Pool, ...] = ("k", "v")
_LARGEST = {"int8": 127, "fp8": 448}


class Source(Protocol):
    """Where the cube finds K and V."""

    table_reads: int  # by the scalar unit, for each piece

    def places(self, pool: Pool, task: Task, group: int) -> list[Sequence[int]]:
        """For each block, the Index arguments that `fetch` needs."""

    def await_block(self, core: Core) -> None: ...

    def fetch(
        self, core: CubeCore, tile: Tile, pool: Pool, form: Form, piece: Piece, head: Index, pages: Sequence[Index]
    ) -> None: ...


class Layout:
    """One without pages acts as if it had pages of 128 keys, each named by its first row in `pools`."""

    table_reads = 0

    def __init__(self, problem: Problem) -> None:
        self.problem, self.kv_heads = problem, problem.num_kv_heads
        self.dims = {"k": problem.head_dim, "v": problem.value_dim}
        self.q_input = Input((sum(problem.q_lens), problem.heads, problem.head_dim), problem.dtype)

    def inputs(self, given: Shapes) -> dict[str, Input]:
        raise NotImplementedError

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        """Only a paged layout has any."""

    def bind(self, launch: Launch) -> None:
        self.tables = launch.tables
        self.q, self.pools = self.views(launch.tensors)

    def views(self, tensors: Mapping[str, Tile]) -> tuple[Tile, dict[Pool, Tile]]:
        """Q as [tokens, heads, d], and K and V as [rows, heads, d]."""
        return tensors["q"], {pool: tensors[pool] for pool in POOLS}

    def first_row(self, pool: Pool, task: Task) -> int:
        raise NotImplementedError

    def pages(self, pool: Pool, task: Task) -> Sequence[int]:
        first = self.first_row(pool, task)
        return range(first, first + self.problem.kv_lens[task.sequence], PAGE_KEYS)

    def rows(self, pool: Pool, page: Index, row: int, keys: int, head: Index) -> Tile:
        return self.pools[pool][page + row : page + row + keys, head]

    def places(self, pool: Pool, task: Task, group: int) -> list[Sequence[int]]:
        pages = self.pages(pool, task)
        return [pages[block.pages] for block in task.blocks]

    def await_block(self, core: Core) -> None:
        """The cache is there from the start."""

    def fetch(
        self,
        core: CubeCore | VectorCore,
        tile: Tile,
        pool: Pool,
        form: Form,
        piece: Piece,
        head: Index,
        pages: Sequence[Index],
    ) -> None:
        """Copies a piece into `tile`, in one copy for each page that it touches."""
        page_keys, done = self.problem.page_keys, 0
        while done < piece.keys:
            page, row = divmod(form.page_row + piece.column + done, page_keys)
            keys = min(piece.keys - done, page_keys - row)
            core.copy(tile[done : done + keys], self.rows(pool, pages[page], row, keys, head))
            done += keys

    def cache(self, *shape: int, scale: float) -> Input:
        """Quantised values are drawn so that the real ones are standard normal, as far as the type reaches."""
        dtype = self.problem.kv_dtype or self.problem.dtype

        def draw(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
            stored = (rng.standard_normal(shape, np.float32) / scale).clip(-_LARGEST[dtype], _LARGEST[dtype])
            return np.rint(stored) if dtype == "int8" else stored

        return Input(shape, dtype, draw if self.problem.quantised else None)

    def scale(self, pool: Pool) -> float:
        return self.problem.k_scale if pool == "k" else self.problem.v_scale


class Paged(Layout):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.table_reads = 2 * ceil_div(PAGE_KEYS, problem.page_size)  # its entries, and its successor's
        self.heads_first = problem.page_layout == "hnd"

    def inputs(self, given: Shapes) -> dict[str, Input]:
        kv_lens, size = self.problem.kv_lens, self.problem.page_size
        pages, page = pool_pages(kv_lens, given, POOLS, size), (size, self.kv_heads)[:: -1 if self.heads_first else 1]
        inputs = {"q": self.q_input}
        for pool in POOLS:
            cache = self.cache(pages[pool], *page, self.dims[pool], scale=self.scale(pool))
            inputs[pool] = replace(cache, requires=("block_table",))
        inputs["block_table"] = block_table(kv_lens, given, size)
        if "v_block_table" in given:
            v_table = block_table(kv_lens, {"block_table": given["v_block_table"]}, size)
            inputs["v_block_table"] = replace(v_table, requires=("block_table",))
        return inputs

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        for pool in POOLS:
            name = self.table_name(pool, tables)
            check_block_table(tables[name], self.problem.kv_lens, inputs[pool].shape[0], self.problem.page_size, name)

    @staticmethod
    def table_name(pool: Pool, tables: Mapping[str, Array]) -> str:
        return "v_block_table" if pool == "v" and "v_block_table" in tables else "block_table"

    def pages(self, pool: Pool, task: Task) -> Sequence[int]:
        pages: list[int] = self.tables[self.table_name(pool, self.tables)][task.sequence].tolist()
        return pages

    def rows(self, pool: Pool, page: Index, row: int, keys: int, head: Index) -> Tile:
        rows = slice(row, row + keys)
        return self.pools[pool][page, head, rows] if self.heads_first else self.pools[pool][page, rows, head]


class Separate(Layout):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.first_keys = [0, *accumulate(problem.kv_lens)]

    def inputs(self, given: Shapes) -> dict[str, Input]:
        rows = max(1, self.first_keys[-1])
        pools = {pool: self.cache(rows, self.kv_heads, self.dims[pool], scale=self.scale(pool)) for pool in POOLS}
        return {"q": self.q_input, "k": pools["k"], "v": pools["v"]}

    def first_row(self, pool: Pool, task: Task) -> int:
        return self.first_keys[task.sequence]


class Packed(Layout):
    """A token's heads of Q, K and V lie side by side, each as wide as the widest."""

    def inputs(self, given: Shapes) -> dict[str, Input]:
        tokens, heads, _ = self.q_input.shape
        return {"qkv": Input((tokens, heads + 2 * self.kv_heads, max(self.dims.values())), self.problem.dtype)}

    def views(self, tensors: Mapping[str, Tile]) -> tuple[Tile, dict[Pool, Tile]]:
        qkv, k, v = tensors["qkv"], self.problem.heads, self.problem.heads + self.kv_heads
        return qkv[:, :k, : self.dims["k"]], {"k": qkv[:, k:v, : self.dims["k"]], "v": qkv[:, v:, : self.dims["v"]]}

    def first_row(self, pool: Pool, task: Task) -> int:
        return self.problem.first_tokens[task.sequence]


class Contiguous(Layout):
    """[batch, K or V, heads, capacity, d]. The user's cache may have room for more keys than the longest has."""

    def inputs(self, given: Shapes) -> dict[str, Input]:
        kv_lens, width = self.problem.kv_lens, max(self.dims.values())
        capacity = max(1, *kv_lens, *given.get("kv", ())[3:4])
        kv = self.cache(len(kv_lens), 2, self.kv_heads, capacity, width, scale=self.problem.k_scale)
        return {"q": self.q_input, "kv": kv}

    def views(self, tensors: Mapping[str, Tile]) -> tuple[Tile, dict[Pool, Tile]]:
        *_, self.capacity, width = tensors["kv"].shape
        rows = tensors["kv"].reshape(tensors["kv"].size // width, width)
        return tensors["q"], {pool: rows[:, : self.dims[pool]] for pool in POOLS}

    def first_row(self, pool: Pool, task: Task) -> int:
        return ((2 * task.sequence + POOLS.index(pool)) * self.kv_heads + task.kv_head) * self.capacity

    def rows(self, pool: Pool, page: Index, row: int, keys: int, head: Index) -> Tile:
        return self.pools[pool][page + row : page + row + keys]


def layout_of(problem: Problem) -> Layout:
    layouts = {"paged": Paged, "separate": Separate, "contiguous": Contiguous, "packed": Packed}
    return layouts[problem.kv_layout](problem)
