"""How far a run's time can be trusted: the errors on the published timings that are nearest to it.

evidence.json holds those errors. benchmarks/published_errors.py writes it, and a test keeps it up to date.
"""

import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from npusim.run import bundled
from npusim.run.chips import changes
from npusim.run.config import Config
from npusim.targets import FAMILIES, target_of

FILE = Path(__file__).with_suffix(".json")
UNTIMED = "not compared with silicon"
_WHOLE_CHIP_SHARE = 0.8  # of the core groups
_MAX_DECODE_TOKENS = 4

Summary = dict[str, Any]


class Case(NamedTuple):
    """What decides whether two runs have similar errors."""

    family: str
    kernel: str
    style: str
    extension: str  # the kernel's own sentence, where its schedule goes beyond upstream's
    whole_chip: bool
    long: bool


class Timing(NamedTuple):
    """A published row. If constants were fitted to it, its error is that with its group left out of the fit."""

    id: str
    group: str
    same_schedule: bool
    case: Case
    error_percent: float
    preset_error_percent: float  # with the constants as they are shipped


@cache
def timings() -> list[Timing]:
    rows = json.loads(FILE.read_text(encoding="utf-8"))
    return [Timing(row_id, group, same, Case(*case), *errors) for row_id, group, same, case, *errors in rows]


def case_of(config: Config, own: str, summary: Summary, time_us: float) -> Case:
    """`own` is what the kernel's method `validation` says."""
    kernel: Any = config.only_kernel
    chip, target = config.hardware, target_of(config.hardware)
    cores = summary["cores"] or {}
    groups = max(len(cores.get(kind.kind, {}).get("total", ())) / kind.per_group for kind in target.compute)
    whole_chip = min(groups, summary["tasks"] or groups) >= _WHOLE_CHIP_SHARE * target.groups
    style = getattr(getattr(kernel, "schedule", None), "style", "")
    return Case(chip.family, _name(kernel), style, "" if own == UNTIMED else own, whole_chip, time_us > target.long_us)


def _name(kernel: Any) -> str:
    match kernel.type:
        case "flash_attention":
            return f"flash_attention, {'decode' if max(kernel.q_lens) <= _MAX_DECODE_TOKENS else 'prefill'}"
        case "matmul":
            return f"matmul, {'16-bit' if kernel.dtype in ('fp16', 'bf16') else kernel.dtype}"
    return str(kernel.type).removeprefix(f"{bundled.EXAMPLES}{os.sep}")


def nearest(case: Case) -> list[Timing]:
    """Of the rows of this kernel and style, those of the same regime are preferred, and then of the same schedule."""
    rows = [row for row in timings() if row.case[:3] == case[:3] and case.extension in ("", row.case.extension)]
    for matches in (
        lambda row: row.case.whole_chip == case.whole_chip,
        lambda row: row.case.long == case.long,
        lambda row: row.same_schedule,
    ):
        rows = list(filter(matches, rows)) or rows
    return rows


def evidence_of(config: Config, own: str, summary: Summary) -> Summary:
    """The summary's keys `evidence` and `validation`."""
    case = case_of(config, own, summary, summary["time_us"] or 0)
    rows = nearest(case)
    sentence = _sentence(case, rows) if rows else case.extension or UNTIMED
    if rows and case.extension:
        sentence += case.extension.removeprefix(UNTIMED)
    if rows and changes(config.hardware):
        rows, sentence = [], f"{UNTIMED} on this modified chip (on a preset, {sentence})"
    evidence = {
        "level": "none" if not rows else "same_schedule" if rows[0].same_schedule else "related",
        "groups": _groups(rows),
        "rows": len(rows),
        "mean_error_percent": round(mean_error_percent(rows), 1) if rows else None,
    }
    return {"validation": sentence, "evidence": evidence}


def mean_error_percent(rows: Sequence[Timing]) -> float:
    return fmean(abs(row.error_percent) for row in rows)


def _groups(rows: Sequence[Timing]) -> list[str]:
    return sorted({row.group for row in rows})


def _sentence(case: Case, rows: Sequence[Timing]) -> str:
    level = "same schedule" if rows[0].same_schedule else "related kernel"
    timed, worst = rows[0].case, max(abs(row.error_percent) for row in rows)
    length = f"{'above' if timed.long else 'up to'} {FAMILIES[case.family].long_us} us"
    regime = f"{'the whole chip' if timed.whole_chip else 'few cores'}, {length}"
    unlike = "" if (timed.whole_chip, timed.long) == (case.whole_chip, case.long) else ", unlike this run"
    count = f"{len(rows)} published timing{'s' * (len(rows) > 1)}"
    errors = f"{mean_error_percent(rows):.0f}% off" + f" on average and {worst:.0f}% at worst" * (len(rows) > 1)
    return f"{level}: {errors}, in {count} ({regime}{unlike})"
