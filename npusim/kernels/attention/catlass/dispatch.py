"""Splits tasks along their keys, and assigns them to the core groups."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from math import gcd
from typing import TypeVar

from npusim.lang import ITEM_BYTES, Chip, CubeCore, Launch, Program, TaskQueue, VectorCore, ceil_div

from ...balance import Plan, Work, best_split, to_first_free
from ...combine import MAX_PARTS, UNIT_HEADS
from ...paging import PAGE_KEYS, pages_shared
from ..masks import Run, Runs, joined
from .tiling import TASK_TAKEN, Task, Tiling, cut

_L2_LINE_BYTES = 512

C = TypeVar("C", CubeCore, VectorCore)


@lru_cache(maxsize=64)
def split(runs: Runs, most_parts: int, tile_q: int) -> list[Runs]:
    """Divides the plain pieces and the edge blocks evenly among the parts. No part is empty."""
    units = [Run(start, stop, run.edge) for run in runs for start, stop in cut(run, tile_q, PAGE_KEYS)]
    parts = max(1, min(most_parts, len(units)))
    return [joined(*units[len(units) * part // parts : len(units) * (part + 1) // parts]) for part in range(parts)]


class Dispatch:
    """Round-robin, as upstream: task t runs on group t mod the number of groups."""

    def __init__(self, tiling: Tiling, chip: Chip) -> None:
        self.tiling, self.chip, self.groups = tiling, chip, chip.cube_cores
        self.split_tasks: list[Task] = []  # all tasks, if any is split
        self.token_parts: list[int] = []  # the number of parts for each token of the batch, or 0 if it is not split
        if tiling.schedule.kv_splits != 1:
            self.split_all(list(tiling.tasks_of_core(0, 1)))
        self.task_count = len(self.split_tasks) or tiling.task_count

    def split_all(self, tasks: list[Task]) -> None:
        tiling, wanted = self.tiling, self.tiling.schedule.kv_splits
        if wanted == "balanced":
            plans = ((count, self.plan(tasks, count)) for count in range(1, MAX_PARTS + 1))
            wanted = best_split(self.chip, tiling.problem.balance_sizes, plans)
        tokens, all_keys = sum(tiling.problem.q_lens), max(1, sum(task.keys for task in tasks))
        # Merging the parts costs a vector core about one block's time per unit of heads that it merges.
        least_keys = tiling.tile_kv * ceil_div(tokens * ceil_div(tiling.problem.heads, UNIT_HEADS), 2 * self.groups)
        self.token_parts = [0] * tokens
        for task in tasks:
            # A task that is longer than a group's fair share of all keys would leave other groups idle.
            useful = min(task.keys * self.groups // all_keys, task.keys // least_keys, MAX_PARTS)
            parts = split(task.runs, useful if wanted == "auto" else wanted, tiling.tile_q)
            if len(parts) == 1:
                self.split_tasks.append(task)
                continue
            self.token_parts[task.token : task.token + task.tokens] = [len(parts)] * task.tokens
            self.split_tasks += [task._replace(runs=r, blocks=tiling.blocks(r), part=i) for i, r in enumerate(parts)]

    def plan(self, tasks: list[Task], most_parts: int) -> Plan:
        work, token_parts = [], [0] * sum(self.tiling.problem.q_lens)
        for task in tasks:
            parts = split(task.runs, most_parts, self.tiling.tile_q)
            work += [(task.tokens * task.heads, sum(run.stop - run.start for run in runs)) for runs in parts]
            if len(parts) > 1:
                token_parts[task.token : task.token + task.tokens] = [len(parts)] * task.tokens
        return Plan(self.assign(work), token_parts)

    def assign(self, work: list[Work]) -> list[list[Work]]:
        """The tasks that each group would get."""
        return [work[group :: self.groups] for group in range(self.groups)]

    def tasks_of(self, group: int, groups: int) -> Iterable[Task]:
        return self.split_tasks[group::groups] if self.split_tasks else self.tiling.tasks_of_core(group, groups)

    def run(self, core: C, work: Callable[[C, Task], Program]) -> Program:
        for task in self.tasks_of(core.index, self.groups):
            yield from work(core, task)

    def start(self, launch: Launch, cube: Callable[..., Program], vector: Callable[..., Program]) -> None:
        """Checks that the buffers fit, and starts the programs on all core groups."""
        problem = self.tiling.problem
        tiles = self.tiling.schedule.model_dump(include={"tile_q", "tile_kv", "softmax_rows", "prelaunch"})
        launch.require_fit(head_dim=problem.head_dim, head_dim_v=problem.value_dim, **tiles)
        launch.count_flops(self.tiling.mask.flops())
        launch.start(cube=cube, vector=vector, tasks=self.task_count)


class Rounds(Dispatch):
    """Round-robin for tasks that are not split. Such tasks are independent, so an estimate may skip some rounds."""

    def __init__(self, tiling: Tiling, launch: Launch) -> None:
        super().__init__(tiling, launch.chip)
        self.deal = launch.deal(tiling.task_count, self.work, rereads=self.rereads(launch))

    def rereads(self, launch: Launch) -> bool:
        """Whether two rounds can read one line of the cache: for the same head, a shared page, or adjacent heads."""
        problem, heads = self.tiling.problem, self.tiling.problem.num_kv_heads
        together = gcd(self.groups, heads)  # the number of heads that are always in the same round
        item_bytes = ITEM_BYTES[problem.kv_dtype or problem.dtype]
        widths = (together * dim * item_bytes for dim in (problem.head_dim, problem.value_dim))
        tables = (table for name, table in launch.tables.items() if name.endswith("block_table"))
        first_pages = self.tiling.mask.first_pages()
        return (
            max(map(self.tiling.tasks_of_sequence, problem.q_lens)) > heads
            or (together < heads and any(width % _L2_LINE_BYTES for width in widths))
            or any(pages_shared(table, problem.kv_lens, problem.page_keys, first_pages) for table in tables)
        )

    def work(self, number: int) -> tuple[int, ...]:
        task = self.tiling.task(number)
        return len(task.blocks), task.keys, task.keys * task.tokens * task.heads

    def tasks_of(self, group: int, groups: int) -> Iterable[Task]:
        return map(self.tiling.task, self.deal.tasks_of(group))


class Persistent(Dispatch):
    """A cube core takes the longest task left once it has issued its last P V, and tells its vector cores."""

    def __init__(self, tiling: Tiling, chip: Chip) -> None:
        super().__init__(tiling, chip)
        tasks = sorted(self.tasks_of(0, 1), key=lambda task: -task.keys)
        self.queue = TaskQueue(task for task in tasks if task.blocks)
        # A task without keys costs the cube no time, so one cube would take them all. They are assigned round-robin.
        self.empty_tasks = [task for task in tasks if not task.blocks]

    def assign(self, work: list[Work]) -> list[list[Work]]:
        return to_first_free(sorted(work, key=lambda task: -task[1]), self.groups)

    def run(self, core: C, work: Callable[[C, Task], Program]) -> Program:
        read_cycles, write_cycles = self.chip.gm_to_ub.latency_cycles, self.chip.ub_to_gm.latency_cycles
        for empty in self.empty_tasks[core.index :: self.groups]:
            yield from work(core, empty)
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
