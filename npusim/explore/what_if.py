"""Simulates a run again with each resource in turn made faster."""

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any

from npusim import api
from npusim.isa.dtypes import Array
from npusim.run.execution import Progress

SPEED_UP = 1.2

# The hardware constants behind each cause of the critical path. The first pattern that matches takes a constant.
_CONSTANTS = {
    "gm_latency": ("gm_to_*.latency_cycles", "*_to_gm.latency_cycles", "hbm_latency_cycles", "tma_*", "load_*"),
    "cube": ("cube_macs_per_cycle", "mmad_*", "unit_flag_cycles"),
    "vector": ("vector_bytes_per_cycle", "vector_min_cycles", "vector_costs.*.latency_cycles"),
    "gm_to_l1": ("gm_to_l1.*", "gm_to_l1_nz.*"),
    **{path: (f"{path}.*",) for path in ("gm_to_ub", "ub_to_gm", "l0c_to_gm", "l0c_to_l1", "l1_to_l0a", "l1_to_l0b")},
    "l2_read": ("l2_read_bytes_per_cycle",),
    "l2_write": ("l2_write_bytes_per_cycle",),
    "hbm": ("hbm_gb_per_s", "same_address_cycles"),
    "cross_core": ("cross_core_cycles",),
    "scalar": ("issue_cycles", "flag_issue_cycles", "scalar_access_cycles"),
    "launch": ("*launch_us", "dispatch_us"),
    "direct": ("cube_vector_bytes_per_cycle",),
    "link": ("links.*_gb_per_s",),
    "link_latency": ("links.round_trip_us",),  # a signal takes half of it
    "tensor": ("tensor_flops_per_cycle", "wgmma_*"),
    "fp32": ("fp32_per_cycle", "*_fixed_cycles"),
    "mufu": ("mufu_per_cycle",),
    "gm_to_smem": ("copy_*",),
    "cta_start": ("cta_start_cycles",),
}
_TIMING_ONLY = {"numerics": False, "hazards": False, "trace": False}


def what_if(result: api.Result, progress: Progress = lambda doing, share: None) -> dict[str, Any]:
    """The times, shortest first, and that of the unchanged chip.

    That one is simulated again too: a saved run may be of another version, or its kernel's file may have changed.
    """
    config = result.summary["config"]
    tables: dict[str, Array] = {
        name: table for name, table in result.tables.items() if name not in result.summary["generated_inputs"]
    }

    def time_us(hardware: Mapping[str, Any]) -> float | None:
        changed = config | {"hardware": hardware, "simulation": config["simulation"] | _TIMING_ONLY}
        return api.simulate(changed, tables).time_us

    times: dict[str, Any] = {}
    base_us = time_us(config["hardware"])
    for done, cause in enumerate(_CONSTANTS):
        progress("trying faster resources", done / len(_CONSTANTS))
        if (hardware := faster(config["hardware"], cause)) != config["hardware"]:
            times[cause] = time_us(hardware)
    ranked = dict(sorted(times.items(), key=lambda item: item[1]))
    return {"speed_up": SPEED_UP, "time_us": base_us, "time_us_by_cause": ranked}


def faster(constants: Mapping[str, Any], cause: str, prefix: str = "") -> dict[str, Any]:
    """A chip's constants with the rates of one cause raised, and its times cut."""
    changed = dict(constants)
    for name, value in constants.items():
        if isinstance(value, Mapping):
            changed[name] = faster(value, cause, f"{prefix}{name}.")
        elif value and _cause_of(prefix + name) == cause:
            scaled = value * SPEED_UP if "_per_" in name else value / SPEED_UP
            changed[name] = round(scaled) if name in ("cube_macs_per_cycle", "tensor_flops_per_cycle") else scaled
    return changed


def _cause_of(key: str) -> str | None:
    return next((cause for cause, patterns in _CONSTANTS.items() if any(fnmatch(key, p) for p in patterns)), None)
