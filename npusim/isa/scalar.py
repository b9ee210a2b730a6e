"""The scalar unit's instructions on data."""

from typing import Any

import numpy as np

from npusim.isa.dtypes import Array, assign_number, bits_of
from npusim.isa.instruction import NUMBER, RESULT, Definition, Role, reads, require, writes
from npusim.isa.lanes import REPEAT_BYTES
from npusim.isa.tile import Tile

CACHE_LINE_BYTES = 64


def _one_element(name: str, *operands: Any) -> None:
    for tile in operands:
        if isinstance(tile, Tile):
            require(tile.size == 1, name, "the operand must be one element", tile)


def _read(element: Array) -> float:
    """Integers stay exact."""
    return int(element.item()) if element.dtype.kind in "iub" else float(element.item())


def _divide(dividend: float, divisor: float) -> float:
    return float(np.float32(dividend) / np.float32(divisor))


def _trace_index(index: Array, pairs: Array) -> None:
    """`index` is the place of a value among `pairs` of value and index. It becomes its place one level below."""
    place = min(int(bits_of(index).item()), pairs.size - 2)
    bits_of(index)[...] = place // 2 * (REPEAT_BYTES // pairs.itemsize) + bits_of(pairs)[place + 1]


def _access(name: str, space: str, call: str = "") -> Definition:
    if "read" in name:
        return Definition(name, "scalar", (RESULT, reads(space, aligned=False)), _read, (), _one_element, call=call)
    roles = writes(space, aligned=False), NUMBER
    return Definition(name, "scalar", roles, assign_number, (), _one_element, call=call)


# The data cache holds no values of its own here. What it would get wrong is a finding: see checks/data_cache.py.
TABLE = {
    "read_scalar": _access("read_scalar", "UB"),
    "write_scalar": _access("write_scalar", "UB"),
    "read_scalar GM": _access("read_scalar", "GM"),
    "write_scalar GM": _access("write_scalar", "GM"),
    "read_scalar uncached": _access("read_scalar past the cache", "GM", "read_scalar"),
    "write_scalar uncached": _access("write_scalar past the cache", "GM", "write_scalar"),
    # The times of these are not published. They are taken to be that of a load.
    "clean line": Definition("clean cache line", "scalar", (reads("GM"),), lambda tile: None, (), _one_element),
    "clean cache": Definition("clean cache", "scalar", (), lambda: None),
    "divide_scalar": Definition("divide_scalar", "scalar", (RESULT, NUMBER, NUMBER), _divide),
    "trace_index": Definition("trace_index", "scalar", (Role("update", ("UB",), False), reads("UB")), _trace_index),
}
