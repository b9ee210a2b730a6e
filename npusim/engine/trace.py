"""The trace of a run, as columns, and the observer that records it."""

from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from npusim.engine.machine import Machine
from npusim.engine.ops import SCALAR, Op, Request, Signal
from npusim.engine.path import Stretch
from npusim.engine.pipes import Core, Observer, Pipe
from npusim.engine.steps import Step
from npusim.isa.dtypes import Array

SPAN = np.dtype([("lane", "<i4"), ("label", "<i4"), ("number", "<i4"), ("start", "<i8"), ("end", "<i8")])
FLOW = np.dtype([("from_lane", "<i4"), ("to_lane", "<i4"), ("label", "<i4"), ("start", "<i8"), ("end", "<i8")])
PATH = np.dtype([("lane", "<i4"), ("cause", "<i4"), ("start", "<i8"), ("end", "<i8")])


class Lane(NamedTuple):
    core: str
    kind: str
    group: int
    pipe: str


class Label(NamedTuple):
    """What a span is: an instruction, a wait that held its pipe up, or one that never ended."""

    kind: Literal["run", "wait", "stuck"]
    name: str
    stage: str
    file: str
    line: int
    awaits: str = ""  # of a wait: the pipe that ends it, cross_core or channel


@dataclass(frozen=True)
class Trace:
    """Times are ticks from the start of the launch.

    `spans` are sorted by lane, then start. An instruction's span lasts until it is done, so neighbours can
    overlap. Its `number` is that of its stage's call, or -1. A flow runs from a cross-core set to the end
    of the wait that took it. `path` is the critical path in order of time, if the whole chip was traced; its
    `cause` indexes `causes`, and the launch has lane -1.
    """

    ticks_per_us: float
    end_tick: int
    lanes: list[Lane]
    labels: list[Label]
    spans: Array
    flows: Array
    causes: list[str] = field(default_factory=list)
    path: Array = field(default_factory=lambda: np.empty(0, PATH))

    def lane_spans(self, lane: int) -> Array:
        """A copy of one lane's spans, each cut short where the next one starts."""
        first, last = np.searchsorted(self.spans["lane"], [lane, lane + 1])
        spans = self.spans[first:last].copy()
        spans["end"][:-1] = np.minimum(spans["end"][:-1], spans["start"][1:])
        return spans


class Tracer(Observer):
    """Records the cores of `groups`, or all. Their steps must be unfused."""

    def __init__(self, groups: Sequence[int] | None) -> None:
        self._groups = groups
        self._labels: dict[Label, int] = {}
        self._rows: dict[Pipe, array[int]] = defaultdict(lambda: array("q"))
        self._done: dict[Pipe, int] = {}
        self._flows = array("q")
        self._in_flight: dict[tuple[Core, Signal], deque[Sequence[tuple[Pipe, int]]]] = defaultdict(deque)

    def covers(self, group: int) -> bool:
        return self._groups is None or group in self._groups

    def _label(self, kind: Any, name: str, op: Op, awaits: str = "") -> int:
        return self._labels.setdefault(Label(kind, name, op.stage, *op.site, awaits), len(self._labels))

    def _wait_label(self, kind: str, step: Step, signal: Signal) -> int:
        return self._label(kind, signal.name, waiting_op(step, signal), signal.setter or "cross_core")

    def step(
        self,
        pipe: Pipe,
        step: Step,
        registers: Sequence[Any],
        base: int,
        cause: Signal | None,
        ready: int,
        start: int,
        done: int,
    ) -> None:
        if not self.covers(pipe.core.spec.group):
            return
        rows = self._rows[pipe]
        if cause is not None and cause.kind != "look_ahead":
            since = max(self._done.get(pipe, 0), base + step.issue)
            if ready > since:
                rows.extend((self._wait_label("wait", step, cause), -1, since, ready))
        self._done[pipe] = done
        for op in step.runs:
            assert op.instruction
            begin = done - op.instruction.busy_ticks if pipe.name == SCALAR else start
            number = -1 if op.number_slot is None else registers[op.number_slot]
            rows.extend((self._label("run", op.instruction.name, op), number, begin, done))
        if pipe.name == SCALAR:
            for signal in step.waits:
                if signal.kind == "cross":
                    label = self._wait_label("wait", step, signal)
                    for sender, tick in self._in_flight[pipe.core, signal].popleft():
                        self._flows.extend((sender.number, pipe.number, label, tick, ready))

    def delivered(self, signal: Signal, sends: Sequence[tuple[Pipe, int]], receivers: Sequence[Core]) -> None:
        traced = [send for send in sends if self.covers(send[0].core.spec.group)]
        for core in receivers:
            if self.covers(core.spec.group):
                self._in_flight[core, signal].append(traced)

    def requested(self, pipe: Pipe, request: Request) -> None:
        since, now = pipe.done, int(pipe.env.now)
        if request.kind == "get" and now > since and self.covers(pipe.core.spec.group):
            self._rows[pipe].extend((self._label("wait", request.channel.name, request.op, "channel"), -1, since, now))
            self._done[pipe] = now

    def finish(self, machine: Machine, ticks_per_us: float, path: Sequence[Stretch] = ()) -> Trace:
        cores = [core for core in machine.cores.values() if self.covers(core.spec.group)]
        pipes = [core.pipes[name] for core in cores for name in (SCALAR, *core.spec.pipes)]
        end_tick = max([machine.end_tick, *self._done.values()])
        if not machine.finished:
            end_tick += end_tick // 10 + 1  # room to show the waits that never end
        spans = []
        for lane, pipe in enumerate(pipes):
            rows = self._rows.pop(pipe, array("q"))
            if pipe.stuck and pipe.stuck[1].kind != "look_ahead":
                rows.extend((self._wait_label("stuck", *pipe.stuck), -1, pipe.done, end_tick))
            columns = np.frombuffer(rows, np.int64).reshape(-1, 4).T
            spans.append(_records(SPAN, np.full(columns.shape[1], lane), *columns))
        lane_of = np.zeros(machine.number_pipe(), np.int32)
        lane_of[[pipe.number for pipe in pipes]] = range(len(pipes))
        sender, receiver, *rest = np.frombuffer(self._flows, np.int64).reshape(-1, 5).T
        causes = {cause: number for number, cause in enumerate(dict.fromkeys(stretch.cause for stretch in path))}
        stretches = [(lane_of[pipe.number] if pipe else -1, causes[cause], a, b) for a, b, cause, pipe, _ in path]
        return Trace(
            ticks_per_us,
            end_tick,
            [Lane(pipe.core.name, pipe.core.spec.kind, pipe.core.spec.group, pipe.name) for pipe in pipes],
            list(self._labels),
            np.concatenate([np.empty(0, SPAN), *spans]),
            _records(FLOW, lane_of[sender], lane_of[receiver], *rest),
            list(causes),
            np.array(stretches, PATH),
        )


def waiting_op(step: Step, signal: Signal) -> Op:
    """The op of a step that waits on a signal: a wait, or an instruction held by the unit flag."""
    return next((op for op in step.ops if op.kind == "wait" and op.signal is signal), None) or step.runs[0]


def _records(dtype: np.dtype[Any], *columns: Array) -> Array:
    records = np.empty(len(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        records[name] = column
    return records
