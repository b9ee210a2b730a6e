"""Predicted against measured, for each published row and in sum. docs/accuracy.md lists the report's keys."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from npusim.explore.points import Published, all_series
from npusim.explore.prediction import Predictor
from npusim.version import __version__

FORMAT = 1
LONG_US = 100  # below this, a vendor's operator is mostly its own fixed cost
GPU_LONG_US = 50

Entry = dict[str, Any]

# The rows that each headline figure covers.
_SETS: dict[str, Callable[[Entry], bool]] = {
    "fit, same schedule": lambda point: point["use"] == "fit",
    "check, same schedule": lambda point: (
        (point["use"], point["schedule"]) == ("check", "same") and not point["repeats_fit_rows"]
    ),
    "check, fit shapes timed again": lambda point: bool(point["repeats_fit_rows"]),
    f"related kernel, above {LONG_US} us": lambda point: (
        point["schedule"] == "related" and point["measured_us"] > LONG_US
    ),
    f"related kernel, up to {LONG_US} us": lambda point: (
        point["schedule"] == "related" and point["measured_us"] <= LONG_US
    ),
}
# The GPU's rows are summed apart, since other constants stand behind them.
_GPU_SETS: dict[str, Callable[[Entry], bool]] = {
    "Hopper, fit": lambda point: point["use"] == "fit",
    f"Hopper, check, above {GPU_LONG_US} us": lambda point: (
        point["use"] == "check" and point["measured_us"] > GPU_LONG_US
    ),
    f"Hopper, check, up to {GPU_LONG_US} us": lambda point: (
        point["use"] == "check" and point["measured_us"] <= GPU_LONG_US
    ),
}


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
    sets = {
        name: chosen
        for on_gpu, family in ((False, _SETS), (True, _GPU_SETS))
        for name, belongs in family.items()
        if (chosen := [point for point in points if point["on_gpu"] == on_gpu and belongs(point)])
    }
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
    return {
        "id": row.id,
        **each.series.model_dump(exclude={"hardware", "kernel", "points", "left_out"}),
        "on_gpu": each.series.on_gpu,
        "measured_us": row.time_us,
        "predicted_us": ours.time_us,
        "error_percent": 100 * (ours.time_us / row.time_us - 1),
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
