"""The critical path in the summary: its cycles by cause, by stage and by source line."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import Any, TypeVar

from npusim.analysis.idle import idle_cycles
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


def _whole_cycles(ticks: Mapping[K, int]) -> dict[K, int]:
    """Rounds down, then gives the cycles that are left over to the largest remainders."""
    cycles = Counter({key: each // TICKS_PER_CYCLE for key, each in ticks.items()})
    left_over = ceil_div(sum(ticks.values()), TICKS_PER_CYCLE) - cycles.total()
    cycles.update(sorted(ticks, key=lambda key: -(ticks[key] % TICKS_PER_CYCLE))[:left_over])
    return {key: each for key, each in cycles.most_common() if each}
