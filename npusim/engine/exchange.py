"""What passes between cores: cross-core flags, channels and signal words."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from itertools import takewhile
from typing import Any

import simpy

from npusim.engine.events import Observer, PipeId, Send
from npusim.engine.moments import moment
from npusim.errors import fault
from npusim.program.cores import CoreSpec, Route
from npusim.program.ops import Op, Watch
from npusim.program.signals import Signal, Word, WordWait, WordWrite
from npusim.program.unit_flags import UnitFlags


class UnitWait(deque[int]):
    """Stands in for the queue of timestamps of a unit flag, whose state is by address."""

    def __init__(self, flags: UnitFlags[tuple[int, int]], signal: Signal) -> None:
        self._flags, self._signal = flags, signal
        self.ended = 0  # when the instructions that the latest wait followed had all ended
        self.forced_tick = 0  # if not 0, the next wait passes then, whatever the flag's state

    def __bool__(self) -> bool:
        return self._flags.ready(self._signal) or self.forced_tick > 0

    def popleft(self) -> int:
        started, self.ended, self.forced_tick = self.forced_tick, 0, 0
        for its_start, its_end in self._flags.take(self._signal):
            started, self.ended = max(started, its_start), max(self.ended, its_end)
        return started


class Timestamps(dict[Signal, deque[int]]):
    """One core's pending sets of each signal, oldest first."""

    def __init__(self, core: CoreSpec) -> None:
        self.core = core
        self.taken: dict[Signal, deque[int]] = {}  # when the latest waits for each signal that has a limit ended
        self.last_senders: dict[Signal, CoreSpec] = {}
        self.unit_flags = UnitFlags[tuple[int, int]]()  # when each hand-over began and ended
        self.on_arrival: Callable[[], None] = lambda: None

    def __missing__(self, signal: Signal) -> deque[int]:
        self[signal] = UnitWait(self.unit_flags, signal) if signal.units else deque([0] * signal.initial)
        return self[signal]


class Exchange:
    def __init__(self, env: simpy.Environment, observers: Sequence[Observer], linked: bool) -> None:
        self._env, self._observers, self._linked = env, observers, linked
        self.timestamps: dict[str, Timestamps] = {}  # by the core's name
        self.channels: dict[Any, simpy.Store] = defaultdict(lambda: simpy.Store(env))
        # For each route and signal, the sends that have arrived and wait for those of the other senders.
        self.unmatched: dict[tuple[Route, Signal], dict[str, deque[Send]]] = defaultdict(dict)
        self._receivers: dict[Route, list[Timestamps]] = {}
        self._writes: dict[Word, list[WordWrite]] = defaultdict(list)
        self._changes: dict[Word, simpy.Event] = defaultdict(env.event)
        self._gm_writes: dict[str, int] = defaultdict(int)  # by allocation
        self._sleepers: dict[Watch, simpy.Event] = {}

    def send(self, pipe: PipeId, op: Op, tick: int) -> None:
        """Sends go through SimPy's heap, so that those from different pipes arrive in order of time."""
        route = pipe.core.routes[op.route]
        arrival = simpy.Timeout(self._env, tick + route.latency_ticks - self._env.now, (route, (pipe, op, tick)))
        arrival.callbacks.append(self._arrive)

    def _arrive(self, event: Any) -> None:
        route, send = event.value
        (pipe, op, tick), sends = send, [send]
        sender, signal = pipe.core, op.signal
        if len(route.senders) > 1:
            waiting = self.unmatched[route, signal]
            waiting.setdefault(sender.name, deque()).append(send)
            if len(waiting) < len(route.senders):
                return
            sends = [waiting[name].popleft() for name in route.senders]
            self.unmatched[route, signal] = {name: left for name, left in waiting.items() if left}
        if route.renamed:
            signal = route.received_as(signal)
        receivers = self._receivers.get(route)
        if receivers is None:
            receivers = self._receivers[route] = [self.timestamps[n] for n in route.receivers if n in self.timestamps]
        for observer in self._observers:
            observer.delivered(signal, sends, [each.core for each in receivers])
        now = tick + route.latency_ticks
        if self._linked:
            last_pipe, last_op, last_tick = max(sends, key=lambda each: each[2])
            now = moment(last_pipe, last_op, now, last_tick, "cross_core")
        for receiver in receivers:
            pending, taken = receiver[signal], receiver.taken.get(signal)
            if taken is None:
                taken = receiver.taken[signal] = deque(maxlen=signal.limit)
            # The receiver's clock runs ahead, so waits that end after now have not lowered the count yet.
            if len(pending) + len(taken) - bisect_right(taken, now) >= signal.limit:
                problem = f"{signal.name} of {receiver.core.name} counts past {signal.limit}: sets outrun their waits"
                raise fault("flag", problem, op.location(sender.name))
            pending.append(now)
            receiver.last_senders[signal] = sender
            receiver.on_arrival()

    def written(self, allocation: str, tick: int) -> None:
        """An instruction that writes GM will be done at `tick`."""
        self._gm_writes[allocation] += 1
        if self._sleepers:
            for watch in [each for each in self._sleepers if allocation in each.allocations]:
                self._sleepers.pop(watch).succeed(tick)

    def sleep(self, watch: Watch) -> Generator[simpy.Event, Any, int]:
        """Returns the time of the write that ends it, or 0 if the core has not looked at all writes so far."""
        tick = 0
        if watch.writes == sum(self._gm_writes[each] for each in watch.allocations):
            self._sleepers[watch] = self._env.event()
            tick = yield self._sleepers[watch]
        watch.writes = sum(self._gm_writes[each] for each in watch.allocations)
        return tick

    def word_value(self, word: Word) -> int:
        return self._writes[word][-1].value if self._writes[word] else 0

    def write_word(self, word: Word, write: WordWrite) -> None:
        def arrive(_: simpy.Event) -> None:
            self._writes[word].append(write)
            if word in self._changes:
                self._changes.pop(word).succeed()

        self._env.timeout(write.arrival - self._env.now).callbacks.append(arrive)

    def wait_word(self, word: Word, wait: WordWait) -> Generator[simpy.Event, Any, None]:
        """The core sleeps until a write arrives, so its polling costs nothing to simulate."""
        while not wait.accepts(self.word_value(word)):
            yield self._changes[word]
        # Only the first write that would have ended the wait orders anything. Seeing a later one depends on timing.
        writes = self._writes[word]
        sufficient = list(takewhile(lambda write: wait.accepts(write.value), reversed(writes)))
        if len(sufficient) < len(writes) or not wait.accepts(0):
            wait.seen = sufficient[-1]
