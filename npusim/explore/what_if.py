"""Simulates a run again with each resource in turn made faster."""

from collections.abc import Mapping
from typing import Any

from npusim import api
from npusim.isa.dtypes import Array
from npusim.run.execution import Progress
from npusim.targets import family_of

SPEED_UP = 1.2

_TIMING_ONLY = {"numerics": False, "hazards": False, "trace": False}


def what_if(result: api.Result, progress: Progress = lambda doing, share: None) -> dict[str, Any]:
    """The times, shortest first, and that of the unchanged chip.

    That one is simulated again too: a saved run may be of another version, or its kernel's file may have changed.
    """
    config = result.summary["config"]
    passed = [f"{kernel['name']}.{name}" for kernel in config.get("kernels", ()) for name in kernel["from"]]
    made_again = {*result.summary["generated_inputs"], *passed}
    tables: dict[str, Array] = {name: table for name, table in result.tables.items() if name not in made_again}

    def time_us(hardware: Mapping[str, Any]) -> float | None:
        changed = config | {"hardware": hardware, "simulation": config["simulation"] | _TIMING_ONLY}
        return api.simulate(changed, tables).time_us

    times: dict[str, Any] = {}
    base_us = time_us(config["hardware"])
    causes = family_of(config["hardware"]).causes
    for done, cause in enumerate(causes):
        progress("trying faster resources", done / len(causes))
        if (hardware := faster(config["hardware"], cause)) != config["hardware"]:
            times[cause] = time_us(hardware)
    ranked = dict(sorted(times.items(), key=lambda item: item[1]))
    return {"speed_up": SPEED_UP, "time_us": base_us, "time_us_by_cause": ranked}


def faster(constants: Mapping[str, Any], cause: str) -> dict[str, Any]:
    """A chip's constants with the rates of one cause raised, and its times reduced."""
    family = family_of(constants)

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: changed(f"{key}.{name}".lstrip("."), each) for name, each in value.items()}
        # The whole cycles of a vector function shrink together, as vector_bytes_per_cycle grows.
        if not value or family.cause_of(key) != cause or key.startswith("vector_unit."):
            return value
        scaled = value * SPEED_UP if "_per_" in key else value / SPEED_UP
        return round(scaled) if key.endswith(("macs_per_cycle", "flops_per_cycle")) else scaled

    return dict(changed("", constants))
