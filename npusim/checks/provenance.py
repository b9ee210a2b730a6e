"""Traces a NaN, an infinity or unwritten data in an output back to where it began.

Kernels often compute on unwritten data and mask it later, so the first NaN of a run is rarely the one that matters.
The run is therefore repeated with shadow memory that holds the origin of each bad byte. No instruction needs a rule
of its own: each is run again on copies in which only one origin's elements are bad, to see which results they reach.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from npusim.engine.steps import Step
from npusim.errors import Finding, KernelFault, Location
from npusim.isa.dtypes import Array, bits_of
from npusim.isa.instruction import Operand
from npusim.isa.register import Held, Slot
from npusim.isa.tile import Tile
from npusim.observe.values import Effect, Memory, Views
from npusim.program.ops import Op

_CLEAN, _UNREAD = 0, 1  # shadows besides those of origins; _UNREAD is unwritten memory that nothing has read yet


class Origin(NamedTuple):
    unwritten: bool
    location: Location
    before: "Origin | None" = None  # the infinity from which a NaN was made


def _bad(values: Array) -> Array:
    return np.zeros(values.shape, bool) if values.dtype.kind in "iub" else ~np.isfinite(values.astype(np.float32))


def _stand_in(values: Array, sorts: bool) -> Any:
    """1 is harmless to any arithmetic, but an unwritten bool is true already. In a sort, infinities keep their rank."""
    return (
        np.nan_to_num(values, nan=1) if sorts and values.dtype.kind == "f" else values.dtype.type(values.dtype != bool)
    )


def _written(results: list[Array], place: int, values: list[Array], attempt: Callable[..., Array]) -> Array:
    """Which elements of a destination an instruction writes: those that it restores after their bits are flipped."""
    flipped = [*results]
    flipped[place] = (~bits_of(results[place])).view(results[place].dtype)
    restored: Array = bits_of(attempt(flipped, place, values)) == bits_of(results[place])
    return restored


class Provenance(Memory):
    """`fresh` names the GM allocations that start unwritten."""

    def __init__(self, gm: Mapping[str, Array], buffer_bytes: Mapping[str, int], fresh: set[str]) -> None:
        super().__init__(gm, buffer_bytes)
        self._fresh = fresh
        self._origins: list[Any] = [None, None]
        self._numbers_of_origins: dict[Any, int] = {}
        self._shadows: dict[tuple[str, str], Array] = {}
        self._scalars: dict[tuple[str, Slot], int] = {}

    def effects(self, step: Step) -> list[Effect]:
        return [self._traced(op) for op in step.runs]

    def _traced(self, op: Op) -> Callable[[Views, Any], None]:
        instruction = op.instruction
        assert instruction
        run, destinations = self.bind(op, instruction), instruction.destinations
        tiles = [each for each in destinations if isinstance(each, Tile)]
        updated = tiles if instruction.reads_destinations else []
        in_part = not updated and (instruction.definition.by_data or not instruction.plain)
        read: list[Operand] = [*updated, *instruction.sources]
        getters, result_getters = ([self.getter(operand) for operand in each] for each in (read, destinations))

        def attempt(results: list[Array], place: int, values: list[Array]) -> Array:
            """What the destination at `place` becomes with these operands. The tiles come before the scalars."""
            plain = [
                each if isinstance(operand, Tile) else each.item() for each, operand in zip(values, read, strict=True)
            ]
            outs = [plain.pop(0).copy() if updated else result.copy() for result in results[: len(tiles)]]
            try:
                numbers = instruction.effect(*outs, *plain)
            except KernelFault:  # the stand-ins for bad values are not valid offsets
                return results[place]
            return outs[place] if place < len(tiles) else np.ravel(numbers)[place - len(tiles), ...]

        def traced(views: Views, registers: Any) -> None:
            values = [np.array(get(views, registers)) for get in getters]
            marks = [self._marks(op, views.core, registers, *pair) for pair in zip(read, values, strict=True)]
            run(views, registers)
            results = [np.asarray(get(views, registers)) for get in result_getters]
            for place, dst in enumerate(destinations):
                again = partial(attempt, results, place)
                if isinstance(dst, Slot):
                    marked = self._spread(op, views.core, results[place], values, marks, again)
                    self._scalars[views.core, dst] = int(marked)
                    continue
                written = _written(results, place, values, attempt) if in_part else np.array(True)
                marked = self._spread(op, views.core, results[place], values, marks, again)
                shadow = self._shadow(views.spec.owner(dst.region.partner), dst, registers)
                np.copyto(shadow, marked[..., None], where=written[..., None])

        return traced

    def _spread(
        self, op: Op, core: str, result: Array, values: list[Array], marks: list[Array], attempt: Callable[..., Array]
    ) -> Array:
        """The origin of each element of an instruction's result."""
        assert op.instruction
        bad, marked = _bad(result), np.zeros(result.shape, np.uint16)
        sorts = op.instruction.definition.cost_class == "sort"
        if origins := sorted({int(origin) for mark in marks if mark.any() for origin in np.unique(mark)} - {_CLEAN}):

            def with_only(origin: int) -> Array:
                kept = ((mark == origin) | (mark == _CLEAN) for mark in marks)
                return attempt(
                    [np.where(keep, each, _stand_in(each, sorts)) for keep, each in zip(kept, values, strict=True)]
                )

            clean = with_only(_CLEAN)
            for origin in reversed(origins):  # the oldest wins
                alone, unwritten = with_only(origin), self._origins[origin].unwritten
                reached = (alone != clean) & (bad | unwritten)
                marked[reached] = origin
                inputs_nan = any(
                    np.isnan(each[mark == origin].astype(np.float32)).any()
                    for each, mark in zip(values, marks, strict=True)
                )
                if not (inputs_nan or unwritten) and (turned := reached & (alone != alone)).any():
                    marked[turned] = self._origin(op, core, f"{op.instruction.name} turns it into NaN", before=origin)
        if (made := bad & (marked == _CLEAN)).any():
            value = result[made].flat[0]
            marked[made] = self._origin(op, core, f"{op.instruction.name} makes {float(value)} from finite operands")
        return marked

    def _marks(self, op: Op, core: str, registers: Any, operand: Operand, values: Array) -> Array:
        """The origin of each element of an operand."""
        assert op.instruction
        if (
            isinstance(operand, Slot)
            and (core, operand) in self._scalars
            and not isinstance(registers[operand.number], Held)
        ):
            return np.array(self._scalars[core, operand])
        if not isinstance(operand, Tile):
            note = f"{op.instruction.name} is given the constant {values}"
            return np.array(self._origin(op, core, note) if _bad(values) else _CLEAN)
        shadowed = not operand.region.read_only
        marks = self._shadow(core, operand, registers).max(axis=-1) if shadowed else np.zeros(values.shape, np.uint16)
        marks = np.asarray(marks)
        for found, what, unwritten in (
            (marks == _UNREAD, "memory that nothing has written", True),
            ((marks == _CLEAN) & _bad(values), "a value that is not finite", False),
        ):
            if found.any():
                note = f"{op.instruction.name} reads {what}"
                marks[found] = self._origin(op, core, note, tile=operand, registers=registers, unwritten=unwritten)
        return marks

    def _origin(
        self,
        op: Op,
        core: str,
        note: str,
        *,
        tile: Tile | None = None,
        registers: Any = (),
        unwritten: bool = False,
        before: int = _CLEAN,
    ) -> int:
        key = op.site, op.stage, note, before, tile and tile.region
        if key not in self._numbers_of_origins:
            dst = op.instruction and next(iter(op.instruction.destinations), None)
            tile = tile or (dst if isinstance(dst, Tile) else None)
            where: dict[str, Any] = {}
            if tile:
                start = tile.address(registers) if registers else tile.offset
                where = {"buffer": f"{tile.space} {tile.region.name}", "byte_range": (start, start + tile.span_bytes)}
            self._numbers_of_origins[key] = len(self._origins)
            self._origins.append(Origin(unwritten, op.location(core, note=note, **where), self._origins[before]))
        return self._numbers_of_origins[key]

    def _shadow(self, core: str, tile: Tile, registers: Any) -> Array:
        """A view with one more axis than the tile, for the bytes of an element."""
        in_gm = tile.space == "GM"
        key = ("", tile.region.allocation) if in_gm else (core, tile.space)
        if key not in self._shadows:
            nbytes = tile.region.nbytes if in_gm else self.buffer_bytes[tile.space]
            self._shadows[key] = np.full(nbytes, _UNREAD if not in_gm or key[1] in self._fresh else _CLEAN, np.uint16)
        strides = [2 * stride for stride in (*tile.strides, 1)]
        return np.ndarray(
            (*tile.shape, tile.item_bytes), np.uint16, self._shadows[key], 2 * tile.address(registers), strides
        )

    def findings(self, output: Tile, wrong: Array | None) -> list[Finding]:
        """One for each origin of the `wrong` elements of an output, or of any that come from unwritten memory."""
        marks, name = self._shadow("", output, ()).max(axis=-1), output.region.name
        findings = []
        for number in np.unique(marks if wrong is None else marks[wrong]).tolist():
            origin = self._origins[number]
            if origin and (origin.unwritten or wrong is not None):
                found = marks == number
                first = [int(i) for i in np.unravel_index(found.argmax(), found.shape)]
                what = "come from unwritten memory" if origin.unwritten else "are NaN or infinite"
                problem = f"{found.sum()} of {found.size} elements of {name} {what}; the first is {name}{first}"
                trail = tuple(each.location for each in (origin.before, origin) if each)
                findings.append(Finding("uninitialized" if origin.unwritten else "nan", problem, trail))
        return findings
