"""Draws the critical path: a strip coloured by cause, and marks on the lanes that it runs through."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from npusim.isa.dtypes import Array
from npusim.observe.trace import Trace
from npusim.report.activity import Window, pixel_shares
from npusim.targets import cause

MARK_COLOUR = "black"
_PIXELS = 1400
_NAMED_SHARE = 0.01  # of the path; smaller causes are drawn, but left out of the legend


def busiest_group(trace: Trace) -> int:
    """The core group in which the path spends most time."""
    path = trace.path[trace.path["lane"] >= 0]
    groups = np.array([lane.group for lane in trace.lanes])[path["lane"]]
    return int(np.bincount(groups, path["end"] - path["start"], minlength=1).argmax())


def draw_strip(axes: Axes, trace: Trace, window: Window) -> None:
    """Each pixel column is filled by its causes' shares."""
    edges, bottom = np.linspace(*window, _PIXELS + 1), np.zeros(_PIXELS + 1)
    ticks = np.bincount(trace.path["cause"], trace.path["end"] - trace.path["start"])
    entries = []
    for number in np.argsort(-ticks, kind="stable").tolist():
        name, colour, *_ = cause(trace.causes[number])
        shares = pixel_shares(trace.path[trace.path["cause"] == number], edges * trace.ticks_per_us)
        top = bottom + np.r_[shares, 0]
        axes.fill_between(edges, bottom, top, step="post", facecolor=colour, linewidth=0, rasterized=True)
        bottom = top
        if (share := ticks[number] / trace.end_tick) >= _NAMED_SHARE:
            entries.append(Patch(color=colour, label=f"{name} {share:.0%}"))
    axes.set(xlim=window, ylim=(0, 1), yticks=[])
    axes.set_ylabel("critical\npath", rotation=0, ha="right", va="center", fontsize=9)
    axes.tick_params(labelsize=8)
    axes.legend(handles=entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False, fontsize=8)


def draw_marks(axes: Axes, trace: Trace, rows: Mapping[int, float], window: Window, width: float) -> None:
    """A line at each lane's height in `rows`, wherever the path runs through that lane."""
    pixel_us = (window.end_us - window.start_us) / _PIXELS
    for lane, y in rows.items():
        stretches = trace.path[trace.path["lane"] == lane]
        starts, ends = stretches["start"] / trace.ticks_per_us, stretches["end"] / trace.ticks_per_us
        shown = (ends > window.start_us) & (starts < window.end_us)
        if shown.any():
            starts, ends = _joined(starts[shown], ends[shown], pixel_us / 2)
            axes.hlines(np.full(len(starts), y), starts, ends, MARK_COLOUR, linewidth=width, zorder=5)


def _joined(starts: Array, ends: Array, min_gap: float) -> tuple[Array, Array]:
    apart = starts[1:] - ends[:-1] > min_gap
    return starts[np.r_[True, apart]], ends[np.r_[apart, True]]
