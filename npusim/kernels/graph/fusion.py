"""Breadth fusion: a family of equal tiles becomes fewer, longer tasks, since each task costs scheduler time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from npusim.lang import ceil_div

from .tasks import Task

TASKS_A_FAMILY = 48
MOST_TILES_SHARING = 4
MOST_L1_LOAD_BYTES = 2 * 2**20  # of one cube task, counted before any load is shared


def bundle_vector(family: Sequence[Task]) -> list[Task]:
    """Equal bundles, as long as they can be while TASKS_A_FAMILY tasks remain."""
    size = max(1, ceil_div(len(family), TASKS_A_FAMILY))
    while size > 1 and ceil_div(len(family), size) < TASKS_A_FAMILY:
        size -= 1
    return [_joined(family[first : first + size]) for first in range(0, len(family), size)]


def tiles_sharing_a_load(tile_load_bytes: int) -> int:
    """The first step for the cube: how many output tiles with an operand in common are computed together."""
    return max(1, min(MOST_TILES_SHARING, MOST_L1_LOAD_BYTES // tile_load_bytes))


def bundle_cube(family: Sequence[Task], task_load_bytes: int) -> list[Task]:
    """The second step: spreads the family over TASKS_A_FAMILY tasks, or more if those would load too much."""
    longest = max(1, MOST_L1_LOAD_BYTES // task_load_bytes)
    count = max(min(len(family), TASKS_A_FAMILY), ceil_div(len(family), longest))
    cuts = [len(family) * i // count for i in range(count + 1)]
    return [_joined(family[first:stop]) for first, stop in pairwise(cuts)]


def _joined(tasks: Sequence[Task]) -> Task:
    def run(core: Any) -> None:
        for task in tasks:
            task.run(core)

    reads = tuple(tile for task in tasks for tile in task.reads)
    writes = tuple(tile for task in tasks for tile in task.writes)
    return Task(tasks[0].label, tasks[0].unit, run, reads, writes)
