"""Collects the ops that a kernel's Python issues, and hands them to the engine as calls."""

import contextlib
import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from inspect import GEN_CREATED, getgeneratorstate
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from npusim.engine.ops import SCALAR, Call, Op, Recording, Site
from npusim.errors import Location, fault
from npusim.isa.register import Scalar
from npusim.isa.tile import Term, Tile
from npusim.lang import signals

# The scalar unit waits when it is between one and two times this many ops ahead of its slowest pipe.
LOOK_AHEAD_OPS = 1024
_LONGEST_KEPT_OPS = 4096

T = TypeVar("T")

_PACKAGE = Path(__file__).parent.parent
_PLUMBING = (*(f"{_PACKAGE / folder}{os.sep}" for folder in ("lang", "isa", "engine")), contextlib.__file__)

# Ours that can stand between a kernel's line and a core's method.
HELPER_FILES = frozenset([contextlib.__file__, *map(str, (_PACKAGE / "lang").rglob("*.py"))])


def is_plumbing(filename: str) -> bool:
    """Whether a source file is ours or Python's, rather than a kernel's."""
    return filename.startswith(_PLUMBING)


def caller() -> Site:
    """The kernel's line that is issuing an op."""
    frame: FrameType = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_PLUMBING) and frame.f_back:
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)


class Memo(dict[Any, Any]):
    """What the cores of one kind have built, by what it was built from. It forgets all when it is full."""

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def keep(self, key: Any, value: T) -> T:
        if len(self) >= self._limit:
            self.clear()
        self[key] = value
        return value


class Memos:
    """A line that issues the same thing again gets the same op, and the same ops make the same recording.

    So code outside stages still runs each time, but is checked, costed and compiled only once.
    """

    def __init__(self) -> None:
        self.stages = Memo(2048)
        self.ops = Memo(2**15)
        self.gm_tiles = Memo(4096)
        self.recordings = Memo(512)


class Draft:
    """A recording in the making. Its registers are a stage's Index arguments, GM offsets, and scalars."""

    def __init__(self, indices: int = 0, chained: bool = False) -> None:
        self.ops: list[Op] = []
        self.registers: list[Any] = [None] * indices
        self.chained = chained

    def new_scalar(self) -> Scalar:
        self.registers.append(None)
        return Scalar(len(self.registers) - 1, self)


class Recorder:
    """One core's ops since its program last yielded."""

    def __init__(self, pipes: Iterable[str], memos: Memos) -> None:
        self.memos = memos
        self.draft = Draft()
        self.label = ""
        self.number_slot: int | None = None
        self.in_stage = False
        self.awaited: tuple[Any, Site] | None = None  # the latest generator that the program was handed
        self._calls: list[Call] = []
        self._ops_ahead = 0
        marks = [(pipe, signals.caught_up(pipe)) for pipe in pipes]
        nowhere = Site("", 0)
        sets = [Op("set", pipe, 0, nowhere, "", mark) for pipe, mark in marks]
        self._look_ahead = Recording(sets + [Op("wait", SCALAR, 0, nowhere, "", mark) for _, mark in marks])

    def call(self, recording: Recording, registers: Any) -> None:
        self._calls.append((recording, registers))
        self._ops_ahead += len(recording.ops)
        if self._ops_ahead >= LOOK_AHEAD_OPS:
            self._ops_ahead = 0
            self._calls.append((self._look_ahead, ()))

    def close_draft(self) -> None:
        """Turns the ops that were issued outside any stage into a call of their own."""
        draft, self.draft = self.draft, Draft(chained=self.draft.chained)
        recordings, key = self.memos.recordings, tuple(draft.ops)
        recording = recordings.get(key) or Recording(draft.ops)
        self.call(recordings.keep(key, recording) if len(key) < _LONGEST_KEPT_OPS else recording, draft.registers)

    def movable(self, tile: Tile) -> Tile:
        """Outside a stage, a GM tile's offset goes in a register, so that the next tile like it is the same."""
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

    def check_awaited(self) -> None:
        if self.awaited and getgeneratorstate(self.awaited[0]) == GEN_CREATED:
            steps, (file, line) = self.awaited
            problem = f"{steps.__qualname__} does nothing unless it is used with `yield from`"
            raise fault("illegal", problem, Location(file=file, line=line))
        self.awaited = None

    def take(self) -> list[Call]:
        if self.awaited:
            self.check_awaited()
        if self.draft.ops:
            self.close_draft()
        calls, self._calls = self._calls, []
        return calls
