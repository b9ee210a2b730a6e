"""One launch: the cores, the memory that they share, and the signals between them."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count
from typing import Any

import simpy

from npusim.engine.links import Fabric
from npusim.engine.memory import MemorySystem
from npusim.engine.ops import CoreSpec, Op, Route, Signal
from npusim.engine.pipes import Core, Observer, Pipe, Unit
from npusim.engine.words import Words
from npusim.errors import fault

_REPORT_EVERY_INSTRUCTIONS = 5000


class Machine:
    """`unfused` says of which cores the observers need each instruction's own times."""

    def __init__(
        self,
        specs: Iterable[CoreSpec],
        memory: MemorySystem | Fabric,
        start_tick: int = 0,
        observers: Sequence[Observer] = (),
        unfused: Callable[[CoreSpec], bool] = lambda spec: False,
        progress: Callable[[int], None] = lambda instructions: None,
    ) -> None:
        self.env = simpy.Environment(start_tick)
        self.memory = memory
        self.words = Words(self.env)
        self.start_tick = start_tick
        self.tile_instructions = 0
        self.next_report = _REPORT_EVERY_INSTRUCTIONS
        self.units: dict[int, dict[str, Unit]] = defaultdict(lambda: defaultdict(Unit))  # by core group and name
        self.number_pipe = count().__next__
        self.cores = {spec.name: Core(self, spec, observers, not unfused(spec)) for spec in specs}
        self._progress = progress
        self._channels: dict[Any, simpy.Store] = defaultdict(lambda: simpy.Store(self.env))
        # For each route and signal, the sends that have arrived and wait for those of the other senders.
        self.unmatched: dict[tuple[Route, Signal], dict[str, deque[tuple[Pipe, int]]]] = defaultdict(dict)
        self.last_senders: dict[tuple[str, Signal], Core] = {}  # by receiver

    def run(self) -> None:
        """Runs until nothing can move. That is also how a deadlock ends: see `finished`."""
        for core in self.cores.values():
            for pipe in core.pipes.values():
                self.env.process(pipe.run())
        self.env.run()

    @property
    def finished(self) -> bool:
        cores = self.cores.values()
        return all(core.scalar.finished and not any(pipe.stuck for pipe in core.pipes.values()) for core in cores)

    @property
    def end_tick(self) -> int:
        return max((core.done for core in self.cores.values()), default=self.start_tick)

    def report_progress(self) -> None:
        self.next_report = self.tile_instructions + _REPORT_EVERY_INSTRUCTIONS
        self._progress(self.tile_instructions)

    def mover(self, rank: int) -> Callable[..., tuple[int, int]]:
        """What times the GM transfers of a rank's pipes."""
        return partial(self.memory.move, rank) if isinstance(self.memory, Fabric) else self.memory.move

    def channel(self, key: Any) -> simpy.Store:
        return self._channels[key]

    def send(self, pipe: Pipe, op: Op, tick: int) -> None:
        """Sends go through SimPy's heap, so that those from different pipes arrive in order of time."""
        route = pipe.core.spec.routes[op.route]
        arrival = self.env.timeout(tick + route.latency_ticks - self.env.now, (route, pipe, op, tick))
        arrival.callbacks.append(self._arrive)

    def _arrive(self, event: Any) -> None:
        route, pipe, op, tick = event.value
        signal, sends = op.signal, [(pipe, tick)]
        if len(route.senders) > 1:
            waiting = self.unmatched[route, signal]
            waiting.setdefault(pipe.core.name, deque()).append((pipe, tick))
            if len(waiting) < len(route.senders):
                return
            sends = [waiting[name].popleft() for name in route.senders]
            self.unmatched[route, signal] = {name: left for name, left in waiting.items() if left}
        receivers = [self.cores[name] for name in route.receivers if name in self.cores]
        if pipe.core.observers:
            for observer in pipe.core.observers:
                observer.delivered(signal, sends, receivers)
        now = tick + route.latency_ticks
        for core in receivers:
            timestamps = core.signals[signal]
            taken = core.taken.get(signal)
            if taken is None:
                taken = core.taken[signal] = deque(maxlen=signal.limit)
            # The receiver's clock runs ahead, so waits that end after now have not lowered the count yet.
            if len(timestamps) + len(taken) - bisect_right(taken, now) >= signal.limit:
                problem = f"{signal.name} of {core.name} counts past {signal.limit}: sets outrun their waits"
                raise fault("flag", problem, op.location(pipe.core.name))
            timestamps.append(now)
            self.last_senders[core.name, signal] = pipe.core
            if core.scalar.awaited:
                core.scalar.resume()
