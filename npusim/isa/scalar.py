"""The scalar unit's instructions on data."""

from typing import Any

import numpy as np

from npusim.isa.dtypes import Array, assign
from npusim.isa.instruction import NUMBER, RESULT, Definition, reads, require, writes
from npusim.isa.tile import Tile


def _one_element(name: str, *operands: Any) -> None:
    for tile in operands:
        if isinstance(tile, Tile):
            require(tile.size == 1, name, "the operand must be one element", tile)


def _read(element: Array) -> float:
    return float(element.item())


def _divide(dividend: float, divisor: float) -> float:
    return float(np.float32(dividend) / np.float32(divisor))


_DEFINITIONS = (
    Definition("read_scalar", "scalar", (RESULT, reads("UB", aligned=False)), _read, check=_one_element),
    Definition("write_scalar", "scalar", (writes("UB", aligned=False), NUMBER), assign, check=_one_element),
    # The time of a division is not published. It is taken to be that of a load.
    Definition("divide_scalar", "scalar", (RESULT, NUMBER, NUMBER), _divide),
)
TABLE = {each.name: each for each in _DEFINITIONS}
