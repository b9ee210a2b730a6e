"""The SimPy processes: one for each pipe of each core, the scalar unit included.

A pipe keeps its own clock, and runs ahead of SimPy's. It yields only when a signal that it needs has not been set
yet, or to let the chip catch up before it reserves something shared. Every time that it computes lies at or after
SimPy's time, because the event that resumed it did too. steps.py states the timing rules.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from heapq import heappush
from typing import Any, cast

from simpy import Environment, Event
from simpy.events import NORMAL

from npusim.engine.events import Executed, Observer, PipeId
from npusim.engine.exchange import Exchange, Timestamps, UnitWait
from npusim.engine.links import Fabric
from npusim.engine.memory import MemorySystem
from npusim.engine.moments import moment
from npusim.engine.mutexes import Mutexes
from npusim.engine.steps import Step, compile_steps
from npusim.program.ops import Op, Program, Request
from npusim.program.signals import SCALAR, Signal

_INSTRUCTIONS_PER_REPORT = 5000


class Clock(Environment):
    def schedule(self, event: Event, priority: int = NORMAL, delay: float = 0) -> None:
        """SimPy would schedule a process that Ctrl-C has ended, and run the others first. They may never yield."""
        if type(event._value) is KeyboardInterrupt:
            raise event._value
        heappush(self._queue, (self._now + delay, priority, next(self._eid), event))  # type: ignore[misc]

    def schedule_at(self, event: Event, priority: int, tick: int) -> None:
        """As `schedule`, with an absolute time."""
        heappush(self._queue, (tick, priority, next(self._eid), event))  # type: ignore[misc]


@dataclass(slots=True)
class Unit:
    """Something that the pipes of a core group use in turn, such as an SM's tensor cores."""

    free: int = 0
    busy_ticks: int = 0


@dataclass(slots=True)
class Shared:
    """What all pipes of a launch share."""

    env: Clock
    memory: MemorySystem | Fabric
    exchange: Exchange
    observers: Sequence[Observer]
    linked: bool  # whether times are Moments, for the critical path
    progress: Callable[[int], None]
    units: dict[int, dict[str, Unit]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(Unit)))
    tile_instructions: int = 0
    next_report: int = _INSTRUCTIONS_PER_REPORT


class _Wakeup(Event):
    """An event that is always ready to fire. It is reused, to avoid allocating one for each wait."""

    _ok = True
    _value = None


class Pipe:
    def __init__(self, shared: Shared, identity: PipeId, pipes: dict[str, "Pipe"], start_tick: int) -> None:
        self.shared, self.id, self.pipes = shared, identity, pipes
        self.signals: Timestamps = shared.exchange.timestamps[identity.core.name]
        self.inbox: deque[tuple[list[Step], int, Sequence[Any], Step]] = deque()
        self.awaited: deque[Any] | None = None  # the queue that it sleeps on; it can resume once that is not empty
        self.stuck: tuple[Step, Signal] | None = None
        self.wakeup, self.alarm = _Wakeup(shared.env), _Wakeup(shared.env)
        self.priority = 2 + identity.number  # ties at a server go by pipe number, after other events
        self.done = self.idle = start_tick

    @property
    def busy_ticks(self) -> int:
        """The time during which any of its work was in flight."""
        return self.done - self.idle

    def resume_if_ready(self) -> None:
        """Runs the process until it blocks again. Going through SimPy's heap would only be slower."""
        if self.awaited:
            self.wakeup.callbacks.pop()(self.wakeup)

    def run(self) -> Generator[Event, Any, None]:
        # This is the simulator's inner loop. For speed, comparisons replace max(), and lookups are hoisted.
        shared, me, inbox, wakeup, alarm = self.shared, self.id, self.inbox, self.wakeup, self.alarm
        env, observers, linked, pipes = shared.env, shared.observers, shared.linked, self.pipes
        move, schedule, send = shared.memory.mover(me.core), env.schedule_at, shared.exchange.send
        units, priority, scalar = shared.units[me.core.group], self.priority, me.siblings[SCALAR]
        free = done = idle = self.done
        timestamps_of, link = self.signals.__getitem__, None  # quicker than indexing a subclass of dict
        while True:
            if not inbox:
                self.done, self.idle, self.stuck, self.awaited = done, idle, None, inbox
                yield wakeup
                self.awaited = None
            steps, base, registers, segment = inbox.popleft()
            for step in steps:
                awaited = crossing = None
                for signal in step.waits:
                    timestamps = timestamps_of(signal)
                    if not timestamps:
                        self.done, self.stuck, self.awaited = done, (step, signal), timestamps
                        yield wakeup
                        self.awaited = None
                    tick = timestamps.popleft()
                    if tick > free:
                        free, awaited = tick, signal
                    if signal.limit:
                        self.signals.taken[signal].append(free)
                ready = free
                start = base + step.issue
                if start <= free:
                    start = free
                elif linked:
                    start = moment(scalar, segment, start, base, me.core.kind.issue_cause)
                began = after = start  # `after` is the time that the step's end depends on
                if start > done:
                    idle += start - done
                elif step.first_barrier is not None and done > free and done - step.first_barrier >= start:
                    start, after = done - step.first_barrier, done
                if step.transfer is not None:
                    alarm.callbacks = []
                    schedule(alarm, priority, start)
                    yield alarm
                    if linked:
                        link = partial(moment, me, step.runs[0])
                    free, tick, crossing = move(step.transfer, registers, after, link)
                    if step.written:
                        shared.exchange.written(step.written.region.allocation, tick)
                else:
                    if step.unit:
                        alarm.callbacks = []
                        schedule(alarm, priority, start)
                        yield alarm
                        unit = units[step.unit]
                        if unit.free > start:
                            if unit.free > done:
                                idle += unit.free - (start if start > done else done)
                            start = after = unit.free
                    free = start + step.busy
                    tick = start + step.span
                    if linked:
                        free = moment(me, None, free, after, step.busy_chain) if free > after else after
                        tick = moment(me, None, tick, after, step.span_chain) if tick > free else free
                    if step.unit:
                        unit.free = free
                        unit.busy_ticks += step.busy
                if step.interlocked is not None:
                    free, tick = self._interlock(step.interlocked, after, free, tick)
                if observers:
                    end = tick if tick > done else done
                    event = Executed(
                        me, step, registers, base + step.issue, awaited, ready, began, start, done, end, crossing
                    )
                    for observer in observers:
                        observer.executed(event)
                if tick > done:
                    done = tick
                for signal in step.sets:
                    timestamps_of(signal).append(done)
                if step.sends:
                    for op in step.sends:
                        send(me, op, done)
                for name in step.wakes:
                    waiter = pipes[name]
                    if waiter.awaited:
                        waiter.wakeup.callbacks.pop()(waiter.wakeup)  # resume_if_ready(), inlined

    def _later(self, op: Op, before: int, ticks: int, cause: str) -> int:
        return moment(self.id, op, before + ticks, before, cause) if self.shared.linked else before + ticks

    def _interlock(self, op: Op, start: int, free: int, complete: int) -> tuple[int, int]:
        """An instruction cannot end before the one that it follows. It passes both its times to its own follower."""
        signals, cause = self.signals, op.cost.cause
        if op.follows and (ended := cast(UnitWait, signals[op.follows.signal]).ended) > free:
            free, complete = ended, self._later(op, ended, complete - free, "gm_latency" if op.cost.gm else cause)
        if op.leads:
            lag = op.leads.lag_ticks
            times = self._later(op, start, lag, cause), self._later(op, complete, lag, cause)
            signals.unit_flags.hand_over(op.leads, times)
        return free, complete


class ScalarUnit(Pipe):
    """Takes calls from the core's program, and issues their steps to the other pipes."""

    program: Program
    mutexes: Mutexes
    finished = False
    has_read = False  # whether a computed value has steered its program
    request: Request | None = None  # the one that it is blocked in

    def run(self) -> Generator[Event, Any, None]:
        shared, me, wakeup, signals, pipes = self.shared, self.id, self.wakeup, self.signals, self.pipes
        observers, linked, timestamps_of = shared.observers, shared.linked, signals.__getitem__
        clock, reply, detailed = self.done, None, linked or bool(observers)
        while True:
            try:
                calls = self.program.send(reply)
            except StopIteration:
                self.done, self.stuck, self.finished = clock, None, True
                self.mutexes.require_unlocked()
                return
            reply = None
            if isinstance(calls, Request):
                clock, reply = yield from self._serve(calls, clock)
                continue
            for recording, registers in calls:
                shared.tile_instructions += recording.tile_instructions
                for step in recording.cache.get(detailed) or compile_steps(recording, detailed):
                    awaited, before = None, clock
                    if step.mutex_ops:
                        self.mutexes.issue(step.mutex_ops)
                    for signal in step.waits:
                        timestamps = timestamps_of(signal)
                        if not timestamps:
                            self.done, self.stuck, self.awaited = clock, (step, signal), timestamps
                            yield wakeup
                            self.awaited = None
                        tick = timestamps.popleft()
                        if tick > clock:
                            self.idle += tick - clock
                            clock, awaited = tick, signal
                        if signal.limit:
                            signals.taken[signal].append(clock)
                    start = clock
                    clock += step.busy
                    if linked:
                        clock = moment(me, step, clock, start, me.core.kind.issue_cause) if step.busy else start
                    if observers:
                        event = Executed(me, step, registers, before, awaited, start, start, start, before, clock)
                        for observer in observers:
                            observer.executed(event)
                    if step.written:
                        shared.exchange.written(step.written.region.allocation, clock)
                    for name, steps in step.parts:
                        pipe = pipes[name]
                        pipe.inbox.append((steps, start, registers, step))
                        if pipe.awaited:  # it had run out of work
                            waits = steps[0].waits
                            if waits and not (timestamps := timestamps_of(waits[0])):  # it would only block again
                                pipe.stuck, pipe.awaited = (steps[0], waits[0]), timestamps
                            else:
                                pipe.wakeup.callbacks.pop()(pipe.wakeup)  # resume_if_ready(), inlined
                    for signal in step.sets:
                        timestamps_of(signal).append(clock)
                        pipes[signal.waiter].resume_if_ready()
                    if step.sends:
                        shared.exchange.send(me, step.sends[0], clock)
            if shared.tile_instructions >= shared.next_report:
                shared.next_report = shared.tile_instructions + _INSTRUCTIONS_PER_REPORT
                shared.progress(shared.tile_instructions)

    def _serve(self, request: Request, clock: int) -> Generator[Event, Any, tuple[int, Any]]:
        """Returns the time at which the request is served, and the reply."""
        env, exchange, (kind, op, channel, item) = self.shared.env, self.shared.exchange, request
        self.done, self.stuck, self.request = clock, None, request
        self.alarm.callbacks = []
        env.schedule_at(self.alarm, self.priority, clock)
        yield self.alarm
        served, reply = clock, None
        if kind == "read":
            self.has_read, reply = True, int(clock)
        elif kind == "get":
            put_tick, reply = yield exchange.channels[channel].get()
            served = max(clock, put_tick)
        elif kind == "write_word":
            item.arrival = self._later(op, clock, item.latency_ticks, "signal")
            exchange.write_word(channel, item)
        elif kind == "wait_word":
            yield from exchange.wait_word(channel, item)
            served = max(clock, item.seen.arrival) if item.seen else clock
        elif kind == "sleep":
            served = max(clock, (yield from exchange.sleep(channel)))
        elif kind == "relaunch":
            served = self._later(op, clock, self.id.core.launch_ticks, "launch")
            yield env.timeout(served - clock)
        for observer in self.shared.observers:
            observer.requested(self.id, request, clock, served)
        if kind == "put":
            exchange.channels[channel].put((clock, item))
        self.request = None
        self.idle += served - clock
        return served, reply
