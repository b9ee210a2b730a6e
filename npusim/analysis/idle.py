"""What each pipe waited for while it had nothing in flight."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from npusim.isa.dtypes import Array
from npusim.observe.trace import Trace
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.signals import SCALAR

FINISHED = "finished"
_RUN = -1


def idle_cycles(trace: Trace, start_ticks: Mapping[str, int]) -> dict[str, dict[str, dict[str, int]]]:
    """By kind of core, pipe and reason: the mean over the cores, from each one's start until the chip is done.

    A reason is the pipe that was waited for (S: the work had not been issued), `cross_core`, `mutex`, `channel`,
    `signal`, `launch` or `finished`.
    """
    reasons = list(dict.fromkeys([SCALAR, *(label.awaits for label in trace.labels if label.awaits)]))
    codes = np.array([reasons.index(label.awaits) if label.awaits else _RUN for label in trace.labels], np.int64)
    ticks: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    stalls: dict[int, Array] = {}
    for index, lane in enumerate(trace.lanes):
        if lane.kind == "link":
            continue
        spans = trace.lane_spans(index)
        waits = codes[spans["label"]]
        if lane.pipe == SCALAR:  # the first lane of its core
            stalls = {code: spans[waits == code] for code in set(waits.tolist()) - {_RUN}}
            continue
        idle = ticks[lane.kind, lane.pipe]
        edges = np.concatenate([[start_ticks[lane.core]], spans["end"]])
        idle[FINISHED] += trace.end_tick - int(edges[-1])
        # Before a span, the pipe had not been given its work: perhaps because the scalar unit was waiting itself.
        gaps = spans["start"] - edges[:-1]
        for code, stall in stalls.items():
            held = _covered(stall, spans["start"]) - _covered(stall, edges[:-1])
            idle[reasons[code]] += int(held.sum())
            gaps -= held
        # If the work then had to wait anyway, the delay is attributed to that wait, and not to issue.
        own = np.bincount(np.maximum(waits, 0), gaps + (waits != _RUN) * (spans["end"] - spans["start"]))
        idle.update(dict(zip(reasons, own.astype(np.int64).tolist(), strict=False)))
    cores = Counter((lane.kind, lane.pipe) for lane in trace.lanes)
    table: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    for (kind, pipe), idle in ticks.items():
        means = {reason: round(each / cores[kind, pipe] / TICKS_PER_CYCLE) for reason, each in idle.most_common()}
        table[kind][pipe] = {reason: cycles for reason, cycles in means.items() if cycles}
    return dict(table)


def _covered(spans: Array, until: Array) -> Array:
    """How many ticks before each of `until` the spans cover."""
    begun = np.searchsorted(spans["start"], until)
    total = np.concatenate([[0], np.cumsum(spans["end"] - spans["start"])])
    to_come = np.maximum(np.concatenate([[0], spans["end"]])[begun] - until, 0)
    return np.asarray(total[begun] - to_come)
