"""Divides an output into the rows that the values check judges one by one."""

from collections.abc import Iterator
from math import prod

import numpy as np

from npusim.isa.dtypes import Array
from npusim.isa.tile import ceil_div

_MIN_ROW_ELEMENTS = 16  # fewer can all be near zero by chance, so their RMS is not a scale
_MAX_ROW_ELEMENTS = 512  # the RMS of more would hide a few wrong ones
_CHUNK_ELEMENTS = 2**15  # whole float64 copies would be the peak of a run's memory


class Rows:
    """A row is the last axis. Short rows are joined with their neighbours, and long ones are cut into equal parts.

    So the flat output consists of lines, and each line of `parts` rows. A row has a whole number of units.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, size, width = shape, prod(shape), prod(shape[-1:])
        if width < _MIN_ROW_ELEMENTS:
            self._line, self._unit = size, width
            self._parts = max(1, size // width // ceil_div(_MIN_ROW_ELEMENTS, width))
        else:
            self._line, self._unit, self._parts = width, 1, ceil_div(width, _MAX_ROW_ELEMENTS)
        self._count = size // self._line * self._parts

    def chunks(self) -> Iterator[Array]:
        """For a few rows at a time: the flat index at which each starts, followed by the end of the last."""
        step = _CHUNK_ELEMENTS * self._parts // self._line
        for first in range(0, self._count, step):
            line, part = np.divmod(np.arange(first, min(first + step, self._count) + 1), self._parts)
            yield line * self._line + part * (self._line // self._unit) // self._parts * self._unit

    def label(self, start: int, end: int, element: int) -> str:
        """The row from `start` to `end` as an index, such as [3, 0:128]. Of joined rows, the one with `element`."""
        *outer, _ = np.unravel_index(element, self._shape or (1,))
        width = prod(self._shape[-1:])
        first = element // width * width
        return f"[{', '.join([*map(str, outer), f'{max(start - first, 0)}:{min(end - first, width)}'])}]"
