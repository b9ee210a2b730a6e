"""What outlives a launch: the bytes of GM, the contents of L2, and the clock."""

from collections.abc import Callable, Collection, Mapping, Sequence

from npusim.engine.events import Observer
from npusim.engine.links import Fabric
from npusim.engine.machine import Machine
from npusim.engine.memory import MemorySpec, MemorySystem
from npusim.isa.dtypes import Array
from npusim.program.cores import CoreSpec
from npusim.program.ops import Program


class Device:
    """One chip or, with `symmetric` allocations, several ranks that links join."""

    def __init__(self, spec: MemorySpec, ranks: int = 1, symmetric: Collection[str] | None = None) -> None:
        self.memory = MemorySystem(spec) if symmetric is None else Fabric(spec, ranks, symmetric)
        self.gm: dict[str, Array] = {}  # the bytes of each allocation; empty in a run without values
        self.machine: Machine | None = None  # of the latest launch

    @property
    def now(self) -> int:
        """When the latest launch ended."""
        return int(self.machine.end_tick) if self.machine else 0

    def launch(
        self,
        programs: Mapping[CoreSpec, Program],
        observers: Sequence[Observer] = (),
        linked: bool = False,
        progress: Callable[[int], None] = lambda instructions: None,
    ) -> Machine:
        """Runs the programs, after the launch before. If one faults, `machine` holds the launch as far as it got."""
        self.memory.reset_traffic()
        self.machine = Machine(programs, self.memory, self.now, observers, linked, progress)
        self.machine.run()
        return self.machine

    def reset_clock(self) -> None:
        """The next launch starts at time 0, with L2 as the earlier ones left it."""
        self.machine = None
        self.memory.reset_clock()
