"""Draws pipes as lanes, coloured by stage."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from rich.cells import cell_len

from npusim.report.activity import ISSUE, MAIN_PIPES, STUCK, WAIT, Activity, Launch, Window
from npusim.report.path_plot import MARK_COLOUR, draw_marks
from npusim.report.text import printable

PIXELS = 1400  # columns across a panel; spans within one are merged
_MAX_ARROWS = 120
_CHARACTER_SHARE = 0.0052  # of a panel's width, for each character of a label
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
_STAGE_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"]
_OTHER_COLOURS = {WAIT: "#DCDCDC", STUCK: "#D62728", ISSUE: "#555555"}
_OTHER_NAMES = {ISSUE: "scalar work and issue", WAIT: "waiting for a flag", STUCK: "waiting forever"}


def first_that_fits(texts: list[str], room_us: float, window: Window) -> str:
    """The first of some labels for which a stretch of a panel has room. It is empty if none fits."""
    characters = room_us / (window.end_us - window.start_us) / _CHARACTER_SHARE
    return next((text for text in texts if cell_len(text) + 0.8 < characters), "")


class Painter:
    """It remembers what it has drawn, for the legend."""

    def __init__(self, activity: Activity, launches: Sequence[Launch], marks_path: bool) -> None:
        self.launches = launches
        self.activity, self.trace, self.marks_path = activity, activity.trace, marks_path
        palette: list[Any] = _STAGE_COLOURS + [colormaps["tab20b"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]
        self.colours = {i: palette[i % len(palette)] for i in range(len(activity.stages))} | _OTHER_COLOURS
        self.drawn: set[int] = set()
        self.has_arrows = False

    def note_busy(self, axes: Axes, y: float, share_of_window: float, window: Window) -> None:
        """Writes a share in the right margin. As in the summary's ratios, the time of a launch does not count."""
        parts_us = np.clip([(each.started_us, each.end_us) for each in self.launches], *window)
        if running_us := np.diff(parts_us).sum():
            text = f"{share_of_window * (window.end_us - window.start_us) / running_us:.0%} busy"
            axes.text(1.004, y, text, transform=axes.get_yaxis_transform(), va="center", fontsize=8, color="0.25")

    def pipes(self, axes: Axes, lanes: list[int], window: Window) -> dict[int, float]:
        """Returns the height of each lane."""
        rows, y = {}, -1.0
        for before, lane in zip([None, *lanes], lanes, strict=False):
            new_core = before is not None and self.trace.lanes[before].core != self.trace.lanes[lane].core
            rows[lane] = y = y + (1.6 if new_core else 1)
            if new_core:
                axes.axhline(y - 0.8, color="0.6", linewidth=0.6)
            self._lane(axes, lane, y, window)
        self._arrows(axes, rows, window)
        if self.marks_path:
            draw_marks(axes, self.trace, rows, window, width=4)
        axes.set_xlim(*window)
        axes.set_ylim(y + 0.7, -0.7)
        axes.set_yticks(list(rows.values()), [f"{self.trace.lanes[i].core}  {self.trace.lanes[i].pipe}" for i in rows])
        axes.tick_params(labelsize=8)
        axes.tick_params(axis="y", length=0)
        axes.ticklabel_format(axis="x", useOffset=False)
        return rows

    def _lane(self, axes: Axes, lane: int, y: float, window: Window) -> None:
        """Each pixel column is filled from the bottom by its stages' shares, and then by its waits'."""
        edges, bottom = np.linspace(*window, PIXELS + 1), np.full(PIXELS + 1, y + 0.43)
        shares = self.activity.shares(lane, window, PIXELS)
        for kind in sorted(shares, key=lambda kind: (kind < 0, kind)):
            top = bottom - 0.86 * np.r_[shares[kind], 0].round(3)
            corners = np.r_[True, (np.diff(top) != 0) | (np.diff(bottom) != 0)]
            corners[-1] = True
            style: dict[str, Any] = {"step": "post", "facecolor": self.colours[kind], "linewidth": 0}
            axes.fill_between(edges[corners], bottom[corners], top[corners], **style)
            bottom = top
            self.drawn.add(kind)
        if busy := self.activity.busy_shares(lane, window)[0]:
            self.note_busy(axes, y, busy, window)
        if self.trace.lanes[lane].pipe in MAIN_PIPES:
            self._labels(axes, lane, y, window)

    def _labels(self, axes: Axes, lane: int, y: float, window: Window) -> None:
        """Names the stage calls that have room for it, or gives just their numbers."""
        box = {"boxstyle": "square,pad=0.08", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "bbox": box, "zorder": 6}
        for stage, number, start_us, end_us in self.activity.stage_calls(lane, window):
            start_us, end_us = max(start_us, window.start_us), min(end_us, window.end_us)
            name, digits = printable(self.activity.stages[stage]), str(number) if number >= 0 else ""
            if text := first_that_fits([f"{name} {digits}".strip(), digits], end_us - start_us, window):
                axes.text((start_us + end_us) / 2, y, text, parse_math=False, in_layout=False, **style)

    def _arrows(self, axes: Axes, rows: dict[int, float], window: Window) -> None:
        """Left out when there are so many that they would hide the lanes."""
        flows = self.trace.flows
        start_us, end_us = flows["start"] / self.trace.ticks_per_us, flows["end"] / self.trace.ticks_per_us
        shown = np.isin(flows["from_lane"], list(rows)) & np.isin(flows["to_lane"], list(rows))
        shown &= (start_us >= window.start_us) & (end_us <= window.end_us)
        if not 0 < shown.sum() <= _MAX_ARROWS:
            return
        self.has_arrows = True
        tails, heads = (np.array([rows[lane] for lane in flows[end][shown]]) for end in ("from_lane", "to_lane"))
        axes.quiver(
            start_us[shown], tails, (end_us - start_us)[shown], heads - tails, angles="xy", scale_units="xy", scale=1,
            width=0.0006, headwidth=7, headlength=9, headaxislength=8, color="0.15", alpha=0.6, zorder=4,
        )  # fmt: skip

    def legend_entries(self) -> dict[Artist, str]:
        names = dict(enumerate(self.activity.stages)) | _OTHER_NAMES
        entries: dict[Artist, str] = {
            Patch(color=self.colours[kind]): printable(name or "no stage")
            for kind, name in names.items()
            if kind in self.drawn
        }
        if self.marks_path:
            entries[Line2D([], [], color=MARK_COLOUR, linewidth=3)] = "critical path"
        if self.has_arrows:
            signals = " or signal" * any(label.awaits == "signal" for label in self.trace.labels)
            entries[Line2D([], [], color="0.15", linewidth=0.8, marker="4")] = (
                f"cross-core flag{signals}, from set to wait"
            )
        return entries
