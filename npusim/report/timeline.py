"""The timeline: an overview of the chip and its memory system, above the pipes of a few core groups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from rich.cells import cell_len

from npusim.errors import ConfigError, Finding
from npusim.observe.trace import Trace
from npusim.report.activity import MAIN_PIPES, Activity, Window, launches_of, traced_groups, window_of
from npusim.report.findings_plot import MAX_FINDINGS, draw_findings, list_findings, marks_of
from npusim.report.fonts import with_fonts
from npusim.report.lanes_plot import Painter
from npusim.report.memory_plot import TRACK_INCHES, draw_bandwidths, shown_channels
from npusim.report.overview_plot import LAUNCH_COLOUR, Overview, shade_launches
from npusim.report.path_plot import busiest_group, draw_strip
from npusim.report.text import printable, title
from npusim.targets import cause, family_of_run

_WIDTH_INCHES, _DPI, _LANE_INCHES, _STRIP_INCHES, _LINE_INCHES = 14, 110, 0.215, 0.6, 0.16
_MARGIN_INCHES = 0.5  # for a panel's title and its axis
_CLOSE_UP_CALLS = 12  # stage calls that one lane can label legibly
_LEGEND_CHARACTERS = 200  # that fit in one line
_NAMED_CAUSES, _NAMED_SHARE = 4, 0.05

Summary = dict[str, Any]


def plot_timeline(
    trace: Trace,
    summary: Summary,
    cores: Sequence[int] | None,
    from_us: float | None,
    to_us: float | None,
    critical_path: bool = False,
) -> Figure:
    if critical_path and not len(trace.path):
        raise ConfigError("this run has no critical path: that takes a finished run with simulation.trace: true")
    groups, window = traced_groups(trace, cores), window_of(trace, from_us, to_us)
    findings = [Finding.from_dict(finding) for finding in summary["findings"]]
    marks = list(marks_of(trace, findings, finished=summary["time_us"] is not None))
    if cores is None:
        at_fault = [trace.lanes[mark.lane].group for mark in marks if mark.finding == marks[0].finding]
        usual = [busiest_group(trace)] if critical_path else _ends_of_busiest_link(trace) or groups[:1]
        groups = list(dict.fromkeys(at_fault))[:2] or usual
    activity, launches = Activity(trace), launches_of(trace, summary)
    painter = Painter(activity, launches, critical_path)
    overview = Overview(painter, family_of_run(summary).ratios)
    lanes = [i for group in groups for i, lane in enumerate(trace.lanes) if lane.group == group]
    links = [i for i, lane in enumerate(trace.lanes) if lane.kind == "link"]
    close_up = _close_up(activity, lanes) if window == activity.whole and len(groups) == 1 else None
    lanes_inches = _LANE_INCHES * (len(lanes) + 1.5 * len(groups))
    figure, panels = _panels(
        {
            "path": _STRIP_INCHES * critical_path,
            "overview": overview.inches,
            "memory": TRACK_INCHES * len(shown_channels(trace)),
            "links": _LANE_INCHES * 1.6 * len(links),
            "lanes": lanes_inches,
            "close-up": lanes_inches * bool(close_up),
            "findings": _LINE_INCHES * min(len(findings), MAX_FINDINGS),
        }
    )
    overview.draw(above := panels["overview"], activity.whole)
    if critical_path:
        draw_strip(panels["path"], trace, activity.whole)
    if trace.channels:
        shade_launches(panels["memory"], launches)
        draw_bandwidths(panels["memory"], painter, window)
    if links:
        painter.pipes(panels["links"], links, window)
        panels["links"].set_title("Links", loc="left", fontsize=10)
    name = f"Core group{'s' * (len(groups) > 1)} {', '.join(map(str, groups))}"
    for panel, shown, heading in (("lanes", window, name), ("close-up", close_up, f"{name}, close-up")):
        if shown:
            shade_launches(axes := panels[panel], launches)
            draw_findings(axes, marks, painter.pipes(axes, lanes, shown), shown)
            axes.set_title(heading, loc="left", fontsize=10)
            if shown != activity.whole:
                above.axvspan(*shown, facecolor="none", edgecolor="black", linestyle="--", zorder=5)
            above = axes
    above.set_xlabel("time in the sample (µs)" if summary["estimated"] else "time (µs)")
    if findings:
        list_findings(panels["findings"], findings)
    figure.suptitle(_heading(title(summary), summary), fontsize=11.5, linespacing=1.5, parse_math=False)
    return _finished(figure, painter)


def plot_together(runs: Mapping[str, tuple[Trace, Summary]]) -> Figure:
    """Each named run's critical path, overview, memory system and first core group, all on one time axis."""
    stages = list(dict.fromkeys(stage for trace, _ in runs.values() for stage in Activity(trace).stages))
    window = max(window_of(trace) for trace, _ in runs.values())
    heights, parts, drawn = dict[str, float](), [], set[int]()
    for name, (trace, summary) in runs.items():
        first = (_ends_of_busiest_link(trace) or traced_groups(trace))[0]
        lanes = [i for i, lane in enumerate(trace.lanes) if lane.group == first]
        painter = Painter(Activity(trace, stages), launches_of(trace, summary), marks_path=False)
        painter.drawn = drawn
        parts.append((overview := Overview(painter, family_of_run(summary).ratios), lanes))
        heights |= {
            f"{name} path": _STRIP_INCHES,
            f"{name} overview": overview.inches,
            f"{name} memory": TRACK_INCHES * len(shown_channels(trace)),
            f"{name} lanes": _LANE_INCHES * (len(lanes) + 1.5),
        }
    figure, panels = _panels(heights)
    for (name, (trace, summary)), (overview, lanes) in zip(runs.items(), parts, strict=True):
        draw_strip(strip := panels[f"{name} path"], trace, window)
        heading = f"{printable(name)}: {_time(summary)}"
        strip.set_title(heading, loc="left", pad=40, fontweight="bold", parse_math=False)
        overview.draw(panels[f"{name} overview"], window)
        if trace.channels:
            draw_bandwidths(panels[f"{name} memory"], overview.painter, window)
        overview.painter.pipes(axes := panels[f"{name} lanes"], lanes, window)
    axes.set_xlabel("time (µs)")
    return _finished(figure, overview.painter)


def _panels(inches: Mapping[str, float]) -> tuple[Figure, dict[str, Axes]]:
    """A figure with a panel for each height above 0, from top to bottom. Its `axes` list the pipes' panels first."""
    heights = {name: height for name, height in inches.items() if height}
    total = sum(heights.values()) + _MARGIN_INCHES * len(heights) + 1.2
    figure = Figure((_WIDTH_INCHES, total), dpi=min(_DPI, 30000 / total), layout="constrained")
    grid = figure.add_gridspec(len(heights), height_ratios=list(heights.values()))
    rows = sorted(enumerate(heights), key=lambda row: row[1].endswith("memory"))
    return figure, {name: figure.add_subplot(grid[row]) for row, name in rows}


def _time(summary: Summary) -> str:
    if summary["time_us"] is None:
        return "did not finish"
    if summary["estimated"]:
        return f"an estimated {summary['time_us']:,.2f} µs; the picture shows only the sampled rounds"
    return f"{summary['time_us']:,.2f} µs"


def _heading(name: str, summary: Summary) -> str:
    """The run's time and, below it, the largest causes of that time."""
    lines = [f"{name}: {_time(summary)}"]
    if (path := summary["critical_path"]) and summary["cycles"]:
        shares = [(key, cycles / summary["cycles"]) for key, cycles in path["cycles_by_cause"].items()]
        named = (f"{cause(key).name} {share:.0%}" for key, share in shares[:_NAMED_CAUSES] if share >= _NAMED_SHARE)
        lines.append(f"{'Estimated critical' if summary['estimated'] else 'Critical'} path: {', '.join(named)}")
    return "\n".join(lines)


def _finished(figure: Figure, painter: Painter) -> Figure:
    entries = painter.legend_entries() | {Patch(color=LAUNCH_COLOUR): "launch"}
    widths = sorted((cell_len(name) + 9 for name in entries.values()), reverse=True)  # with a sample and a gap
    columns = max(1, int((np.cumsum(widths) <= _LEGEND_CHARACTERS).sum()))
    legend = figure.legend(list(entries), [""] * len(entries), loc="outside lower center", ncols=columns, frameon=False)
    for text, name in zip(legend.get_texts(), entries.values(), strict=True):
        text.set(text=name, parse_math=False, fontsize=9)  # set late: a leading underscore would hide an entry
    return with_fonts(figure)


def _ends_of_busiest_link(trace: Trace) -> list[int]:
    """The first traced group of each. Where no link was used, those of the first two ranks."""
    spans = trace.spans
    busy = np.bincount(spans["lane"], spans["end"] - spans["start"], len(trace.lanes))
    links = [i for i, lane in enumerate(trace.lanes) if lane.kind == "link"]
    if not links:
        return sorted({lane.rank: lane.group for lane in reversed(trace.lanes) if lane.pipe == "MTE2"}.values())[:2]
    link = trace.lanes[max(links, key=lambda i: busy[i])]
    return [link.group, *[lane.group for lane in trace.lanes if link.pipe == f"to rank{lane.rank}"][:1]]


def _close_up(activity: Activity, lanes: list[int]) -> Window | None:
    """If the whole run is too dense to label: a stretch around the highest-numbered stage call."""
    main = [lane for lane in lanes if activity.trace.lanes[lane].pipe in MAIN_PIPES]
    calls = max((activity.stage_calls(lane, activity.whole) for lane in main), key=len, default=[])
    if len(calls) <= 2 * _CLOSE_UP_CALLS:
        return None
    deepest = max(range(len(calls)), key=lambda i: (calls[i].number, i))
    first = min(max(0, deepest - _CLOSE_UP_CALLS // 2), len(calls) - _CLOSE_UP_CALLS)
    return Window(calls[first].start_us, calls[first + _CLOSE_UP_CALLS - 1].end_us)
