"""The allocations in a core's buffers. All cores of a kind have the same ones."""

from collections.abc import Mapping
from math import prod

from npusim.errors import Finding, Location, fault
from npusim.isa.dtypes import ITEM_BYTES
from npusim.isa.tile import Layout, Region, Tile, dense_strides, round_up
from npusim.program.ops import Site


def check_shape(name: str, shape: tuple[int, ...], dtype: str) -> None:
    if dtype not in ITEM_BYTES:
        raise fault("illegal", f"{name} has type {dtype!r}; the types are {', '.join(ITEM_BYTES)}")
    if not isinstance(shape, tuple) or not shape or not all(isinstance(n, int) and n > 0 for n in shape):
        raise fault(
            "illegal", f"{name} has shape {shape!r}; it must be a tuple of whole numbers above 0, as Python ints"
        )


class Buffers:
    def __init__(self, capacity_bytes: Mapping[str, int], layouts: Mapping[str, Layout]) -> None:
        self.capacity_bytes, self._layouts = capacity_bytes, layouts
        self._tiles: dict[str, list[tuple[Tile, Location]]] = {space: [] for space in capacity_bytes}

    def allocate(self, site: Site, space: str, name: str, shape: tuple[int, ...], dtype: str, at: int | None) -> Tile:
        if space not in self._tiles:
            raise fault("illegal", f"{name} is in {space!r}; the buffers are {', '.join(self._tiles)}")
        check_shape(name, shape, dtype)
        layout = self._layouts[space]
        alignment = layout.alignment_bytes
        offset = round_up(self.peak_bytes(space), alignment) if at is None else at
        if offset % alignment or offset < 0:
            raise fault("misaligned", f"{name} is at byte {offset} of {space}; that must be a multiple of {alignment}")
        padded = layout.padded(shape, dtype)
        region = Region(name, space, offset, prod(padded) * ITEM_BYTES[dtype], layout)
        tile = Tile(region, dtype, shape, dense_strides(padded, ITEM_BYTES[dtype]), offset)
        at_site = Location(
            file=site.file, line=site.line, buffer=f"{space} {name}", byte_range=(offset, offset + region.nbytes)
        )
        self._tiles[space].append((tile, at_site))
        return tile

    def peak_bytes(self, space: str) -> int:
        return max((tile.offset + tile.region.nbytes for tile, _ in self._tiles[space]), default=0)

    def peaks(self) -> dict[str, int]:
        return {space: self.peak_bytes(space) for space in self._tiles}

    def sizes(self) -> dict[str, int]:
        """The bytes of each buffer that instructions can reach. It is known before the launch."""
        return self.peaks()

    def tiles(self) -> list[Tile]:
        return [tile for tiles in self._tiles.values() for tile, _ in tiles]

    def overflows(self) -> list[Finding]:
        """A finding, with the buffer's table, for each buffer that is over its capacity."""
        return [
            Finding(
                "overflow",
                f"{space} needs {self.peak_bytes(space)} bytes and has {capacity}\n{self._table(space)}",
                tuple(at for tile, at in self._tiles[space] if tile.offset + tile.region.nbytes > capacity),
            )
            for space, capacity in self.capacity_bytes.items()
            if self.peak_bytes(space) > capacity
        ]

    def _table(self, space: str) -> str:
        width = max(len(tile.region.name) for tile, _ in self._tiles[space]) + 2
        rows = [f"  {space:<{width}}{'offset':>8}{'bytes':>9}  contents"]
        for tile, _ in self._tiles[space]:
            padded = tile.region.layout.padded(tile.shape, tile.dtype)
            padding = f", padded to {list(padded)}" if padded != tile.shape else ""
            beyond = "  <- does not fit" if tile.offset + tile.region.nbytes > self.capacity_bytes[space] else ""
            contents = f"{tile.dtype}{list(tile.shape)}{padding}{beyond}"
            rows.append(f"  {tile.region.name:<{width}}{tile.offset:>8}{tile.region.nbytes:>9}  {contents}")
        return "\n".join(rows)
