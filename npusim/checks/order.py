"""Happens-before between the steps of all pipes, as vector clocks. Timing plays no part in it.

A pipe's own steps are ordered. A set comes before the wait that takes it, an unlock before the next lock, a put
before its get, and a write to a signal word before the waits that it ends. What a scalar unit has waited for comes
before all that it issues later.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from npusim.engine.events import PipeId, Send
from npusim.engine.steps import Step
from npusim.isa.dtypes import Array
from npusim.program.cores import CoreSpec
from npusim.program.ops import Request
from npusim.program.signals import SCALAR, Signal
from npusim.program.unit_flags import UnitFlags


class Clock:
    """`seen[n]` counts the steps of pipe n that are known to be done, and `steps` those that this one began."""

    def __init__(self, pipe: PipeId, pipes: int, stamps: dict[Signal, deque[Array]]) -> None:
        self.number = pipe.number
        self.steps = 0
        self.vector = np.zeros(pipes, np.int32)
        self.seen = self.vector.data  # quicker to index
        self.issued: deque[tuple[Array, int]] = deque()  # the scalar unit's clock, and for how many steps
        self.steps_left = 0
        self.last_issuer: Array | None = None
        self.stamps = stamps  # on their way to its core, by signal

    def join(self, other: Array) -> None:
        np.maximum(self.vector, other, out=self.vector)

    def stamp(self) -> Array:
        """What a set passes on: all that this pipe has seen, and its own work so far."""
        stamp = self.vector.copy()
        stamp[self.number] = self.steps
        return stamp


class Order:
    def __init__(self, pipes: int) -> None:
        self._pipes = pipes
        self._clocks: dict[PipeId, Clock] = {}
        # Stamps on their way: to a core by a signal; and from a pipe by a send, or through a channel.
        self._signalled: dict[CoreSpec, dict[Signal, deque[Array]]] = defaultdict(lambda: defaultdict(deque))
        self._stamps: dict[Any, deque[Array]] = defaultdict(deque)
        self._word_stamps: dict[Any, Array] = {}
        self._unlocks: dict[tuple[CoreSpec, int], tuple[PipeId, Array]] = {}  # the latest of each mutex
        self._unit_flags: dict[CoreSpec, UnitFlags[Array]] = defaultdict(UnitFlags)
        self._cross_waits: dict[tuple[CoreSpec, Signal], tuple[int, int]] = {}  # the pipe and the step of the latest
        self._initial_taken: set[tuple[CoreSpec, Signal]] = set()

    def clock(self, pipe: PipeId) -> Clock:
        clock = self._clocks.get(pipe)
        if clock is None:
            clock = self._clocks[pipe] = Clock(pipe, self._pipes, self._signalled[pipe.core])
        return clock

    def advance(self, pipe: PipeId, step: Step) -> Clock:
        """Applies a step's waits and sets to the clocks. Returns the clock at which its instructions run."""
        clock = self._clocks.get(pipe) or self.clock(pipe)
        core, stamps, vector, is_scalar = pipe.core, clock.stamps, clock.vector, pipe.name == SCALAR
        clock.steps += 1
        if not is_scalar:
            if not clock.steps_left:
                issuer, clock.steps_left = clock.issued.popleft()
                if issuer is not clock.last_issuer:
                    clock.join(issuer)
                    clock.last_issuer = issuer
            clock.steps_left -= 1
        for signal in step.waits:
            if signal.kind == "flag":  # the usual case, with `join` inlined
                np.maximum(vector, stamps[signal].popleft(), out=vector)
            elif signal.kind == "lock":
                unlocker, stamp = self._unlocks.get((core, signal.mutex), (pipe, clock.vector))
                if unlocker is not pipe:
                    clock.join(stamp)
            elif signal.units:
                for stamp in self._unit_flags[core].take(signal):
                    clock.join(stamp)
            elif not signal.initial:
                clock.join(stamps[signal].popleft())
                if signal.limit:
                    self._cross_waits[core, signal] = clock.number, clock.steps
            elif signal.kind != "look_ahead":  # that wait exists only in the simulator, so it orders nothing
                if (core, signal) in self._initial_taken:
                    clock.join(stamps[signal].popleft())
                self._initial_taken.add((core, signal))
        if is_scalar:
            self._issue(pipe, clock, step)
        leads = step.interlocked and step.interlocked.leads
        if step.sets or step.sends or leads:
            stamp = clock.stamp()
            if leads:
                self._unit_flags[core].hand_over(leads, stamp)
            for signal in step.sets:
                if signal.kind == "unlock":
                    self._unlocks[core, signal.mutex] = pipe, stamp
                elif signal.kind != "look_ahead":
                    stamps[signal].append(stamp)
            for op in step.sends:
                self._stamps[pipe, op.signal].append(stamp)
        return clock

    def _issue(self, scalar: PipeId, clock: Clock, step: Step) -> None:
        if step.waits or clock.last_issuer is None:
            clock.last_issuer = clock.stamp()
            clock.last_issuer[clock.number] -= 1  # a segment's own instruction comes after what it issues
        for name, steps in step.parts:
            self.clock(scalar.siblings[name]).issued.append((clock.last_issuer, len(steps)))
        if step.runs:
            clock.last_issuer = None

    def delivered(self, signal: Signal, sends: Sequence[Send], receivers: Sequence[CoreSpec]) -> None:
        stamps = [self._stamps[pipe, op.signal].popleft() for pipe, op, _ in sends]
        joined = stamps[0] if len(stamps) == 1 else reduce(np.maximum, stamps)
        for core in receivers:
            self._signalled[core][signal].append(joined)

    def follows_last_wait(self, core: CoreSpec, signal: Signal) -> bool:
        """Whether the delivery that has just come was sent after the core had taken all the earlier ones."""
        *earlier, stamp = self._signalled[core][signal]
        number, step = self._cross_waits.get((core, signal), (0, 0))
        return not earlier and stamp[number] >= step - 1  # a segment issues after its wait, but within its step

    def requested(self, pipe: PipeId, request: Request) -> None:
        clock = self.clock(pipe)
        if request.kind == "put":
            self._stamps[request.channel].append(clock.stamp())
        elif request.kind == "get":
            clock.join(self._stamps[request.channel].popleft())
            clock.last_issuer = None
        elif request.kind == "write_word":
            self._word_stamps[request.item] = clock.stamp()
        elif request.kind == "wait_word" and request.item.seen:
            clock.join(self._word_stamps[request.item.seen])
            clock.last_issuer = None
