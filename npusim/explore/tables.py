"""A validation report, for a terminal. Plain columns, so that each row stays on one line."""

from collections.abc import Iterator, Sequence

from npusim.explore.validation import Entry


def _columns(alignments: str, *rows: Sequence[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(f"{cell:{a}{w}}" for cell, a, w in zip(row, alignments, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def _us(time_us: float) -> str:
    return f"{time_us:.0f}" if time_us >= 1000 else f"{time_us:#.4g}"


def _point(point: Entry) -> list[str]:
    ratios = (
        f"{name[4:].removesuffix('_ratio')} {100 * ratio['predicted']:.0f}/{100 * ratio['measured']:.0f}"
        for name, ratio in point["ratios"].items()
    )
    predicted = _us(point["predicted_us"]) + ("*" if point["extrapolated"] else " ")
    times = _us(point["measured_us"]), predicted, f"{point['error_percent']:+.1f}%"
    return [point["id"], point["use"], point["schedule"], *times, ", ".join(ratios)]


def _sums(report: Entry) -> Iterator[list[str]]:
    def cells(name: str, errors: Entry) -> list[str]:
        signed = (f"{errors[key]:+.1f}%" for key in ("bias_percent", "worst_error_percent"))
        return [name, str(errors["rows"]), f"{errors['mean_error_percent']:.1f}%", *signed]

    for whole in report["sets"]:
        yield cells(whole["set"], whole)
        yield from (cells(f"  {group['group']}", group) for group in report["groups"] if group["set"] == whole["set"])


def _blocks(report: Entry) -> Iterator[str]:
    heading = ["Row", "Use", "Schedule", "Measured us", "Predicted us ", "Error", "Pipes busy, %: predicted/measured"]
    yield _columns("<<<>>><", heading, *map(_point, report["points"]))
    if any(point["extrapolated"] for point in report["points"]):
        yield "* Extrapolated from two shorter runs; --exact runs the whole."
    if left := [[each["group"], str(len(each["ids"])), each["reason"]] for each in report["left_out"]]:
        yield _columns("<><", ["Left out", "Rows", "Reason"], *left)
    yield _columns("<>>>>", ["Error in time", "Rows", "Mean absolute", "Bias", "Worst"], *_sums(report))
    if (ratios := report["ratios"])["count"]:
        yield (
            f"Pipe ratios, same schedule: {ratios['count']} are off by {ratios['mean_error_points']:.1f} points "
            f"on average, and {ratios['worst_error_points']:.1f} at worst"
        )
    if report["pairs"]:
        pairs = (
            [pair["pair"], *(f"{pair[key]:.3f}" for key in ("measured_ratio", "predicted_ratio")), ranked]
            for pair in report["pairs"]
            for ranked in ["as measured" if pair["ranked_as_measured"] else "WRONGLY"]
        )
        yield _columns("<>><", ["Tuning pair, after / before", "Measured", "Predicted", "Ranked"], *pairs)


def as_text(report: Entry) -> str:
    return "\n\n".join(_blocks(report))
