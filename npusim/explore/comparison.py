"""What differs between two runs, or between a run and a profile of real silicon."""

import json
import reprlib
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

from npusim.errors import ConfigError, choices
from npusim.explore.csv_reader import Record, Sheet
from npusim.report.sections import Section
from npusim.targets import cause
from npusim.targets.ascend_a2.target import RATIOS

_DURATION = "task_duration_us"
_NAMES_SHOWN = 30

# A run's summary, or as much of one as a profile gives.
Side = dict[str, Any]


def read_profile(path: Path, operator: str | None) -> Side:
    """The median of one operator's launches in an op_summary.csv. `operator` is an Op Name or an OP Type."""
    sheet = Sheet(path, (_DURATION, "time_us"), lambda column: column.endswith(("_us", "_ratio")))
    duration = _DURATION if _DURATION in sheet.columns else "time_us"
    records = _launches(sheet.records, path, operator)
    for record in records:
        if duration not in record.cells or record.cells[duration].endswith("%") or sheet.number(record, duration) <= 0:
            raise record.error(duration, "must be a time in microseconds, above 0")
        if record.cells.get("input_shapes") != records[0].cells.get("input_shapes"):
            raise record.error("input_shapes", f"differs from {records[0].place}; keep the rows of one shape")
    ratios = {}
    for name in RATIOS:
        given = [(record, sheet.number(record, name)) for record in records if name in record.cells]
        for record, ratio in given:
            if not 0 <= ratio <= 1:
                raise record.error(name, "must be 0 to 1, or have a percent sign")
        if given:
            ratios[name] = median(ratio for _, ratio in given)
    time_us = median(sheet.number(record, duration) for record in records)
    return {"time_us": time_us, "ratios": ratios, "launches": len(records)}


def _launches(records: list[Record], path: Path, operator: str | None) -> list[Record]:
    if not records:
        raise ConfigError("has no rows below its header", place=str(path))
    names = list(dict.fromkeys(record.cells.get("op_name", "") for record in records))
    if operator is None:
        if len(names) > 1:
            problem = f"has {len(names)} operators; choose one with --op: {', '.join(names[:_NAMES_SHOWN])}"
            raise ConfigError(problem, place=str(path))
        return records
    for column in ("op_name", "op_type"):
        if chosen := [record for record in records if record.cells.get(column) == operator]:
            return chosen
    if not any(names):
        raise ConfigError(f"{path} names no operators; leave this option out", value=operator, place="--op")
    problem = f"{path} has no such Op Name or OP Type; {choices(operator, names[:_NAMES_SHOWN])}"
    raise ConfigError(problem, value=operator, place="--op")


def compare(a: Side, b: Side) -> dict[str, Any]:
    """Pairs of A's and B's values. `config` and `us_by_cause` are null unless both sides have them."""
    config = causes = None
    if "config" in a and "config" in b:
        config = _pairs(_keys(a["config"]), _keys(b["config"]), None)
        config = {key: pair for key, pair in config.items() if pair[0] != pair[1]}
    if a.get("critical_path") and b.get("critical_path"):
        causes = _pairs(_us_by_cause(a), _us_by_cause(b), 0.0)
        causes = dict(sorted(causes.items(), key=lambda item: -abs(item[1][1] - item[1][0])))
    ratios = _pairs(a["ratios"], b["ratios"], None)
    return {"time_us": [a["time_us"], b["time_us"]], "config": config, "us_by_cause": causes, "ratios": ratios}


def _pairs(a: Mapping[str, Any], b: Mapping[str, Any], absent: Any) -> dict[str, list[Any]]:
    return {key: [a.get(key, absent), b.get(key, absent)] for key in {**a, **b}}


def _keys(section: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key, without the switches that cannot change a time."""
    flat: dict[str, Any] = {}
    for name, value in section.items():
        if isinstance(value, Mapping):
            flat |= _keys(value, f"{prefix}{name}.")
        elif not prefix.startswith("simulation.") or name in ("l2", "estimate"):
            flat[prefix + name] = value
    return flat


def _us_by_cause(summary: Side) -> dict[str, float]:
    clock_mhz = summary["config"]["hardware"]["clock_mhz"]
    return {key: cycles / clock_mhz for key, cycles in summary["critical_path"]["cycles_by_cause"].items()}


def sections(a: Side, b: Side) -> list[Section]:
    comparison = compare(a, b)
    found = [Section("Time", _sentences(a, b, comparison))]
    if comparison["config"]:
        rows = [[key, *map(_shown, pair)] for key, pair in comparison["config"].items()]
        found.append(Section("Config keys that differ", (), ("Key", "A", "B"), "<<<", rows))
    if comparison["us_by_cause"]:
        named = {cause(key).name: pair for key, pair in comparison["us_by_cause"].items()}
        rows = [
            [name, f"{a_us:,.2f}", f"{b_us:,.2f}", f"{b_us - a_us:+z,.2f}"]
            for name, (a_us, b_us) in (named | {"total": comparison["time_us"]}).items()
        ]
        found.append(Section("Critical path by cause", (), ("us", "A", "B", "Change"), "<>>>", rows))
    ratios = [
        [name, *("not given" if ratio is None else float(ratio) for ratio in pair)]
        for name, pair in comparison["ratios"].items()
        if any(pair)
    ]
    return [*found, Section("Pipes busy", (), ("Ratio", "A", "B"), "<<<", ratios)]


def _sentences(a: Side, b: Side, comparison: dict[str, Any]) -> list[str]:
    a_us, b_us = comparison["time_us"]
    change = f" ({b_us / a_us - 1:+z.1%})" if a_us else ""
    sentences = [f"A takes {a_us:,.2f} us and B {b_us:,.2f} us{change}."]
    for letter, side, other in (("A", a, b), ("B", b, a)):
        if side.get("estimated"):
            sentences.append(f"{letter}'s time is an estimate.")
        if "launches" in side:
            launches = f"the median of {side['launches']} launches" if side["launches"] > 1 else "one launch"
            sentences.append(f"{letter} is {launches} in a profile.")
            if "config" in other:
                sentences.append(f"The simulated time is off by {other['time_us'] / side['time_us'] - 1:+z.1%}.")
        elif "config" in other and not side["critical_path"]:
            sentences.append(f"{letter} has no critical path, because its whole chip was not traced.")
    changes = {key: after - before for key, (before, after) in (comparison["us_by_cause"] or {}).items()}
    for verb, sign in (("grows", 1), ("shrinks", -1)):
        if key := next((key for key, us in changes.items() if sign * us >= 0.005), None):
            name = cause(key).in_a_sentence
            sentences.append(f"What {verb} most on the critical path is {name}: {changes[key]:+,.2f} us.")
    if comparison["config"] == {}:
        sentences.append("The configs are the same.")
    return sentences


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return reprlib.repr(value)
    return "not set" if value is None else value if isinstance(value, str) else json.dumps(value)
