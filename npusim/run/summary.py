"""The summary of a run: plain data, the same that summary.json holds. docs/results.md lists its keys."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any

from npusim.engine.machine import Machine
from npusim.errors import Finding
from npusim.isa.dtypes import Array
from npusim.isa.tile import Tile, ceil_div
from npusim.observe.trace import Trace
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.plan import LaunchPlan
from npusim.run.chips import changes
from npusim.run.config import Config
from npusim.run.evidence import evidence_of
from npusim.targets import target_of
from npusim.version import __version__

FORMAT = 1
# What an entry of `launches` has of its own, besides its name and its start.
LAUNCH_KEYS = (
    "time_us", "cycles", "tflops", "peak_fraction", "tasks", "tile_instructions", "ratios", "memory", "validation",
    "evidence",
)  # fmt: skip


@dataclass
class Run:
    summary: dict[str, Any]
    outputs: dict[str, Array]
    tables: dict[str, Array]
    trace: Trace | None


def summarise(
    config: Config,
    plan: LaunchPlan | None,
    machine: Machine | None,
    findings: Sequence[Finding],
    *,
    name: str = "",
    flops: tuple[int, str] = (0, "fp16"),
    validation: str = "",
    warnings: Sequence[str] = (),
    generated_inputs: Sequence[str] = (),
    numerics: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """A run that did not finish has no time, and nothing that is derived from one."""
    chip, ranks = config.hardware, plan.ranks if plan else 1
    cycles = time_us = tflops = peak_fraction = ratios = cores = None
    if machine and machine.finished:
        cycles = ceil_div(machine.end_tick - machine.launched_tick, TICKS_PER_CYCLE)
        time_us = cycles / chip.clock_mhz
        tflops = flops[0] / time_us / 1e6 if time_us else 0.0
        peak_fraction = tflops / chip.peak_tflops(flops[1]) / ranks
        ratios, core_ticks = target_of(chip).utilisation(machine)
        cores = {
            kind: {name: [round(each / TICKS_PER_CYCLE) for each in ticks] for name, ticks in columns.items()}
            for kind, columns in core_ticks.items()
        }
    peaks = plan.buffers.peaks() if plan else {}
    buffers = {
        space: {"peak_bytes": peaks.get(space, 0), "capacity_bytes": capacity}
        for space, capacity in chip.buffer_bytes.items()
    }
    summary = {
        "format": FORMAT,
        "npusim_version": __version__,
        "status": "fault" if any(finding.severity == "error" for finding in findings) else "ok",
        "time_us": time_us,
        "cycles": cycles,
        "estimated": False,
        "sampling": None,
        "tflops": tflops,
        "peak_fraction": peak_fraction,
        "validation": None,
        "evidence": None,
        "warnings": [*warnings, *(plan.warnings() if plan and time_us else ())],
        "hardware_changes": changes(chip),
        "generated_inputs": generated_inputs,
        "tile_instructions": machine.shared.tile_instructions if machine else 0,
        "tasks": plan.tasks if plan else 0,
        "ratios": ratios,
        "memory": (machine.shared.memory.traffic() if machine else {}) | {"buffers": buffers},
        "allocations": [_allocation(name, tile) for tile in (plan.buffers.tiles() if plan else ())],
        "vector_functions": plan.vector_functions() if plan else [],
        "numerics": numerics,
        "findings": [asdict(finding) for finding in findings],
        "cores": cores,
        "critical_path": None,
        "launches": [],
        "config": config.resolved(),
    }
    if config.kernel:
        summary |= evidence_of(config, validation, summary)
        start_us = machine.launched_tick / TICKS_PER_CYCLE / chip.clock_mhz if machine else None
        launch = {"name": name or PurePath(config.kernel.type).name, "start_us": start_us}
        summary["launches"] = [launch | {key: summary[key] for key in LAUNCH_KEYS}]
    plain: dict[str, Any] = json.loads(json.dumps(summary, default=lambda number: number.item()))
    return plain


def _allocation(launch: str, tile: Tile) -> dict[str, Any]:
    region = tile.region
    place = {"launch": launch, "space": region.space, "offset_bytes": region.offset, "bytes": region.nbytes}
    return {"name": region.name, "dtype": tile.dtype, "shape": tile.shape} | place
