"""The pipeline timeline: an overview of the chip, above the pipes of a few core groups."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from npusim.errors import ConfigError
from npusim.observe.trace import Trace
from npusim.report.activity import ISSUE, MAIN_PIPES, STUCK, WAIT, Activity, Window
from npusim.report.fonts import with_fonts
from npusim.report.path_plot import MARK_COLOUR, busiest_group, draw_marks, draw_strip
from npusim.report.text import printable, several_launches, title
from npusim.targets import FAMILIES

_WIDTH_INCHES, _DPI, _LANE_INCHES, _STRIP_INCHES = 14, 110, 0.235, 0.6
_PIXELS = 1400  # columns across a panel; spans within one are merged
_MAX_ARROWS = 120
_CLOSE_UP_CALLS = 12  # stage calls that one lane can label legibly
_LABEL_US_SHARE = 0.0052  # of a panel's width, for each character of a label
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
_STAGE_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"]
_OTHER_COLOURS = {WAIT: "#DCDCDC", STUCK: "#D62728", ISSUE: "#555555"}


def plot_timeline(
    trace: Trace,
    summary: dict[str, Any],
    cores: Sequence[int] | None,
    from_us: float | None,
    to_us: float | None,
    critical_path: bool = False,
) -> Figure:
    if critical_path:
        if not len(trace.path):
            raise ConfigError("this run has no critical path: that takes a finished run with simulation.trace: true")
        cores = [busiest_group(trace)] if cores is None else cores
    activity = Activity(trace)
    groups = _groups(trace, cores)
    lanes = [i for group in groups for i, lane in enumerate(trace.lanes) if lane.group == group]
    windows = [_window(activity.whole, from_us, to_us)]
    if from_us is None and to_us is None and len(groups) == 1 and (close_up := _close_up(activity, lanes)):
        windows.append(close_up)
    heights = [2.3, *[_LANE_INCHES * (len(lanes) + 1.5 * len(groups)) + 0.4] * len(windows)]
    if links := [i for i, lane in enumerate(trace.lanes) if lane.kind == "link"]:
        heights.insert(1, _LANE_INCHES * 1.6 * len(links) + 0.3)
    heights = [_STRIP_INCHES] * critical_path + heights
    figure = Figure((_WIDTH_INCHES, sum(heights) + 1.3), dpi=min(_DPI, 30000 / sum(heights)), layout="constrained")
    overview, *panels = figure.subplots(len(heights), height_ratios=heights)
    if critical_path:
        draw_strip(overview, trace, activity.whole)
        overview = panels.pop(0)
    painter = _Painter(activity, critical_path)
    painter.overview(overview)
    _mark_launches(overview, summary)
    name = f"Core group{'s' * (len(groups) > 1)} {', '.join(map(str, groups))}"
    if links:
        painter.pipes(link_axes := panels.pop(0), links, activity.whole)
        link_axes.set_title("Links", loc="left", fontsize=10)
    for above, axes, window in zip([overview, *panels], panels, windows, strict=False):
        painter.pipes(axes, lanes, window)
        axes.set_title(f"{name}, close-up" if above is not overview else name, loc="left", fontsize=10)
        if window != activity.whole:
            above.axvspan(*window, facecolor="none", edgecolor="black", linestyle="--", zorder=5)
    panels[-1].set_xlabel("time (µs)")
    time = "did not finish" if summary["time_us"] is None else f"{summary['time_us']:,.2f} µs"
    figure.suptitle(f"{title(summary)}: {time}", fontweight="bold", parse_math=False)
    painter.legend(figure)
    return with_fonts(figure)


def _mark_launches(overview: Axes, summary: dict[str, Any]) -> None:
    """A line where each launch starts, and its name if it is long enough for one."""
    whole_us = overview.get_xlim()[1]
    for launch in several_launches(summary):
        if (start_us := launch["start_us"]) is not None:
            overview.axvline(start_us, color="black", linewidth=0.8, zorder=6)
            if (launch["time_us"] or whole_us) > whole_us * _LABEL_US_SHARE * len(name := printable(launch["name"])):
                box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
                place = overview.get_xaxis_transform()
                overview.annotate(
                    name,
                    (start_us, 1),
                    (3, -3),
                    xycoords=place,
                    textcoords="offset points",
                    va="top",
                    fontsize=8,
                    bbox=box,
                    parse_math=False,
                    zorder=7,
                )


def plot_together(traces: Mapping[str, Trace]) -> Figure:
    """Each named run's critical path, overview and first core group, all on one time axis."""
    activities = [Activity(trace) for trace in traces.values()]
    stages = list(dict.fromkeys(stage for activity in activities for stage in activity.stages))
    activities = [Activity(trace, stages) for trace in traces.values()]
    window = max(activity.whole for activity in activities)
    firsts = [_groups(trace, None)[0] for trace in traces.values()]
    lanes = [
        [i for i, lane in enumerate(trace.lanes) if lane.group == group]
        for trace, group in zip(traces.values(), firsts, strict=True)
    ]
    heights = [height for each in lanes for height in (_STRIP_INCHES, 1.4, _LANE_INCHES * (len(each) + 1.5))]
    figure = Figure((_WIDTH_INCHES, sum(heights) + 2), dpi=_DPI, layout="constrained")
    panels = figure.subplots(len(heights), height_ratios=heights, sharex=True)
    drawn: set[int] = set()
    for run, (name, activity) in enumerate(zip(traces, activities, strict=True)):
        strip, overview, pipes = panels[3 * run : 3 * run + 3]
        painter = _Painter(activity, marks_path=False)
        painter.drawn = drawn
        draw_strip(strip, activity.trace, window)
        heading = f"{printable(name)}: {activity.whole.end_us:,.2f} µs"
        strip.set_title(heading, loc="left", pad=40, fontweight="bold", parse_math=False)
        painter.overview(overview)
        painter.pipes(pipes, lanes[run], window)
    panels[-1].set_xlabel("time (µs)")
    painter.legend(figure)
    return with_fonts(figure)


def _groups(trace: Trace, cores: Sequence[int] | None) -> list[int]:
    traced = sorted({lane.group for lane in trace.lanes})
    if not traced:
        raise ConfigError("the trace is empty: none of the traced cores ran")
    cores = cores.tolist() if isinstance(cores, np.ndarray) else cores
    if cores is not None and not (isinstance(cores, Sequence) and cores and all(core in traced for core in cores)):
        known = f"0 to {traced[-1]}" if traced[-1] == len(traced) - 1 else ", ".join(map(str, traced))
        raise ConfigError(f"must list core groups that were traced: {known}", key=("cores",), value=cores)
    return list(dict.fromkeys(cores or _ends_of_busiest_link(trace) or traced[:1]))


def _ends_of_busiest_link(trace: Trace) -> list[int]:
    """The first traced group of each. Where no link was used, those of the first two ranks."""
    spans = trace.spans
    busy = np.bincount(spans["lane"], spans["end"] - spans["start"], len(trace.lanes))
    links = [i for i, lane in enumerate(trace.lanes) if lane.kind == "link"]
    if not links:
        return sorted({lane.rank: lane.group for lane in reversed(trace.lanes) if lane.pipe == "MTE2"}.values())[:2]
    link = trace.lanes[max(links, key=lambda i: busy[i])]
    return [link.group, *[lane.group for lane in trace.lanes if link.pipe == f"to rank{lane.rank}"][:1]]


def _window(whole: Window, from_us: float | None, to_us: float | None) -> Window:
    window = Window(whole.start_us if from_us is None else from_us, whole.end_us if to_us is None else to_us)
    if not (0 <= window.start_us < whole.end_us and window.start_us + 1e-6 < window.end_us < math.inf):
        raise ConfigError(
            f"from {window.start_us:g} to {window.end_us:g} us is no part of this run: "
            f"the start must be within 0 to {whole.end_us:g} us, and before the end"
        )
    return window


def _close_up(activity: Activity, lanes: list[int]) -> Window | None:
    """If the whole run is too dense to label: a stretch around the highest-numbered stage call."""
    main = [lane for lane in lanes if activity.trace.lanes[lane].pipe in MAIN_PIPES]
    calls = max((activity.stage_calls(lane, activity.whole) for lane in main), key=len, default=[])
    if len(calls) <= 2 * _CLOSE_UP_CALLS:
        return None
    deepest = max(range(len(calls)), key=lambda i: (calls[i].number, i))
    first = min(max(0, deepest - _CLOSE_UP_CALLS // 2), len(calls) - _CLOSE_UP_CALLS)
    return Window(calls[first].start_us, calls[first + _CLOSE_UP_CALLS - 1].end_us)


class _Painter:
    def __init__(self, activity: Activity, marks_path: bool) -> None:
        self.activity, self.trace, self.marks_path = activity, activity.trace, marks_path
        palette: list[Any] = _STAGE_COLOURS + [colormaps["tab20b"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]
        self.colours = {i: palette[i % len(palette)] for i in range(len(activity.stages))} | _OTHER_COLOURS
        self.drawn: set[int] = set()
        self.has_arrows = False

    def overview(self, axes: Axes) -> None:
        """A row for the main pipe of each core, paler where it is less busy."""
        groups = sorted({lane.group for lane in self.trace.lanes})
        # Of several ranks, what matters as much is when they move data.
        last_of_rank = {lane.rank: groups.index(lane.group) for lane in self.trace.lanes if lane.kind != "link"}
        pipes = (*MAIN_PIPES, "MTE2", "MTE3") if len(last_of_rank) > 1 else MAIN_PIPES
        main = [(i, lane.group) for i, lane in enumerate(self.trace.lanes) if lane.pipe in pipes]
        image = np.ones((max(1, len(main)), _PIXELS, 3))
        for row, (lane, _) in zip(image, main, strict=False):
            for kind, share in self.activity.shares(lane, self.activity.whole, _PIXELS).items():
                if kind != WAIT:
                    row -= share[:, None] * (1 - np.array(to_rgb(self.colours[kind])))
                    self.drawn.add(kind)
        blending = "antialiased" if len(last_of_rank) > 1 else "nearest"  # they have more rows than pixels
        extent = (*self.activity.whole, len(groups) - 0.5, -0.5)
        axes.imshow(image.clip(0, 1), aspect="auto", extent=extent, interpolation=blending)
        if self.marks_path:
            rows = {i: groups.index(lane.group) for i, lane in enumerate(self.trace.lanes)}
            draw_marks(axes, self.trace, rows, self.activity.whole, width=2)
        ticks = [
            int(tick) for tick in MaxNLocator(6, integer=True).tick_values(0, len(groups)) if 0 <= tick < len(groups)
        ]
        axes.set_yticks(ticks, [str(groups[tick]) for tick in ticks])
        axes.set_ylabel("core group")
        traced = {lane.pipe for lane in self.trace.lanes}
        shown = "; ".join(each.main_pipes_text for each in FAMILIES.values() if traced.intersection(each.main_pipes))
        axes.set_title(f"Whole chip: {shown}", loc="left", fontsize=10)
        if len(last_of_rank) > 1:
            edges = np.array([-1, *last_of_rank.values()]) + 0.5
            axes.hlines(edges[1:-1], *self.activity.whole, color="0.6", linewidth=0.6)
            axes.set_yticks((edges[:-1] + edges[1:]) / 2, [f"rank{rank}" for rank in last_of_rank])
            axes.set_ylabel("")
            axes.set_title("All ranks: the M, V, MTE2 and MTE3 pipes of each core", loc="left", fontsize=10)
        axes.tick_params(labelsize=8)

    def pipes(self, axes: Axes, lanes: list[int], window: Window) -> None:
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

    def _lane(self, axes: Axes, lane: int, y: float, window: Window) -> None:
        """Each pixel column is filled from the bottom by its stages' shares, and then by its waits'."""
        edges, bottom = np.linspace(*window, _PIXELS + 1), np.full(_PIXELS + 1, y + 0.43)
        shares = self.activity.shares(lane, window, _PIXELS)
        for kind in sorted(shares, key=lambda kind: (kind < 0, kind)):
            top = bottom - 0.86 * np.r_[shares[kind], 0].round(3)
            corners = np.r_[True, (np.diff(top) != 0) | (np.diff(bottom) != 0)]
            corners[-1] = True
            style: dict[str, Any] = {"step": "post", "facecolor": self.colours[kind], "linewidth": 0}
            axes.fill_between(edges[corners], bottom[corners], top[corners], **style)
            bottom = top
            self.drawn.add(kind)
        if self.trace.lanes[lane].pipe in MAIN_PIPES:
            self._labels(axes, lane, y, window)

    def _labels(self, axes: Axes, lane: int, y: float, window: Window) -> None:
        """Names the stage calls that have room for it, or gives just their numbers."""
        character_us = _LABEL_US_SHARE * (window.end_us - window.start_us)
        for stage, number, start_us, end_us in self.activity.stage_calls(lane, window):
            start_us, end_us = max(start_us, window.start_us), min(end_us, window.end_us)
            name, digits = printable(self.activity.stages[stage]), str(number) if number >= 0 else ""
            for text in (f"{name} {digits}".strip(), digits):
                if text and (cell_len(text) + 0.8) * character_us < end_us - start_us:
                    box = {"boxstyle": "square,pad=0.08", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
                    middle = (start_us + end_us) / 2
                    axes.text(
                        middle,
                        y,
                        text,
                        ha="center",
                        va="center",
                        fontsize=8,
                        bbox=box,
                        parse_math=False,
                        zorder=6,
                    )
                    break

    def _arrows(self, axes: Axes, rows: dict[int, float], window: Window) -> None:
        """Left out when there are so many that they would hide the lanes."""
        flows = self.trace.flows
        start_us, end_us = flows["start"] / self.trace.ticks_per_us, flows["end"] / self.trace.ticks_per_us
        shown = np.isin(flows["from_lane"], list(rows)) & np.isin(flows["to_lane"], list(rows))
        shown &= (end_us > window.start_us) & (start_us < window.end_us)
        if not 0 < shown.sum() <= _MAX_ARROWS:
            return
        self.has_arrows = True
        tails, heads = (np.array([rows[lane] for lane in flows[end][shown]]) for end in ("from_lane", "to_lane"))
        axes.quiver(
            start_us[shown], tails, (end_us - start_us)[shown], heads - tails, angles="xy", scale_units="xy", scale=1,
            width=0.0006, headwidth=7, headlength=9, headaxislength=8, color="0.15", alpha=0.6, zorder=4,
        )  # fmt: skip

    def legend(self, figure: Figure) -> None:
        names = dict(enumerate(self.activity.stages)) | {
            ISSUE: "scalar work and issue",
            WAIT: "waiting for a flag",
            STUCK: "waiting forever",
        }
        entries: dict[Any, str] = {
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
        legend = figure.legend(list(entries), [""] * len(entries), loc="outside lower center", ncols=7, frameon=False)
        for text, name in zip(legend.get_texts(), entries.values(), strict=True):
            text.set(text=name, parse_math=False, fontsize=9)  # set late: a leading underscore would hide an entry
