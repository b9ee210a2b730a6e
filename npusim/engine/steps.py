"""Compiles a recording into steps, so that replaying it costs little.

These are the timing rules, op by op. A pipe has two times: when it is `free` to start an op, and when all its work
is `done`.

    every op   free = max(free, the time at which it was issued)
    run        free += busy; done = max(done, free + latency)
               An op that needs a shared unit first waits for its turn there, unless it directly follows an op of
               the same pipe and the same recording that had that unit too.
    barrier    free = max(free, done)
    wait       free = max(free, the oldest timestamp of the signal)
    set, send  carry the timestamp max(free, done)
    lock       a wait, for the timestamp of the mutex's previous unlock, unless that was on the same pipe

A step is some waits, then a run of ops whose times are fixed offsets from its start, and then some sets. This file
applies the rules within a step, and pipes.py applies them from one step to the next.
"""

from dataclasses import dataclass, field
from typing import Any

from npusim.engine.memory import Transfer
from npusim.engine.moments import moment
from npusim.isa.tile import Tile
from npusim.program.ops import Op, Recording
from npusim.program.signals import SCALAR, Signal


@dataclass(slots=True, eq=False)
class Step:
    """Times are ticks from the step's start, except `issue`, which counts from its segment's start."""

    waits: tuple[Signal, ...] = ()
    issue: int = 0
    first_barrier: int | None = None  # the pipe's earlier work must be done by then
    busy: int = 0  # until the pipe is free
    span: int = 0  # until all the step's work is done
    transfer: Transfer | None = None
    written: Tile | None = None  # the tile of GM that its one instruction writes
    unit: str = ""
    interlocked: Op | None = None
    sets: tuple[Signal, ...] = ()
    wakes: tuple[str, ...] = ()
    sends: tuple[Op, ...] = ()
    parts: list[tuple[str, list["Step"]]] = field(default_factory=list)  # what a segment issues to each pipe
    mutex_ops: tuple[tuple[Op, Signal], ...] = ()  # of a recording's first segment: all its locks and unlocks
    ops: list[Op] = field(default_factory=list)
    runs: list[Op] = field(default_factory=list)
    # For the trace, per run: its start, the span up to its end, and whether a barrier of the step comes before it.
    run_times: list[tuple[int, int, bool]] = field(default_factory=list)
    # For the critical path: `busy` and `span` as Moments, which lead back through the ops that decide them.
    busy_chain: int = 0
    span_chain: int = 0
    cache: dict[object, Any] = field(default_factory=dict)  # what observers derive from it; freed together with it

    def add_set(self, signal: Signal) -> None:
        self.sets += (signal,)
        self.wake(signal)

    def wake(self, signal: Signal) -> None:
        if signal.waiter not in self.wakes:
            self.wakes += (signal.waiter,)

    def waiting_op(self, signal: Signal) -> Op:
        """The op that waits for a signal: a wait, or an instruction that the unit flag holds."""
        return next((op for op in self.ops if op.kind == "wait" and op.signal is signal), None) or self.runs[0]


def compile_steps(recording: Recording, detailed: bool) -> list[Step]:
    """The scalar unit's steps, which are called segments. It issues a segment's ops without a pause.

    Only `detailed` steps keep the times of their single ops, which a trace and the critical path need.
    """
    segments = [segment := Step()]
    parts: dict[str, list[Step]] = {}
    for op in recording.ops:
        scalar_wait = op.kind == "wait" and op.pipe == SCALAR
        if segment.runs or segment.sets or segment.sends or (scalar_wait and (parts or segment.busy)):
            segments.append(segment := Step())
            parts = {}
        segment.busy += op.issue_ticks
        if op.pipe == SCALAR:
            _add_scalar(segment, op)
            continue
        if op.pipe not in parts:
            parts[op.pipe] = [Step()]
            segment.parts.append((op.pipe, parts[op.pipe]))
        steps = parts[op.pipe]
        if not _fits(steps[-1], op, segment.busy):
            steps.append(Step())
        _add(steps[-1], op, segment.busy, detailed)
    signalling = ((op, op.signal) for op in recording.ops if op.signal)
    segments[0].mutex_ops = tuple(each for each in signalling if each[1].kind in ("lock", "unlock"))
    recording.cache[detailed] = segments
    return segments


def _add_scalar(segment: Step, op: Op) -> None:
    segment.ops.append(op)
    if op.instruction:
        segment.runs.append(op)
        segment.written = op.instruction.gm if op.instruction.writes_gm else None
        segment.run_times.append((segment.busy, segment.busy + op.cost.busy_ticks, False))
        segment.busy += op.cost.busy_ticks
    elif op.signal and op.kind == "wait":
        segment.waits += (op.signal,)
    elif op.kind == "send":
        segment.sends += (op,)
    elif op.signal:
        segment.add_set(op.signal)


def _fits(step: Step, op: Op, issue: int) -> bool:
    """Whether `op` can join `step` without changing any time."""
    if not (step.runs or step.sets or step.sends):
        return True
    if op.kind in ("set", "send"):
        return issue <= step.issue + step.span
    if op.kind == "wait" or step.sets or step.sends or step.transfer or step.interlocked or op.cost.unit != step.unit:
        return False
    if op.instruction:
        return not (op.cost.gm or op.follows or op.leads) and issue <= step.issue + step.busy
    return issue <= step.issue + step.span


def _add(step: Step, op: Op, issue: int, detailed: bool) -> None:
    if not (step.runs or step.sets or step.sends):
        step.issue = issue
    step.ops.append(op)
    if op.instruction:
        _add_run(step, op, detailed)
    elif op.kind == "barrier":
        if step.first_barrier is None:
            step.first_barrier = step.span
        if step.span > step.busy:
            step.busy, step.busy_chain = step.span, step.span_chain
    elif op.kind == "send":
        step.sends += (op,)
    elif op.signal and op.kind == "wait":
        step.waits += (op.signal,)
    elif op.signal:
        step.add_set(op.signal)


def _add_run(step: Step, op: Op, detailed: bool) -> None:
    cost, start = op.cost, step.busy_chain
    step.runs.append(op)
    if cost.gm:
        step.transfer = Transfer(cost.gm, cost.cause)
        step.span = step.transfer.least_ticks
        step.written = cost.gm.tile if cost.gm.write else None
    else:
        step.unit = cost.unit
        step.busy += cost.busy_ticks
        if detailed:
            step.busy_chain = moment(None, op, step.busy, start, cost.cause)
        if (end := step.busy + cost.latency_ticks) > step.span:
            step.span = end
            if detailed:
                step.span_chain = moment(None, op, end, start, cost.cause)
    if detailed:
        step.run_times.append((int(start), step.span, step.first_barrier is not None))
    if op.follows:
        step.waits += (op.follows.signal,)
    if op.leads:
        step.wake(op.leads.signal)
    if op.follows or op.leads:
        step.interlocked = op
