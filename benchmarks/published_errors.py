"""Writes npusim/run/evidence.json, and prints the table of docs/accuracy.md. Run it after any change to a time.

Most of its time goes to the slopes of the fit. After a small change, --keep-slopes reuses the earlier ones.
Given names of groups, as after adding rows, it simulates only those, and keeps the slopes and all other errors.
The name of an Ascend family stands for all its groups, with new slopes.
"""

import json
import sys
from collections import defaultdict
from itertools import product

from npusim.explore.calibration import held_out_shifts
from npusim.explore.points import Point, Published, published
from npusim.explore.prediction import Predictor
from npusim.run import evidence
from npusim.run.chips import preset
from npusim.run.config import Config
from npusim.targets import FAMILIES
from npusim.targets.ascend_a2.target import AscendA2

ASCEND = [name for name, family in FAMILIES.items() if issubclass(family, AscendA2)]


def counts(each: Published) -> bool:
    """The GPU's fit has no slopes of whole runs, so its fitted rows have no held-out error."""
    return not (each.series.repeats_fit_rows or each.row.long or (each.series.on_gpu and each.series.use == "fit"))


def timing(each: Published, predict: Predictor, shift: float = 1) -> evidence.Timing:
    runs, row = each.point().runs, each.row
    attention = predict(runs[:-1] if row.pass_bytes else runs).summary
    config = Config(**each.source())
    case = evidence.case_of(config, config.kernel.validation(config.hardware), attention, row.time_us)
    errors = (round(100 * (predict(runs).time_us * factor / row.time_us - 1), 1) for factor in (shift, 1))
    return evidence.Timing(row.id, each.series.group, each.series.schedule == "same", case, *errors)


def fit_points(family: str) -> dict[str, list[Point]]:
    groups = defaultdict(list)
    for each in published():
        if each.series.use == "fit" and each.series.family == family:
            groups[each.series.group].append(each.point())
    return groups


def shifts(family: str) -> dict[str, float]:
    return held_out_shifts(
        preset(FAMILIES[family].reference_preset), fit_points(family), FAMILIES[family].fitted_ranges
    )


def table(family: str) -> list[str]:
    """A line for each kernel and style, and a column for each regime. Bold figures are of the same schedule."""
    cells = defaultdict(list)
    for row in evidence.timings():
        if row.case.family == family:
            cells[row.case.kernel, row.case.style, row.case.whole_chip, row.case.long, row.same_schedule].append(row)

    def cell(*key) -> str:
        chosen = ((rows, mark) for same, mark in ((True, "**"), (False, "")) if (rows := cells.get((*key, same))))
        return ", ".join(f"{mark}{evidence.mean_error_percent(rows):.0f}%{mark} ({len(rows)})" for rows, mark in chosen)

    lines = []
    for kernel, style in sorted({key[:2] for key in cells}, key=lambda key: (".py" in key[0], key)):
        name, _, kind = kernel.partition(":")[0].partition(", ")
        title = ", ".join(filter(None, (f"`{name}`", kind, style and f"`{style}`")))
        regimes = (cell(kernel, style, *regime) for regime in product((True, False), repeat=2))
        lines.append(f"| {' | '.join((title, *regimes))} |")
    return lines


def write(shift_by_id: dict[str, float], groups: list[str]) -> None:
    predict = Predictor()
    kept = {row.id: row for row in evidence.timings() if groups and not {row.group, row.case.family} & {*groups}}
    wanted = filter(counts, published())
    rows = [kept.get(each.row.id) or timing(each, predict, shift_by_id.get(each.row.id, 1)) for each in wanted]
    evidence.FILE.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n", encoding="utf-8")
    evidence.timings.cache_clear()


if __name__ == "__main__":
    shift_by_id = {row.id: (100 + row.error_percent) / (100 + row.preset_error_percent) for row in evidence.timings()}
    names = sys.argv[1:]
    for family in ASCEND:
        if family in names or not names:
            shift_by_id |= shifts(family)
    write(shift_by_id, [each for each in names if each != "--keep-slopes"])
    print("\n\n".join("\n".join(table(family)) for family in ASCEND))
