"""The chip's rules that the first release did not check. Kernels that break them still run, with a warning.

Most follow from one instruction, and the table finds them. The others depend on the instructions around it, in program
order: `npusim.lang` shows row-major tiles and exact rows, where the chip has fractals and whole blocks.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from npusim.checks.footprint import Access, Pattern, byte_mask, local_accesses
from npusim.checks.tally import Tally
from npusim.errors import Finding
from npusim.isa.tile import BLOCK_BYTES, FRACTAL_ROWS, Tile, ceil_div
from npusim.program.cores import CoreSpec
from npusim.program.ops import Op, Program, Recording, Request
from npusim.program.recorder import Memo

_SEARCHED_OPS = 600  # before an instruction, and after it
_SEARCHED_RECORDINGS = 64
_SEARCHES = 3  # for each op; it has other neighbours in a loop's first round than in the later ones
_TAIL = (
    "a row that ends within a block overwrites the rest of that block, on the chip, with the row's first element. "
    "That destroys data which is read later. Use data_copy_pad, or write the rest after the copy"
)


@dataclass(slots=True)
class _Tail:
    """Live bytes of UB that a load overwrites on the chip, until the program reads or writes them."""

    mask: int
    load: Op
    writer: Op
    ops_left: int = _SEARCHED_OPS


def _mask(tile: Tile) -> int:
    return byte_mask(Pattern.of(tile)) << tile.offset


def _accesses(ops: Iterable[Op], space: str) -> Iterator[Access]:
    """In the order of `ops`; within one, the writes come first."""
    return (each for op in ops if op.instruction for each in local_accesses(op) if each.tile.space == space)


def _tail_of(op: Op) -> int:
    """The bytes that complete the last block of each row of a load to UB."""
    assert op.instruction
    dst = op.instruction.destinations[0]
    if op.instruction.name != "GM>UB" or not isinstance(dst, Tile):
        return 0
    row_bytes = (dst.shape[-1] if dst.shape else 1) * dst.item_bytes
    rows = tuple(zip(dst.shape[:-1], dst.strides, strict=False))
    return (
        byte_mask(Pattern(-row_bytes % BLOCK_BYTES, rows)) << dst.offset + row_bytes if row_bytes % BLOCK_BYTES else 0
    )


def _is_suspect(op: Op) -> bool:
    return bool(
        op.instruction and op.pipe in ("M", "MTE2") and op.instruction.plain and (op.pipe == "M" or _tail_of(op))
    )


def _misread(operand: Tile, loaded: Tile) -> str | None:
    """How an mmad would misread a part of a loaded matrix. It has no strides, so its own extents give the layout."""
    if {len(operand.shape), len(loaded.shape)} == {1, 2} and operand.shape[-1] * operand.item_bytes > BLOCK_BYTES:
        return (
            "is a vector where a matrix was loaded, or the other way round, and the chip lays the two out differently"
        )
    if len(operand.shape) != 2 or len(loaded.shape) != 2 or operand.strides != loaded.strides:
        return None
    row, column_bytes = divmod(operand.offset - loaded.offset, loaded.strides[0])
    if not (0 <= row <= loaded.shape[0] - operand.shape[0] and column_bytes < loaded.shape[1] * loaded.item_bytes):
        return None
    (rows, strips), (all_rows, all_strips) = (
        (ceil_div(tile.shape[0], FRACTAL_ROWS), ceil_div(tile.shape[1] * tile.item_bytes, BLOCK_BYTES))
        for tile in (operand, loaded)
    )
    if row % FRACTAL_ROWS:
        return f"starts at row {row} of what was loaded, and a fractal has {FRACTAL_ROWS} rows"
    if not operand.region.layout.fractals_by_strip and rows > 1 and strips < all_strips:
        return "takes only some of the loaded columns, so the chip would look for its later rows in the wrong fractals"
    if operand.region.layout.fractals_by_strip and strips > 1 and rows < all_rows:
        return "takes only some of the loaded rows, so the chip would look for its later columns in the wrong fractals"
    return None


class Rules:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._searches = Memo(2**15)

    def watched(self, spec: CoreSpec, program: Program) -> Program:
        """The same program, whose instructions are checked as the engine takes its calls."""
        recent: deque[Recording] = deque(maxlen=_SEARCHED_RECORDINGS)
        tails: list[_Tail] = []
        reply = None
        while True:
            try:
                calls = program.send(reply)
            except StopIteration:
                return
            for recording, _ in () if isinstance(calls, Request) else calls:
                places = recording.cache.get(Rules)
                if places is None:
                    places = recording.cache[Rules] = [
                        place
                        for place, op in enumerate(recording.ops)
                        if op.instruction and (op.instruction.broken_rules or self._is_due(op))
                    ]
                if tails:
                    tails = [tail for tail in tails if self._follow(spec.name, tail, recording.ops)]
                if places:
                    tails += self._check(spec.name, recording, places, recent)
                recent.append(recording)
            reply = yield calls

    def _is_due(self, op: Op) -> bool:
        return self._searches.get(op, 0) < _SEARCHES and _is_suspect(op)

    def _check(self, core: str, recording: Recording, places: list[int], recent: Sequence[Recording]) -> list[_Tail]:
        """Returns the tails that are still open at the end of the recording."""
        tails, kept = [], []
        for place in places:
            op = recording.ops[place]
            assert op.instruction
            for problem in op.instruction.broken_rules:
                self._warn(core, problem, (op, None))
            if due := self._is_due(op):
                self._searches.keep(op, self._searches.get(op, 0) + 1)
                earlier = chain(reversed(recording.ops[:place]), *(reversed(each.ops) for each in reversed(recent)))
                before = list(islice(earlier, _SEARCHED_OPS))
                if op.pipe == "M":
                    self._check_mmad(core, op, before)
                else:
                    after = recording.ops[place + 1 :]
                    tails += [tail for tail in _live_tails(op, before) if self._follow(core, tail, after)]
            if due or op.instruction.broken_rules:
                kept.append(place)
        places[:] = kept
        return tails

    def _check_mmad(self, core: str, op: Op, before: Sequence[Op]) -> None:
        assert op.instruction
        for name, operand in zip("ab", op.instruction.operands[1:3], strict=False):
            start, end = operand.offset, operand.offset + operand.span_bytes
            loads = (each for each in _accesses(before, operand.space) if each.write)
            load = next((each for each in loads if start - each.tile.span_bytes < each.tile.offset < end), None)
            if (
                load
                and load.op.instruction
                and load.op.instruction.name != "fill"
                and (problem := _misread(operand, load.tile))
            ):
                self._warn(core, f"mmad: {name} {problem}. Load just that part", (op, None), (load.op, "loads it"))

    def _follow(self, core: str, tail: _Tail, ops: Sequence[Op]) -> bool:
        """Whether the tail is still open after these ops."""
        for op in ops[: tail.ops_left]:
            accesses = list(_accesses([op], "UB"))
            if any(each.read and _mask(each.tile) & tail.mask for each in accesses):
                notes = (tail.load, None), (tail.writer, "wrote the rest before"), (op, "reads it")
                self._warn(core, f"copy: {_TAIL}", *notes)
                return False
            for each in accesses:
                tail.mask &= ~_mask(each.tile)
            if not tail.mask:
                return False
        tail.ops_left -= len(ops)
        return tail.ops_left > 0

    def _warn(self, core: str, problem: str, *notes: tuple[Op, str | None]) -> None:
        def describe() -> Finding:
            return Finding("rule", problem, tuple(op.location(core, note=note) for op, note in notes), "warning")

        self._tally.add(("rule", notes[0][0].site, problem.partition(". ")[2] or problem), describe)


def _live_tails(load: Op, before: Sequence[Op]) -> Iterator[_Tail]:
    """The parts of a load's tail whose writer's result has not been used yet. Anything else there is left over."""
    open_mask, used = _tail_of(load), 0
    for access in _accesses(before, "UB"):
        touched = _mask(access.tile)
        if access.write and touched & open_mask and not touched & used:
            yield _Tail(touched & open_mask, load, access.op)
        open_mask &= ~touched
        used |= touched * access.read
        if not open_mask:
            return
