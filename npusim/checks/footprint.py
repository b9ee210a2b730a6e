"""Exactly which bytes an instruction touches, as bits of Python integers."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from npusim.engine.requests import burst_starts
from npusim.errors import Location
from npusim.isa.tile import Tile
from npusim.isa.views import Sparse
from npusim.program.ops import Op

CELL_BYTES = 2**15  # GM is tracked in cells, so that no mask is longer than this


class Pattern(NamedTuple):
    """A tile's bytes from its start: contiguous runs, repeated along (count, stride) axes."""

    run_bytes: int
    axes: tuple[tuple[int, int], ...]
    picked: int = 0  # of a Sparse tile: a bit for each of its bytes that is touched

    @classmethod
    def of(cls, tile: Tile) -> "Pattern":
        run_bytes, axes = tile.bursts()
        return cls(run_bytes, tuple(axes), tile.byte_mask if isinstance(tile, Sparse) else 0)


@lru_cache(maxsize=1024)
def byte_mask(pattern: Pattern) -> int:
    mask = pattern.picked or (1 << pattern.run_bytes) - 1
    for count, stride in pattern.axes:
        copies = 1
        while copies < count:
            more = min(copies, count - copies)
            mask |= mask << more * stride
            copies += more
    return mask


def byte_range(mask: int, start: int, bit_bytes: int = 1) -> tuple[int, int]:
    """From the first byte of a mask to just past its last."""
    return start + ((mask & -mask).bit_length() - 1) * bit_bytes, start + mask.bit_length() * bit_bytes


def by_byte(mask: int, bit_bytes: int) -> int:
    """The same bytes, with a bit for each."""
    return int(f"{mask:b}".replace("0", "0" * bit_bytes).replace("1", "1" * bit_bytes), 2)


@lru_cache(maxsize=2048)
def cell_masks(pattern: Pattern, offset: int, bit_bytes: int = 1) -> tuple[tuple[int, int], ...]:
    """(cell, mask) for a pattern that starts `offset` bytes into cell 0. Empty if it has only a part of some bit."""
    if gcd(offset, pattern.run_bytes, *(stride for _, stride in pattern.axes)) % bit_bytes:
        return ()
    masks, cell_bits = dict[int, int](), CELL_BYTES // bit_bytes
    for start in (burst_starts(offset, pattern.axes) // bit_bytes).tolist():
        end = start + pattern.run_bytes // bit_bytes
        for cell in range(start // cell_bits, (end - 1) // cell_bits + 1):
            first, last = max(start - cell * cell_bits, 0), min(end - cell * cell_bits, cell_bits)
            masks[cell] = masks.get(cell, 0) | ((1 << last - first) - 1) << first
    shared: dict[int, int] = {}  # a tall tile has the same mask in most of its cells
    return tuple((cell, shared.setdefault(mask, mask)) for cell, mask in masks.items())


class Access(NamedTuple):
    """One operand of an instruction."""

    op: Op
    tile: Tile
    write: bool
    read: bool

    def location(self, core: str, span: tuple[int, int]) -> Location:
        assert self.op.instruction
        note = f"{self.op.instruction.name} {'reads' if not self.write else 'updates' if self.read else 'writes'}"
        return self.op.location(core, buffer=f"{self.tile.space} {self.tile.region.name}", byte_range=span, note=note)


def local_accesses(op: Op) -> Iterator[Access]:
    assert op.instruction
    destinations, sources = op.instruction.destinations, op.instruction.sources
    for operand in dict.fromkeys((*destinations, *sources)):
        if isinstance(operand, Tile) and operand.space != "GM":
            yield Access(op, operand, operand in destinations, op.instruction.reads_destinations or operand in sources)


class Conflict(NamedTuple):
    one: Access
    other: Access
    span: tuple[int, int]


class Footprint:
    """Some accesses to one buffer. Whether two footprints conflict is computed once."""

    def __init__(self, accesses: Iterable[Access]) -> None:
        self._parts = [
            (access.tile.offset, access.tile.offset + access.tile.span_bytes, Pattern.of(access.tile), access)
            for access in accesses
        ]
        self.apart: set[Footprint] = set()  # those that are known not to conflict with it
        self._known: dict[Footprint, list[Conflict]] = {}

    def conflicts(self, other: "Footprint") -> list[Conflict]:
        """Pairs that share a byte which at least one of them writes. `one` is this footprint's."""
        if other not in self.apart and other not in self._known:
            found = []
            for start, end, pattern, access in self._parts:
                for other_start, other_end, other_pattern, other_access in other._parts:
                    if (access.write or other_access.write) and start < other_end and other_start < end:
                        base = min(start, other_start)
                        shared = byte_mask(pattern) << start - base & byte_mask(other_pattern) << other_start - base
                        if shared:
                            found.append(Conflict(access, other_access, byte_range(shared, base)))
            if found:
                self._known[other] = found
            else:
                self.apart.add(other)
        return self._known.get(other, [])


class Footprints:
    """Makes equal footprints one object, so that a kernel without stages does not accumulate them."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Footprint] = {}

    def of(self, accesses: Iterable[Access]) -> Footprint:
        distinct = {}
        for access in accesses:
            op, tile, *use = access
            distinct[tile.region, tile.offset, Pattern.of(tile), op.site, op.site.stack, op.stage, *use] = access
        key = tuple(distinct)
        if key not in self._known:
            self._known[key] = Footprint(distinct.values())
        return self._known[key]
