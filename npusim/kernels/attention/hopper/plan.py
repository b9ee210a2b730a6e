"""Cuts a problem into work items, in the order in which CTAs take them, and each item's keys into tiles."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

from npusim.lang import ITEM_BYTES, Array, ceil_div
from npusim.lang.gpu import Gpu

from ..masks import Causal, mask_of
from ..problem import Problem
from .schedule import ROWS, HopperSchedule, decodes, padded_dim
from .selection import LARGEST_CLUSTER

_FA3_L2_SHARE = 0.64  # of L2, for the keys of the heads that are worked on together


class Edge(NamedTuple):
    """A masked tile's position, relative to a nearby origin so that tiles with the same mask share a recording."""

    position: int  # of the item's first token
    key: int


class KeyTile(NamedTuple):
    key: int
    keys: int
    edge: Edge | None
    column: int  # of its first masked key, in the mask's table


class Step(NamedTuple):
    """Everything that the consumers' instructions for a tile depend on."""

    tokens: int
    slot: int
    keys: int
    edge: Edge | None
    first: bool
    second: bool = False
    last: bool = False
    keys_before: int = 0  # the keys of the item's previous tile


class Item(NamedTuple):
    sequence: int
    kv_head: int
    head: int
    token: int  # within the batch
    tokens: int
    tiles: Sequence[KeyTile]
    part: int = 0  # of a KV split
    parts: int = 1
    first_part: int = 0  # among the parts of all items


class Plan:
    """A row is one token of one head, with heads innermost. An item has `heads` heads that share a KV head."""

    def __init__(self, problem: Problem, schedule: HopperSchedule, gpu: Gpu, tables: Mapping[str, Array]) -> None:
        self.problem, self.schedule, self.gpu, self.style = problem, schedule, gpu, schedule.style
        self.mask = mask_of(problem, tables, schedule.tile_q or ROWS)
        self.tile_q, self.tile_kv = schedule.tile_q or ROWS, schedule.tile_kv or ROWS
        self.rows = min(ROWS, self.tile_q)  # of a warpgroup
        self.consumers = self.tile_q // self.rows
        group = problem.group_heads
        packs = self.style == "xqa" or (self.style == "fa3" and (decodes(problem) or problem.kv_layout == "paged"))
        self.heads = max(n for n in range(1, self.rows + 1) if group % n == 0) if packs else 1
        self.consumer_tokens = self.rows // self.heads
        self.tokens = self.consumers * self.consumer_tokens
        item_bytes = ITEM_BYTES[problem.dtype]
        self.dim, self.value_dim = (
            padded_dim(self.style, d, item_bytes) for d in (problem.head_dim, problem.value_dim)
        )
        self.blocks = sum(ceil_div(q_len, self.tokens) for q_len in problem.q_lens) * problem.heads // self.heads
        # The result of one part of a split. Each row holds its maximum, its sum, and its outputs before the division.
        rows = min(self.consumer_tokens, max(problem.q_lens)) * self.heads
        self.part_shape = self.consumers, rows, 2 + problem.value_dim
        self._first_pages = self.mask.first_pages()
        self.tiles = lru_cache(maxsize=1024)(self._tiles)

    @cached_property
    def splits(self) -> int:
        if isinstance(self.schedule.kv_splits, int):
            return self.schedule.kv_splits
        by_style = {"xqa": round(3 * self.gpu.sms // self.blocks / 4), "fa3": self.gpu.sms // self.blocks}
        splits = max(1, by_style.get(self.style, 1))  # xqa's is FlashInfer's rule
        if self.schedule.reduction == "cga":  # all parts of a cluster run, even those that get no keys
            room = self.gpu.buffer_bytes["SMEM"] // (prod(self.part_shape) * ITEM_BYTES["fp32"])
            return max(1, min(splits, LARGEST_CLUSTER, room, ceil_div(max(self.problem.kv_lens), self.tile_kv)))
        return splits

    @cached_property
    def cluster(self) -> int:
        """How many CTAs start together."""
        return self.splits if self.schedule.reduction == "cga" else 1

    def _tiles(self, sequence: int, q_start: int) -> list[KeyTile]:
        """The tiles that any of the rows sees. With a custom mask or the short kernel, no tile is skipped."""
        problem, size = self.problem, self.tile_kv
        kv_len, tokens = problem.kv_lens[sequence], min(self.tokens, problem.q_lens[sequence] - q_start)
        runs = [(0, kv_len, True)] if problem.mask == "custom" else self.mask.runs(sequence, q_start, tokens)
        if self.style == "fmha_short":
            runs = [(0, kv_len, problem.mask != "none")]
        masked: dict[int, bool] = {}
        for start, stop, edge in runs:
            for key in range(start // size * size, stop, size):
                masked[key] = edge or key < start or min(key + size, kv_len) > stop
        # A tile leaves out the pages before a window, which may have been freed. A weight of 0 would not hide a NaN.
        first_key = self._first_pages[sequence] * problem.page_keys if problem.kv_layout == "paged" else 0
        spans = ((max(key, first_key), min(key + size, kv_len), edge) for key, edge in masked.items())
        position = self.mask.position(sequence, q_start)
        return [
            KeyTile(start, stop - start, *(self._edge(sequence, position, start) if edge else (None, 0)))
            for start, stop, edge in spans
        ]

    def _edge(self, sequence: int, position: int, key: int) -> tuple[Edge, int]:
        if isinstance(self.mask, Causal):
            origin = position - position % self.problem.chunk if self.problem.chunk else key
            return Edge(position - origin, key - origin), 0
        column = self.mask.corner(sequence, 0, key)[1]  # a tree's table starts at the first draft token
        return Edge(0, min(column, 0)), max(column, 0)

    def _heads_together(self, heads: int) -> int:
        """The number of heads whose items are sorted together, longest first. 0 means head by head, in token order."""
        problem, l2_bytes = self.problem, self.gpu.l2_mib * 2**20
        head_bytes = max(1, *problem.kv_lens) * (problem.head_dim + problem.value_dim) * ITEM_BYTES[problem.dtype]
        if problem.causal and self.style == "fa3":
            return max(1, int(_FA3_L2_SHARE * l2_bytes // head_bytes)) * problem.group_heads // self.heads
        if problem.causal and problem.kv_layout == "packed" and self.style == "fmha_warp_specialized":
            return heads if heads * head_bytes <= l2_bytes else 0
        return 0

    def items(self) -> Iterator[Item]:
        problem, first_part = self.problem, 0
        heads = list(product(range(len(problem.q_lens)), range(0, problem.heads, self.heads)))
        together = self._heads_together(len(heads))
        for first in range(0, len(heads), together or 1):
            section = heads[first : first + (together or 1)]
            starts = range(0, max(problem.q_lens[sequence] for sequence, _ in section), self.tokens)
            for q_start, (sequence, head) in product(starts[::-1] if together else starts, section):
                if (tokens := min(self.tokens, problem.q_lens[sequence] - q_start)) <= 0:
                    continue
                tiles, token = self.tiles(sequence, q_start), problem.first_tokens[sequence] + q_start
                item = Item(sequence, head // problem.group_heads, head, token, tokens, tiles)
                if (parts := max(self.cluster, min(self.splits, len(tiles)))) == 1:
                    yield item
                    continue
                for part in range(parts):
                    share = tiles[part * len(tiles) // parts : (part + 1) * len(tiles) // parts]
                    yield item._replace(tiles=share, part=part, parts=parts, first_part=first_part)
                first_part += parts

    def count(self) -> tuple[int, int]:
        """The number of items, and how many of them are parts of a split."""
        if self.splits == 1:
            return self.blocks, 0
        split = [item.parts > 1 for item in self.items()]
        return len(split), sum(split)

    def own_tokens(self, tokens: int, consumer: int) -> int:
        """How many of an item's tokens are this consumer's."""
        return max(0, min(self.consumer_tokens, tokens - consumer * self.consumer_tokens))

    def own_rows(self, tokens: int, consumer: int) -> int:
        """The rows that this consumer computes. One without tokens still runs the loop, on the rows of one token."""
        return max(1, self.own_tokens(tokens, consumer)) * self.heads
