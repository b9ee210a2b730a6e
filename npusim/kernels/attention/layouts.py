"""A layout says which tensors hold Q, K and V, and where each key is stored in them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Literal, Self

import numpy as np

from npusim.lang import Array, Index, Input, Tile

from ..paging import PAGE_KEYS, Shapes, block_table, check_block_table, pool_pages
from .keys import AttentionKeys
from .masks import mask_of

Pool = Literal["k", "v"]
POOLS: tuple[Pool, ...] = ("k", "v")
_LARGEST = {"int8": 127, "fp8": 448}


class Layout:
    """An unpaged layout acts as if it had pages of 128 keys. Such a page's number is its first row in `pools`."""

    def __init__(self, problem: AttentionKeys) -> None:
        self.problem, self.kv_heads, self.heads_first = problem, problem.num_kv_heads, problem.page_layout == "hnd"
        self.dims = {"k": problem.head_dim, "v": problem.value_dim}
        self.q_input = Input((sum(problem.q_lens), problem.heads, problem.head_dim), problem.dtype)

    def inputs(self, given: Shapes) -> dict[str, Input]:
        raise NotImplementedError

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        """Only a paged layout has tables to check."""

    def bind(self, tensors: Mapping[str, Tile], tables: Mapping[str, Array]) -> Self:
        """Attaches the layout to a launch's tensors and tables, which `q`, `pages` and `rows` need."""
        self.tables, (self.q, self.pools) = tables, self.views(tensors)
        return self

    def views(self, tensors: Mapping[str, Tile]) -> tuple[Tile, dict[Pool, Tile]]:
        """Q as [tokens, heads, d], and K and V as [rows, heads, d]."""
        return tensors["q"], {pool: tensors[pool] for pool in POOLS}

    def first_row(self, pool: Pool, sequence: int, kv_head: int) -> int:
        raise NotImplementedError

    def pages(self, pool: Pool, sequence: int, kv_head: int) -> Sequence[int]:
        first = self.first_row(pool, sequence, kv_head)
        return range(first, first + self.problem.kv_lens[sequence], PAGE_KEYS)

    def rows(self, pool: Pool, page: Index, row: int, keys: int, head: Index) -> Tile:
        return self.pools[pool][page + row : page + row + keys, head]

    def cache(self, *shape: int, scale: float) -> Input:
        """Draws quantized values so that the real values are standard normal, clipped to the type's range."""
        dtype = self.problem.kv_dtype or self.problem.dtype

        def draw(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
            stored = (rng.standard_normal(shape, np.float32) / scale).clip(-_LARGEST[dtype], _LARGEST[dtype])
            return np.rint(stored) if dtype == "int8" else stored

        return Input(shape, dtype, draw if self.problem.quantized else None)

    def scale(self, pool: Pool) -> float:
        return self.problem.k_scale if pool == "k" else self.problem.v_scale


class Paged(Layout):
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
        kv_lens, page_keys = self.problem.kv_lens, self.problem.page_size
        first_pages = mask_of(self.problem).first_pages()
        for pool in POOLS:
            name = self.table_name(pool, tables)
            check_block_table(tables[name], kv_lens, inputs[pool].shape[0], page_keys, name, first_pages)

    @staticmethod
    def table_name(pool: Pool, tables: Mapping[str, Array]) -> str:
        return "v_block_table" if pool == "v" and "v_block_table" in tables else "block_table"

    def pages(self, pool: Pool, sequence: int, kv_head: int) -> Sequence[int]:
        pages: list[int] = self.tables[self.table_name(pool, self.tables)][sequence].tolist()
        return pages

    def rows(self, pool: Pool, page: Index, row: int, keys: int, head: Index) -> Tile:
        rows = slice(row, row + keys)
        return self.pools[pool][page, head, rows] if self.heads_first else self.pools[pool][page, rows, head]


class Separate(Layout):
    def __init__(self, problem: AttentionKeys) -> None:
        super().__init__(problem)
        self.first_keys = [0, *accumulate(problem.kv_lens)]

    def inputs(self, given: Shapes) -> dict[str, Input]:
        rows = max(1, self.first_keys[-1])
        pools = {pool: self.cache(rows, self.kv_heads, self.dims[pool], scale=self.scale(pool)) for pool in POOLS}
        return {"q": self.q_input, "k": pools["k"], "v": pools["v"]}

    def first_row(self, pool: Pool, sequence: int, kv_head: int) -> int:
        return self.first_keys[sequence]


class Packed(Layout):
    """One tensor holds each token's heads of Q, K and V side by side, padded to the largest head size."""

    def inputs(self, given: Shapes) -> dict[str, Input]:
        tokens, heads, _ = self.q_input.shape
        return {"qkv": Input((tokens, heads + 2 * self.kv_heads, max(self.dims.values())), self.problem.dtype)}

    def views(self, tensors: Mapping[str, Tile]) -> tuple[Tile, dict[Pool, Tile]]:
        qkv, k, v = tensors["qkv"], self.problem.heads, self.problem.heads + self.kv_heads
        return qkv[:, :k, : self.dims["k"]], {"k": qkv[:, k:v, : self.dims["k"]], "v": qkv[:, v:, : self.dims["v"]]}

    def first_row(self, pool: Pool, sequence: int, kv_head: int) -> int:
        return self.problem.first_tokens[sequence]


class Contiguous(Layout):
    """One tensor [batch, K or V, heads, capacity, d]. The capacity may exceed the longest sequence."""

    def inputs(self, given: Shapes) -> dict[str, Input]:
        kv_lens, width = self.problem.kv_lens, max(self.dims.values())
        capacity = max(1, *kv_lens, *given.get("kv", ())[3:4])
        kv = self.cache(len(kv_lens), 2, self.kv_heads, capacity, width, scale=self.problem.k_scale)
        return {"q": self.q_input, "kv": kv}

    def views(self, tensors: Mapping[str, Tile]) -> tuple[Tile, dict[Pool, Tile]]:
        *_, self.capacity, width = tensors["kv"].shape
        rows = tensors["kv"].reshape(tensors["kv"].size // width, width)
        return tensors["q"], {pool: rows[:, : self.dims[pool]] for pool in POOLS}

    def first_row(self, pool: Pool, sequence: int, kv_head: int) -> int:
        return ((2 * sequence + POOLS.index(pool)) * self.kv_heads + kv_head) * self.capacity

    def rows(self, pool: Pool, page: Index, row: int, keys: int, head: Index) -> Tile:
        return self.pools[pool][page + row : page + row + keys]


def layout_of(problem: AttentionKeys) -> Layout:
    layouts = {"paged": Paged, "separate": Separate, "contiguous": Contiguous, "packed": Packed}
    return layouts[problem.kv_layout](problem)
