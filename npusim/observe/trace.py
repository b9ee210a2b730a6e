"""The trace of a run, as columns."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from npusim.isa.dtypes import Array

SPAN = np.dtype([("lane", "<i4"), ("label", "<i4"), ("number", "<i4"), ("start", "<i8"), ("end", "<i8")])
FLOW = np.dtype([("from_lane", "<i4"), ("to_lane", "<i4"), ("label", "<i4"), ("start", "<i8"), ("end", "<i8")])
PATH = np.dtype([("lane", "<i4"), ("cause", "<i4"), ("start", "<i8"), ("end", "<i8")])


class Lane(NamedTuple):
    """A pipe. A lane of kind "link" is one direction between two ranks; its group is the first traced one at an end."""

    core: str
    kind: str
    group: int
    pipe: str
    rank: int = 0


class Label(NamedTuple):
    """What a span is: an instruction, a wait that held its pipe up, or one that never ended."""

    kind: Literal["run", "wait", "stuck"]
    name: str
    stage: str
    file: str
    line: int
    awaits: str = ""  # of a wait: the pipe that ends it, cross_core, channel, signal or launch


@dataclass(frozen=True)
class Trace:
    """Times are ticks from the start of the launch.

    `spans` are sorted by lane, then start. An instruction's span lasts until it is done, so neighbours can
    overlap. Its `number` is that of its stage's call, or -1. A flow runs from a cross-core set to the end
    of the wait that took it. `path` is the critical path in order of time, if the whole chip was traced; its
    `cause` indexes `causes`, and the launch has lane -1.
    """

    ticks_per_us: float
    end_tick: int
    lanes: list[Lane]
    labels: list[Label]
    spans: Array
    flows: Array
    causes: list[str] = field(default_factory=list)
    path: Array = field(default_factory=lambda: np.empty(0, PATH))

    def lane_spans(self, lane: int) -> Array:
        """A copy of one lane's spans, each cut short where the next one starts."""
        first, last = np.searchsorted(self.spans["lane"], [lane, lane + 1])
        spans = self.spans[first:last].copy()
        spans["end"][:-1] = np.minimum(spans["end"][:-1], spans["start"][1:])
        return spans
