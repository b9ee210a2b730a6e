"""Makes a call of a vector function into one instruction, whose operands are the tiles that it reads and writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from npusim.isa.functions.evaluation import evaluator
from npusim.isa.functions.function import Function, statements
from npusim.isa.functions.hazards import check_hazards
from npusim.isa.instruction import NUMBER, Definition, Instruction, reads, writes
from npusim.isa.tile import Tile

_WRITES, _READS = writes("UB", aligned=False), reads("UB", aligned=False)  # the recorder has checked each access


@dataclass(frozen=True)
class _Effect:
    """`places` says which of the function's operands each array is. `layouts` has each tile's offset and strides."""

    function: Function
    places: tuple[int, ...]
    written: int
    layouts: tuple[tuple[int, tuple[int, ...]] | None, ...]

    @cached_property
    def _evaluate(self) -> Callable[[Mapping[int, Any]], None]:
        return evaluator(self.function)

    def __call__(self, *arrays: Any) -> None:
        # The tracing of NaNs tries an instruction on copies, but a function may read what it has written.
        in_ub = self._in_one_buffer(arrays) if arrays[0].flags.owndata else arrays
        self._evaluate(dict(zip(self.places, in_ub, strict=True)))
        if in_ub is not arrays:
            for array, result in zip(arrays[: self.written], in_ub, strict=False):
                array[...] = result

    def _in_one_buffer(self, arrays: Sequence[Any]) -> list[Any]:
        tiles = [(place, arrays[place], *layout) for place, layout in enumerate(self.layouts) if layout]
        ends = (
            start + sum(n * step for n, step in zip(a.shape, strides, strict=True)) for _, a, start, strides in tiles
        )
        buffer, views = np.zeros(max(ends), np.uint8), list(arrays)
        for place, array, start, strides in tiles:
            views[place] = np.ndarray(array.shape, array.dtype, buffer, start, strides)
            if place >= self.written:
                views[place][...] = array
        return views


def bind(function: Function, operands: Sequence[Any]) -> Instruction:
    """A store with a predicate keeps some of the old values, so its tile is a source too."""
    check_hazards(function, [operands[access.place] for _, access in function.accesses])
    stores = [each for each in statements(function.body) if each.operation.kind == "store"]
    written = [each.access.place for each in stores if each.access]
    kept = [each.access.place for each in stores if each.access and each.mask]
    places = (*written, *kept, *(place for place in range(len(operands)) if place not in written))
    ordered = [operands[place] for place in places]
    roles = [_WRITES] * len(written) + [
        _READS if isinstance(each, Tile) else NUMBER for each in ordered[len(written) :]
    ]
    layouts = tuple((each.offset, each.strides) if isinstance(each, Tile) else None for each in ordered)
    effect = _Effect(function, places, len(written), layouts)
    return Definition(function.name, "vector_function", tuple(roles), effect).bind(ordered)
