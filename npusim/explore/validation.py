"""Predicted against measured, for each published row and in sum. docs/accuracy.md lists the report's keys."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

from npusim.explore.points import Published, all_series
from npusim.explore.prediction import Predictor
from npusim.run.evidence import timings
from npusim.targets import DEFAULT_FAMILY, FAMILIES
from npusim.version import __version__

FORMAT = 1

Entry = dict[str, Any]


def _set_of(point: Entry) -> str:
    """The headline figure that a row counts towards. Each family's rows are apart, since it has its own constants."""
    long_us = FAMILIES[point["family"]].long_us
    length = f"{'above' if point['measured_us'] > long_us else 'up to'} {long_us} us"
    if point["on_gpu"]:
        kind = "related kernel" if point["schedule"] == "related" else "check"
        return "Hopper, fit" if point["use"] == "fit" else f"Hopper, {kind}, {length}"
    family = "" if point["family"] == DEFAULT_FAMILY.name else f"{point['family']}, "
    if point["schedule"] == "related":
        return family + ("fit, related kernel" if point["use"] == "fit" else f"related kernel, {length}")
    return family + ("check, fit shapes timed again" if point["repeats_fit_rows"] else f"{point['use']}, same schedule")


def validate(
    rows: Sequence[Published],
    exact: bool = False,
    progress: Callable[[str, float | None], None] = lambda doing, share: None,
) -> Entry:
    """The report, as plain data. Errors are in percent of the measured time, and in points of a ratio."""
    predict, points = Predictor(), []
    too_long: dict[str, list[str]] = defaultdict(list)
    for i, each in enumerate(rows):
        progress("simulating", i / len(rows))
        if each.row.long and not exact and not all(other.row.long for other in rows):
            too_long[each.series.group].append(each.row.id)
            continue
        points.append(_compared(each, predict, exact))
    in_order = sorted(
        points, key=lambda point: ([*FAMILIES].index(point["family"]), point["use"] != "fit", _set_of(point))
    )
    sets = {name: list(chosen) for name, chosen in groupby(in_order, _set_of)}
    same = [point for point in points if point["schedule"] == "same"]
    ratio_errors = [abs(ratio["error_points"]) for point in same for ratio in point["ratios"].values()]
    groups = {each.series.group for each in rows}
    return {
        "format": FORMAT,
        "npusim_version": __version__,
        "sets": [{"set": name, **_errors(chosen)} for name, chosen in sets.items()],
        "groups": [
            {"set": name, "group": group, **_errors(members)}
            for name, chosen in sets.items()
            for group, members in _by("group", chosen).items()
        ],
        "ratios": {
            "count": len(ratio_errors),
            "mean_error_points": fmean(ratio_errors) if ratio_errors else None,
            "worst_error_points": max(ratio_errors, default=None),
        },
        "pairs": [_ranked(name, *pair) for name, pair in _by("pair", points).items() if name and len(pair) == 2],
        "points": points,
        "left_out": [
            {"group": series.group, **left.model_dump()}
            for series in all_series()
            for left in series.left_out
            if series.group in groups or len(rows) == sum(len(each.points) for each in all_series())
        ]
        + [{"group": group, "reason": "Long; --exact runs them", "ids": ids} for group, ids in too_long.items()],
    }


def _compared(each: Published, predict: Predictor, exact: bool) -> Entry:
    row, ours = each.row, predict(each.point(exact).runs)
    error_percent = 100 * (ours.time_us / row.time_us - 1)
    # What leaving the row's group out of the fit changes is known from the fit's slopes.
    shift = sum(known.error_percent - known.preset_error_percent for known in timings() if known.id == row.id)
    return {
        "id": row.id,
        **each.series.model_dump(exclude={"hardware", "kernel", "points", "left_out"}),
        "family": each.series.family,
        "on_gpu": each.series.on_gpu,
        "measured_us": row.time_us,
        "predicted_us": ours.time_us,
        "error_percent": error_percent,
        "held_out_error_percent": error_percent + shift,
        "extrapolated": bool(row.shorter or row.rounds) and not exact,
        "per_repeat": row.per_repeat,
        "ratios": {
            name: {
                "measured": theirs,
                "predicted": ours.ratios[name],
                "error_points": 100 * (ours.ratios[name] - theirs),
            }
            for name, theirs in row.ratios.items()
        },
        "pass_bytes": row.pass_bytes,
        "pair": row.pair,
        "config": each.source(),
    }


def _by(key: str, points: Iterable[Entry]) -> dict[str, list[Entry]]:
    sorted_out = defaultdict(list)
    for point in points:
        sorted_out[point[key]].append(point)
    return sorted_out


def _errors(points: Sequence[Entry]) -> Entry:
    errors = [point["error_percent"] for point in points]
    return {
        "rows": len(errors),
        "mean_error_percent": fmean(map(abs, errors)),
        "held_out_error_percent": fmean(abs(point["held_out_error_percent"]) for point in points),
        "bias_percent": fmean(errors),
        "worst_error_percent": max(errors, key=abs),
    }


def _ranked(name: str, before: Entry, after: Entry) -> Entry:
    measured, predicted = (after[key] / before[key] for key in ("measured_us", "predicted_us"))
    return {
        "pair": name,
        "ids": [before["id"], after["id"]],
        "measured_ratio": measured,
        "predicted_ratio": predicted,
        "ranked_as_measured": (measured - 1) * (predicted - 1) > 0,
    }
