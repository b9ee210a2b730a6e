"""What differs between two runs, or between a run and a profile of real silicon."""

import json
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from npusim.errors import ConfigError
from npusim.explore.profiles import Profile
from npusim.report.sections import Section
from npusim.targets import cause

# A run's summary, or as much of one as a profile gives.
Side = dict[str, Any]


def read_profile(path: Path, operator: str | None, shape: str | None) -> Side:
    """The median of the launches of one operator, given by name or type, with one shape."""
    profile = Profile(path)
    if operator is None and (count := len(profile.operators())) > 1:
        problem = f"has {count} operators; choose one with --op: {profile.listed_operators()}"
        raise ConfigError(problem, place=str(path))
    launches = profile.launches if operator is None else profile.of_operator(operator, "--op")
    timing = profile.timing(profile.of_shapes(profile.whole(launches), [] if shape is None else [shape]))
    if unused := profile.unused_columns():
        profile.warnings.append(f"These columns of {path} are not used: {', '.join(unused)}.")
    return timing._asdict() | {"warnings": profile.warnings}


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
        elif prefix + name == "kernels":
            flat |= _keys({kernel["name"]: kernel for kernel in value}, "kernels.")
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
    if a_us is None or b_us is None:
        sentences = [f"{letter} takes {us:,.2f} us." for letter, us in (("A", a_us), ("B", b_us)) if us is not None]
    else:
        change = f" ({b_us / a_us - 1:+z.1%})" if a_us else ""
        sentences = [f"A takes {a_us:,.2f} us and B {b_us:,.2f} us{change}."]
    for letter, side, other in (("A", a, b), ("B", b, a)):
        if side.get("estimated"):
            sentences.append(
                f"{letter}'s time is an estimate{', as is its critical path' * bool(side['critical_path'])}."
            )
        if side["time_us"] is None:
            sentences.append(f"{letter} has pipe ratios only. Its time is in OpBasicInfo.csv, which is not beside it.")
        elif "config" not in side:  # a profile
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
