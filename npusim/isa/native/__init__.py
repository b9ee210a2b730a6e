"""The instruction table in the chip's own terms: byte addresses, masks, repeats, strides and fractal layouts.

Each function here takes the fields of one Ascend C instruction, and returns the table's entries that do the same.
A pointer is a vector Tile of the element type, which starts at the address. Only the end of its region limits an
access. Where data decides what is touched, as in the source of a gather, the pointer's own length is taken.
"""

from collections.abc import Callable, Mapping
from typing import Any

from npusim.isa.native import cube, moves, selection, vector
from npusim.isa.native.operands import Call
from npusim.isa.register import Slot

__all__ = ["CALLS", "Call", "expand"]

CALLS: dict[str, Callable[..., list[Call]]] = {
    function.__name__: function for module in (moves, cube, vector, selection) for function in module.CALLS
}


def expand(call: str, fields: Mapping[str, Any], new_slot: Callable[[], Slot] | None = None) -> list[Call]:
    """A count, a length or a repeat of 0 gives no entries. `new_slot` gives a register for each result."""
    calls = CALLS[call](**fields)
    return [each.with_results(new_slot) for each in calls] if new_slot else calls
