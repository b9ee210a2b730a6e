"""Splits tasks along their keys, and hands them to the core groups."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from math import gcd
from typing import TypeVar

from npusim.lang import ITEM_BYTES, Chip, CubeCore, Launch, Program, TaskQueue, VectorCore, ceil_div, round_up

from ..combine import MOST_PARTS, UNIT_HEADS
from ..paging import PAGE_KEYS, pages_shared
from .masks import Run, Runs, joined
from .tiling import TASK_TAKEN, Task, Tiling

_L2_LINE_BYTES = 512

C = TypeVar("C", CubeCore, VectorCore)


@lru_cache(maxsize=64)
def split(runs: Runs, most_parts: int, tile_q: int) -> list[Runs]:
    """Even shares of the plain pieces and edge blocks. No part is empty."""
    units = []
    for first, last, edge in runs:
        cuts = range(first, last, tile_q) if edge else range(round_up(first, PAGE_KEYS), last, PAGE_KEYS)
        units += [Run(start, stop, edge) for start, stop in pairwise(sorted({first, *cuts, last}))]
    parts = max(1, min(most_parts, len(units)))
    return [joined(*units[len(units) * part // parts : len(units) * (part + 1) // parts]) for part in range(parts)]


class Dispatch:
    """Upstream's way: task t runs on group t mod the number of groups."""

    def __init__(self, tiling: Tiling, chip: Chip) -> None:
        self.tiling, self.chip, self.groups = tiling, chip, chip.cube_cores
        self.split_tasks: list[Task] = []  # all tasks, if any is split
        self.token_parts: list[int] = []  # for each token of the batch; 0: it is not split
        if tiling.schedule.kv_splits != 1:
            self.split_all(list(tiling.tasks_of_core(0, 1)))
        self.task_count = len(self.split_tasks) or tiling.task_count

    def split_all(self, tasks: list[Task]) -> None:
        tiling, wanted = self.tiling, self.tiling.schedule.kv_splits
        tokens, all_keys = sum(tiling.problem.q_lens), max(1, sum(task.keys for task in tasks))
        # Joining parts costs each vector core about a block's time for each unit of heads that it is dealt.
        least_keys = tiling.tile_kv * ceil_div(tokens * ceil_div(tiling.problem.heads, UNIT_HEADS), 2 * self.groups)
        self.token_parts = [0] * tokens
        for task in tasks:
            # A task that is longer than a group's fair share of all keys would leave other groups idle.
            useful = min(task.keys * self.groups // all_keys, task.keys // least_keys, MOST_PARTS)
            parts = split(task.runs, useful if wanted == "auto" else wanted, tiling.tile_q)
            if len(parts) == 1:
                self.split_tasks.append(task)
                continue
            self.token_parts[task.token : task.token + task.tokens] = [len(parts)] * task.tokens
            self.split_tasks += [task._replace(runs=r, blocks=tiling.blocks(r), part=i) for i, r in enumerate(parts)]

    def dealt(self, group: int, groups: int) -> Iterable[Task]:
        return self.split_tasks[group::groups] if self.split_tasks else self.tiling.tasks_of_core(group, groups)

    def run(self, core: C, work: Callable[[C, Task], Program]) -> Program:
        for task in self.dealt(core.index, self.groups):
            yield from work(core, task)


class Rounds(Dispatch):
    """The same, for tasks that are not split. These need nothing of each other, so an estimate may skip some."""

    def __init__(self, tiling: Tiling, launch: Launch) -> None:
        super().__init__(tiling, launch.chip)
        self.deal = launch.deal(tiling.task_count, self.work, rereads=self.rereads(launch))

    def rereads(self, launch: Launch) -> bool:
        """Whether two rounds can read one line of the cache: for the same head, a shared page, or adjacent heads."""
        problem, heads = self.tiling.problem, self.tiling.problem.num_kv_heads
        together = gcd(self.groups, heads)  # heads that no round's end separates
        item_bytes = ITEM_BYTES[problem.kv_dtype or problem.dtype]
        widths = (together * dim * item_bytes for dim in (problem.head_dim, problem.value_dim))
        tables = (table for name, table in launch.tables.items() if name.endswith("block_table"))
        return (
            max(map(self.tiling.tasks_of_sequence, problem.q_lens)) > heads
            or (together < heads and any(width % _L2_LINE_BYTES for width in widths))
            or any(pages_shared(table, problem.kv_lens, problem.page_keys) for table in tables)
        )

    def work(self, number: int) -> tuple[int, ...]:
        task = self.tiling.task(number)
        return len(task.blocks), task.keys, task.keys * task.tokens * task.heads

    def dealt(self, group: int, groups: int) -> Iterable[Task]:
        return map(self.tiling.task, self.deal.tasks_of(group))


class Persistent(Dispatch):
    """A cube core takes the longest task left once it has issued its last P V, and tells its vector cores."""

    def __init__(self, tiling: Tiling, chip: Chip) -> None:
        super().__init__(tiling, chip)
        tasks = sorted(self.dealt(0, 1), key=lambda task: -task.keys)
        self.queue = TaskQueue(task for task in tasks if task.blocks)
        # The cube has no share in a task without keys, so nothing would stop one from taking them all.
        self.blank_tasks = [task for task in tasks if not task.blocks]

    def run(self, core: C, work: Callable[[C, Task], Program]) -> Program:
        read_cycles, write_cycles = self.chip.gm_to_ub.latency_cycles, self.chip.ub_to_gm.latency_cycles
        for blank in self.blank_tasks[core.index :: self.groups]:
            yield from work(core, blank)
        while True:
            with core.labelled("next task"):
                if isinstance(core, CubeCore):
                    task = yield from self.queue.next(core)
                    core.scalar_work(cycles=read_cycles + write_cycles)  # adds 1 to a counter, and posts the result
                    core.cross_set(TASK_TAKEN, "MTE1")
                else:
                    core.cross_wait(TASK_TAKEN)
                    task = yield from self.queue.next(core)
                    core.scalar_work(cycles=read_cycles)
            if task is None:
                return
            yield from work(core, task)


def dispatch_of(tiling: Tiling, launch: Launch) -> Dispatch:
    if tiling.schedule.scheduler == "persistent":
        return Persistent(tiling, launch.chip)
    return Rounds(tiling, launch) if tiling.schedule.kv_splits == 1 else Dispatch(tiling, launch.chip)
