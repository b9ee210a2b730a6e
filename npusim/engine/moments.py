"""Times that remember which earlier time they were computed from.

Every time in the engine is the latest of a few earlier times, plus a cost. When a run needs its critical path,
the engine stores each such sum as a Moment. A Moment is an int, so the timing rules compare and pass it on as they
do any time, and the time that wins a comparison brings its history with it. Python frees the histories that lose.
"""

from collections.abc import Callable
from typing import Any


class Moment(int):
    # The earlier time; the pipe; the op that took the time, or a segment of issue; and the cause.
    # For a fused step, the cause is itself a Moment: the chain of the step's own ops, in ticks from its start.
    link: tuple[int, Any, Any, "str | int"]


def moment(pipe: Any, subject: Any, tick: int, before: int, cause: str | int) -> Moment:
    new = Moment(tick)
    new.link = before, pipe, subject, cause
    return new


# `moment` with its pipe and op filled in, as the memory system gets it. None if the run needs no critical path.
Link = Callable[[int, int, str], int] | None
