"""Ragged batches and paged caches, which the attention kernels share."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from npusim.lang import Array, ConfigError, Table, ceil_div

PAGE_KEYS = 128

Shapes = Mapping[str, tuple[int, ...]]


def per_sequence(key: str, lengths: int | list[int], batch: int) -> list[int]:
    if isinstance(lengths, int):
        return [lengths] * batch
    if len(lengths) != batch:
        problem = f"has {len(lengths)} entries, but the batch is {batch}; give one number, or one for each sequence"
        raise ConfigError(problem, key=(key,), value=lengths)
    return lengths


def cache_arrangement(cache_mode: str) -> str:
    return "NZ pages (cache_mode: pa_nz)" if cache_mode == "pa_nz" else "row-major"


def _pages(kv_lens: Sequence[int], page_keys: int) -> list[int]:
    return [ceil_div(kv_len, page_keys) for kv_len in kv_lens]


def pool_pages(
    kv_lens: Sequence[int], given: Shapes, pools: Sequence[str], page_keys: int = PAGE_KEYS
) -> dict[str, int]:
    """The pages in each pool. A given pool may have any number; a generated one is sized to suit the given tensors."""
    sizes = {name: given[name][0] for name in pools if given.get(name) and given[name][0]}
    pages = _pages(kv_lens, page_keys)
    drawn = max(sizes.values(), default=len(pages) * max(pages) if "block_table" in given else sum(pages))
    return {name: sizes.get(name, max(1, drawn)) for name in pools}


def block_table(kv_lens: Sequence[int], given: Shapes, page_keys: int = PAGE_KEYS) -> Table:
    """A given table may be wider than necessary. A generated one assigns the pool's pages at random."""
    pages = _pages(kv_lens, page_keys)
    width = max(1, *pages, *given.get("block_table", ())[1:2])

    def draw(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
        table = np.zeros(shape, np.int32)
        table[_in_use(pages, shape[1])] = rng.permutation(sum(pages))
        return table

    return Table((len(pages), width), "int32", draw)


def check_block_table(
    table: Array,
    kv_lens: Sequence[int],
    pool_size: int,
    page_keys: int = PAGE_KEYS,
    name: str = "block_table",
    first_pages: Sequence[int] = (0,),
) -> None:
    """Entries before a sequence's first visible page, or past its last page, are never read and may hold anything."""
    in_use = _in_use(_pages(kv_lens, page_keys), table.shape[1], first_pages)
    bad = np.argwhere(in_use & ((table < 0) | (table >= pool_size)))
    if len(bad):
        sequence, page = bad[0].tolist()
        problem = f"is out of range: the pool has {pool_size} pages, so it must be 0 to {pool_size - 1}"
        raise ConfigError(problem, key=(name, sequence, page), value=int(table[sequence, page]))


def pages_shared(
    table: Array, kv_lens: Sequence[int], page_keys: int = PAGE_KEYS, first_pages: Sequence[int] = (0,)
) -> bool:
    used = table[_in_use(_pages(kv_lens, page_keys), table.shape[1], first_pages)]
    return len(set(used.tolist())) < len(used)


def cached_rows(pool: Array, pages: Array, kv_len: int, precision: DTypeLike = np.float64) -> Array:
    """One sequence's rows of a pool [pages, keys, width], in order, for a reference."""
    # The entry of a page outside a window may be out of range. No query sees the rows that it gives.
    rows = pool[pages[: ceil_div(kv_len, pool.shape[1])].clip(0, len(pool) - 1)]
    return np.asarray(rows.reshape(-1, pool.shape[-1])[:kv_len], precision)


def _in_use(pages: Sequence[int], width: int, first_pages: Sequence[int] = (0,)) -> Array:
    entries = np.arange(width)
    return np.asarray((entries >= np.array(first_pages)[:, None]) & (entries < np.array(pages)[:, None]))
