"""The scalar unit's instructions on data. An effect whose destination is a Scalar returns its value."""

import numpy as np

from npusim.hardware import Chip
from npusim.isa.dtypes import Array
from npusim.isa.instruction import Instruction, require, require_tile, ticks
from npusim.isa.register import Scalar
from npusim.isa.tile import Tile


def _check(name: str, element: Tile) -> None:
    require_tile(name, element, "UB")
    require(element.size == 1, name, "the operand must be one element", element)


def _read(element: Array) -> float:
    return float(element.item())


def _write(element: Array, value: float) -> None:
    element[...] = value


def _divide(dividend: float, divisor: float) -> float:
    return float(np.float32(dividend) / np.float32(divisor))


def read(chip: Chip, dst: Scalar, element: Tile) -> Instruction:
    _check("read_scalar", element)
    return Instruction("read_scalar", "S", _read, dst, (element,), ticks(chip.scalar_access_cycles))


def write(chip: Chip, element: Tile, value: Scalar | float) -> Instruction:
    _check("write_scalar", element)
    return Instruction("write_scalar", "S", _write, element, (value,), ticks(chip.scalar_access_cycles))


def divide(chip: Chip, dst: Scalar, dividend: Scalar | float, divisor: Scalar | float) -> Instruction:
    """In fp32. Its time is not published; it is taken as that of a scalar load."""
    return Instruction("divide_scalar", "S", _divide, dst, (dividend, divisor), ticks(chip.scalar_access_cycles))
