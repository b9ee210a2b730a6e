"""The unit flag: a bit for each part of L0C, which an mmad sets and a fixpipe clears, so that each can trail the other.

The chip has a bit for each 512 bytes, which are 8 rows of 16 columns. Here each row of 16 columns has a bit, because
that is 64 adjacent bytes both in the chip's fractals and in the row-major tiles of `npusim.lang`.
"""

from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from npusim.isa.tile import FRACTAL_ROWS, Tile, ceil_div, round_up
from npusim.isa.views import as_stored
from npusim.program.signals import Signal

_BYTES_PER_BIT = 64

T = TypeVar("T")


class Interlock(NamedTuple):
    """How an instruction waits for a unit flag, or hands it over `lag_ticks` behind its own progress."""

    signal: Signal
    lag_ticks: int
    padding: int = 0  # the rows that complete the last fractal; they need no fixpipe of their own


def units_of(tile: Tile, whole_fractals: bool) -> int:
    stored = as_stored(tile)
    shape, strides = [1, *stored.shape], [0, *stored.strides]
    if whole_fractals:
        rows = -2 if stored is tile else -3  # a View's last two axes are the strips and their columns
        shape[rows] = round_up(shape[rows], FRACTAL_ROWS)
    units = (1 << ceil_div(stored.offset % _BYTES_PER_BIT + shape[-1] * tile.item_bytes, _BYTES_PER_BIT)) - 1
    for count, stride in zip(shape[:-1], strides, strict=False):
        row = units
        for number in range(1, count):
            units |= row << number * stride // _BYTES_PER_BIT
    return units << stored.offset // _BYTES_PER_BIT


@lru_cache(maxsize=4096)
def unit_signal(units: int, waiter: str) -> Signal:
    """What `waiter`, M or FIX, waits for on these units."""
    first_byte = ((units & -units).bit_length() - 1) * _BYTES_PER_BIT
    return Signal(
        f"the unit flag of L0C byte {first_byte}", "unit", "FIX" if waiter == "M" else "M", waiter, units=units
    )


class UnitFlags(Generic[T]):
    """One core's bits. Each hand-over leaves a value, such as its time, for the instructions that wait for it."""

    def __init__(self) -> None:
        self._set = self._padding = 0
        # The units that each hand-over still covers, its value, and all the units that it began with.
        self._filled: list[tuple[int, T, int]] = []
        self._drained: list[tuple[int, T, int]] = []

    def ready(self, signal: Signal) -> bool:
        if signal.waiter == "M":
            return not self._set & ~self._padding & signal.units
        return self._set & signal.units == signal.units

    def partly_ready(self, signal: Signal) -> bool:
        if signal.waiter == "M":
            return not any(units & signal.units and units == at_first for units, _, at_first in self._filled)
        return bool(self._set & signal.units)

    def take(self, signal: Signal) -> list[T]:
        """The values of the hand-overs that an instruction follows."""
        if signal.waiter == "FIX":
            return [value for units, value, _ in self._filled if units & signal.units]
        values = [value for units, value, _ in self._drained if units & signal.units]
        self._drained = _without(self._drained, signal.units)
        self._clear(signal.units)
        self._padding &= ~signal.units
        return values

    def hand_over(self, interlock: Interlock, value: T) -> None:
        units = interlock.signal.units
        if interlock.signal.waiter == "FIX":
            self._filled.append((units, value, units))
            self._set |= units
        else:
            self._drained.append((units, value, units))
            self._clear(units)
        self._padding |= interlock.padding

    def left_set(self) -> list[tuple[Signal, bool]]:
        """For each mmad whose result is not all drained: what is left, and whether that is all of it."""
        left = ((units & ~self._padding, units == at_first) for units, _, at_first in self._filled)
        return [(unit_signal(units, "FIX"), whole) for units, whole in left if units]

    def _clear(self, units: int) -> None:
        if self._set & units:
            self._set &= ~units
            self._filled = _without(self._filled, units)


def _without(hand_overs: list[tuple[int, T, int]], units: int) -> list[tuple[int, T, int]]:
    return [(left, value, at_first) for theirs, value, at_first in hand_overs if (left := theirs & ~units)]
