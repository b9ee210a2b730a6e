"""The observer that records a trace. It logs one row per step, and expands the rows into spans at the end."""

from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from npusim.engine.events import Executed, Observer, PipeId, Send
from npusim.engine.machine import Machine
from npusim.engine.steps import Step
from npusim.errors import Finding
from npusim.isa.dtypes import Array
from npusim.isa.tile import Tile
from npusim.observe.path import Stretch
from npusim.observe.trace import FLOW, PATH, SPAN, Label, Lane, Sighting, Trace, records
from npusim.observe.traffic import traffic_of
from npusim.program.cores import CoreSpec
from npusim.program.ops import Op, Request
from npusim.program.signals import SCALAR, Signal

_AWAITS = {"get": "channel", "wait_word": "signal", "sleep": "signal", "relaunch": "launch"}  # requests that take time
_UNTIL_DONE = 2**60  # the end of a span whose length is known only when it runs


class Tracer(Observer):
    """Records the cores of `groups`, or all cores.

    A pattern is the list of spans that a step makes: (label, start, end, whether it follows a barrier), in ticks
    from the step's start. A row of a log is (pattern, number, began, start, done before, done), as in `Executed`.
    """

    def __init__(self, groups: Sequence[int] | None) -> None:
        self._groups = groups
        self._labels: dict[Label, int] = {}
        self._patterns: dict[tuple[tuple[int, int, int, bool], ...], int] = {}
        self._logs: dict[PipeId | tuple[int, int], array[int]] = defaultdict(lambda: array("q"))  # a link's by ranks
        self._last_tick = 0
        self._sightings: list[Sighting] = []
        self._flows = array("q")
        self._word_writes: dict[Any, tuple[int, int]] = {}  # which pipe made each, and when
        self._in_flight: dict[tuple[CoreSpec, Signal], deque[Sequence[Send]]] = defaultdict(deque)

    def covers(self, group: int) -> bool:
        return self._groups is None or group in self._groups

    def _label(self, kind: Any, name: str, op: Op, awaits: str = "") -> int:
        return self._labels.setdefault(Label(kind, name, op.stage, *op.site, awaits), len(self._labels))

    def _run_label(self, name: str, op: Op) -> int:
        label = Label("run", name, op.stage, op.site.file, op.site.line, "", *_operands(op))
        return self._labels.setdefault(label, len(self._labels))

    def _single(self, label: int) -> int:
        """The pattern of one span."""
        return self._patterns.setdefault(((label, 0, _UNTIL_DONE, False),), len(self._patterns))

    def _span(self, lane: PipeId | tuple[int, int], label: int, start: int, end: int) -> None:
        self._logs[lane].extend((self._single(label), -1, start, start, end, end))

    def _wait_label(self, kind: str, step: Step, signal: Signal) -> int:
        return self._label(kind, signal.name, step.waiting_op(signal), signal.setter or "cross_core")

    def _request_label(self, kind: str, request: Request) -> int:
        name = f"signal {request.channel.name}" if request.kind == "wait_word" else request.channel.name
        return self._label(kind, name, request.op, _AWAITS[request.kind])

    def _pattern(self, pipe: PipeId, step: Step) -> int:
        variable = step.transfer or step.interlocked
        spans = tuple(
            (self._run_label(op.instruction.name, op), start, _UNTIL_DONE if variable else end, after_barrier)
            for op, (start, end, after_barrier) in zip(step.runs, step.run_times, strict=True)
            if op.instruction
        )
        if pipe.name == SCALAR and (issue_ticks := step.run_times[0][0] if step.runs else step.busy):
            ops = [*step.ops, *(op for _, steps in step.parts for each in steps for op in each.ops)]
            label = self._label(
                "issue", "issue" if step.parts else "scalar work", max(ops, key=lambda op: op.issue_ticks)
            )
            spans = ((label, 0, issue_ticks, False), *spans)
        pattern = step.cache[self] = self._patterns.setdefault(spans, len(self._patterns))
        return pattern

    def sighted(self, finding: Finding) -> None:
        """Notes how far the pipes that a new finding names have got."""
        done = {(pipe.core.name, pipe.name): log[-1] for pipe, log in self._logs.items() if isinstance(pipe, PipeId)}
        for at in finding.locations:
            if at.core and at.pipe and at.file and at.line:
                self._sightings.append(Sighting(at.core, at.pipe, at.file, at.line, done.get((at.core, at.pipe), 0)))

    def executed(self, event: Executed) -> None:
        pipe, step, signal = event.pipe, event.step, event.awaited
        if crossing := event.crossing:
            label = self._run_label("put" if crossing.source == pipe.core.rank else "get", step.runs[0])
            self._span(crossing[:2], label, crossing.start, crossing.end)
        if self._groups is not None and pipe.core.group not in self._groups:
            return
        if event.done > self._last_tick:
            self._last_tick = event.done
        if (
            signal
            and (ready := event.ready) > event.done_before
            and ready > event.issued
            and signal.kind != "look_ahead"
        ):
            since = event.issued if event.issued > event.done_before else event.done_before
            if (pattern := step.cache.get((self, signal))) is None:
                pattern = step.cache[self, signal] = self._single(self._wait_label("wait", step, signal))
            self._logs[pipe].fromlist([pattern, -1, since, since, ready, ready])
        if step.runs or (step.busy and pipe.name == SCALAR):
            began, slot = event.began, step.runs[0].number_slot if step.runs else None
            if step.unit:
                if event.start > (since := max(event.done_before, began)):
                    self._span(
                        pipe, self._label("wait", f"the {step.unit} unit", step.runs[0], step.unit), since, event.start
                    )
                began = event.start
            if (pattern := step.cache.get(self)) is None:
                pattern = self._pattern(pipe, step)
            number = -1 if slot is None else event.registers[slot]
            self._logs[pipe].fromlist([pattern, number, began, event.start, event.done_before, event.done])
        if pipe.name == SCALAR or pipe.core.kind.cross_wait_pipes:
            for signal in step.waits:
                if signal.kind == "cross":
                    if (flag := step.cache.get((self, signal, "flow"))) is None:
                        flag = step.cache[self, signal, "flow"] = self._wait_label("wait", step, signal)
                    for sender, _, tick in self._in_flight[pipe.core, signal].popleft():
                        self._flows.fromlist([sender.number, pipe.number, flag, tick, event.ready])

    def delivered(self, signal: Signal, sends: Sequence[Send], receivers: Sequence[CoreSpec]) -> None:
        traced = sends if self._groups is None else [send for send in sends if send[0].core.group in self._groups]
        for core in receivers:
            if self.covers(core.group):
                self._in_flight[core, signal].append(traced)

    def requested(self, pipe: PipeId, request: Request, made: int, served: int) -> None:
        if not self.covers(pipe.core.group):
            return
        self._last_tick = max(self._last_tick, served)
        if served > made:
            self._span(pipe, self._request_label("wait", request), made, served)
        if request.kind == "write_word":
            self._word_writes[request.item] = pipe.number, served
        elif request.kind == "wait_word" and request.item.seen in self._word_writes:
            sender, tick = self._word_writes[request.item.seen]
            self._flows.extend((sender, pipe.number, self._request_label("wait", request), tick, served))

    def finish(self, machine: Machine, ticks_per_us: float, path: Sequence[Stretch] = ()) -> Trace:
        cores = [core for core in machine.cores.values() if self.covers(core.spec.group)]
        end_tick = int(max(machine.end_tick, self._last_tick))
        if not machine.finished:
            end_tick += end_tick // 10 + 1  # room to show the waits that never end
        lanes: dict[PipeId | tuple[int, int], Lane] = {}
        lane_of = np.zeros(sum(len(core.pipes) for core in machine.cores.values()), np.int32)
        for core in cores:
            spec, request = core.spec, core.scalar.request
            for pipe in (core.pipes[name] for name in (SCALAR, *spec.kind.pipes)):
                lane_of[pipe.id.number] = len(lanes)
                lanes[pipe.id] = Lane(spec.name, spec.kind.name, spec.group, pipe.id.name, spec.rank)
                if pipe.stuck and pipe.stuck[1].kind != "look_ahead":
                    self._span(pipe.id, self._wait_label("stuck", *pipe.stuck), pipe.done, end_tick)
                elif pipe is core.scalar and request and request.kind in ("wait_word", "sleep"):
                    self._span(pipe.id, self._request_label("stuck", request), pipe.done, end_tick)
        for ranks in sorted(key for key in self._logs if isinstance(key, tuple)):
            if end := next((core.spec for rank in ranks for core in cores if core.spec.rank == rank), None):
                lanes[ranks] = Lane(f"rank{ranks[0]}.link", "link", end.group, f"to rank{ranks[1]}", end.rank)
        sender, receiver, *rest = np.frombuffer(self._flows, np.int64).reshape(-1, 5).T
        flows = records(FLOW, lane_of[sender], lane_of[receiver], *rest)
        causes = {cause: number for number, cause in enumerate(dict.fromkeys(stretch.cause for stretch in path))}
        stretches = [(lane_of[pipe.number] if pipe else -1, causes[cause], a, b) for a, b, cause, pipe, _ in path]
        spans = self._expanded([self._logs.pop(key, array("q")) for key in lanes])
        return Trace(
            ticks_per_us,
            end_tick,
            [*lanes.values()],
            [*self._labels],
            spans,
            flows,
            [*causes],
            np.array(stretches, PATH),
            *traffic_of(machine.shared.memory.memories),
            self._sightings,
        )

    def _expanded(self, logs: list["array[int]"]) -> Array:
        """The spans of all lanes."""
        table = np.array([span for pattern in self._patterns for span in pattern], np.int64).reshape(-1, 4)
        lengths = np.array([len(pattern) for pattern in self._patterns], np.int64)
        table_ends, first = lengths.cumsum(), 0
        spans = np.empty(sum(lengths[np.frombuffer(log, np.int64)[::6]].sum() for log in logs), SPAN)
        for lane in range(len(logs)):
            rows = np.frombuffer(logs.pop(0), np.int64).reshape(-1, 6)
            counts = lengths[rows[:, 0]]
            entries = (table_ends[rows[:, 0]] - counts.cumsum()).repeat(counts) + np.arange(counts.sum())
            label, start_offset, end_offset, after_barrier = table[entries].T
            _, number, began, start, done_before, done = rows.repeat(counts, axis=0).T
            origin = np.where(after_barrier, start, began)
            end = np.clip(origin + end_offset, done_before, done)
            spans[first : (first := first + len(end))] = records(SPAN, lane, label, number, origin + start_offset, end)
        return spans


def _operands(op: Op) -> tuple[int, str, str]:
    """The bytes, shape and buffers of an instruction's label."""
    assert op.instruction
    written, read = (
        [each for each in operands if isinstance(each, Tile)]
        for operands in (op.instruction.destinations, op.instruction.sources)
    )
    sides = [tiles for tiles in (written, read) if tiles]
    moved = filter(None, (op.cost.gm.tile, op.cost.gm.second)) if op.cost.gm else written or read
    return (
        sum(tile.size * tile.item_bytes for tile in moved),
        " <- ".join(", ".join(f"{tile.dtype}{list(tile.shape)}" for tile in tiles) for tiles in sides),
        " <- ".join(", ".join(f"{tile.space} {tile.region.name}" for tile in tiles) for tiles in sides),
    )
