"""Cuts the problem into tasks, a task's keys into blocks, and a block into pieces of one page each."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from npusim.lang import ceil_div

from ..paging import PAGE_KEYS
from .problem import Problem
from .schedules import CatlassSchedule

# Cross-core flags: the cube has written S, the vector cores P, the cube a block's share of O.
QK_DONE, SOFTMAX_DONE, PV_DONE = 1, 2, 3


class Piece(NamedTuple):
    """The keys of a block that lie in one page. Its parity picks the half of each double buffer."""

    column: int  # within the block
    row: int  # within the page
    keys: int
    parity: int


class Form(NamedTuple):
    """All that a block's instructions depend on. Blocks of one form share their recorded stages."""

    keys: int
    diagonal: bool
    first_row: int
    first_parity: int
    prefetched: bool  # the block before this one fetches its first piece
    next_keys: int  # in the first piece of the next plain block, which this one fetches; 0: there is none

    @property
    def pieces(self) -> list[Piece]:
        columns = [0, *range(PAGE_KEYS - self.first_row, self.keys, PAGE_KEYS), self.keys]
        return [
            Piece(column, 0 if i else self.first_row, columns[i + 1] - column, (self.first_parity + i) % 2)
            for i, column in enumerate(columns[:-1])
        ]

    @property
    def fetches(self) -> list[Piece]:
        """The pieces, and then the next block's first if this block fetches it."""
        pieces = self.pieces
        return pieces + [Piece(self.keys, 0, self.next_keys, 1 - pieces[-1].parity)] * bool(self.next_keys)


class Block(NamedTuple):
    start: int
    pages: slice  # of the sequence's block table: one for each of the form's fetches
    form: Form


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
    blocks: tuple[Block, ...]


def _block(start: int, keys: int, diagonal: bool, next_keys: int) -> Block:
    page, row = divmod(start, PAGE_KEYS)
    form = Form(keys, diagonal, row, (page + 1) % 2, start > 0 and not diagonal, next_keys)
    return Block(start, slice(page, ceil_div(start + keys + next_keys, PAGE_KEYS)), form)


@lru_cache(maxsize=64)
def _blocks(plain_keys: int, diagonal_keys: int, tile_kv: int) -> tuple[Block, ...]:
    """Plain blocks over the keys that every row sees, and then the diagonal block if there is a mask."""
    plain = tuple(
        _block(
            start,
            min(tile_kv, plain_keys - start),
            False,
            max(0, min(PAGE_KEYS, plain_keys - start - tile_kv)),
        )
        for start in range(0, plain_keys, tile_kv)
    )
    return (*plain, _block(plain_keys, diagonal_keys, True, 0)) if diagonal_keys else plain


class Tiling:
    """Tasks are numbered by sequence, token block, KV head and head block, and dealt to the cores in turn."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.schedule, CatlassSchedule) and problem.schedule.softmax_rows
        self.problem, self.softmax_rows = problem, problem.schedule.softmax_rows
        self.tile_q, self.tile_kv = problem.schedule.tile_q, problem.schedule.tile_kv
        self._first_tokens = [0, *accumulate(problem.q_lens)]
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
        q_len, kv_len, group_heads = problem.q_lens[sequence], problem.kv_lens[sequence], problem.group_heads
        head_tile = self.head_tile(q_len)
        rest, head_block = divmod(number - self._first_tasks[sequence], ceil_div(group_heads, head_tile))
        token_block, kv_head = divmod(rest, problem.num_kv_heads)
        q_start, first_head = token_block * self.tile_q, head_block * head_tile
        tokens, heads = min(self.tile_q, q_len - q_start), min(head_tile, group_heads - first_head)
        keys = (kv_len - q_len + q_start, tokens) if problem.causal else (kv_len, 0)
        token, head = self._first_tokens[sequence] + q_start, kv_head * group_heads + first_head
        return Task(number, sequence, q_start, token, tokens, head, heads, kv_head, _blocks(*keys, self.tile_kv))
