"""A map of the allocations in each of a core's buffers."""

import textwrap
from collections import defaultdict
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from npusim.errors import ConfigError
from npusim.report.fonts import with_fonts
from npusim.report.text import one_line, title

_ROW_INCHES, _MARGIN_INCHES = 0.42, 0.62
_CHARACTERS = 190  # that fit across a panel
_MAX_PANELS, _MAX_ROWS = 40, 12

Allocation = dict[str, Any]


def plot_buffers(summary: dict[str, Any]) -> Figure:
    """A panel for each buffer of each launch. Allocations that share bytes are in different rows."""
    panels: dict[tuple[str, str], list[Allocation]] = defaultdict(list)
    for each in summary.get("allocations", ()):
        panels[each["launch"], each["space"]].append(each)
    if not panels:
        raise ConfigError("this run lists no allocations: its kernel has no buffers, or an earlier npusim saved it")
    rows = {key: _rows(allocations) for key, allocations in list(panels.items())[:_MAX_PANELS]}
    heights = [_ROW_INCHES * min(len(each), _MAX_ROWS) for each in rows.values()]
    figure = Figure((14, sum(heights) + _MARGIN_INCHES * (len(heights) + 1)), dpi=110, layout="constrained")
    all_axes = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    several = len({launch for launch, _ in panels}) > 1
    for axes, (launch, space) in zip(all_axes, rows, strict=True):
        name = f"{one_line(launch)}: {space}" if several else space
        _draw(axes, name, rows[launch, space], summary["memory"]["buffers"][space]["capacity_bytes"])
    all_axes[-1].set_xlabel("KiB")
    shown = f", the first {len(rows)} of {len(panels)}" * (len(rows) < len(panels))
    figure.suptitle(f"{title(summary)}: the buffers of a core{shown}", parse_math=False)
    return with_fonts(figure)


def _end(allocation: Allocation) -> int:
    return int(allocation["offset_bytes"] + allocation["bytes"])


def _rows(allocations: list[Allocation]) -> list[list[Allocation]]:
    rows: list[list[Allocation]] = []
    for each in sorted(allocations, key=lambda each: (each["offset_bytes"], -each["bytes"])):
        if not (row := next((row for row in rows if _end(row[-1]) <= each["offset_bytes"]), [])):
            rows.append(row)
        row.append(each)
    return rows


def _draw(axes: Axes, name: str, rows: list[list[Allocation]], capacity_bytes: int) -> None:
    peak_bytes = max(_end(row[-1]) for row in rows)
    width_bytes, unnamed = max(peak_bytes, capacity_bytes), []
    for y, row in enumerate(rows):
        bars = [(each["offset_bytes"] / 1024, each["bytes"] / 1024) for each in row]
        colours = [colormaps["Pastel1"]((y + number) % 8) for number in range(len(row))]
        axes.broken_barh(bars, (y + 0.05, 0.9), facecolors=colours, edgecolor="0.3", linewidth=0.6)
        for each, (start, length) in zip(row, bars, strict=True):
            room = each["bytes"] / width_bytes * _CHARACTERS
            lines = [one_line(each["name"]), f"{each['dtype']}{each['shape']}"]
            if cell_len(lines[0]) > room:
                unnamed.append(lines[0])
                continue
            text = "\n".join(line for line in lines if cell_len(line) <= room)
            axes.text(start + length / 2, y + 0.5, text, ha="center", va="center", fontsize=8, parse_math=False)
    heading = f"{name}: {peak_bytes / 1024:.4g} of {capacity_bytes / 1024:g} KiB"
    if peak_bytes > capacity_bytes:
        axes.axvspan(capacity_bytes / 1024, peak_bytes / 1024, color="#D62728", alpha=0.3)
        heading += ", so the red part does not fit"
    if unnamed:
        heading = textwrap.shorten(f"{heading}. The small ones, in order: {', '.join(unnamed)}", _CHARACTERS - 20)
    axes.set_title(heading, loc="left", fontsize=9, parse_math=False)
    axes.set(xlim=(0, width_bytes / 1024), ylim=(len(rows), 0), yticks=[])
    axes.tick_params(labelsize=8)
