"""Checks that a summary read from a file has what the reports need. Keys that a release added later are optional."""

from typing import Any

from npusim.errors import Finding, Key, dotted
from npusim.targets import family_of_run

# A layout is a type, a list of one layout for all items, or a dict of layouts by key. The key `str` means every key.
_NUMBER = int | float
_EVERY_RUN = {
    "npusim_version": str,
    "status": str,
    "estimated": bool,
    "validation": str,
    "hardware_changes": dict,
    "generated_inputs": [str],
    "findings": [{"kind": str, "message": str, "locations": [dict]}],
    "config": {
        "hardware": {"name": str, **dict.fromkeys(("clock_mhz", "hbm_gb_per_s", "l2_read_bytes_per_cycle"), _NUMBER)},
        "simulation": {"l2": str},
    },
    **dict.fromkeys(("time_us", "cycles"), _NUMBER | None),
    **dict.fromkeys(("ratios", "cores", "numerics", "critical_path"), dict | None),
}
_FINISHED_RUN = {
    **dict.fromkeys(("time_us", "cycles", "tflops", "peak_fraction", "tasks", "tile_instructions"), _NUMBER),
    "memory": {
        **dict.fromkeys(("gm_read_bytes", "gm_write_bytes"), _NUMBER),
        "buffers": {str: {"peak_bytes": _NUMBER, "capacity_bytes": _NUMBER}},
    },
}
_EXACT_RUN = {
    "memory": dict.fromkeys(("hbm_read_bytes", "hbm_write_bytes", "l2_hit_ratio"), _NUMBER),
    "cores": {str: {str: [_NUMBER]}},
}
_ALLOCATION = {
    **dict.fromkeys(("name", "dtype", "launch", "space"), str),
    **{"shape": list, "offset_bytes": int, "bytes": int},
}
_VECTOR_FUNCTION = {
    "name": str,
    "operations": int,
    "cycles": int,
    "bound_cycles": {"dispatch": int, "dependences": int},
}
_ERRORS = {str: {"relative_rms_error": _NUMBER | None, "max_abs_error": _NUMBER | None, "tolerance": _NUMBER}}
_UNLESS_NULL = {
    "numerics": {"passed": bool | None, "outputs": _ERRORS, "expected": _ERRORS},
    "critical_path": {
        "cycles_by_cause": {str: _NUMBER},
        "cycles_by_stage": {str: _NUMBER},
        "lines": [{"cycles": _NUMBER, "cause": str, "stage": str, "file": str, "line": int}],
        "idle_cycles": {str: {str: {str: _NUMBER}}},
    },
}


def check_summary(summary: dict[str, Any]) -> None:
    """Raises ValueError, LookupError or TypeError if the summary is damaged."""
    summary = {"cores": {}} | summary  # without them, only the reports on single cores are empty
    _check(summary, _EVERY_RUN)
    several = "kernels" in summary["config"]
    _check(summary, {"config": {"kernels": [{"name": str, "type": str}]} if several else {"kernel": {"type": str}}})
    _check(summary.get("launches", []), [{"name": str, "start_us": _NUMBER | None}], ("launches",))
    _check_figures(summary)
    if len(summary.get("launches", ())) > 1:  # then each is reported as a run of its own
        for launch in summary["launches"]:
            _check(summary | launch, _EVERY_RUN)
            _check_figures(summary | launch)


def _check_figures(summary: dict[str, Any]) -> None:
    _check(summary, {key: layout for key, layout in _UNLESS_NULL.items() if summary[key] is not None})
    for key in ("outputs", "expected") if summary["numerics"] else ():
        for name, errors in summary["numerics"][key].items():
            if errors["relative_rms_error"] is not None:  # both are null for an output that is not finite
                _check(errors, {"max_abs_error": _NUMBER}, ("numerics", key, name))
    _check(summary.get("allocations", []), [_ALLOCATION], ("allocations",))
    _check(summary.get("vector_functions", []), [_VECTOR_FUNCTION], ("vector_functions",))
    _check(summary.get("warnings", []), [str], ("warnings",))
    _check((summary["critical_path"] or {}).get("started_cycles", 0), _NUMBER, ("critical_path", "started_cycles"))
    family = family_of_run(summary)
    _check(summary, {"config": {"hardware": {family.groups_key: int}}})
    for finding in summary["findings"]:
        Finding.from_dict(finding)
    if summary["time_us"] is not None or summary["cycles"] is not None:
        _check(summary, _FINISHED_RUN | {"ratios": dict.fromkeys(family.ratios, _NUMBER)})
        if not summary["estimated"]:
            _check(summary, _EXACT_RUN)
            used = [(kind, pipe) for kind, pipe, *_ in family.compute if summary["cores"].get(kind)]
            _check(summary, {"cores": {kind: {"total": list, pipe: list} for kind, pipe in used}})


def _check(value: Any, layout: Any, key: Key = ()) -> None:
    if not isinstance(value, type(layout) if isinstance(layout, dict | list) else layout):
        raise ValueError(f"{dotted(key)} has the wrong type")
    if isinstance(layout, list):
        for index, item in enumerate(value):
            _check(item, layout[0], (*key, index))
    elif isinstance(layout, dict):
        for name, inner in (dict.fromkeys(value, layout[str]) if str in layout else layout).items():
            if name not in value:
                raise ValueError(f"it has no {dotted((*key, name))}")
            _check(value[name], inner, (*key, name))
