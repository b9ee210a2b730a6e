"""The SimPy processes: one for each pipe of each core, the scalar unit included.

A pipe keeps its own clock and runs ahead of SimPy's. It yields only when a signal that it needs has not
been set yet, or to catch up before it reserves shared bandwidth. Everything that it computes lies at or
after SimPy's time, because whatever resumed it did too.
"""

from collections import deque
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any

from simpy import Environment, Event
from simpy.events import EventPriority

from npusim.engine.ops import SCALAR, CoreSpec, Op, Request, Signal
from npusim.engine.steps import Step, compile_steps

if TYPE_CHECKING:
    from npusim.engine.machine import Machine


class Observer:
    """Sees each step after those that it depends on. It cannot change a time."""

    def step(
        self,
        pipe: "Pipe",
        step: Step,
        registers: Sequence[Any],
        base: int,
        cause: Signal | None,
        ready: int,
        start: int,
        done: int,
    ) -> None:
        """The step's segment began at `base`; its waits ended at `ready`, last of all that on `cause`."""

    def delivered(self, signal: Signal, sends: Sequence[tuple["Pipe", int]], receivers: Sequence["Core"]) -> None:
        """A cross-core signal arrives. `sends` holds the pipes that sent it, and when."""

    def requested(self, pipe: "Pipe", request: Request) -> None:
        """A core's request, made at `pipe.done`, has been served."""


class _Wakeup(Event):
    """An event that is always ready to fire and is used again and again, to spare allocating them."""

    _ok = True
    _value = None


class Timestamps(dict[Signal, deque[int]]):
    def __missing__(self, signal: Signal) -> deque[int]:
        self[signal] = deque([0] * signal.initial)
        return self[signal]


class Unit:
    """Something that the pipes of a core group take turns at, such as an SM's tensor cores."""

    __slots__ = ("busy_ticks", "free")

    def __init__(self) -> None:
        self.free = self.busy_ticks = 0


class Core:
    def __init__(self, machine: "Machine", spec: CoreSpec, observers: Sequence[Observer], fuse: bool) -> None:
        self.machine = machine
        self.spec = spec
        self.name = spec.name
        self.observers = observers
        self.fuse = fuse
        self.signals = Timestamps()
        self.units = machine.units[spec.group]
        self.taken: dict[Signal, deque[int]] = {}  # when the latest waits on each limited signal ended
        self.scalar = ScalarUnit(self, SCALAR)
        self.pipes: dict[str, Pipe] = {name: Pipe(self, name) for name in spec.pipes} | {SCALAR: self.scalar}

    @property
    def done(self) -> int:
        return max(pipe.done for pipe in self.pipes.values())


class Pipe:
    def __init__(self, core: Core, name: str) -> None:
        self.core = core
        self.name = name
        self.env: Environment = core.machine.env
        self.number = core.machine.number_pipe()
        self.inbox: deque[tuple[list[Step], int, Sequence[Any]]] = deque()
        self.awaited: deque[Any] | None = None  # true once there is a reason to resume
        self.stuck: tuple[Step, Signal] | None = None
        self.wakeup = _Wakeup(self.env)
        self.alarm = _Wakeup(self.env)
        self.done = self.idle = int(self.env.now)

    @property
    def busy_ticks(self) -> int:
        """The time during which anything was in flight."""
        return self.done - self.idle

    def resume(self) -> None:
        """Runs the process until it blocks again. A trip through SimPy's heap would only cost time."""
        self.wakeup.callbacks.pop()(self.wakeup)

    def run(self) -> Generator[Event, Any, None]:
        # The simulator's inner loop: comparisons stand in for max(), and lookups are hoisted, for speed.
        core, env, inbox, wakeup, alarm = self.core, self.env, self.inbox, self.wakeup, self.alarm
        signals, pipes, observers = core.signals, core.pipes, core.observers
        move, schedule, send = core.machine.mover(core.spec.rank), env.schedule, core.machine.send
        rank = EventPriority(2 + self.number)  # ties at a server go by pipe number, after all else
        free = done = idle = self.done
        while True:
            if not inbox:
                self.done, self.idle, self.stuck, self.awaited = done, idle, None, inbox
                yield wakeup
                self.awaited = None
            steps, base, registers = inbox.popleft()
            for step in steps:
                cause = None
                for signal in step.waits:
                    timestamps = signals[signal]
                    if not timestamps:
                        self.done, self.stuck, self.awaited = done, (step, signal), timestamps
                        yield wakeup
                        self.awaited = None
                    tick = timestamps.popleft()
                    if tick > free:
                        free, cause = tick, signal
                ready = free
                start = base + step.issue
                if start < free:
                    start = free
                if start > done:
                    idle += start - done
                elif step.first_barrier is not None and done - step.first_barrier > start:
                    start = done - step.first_barrier
                if step.hold:
                    alarm.callbacks = []
                    schedule(alarm, rank, start - env.now)
                    yield alarm
                    unit = core.units[step.unit]
                    if unit.free > start:
                        if unit.free > done:
                            idle += unit.free - (start if start > done else done)
                        start = unit.free
                    unit.free = start + step.hold
                    unit.busy_ticks += step.hold
                    free = start + step.busy
                    tick = start + step.span
                elif step.transfer is None:
                    free = start + step.busy
                    tick = start + step.span
                else:
                    alarm.callbacks = []
                    schedule(alarm, rank, start - env.now)
                    yield alarm
                    free, tick = move(step.transfer, registers, start)
                if step.interlocked is not None:
                    free, tick = self._interlock(step.interlocked, start, free, tick)
                if tick > done:
                    done = tick
                if observers:
                    for observer in observers:
                        observer.step(self, step, registers, base, cause, ready, start, done)
                for signal in step.sets:
                    signals[signal].append(done)
                if step.sends:
                    for op in step.sends:
                        send(self, op, done)
                for name in step.wakes:
                    waiter = pipes[name]
                    if waiter.awaited:
                        waiter.wakeup.callbacks.pop()(waiter.wakeup)  # resume(), inlined

    def _interlock(self, op: Op, start: int, free: int, complete: int) -> tuple[int, int]:
        """An instruction cannot end before the one it trails, and tells its own follower of both times."""
        signals = self.core.signals
        if op.follows:
            delay = max(0, signals[op.follows.ended].popleft() - free)
            free, complete = free + delay, complete + delay
        if op.leads:
            signals[op.leads.started].append(start + op.leads.lag_ticks)
            signals[op.leads.ended].append(complete + op.leads.lag_ticks)
        return free, complete


class ScalarUnit(Pipe):
    """Draws calls from the core's program and issues their steps to the other pipes."""

    finished = False
    request: Request | None = None  # the one that it is blocked in

    def run(self) -> Generator[Event, Any, None]:
        core, wakeup, machine = self.core, self.wakeup, self.core.machine
        signals, pipes, observers, fuse = core.signals, core.pipes, core.observers, core.fuse
        clock, reply = self.done, None
        while True:
            try:
                calls = core.spec.program.send(reply)
            except StopIteration:
                self.done, self.stuck, self.finished = clock, None, True
                return
            reply = None
            if isinstance(calls, Request):
                clock, reply = yield from self._serve(calls, clock)
                continue
            for recording, registers in calls:
                machine.tile_instructions += recording.tile_instructions
                for step in recording.compiled.get(fuse) or compile_steps(recording, fuse):
                    cause, base = None, clock
                    for signal in step.waits:
                        timestamps = signals[signal]
                        if not timestamps:
                            self.done, self.stuck, self.awaited = clock, (step, signal), timestamps
                            yield wakeup
                            self.awaited = None
                        tick = timestamps.popleft()
                        if tick > clock:
                            self.idle += tick - clock
                            clock, cause = tick, signal
                        if signal.limit:
                            core.taken[signal].append(clock)
                    start = clock
                    clock += step.busy
                    if observers:
                        for observer in observers:
                            observer.step(self, step, registers, base, cause, start, start, clock)
                    for name, steps in step.parts:
                        pipe = pipes[name]
                        pipe.inbox.append((steps, start, registers))
                        if pipe.awaited:
                            pipe.wakeup.callbacks.pop()(pipe.wakeup)  # resume(), inlined
                    for signal in step.sets:
                        signals[signal].append(clock)
                        if pipes[signal.waiter].awaited:
                            pipes[signal.waiter].resume()
            if machine.tile_instructions >= machine.next_report:
                machine.report_progress()

    def _serve(self, request: Request, clock: int) -> Generator[Event, Any, tuple[int, Any]]:
        self.done, self.stuck, self.request = clock, None, request
        self.alarm.callbacks = []
        self.env.schedule(self.alarm, EventPriority(2 + self.number), clock - self.env.now)
        yield self.alarm
        reply = None
        if request.kind == "get":
            reply = yield self.core.machine.channel(request.channel).get()
        elif request.kind == "post":
            self.core.machine.words.post(request.channel, request.item)
        elif request.kind == "look":
            yield from self.core.machine.words.look(request.channel, request.item)
        elif request.kind == "relaunch":
            yield self.env.timeout(self.core.machine.start_tick)
        for observer in self.core.observers:
            observer.requested(self, request)
        if request.kind == "put":
            self.core.machine.channel(request.channel).put(request.item)
        self.request = None
        self.idle += int(self.env.now) - clock
        return int(self.env.now), reply
