"""Which elements of UB a vector instruction works on, from its mask, its repeats and each operand's strides."""

from typing import NamedTuple

import numpy as np

from npusim.isa.dtypes import Array
from npusim.isa.lanes import MAX_REPEATS, REPEAT_BYTES, lanes_on
from npusim.isa.native.operands import at, in_space, per_block, row, within
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.views import View, Walk, folded, picked, viewed

_WORD = 2**64


class Strided(NamedTuple):
    """An operand. Its strides are in blocks."""

    pointer: Tile
    block_stride: int = 1
    repeat_stride: int = 8


class Lanes(NamedTuple):
    call: str
    width: int  # the lanes of a repeat
    repeats: int
    mask: int  # a bit for each lane
    total: int = 0  # in counter mode: the elements of all repeats together

    @classmethod
    def of(cls, call: str, item_bytes: int, mask_low: int, mask_high: int, counter: bool, repeats: int) -> "Lanes":
        """`item_bytes` is that of the widest operand."""
        width = REPEAT_BYTES // item_bytes
        if counter:
            return cls(call, width, ceil_div(mask_low % 2**32, width), 2**width - 1, mask_low % 2**32)
        within(call, 0, MAX_REPEATS, repeats=repeats)
        return cls(call, width, repeats, (mask_low % _WORD + mask_high % _WORD * _WORD) % 2**width)

    @classmethod
    def whole(cls, call: str, width: int, repeats: int) -> "Lanes":
        return cls(call, width, repeats, 2**width - 1)

    @property
    def is_empty(self) -> bool:
        return not (self.repeats and self.mask)

    @property
    def leading(self) -> int:
        """How many lanes are on, if they are the first ones of each repeat. Otherwise 0."""
        if self.total % self.width:
            return self.total if self.repeats == 1 else 0
        return 0 if self.mask & self.mask + 1 else self.mask.bit_length()

    def on(self) -> Array:
        """For [repeat, lane]."""
        if self.total:
            return np.arange(self.repeats * self.width).reshape(-1, self.width) < self.total
        return np.broadcast_to(lanes_on(self.mask, self.width), (self.repeats, self.width))

    def walk(self, operand: Strided) -> Walk:
        pointer, block_stride, repeat_stride = operand
        lanes = self.leading or self.mask.bit_count()
        repeats = self.repeats * ceil_div(self.width * pointer.item_bytes, REPEAT_BYTES)
        blocks = min(ceil_div(lanes, per_block(pointer)), 8)
        return Walk(repeats, lanes, pointer.offset // BLOCK_BYTES, block_stride, repeat_stride, blocks)

    def addresses(self, operand: Strided) -> Array:
        """For [repeat, lane], and -1 where the lane is off."""
        pointer, block_stride, repeat_stride = operand
        blocks, elements = np.divmod(np.arange(self.width), per_block(pointer))
        starts = np.add.outer(np.arange(self.repeats) * repeat_stride, blocks * block_stride) * BLOCK_BYTES
        offsets = np.where(self.on(), starts + elements * pointer.item_bytes, -1)
        at(self.call, in_space(self.call, pointer, "UB"), row(pointer, int(offsets.max()) // pointer.item_bytes + 1))
        return np.where(offsets < 0, -1, pointer.offset + offsets)

    def rows(self, operand: Strided) -> View | None:
        """As [repeat, lane], if strides can describe it."""
        (pointer, block_stride, repeat_stride), lanes = operand, self.leading
        block, repeats = per_block(in_space(self.call, pointer, "UB")), (self.repeats, repeat_stride * BLOCK_BYTES)
        if lanes and (block_stride == 1 or lanes <= block):
            return viewed(at(self.call, pointer, repeats, row(pointer, lanes)), self.walk(operand))
        if not lanes or lanes % block:
            return None
        blocks = at(self.call, pointer, repeats, (lanes // block, block_stride * BLOCK_BYTES), row(pointer, block))
        return folded(blocks, (self.repeats, lanes), walk=self.walk(operand))

    def views(self, *operands: Strided, in_turn: bool = False) -> list[View]:
        """Of one shape, in the order of the lanes. With `in_turn`, each repeat must see what those before it wrote."""
        distinct = {_identity(each): each for each in operands}  # so that work in place has one view
        found: list[View | None]
        if self.total and all(_is_dense(each, self.width) for each in operands):
            found = [self._vector(each) for each in distinct.values()]
        elif in_turn or None in (found := [self.rows(each) for each in distinct.values()]):
            found = [self.scattered(each, in_turn) for each in distinct.values()]
        views = dict(zip(distinct, found, strict=True))
        return [view for each in operands if (view := views[_identity(each)])]

    def _vector(self, operand: Strided) -> View:
        pointer = in_space(self.call, operand.pointer, "UB")
        return viewed(at(self.call, pointer, row(pointer, self.total)), self.walk(operand))

    def scattered(self, operand: Strided, in_turn: bool = False) -> View:
        """As a vector of the lanes that are on, each with its own address."""
        addresses, walk = self.addresses(operand), self.walk(operand)
        return picked(operand.pointer, addresses[addresses >= 0], walk._replace(in_turn=in_turn))


def _identity(operand: Strided) -> tuple[object, ...]:
    return operand.pointer.space, operand.pointer.offset, operand.pointer.dtype, *operand[1:]


def _is_dense(operand: Strided, width: int) -> bool:
    return operand.block_stride == 1 and operand.repeat_stride * per_block(operand.pointer) == width
