"""Checks that a column source holds what `brcb` would have put there.

A source of [rows, 1] repeats one element along each row here. The chip can only repeat a whole block. The two agree if
all that block's lanes are equal, however they came to be, so this is judged by the values.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from npusim.engine.steps import Step
from npusim.errors import Finding
from npusim.isa import arithmetic
from npusim.isa.dtypes import Array, bits_of
from npusim.isa.tile import BLOCK_BYTES, Tile
from npusim.observe.values import Effect, Memory, Views, join_strips
from npusim.program.ops import Op

_PROBLEM = (
    "a source with one column repeats its whole 32-byte block on the chip, and the lanes of this one differ. "
    "Fill the blocks with brcb first"
)

_LANEWISE = {"cast", "copy_ub", "select", *(each.cost_class for each in arithmetic.DEFINITIONS)}

Report = Callable[[Hashable, Callable[[], Finding]], None]


class CheckedMemory(Memory):
    def __init__(self, gm: Mapping[str, Array], buffer_bytes: Mapping[str, int], report: Report) -> None:
        super().__init__(gm, buffer_bytes)
        self._report = report

    def effects(self, step: Step) -> list[Effect]:
        effects = []
        for op, instruction in join_strips(step.runs):
            if op.pipe == "V" and instruction.plain and instruction.definition.cost_class in _LANEWISE:
                dst, *sources = (each for each in instruction.operands if isinstance(each, Tile))
                columns = [each for each in sources if len(each.shape) > 1 and each.shape[-1] == 1 < dst.shape[-1]]
                effects += [self._check(op, column, dst.shape[-1]) for column in columns]
            effects.append(self.bind(op, instruction))
        return effects

    def _check(self, op: Op, column: Tile, columns: int) -> Effect:
        lanes = min(columns, BLOCK_BYTES // column.item_bytes)
        blocks = self.getter(
            replace(column, shape=(*column.shape[:-1], lanes), strides=(*column.strides[:-1], column.item_bytes))
        )
        calls = count(1)

        def check(views: Views, registers: Any) -> None:
            call = next(calls)
            if call & call - 1 == 0:  # at calls 1, 2, 4, ...
                bits = bits_of(blocks(views, registers))
                if (bits != bits[..., :1]).any():
                    assert op.instruction
                    at = op.location(views.core, buffer=f"UB {column.region.name}")
                    problem = f"{op.instruction.definition.call or op.instruction.name}: {_PROBLEM}"
                    self._report(("column", op.site), lambda: Finding("rule", problem, (at,), "warning"))

        return check
