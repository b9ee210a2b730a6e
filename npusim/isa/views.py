"""Operands whose elements a strided tile cannot describe: masked lanes, and matrices in fractal layouts.

A View has the shape that an instruction's checks and effect work with. Its `tile` has the bytes as they are stored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from npusim.isa.dtypes import Array
from npusim.isa.tile import Tile, dense_strides


class Walk(NamedTuple):
    """How a vector instruction goes through one operand. The strides are in blocks."""

    repeats: int
    lanes: int  # those that are on in one repeat
    first_block: int
    block_stride: int = 1
    repeat_stride: int = 8
    blocks: int = 8  # in one repeat
    in_turn: bool = False  # whether each repeat must see what those before it wrote, as in a running total


@dataclass(slots=True, eq=False, repr=False)
class Sparse(Tile):
    """A vector of which an instruction touches only the bytes that have a bit in `byte_mask`."""

    byte_mask: int = 0


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class View(Tile):
    """In this class, the stored tile's axes are joined to `padded`, and the elements are a corner of that."""

    tile: Tile
    padded: tuple[int, ...] = ()
    order: tuple[int, ...] | None = None  # of the stored axes before they are joined, if it is not their own
    walk: Walk | None = None

    @property
    def is_plain(self) -> bool:
        return self.shape == self.tile.shape

    def load(self, stored: Array) -> Array:
        stored = stored.transpose(self.order) if self.order else stored
        return stored.reshape(self.padded)[tuple(map(slice, self.shape))]

    def store(self, stored: Array, values: Array) -> None:
        stored = stored.transpose(self.order) if self.order else stored
        if self.shape != self.padded:
            values, corner = stored.reshape(self.padded), values
            values[tuple(map(slice, self.shape))] = corner
        stored[...] = values.reshape(stored.shape)


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Picked(View):
    """Each element has its own place in the stored vector. A place of -1 is a lane that is off: it reads as `fill`."""

    places: Array
    fill: float | None = None

    @property
    def is_plain(self) -> bool:
        return False

    def load(self, stored: Array) -> Array:
        values: Array = stored.take(self.places)
        if self.fill is not None:
            values[self.places < 0] = self.fill
        return values

    def store(self, stored: Array, values: Array) -> None:
        stored[self.places] = values


def as_stored(operand: Tile) -> Tile:
    """A View's tile, as its bytes lie in memory. Any other operand is returned as it is."""
    return operand.tile if isinstance(operand, View) else operand


def viewed(tile: Tile, walk: Walk | None = None) -> View:
    """The tile itself, marked as an operand in the chip's own terms."""
    return View(tile.region, tile.dtype, tile.shape, tile.strides, tile.offset, tile.terms, tile=tile, walk=walk)


def folded(tile: Tile, padded: tuple[int, ...], shape: tuple[int, ...] = (), **fields: Any) -> View:
    """The corner `shape`, by default all, of the tile with its axes joined to `padded`."""
    place = dense_strides(padded, tile.item_bytes), tile.offset, tile.terms
    return View(tile.region, tile.dtype, shape or padded, *place, tile=tile, padded=padded, **fields)


def picked(like: Tile, addresses: Array, walk: Walk | None = None, fill: float | None = None) -> Picked:
    """The elements at these byte addresses, in the buffer and of the type of `like`."""
    on, item_bytes = addresses >= 0, like.item_bytes
    first = int(addresses[on].min())
    places = np.where(on, (addresses - first) // item_bytes, -1)
    touched = np.zeros((int(places.max()) + 1, item_bytes), bool)
    touched[places[on]] = True
    byte_mask = int.from_bytes(np.packbits(touched, bitorder="little").tobytes(), "little")
    tile = Sparse(like.region, like.dtype, (len(touched),), (item_bytes,), first, (), byte_mask)
    strides, fill = dense_strides(places.shape, item_bytes), None if on.all() else fill
    return Picked(like.region, like.dtype, places.shape, strides, first, tile=tile, walk=walk, places=places, fill=fill)


def addresses_of(tile: Tile) -> Array:
    """The byte address of each element, and -1 for a lane that is off."""
    if isinstance(tile, Picked):
        return np.where(tile.places < 0, -1, tile.offset + tile.places * tile.item_bytes)
    stored = as_stored(tile)
    addresses = np.array(stored.offset)
    for extent, stride in zip(stored.shape, stored.strides, strict=True):
        addresses = np.add.outer(addresses, np.arange(extent) * stride)
    return tile.load(addresses) if isinstance(tile, View) and not tile.is_plain else addresses


def through_views(effect: Callable[..., Any], operands: Sequence[Any], written: int) -> Callable[..., Any]:
    """The effect as a function of the stored tiles. The first `written` operands are destinations."""
    views = [(place, each) for place, each in enumerate(operands) if isinstance(each, View) and not each.is_plain]

    def on_stored(*stored: Any) -> Any:
        values = list(stored)
        for place, view in views:
            values[place] = view.load(stored[place])
        results = effect(*values)
        for place, view in views:
            if place < written:
                view.store(stored[place], values[place])
        return results

    def by_repeat(*stored: Any) -> None:
        assert walk
        for first in range(0, operands[0].size, walk.lanes):
            lanes, values = slice(first, first + walk.lanes), list(stored)
            for place, view in views:
                assert isinstance(view, Picked)
                values[place] = stored[place][view.places[lanes]]
            effect(*values)
            stored[0][operands[0].places[lanes]] = values[0]

    walk = operands[0].walk if isinstance(operands[0], Picked) else None
    if walk and walk.in_turn:
        return by_repeat
    return on_stored if views else effect
