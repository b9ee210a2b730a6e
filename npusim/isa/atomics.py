"""Moves to GM that combine their elements with those that are there."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from npusim.isa.arithmetic import maximum, minimum
from npusim.isa.dtypes import Array, narrow_into, widen
from npusim.isa.instruction import Definition, updates

Atomic = Literal["add", "max", "min"]

_COMBINE: dict[str, Any] = {"add": np.add, "max": maximum, "min": minimum}
_TYPES = ("int8", "int16", "int32", "fp16", "bf16", "fp32")


def _atomic(move: Definition, how: str) -> Definition:
    def effect(out: Array, *sources: Any, saturate: bool = False) -> None:
        moved = np.empty_like(out)
        move.effect(moved, *sources, **({"saturate": saturate} if move.saturates else {}))
        if out.dtype.kind == "i":
            _COMBINE[how](out, moved, out=out)
        else:
            narrow_into(out, _COMBINE[how](widen(out), widen(moved), out=np.empty(out.shape, np.float32)), saturate)

    return move._replace(
        name=f"{move.name} atomic {how}",
        roles=(updates("GM"), *move.roles[1:]),
        effect=effect,
        types=[types for types in move.types if types[0] in _TYPES],
        saturates=True,
        lenient=False,
        atomic=how,
    )


def with_atomics(table: Mapping[str, Definition]) -> dict[str, Definition]:
    """The table, and for each move to GM three more entries, whose keys end in add, max and min."""
    to_gm = {key: each for key, each in table.items() if each.roles[0].spaces == ("GM",)}
    return {**table, **{f"{key} {how}": _atomic(each, how) for key, each in to_gm.items() for how in _COMBINE}}
