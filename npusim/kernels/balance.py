"""`kv_splits: balanced`: the host code's choice of the KV split that fills the last wave of tasks best.

It ranks the splits with a rough estimate of the busiest core group's work. The estimate only picks a schedule: the time
of a run is simulated as always. Its constants were tuned on sweeps of decode shapes on the simulated 910B2.
"""

from collections.abc import Iterable, Sequence
from heapq import heapreplace
from math import inf
from typing import NamedTuple, TypeVar

from npusim.lang import Chip, ceil_div, round_up

from .combine import UNIT_HEADS
from .paging import PAGE_KEYS

_PORT_USE = 0.45  # the fraction of its port's rate at which a core gets keys from HBM
_TASK_CYCLES, _OUTPUT_ELEMENT_CYCLES = 2000, 0.2  # to fill and drain a task's pipeline, and to store its output
_BARRIER_CYCLES, _PART_CYCLES = 2500, 300  # to start the combine stage, and for each part of a unit that it adds

T = TypeVar("T")
Work = tuple[int, int]  # a task's query rows and keys


class Sizes(NamedTuple):
    heads: int
    key_bytes: int  # that a task loads per key
    head_dim: int
    value_dim: int


class Plan(NamedTuple):
    """The work that one split makes."""

    tasks: Sequence[Sequence[Work]]  # of each core group
    token_parts: Sequence[int]  # the number of parts of each token that is combined


def to_first_free(tasks: Iterable[Work], groups: int) -> list[list[Work]]:
    """The tasks that each group would take from a queue."""
    taken: list[list[Work]] = [[] for _ in range(groups)]
    loads = [(0, group) for group in range(groups)]
    for rows, keys in tasks:
        load, group = loads[0]
        heapreplace(loads, (load + keys, group))
        taken[group].append((rows, keys))
    return taken


def best_split(chip: Chip, sizes: Sizes, plans: Iterable[tuple[T, Plan]]) -> T:
    """The plans come in order of their number of tasks. Of equally good ones, the first wins."""
    start_gap_cycles = chip.dispatch_us * chip.start_gap_ratio * chip.clock_mhz
    ranked: list[tuple[float, T]] = []
    best_cycles = inf
    for split, plan in plans:
        loads = [sum(_task_cycles(chip, sizes, *task) for task in tasks) for tasks in plan.tasks]
        combine_cycles = _combine_cycles(chip, sizes, plan.token_parts)
        if sum(loads) / len(loads) + combine_cycles >= best_cycles:  # more parts can only add to this
            break
        busiest = max((load + group * start_gap_cycles for group, load in enumerate(loads) if load), default=0)
        ranked.append((busiest + combine_cycles, split))
        best_cycles = min(best_cycles, busiest + combine_cycles)
    return min(ranked, key=lambda each: each[0])[1]


def _task_cycles(chip: Chip, sizes: Sizes, rows: int, keys: int) -> float:
    load_cycles = sizes.key_bytes / (_PORT_USE * chip.gm_to_l1_nz.miss_bytes_per_cycle)
    cube_cycles = rows * (sizes.head_dim + sizes.value_dim) / chip.cube_macs_per_cycle
    fixed_cycles = _TASK_CYCLES + _OUTPUT_ELEMENT_CYCLES * rows * sizes.value_dim
    return fixed_cycles + round_up(keys, PAGE_KEYS) * (load_cycles + cube_cycles)


def _combine_cycles(chip: Chip, sizes: Sizes, token_parts: Sequence[int]) -> float:
    if not any(token_parts):
        return 0
    units = [parts for parts in token_parts for _ in range(ceil_div(sizes.heads, UNIT_HEADS))]
    cores = 2 * chip.cube_cores
    return _BARRIER_CYCLES + _PART_CYCLES * max(sum(units[core::cores]) for core in range(cores))
