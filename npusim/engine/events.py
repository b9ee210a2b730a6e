"""What the engine tells its observers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from npusim.engine.memory import Crossing
from npusim.engine.steps import Step
from npusim.program.cores import CoreSpec
from npusim.program.ops import Op, Request
from npusim.program.signals import Signal


@dataclass(slots=True, eq=False)
class PipeId:
    core: CoreSpec
    name: str
    number: int  # counts all pipes of the launch from 0
    siblings: dict[str, "PipeId"]  # all pipes of its core


@dataclass(slots=True)
class Executed:
    """One step that a pipe has executed, and its times."""

    pipe: PipeId
    step: Step
    registers: Sequence[Any]
    issued: int
    awaited: Signal | None  # the wait that ended last, if one held the pipe up
    ready: int  # when the pipe was free and its waits were over
    began: int  # when it was both ready and issued; the ops before the step's first barrier count from here
    start: int  # the other ops count from here
    done_before: int  # when the pipe's earlier work is done
    done: int  # when all its work so far is done
    crossing: Crossing | None = None  # of a transfer to or from another rank


Send = tuple[PipeId, Op, int]  # a cross-core set, and when it was made


class Observer:
    """Sees each event after the events that it depends on. It cannot change a time."""

    def executed(self, event: Executed) -> None:
        pass

    def delivered(self, signal: Signal, sends: Sequence[Send], receivers: Sequence[CoreSpec]) -> None:
        """A cross-core signal has arrived from all its senders."""

    def requested(self, pipe: PipeId, request: Request, made: int, served: int) -> None:
        """A scalar unit's request has been served."""
