"""What outlives a launch: the bytes of GM, the contents of L2, and the clock."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from npusim.engine.events import Observer
from npusim.engine.links import Fabric
from npusim.engine.machine import Machine
from npusim.engine.memory import MemorySpec, MemorySystem
from npusim.errors import fault
from npusim.isa.dtypes import Array
from npusim.isa.tile import Region, round_up
from npusim.program.cores import CoreSpec
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.ops import Program


class Device:
    """One chip or, with `symmetric` allocations, several ranks that links join."""

    def __init__(self, spec: MemorySpec, ranks: int = 1, symmetric: Collection[str] | None = None) -> None:
        self.memory = MemorySystem(spec) if symmetric is None else Fabric(spec, ranks, symmetric)
        self.gm: dict[str, Array] = {}  # the bytes of each allocation; empty in a run without values
        self.machine: Machine | None = None  # of the latest launch
        self._sizes: dict[str, int] = {}  # of the allocations, in bytes

    @property
    def now(self) -> int:
        """The first whole cycle after the latest launch."""
        return round_up(int(self.machine.end_tick), TICKS_PER_CYCLE) if self.machine else 0

    def allocate(self, regions: Iterable[Region]) -> None:
        """Launches share the allocations that have one name. L2 has lines only for the size that came first."""
        for region in regions:
            if region.nbytes > (size := self._sizes.setdefault(region.allocation, region.nbytes)):
                problem = f"{region.name} takes {region.nbytes} bytes of the allocation {region.allocation!r}"
                raise fault("illegal", f"{problem}, which an earlier launch made with {size}")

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
