"""Draws the bandwidth of HBM and L2 over time, each against its limit."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from npusim.observe.trace import Trace
from npusim.report.activity import Window, spread
from npusim.report.lanes_plot import Painter

TRACK_INCHES = 0.55
_TRACK_SHARE = 0.85  # of the distance between two tracks
_MAX_BINS, _MIN_BINS, _BIN_US = 460, 60, 0.25  # a shorter bin would show single transfers, and not the load
_PARTS = {"reads": "#3B4A6B", "writes": "#9A5B8F", "busy with overheads": "#C9CFDC"}


def shown_channels(trace: Trace) -> list[int]:
    """Of several ranks, each kind of channel is shown for the rank on which it is busiest."""
    busy = np.bincount(trace.traffic["channel"], trace.traffic["busy_ticks"], len(trace.channels))
    busiest = {trace.channels[number].name: number for number in np.argsort(busy, kind="stable").tolist()}
    return [busiest[name] for name in sorted(busiest)]


def draw_bandwidths(axes: Axes, painter: Painter, window: Window) -> None:
    trace, length_us = painter.trace, window.end_us - window.start_us
    edges_us = np.linspace(*window, int(np.clip(length_us / _BIN_US, _MIN_BINS, _MAX_BINS)) + 1)
    channels, names = shown_channels(trace), []
    for row, number in enumerate(channels):
        name, rank, limit = trace.channels[number]
        used = trace.traffic[trace.traffic["channel"] == number]
        reads, writes, busy = (
            spread(used, used[column], edges_us * trace.ticks_per_us)
            for column in ("read_bytes", "write_bytes", "busy_ticks")
        )
        levels = [0 * busy, reads / limit, (reads + writes) / limit, np.maximum(busy, (reads + writes) / limit)]
        heights = [row + 1 - _TRACK_SHARE * np.r_[level, 0] for level in levels]
        for colour, low, high in zip(_PARTS.values(), heights, heights[1:], strict=False):
            axes.fill_between(edges_us, low, high, step="post", facecolor=colour, linewidth=0)
        axes.axhline(row + 1 - _TRACK_SHARE, color="#D62728", linewidth=0.8, linestyle="--")
        axes.axhline(row + 1, color="0.6", linewidth=0.6)
        painter.note_busy(axes, row + 1 - _TRACK_SHARE / 2, levels[-1].mean(), window)
        whose = f"rank{rank} " if any(channel.rank for channel in trace.channels) else ""
        names.append(f"{whose}{name}\n{limit * trace.ticks_per_us / 1e3:,.0f} GB/s")
    axes.set(xlim=window, ylim=(len(channels), 0))
    axes.set_yticks(np.arange(len(channels)) + 1 - _TRACK_SHARE / 2, names)
    axes.set_title("Memory: bandwidth in use, below its dashed limit", loc="left", fontsize=10)
    axes.tick_params(labelsize=8)
    axes.tick_params(axis="y", length=0)
    axes.ticklabel_format(axis="x", useOffset=False)
    entries: list[Artist] = [Patch(color=colour, label=name) for name, colour in _PARTS.items()]
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "borderpad": 0.2}
    axes.legend(handles=entries, ncols=len(entries), frameon=False, fontsize=8, **place).set_in_layout(False)
