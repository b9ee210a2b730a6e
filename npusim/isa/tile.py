"""Tiles: strided views of the bytes of a buffer or of a GM tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import prod
from operator import index as as_int
from typing import Any, NamedTuple

from npusim.errors import Location, fault
from npusim.isa.dtypes import ITEM_BYTES
from npusim.isa.register import Index, Register

BLOCK_BYTES = 32
FRACTAL_ROWS = 16
_MAX_CACHED_VIEWS = 1024


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


class Layout(NamedTuple):
    """How one memory stores tiles. By default they are dense."""

    alignment_bytes: int = 1  # of an allocation
    block_bytes: int = 1  # each row starts on a block, and takes whole blocks
    row_multiple: int = 1
    column_multiple: int = 1
    fractals_by_strip: bool = (
        False  # on the chip, the fractals of one strip of columns are adjacent, not those of a row
    )

    def padded(self, shape: tuple[int, ...], dtype: str) -> tuple[int, ...]:
        """The shape whose room a tile takes."""
        *outer, columns = shape
        if outer:
            outer[-1] = round_up(outer[-1], self.row_multiple)
        return (*outer, round_up(columns, max(self.column_multiple, self.block_bytes // ITEM_BYTES[dtype])))


@dataclass(frozen=True, eq=False)
class Region:
    """A named allocation: part of a core's buffer, or a whole GM tensor (whose offset is 0)."""

    name: str
    space: str
    offset: int
    nbytes: int
    layout: Layout = field(default_factory=Layout)
    allocation: str = ""  # of a GM tensor: its name on the device, which several launches can share
    bypass_l2: bool = False
    read_only: bool = False
    partner: int | None = None  # set if it is in the buffer of this partner of the issuing core


class Term(NamedTuple):
    """An Index argument's contribution to an address, and the values for which the tile stays in its tensor."""

    slot: int
    stride_bytes: int
    lowest: int
    highest: int


def dense_strides(shape: tuple[int, ...], item_bytes: int) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) * item_bytes for axis in range(len(shape)))


@dataclass(slots=True, eq=False, repr=False)
class Tile:
    """A view, sliced like a numpy array except that going out of range is a fault.

    `offset` and `strides` are in bytes, from the start of the buffer or of the GM tensor.
    """

    region: Region
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    terms: tuple[Term, ...] = ()
    # Views of a tile in a core's buffer are cached, so that the same slice is the same object and its op is reused.
    _views: dict[Any, "Tile"] = field(default_factory=dict, init=False)

    @property
    def space(self) -> str:
        return self.region.space

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def item_bytes(self) -> int:
        return ITEM_BYTES[self.dtype]

    @property
    def span_bytes(self) -> int:
        """From the first byte to the last, gaps included."""
        return self.item_bytes + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))

    @property
    def contiguous(self) -> bool:
        return not self.bursts()[1]

    def bursts(self) -> tuple[int, list[tuple[int, int]]]:
        """The length in bytes of each contiguous run, and the (count, stride) of the axes that repeat it."""
        run_bytes = self.item_bytes
        axes = [(n, step) for n, step in zip(self.shape, self.strides, strict=True) if n > 1]
        while axes and axes[-1][1] == run_bytes:
            run_bytes *= axes.pop()[0]
        return run_bytes, axes

    def address(self, registers: Sequence[int]) -> int:
        """The byte offset, given the values of the stage's Index arguments."""
        offset = self.offset
        for slot, stride_bytes, _, _ in self.terms:
            offset += registers[slot] * stride_bytes
        return offset

    def _location(self) -> Location:
        """For a finding. A tile whose address depends on an Index has no fixed byte range."""
        span = None if self.terms else (self.offset, self.offset + self.span_bytes)
        return Location(buffer=f"{self.space} {self.region.name}", byte_range=span)

    def __repr__(self) -> str:
        return f"{self.space} {self.region.name} {self.dtype}{list(self.shape)}"

    def __getitem__(self, key: Index | slice | tuple[Index | slice, ...]) -> "Tile":
        name: Any = key  # slices cannot be hashed, so they are replaced by tuples
        if type(key) is slice:
            name = key.start, key.stop, key.step
        elif type(key) is tuple:
            if self.region.space == "GM":
                return self._sliced(key)
            name = ("axes",)
            for item in key:
                name += ((item.start, item.stop, item.step) if type(item) is slice else item,)
        return self._views.get(name) or self._cached(name, self._sliced(key if isinstance(key, tuple) else (key,)))

    def _cached(self, name: Any, tile: "Tile") -> "Tile":
        if len(self._views) < _MAX_CACHED_VIEWS and self.region.space != "GM":
            self._views[name] = tile
        return tile

    def _sliced(self, items: tuple[Index | slice, ...]) -> "Tile":
        if len(items) > len(self.shape):
            raise fault("out_of_bounds", f"{len(items)} indices are too many for {self}", self._location())
        shape, strides, offset, terms = [], [], self.offset, self.terms
        for axis, item in enumerate(items):
            extent, stride = self.shape[axis], self.strides[axis]
            if type(item) is int and 0 <= item < extent:
                offset += item * stride
                continue
            first, count, step = self._range(item, extent)
            reach = (count - 1) * step + 1
            if isinstance(first, Register):
                if self.region.space != first.space:
                    raise fault("illegal", f"an Index can address {first.space} only, not {self}; annotate it as int")
                lowest, highest = -(first.shift // first.scale), (extent - reach - first.shift) // first.scale
                terms += (Term(first.slot, first.scale * stride, lowest, highest),)
                first = first.shift
            elif first < 0 or count < 1 or first + reach > extent:
                wanted = f"range {first}:{first + reach}" if isinstance(item, slice) else f"index {first}"
                raise fault(
                    "out_of_bounds", f"{wanted} is empty or outside 0:{extent}, axis {axis} of {self}", self._location()
                )
            offset += first * stride
            if isinstance(item, slice):
                shape.append(count)
                strides.append(stride * step)
        rest = len(items)
        return Tile(
            self.region,
            self.dtype,
            (*shape, *self.shape[rest:]),
            (*strides, *self.strides[rest:]),
            offset,
            terms,
        )

    def _range(self, item: Any, extent: int) -> tuple[Index, int, int]:
        """One axis of an index as (first, count, step)."""
        if not isinstance(item, slice):
            return item if isinstance(item, Register) else as_int(item), 1, 1
        first = 0 if item.start is None else item.start
        stop = extent if item.stop is None else item.stop
        step = 1 if item.step is None else as_int(item.step)
        if step < 1:
            raise fault("illegal", f"a slice of {self} has step {step}; it must be 1 or more")
        if not isinstance(first, Register):
            return as_int(first), ceil_div(as_int(stop) - as_int(first), step), step
        if not isinstance(stop, Register) or (stop.slot, stop.scale) != (first.slot, first.scale):
            raise fault("illegal", f"a slice of {self} from an Index i must have the form i : i + constant")
        if stop.shift <= first.shift:
            raise fault("out_of_bounds", f"a slice of {self} is empty")
        return first, ceil_div(stop.shift - first.shift, step), step

    def permute(self, *axes: int) -> "Tile":
        """The same elements with the axes in another order. No data moves."""
        if sorted(axes) != list(range(len(self.shape))):
            raise fault("illegal", f"{list(axes)} is not an order of the axes of {self}")
        shape, strides = tuple(self.shape[axis] for axis in axes), tuple(self.strides[axis] for axis in axes)
        return replace(self, shape=shape, strides=strides)

    def reshape(self, *shape: int) -> "Tile":
        """The same elements, in the same order, with axes split or joined. No data moves."""
        name = "reshape", shape
        return self._views.get(name) or self._cached(name, self._reshaped(shape))

    def _reshaped(self, shape: tuple[int, ...]) -> "Tile":
        axes = [(n, step) for n, step in zip(self.shape, self.strides, strict=True) if n > 1]
        strides, left, step = [], 1, self.item_bytes
        for extent in reversed(shape):
            if left == 1 and extent > 1 and axes:
                left, step = axes.pop()
            while extent > 0 and left % extent and axes and axes[-1][1] == left * step:
                left *= axes.pop()[0]
            if extent < 1 or left % extent:
                raise fault("illegal", f"{self} cannot be seen as {list(shape)} without a copy")
            strides.append(step)
            left, step = left // extent, step * extent
        if prod(shape) != self.size:
            raise fault("illegal", f"{self} does not have the size of {list(shape)}")
        return replace(self, shape=shape, strides=tuple(reversed(strides)))

    def view(self, *shape: int, dtype: str | None = None) -> "Tile":
        """A new tile that uses this one's bytes from its start, padded as its buffer requires."""
        name = "view", shape, dtype
        return self._views.get(name) or self._cached(name, self._viewed(shape, dtype or self.dtype))

    def _viewed(self, shape: tuple[int, ...], dtype: str) -> "Tile":
        if dtype not in ITEM_BYTES or not shape or min(shape) < 1:
            raise fault("illegal", f"{dtype}{list(shape)} needs extents of 1 or more, and one of {[*ITEM_BYTES]}")
        padded = self.region.layout.padded(shape, dtype)
        needed_bytes = prod(padded) * ITEM_BYTES[dtype]
        room_bytes = prod(self.region.layout.padded(self.shape or (1,), self.dtype)) * self.item_bytes
        room_bytes = min(room_bytes, self.region.offset + self.region.nbytes - self.offset)
        if needed_bytes > room_bytes:
            raise fault(
                "out_of_bounds",
                f"{dtype}{list(shape)}, padded to {list(padded)}, takes {needed_bytes} bytes; {self} has {room_bytes}",
                self._location(),
            )
        return Tile(self.region, dtype, shape, dense_strides(padded, ITEM_BYTES[dtype]), self.offset, self.terms)


def on_partner(tile: Tile, partner: int) -> Tile:
    """The same tile in the buffer of one of the issuing core's partners."""
    key = "partner", partner
    return tile._views.get(key) or tile._cached(key, replace(tile, region=replace(tile.region, partner=partner)))
