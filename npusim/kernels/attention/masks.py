"""A mask says which runs of keys a task's rows see, and which part of a table in GM masks the rest.

Query i of a sequence is at position i + kv_len - q_len. A mask's table marks hidden pairs with 1. The exception is
the user's custom mask, which marks visible pairs.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from npusim.lang import Array, Tile

from .keys import AttentionKeys

MASKED = -3e38  # is added to a hidden score. It is finite, because (-inf) - (-inf) would be NaN


class Tensors(Protocol):
    """The part of an Ascend or a GPU launch that a mask needs."""

    tensors: dict[str, Tile]

    def constant(self, name: str, shape: tuple[int, ...], dtype: str, make: Callable[[], Array]) -> Tile: ...


class Run(NamedTuple):
    """Consecutive keys. All rows of a task see a plain run. An edge run needs masking, since only some rows do."""

    start: int
    stop: int
    edge: bool


Runs = tuple[Run, ...]


def joined(*runs: Run) -> Runs:
    """Drops empty runs, and merges adjacent plain runs."""
    kept: list[Run] = []
    for run in runs:
        if run.start >= run.stop:
            continue
        if kept and kept[-1].stop == run.start and not (run.edge or kept[-1].edge):
            run = run._replace(start=kept.pop().start)
        kept.append(run)
    return tuple(kept)


def _triangle(n: int) -> int:
    return n * (n + 1) // 2


class Mask:
    """The base class, and the mask `none`, which hides nothing."""

    def __init__(self, problem: AttentionKeys, tables: Mapping[str, Array], tile_q: int) -> None:
        self.problem, self.tables, self.tile_q = problem, tables, tile_q

    def runs(self, sequence: int, q_start: int, tokens: int) -> Runs:
        """A task's runs, in order. Keys that no row sees are left out, so they are never computed."""
        return joined(Run(0, self.problem.kv_lens[sequence], False))

    def pairs(self, sequence: int) -> int:
        """The number of visible (query, key) pairs."""
        return self.problem.q_lens[sequence] * self.problem.kv_lens[sequence]

    def flops(self) -> int:
        """The useful operations of both matmuls, for the whole batch."""
        problem = self.problem
        pairs = sum(map(self.pairs, range(len(problem.q_lens))))
        return 2 * pairs * problem.heads * (problem.head_dim + problem.value_dim)

    def first_pages(self) -> list[int]:
        """Each sequence's first page that may be read. A server frees the pages that lie wholly before a window."""
        return [0] * len(self.problem.q_lens)

    def table(self, launch: Tensors) -> Tile | None:
        return None

    def corner(self, sequence: int, q_start: int, key: int) -> tuple[int, int]:
        """The table's row and column for a task's first token and an edge block's first key."""
        raise NotImplementedError

    def position(self, sequence: int, query: int) -> int:
        return self.problem.kv_lens[sequence] - self.problem.q_lens[sequence] + query


class Causal(Mask):
    """A query sees from `first_key` to its own position. A task's own positions form one edge run."""

    def first_key(self, position: int) -> int:
        return 0

    def pairs_before(self, position: int) -> int:
        return _triangle(position)

    def runs(self, sequence: int, q_start: int, tokens: int) -> Runs:
        position = self.position(sequence, q_start)
        first, own = max(0, self.first_key(position)), max(0, position)
        common = min(max(0, self.first_key(position + tokens - 1)), own)
        return joined(Run(first, common, True), Run(common, own, False), Run(own, position + tokens, True))

    def pairs(self, sequence: int) -> int:
        earlier = max(0, self.position(sequence, 0))
        return self.pairs_before(self.problem.kv_lens[sequence]) - self.pairs_before(earlier)

    def table(self, launch: Tensors) -> Tile:
        return launch.constant("triangle", (1024, 1024), self.problem.dtype, lambda: 1 - np.tri(1024, dtype="f4"))

    def corner(self, sequence: int, q_start: int, key: int) -> tuple[int, int]:
        return 0, key - self.position(sequence, q_start)


class Local(Causal):
    """Causal within a `span` of keys. All spans of two tiles or more have the same edges, so the table is small."""

    def __init__(self, problem: AttentionKeys, tables: Mapping[str, Array], tile_q: int) -> None:
        super().__init__(problem, tables, tile_q)
        self.span = problem.window or problem.chunk or 1
        self.table_span = min(self.span, 2 * self.tile_q)

    def first_key_within(self, span: int, position: int) -> int:
        raise NotImplementedError

    def first_key(self, position: int) -> int:
        return self.first_key_within(self.span, position)

    def first_pages(self) -> list[int]:
        first_keys = (self.first_key(self.position(sequence, 0)) for sequence in range(len(self.problem.q_lens)))
        return [max(0, key) // self.problem.page_keys for key in first_keys]

    def table(self, launch: Tensors) -> Tile:
        size = 3 * self.tile_q

        def hidden() -> Array:
            keys, first = np.arange(size), np.array([self.first_key_within(self.table_span, p) for p in range(size)])
            return np.asarray((keys > keys[:, None]) | (keys < first[:, None]), "f4")

        return launch.constant("edges", (size, size), self.problem.dtype, hidden)


class SlidingWindow(Local):
    def first_key_within(self, span: int, position: int) -> int:
        return position - span + 1

    def pairs_before(self, position: int) -> int:
        return _triangle(min(position, self.span)) + max(0, position - self.span) * self.span

    def corner(self, sequence: int, q_start: int, key: int) -> tuple[int, int]:
        position, row = self.position(sequence, q_start), self.table_span - 1
        return row, row + key - position if key >= position else key - self.first_key(position)


class ChunkedLocal(Local):
    def first_key_within(self, span: int, position: int) -> int:
        return position // span * span

    def pairs_before(self, position: int) -> int:
        return position // self.span * _triangle(self.span) + _triangle(position % self.span)

    def corner(self, sequence: int, q_start: int, key: int) -> tuple[int, int]:
        """Picks the row that is as far from its chunk's end as the task is. Earlier keys all have the same mask."""
        position = self.position(sequence, q_start)
        row = max(0, self.table_span - (self.span - position % self.span))
        return row, max(0, row + key - position)


def _cells(visible: Array, first_key: int, width: int) -> Iterator[Run]:
    """The runs of a bool [tokens, keys], found in cells of `width` keys that are trimmed to what some row sees."""
    some, every = np.asarray(visible.any(axis=0)), np.asarray(visible.all(axis=0))
    for cell in range(0, len(some), width):
        if (seen := np.flatnonzero(some[cell : cell + width])).size:
            start, stop = cell + int(seen[0]), cell + int(seen[-1]) + 1
            yield Run(first_key + start, first_key + stop, not every[start:stop].all())


class Tree(Mask):
    """A draft token sees all earlier keys, its ancestors and itself."""

    @cached_property
    def visible(self) -> Array:
        """A bool array of shape [tokens of the batch, draft tokens of a sequence]."""
        problem = self.problem
        visible = np.zeros((sum(problem.q_lens), max(problem.q_lens)), bool)
        for first, parents in zip(problem.first_tokens, problem.trees, strict=False):
            for token, parent in enumerate(parents):
                if parent >= 0:
                    visible[first + token] = visible[first + parent]
                visible[first + token, token] = True
        return visible

    def runs(self, sequence: int, q_start: int, tokens: int) -> Runs:
        token, draft = self.problem.first_tokens[sequence] + q_start, self.position(sequence, 0)
        visible = self.visible[token : token + tokens, max(0, -draft) :]
        return joined(Run(0, draft, False), *_cells(visible, max(0, draft), self.tile_q))

    def pairs(self, sequence: int) -> int:
        (first, stop), draft = self.problem.first_tokens[sequence : sequence + 2], self.position(sequence, 0)
        return (stop - first) * max(0, draft) + int(self.visible[first:stop, max(0, -draft) :].sum())

    def table(self, launch: Tensors) -> Tile:
        return launch.constant("tree", self.visible.shape, self.problem.dtype, lambda: np.asarray(~self.visible, "f4"))

    def corner(self, sequence: int, q_start: int, key: int) -> tuple[int, int]:
        return self.problem.first_tokens[sequence] + q_start, key - self.position(sequence, 0)


class Custom(Mask):
    """The user's bool tensor. The host reads it to find the runs, and the vector cores read its edge tiles."""

    def visible(self, sequence: int, q_start: int, tokens: int) -> Array:
        token = self.problem.first_tokens[sequence] + q_start
        return self.tables["mask"][token : token + tokens, : self.problem.kv_lens[sequence]]

    def runs(self, sequence: int, q_start: int, tokens: int) -> Runs:
        return joined(*_cells(self.visible(sequence, q_start, tokens), 0, self.tile_q))

    def pairs(self, sequence: int) -> int:
        """Counts all pairs while the tensor is not yet known."""
        if not self.tables:
            return super().pairs(sequence)
        return int(self.visible(sequence, 0, self.problem.q_lens[sequence]).sum())

    def table(self, launch: Tensors) -> Tile:
        return launch.tensors["mask"]

    def corner(self, sequence: int, q_start: int, key: int) -> tuple[int, int]:
        return self.problem.first_tokens[sequence] + q_start, key


_MASKS = {
    "none": Mask,
    "causal": Causal,
    "sliding_window": SlidingWindow,
    "chunked_local": ChunkedLocal,
    "tree": Tree,
    "custom": Custom,
}


def mask_of(problem: AttentionKeys, tables: Mapping[str, Array] | None = None, tile_q: int = 1) -> Mask:
    """`tile_q` is the most tokens in a task. It shapes the runs and the table, but not the counts of pairs."""
    return _MASKS[problem.mask](problem, tables or {}, tile_q)
