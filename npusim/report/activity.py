"""Reduces a trace to what a picture can show: each lane's share of each pixel, and its numbered stages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npusim.isa.dtypes import Array
from npusim.observe.trace import Trace
from npusim.targets import FAMILIES

MAIN_PIPES = tuple(pipe for family in FAMILIES.values() for pipe in family.main_pipes)  # where a core computes
WAIT, STUCK, ISSUE = -1, -2, -3  # classes besides the stages


class Window(NamedTuple):
    start_us: float
    end_us: float


class StageCall(NamedTuple):
    """Consecutive instructions of one lane that belong to one call of a stage."""

    stage: int
    number: int
    start_us: float
    end_us: float


def pixel_shares(spans: Array, edges: Array) -> Array:
    """The part of each pixel that some spans cover. They are in order and apart, and `edges` are in ticks."""
    starts, ends = spans["start"], spans["end"]
    total = np.cumsum(ends - starts)
    corners = np.column_stack([starts, ends]).ravel(), np.column_stack([total - (ends - starts), total]).ravel()
    return np.asarray(np.diff(np.interp(edges, *corners)) / np.diff(edges))


class Activity:
    """A span's class is the position of its stage in `stages`, or one of the three others. `first_stages` lead that list."""

    def __init__(self, trace: Trace, first_stages: Sequence[str] = ()) -> None:
        self.trace = trace
        self.whole = Window(0, max(trace.end_tick, 1) / trace.ticks_per_us)
        # In order of first appearance on a main pipe, which for a pipeline is the order of its steps.
        used, first = np.unique(trace.spans["label"], return_index=True)
        aside = np.array([trace.lanes[lane].pipe not in MAIN_PIPES for lane in trace.spans["lane"][first]], bool)
        labels = [trace.labels[label] for label in used[np.lexsort((trace.spans["start"][first], aside))]]
        self.stages = list(dict.fromkeys([*first_stages, *(label.stage for label in labels if label.kind == "run")]))
        others = {"wait": WAIT, "stuck": STUCK, "issue": ISSUE}
        self._classes = np.array(
            [others.get(label.kind) or self.stages.index(label.stage) for label in trace.labels], np.int64
        )

    def spans(self, lane: int, window: Window) -> tuple[Array, Array]:
        """The lane's spans that reach into the window, and their classes."""
        spans = self.trace.lane_spans(lane)
        start, end = (us * self.trace.ticks_per_us for us in window)
        spans = spans[(spans["end"] > start) & (spans["start"] < end)]
        return spans, self._classes[spans["label"]]

    def shares(self, lane: int, window: Window, pixels: int) -> dict[int, Array]:
        """For each class, the part of each pixel that it covers."""
        spans, classes = self.spans(lane, window)
        edges = np.linspace(*window, pixels + 1) * self.trace.ticks_per_us
        return {kind: pixel_shares(spans[classes == kind], edges) for kind in np.unique(classes).tolist()}

    def stage_calls(self, lane: int, window: Window) -> list[StageCall]:
        spans, classes = self.spans(lane, window)
        spans, classes = spans[classes >= 0], classes[classes >= 0]
        if not len(spans):
            return []
        firsts = np.flatnonzero(np.r_[True, (np.diff(classes) != 0) | (np.diff(spans["number"]) != 0)])
        lasts = np.r_[firsts[1:], len(spans)] - 1
        times = (
            spans["start"][firsts] / self.trace.ticks_per_us,
            spans["end"][lasts] / self.trace.ticks_per_us,
        )
        columns = (classes[firsts], spans["number"][firsts], *times)
        return [StageCall(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
