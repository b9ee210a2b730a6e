"""The allocations of GM, which the simulator shares with the child process."""

from dataclasses import dataclass, field

from npusim.ascendc.child import SharedMemory
from npusim.errors import Location
from npusim.isa.dtypes import Array
from npusim.isa.tile import BLOCK_BYTES, Region, round_up
from npusim.observe.values import UNWRITTEN

_UNIT_BYTES = 512


@dataclass(eq=False)
class Allocation:
    """It has a block more than was asked for, and is then rounded up, as PyTorch's allocator does on an NPU."""

    name: str
    device_name: str  # by which several launches share it
    nbytes: int
    file_offset: int
    data: Array  # with the padding
    read_only: bool = False
    filled: bool = False
    freed_at: Location | None = None
    _regions: dict[bool, Region] = field(default_factory=dict)

    def region(self, bypass_l2: bool = False) -> Region:
        if bypass_l2 not in self._regions:
            self._regions[bypass_l2] = Region(
                self.name,
                "GM",
                0,
                len(self.data),
                allocation=self.device_name,
                bypass_l2=bypass_l2,
                read_only=self.read_only,
            )
        return self._regions[bypass_l2]

    def fill(self, values: Array | None = None) -> None:
        """Gives it its first contents, unless it has them. Without `values`, it is unwritten."""
        if not self.filled:
            given = 0 if values is None else values.nbytes
            if values is not None:
                self.data[:given] = values.reshape(-1).view("uint8")
            self.data[given:] = UNWRITTEN
            self.filled = True


class Gm:
    """The child knows an allocation by its place in `allocations`."""

    def __init__(self) -> None:
        self.shared = SharedMemory()
        self.allocations: list[Allocation] = []
        self.bytes_by_name: dict[str, Array] = {}  # as `Device.gm` has them

    def add(self, name: str, nbytes: int, device_name: str = "", read_only: bool = False) -> Allocation:
        if not device_name and name in self.bytes_by_name:
            name = f"{name}#{len(self.allocations)}"
        offset, data = self.shared.add(round_up(nbytes + BLOCK_BYTES, _UNIT_BYTES))
        self.allocations.append(allocation := Allocation(name, device_name or name, nbytes, offset, data, read_only))
        self.bytes_by_name[allocation.device_name] = data
        return allocation

    def free(self, allocation: Allocation, at: Location) -> None:
        self.shared.discard(allocation.file_offset, len(allocation.data))
        allocation.freed_at = at
        allocation.data = self.bytes_by_name[allocation.device_name] = allocation.data[:0].copy()

    @property
    def used_bytes(self) -> int:
        return sum(len(each.data) for each in self.allocations)
