"""Why a run takes as long as it does, in words and tables. All of it comes from the summary."""

import fnmatch
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from npusim.analysis.limits import roofline, spreads
from npusim.report.sections import Cell, Section
from npusim.report.text import several_launches
from npusim.run import bundled
from npusim.run.chips import grades
from npusim.targets import cause, family_of_run

NO_PATH = "There is no critical path, because the whole chip was not traced. Run it with simulation.trace: true."
ESTIMATED = "The time is an estimate, and so is each figure below: they are scaled up from a few rounds of tasks."
_LIMITING_SHARE = 0.4  # of the path; below it, no one cause is named
_NOTABLE_SHARE, _UNEVEN_SHARE = 0.02, 0.1
_ROWS_SHOWN, _KEYS_SHOWN = 8, 3
_GRADES = {
    "spec": "from the vendor's spec",
    "measured": "measured",
    "fitted": "fitted to published timings",
    "guess": "only a guess",
    "changed": "your own",
}
_REASONS = {"S": "issue", "cross_core": "cross-core flag", "finished": "no work left"}
_BOUNDS = {"ub_accesses": "UB accesses", "exp_unit": "exp unit", "port_0": "port 0"}

Summary = dict[str, Any]


def explanation(summary: Summary) -> list[Section]:
    """Empty for a run that has no time to explain."""
    if not summary["cycles"]:
        return []
    launches = several_launches(summary)
    overall = [] if launches else [*_imbalance(summary), *_roofline(summary)]  # they describe one launch
    caveat = [ESTIMATED] * summary["estimated"]
    sections = [Section("Why it takes this long", [*caveat, *_limit(summary), *overall]), *_launches(summary, launches)]
    if "what_if" in summary:
        sections.append(_what_if(summary))
    if summary["critical_path"]:
        sections += [_by_cause(summary), *_by_source(summary), _idle(summary)]
    sections += _vector_functions(summary)
    if summary["estimated"]:  # it does not know each core's time
        return [sections[0], *(each._replace(title=f"{each.title} (estimated)") for each in sections[1:])]
    return [*sections, _balance(summary)]


def _us(summary: Summary, cycles: float) -> str:
    return f"{cycles / summary['config']['hardware']['clock_mhz']:,.2f}"


def _place(line: dict[str, Any]) -> str:
    return f"{'/'.join(PurePath(line['file']).parts[-2:])}:{line['line']}"


def _limit(summary: Summary) -> Iterator[str]:
    if not (path := summary["critical_path"]):
        yield NO_PATH
        return
    (first, share), *others = ((key, cycles / summary["cycles"]) for key, cycles in path["cycles_by_cause"].items())
    largest = f"{cause(first).in_a_sentence}, with {share:.0%} of the critical path."
    if share >= _LIMITING_SHARE:
        yield f"The limit is {largest} {cause(first).remedy}".strip()
    else:
        yield f"No one resource is the limit. The largest is {largest}"
    yield from _grounds(summary, first)
    if notable := [f"{cause(key).in_a_sentence} with {part:.0%}" for key, part in others[:2] if part >= _NOTABLE_SHARE]:
        yield f"Next {'come' if notable[1:] else 'comes'} {' and '.join(notable)}."
    if line := next((line for line in path["lines"] if line["file"]), None):
        stage = f", in stage {line['stage']}" if line["stage"] else ""
        yield (
            f"The costliest line is {_place(line)}{stage}: {_us(summary, line['cycles'])} us "
            f"through {cause(line['cause']).in_a_sentence}."
        )


def _grounds(summary: Summary, blamed: str) -> Iterator[str]:
    """How well the constants behind a cause are known. The first of them matters most."""
    hardware, family = summary["config"]["hardware"], family_of_run(summary)
    if (base := hardware.get("base")) not in bundled.chips():
        return
    graded = grades(base) | dict.fromkeys(summary["hardware_changes"], "changed")
    patterns = family.causes.get(blamed, cause(blamed)).constants
    keys = list(
        dict.fromkeys(
            key for each in patterns for key in fnmatch.filter(graded, each) if family.cause_of(key) == blamed
        )
    )
    clauses = []
    for grade in dict.fromkeys(graded[key] for key in keys):
        named = [key for key in keys if graded[key] == grade]
        more = f" and {len(named) - _KEYS_SHOWN} more" if named[_KEYS_SHOWN:] else ""
        clauses.append(f"{_GRADES[grade]} ({', '.join(named[:_KEYS_SHOWN])}{more})")
    if clauses:
        doubt = " So its share is a guess too." if graded[keys[0]] == "guess" else ""
        yield f"That rests on constants that are {', or '.join(clauses)}.{doubt}"


def _imbalance(summary: Summary) -> Iterator[str]:
    if not (kinds := spreads(summary)):
        return
    spread, tasks = kinds[0], summary["tasks"]
    cores, share = len(spread.ran), spread.tail_cycles / summary["cycles"]
    lost = f"the average {spread.core} has nothing to do for {_us(summary, spread.tail_cycles)} us"
    if share < _NOTABLE_SHARE:
        yield f"The {spread.core}s run equally long."
        least, most = min(spread.computed), max(spread.computed)
        if most - least >= _UNEVEN_SHARE * summary["cycles"]:
            yield f"But their {spread.pipe} pipes work for {_us(summary, least)} to {_us(summary, most)} us each."
    elif "ranks" in summary["memory"]:
        yield f"Over all ranks, {lost} ({share:.0%} of the time)."
    elif spread.working < cores or 0 < tasks < cores:
        count = min(spread.working, tasks or cores)
        yield f"There is work for only {count} of the {cores} {spread.core}s, so {lost} ({share:.0%} of the time)."
    elif last := tasks % cores:
        yield (
            f"{tasks:,} tasks make {tasks // cores + 1:,} waves on {cores} {spread.core}s, and the last wave "
            f"fills only {last}. With that and any uneven tasks, {lost} ({share:.0%} of the time)."
        )
    else:
        yield f"The work is uneven: {lost} ({share:.0%} of the time)."


def _roofline(summary: Summary) -> Iterator[str]:
    roof = roofline(summary)
    rates = " and ".join(
        f"{each.name} runs at {each.gb_per_s:,.0f} of {each.peak_gb_per_s:,.0f} GB/s" for each in roof.levels
    )
    if not roof.tflops:
        yield f"The cube does no useful work, so the kernel has no place on the roofline. {rates}."
        return
    level = min(roof.levels, key=roof.roof_tflops)
    roof_tflops, where = roof.roof_tflops(level), f"With no traffic to {level.name}"
    side = level.name if roof_tflops < roof.peak_tflops else family_of_run(summary).matmul_text
    if level.gb_per_s:
        ridge = f"the ridge is at {roof.ridge_flops_per_byte(level):,.0f}"
        where = f"At {roof.flops_per_byte(level):,.1f} FLOP per byte of {level.name} ({ridge})"
    yield (
        f"{where}, {side} sets the roofline: {roof_tflops:,.1f} TFLOPS, "
        f"of which the kernel reaches {roof.tflops / roof_tflops:.0%}. {rates}."
    )


def _launches(summary: Summary, launches: list[Summary]) -> Iterator[Section]:
    """A table of the longest launches, in their order, and then the limit of each."""
    longest = sorted(launches, key=lambda each: -each["cycles"])[:_ROWS_SHOWN]
    if not (shown := sorted(longest, key=lambda each: each["start_us"])):
        return
    rows: list[list[Cell]] = [
        [
            each["name"],
            f"{each['start_us']:,.2f}",
            f"{each['time_us']:,.2f}",
            each["cycles"] / summary["cycles"],
            f"{each['memory']['l2_hit_ratio']:.0%}",
        ]
        for each in shown
    ]
    notes = [f"These are the longest of {len(launches):,} launches."] * (len(shown) < len(launches))
    yield Section("Launches", notes, ("Launch", "Start, us", "us", "Share", "L2 hits"), "<>><>", rows)
    for each in {each["name"]: each for each in shown if each["cycles"]}.values():
        limit = _limit(each) if each["critical_path"] else ()
        yield Section(f"Launch {each['name']}", [*limit, *_imbalance(each), *_roofline(each)])


def _what_if(summary: Summary) -> Section:
    what_if = summary["what_if"]
    base_us, faster = what_if["time_us"], f"{what_if['speed_up'] - 1:.0%} faster"
    saved = {key: 1 - time_us / base_us for key, time_us in what_if["time_us_by_cause"].items()}
    rows = [
        [cause(key).name, f"{time_us:,.2f}", f"{saved[key]:z.1%}"]
        for key, time_us in what_if["time_us_by_cause"].items()
        if abs(saved[key]) >= 0.0005
    ]
    notes = [f"Each row is a new simulation, against {base_us:,.2f} us. Changes under 0.05% are left out."]
    if base_us != summary["time_us"]:
        notes.append("That is not the saved run's time: the kernel, its inputs or the simulator have changed since.")
    if min(saved.values(), default=0) <= -0.0005:
        notes.append("A faster part can cost time, when it changes the order of transfers or tasks.")
    return Section(f"What if one resource were {faster}", notes, ("Resource", "us", "Saves"), "<>>", rows)


def _by_cause(summary: Summary) -> Section:
    rows: list[list[Cell]] = [
        [cause(key).name, f"{cycles:,}", _us(summary, cycles), cycles / summary["cycles"]]
        for key, cycles in summary["critical_path"]["cycles_by_cause"].items()
    ]
    rows.append(["total", f"{summary['cycles']:,}", _us(summary, summary["cycles"]), ""])
    return Section("Critical path by cause", (), ("Cause", "Cycles", "us", "Share"), "<>><", rows)


def _by_source(summary: Summary) -> Iterator[Section]:
    path, whole = summary["critical_path"], summary["cycles"]
    if any(path["cycles_by_stage"]):
        rows: list[list[Cell]] = [
            [stage or "launch, or no stage", _us(summary, cycles), cycles / whole]
            for stage, cycles in path["cycles_by_stage"].items()
        ]
        yield Section("Critical path by stage", (), ("Stage", "us", "Share"), "<><", rows[:_ROWS_SHOWN])
    rows = [
        [_place(line), line["stage"], cause(line["cause"]).name, f"{line['cycles'] / whole:.1%}"]
        for line in path["lines"]
        if line["file"]
    ]
    yield Section("Its costliest lines", (), ("Line", "Stage", "Cause", "Share"), "<<<>", rows[:_ROWS_SHOWN])


def _idle(summary: Summary) -> Section:
    path = summary["critical_path"]
    # A saved run without that key is of a version in which all cores started together.
    after_launch = sum(line["cycles"] for line in path["lines"] if line["file"] or line["cause"] != "launch")
    whole = max(1, path.get("started_cycles", after_launch))
    rows: list[list[Cell]] = []
    for kind, pipes in path["idle_cycles"].items():
        for pipe, idle in pipes.items():
            if set(idle) != {"finished"} or idle["finished"] < whole - 1:  # else it was never used
                reasons = (
                    f"{_REASONS.get(key, key)} {cycles / whole:.0%}"
                    for key, cycles in idle.items()
                    if cycles / whole >= 0.005
                )
                rows.append([f"{kind} {pipe}", max(0.0, 1 - sum(idle.values()) / whole), ", ".join(reasons)])
    note = "Means over the started cores, from their start to the end. Time in a bandwidth queue counts as busy."
    return Section("Pipes", [note], ("Pipe", "Busy", "Idle, waiting for"), "<<<", rows)


def _vector_functions(summary: Summary) -> Iterator[Section]:
    rows: list[list[Cell]] = []
    for each in summary.get("vector_functions", [])[:_ROWS_SHOWN]:
        bounds = (f"{_BOUNDS.get(key, key)} {cycles}" for key, cycles in list(each["bound_cycles"].items())[:2])
        rows.append([each["name"], f"{each['operations']:,}", f"{each['cycles']:,}", ", ".join(bounds)])
    note = "The longest call of each. A bound is the cycles that one resource needs, without the start and the drain."
    if rows:
        yield Section("Vector functions", [note], ("Function", "Operations", "Cycles", "Largest bounds"), "<>><", rows)


def _balance(summary: Summary) -> Section:
    rows = [
        [name, *(_us(summary, figure) for figure in (min(cycles), sum(cycles) / len(cycles), max(cycles)))]
        for each in spreads(summary)
        for name, cycles in ((f"{each.core} runs", each.ran), (f"{each.kind} {each.pipe} is busy", each.computed))
        if any(cycles)
    ]
    return Section("Balance between cores", (), ("us", "Least", "Mean", "Most"), "<>>>", rows)
