"""A core's buffers, where the kernel allocates as it runs, and may use any address."""

from collections.abc import Mapping

from npusim.errors import KernelFault, Location
from npusim.isa.tile import Layout, Region, Tile
from npusim.isa.views import Sparse
from npusim.program.buffers import Buffers


class AddressedBuffers(Buffers):
    """An allocation only gives a name to some addresses."""

    def __init__(self, capacity_bytes: Mapping[str, int], layouts: Mapping[str, Layout]) -> None:
        super().__init__(capacity_bytes, layouts)
        self._touched_bytes = dict.fromkeys(self.capacity_bytes, 0)
        self._regions: dict[tuple[str, str], Region] = {}
        self._known: set[tuple[str, str, int, int]] = set()

    def sizes(self) -> dict[str, int]:
        return dict(self.capacity_bytes)

    def peak_bytes(self, space: str) -> int:
        return max(super().peak_bytes(space), self._touched_bytes[space])

    def touch(self, tile: Tile) -> int:
        """Returns the address after its last byte."""
        end = tile.offset + (tile.byte_mask.bit_length() if isinstance(tile, Sparse) else tile.span_bytes)
        self._touched_bytes[tile.space] = max(self._touched_bytes[tile.space], end)
        return end

    def note(self, at: Location, space: str, name: str, offset: int, nbytes: int) -> None:
        if space in ("BT", "FB"):  # CATLASS reserves more of them than there is, and uses less
            nbytes = max(0, min(nbytes, self.capacity_bytes[space] - offset))
        if nbytes and (space, name, offset, nbytes) not in self._known:
            self._known.add((space, name, offset, nbytes))
            self._tiles[space].append((Tile(Region(name, space, offset, nbytes), "uint8", (nbytes,), (1,), offset), at))
            if offset + nbytes > self.capacity_bytes[space]:
                raise KernelFault(self.overflows())

    def region_at(self, space: str, address: int) -> Region:
        """The whole buffer, under the name of the latest allocation that has this address."""
        regions = (tile.region for tile, _ in reversed(self._tiles[space]))
        name = next((each.name for each in regions if 0 <= address - each.offset < each.nbytes), "tensor")
        if (space, name) not in self._regions:
            self._regions[space, name] = Region(name, space, 0, self.capacity_bytes[space], self._layouts[space])
        return self._regions[space, name]
