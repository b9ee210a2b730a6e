"""Reduces a trace to what a picture can show: each lane's share of each pixel, and its numbered stages."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from npusim.errors import ConfigError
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


class Launch(NamedTuple):
    name: str
    start_us: float
    started_us: float  # when its first core began
    end_us: float


def spread(spans: Array, amounts: Array, edges: Array) -> Array:
    """Spreads an amount evenly over each span, and returns the rate per tick between each two `edges`."""
    if not len(spans):
        return np.zeros(len(edges) - 1)
    total = np.cumsum(amounts)
    corners = np.column_stack([spans["start"], spans["end"]]).ravel(), np.column_stack([total - amounts, total]).ravel()
    return np.asarray(np.diff(np.interp(edges, *corners)) / np.diff(edges))


def pixel_shares(spans: Array, edges: Array) -> Array:
    """The part of each pixel that some spans cover. They are in order and apart, and `edges` are in ticks."""
    return spread(spans, spans["end"] - spans["start"], edges)


def window_of(trace: Trace, from_us: float | None = None, to_us: float | None = None) -> Window:
    end_us = max(trace.end_tick, 1) / trace.ticks_per_us
    window = Window(0 if from_us is None else from_us, end_us if to_us is None else to_us)
    if not (0 <= window.start_us < end_us and window.start_us + 1e-6 < window.end_us < math.inf):
        raise ConfigError(
            f"from {window.start_us:g} to {window.end_us:g} us is no part of this run: "
            f"the start must be within 0 to {end_us:g} us, and before the end"
        )
    return window


def traced_groups(trace: Trace, cores: Sequence[int] | None = None) -> list[int]:
    """The core groups that `cores` lists, or all of them."""
    traced = sorted({lane.group for lane in trace.lanes})
    if not traced:
        raise ConfigError("the trace is empty: none of the traced cores ran")
    cores = cores.tolist() if isinstance(cores, np.ndarray) else cores
    if cores is not None and not (isinstance(cores, Sequence) and cores and all(core in traced for core in cores)):
        known = f"0 to {traced[-1]}" if traced[-1] == len(traced) - 1 else ", ".join(map(str, traced))
        raise ConfigError(f"must list core groups that were traced: {known}", key=("cores",), value=cores)
    return list(dict.fromkeys(cores or traced))


def launches_of(trace: Trace, summary: dict[str, Any]) -> list[Launch]:
    listed = [each for each in summary.get("launches", ()) if each["start_us"] is not None]
    listed = listed or [{"name": "", "start_us": 0}]  # a run that an earlier version saved
    ends = [*(each["start_us"] for each in listed[1:]), window_of(trace).end_us]
    starts, launches = trace.spans["start"], []
    for each, end_us in zip(listed, ends, strict=True):
        first = starts.min(where=starts >= round(each["start_us"] * trace.ticks_per_us), initial=trace.end_tick)
        launches.append(Launch(each["name"], each["start_us"], min(first / trace.ticks_per_us, end_us), end_us))
    return launches


class Activity:
    """A span's class is the position of its stage in `stages`, or WAIT, STUCK or ISSUE. `first_stages` come first."""

    def __init__(self, trace: Trace, first_stages: Sequence[str] = ()) -> None:
        self.trace = trace
        self.whole = window_of(trace)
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

    def busy_shares(self, lane: int, edges_us: Sequence[float]) -> Array:
        """The part of the time between each two edges in which the lane works."""
        spans, classes = self.spans(lane, self.whole)
        edges = np.multiply(edges_us, self.trace.ticks_per_us) + np.arange(len(edges_us)) * 1e-3  # none is empty
        return pixel_shares(spans[(classes >= 0) | (classes == ISSUE)], edges)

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
