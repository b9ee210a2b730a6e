"""The trace of a run, as columns, and the observer that records it."""

from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from npusim.engine.links import Fabric
from npusim.engine.machine import Machine
from npusim.engine.ops import SCALAR, Op, Request, Signal
from npusim.engine.path import Stretch
from npusim.engine.pipes import Core, Observer, Pipe
from npusim.engine.steps import Step
from npusim.isa.dtypes import Array

SPAN = np.dtype([("lane", "<i4"), ("label", "<i4"), ("number", "<i4"), ("start", "<i8"), ("end", "<i8")])
FLOW = np.dtype([("from_lane", "<i4"), ("to_lane", "<i4"), ("label", "<i4"), ("start", "<i8"), ("end", "<i8")])
PATH = np.dtype([("lane", "<i4"), ("cause", "<i4"), ("start", "<i8"), ("end", "<i8")])

_AWAITS = {"get": "channel", "look": "signal", "relaunch": "launch"}  # by the kind of a request that can take time


class Lane(NamedTuple):
    """A pipe. One direction between two ranks has kind "link", and the first traced group at one of its ends."""

    core: str
    kind: str
    group: int
    pipe: str
    rank: int = 0


class Label(NamedTuple):
    """What a span is: an instruction, a wait that held its pipe up, or one that never ended."""

    kind: Literal["run", "wait", "stuck"]
    name: str
    stage: str
    file: str
    line: int
    awaits: str = ""  # of a wait: the pipe that ends it, cross_core, channel, signal or launch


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
        self._link_rows: dict[tuple[int, int], array[int]] = defaultdict(lambda: array("q"))  # by the ranks at its ends
        self._posts: dict[Any, tuple[int, int]] = {}  # who made each post to a signal word, and when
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
        if step.transfer and isinstance(fabric := pipe.core.machine.memory, Fabric) and (crossing := fabric.crossing):
            label = self._label("run", "put" if step.transfer.write else "get", step.runs[0])
            self._link_rows[crossing.source, crossing.destination].extend((label, -1, crossing.start, crossing.end))
        if not self.covers(pipe.core.spec.group):
            return
        rows = self._rows[pipe]
        if cause is not None and cause.kind != "look_ahead":
            since = max(self._done.get(pipe, 0), base + step.issue)
            if ready > since:
                rows.extend((self._wait_label("wait", step, cause), -1, since, ready))
        if step.unit and start > (since := max(self._done.get(pipe, 0), base + step.issue, ready)):
            rows.extend((self._label("wait", f"the {step.unit} unit", step.runs[0], step.unit), -1, since, start))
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
        if not self.covers(pipe.core.spec.group):
            return
        if request.kind in _AWAITS and now > since:
            self._rows[pipe].extend((self._request_label("wait", request), -1, since, now))
            self._done[pipe] = now
        if request.kind == "post":
            self._posts[request.item] = pipe.number, now
        elif request.kind == "look" and request.item.seen in self._posts:
            sender, tick = self._posts[request.item.seen]
            self._flows.extend((sender, pipe.number, self._request_label("wait", request), tick, now))

    def _request_label(self, kind: str, request: Request) -> int:
        name = f"signal {request.channel.name}" if request.kind == "look" else request.channel.name
        return self._label(kind, name, request.op, _AWAITS[request.kind])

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
            elif pipe.name == SCALAR and (request := pipe.core.scalar.request) and request.kind == "look":
                rows.extend((self._request_label("stuck", request), -1, pipe.done, end_tick))
            spans.append(_spans(lane, rows))
        specs = [pipe.core.spec for pipe in pipes]
        lanes = [Lane(at.name, at.kind, at.group, pipe.name, at.rank) for at, pipe in zip(specs, pipes, strict=True)]
        for (source, destination), rows in sorted(self._link_rows.items()):
            if end := next((at for rank in (source, destination) for at in specs if at.rank == rank), None):
                spans.append(_spans(len(lanes), rows))
                lanes.append(Lane(f"rank{source}.link", "link", end.group, f"to rank{destination}", end.rank))
        lane_of = np.zeros(machine.number_pipe(), np.int32)
        lane_of[[pipe.number for pipe in pipes]] = range(len(pipes))
        sender, receiver, *rest = np.frombuffer(self._flows, np.int64).reshape(-1, 5).T
        causes = {cause: number for number, cause in enumerate(dict.fromkeys(stretch.cause for stretch in path))}
        stretches = [(lane_of[pipe.number] if pipe else -1, causes[cause], a, b) for a, b, cause, pipe, _ in path]
        return Trace(
            ticks_per_us,
            end_tick,
            lanes,
            list(self._labels),
            np.concatenate([np.empty(0, SPAN), *spans]),
            _records(FLOW, lane_of[sender], lane_of[receiver], *rest),
            list(causes),
            np.array(stretches, PATH),
        )


def waiting_op(step: Step, signal: Signal) -> Op:
    """The op of a step that waits on a signal: a wait, or an instruction held by the unit flag."""
    return next((op for op in step.ops if op.kind == "wait" and op.signal is signal), None) or step.runs[0]


def _spans(lane: int, rows: "array[int]") -> Array:
    columns = np.frombuffer(rows, np.int64).reshape(-1, 4).T
    return _records(SPAN, np.full(columns.shape[1], lane), *columns)


def _records(dtype: np.dtype[Any], *columns: Array) -> Array:
    records = np.empty(len(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        records[name] = column
    return records
