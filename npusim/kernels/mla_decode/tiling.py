"""Divides the problem into tasks by heads or by tokens, and also by keys when cores would otherwise be idle."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain
from math import lcm
from typing import Literal, NamedTuple

from npusim.lang import Chip, Deal, Launch, ceil_div

from ..balance import Plan, Sizes, best_split
from ..combine import MAX_PARTS
from ..latent import LATENT, ROPE
from ..paging import PAGE_KEYS, pages_shared
from .problem import Problem

# Cross-core flags: the cube has written S, the vector cores have written P, the cube has written a block's P V.
QK_DONE, SOFTMAX_DONE, PV_DONE = 1, 2, 3
TASK_ROWS = 128
SPLIT_THRESHOLD = 0.8  # if more than this fraction of the cores has work, a split is not worth its cost

Splits = int | Literal["auto"]


class Task(NamedTuple):
    """`tokens` query tokens of `heads` heads, against keys `start` to `stop`. Its rows are head-major."""

    sequence: int
    token: int  # within the batch
    tokens: int
    head: int
    heads: int
    start: int
    stop: int
    part: int | None  # None if the task is not split, and so writes O itself


class Tiling:
    """Tokens from `first_split_token` on are computed in up to `parts` parts of `span` keys."""

    block_keys: int
    task_count: int
    deal: Deal | None = None

    def __init__(self, problem: Problem, cores: int, splits: Splits) -> None:
        self.problem, self.cores, self.splits = problem, cores, splits
        self.longest = max(problem.kv_lens)
        self.first_tokens = [0, *accumulate(problem.q_lens)]
        self.tokens = self.first_split_token = self.first_tokens[-1]
        self.span, self.parts = max(1, self.longest), 1

    def split(self, items: int, first_token: int) -> None:
        """Finds the fewest parts that give every core the same number, and then rounds a part up to whole pages."""
        target = min(lcm(items, self.cores) // items, MAX_PARTS) if self.splits == "auto" else self.splits
        if self.longest:
            self.span = PAGE_KEYS * ceil_div(ceil_div(self.longest, PAGE_KEYS), target)
            self.parts = ceil_div(self.longest, self.span)
        if self.parts > 1:
            self.first_split_token = first_token

    def tasks_of_core(self, core: int) -> Iterator[Task]:
        """A part beyond the end of its sequence has a number, but is not run. A sequence with no keys has one task."""
        return (task for task in self.assigned_to(core) if task.start < task.stop or not task.part)

    def all_tasks(self) -> Iterator[Task]:
        return (task for core in range(self.cores) for task in self.tasks_of_core(core))

    def plan(self) -> Plan:
        by_core = map(self.tasks_of_core, range(self.cores))
        tasks = [[(task.tokens * task.heads, task.stop - task.start) for task in each] for each in by_core]
        return Plan(tasks, self.parts_of_split_tokens())

    def blocks(self, task: Task) -> list[tuple[int, int]]:
        """Each block's first key and its number of keys."""
        size = self.block_keys
        return [(start, min(size, task.stop - start)) for start in range(task.start, task.stop, size)]

    def parts_of_split_tokens(self) -> list[int]:
        return [ceil_div(self.keys_processed(token), self.span) for token in range(self.first_split_token, self.tokens)]

    def sequence_of(self, token: int) -> int:
        return bisect_right(self.first_tokens, token) - 1

    def task(self, token: int, tokens: int, head: int, heads: int, part: int) -> Task:
        sequence, keys = self.sequence_of(token), self.keys_processed(token)
        if token < self.first_split_token:
            return Task(sequence, token, tokens, head, heads, 0, keys, None)
        return Task(sequence, token, tokens, head, heads, part * self.span, min(keys, (part + 1) * self.span), part)

    def keys_processed(self, token: int) -> int:
        """The number of keys that all tasks of this token process in total."""
        raise NotImplementedError

    def numbered(self, number: int) -> Task:
        raise NotImplementedError

    def assigned_to(self, core: int) -> Iterator[Task]:
        return map(self.numbered, self.deal.tasks_of(core) if self.deal else range(core, self.task_count, self.cores))

    def assign_in_rounds(self, launch: Launch) -> None:
        """Assigns tasks that are not split. They are independent of each other, so an estimate may skip some."""

        def work(number: int) -> tuple[int, ...]:
            task = self.numbered(number)
            return ceil_div(task.stop, self.block_keys), task.stop, task.stop * task.tokens * task.heads

        lengths = self.problem.kv_lens
        rereads = self.task_count > len(lengths) or pages_shared(launch.tables["block_table"], lengths)
        self.deal = launch.deal(self.task_count, work, rereads=rereads)


class GeneralTiling(Tiling):
    """Tasks are numbered by sequence, head block and part, and assigned round-robin. A block is one page."""

    block_keys = PAGE_KEYS

    def __init__(self, problem: Problem, cores: int, splits: Splits) -> None:
        super().__init__(problem, cores, splits)
        batch, most_tokens = len(problem.q_lens), max(problem.q_lens)
        self.head_tile = min(problem.heads, {1: 128, 2: 64}.get(most_tokens, 32))
        few_and_long = batch <= SPLIT_THRESHOLD * cores and self.longest >= 2 * PAGE_KEYS * cores and most_tokens == 1
        if few_and_long or splits != "auto":
            self.split(batch, 0)
        self.head_blocks = ceil_div(problem.heads, self.head_tile)
        self.task_count = batch * self.head_blocks * self.parts

    def keys_processed(self, token: int) -> int:
        return self.problem.kv_lens[self.sequence_of(token)]

    def numbered(self, number: int) -> Task:
        rest, part = divmod(number, self.parts)
        sequence, head = rest // self.head_blocks, rest % self.head_blocks * self.head_tile
        heads = min(self.head_tile, self.problem.heads - head)
        return self.task(self.first_tokens[sequence], self.problem.q_lens[sequence], head, heads, part)


class Tiling128(Tiling):
    """With 128 heads, one token fills a task. The tail (the tokens of an incomplete last round) is split.

    A causal mask costs nothing here: a token's tasks stop at its last visible key.
    """

    block_keys = 4 * PAGE_KEYS

    def __init__(self, problem: Problem, cores: int, splits: Splits) -> None:
        super().__init__(problem, cores, splits)
        left_over = self.tokens % cores
        self.tail = left_over if left_over < SPLIT_THRESHOLD * cores else 0
        if splits != "auto":
            self.tail = self.tokens
        if self.tail:
            self.split(self.tail, self.tokens - self.tail)
        self.task_count = self.tokens - self.tail + self.tail * self.parts

    def keys_processed(self, token: int) -> int:
        return self.problem.token_keys[token]

    def numbered(self, number: int) -> Task:
        """The tokens that are not split are numbered first, and then the parts of the tail."""
        whole = self.tokens - self.tail
        token, part = divmod(number - whole, self.parts) if number >= whole else (number - whole, 0)
        return self.task(whole + token, 1, 0, TASK_ROWS, part)

    def assign_in_rounds(self, launch: Launch) -> None:
        if self.tail in (0, self.tokens):
            super().assign_in_rounds(launch)

    def assigned_to(self, core: int) -> Iterator[Task]:
        """A core runs its parts of the tail first."""
        if self.deal:
            return super().assigned_to(core)
        whole = self.tokens - self.tail
        tail, rest = range(whole + core, self.task_count, self.cores), range(core, whole, self.cores)
        return map(self.numbered, chain(tail, rest))


def tiling_of(problem: Problem, chip: Chip) -> Tiling:
    tiling = partial(Tiling128 if problem.heads == TASK_ROWS else GeneralTiling, problem, chip.cube_cores)
    if problem.schedule.kv_splits != "balanced":
        return tiling(problem.schedule.kv_splits)
    # With 128 heads upstream's rule splits only the last wave, which no number of parts does. So it competes too.
    tilings = [tiling("auto"), *map(tiling, range(1, MAX_PARTS + 1))]
    distinct = {(each.task_count, each.span): each for each in tilings}
    sizes = Sizes(problem.heads, 2 * (LATENT + ROPE), LATENT + ROPE, LATENT)
    return best_split(chip, sizes, ((distinct[key], distinct[key].plan()) for key in sorted(distinct)))
