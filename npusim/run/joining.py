"""Joins the runs of consecutive launches on one device into one run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from npusim.analysis.path_tables import summed_tables
from npusim.errors import Finding
from npusim.observe.trace import joined_trace
from npusim.run.config import Config
from npusim.run.summary import Run, summarise
from npusim.targets import target_of

Summary = dict[str, Any]


def joined(config: Config, runs: Sequence[Run], findings: Sequence[Finding] = ()) -> Run:
    """The runs' tensors must have distinct names. `findings` belong to no launch."""
    parts = [run.summary for run in runs]
    whole = summarise(config, None, None, [*_findings(parts), *findings])
    for key in ("warnings", "generated_inputs"):
        whole[key] = list(dict.fromkeys(each for part in parts for each in part[key]))
    for key in ("allocations", "vector_functions"):
        whole[key] = list({str(each): each for part in parts for each in part[key]}.values())
    # With the tables of its own cores and its own path, each launch can be explained by itself.
    whole["launches"] = [part["launches"][0] | {key: part[key] for key in ("cores", "critical_path")} for part in parts]
    if parts:
        whole |= {key: sum(part[key] for part in parts) for key in ("tasks", "tile_instructions")}
        whole |= {"memory": _memory([part["memory"] for part in parts]), "numerics": _numerics(parts)}
        whole |= _evidence(parts)
    if parts and all(part["cycles"] is not None for part in parts):
        whole |= _timing(config, parts)
    traces = [run.trace for run in runs if run.trace]
    trace = joined_trace(traces, with_path=whole["critical_path"] is not None) if traces else None
    outputs = {name: array for run in runs for name, array in run.outputs.items()}
    return Run(whole, outputs, {name: table for run in runs for name, table in run.tables.items()}, trace)


def _name(part: Summary) -> str:
    return str(part["launches"][0]["name"])


def _findings(parts: Sequence[Summary]) -> Iterator[Finding]:
    """A kernel that is launched many times reports each of its faults once, with a count."""
    counts = Counter[Finding]()
    for part in parts:
        for finding in map(Finding.from_dict, part["findings"]):
            message = f"in {_name(part)}: {finding.message}" if len(parts) > 1 else finding.message
            counts[replace(finding, message=message, count=1)] += finding.count
    return (replace(finding, count=count) for finding, count in counts.items())


def _mean(values_and_weights: Iterable[tuple[float, float]]) -> float:
    pairs = list(values_and_weights)
    return sum(value * weight for value, weight in pairs) / (sum(weight for _, weight in pairs) or 1)


def _timing(config: Config, parts: Sequence[Summary]) -> Summary:
    cycles, paths = sum(part["cycles"] for part in parts), [part["critical_path"] for part in parts]
    cores: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for part in parts:
        for kind, columns in part["cores"].items():
            summed = cores[kind]
            for name, column in columns.items():
                summed[name] = [a + b for a, b in zip_longest(summed.get(name, ()), column, fillvalue=0)]
    started = [{kind: len(each.get("total", ())) for kind, each in part["cores"].items()} for part in parts]
    ratios = {
        name: _mean((part["ratios"][name], sum(part["cores"].get(ratio.kind, {}).get("total", ()))) for part in parts)
        for name, ratio in target_of(config.hardware).ratios.items()
    }
    return {
        "cycles": cycles,
        "time_us": cycles / config.hardware.clock_mhz,
        **{key: _mean((part[key], part["cycles"]) for part in parts) for key in ("tflops", "peak_fraction")},
        "ratios": ratios,
        "cores": dict(cores),
        "critical_path": summed_tables(paths, started) if all(paths) else None,
    }


def _memory(parts: Sequence[Mapping[str, Any]]) -> Summary:
    ran = [part for part in parts if "gm_read_bytes" in part]
    memory: Summary = {key: sum(part[key] for part in ran) for key in parts[0] if key.endswith("_bytes")}
    if ran:
        memory["l2_hit_ratio"] = _mean((part["l2_hit_ratio"], part["gm_read_bytes"]) for part in ran)
    memory["buffers"] = {
        space: use | {"peak_bytes": max(part["buffers"][space]["peak_bytes"] for part in parts)}
        for space, use in parts[0]["buffers"].items()
    }
    return memory


def _numerics(parts: Sequence[Summary]) -> Summary | None:
    if not (computed := [part["numerics"] for part in parts if part["numerics"]]):
        return None
    verdicts = [each["passed"] for each in computed if each["passed"] is not None]
    return {"passed": all(verdicts) if verdicts else None} | {
        key: {name: errors for each in computed for name, errors in each[key].items()}
        for key in ("outputs", "expected")
    }


def _evidence(parts: Sequence[Summary]) -> Summary:
    """No sequence of kernels has been timed as a whole, so it is at best related to the published rows."""
    sentences = {_name(part): part["validation"] for part in parts}
    sentence = ". ".join(f"{name}: {each}" for name, each in sentences.items())
    known = [part["evidence"] for part in parts]
    evidence: Summary = {"level": "none", "groups": [], "rows": 0, "mean_error_percent": None}
    if len(parts) == 1:
        evidence = known[0]
    elif all(each["rows"] for each in known):
        distinct = {(*each["groups"], each["rows"], each["mean_error_percent"]): each for each in known}.values()
        evidence = {
            "level": "related",
            "groups": sorted({group for each in known for group in each["groups"]}),
            "rows": sum(each["rows"] for each in distinct),
            "mean_error_percent": round(_mean((each["mean_error_percent"], each["rows"]) for each in distinct), 1),
        }
    alike = len(set(sentences.values())) == 1
    return {"validation": parts[0]["validation"] if alike else sentence, "evidence": evidence}
