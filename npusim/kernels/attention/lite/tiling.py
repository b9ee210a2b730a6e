"""Cuts the problem into tasks, and each task into blocks of keys."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from npusim.lang import ceil_div, round_up

from ..keys import AttentionKeys

TILE = 128  # the most rows of a task, keys of a block, and elements of a head


class Rows(NamedTuple):
    """A task's queries: its first token with each of `heads` heads, then its second token, and so on."""

    tokens: int
    heads: int

    @property
    def total(self) -> int:
        return self.tokens * self.heads

    @property
    def half(self) -> int:
        """The rows of each vector core, with padding: the fixpipe splits a multiple of 32 columns between them."""
        return round_up(self.total, 32) // 2


class Task(NamedTuple):
    sequence: int
    token: int  # the first, counted within the batch
    head: int
    kv_head: int
    rows: Rows
    keys: int  # those that any row sees
    common_keys: int  # those that all rows see

    @property
    def blocks(self) -> int:
        return ceil_div(self.keys, TILE)

    def keys_of(self, block: int) -> int:
        return min(TILE, self.keys - block * TILE)

    def diagonal_of(self, block: int) -> int | None:
        """If the block needs the causal mask: the last key that the first token sees, counted within the block."""
        common = self.common_keys - block * TILE
        return common - 1 if common < self.keys_of(block) else None


class Tiling:
    """Tasks are numbered by sequence, then by tokens, then by heads. So a round has tasks of about equal length."""

    def __init__(self, problem: AttentionKeys) -> None:
        self.problem = problem
        counts = (ceil_div(q_len, TILE) * self.tasks_per_tile(q_len) for q_len in problem.q_lens)
        self.first_tasks = [0, *accumulate(counts)]
        self.count = self.first_tasks[-1]

    def head_tile(self, q_len: int) -> int:
        """Heads that share K and V fill the rows that a short sequence leaves empty."""
        return max(1, min(self.problem.group_heads, TILE // q_len))

    def tasks_per_tile(self, q_len: int) -> int:
        return self.problem.num_kv_heads * ceil_div(self.problem.group_heads, self.head_tile(q_len))

    def task(self, number: int) -> Task:
        problem, sequence = self.problem, bisect_right(self.first_tasks, number) - 1
        q_len, kv_len, group = problem.q_lens[sequence], problem.kv_lens[sequence], problem.group_heads
        head_tile = self.head_tile(q_len)
        tile, within = divmod(number - self.first_tasks[sequence], self.tasks_per_tile(q_len))
        kv_head, part = divmod(within, ceil_div(group, head_tile))
        rows = Rows(min(TILE, q_len - tile * TILE), min(head_tile, group - part * head_tile))
        position = kv_len - q_len + tile * TILE
        keys = (position + rows.tokens, position + 1) if problem.causal else (kv_len, kv_len)
        token, head = problem.first_tokens[sequence] + tile * TILE, kv_head * group + part * head_tile
        return Task(sequence, token, head, kv_head, rows, *keys)

    def work(self, number: int) -> tuple[int, int]:
        task = self.task(number)
        return task.blocks, task.blocks * task.rows.half
