"""Collects the ops that a kernel's Python issues, and hands them to the engine as calls."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any

from npusim.engine.ops import SCALAR, Call, Op, Recording, Site
from npusim.errors import fault
from npusim.isa.instruction import Instruction
from npusim.isa.register import Scalar
from npusim.lang import signals

# The scalar unit waits when it is between one and two times this many ops ahead of its slowest pipe.
LOOK_AHEAD_OPS = 1024

_PACKAGE = Path(__file__).parent.parent
_PLUMBING = (*(f"{_PACKAGE / folder}{os.sep}" for folder in ("lang", "isa", "engine")), contextlib.__file__)


def is_plumbing(filename: str) -> bool:
    """Whether a source file is ours or Python's, rather than a kernel's."""
    return filename.startswith(_PLUMBING)


def caller() -> Site:
    """The kernel's line that is issuing an op."""
    frame: FrameType = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_PLUMBING) and frame.f_back:
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)


class Draft:
    """A recording in the making. Its registers are the Index arguments, and then its scalars."""

    def __init__(self, indices: int = 0, chained: bool = False) -> None:
        self.ops: list[Op] = []
        self.indices = indices
        self.chained = chained
        self.scalars = 0

    def new_scalar(self) -> Scalar:
        self.scalars += 1
        return Scalar(self.indices + self.scalars - 1, self)

    def check_scalars(self, instruction: Instruction) -> None:
        for source in instruction.sources:
            if isinstance(source, Scalar) and source.owner is not self:
                raise fault("illegal", "a Scalar lasts only until the end of its stage, or the next stage or yield")


class Recorder:
    """One core's ops since its program last yielded."""

    def __init__(self, pipes: Iterable[str]) -> None:
        self.draft = Draft()
        self.label = ""
        self.in_stage = False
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
        self.call(Recording(draft.ops), [None] * draft.scalars)

    def take(self) -> list[Call]:
        if self.draft.ops:
            self.close_draft()
        calls, self._calls = self._calls, []
        return calls
