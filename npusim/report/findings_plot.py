"""Marks a run's findings on its lanes, and lists them below."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from npusim.errors import Finding, Location
from npusim.isa.dtypes import Array
from npusim.observe.trace import Trace
from npusim.report.activity import Window
from npusim.report.text import one_line

MAX_FINDINGS = 6
_MAX_OUTLINES = 50
_COLOUR = "#C00000"


class Mark(NamedTuple):
    finding: int  # its number in the list, from 1
    lane: int
    starts_us: Array
    ends_us: Array


def marks_of(trace: Trace, findings: Sequence[Finding], finished: bool) -> Iterator[Mark]:
    """A mark for each place of a finding that names a traced pipe.

    It is the instruction or wait of that line which ran last before the finding was seen. If that time is not known,
    it is all of them. A line that never ran is marked where an unfinished run stopped.
    """
    lanes = {(lane.core, lane.pipe): number for number, lane in enumerate(trace.lanes)}
    for number, finding in enumerate(findings[:MAX_FINDINGS], 1):
        for at in finding.locations:
            if (lane := lanes.get((at.core or "", at.pipe or "S"))) is None:
                continue
            everything = trace.lane_spans(lane)
            spans = _spans_at(trace, at, everything)
            starts, ends = spans["start"], spans["end"]
            if not len(spans) and not finished:
                starts = ends = np.array(
                    [everything["end"].max(initial=trace.spans["start"].min(initial=trace.end_tick))]
                )
            yield Mark(number, lane, starts / trace.ticks_per_us, ends / trace.ticks_per_us)


def _spans_at(trace: Trace, at: Location, spans: Array) -> Array:
    kinds = np.array(
        [label.kind if (label.file, label.line) == (at.file, at.line) else "" for label in trace.labels], str
    )
    for kind in ("stuck", "run", "wait"):
        if len(found := spans[kinds[spans["label"]] == kind]):
            seen = [each.tick for each in trace.sightings if each[:4] == (at.core, at.pipe, at.file, at.line)]
            last: Array = found[found["start"] < seen[0]][-1:] if seen and kind == "run" else found[:_MAX_OUTLINES]
            return last
    return spans[:0]


def draw_findings(axes: Axes, marks: Sequence[Mark], rows: Mapping[int, float], window: Window) -> None:
    badge = {"boxstyle": "circle,pad=0.15", "facecolor": _COLOUR, "linewidth": 0}
    taken: dict[tuple[int, float], int] = {}
    for number, lane, starts, ends in marks:
        if lane not in rows:
            continue
        axes.get_yticklabels()[list(rows).index(lane)].set(color=_COLOUR, fontweight="bold")
        shown = (ends >= window.start_us) & (starts <= window.end_us)
        if shown.any():
            bars = list(zip(starts[shown], (ends - starts)[shown], strict=True))
            axes.broken_barh(
                bars, (rows[lane] - 0.46, 0.92), facecolor="none", edgecolor=_COLOUR, linewidth=1.6, zorder=7
            )
            place = lane, max(bars[0][0], window.start_us)
            before = taken[place] = taken.get(place, 0) + 1
            axes.annotate(
                str(number), (place[1], rows[lane]), (4 - 12 * before, 0), textcoords="offset points", bbox=badge,
                color="white", fontsize=8, fontweight="bold", ha="center", va="center", zorder=8, in_layout=False,
            )  # fmt: skip


def list_findings(axes: Axes, findings: Sequence[Finding]) -> None:
    lines = [
        textwrap.shorten(one_line(f"{number}. {finding.kind}: {finding.message}".partition("\n")[0]), 190)
        for number, finding in enumerate(findings[:MAX_FINDINGS], 1)
    ]
    if more := len(findings) - len(lines):
        lines[-1] = f"{textwrap.shorten(lines[-1], 160)}   (and {more} more findings)"
    axes.text(0, 1, "\n".join(lines), va="top", color=_COLOUR, fontsize=8.5, parse_math=False, in_layout=False)
    axes.set_axis_off()
