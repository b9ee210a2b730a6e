"""Bundles a family of tasks (the tiles of one operation) into fewer, longer ones, as each task costs scheduler time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from npusim.lang import ceil_div

from .tasks import Task

TASKS_PER_FAMILY = 48
MAX_TILES_SHARING = 4
MAX_L1_LOAD_BYTES = 2 * 2**20  # per cube task; a shared load counts once for each tile that uses it


def bundle_vector(family: Sequence[Task]) -> list[Task]:
    """Makes bundles of equal size, as large as possible while at least TASKS_PER_FAMILY tasks remain."""
    size = max(1, ceil_div(len(family), TASKS_PER_FAMILY))
    while size > 1 and ceil_div(len(family), size) < TASKS_PER_FAMILY:
        size -= 1
    return [_bundle(family[first : first + size]) for first in range(0, len(family), size)]


def tiles_sharing_a_load(tile_load_bytes: int) -> int:
    """The first step of bundling for the cube: how many output tiles that share an operand are computed together."""
    return max(1, min(MAX_TILES_SHARING, MAX_L1_LOAD_BYTES // tile_load_bytes))


def bundle_cube(family: Sequence[Task], task_load_bytes: int) -> list[Task]:
    """The second step: makes TASKS_PER_FAMILY bundles, or more if a bundle would load too many bytes."""
    longest = max(1, MAX_L1_LOAD_BYTES // task_load_bytes)
    count = max(min(len(family), TASKS_PER_FAMILY), ceil_div(len(family), longest))
    bounds = [len(family) * i // count for i in range(count + 1)]
    return [_bundle(family[first:stop]) for first, stop in pairwise(bounds)]


def _bundle(tasks: Sequence[Task]) -> Task:
    def run(core: Any) -> None:
        for task in tasks:
            task.run(core)

    reads = tuple(tile for task in tasks for tile in task.reads)
    writes = tuple(tile for task in tasks for tile in task.writes)
    return Task(tasks[0].label, tasks[0].unit, run, reads, writes)
