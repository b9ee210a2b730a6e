"""One launch while it runs: its cores, and what they share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count

from npusim.engine.events import Observer, PipeId
from npusim.engine.exchange import Exchange, Timestamps, UnitWait
from npusim.engine.links import Fabric
from npusim.engine.memory import MemorySystem
from npusim.engine.mutexes import Mutexes
from npusim.engine.pipes import Clock, Pipe, ScalarUnit, Shared
from npusim.errors import KernelFault
from npusim.program.cores import CoreSpec
from npusim.program.ops import Op, Program
from npusim.program.signals import SCALAR


class Core:
    def __init__(self, shared: Shared, spec: CoreSpec, program: Program, numbers: Iterator[int]) -> None:
        self.spec = spec
        self.start_tick = int(shared.env.now) + spec.launch_ticks
        self.signals = shared.exchange.timestamps[spec.name] = Timestamps(spec)
        ids: dict[str, PipeId] = {}
        ids |= {name: PipeId(spec, name, next(numbers), ids) for name in (SCALAR, *spec.kind.pipes)}
        self.pipes: dict[str, Pipe] = {}
        self.pipes |= {name: Pipe(shared, ids[name], self.pipes, self.start_tick) for name in spec.kind.pipes}
        self.scalar = self.pipes[SCALAR] = ScalarUnit(shared, ids[SCALAR], self.pipes, self.start_tick)
        self.scalar.program = program
        self.scalar.mutexes = Mutexes(self.signals, lambda pipe: self.pipes[pipe].resume_if_ready())
        self.signals.on_arrival = self._resume_all if spec.kind.cross_wait_pipes else self.scalar.resume_if_ready

    def _resume_all(self) -> None:
        for pipe in self.pipes.values():
            if pipe.awaited:
                pipe.resume_if_ready()

    @property
    def done(self) -> int:
        return max(pipe.done for pipe in self.pipes.values())

    @property
    def ran_ticks(self) -> int:
        return self.done - self.start_tick


def _no_more_work() -> Program:
    """It has started, so it can take the reply to a request that is still open."""

    def program() -> Program:
        yield []

    next(started := program())
    return started


class Machine:
    """With `linked`, `end_tick` is a Moment from which the critical path can be followed back."""

    def __init__(
        self,
        programs: Mapping[CoreSpec, Program],
        memory: MemorySystem | Fabric,
        launched_tick: int = 0,
        observers: Sequence[Observer] = (),
        linked: bool = False,
        progress: Callable[[int], None] = lambda instructions: None,
    ) -> None:
        self.env, numbers = Clock(launched_tick), count()
        self.launched_tick = launched_tick
        self.exchange = Exchange(self.env, observers, linked)
        self.shared = Shared(self.env, memory, self.exchange, observers, linked, progress)
        self.cores = {spec.name: Core(self.shared, spec, program, numbers) for spec, program in programs.items()}
        self.forced: list[tuple[str, Op]] = []  # see `_force_unit_flags`
        self.start_tick = min(core.start_tick for core in self.cores.values())

    def run(self) -> None:
        """Runs until no pipe can go on. A deadlock ends in the same way: see `finished`."""
        for core in self.cores.values():
            for pipe in core.pipes.values():
                self.env.process(pipe.run())
        try:
            self.env.run()
            while self._force_unit_flags():
                self.env.run()
        except KernelFault:
            if any(core.scalar.has_read for core in self.cores.values()):
                self._finish_issued_work()
            raise

    def _finish_issued_work(self) -> None:
        """A fault can follow from a value that was read too early. That race shows once the writer has run."""
        for core in self.cores.values():
            core.scalar.program = _no_more_work()
        with suppress(KernelFault):
            self.env.run()

    def _force_unit_flags(self) -> bool:
        """Lets a wait for a unit flag pass that is only partly met. It hangs the chip, but is only a warning here."""
        forced = False
        for core in self.cores.values():
            for pipe in core.pipes.values():
                if pipe.stuck and isinstance(wait := pipe.awaited, UnitWait):
                    op, signal = pipe.stuck[0].runs[0], pipe.stuck[1]
                    if op.instruction and op.instruction.plain and core.signals.unit_flags.partly_ready(signal):
                        self.forced.append((core.spec.name, op))
                        wait.forced_tick, forced = max(1, int(self.env.now)), True
                        pipe.resume_if_ready()
        return forced

    @property
    def finished(self) -> bool:
        cores = self.cores.values()
        return all(core.scalar.finished and not any(pipe.stuck for pipe in core.pipes.values()) for core in cores)

    @property
    def end_tick(self) -> int:
        return max(core.done for core in self.cores.values())

    def group_ticks(self) -> list[int]:
        """For each core group, the time from the first core's start until the group is done."""
        ends: dict[int, int] = {}
        for core in self.cores.values():
            ends[core.spec.group] = max(ends.get(core.spec.group, 0), core.done - self.start_tick)
        return list(ends.values())
