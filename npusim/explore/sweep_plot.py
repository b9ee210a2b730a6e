"""Plots a sweep's times: a heat map over two keys, lines for one, or else a bar for each point."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from npusim.explore.sweep_rows import Row, shown, varied_keys
from npusim.report.fonts import with_fonts
from npusim.report.text import one_line

_MAX_LINES, _MAX_TICKS, _MAX_LABELLED_CELLS, _MAX_LABEL_CHARACTERS = 10, 24, 200, 40
_LOG_RANGE = 30  # an axis is logarithmic if its largest value is at least this many times its smallest
_TIME = "time (µs)"

Series = dict[str, list[Row]]


def plot(rows: Sequence[Row], title: str) -> Figure:
    figure = Figure((9, 5.5), dpi=110, layout="constrained")
    axes = figure.subplots()
    levels = {key: _levels(rows, key) for key in varied_keys(rows)}
    keys = [key for key in levels if len(levels[key]) > 1] or list(levels)[:1]
    sizes = [len(levels[key]) for key in keys]
    is_grid = len({tuple(shown(row.values.get(key)) for key in keys) for row in rows}) == len(rows) == np.prod(sizes)
    if not keys or not is_grid or any(isinstance(value, list) for key in keys for value in levels[key].values()):
        _bars(axes, rows)
    else:
        x_key = max(keys, key=lambda key: len(levels[key]))
        others = [key for key in keys if key != x_key]
        draw = _heat_map if len(keys) == 2 or len(rows) / max(sizes) > _MAX_LINES else _lines
        draw(axes, _series(rows, x_key, levels[x_key], others), levels[x_key], _label(", ".join(others), 70))
        axes.set_xlabel(_label(x_key))
    notes = {
        "failed": sum(row.outcome.status != "ok" for row in rows),
        "estimated": sum(bool(row.outcome.figures.get("estimated")) for row in rows),
    }
    remarks = "".join(f"; {count} of {len(rows)} points {what}" for what, count in notes.items() if count)
    axes.set_title(_label(title, 70) + remarks, loc="left", fontsize=11)
    return with_fonts(figure)


def _levels(rows: Sequence[Row], key: str) -> dict[str, Any]:
    """A key's distinct values, by their text. Numbers are sorted, and other values keep their order."""
    levels: dict[str, Any] = {shown(row.values.get(key)): row.values.get(key) for row in rows}
    return dict(sorted(levels.items(), key=lambda level: level[1])) if _numeric(levels) else levels


def _numeric(levels: dict[str, Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 1e300 for value in levels.values())


def _series(rows: Sequence[Row], x_key: str, x_levels: dict[str, Any], others: list[str]) -> Series:
    """Groups the rows by their values of the `others` keys. Each group is in the order of the x axis."""
    groups: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        groups[", ".join(shown(row.values.get(key)) for key in others)][shown(row.values.get(x_key))] = row
    return {name: [group[level] for level in x_levels] for name, group in groups.items()}


def _time(row: Row) -> float:
    return row.outcome.figures["time_us"] if row.outcome.status == "ok" else np.nan


def _label(text: str, limit: int = _MAX_LABEL_CHARACTERS) -> str:
    line = one_line(text)
    return (line if len(line) <= limit else f"...{line[3 - limit :]}").replace("$", r"\$")


def _ticks(axis: Any, places: Sequence[float], labels: Sequence[str]) -> None:
    step = -(-len(labels) // _MAX_TICKS)
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 70
    style = {"rotation": 40, "ha": "right"} if crowded else {}
    axis.set_ticks(places[::step], [_label(label) for label in labels[::step]], **style)


def _mark_failed(axes: Axes, xs: Any) -> None:
    axes.plot(xs, [0.02] * len(xs), "rx", transform=axes.get_xaxis_transform())


def _needs_log_scale(values: Any) -> bool:
    return bool(0 < np.nanmin(values) <= np.nanmax(values) / _LOG_RANGE)


def _lines(axes: Axes, series: Series, x_levels: dict[str, Any], series_title: str) -> None:
    numeric = _numeric(x_levels)
    xs = np.array(list(x_levels.values()) if numeric else range(len(x_levels)), float)
    times = np.array([[_time(row) for row in rows] for rows in series.values()])
    lines = axes.plot(xs, times.T, "o-" if numeric else "o:")
    if log_x := _needs_log_scale(xs):
        axes.set_xscale("log", base=2)
    spaced = np.log(xs) if log_x else xs
    if not numeric or (np.diff(spaced) > 0.05 * np.ptp(spaced)).all():  # otherwise the labels would overlap
        _ticks(axes.xaxis, list(xs), list(x_levels))
    _mark_failed(axes, xs[np.isnan(times).any(axis=0)])
    axes.update_datalim([(x, 0) for x in xs], updatey=False)
    if series_title:
        axes.legend(lines, map(_label, series), title=series_title)
    if _needs_log_scale(times):
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.08 * np.nanmax(times) or 1)
    axes.set_ylabel(_TIME)
    axes.grid(alpha=0.3)


def _bars(axes: Axes, rows: Sequence[Row]) -> None:
    numbers, times = np.arange(1, len(rows) + 1), np.array([_time(row) for row in rows])
    axes.vlines(numbers, 0, times, linewidth=float(np.clip(400 / len(rows), 0.5, 20)))
    _mark_failed(axes, numbers[np.isnan(times)])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="row of the table", ylabel=_TIME, xlim=(0.4, len(rows) + 0.6), ylim=(0, None))


def _heat_map(axes: Axes, series: Series, x_levels: dict[str, Any], series_title: str) -> None:
    cells = list(series.values())
    times = np.array([[_time(row) for row in rows] for rows in cells])
    norm, tick_format = (LogNorm(), LogFormatter()) if _needs_log_scale(times) else (Normalize(), None)
    image = axes.imshow(times, norm=norm, cmap="viridis", origin="lower", aspect="auto", interpolation="nearest")
    axes.figure.colorbar(image, label=_TIME, format=tick_format)
    _ticks(axes.xaxis, range(len(x_levels)), list(x_levels))
    _ticks(axes.yaxis, range(len(series)), list(series))
    axes.set_ylabel(series_title)
    if times.size <= _MAX_LABELLED_CELLS and len(x_levels) <= 16:
        for (y, x), time in np.ndenumerate(times):
            text = cells[y][x].outcome.status if np.isnan(time) else f"{time:,.{0 if time >= 1000 else 1}f}"
            colour = "red" if np.isnan(time) else "white" if norm(time) < 0.55 else "black"
            axes.text(x, y, text, color=colour, ha="center", va="center", fontsize=9)
