"""Collects one core's ops into recordings, which it reuses whenever the same ops come again."""

from collections import Counter
from dataclasses import replace
from typing import Any, TypeVar

from npusim.errors import fault
from npusim.isa.register import Slot, slot
from npusim.isa.tile import Term, Tile
from npusim.program import signals
from npusim.program.cores import CoreKind
from npusim.program.ops import Call, Op, Recording, Site
from npusim.program.signals import SCALAR

_MAX_CACHED_OPS = 4096  # per recording

T = TypeVar("T")


class Memo(dict[Any, Any]):
    """A cache that is emptied when it is full. That is quicker than an LRU on the paths that use it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def keep(self, key: Any, value: T) -> T:
        if len(self) >= self._limit:
            self.clear()
        self[key] = value
        return value


class Memos:
    """The caches that the cores of one kind share.

    A line that issues the same thing again gets the same op, and the same ops make the same recording.
    So code outside stages still runs each time, but is checked, costed and compiled only once.
    """

    def __init__(self) -> None:
        self.stages = Memo(2048)
        self.ops = Memo(2**15)
        self.gm_tiles = Memo(4096)
        self.recordings = Memo(512)


class Draft:
    """A recording that is not complete yet. Its registers are a stage's Index arguments, GM offsets, and scalars."""

    def __init__(self, indices: int = 0, chained: bool = False) -> None:
        self.ops: list[Op] = []
        self.registers: list[Any] = [None] * indices
        self.chained = chained

    def new_slot(self, value: Any = None) -> Slot:
        self.registers.append(value)
        return slot(len(self.registers) - 1)


def _look_ahead(pipes: tuple[str, ...]) -> Recording:
    """Marks each pipe's work so far, and holds the scalar unit until the work before the previous mark is done."""
    marks, nowhere = [(pipe, signals.caught_up(pipe)) for pipe in pipes], Site("", 0)
    sets = [Op("set", pipe, 0, nowhere, "", mark) for pipe, mark in marks]
    return Recording(sets + [Op("wait", SCALAR, 0, nowhere, "", mark) for _, mark in marks])


class Recorder:
    """One core's ops since the engine last took them. A front end appends them to `draft.ops`."""

    def __init__(self, kind: CoreKind, memos: Memos) -> None:
        self.memos, self._queue_depth_ops = memos, kind.queue_depth_ops
        self.draft = Draft()
        self.in_stage = False
        self._calls: list[Call] = []
        self._ops_ahead = 0
        self._look_ahead = _look_ahead(kind.pipes)
        self._depths = kind.queue_depths
        self._queued = dict.fromkeys(kind.queue_depths, 0)

    def call(self, recording: Recording, registers: Any) -> None:
        self._calls.append((recording, registers))
        if self._depths:
            self._count_by_pipe(recording)
            return
        self._ops_ahead += len(recording.ops)
        if self._ops_ahead >= self._queue_depth_ops:
            self._ops_ahead = 0
            self._calls.append((self._look_ahead, ()))

    def _count_by_pipe(self, recording: Recording) -> None:
        """The same rule for each pipe's own queue."""
        counts = recording.cache.get(Recorder)
        if counts is None:
            counts = recording.cache[Recorder] = Counter(op.pipe for op in recording.ops if op.pipe != SCALAR).items()
        queued = self._queued
        full: tuple[str, ...] = ()
        for pipe, count in counts:
            queued[pipe] += count
            if queued[pipe] >= self._depths[pipe]:
                queued[pipe] = 0
                full += (pipe,)
        if full:
            marks = self.memos.recordings.get(full) or self.memos.recordings.keep(full, _look_ahead(full))
            self._calls.append((marks, ()))

    def close_draft(self) -> None:
        """Turns the ops that were issued outside any stage into a call of their own."""
        draft, self.draft = self.draft, Draft(chained=self.draft.chained)
        recordings, key = self.memos.recordings, tuple(draft.ops)
        recording = recordings.get(key) or Recording(draft.ops)
        self.call(recordings.keep(key, recording) if len(key) < _MAX_CACHED_OPS else recording, draft.registers)

    def relocatable(self, tile: Tile) -> Tile:
        """Outside a stage, moves a GM tile's offset into a register, so that tiles of one shape share an op."""
        if not isinstance(tile, Tile):
            raise fault("illegal", f"an operand must be a tile; got {tile!r}")
        if self.in_stage or tile.region.space != "GM":
            return tile
        registers = self.draft.registers
        key = tile.region, tile.dtype, tile.shape, tile.strides, len(registers)
        registers.append(tile.offset)
        return self.memos.gm_tiles.get(key) or self.memos.gm_tiles.keep(
            key, replace(tile, offset=0, terms=(Term(len(registers) - 1, 1, 0, tile.region.nbytes),))
        )

    def take(self) -> list[Call]:
        if self.draft.ops:
            self.close_draft()
        calls, self._calls = self._calls, []
        return calls
