"""The critical path: the chain of events of which each one held up the next. The engine recorded it as Moments."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from npusim.engine.events import PipeId
from npusim.engine.moments import Moment
from npusim.engine.steps import Step
from npusim.program.ops import Op


class Stretch(NamedTuple):
    """Part of the path. The launch has no pipe and no op."""

    start: int
    end: int
    cause: str
    pipe: PipeId | None
    op: Op | None


def critical_path(end: int, launched_tick: int = 0) -> list[Stretch]:
    """The path of a finished launch that ran with `linked`. It has no gaps."""
    path = [stretch for stretch in _walk_back(end, launched_tick) if stretch.end > max(stretch.start, launched_tick)]
    if path and path[-1].start < launched_tick:  # it waited for something that the launch before it began
        path[-1] = path[-1]._replace(start=launched_tick)
    return path[::-1]


def _walk_back(end: int, launched_tick: int) -> Iterator[Stretch]:
    costliest_op = cache(_costliest_op)
    while isinstance(end, Moment) and end > launched_tick:
        before, pipe, subject, cause = end.link
        if isinstance(cause, str):
            op = costliest_op(subject, end - before) if isinstance(subject, Step) else subject
            yield Stretch(int(before), int(end), cause, pipe, op)
        else:  # a fused step: its ops after `before`, which lies inside it if a barrier held it up
            start, offset = end - cause, cause
            while isinstance(offset, Moment) and start + offset > before:
                earlier, _, op, op_cause = offset.link
                yield Stretch(max(start + earlier, int(before)), start + offset, str(op_cause), pipe, op)
                offset = earlier
        end = before
    yield Stretch(launched_tick, end, "launch", None, None)


def _costliest_op(segment: Step, issue_ticks: int) -> Op:
    """A stretch of issue covers many ops of a segment. It is attributed to the longest one that fits in it."""
    ops = [*segment.runs, *segment.ops, *(op for _, steps in segment.parts for step in steps for op in step.ops)]
    return max(ops, key=lambda op: op.issue_ticks if op.issue_ticks <= issue_ticks else -1)
