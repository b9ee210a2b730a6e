"""Cuts the problem into tasks, a task's keys into blocks, and a block into pieces of up to 128 keys."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from npusim.lang import Array, ceil_div, round_up

from ...paging import PAGE_KEYS
from ..masks import Run, Runs, mask_of
from ..problem import Problem
from .schedule import CatlassSchedule, piece_keys

# The cross-core flags.
QK_DONE = 1  # the cube has written a block's scores
SOFTMAX_DONE = 2  # the vector cores have written its probabilities
PV_DONE = 3  # the cube has written its partial output
KV_DEQUANTIZED = 4  # the vector cores have dequantized a block of K and V
TASK_TAKEN = 5  # the cube has taken a task from the queue


class Piece(NamedTuple):
    """A block's keys between two multiples of the piece size. Its parity picks the half of each double buffer."""

    column: int  # within the block
    keys: int
    parity: int


class BlockShape(NamedTuple):
    """Everything that a block's instructions depend on. Blocks of the same shape share their recorded stages."""

    keys: int
    edge: bool  # it needs a mask
    piece_keys: int  # of a full piece
    first_row: int  # its first key, modulo piece_keys
    page_row: int  # its first key, modulo the page size
    first_parity: int
    prefetched: bool  # the block before this one fetches its first piece
    next_keys: int  # the keys of the next block's first piece, if this block fetches it; otherwise 0

    @property
    def pieces(self) -> list[Piece]:
        columns = [0, *range(self.piece_keys - self.first_row, self.keys, self.piece_keys), self.keys]
        return [Piece(a, b - a, (self.first_parity + i) % 2) for i, (a, b) in enumerate(pairwise(columns))]

    @property
    def fetches(self) -> list[Piece]:
        """The pieces, and then the next block's first if this block fetches it."""
        pieces = self.pieces
        return pieces + [Piece(self.keys, self.next_keys, 1 - pieces[-1].parity)] * bool(self.next_keys)


class Block(NamedTuple):
    start: int
    pages: slice  # those of the sequence's pages that the shape's fetches touch
    shape: BlockShape


class CoreRows(NamedTuple):
    """The rows of a task that one vector core owns. `row`, `token` and `head` are the first ones, within the task."""

    row: int
    token: int
    tokens: int
    head: int
    heads: int


class Task(NamedTuple):
    """`tokens` query tokens of `heads` heads that share a KV head. Its rows are head-major."""

    number: int
    sequence: int
    q_start: int  # within the sequence
    token: int  # within the batch
    tokens: int
    head: int
    heads: int
    kv_head: int
    runs: Runs
    blocks: tuple[Block, ...]
    part: int | None = None  # of a KV split

    @property
    def keys(self) -> int:
        return sum(run.stop - run.start for run in self.runs)

    def rows_of(self, sub_index: int) -> CoreRows:
        """Each vector core owns half of the heads, or half of the tokens if there is one head."""
        whole = self.tokens if self.heads == 1 else self.heads
        first, count = (whole // 2, whole - whole // 2) if sub_index else (0, whole // 2)
        if self.heads == 1:
            return CoreRows(first, first, count, 0, 1)
        return CoreRows(first * self.tokens, 0, self.tokens, first, count)


def cut(run: Run, edge_keys: int, plain_keys: int, piece: int = PAGE_KEYS) -> Iterator[tuple[int, int]]:
    """The (start, stop) of each part of a run. The cuts of a plain run start at its first multiple of `piece`."""
    first, last, edge = run
    cuts = range(first, last, edge_keys) if edge else range(round_up(first, piece), last, plain_keys)
    return pairwise(sorted({first, *cuts, last}))


@lru_cache(maxsize=64)
def _blocks(runs: Runs, tile_q: int, tile_kv: int, piece: int, page_keys: int, prefetch: bool) -> tuple[Block, ...]:
    """An edge block is one chunk of softmax, so it has `tile_q` keys at most. Prefetch stays within a plain run."""
    blocks = []
    for run in runs:
        (first, last, edge), linked = run, prefetch and not run.edge
        # The pieces of a plain block share L0C in whole fractals, so a short first piece is a block of its own.
        for start, stop in cut(run, tile_q, tile_kv, piece):
            next_keys, (page, page_row) = linked * min(piece, last - stop), divmod(start, page_keys)
            parity = (start // piece + 1) % 2
            prefetched = linked and start > first
            shape = BlockShape(stop - start, edge, piece, start % piece, page_row, parity, prefetched, next_keys)
            blocks.append(Block(start, slice(page, ceil_div(stop + next_keys, page_keys)), shape))
    return tuple(blocks)


class Tiling:
    """Tasks are numbered by sequence, token block, KV head and head block."""

    def __init__(self, problem: Problem, schedule: CatlassSchedule, tables: Mapping[str, Array] | None = None) -> None:
        self.problem, self.schedule, self.tile_q, self.tile_kv = problem, schedule, schedule.tile_q, schedule.tile_kv
        self.mask = mask_of(problem, tables, schedule.tile_q)
        self._runs = lru_cache(maxsize=1024)(self.mask.runs)  # all heads and cores ask for the same runs
        self._first_tasks = [0, *accumulate(map(self.tasks_of_sequence, problem.q_lens))]
        self.task_count = self._first_tasks[-1]

    def head_tile(self, q_len: int) -> int:
        """Short queries pack heads into a task. An even count keeps each vector core within half the rows."""
        return max(1, min(self.tile_q // q_len // 2 * 2, self.problem.group_heads))

    def tasks_of_sequence(self, q_len: int) -> int:
        head_blocks = ceil_div(self.problem.group_heads, self.head_tile(q_len))
        return ceil_div(q_len, self.tile_q) * self.problem.num_kv_heads * head_blocks

    def tasks_of_core(self, core: int, cores: int) -> Iterator[Task]:
        return map(self.task, range(core, self.task_count, cores))

    def task(self, number: int) -> Task:
        problem, sequence = self.problem, bisect_right(self._first_tasks, number) - 1
        q_len, group_heads = problem.q_lens[sequence], problem.group_heads
        head_tile = self.head_tile(q_len)
        rest, head_block = divmod(number - self._first_tasks[sequence], ceil_div(group_heads, head_tile))
        token_block, kv_head = divmod(rest, problem.num_kv_heads)
        q_start, first_head = token_block * self.tile_q, head_block * head_tile
        tokens, heads = min(self.tile_q, q_len - q_start), min(head_tile, group_heads - first_head)
        token, head = problem.first_tokens[sequence] + q_start, kv_head * group_heads + first_head
        runs = self._runs(sequence, q_start, tokens)
        return Task(number, sequence, q_start, token, tokens, head, heads, kv_head, runs, self.blocks(runs))

    def blocks(self, runs: Runs) -> tuple[Block, ...]:
        """A quantized cache has no prefetch across blocks, since the next block may not be dequantized yet."""
        problem = self.problem
        return _blocks(runs, self.tile_q, self.tile_kv, piece_keys(problem), problem.page_keys, not problem.quantized)
