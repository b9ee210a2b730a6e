"""The critical path in the summary: its cycles by cause, by stage and by source line."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from npusim.analysis.idle import FINISHED, idle_cycles
from npusim.isa.tile import ceil_div
from npusim.observe.path import Stretch
from npusim.observe.trace import Trace
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.signals import SCALAR

K = TypeVar("K", bound=Hashable)


def path_tables(path: Sequence[Stretch], trace: Trace, start_ticks: Mapping[str, int]) -> dict[str, Any]:
    """Each of the three tables sums to the run's cycles, and is sorted with the largest first."""
    by_op = Counter[Any]()
    for start, end, cause, _, op in path:
        by_op[cause, op] += end - start
    causes, stages, lines = Counter[str](), Counter[str](), Counter[tuple[str, str, str, int]]()
    for (cause, op), ticks in by_op.items():
        stage, (file, line) = (op.stage, op.site) if op else ("", ("", 0))
        causes[cause] += ticks
        stages[stage] += ticks
        lines[cause, stage, file, line] += ticks
    cores = {lane.core for lane in trace.lanes if lane.kind != "link" and lane.pipe != SCALAR}
    return {
        "cycles_by_cause": _whole_cycles(causes),
        "cycles_by_stage": _whole_cycles(stages),
        "lines": [
            {"cycles": cycles, "cause": cause, "stage": stage, "file": file, "line": line}
            for (cause, stage, file, line), cycles in _whole_cycles(lines).items()
        ],
        "started_cycles": round(fmean(trace.end_tick - start_ticks[core] for core in cores) / TICKS_PER_CYCLE),
        "idle_cycles": idle_cycles(trace, start_ticks),
    }


def scaled_tables(
    path: Sequence[Stretch], trace: Trace, start_ticks: Mapping[str, int], middle: tuple[float, float], end_tick: int
) -> dict[str, Any]:
    """The tables of a run that ends at `end_tick`, from a sample whose `middle` stands for all that it skipped."""
    added = end_tick - path[-1].end
    ticks = np.array([path[0].start, *(stretch.end for stretch in path)])
    ticks += np.rint(np.interp(ticks, (middle[0], max(middle[1], middle[0] + 1)), (0, added))).astype(np.int64)
    ticks[-1] = end_tick
    scaled = [
        Stretch(start, end, *stretch[2:]) for stretch, (start, end) in zip(path, pairwise(ticks.tolist()), strict=True)
    ]
    tables = path_tables(scaled, trace, start_ticks)
    scale = 1 + added / TICKS_PER_CYCLE / tables["started_cycles"]
    for reasons in (reasons for pipes in tables["idle_cycles"].values() for reasons in pipes.values()):
        # A pipe runs out of work only once, but one that is never used has none all the time.
        unused = set(reasons) == {FINISHED} and reasons[FINISHED] >= tables["started_cycles"] - 1
        reasons |= {key: round(cycles * scale) for key, cycles in reasons.items() if key != FINISHED or unused}
    return tables | {"started_cycles": round(tables["started_cycles"] * scale)}


def summed_tables(launches: Sequence[Mapping[str, Any]], cores: Sequence[Mapping[str, int]]) -> dict[str, Any]:
    """The tables of consecutive launches as one. `cores` has the number of each kind that each launch starts.

    A core that a launch does not start has no work during it.
    """
    causes, stages, lines = Counter[str](), Counter[str](), Counter[tuple[tuple[str, Any], ...]]()
    for tables in launches:
        causes.update(tables["cycles_by_cause"])
        stages.update(tables["cycles_by_stage"])
        for line in tables["lines"]:
            lines[tuple(item for item in line.items() if item[0] != "cycles")] += line["cycles"]
    idle: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    pipes = ((kind, pipe) for tables in launches for kind, of_kind in tables["idle_cycles"].items() for pipe in of_kind)
    for kind, pipe in dict.fromkeys(pipes):
        reasons, most = Counter[str](), max(started.get(kind, 1) for started in cores) or 1
        for tables, started in zip(launches, cores, strict=True):
            its_own = tables["idle_cycles"].get(kind, {}).get(pipe)
            share = 0 if its_own is None else started.get(kind, 1) / most
            reasons.update({reason: round(share * cycles) for reason, cycles in (its_own or {}).items()})
            reasons[FINISHED] += round((1 - share) * tables["started_cycles"])
        idle[kind][pipe] = dict((+reasons).most_common())
    return {
        "cycles_by_cause": dict(causes.most_common()),
        "cycles_by_stage": dict(stages.most_common()),
        "lines": [{"cycles": cycles, **dict(line)} for line, cycles in lines.most_common()],
        "started_cycles": sum(tables["started_cycles"] for tables in launches),
        "idle_cycles": dict(idle),
    }


def _whole_cycles(ticks: Mapping[K, int]) -> dict[K, int]:
    """Rounds down, then gives the cycles that are left over to the largest remainders."""
    cycles = Counter({key: each // TICKS_PER_CYCLE for key, each in ticks.items()})
    left_over = ceil_div(sum(ticks.values()), TICKS_PER_CYCLE) - cycles.total()
    cycles.update(sorted(ticks, key=lambda key: -(ticks[key] % TICKS_PER_CYCLE))[:left_over])
    return {key: each for key, each in cycles.most_common() if each}
