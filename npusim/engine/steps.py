"""Compiles a recording into steps, so that replaying it costs little.

The rules, op by op, for a pipe that is `free` to start work and has all of it `done`:

    every op   free = max(free, the time that it was issued)
    run        free += busy; done = max(done, free + latency)
               one that needs a shared unit first waits for its turn there, unless the op before
               it on its pipe, in the same recording, had that unit too
    barrier    free = max(free, done)
    wait       free = max(free, the oldest timestamp of the signal)
    set, send  carry the timestamp max(free, done)

A step is some waits, then a run of ops whose times are all fixed offsets from its start, then some sets.
"""

from dataclasses import dataclass, field
from typing import Any

from npusim.engine.memory import Transfer
from npusim.engine.ops import SCALAR, Interlock, Op, Recording, Signal


@dataclass(slots=True, eq=False)
class Step:
    """Times are ticks from the step's start, except `issue`, which counts from its segment's start."""

    waits: tuple[Signal, ...] = ()
    issue: int = 0
    first_barrier: int | None = None  # earlier work must be done by then
    busy: int = 0
    span: int = 0
    transfer: Transfer | None = None
    unit: str = ""
    hold: int = 0  # how long it reserves the unit, for itself and for the steps that keep it
    interlocked: Op | None = None
    sets: tuple[Signal, ...] = ()
    wakes: tuple[str, ...] = ()
    sends: tuple[Op, ...] = ()
    parts: list[tuple[str, list["Step"]]] = field(default_factory=list)  # what a scalar step issues
    ops: list[Op] = field(default_factory=list)
    runs: list[Op] = field(default_factory=list)
    # What observers have worked out about this step, kept here so that it goes when the step does.
    effects: list[Any] | None = None
    accesses: Any = None

    def add_set(self, signal: Signal) -> None:
        self.sets += (signal,)
        self.wake(signal)

    def wake(self, signal: Signal) -> None:
        if signal.waiter not in self.wakes:
            self.wakes += (signal.waiter,)


def compile_steps(recording: Recording, fuse: bool) -> list[Step]:
    """The scalar unit's steps, or segments. It issues without a pause from a segment's start to its end."""
    segments = [segment := Step()]
    parts: dict[str, list[Step]] = {}
    for op in recording.ops:
        scalar_wait = op.kind == "wait" and op.pipe == SCALAR
        if segment.runs or segment.sets or (scalar_wait and (parts or segment.busy)):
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
        keeps = _keeps_unit(steps[-1], op)
        if not (fuse if keeps else _fits(steps[-1], op, segment.busy, fuse)):
            steps.append(Step())
        _add(steps[-1], op, segment.busy)
        if op.instruction and op.instruction.unit:
            holder = next(step for step in reversed(steps) if step.hold or not keeps)
            holder.hold += op.instruction.busy_ticks
    recording.compiled[fuse] = segments
    return segments


def _add_scalar(segment: Step, op: Op) -> None:
    segment.ops.append(op)
    if op.instruction:
        segment.busy += op.instruction.busy_ticks
        segment.runs.append(op)
    elif op.signal and op.kind == "wait":
        segment.waits += (op.signal,)
    elif op.signal:
        segment.add_set(op.signal)


def _keeps_unit(step: Step, op: Op) -> bool:
    """Only a GPU has units, and it issues at no cost, so `op` starts as the step's last instruction ends."""
    before = step.ops[-1].instruction if step.ops else None
    return bool(before and op.instruction and before.unit and before.unit == op.instruction.unit)


def _fits(step: Step, op: Op, issue: int, fuse: bool) -> bool:
    """Whether `op` can join `step` without changing any time."""
    if not (step.runs or step.sets or step.sends):
        return True
    if op.kind in ("set", "send"):
        return issue <= step.issue + step.span
    if op.kind == "wait" or step.sets or step.sends or step.transfer or step.unit or step.interlocked or not fuse:
        return False
    if op.instruction:
        plain = not (op.instruction.gm or op.instruction.unit or op.follows or op.leads)
        return plain and issue <= step.issue + step.busy
    return issue <= step.issue + step.span


def _add(step: Step, op: Op, issue: int) -> None:
    if not (step.runs or step.sets or step.sends):
        step.issue = issue
    step.ops.append(op)
    if instruction := op.instruction:
        step.runs.append(op)
        if instruction.gm:
            step.transfer = Transfer(instruction.gm)
            step.span = step.transfer.least_ticks
        else:
            step.unit = instruction.unit
            step.busy += instruction.busy_ticks
            step.span = max(step.span, step.busy + instruction.latency_ticks)
        _add_interlocks(step, op, op.follows, op.leads)
    elif op.kind == "barrier":
        if step.first_barrier is None:
            step.first_barrier = step.span
        step.busy = step.span
    elif op.kind == "send":
        step.sends += (op,)
    elif op.signal and op.kind == "wait":
        step.waits += (op.signal,)
    elif op.signal:
        step.add_set(op.signal)


def _add_interlocks(step: Step, op: Op, follows: Interlock | None, leads: Interlock | None) -> None:
    if follows:
        step.waits += (follows.started,)
    if leads:
        step.wake(leads.started)
    if follows or leads:
        step.interlocked = op
