"""The trace of a run, as columns."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from npusim.isa.dtypes import Array

SPAN = np.dtype([("lane", "<i4"), ("label", "<i4"), ("number", "<i4"), ("start", "<i8"), ("end", "<i8")])
FLOW = np.dtype([("from_lane", "<i4"), ("to_lane", "<i4"), ("label", "<i4"), ("start", "<i8"), ("end", "<i8")])
PATH = np.dtype([("lane", "<i4"), ("cause", "<i4"), ("start", "<i8"), ("end", "<i8")])
TRAFFIC = np.dtype(
    [("channel", "<i4"), *((name, "<i8") for name in ("start", "end", "busy_ticks", "read_bytes", "write_bytes"))]
)


class Lane(NamedTuple):
    """A pipe. A lane of kind "link" is one direction between two ranks; its group is the first traced one at an end."""

    core: str
    kind: str
    group: int
    pipe: str
    rank: int = 0


class Label(NamedTuple):
    """What a span is: an instruction, a scalar unit's own work, a wait that held its pipe up, or an endless wait."""

    kind: Literal["run", "issue", "wait", "stuck"]
    name: str
    stage: str
    file: str
    line: int
    awaits: str = ""  # of a wait: the pipe that ends it, cross_core, mutex, channel, signal or launch
    nbytes: int = 0  # of an instruction: what it moves to or from GM, or else what it writes
    shape: str = ""  # the types and shapes of its tiles, as "destinations <- sources"
    buffers: str = ""  # their buffers and names, in the same form


class Channel(NamedTuple):
    """A bandwidth that a rank's cores share: "HBM", "L2" or, where writes have a limit of their own, "L2 writes"."""

    name: str
    rank: int
    bytes_per_tick: float


class Sighting(NamedTuple):
    """How far a pipe had got when a finding that names one of its lines was first seen."""

    core: str
    pipe: str
    file: str
    line: int
    tick: int


@dataclass(frozen=True)
class Trace:
    """Times are ticks from the start of the first launch.

    `spans` are sorted by lane, then start. An instruction's span lasts until it is done, so neighbours can
    overlap. Its `number` is that of its stage's call, or -1. A flow runs from a cross-core set to the end
    of the wait that took it. `path` is the critical path in order of time, if the whole chip was traced; its
    `cause` indexes `causes`, and the launch has lane -1. A record of `traffic` is a time in which a channel was in use.
    """

    ticks_per_us: float
    end_tick: int
    lanes: list[Lane]
    labels: list[Label]
    spans: Array
    flows: Array
    causes: list[str] = field(default_factory=list)
    path: Array = field(default_factory=lambda: np.empty(0, PATH))
    channels: list[Channel] = field(default_factory=list)
    traffic: Array = field(default_factory=lambda: np.empty(0, TRAFFIC))
    sightings: list[Sighting] = field(default_factory=list)

    def lane_spans(self, lane: int) -> Array:
        """A copy of one lane's spans, each cut short where the next one starts."""
        lanes = self.spans["lane"]  # numpy's own search would copy this column
        spans = self.spans[bisect_left(lanes, lane) : bisect_left(lanes, lane + 1)].copy()
        spans["end"][:-1] = np.minimum(spans["end"][:-1], spans["start"][1:])
        return spans


def records(dtype: np.dtype[Any], *columns: Any) -> Array:
    """A table from its columns. Any of them but the last may be a single number."""
    table = np.empty(len(columns[-1]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        table[name] = column
    return table


def joined_trace(traces: Sequence[Trace], with_path: bool) -> Trace:
    """The traces of consecutive launches as one. A pipe has one lane through all of them."""
    if len(traces) == 1:
        return traces[0]
    lanes = list(dict.fromkeys(lane for trace in traces for lane in trace.lanes))
    lanes.sort(key=lambda lane: (lane.kind == "link", lane.group, lane.core))
    labels = list(dict.fromkeys(label for trace in traces for label in trace.labels))
    causes = list(dict.fromkeys(cause for trace in traces for cause in trace.causes))
    numbers: dict[object, int] = {
        each: number for items in (lanes, labels, causes) for number, each in enumerate(items)
    }

    def renumbered(table: str) -> Array:
        joined, first = np.concatenate([getattr(trace, table) for trace in traces]), 0
        for trace in traces:
            rows = joined[first : (first := first + len(getattr(trace, table)))]
            indexed: dict[str, Sequence[object]] = {"lane": trace.lanes, "label": trace.labels, "cause": trace.causes}
            for column in rows.dtype.names or ():
                if items := indexed.get(column.split("_")[-1]):
                    rows[column] = np.array([*(numbers[each] for each in items), -1])[rows[column]]  # -1 stays -1
        return joined

    spans = renumbered("spans")
    spans = spans[np.argsort(spans["lane"], kind="stable")]
    path = renumbered("path") if with_path else np.empty(0, PATH)
    path["end"][:-1] = path["start"][1:]  # a launch waits for the next whole cycle
    traffic = np.concatenate([trace.traffic for trace in traces])
    return replace(
        traces[-1],
        lanes=lanes,
        labels=labels,
        spans=spans,
        flows=renumbered("flows"),
        causes=causes,
        path=path,
        channels=max((trace.channels for trace in traces), key=len),  # the last of them is listed only if it is used
        traffic=traffic[np.argsort(traffic["channel"], kind="stable")],
        sightings=[each for trace in traces for each in trace.sightings],
    )
