"""The rows of a sweep, and results.csv."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from npusim.explore.workers import Outcome, Plain
from npusim.report.text import spreadsheet_text

_BEFORE_RATIOS = ("status", "time_us", "cycles", "estimated", "tflops", "peak_fraction", "tasks", "tile_instructions")
_AFTER_RATIOS = ("hbm_read_bytes", "hbm_write_bytes", "l2_hit_ratio", "numerics_passed", "validation", "reason")


class Row(NamedTuple):
    values: Plain  # the value of each varied key
    outcome: Outcome


def varied_keys(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row.values))


def shown(value: Any) -> str:
    """Formats a value as it would be written in a config."""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_csv(rows: Sequence[Row], ratios: Sequence[str]) -> bytes:
    """`ratios` names the columns that depend on the chip family."""

    def cell(value: Any) -> str:
        return shown(value) if isinstance(value, int | float) else spreadsheet_text(shown(value))

    keys, text = varied_keys(rows), io.StringIO()
    headings = [*_BEFORE_RATIOS, *ratios, *_AFTER_RATIOS]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(cell, [*keys, *headings]))
    for values, (status, reason, figures) in rows:
        columns = figures | {"status": status, "reason": " ".join(reason.split())}
        writer.writerow(map(cell, [*map(values.get, keys), *map(columns.get, headings)]))
    return text.getvalue().encode()
