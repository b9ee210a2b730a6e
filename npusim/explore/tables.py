"""Formats a validation report for a terminal."""

from collections.abc import Iterator

from npusim.explore.validation import Entry
from npusim.report.text import columns


def _us(time_us: float) -> str:
    return f"{time_us:.0f}" if time_us >= 1000 else f"{time_us:#.4g}"


def _point_row(point: Entry) -> list[str]:
    ratios = (
        f"{name[4:].removesuffix('_ratio')} {100 * ratio['predicted']:.0f}/{100 * ratio['measured']:.0f}"
        for name, ratio in point["ratios"].items()
    )
    predicted = _us(point["predicted_us"]) + ("*" if point["extrapolated"] else "")
    times = _us(point["measured_us"]), predicted, f"{point['error_percent']:+.1f}%"
    return [point["id"], point["use"], point["schedule"], *times, ", ".join(ratios)]


def _pair_row(pair: Entry) -> list[str]:
    ranked = "as measured" if pair["ranked_as_measured"] else "WRONGLY"
    return [pair["pair"], f"{pair['measured_ratio']:.3f}", f"{pair['predicted_ratio']:.3f}", ranked]


def _error_rows(report: Entry) -> Iterator[list[str]]:
    def cells(name: str, errors: Entry) -> list[str]:
        signed = (f"{errors[key]:+.1f}%" for key in ("bias_percent", "worst_error_percent"))
        means = (f"{errors[key]:.1f}%" for key in ("held_out_error_percent", "mean_error_percent"))
        return [name, str(errors["rows"]), *means, *signed]

    for row_set in report["sets"]:
        yield cells(row_set["set"], row_set)
        yield from (cells(f"  {each['group']}", each) for each in report["groups"] if each["set"] == row_set["set"])


def blocks(report: Entry) -> Iterator[str]:
    """Yields the report's tables and notes, in the order in which they are printed."""
    heading = ["Row", "Use", "Schedule", "Measured us", "Predicted us", "Error", "Pipes busy, %: predicted/measured"]
    yield columns("<<<>>><", heading, *map(_point_row, report["points"]))
    if any(point["extrapolated"] for point in report["points"]):
        yield "* Extrapolated from shorter runs; --exact simulates the full size."
    if left := [[each["group"], str(len(each["ids"])), each["reason"]] for each in report["left_out"]]:
        yield columns("<><", ["Left out", "Rows", "Reason"], *left)
    heading = ["Error in time", "Rows", "Held out", "Mean absolute", "Bias", "Worst"]
    yield columns("<>>>>>", heading, *_error_rows(report))
    yield "Held out: the mean absolute error when each row's group is left out of the fit."
    if (ratios := report["ratios"])["count"]:
        yield (
            f"Pipe ratios, same schedule: {ratios['count']} are off by {ratios['mean_error_points']:.1f} points "
            f"on average, and {ratios['worst_error_points']:.1f} at worst"
        )
    if pairs := [_pair_row(pair) for pair in report["pairs"]]:
        yield columns("<>><", ["Tuning pair, after / before", "Measured", "Predicted", "Ranked"], *pairs)
