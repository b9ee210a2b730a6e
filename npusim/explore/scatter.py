"""A validation report as a picture: predicted against measured, and each group's errors."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from npusim.explore.validation import Entry

_LOOKS: dict[tuple[str, str], Entry] = {
    ("check", "related"): {"label": "related kernel", "marker": "x", "color": "#8A8A8A", "linewidths": 1},
    ("fit", "related"): {"label": "related kernel, fitted", "marker": "+", "color": "#0072B2", "linewidths": 1},
    ("fit", "same"): {"label": "same schedule, fitted", "marker": "o", "color": "#0072B2", "linewidths": 0},
    ("check", "same"): {"label": "same schedule, not fitted", "marker": "^", "color": "#D55E00", "linewidths": 0},
}
_BAND_PERCENT = 10
_WIDEST_PERCENT = 70  # an error beyond this is drawn at the edge, with its value


def plot(report: Entry) -> Figure:
    points = report["points"]
    figure = Figure((13, max(6.4, 0.21 * len({point["group"] for point in points}))), dpi=110, layout="constrained")
    times, errors = figure.subplots(1, 2)
    in_order = sorted(points, key=lambda point: (point["schedule"] != "same", point["use"] != "fit"))
    groups = list(dict.fromkeys(point["group"] for point in in_order))
    for kind, look in _LOOKS.items():
        if chosen := [point for point in points if (point["use"], point["schedule"]) == kind]:
            times.scatter(*([point[key] for point in chosen] for key in ("measured_us", "predicted_us")), 26, **look)
            clipped = [max(-_WIDEST_PERCENT, min(point["error_percent"], _WIDEST_PERCENT)) for point in chosen]
            errors.scatter(clipped, [groups.index(point["group"]) for point in chosen], 26, alpha=0.8, **look)
    for line, group in enumerate(groups):
        if beyond := [
            e for point in points if point["group"] == group and (e := point["error_percent"]) > _WIDEST_PERCENT
        ]:
            text, at = f"{len(beyond)} up to {max(beyond):+.0f}%", (_WIDEST_PERCENT, line)
            errors.annotate(text, at, (24, 0), textcoords="offset points", ha="left", va="center")

    every_us = [point[key] for point in points for key in ("measured_us", "predicted_us")]
    ends = min(every_us) / 2, max(every_us) * 2
    times.plot(ends, ends, color="black", linewidth=0.6, zorder=0)
    times.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="Measured, us", ylabel="Predicted, us")
    times.set_title(f"{len(points)} published timings", loc="left")
    times.legend(loc="upper left", frameon=False)

    errors.axvspan(-_BAND_PERCENT, _BAND_PERCENT, color="#EEEEEE", zorder=0)
    errors.axvline(0, color="black", linewidth=0.6, zorder=0)
    errors.set_yticks(range(len(groups)), groups)
    errors.set(ylim=(len(groups) - 0.5, -0.5), xlabel="Error in time; negative: the simulator is too fast")
    errors.set_title(f"By group, with ±{_BAND_PERCENT}% shaded", loc="left")
    errors.xaxis.set_major_formatter(PercentFormatter(decimals=0))
    errors.grid(axis="y", linewidth=0.3)
    errors.set_axisbelow(True)
    return figure
