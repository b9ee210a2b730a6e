"""A trace as Perfetto's tracks, whatever the format of the file. Times are whole nanoseconds."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from npusim.isa.dtypes import Array
from npusim.observe.trace import Label, Trace
from npusim.report.activity import launches_of, spread, traced_groups, window_of

CHIP_PID = 1  # the process of the launches and the bandwidths
_COUNTER_US, _MAX_COUNTER_POINTS = 0.25, 20_000


class Kind(NamedTuple):
    """What many slices have in common."""

    name: str
    category: str
    arguments: dict[str, str | int]


class Thread(NamedTuple):
    pid: int
    tid: int
    name: str
    lane: int | None  # None for the launches


class Slices(NamedTuple):
    """Those of one thread, in order and apart."""

    kinds: Array  # indices into `Tracks.kinds`
    numbers: Array  # of the stage's call, or -1
    starts: Array
    ends: Array


class Flow(NamedTuple):
    name: str
    sender: Thread
    receiver: Thread
    start: int
    end: int


class Tracks:
    """A process for each core and a thread for each pipe, of some core groups and within a window of time."""

    def __init__(
        self,
        trace: Trace,
        summary: dict[str, Any],
        cores: Sequence[int] | None = None,
        from_us: float | None = None,
        to_us: float | None = None,
    ) -> None:
        groups, self._window = set(traced_groups(trace, cores)), window_of(trace, from_us, to_us)
        self._trace, self._launches = trace, launches_of(trace, summary)
        self._first_tick, self._last_tick = (round(us * trace.ticks_per_us) for us in self._window)
        lanes = {number: lane for number, lane in enumerate(trace.lanes) if lane.group in groups}
        names = dict.fromkeys(lane.core for lane in sorted(lanes.values(), key=lambda lane: lane.rank))
        pids = {name: pid for pid, name in enumerate(names, CHIP_PID + 1)}
        chip = "chip (only the sampled rounds of an estimate)" if summary["estimated"] else "chip"
        self.processes = {CHIP_PID: chip} | {pid: name for name, pid in pids.items()}
        first_tid = len(self.processes) + 1
        self.threads = [Thread(CHIP_PID, first_tid, "launches", None)] + [
            Thread(pids[lane.core], tid, lane.pipe, number)
            for tid, (number, lane) in enumerate(lanes.items(), first_tid + 1)
        ]
        self.kinds = [_kind(label) for label in trace.labels] + [
            Kind(name, "launch", {})
            for each in self._launches
            for name in (f"launch {each.name}".strip(), each.name or "kernel")
        ]

    def _nanoseconds(self, ticks: Array) -> Array:
        """Both ends of a span are rounded alike, so that neighbours never overlap."""
        inside = np.clip(ticks, self._first_tick, self._last_tick)
        return np.asarray(np.rint(inside * (1000 / self._trace.ticks_per_us)), np.int64)

    def slices(self, thread: Thread) -> Slices:
        """One that reaches out of the window is cut short."""
        if thread.lane is None:
            ticks = np.rint(np.array([each[1:] for each in self._launches]) * self._trace.ticks_per_us)
            starts, ends = ticks[:, :2].ravel(), ticks[:, 1:].ravel()
            kinds, numbers = len(self._trace.labels) + np.arange(len(starts)), np.full(len(starts), -1)
        else:
            spans = self._trace.lane_spans(thread.lane)
            kinds, numbers, starts, ends = (spans[column] for column in ("label", "number", "start", "end"))
        shown = (ends >= self._first_tick) & (starts <= self._last_tick)
        return Slices(kinds[shown], numbers[shown], self._nanoseconds(starts[shown]), self._nanoseconds(ends[shown]))

    def flows(self) -> Iterator[Flow]:
        """Those that have both ends on these tracks."""
        flows, threads = self._trace.flows, {thread.lane: thread for thread in self.threads}
        flows = flows[(flows["start"] >= self._first_tick) & (flows["end"] <= self._last_tick)]
        times = (self._nanoseconds(flows[end]).tolist() for end in ("start", "end"))
        for (sender, receiver, label), start, end in zip(
            flows[["from_lane", "to_lane", "label"]].tolist(), *times, strict=True
        ):
            if sender in threads and receiver in threads:
                yield Flow(self._trace.labels[label].name, threads[sender], threads[receiver], start, end)

    def counters(self) -> Iterator[tuple[str, list[tuple[int, float]]]]:
        """The name of each bandwidth, and its (time, value) wherever that changes."""
        trace, (start_us, end_us) = self._trace, self._window
        points = int(np.clip((end_us - start_us) / _COUNTER_US, 1, _MAX_COUNTER_POINTS))
        edges = np.linspace(start_us, end_us, points + 1) * trace.ticks_per_us
        times, gb_per_s = self._nanoseconds(edges), trace.ticks_per_us / 1e3
        for number, (name, rank, limit) in enumerate(trace.channels):
            used = trace.traffic[trace.traffic["channel"] == number]
            whose = f"rank{rank} " if any(channel.rank for channel in trace.channels) else ""
            for column, what, scale in (
                ("read_bytes", "read GB/s", gb_per_s),
                ("write_bytes", "write GB/s", gb_per_s),
                ("busy_ticks", f"busy % (limit {limit * gb_per_s:.0f} GB/s)", 100),
            ):
                values = np.r_[spread(used, used[column], edges) * scale, 0].round(1)
                changes = np.r_[True, np.diff(values) != 0]
                yield f"{whose}{name} {what}", list(zip(times[changes].tolist(), values[changes].tolist(), strict=True))


def _kind(label: Label) -> Kind:
    waits = label.kind in ("wait", "stuck")
    name = f"{label.kind}: {label.name}" if waits else f"{label.stage} {label.name}".strip()
    arguments: dict[str, str | int] = {"stage": label.stage, "source": f"{PurePath(label.file).name}:{label.line}"}
    if label.shape:
        arguments |= {"bytes": label.nbytes, "shape": label.shape, "buffers": label.buffers}
    return Kind(name, label.kind, arguments)
