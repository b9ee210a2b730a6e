"""A sweep's times: a heat map over two keys, lines along one, or else a bar for each point."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from npusim.explore.sweep import Row, shown, varied_keys
from npusim.report.text import printable

_MOST_LINES, _MOST_TICKS, _MOST_LABELLED_CELLS, _LABEL_CHARACTERS = 10, 24, 200, 40
_LOG_RANGE = 30  # the ratio of largest to smallest from which an axis is logarithmic
_TIME = "time (µs)"


def plot(rows: Sequence[Row], title: str) -> Figure:
    figure = Figure((9, 5.5), dpi=110, layout="constrained")
    axes = figure.subplots()
    levels = {key: _levels(rows, key) for key in varied_keys(rows)}
    keys = [key for key in levels if len(levels[key]) > 1] or list(levels)[:1]
    sizes = [len(levels[key]) for key in keys]
    is_grid = len({tuple(shown(row.values.get(key)) for key in keys) for row in rows}) == len(rows) == np.prod(sizes)
    if not keys or not is_grid or any(isinstance(value, list) for key in keys for value in levels[key].values()):
        _bars(axes, rows)
    elif len(keys) == 2 or (len(keys) > 2 and len(rows) / max(sizes) > _MOST_LINES):
        _heat_map(figure, axes, rows, *_split(keys, levels))
    else:
        _lines(axes, rows, *_split(keys, levels))
    notes = {
        "failed": sum(row.outcome.status != "ok" for row in rows),
        "estimated": sum(bool(row.outcome.figures.get("estimated")) for row in rows),
    }
    remarks = "".join(f"; {count} of {len(rows)} points {what}" for what, count in notes.items() if count)
    axes.set_title(_label(title, 70) + remarks, loc="left", fontsize=11)
    return figure


def _levels(rows: Sequence[Row], key: str) -> dict[str, Any]:
    """A key's values by their text: numbers in rising order, others as they came."""
    levels: dict[str, Any] = {shown(row.values.get(key)): row.values.get(key) for row in rows}
    return dict(sorted(levels.items(), key=lambda level: level[1])) if _numeric(levels) else levels


def _numeric(levels: dict[str, Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 1e300 for value in levels.values())


def _split(keys: list[str], levels: dict[str, dict[str, Any]]) -> tuple[str, dict[str, Any], list[str]]:
    """The key with the most values goes along x. Returns it, its levels, and the other keys."""
    along = max(keys, key=lambda key: len(levels[key]))
    return along, levels[along], [key for key in keys if key != along]


def _series(rows: Sequence[Row], along: str, others: list[str]) -> dict[str, dict[str, Row]]:
    series: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        series[", ".join(shown(row.values.get(key)) for key in others)][shown(row.values.get(along))] = row
    return series


def _time(row: Row) -> float:
    return row.outcome.figures["time_us"] if row.outcome.status == "ok" else np.nan


def _label(text: str, most: int = _LABEL_CHARACTERS) -> str:
    line = printable(text).replace("\n", r"\n")
    return (line if len(line) <= most else f"...{line[3 - most :]}").replace("$", r"\$")


def _ticks(axis: Any, places: Sequence[float], labels: Sequence[str], **style: Any) -> None:
    step = -(-len(labels) // _MOST_TICKS)
    axis.set_ticks(places[::step], [_label(label) for label in labels[::step]], **style)


def _slant(labels: Sequence[str]) -> dict[str, Any]:
    return {"rotation": 40, "ha": "right"} if len(labels) * max(map(len, labels)) > 70 else {}


def _lines(axes: Axes, rows: Sequence[Row], along: str, levels: dict[str, Any], others: list[str]) -> None:
    numeric = _numeric(levels)
    xs = [float(x) for x in (levels.values() if numeric else range(len(levels)))]
    series = _series(rows, along, others)
    lines = [
        axes.plot(xs, [_time(line[level]) for level in levels], "o-" if numeric else "o:")[0]
        for line in series.values()
    ]
    spaced = np.array(xs)
    if numeric and 0 < xs[0] <= xs[-1] / _LOG_RANGE:
        axes.set_xscale("log", base=2)
        spaced = np.log(xs)
    if not numeric or (np.diff(spaced) > 0.05 * np.ptp(spaced)).all():  # or their labels would collide
        _ticks(axes.xaxis, xs, list(levels), **_slant(list(levels)))
    failed = [x for x, level in zip(xs, levels, strict=True) if any(np.isnan(_time(s[level])) for s in series.values())]
    axes.plot(failed, [0.02] * len(failed), "rx", transform=axes.get_xaxis_transform())
    axes.update_datalim([(x, 0) for x in xs], updatey=False)
    if others:
        axes.legend(lines, map(_label, series), title=_label(", ".join(others), 70))
    axes.set_xlabel(_label(along))
    _time_axis(axes, rows)


def _bars(axes: Axes, rows: Sequence[Row]) -> None:
    numbers, times = np.arange(1, len(rows) + 1), np.array([_time(row) for row in rows])
    axes.vlines(numbers, 0, times, linewidth=float(np.clip(400 / len(rows), 0.5, 20)))
    failed = numbers[np.isnan(times)]
    axes.plot(failed, [0.02] * len(failed), "rx", transform=axes.get_xaxis_transform())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="row of the table", ylabel=_TIME, xlim=(0.4, len(rows) + 0.6), ylim=(0, None))


def _wide_range(rows: Sequence[Row]) -> bool:
    times = [_time(row) for row in rows]
    return bool(0 < np.nanmin(times) <= np.nanmax(times) / _LOG_RANGE)


def _time_axis(axes: Axes, rows: Sequence[Row]) -> None:
    if _wide_range(rows):
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.08 * np.nanmax([_time(row) for row in rows]) or 1)
    axes.set_ylabel(_TIME)
    axes.grid(alpha=0.3)


def _heat_map(
    figure: Figure, axes: Axes, rows: Sequence[Row], along: str, levels: dict[str, Any], others: list[str]
) -> None:
    series = _series(rows, along, others)
    cells = [[line[level] for level in levels] for line in series.values()]
    norm = LogNorm() if _wide_range(rows) else Normalize()
    times = [[_time(row) for row in line] for line in cells]
    image = axes.imshow(times, norm=norm, cmap="viridis", origin="lower", aspect="auto", interpolation="nearest")
    figure.colorbar(image, label=_TIME, format=LogFormatter() if _wide_range(rows) else None)
    _ticks(axes.xaxis, range(len(levels)), list(levels), **_slant(list(levels)))
    _ticks(axes.yaxis, range(len(series)), list(series))
    axes.set(xlabel=_label(along), ylabel=_label(", ".join(others), 70))
    if len(rows) <= _MOST_LABELLED_CELLS and len(levels) <= 16:
        for y, line in enumerate(cells):
            for x, row in enumerate(line):
                ok, time = row.outcome.status == "ok", _time(row)
                text = f"{time:,.{0 if time >= 1000 else 1}f}" if ok else row.outcome.status
                colour = "red" if not ok else "white" if norm(time) < 0.55 else "black"
                axes.text(x, y, text, color=colour, ha="center", va="center", fontsize=9)
