"""Each pipe's busy share, as the vendor's profiler defines it."""

from npusim.engine.machine import Machine
from npusim.isa.instruction import TICKS_PER_CYCLE

RATIO_PIPES = {
    "aic_mac_ratio": ("cube", "M"),
    "aic_mte1_ratio": ("cube", "MTE1"),
    "aic_mte2_ratio": ("cube", "MTE2"),
    "aic_fixpipe_ratio": ("cube", "FIX"),
    "aic_scalar_ratio": ("cube", "S"),
    "aiv_vec_ratio": ("vector", "V"),
    "aiv_mte2_ratio": ("vector", "MTE2"),
    "aiv_mte3_ratio": ("vector", "MTE3"),
    "aiv_scalar_ratio": ("vector", "S"),
}
UNIT_RATIOS = {"tensor_ratio": "tensor", "mufu_ratio": "mufu", "fp32_ratio": "fp32"}


def unit_ratios(machine: Machine) -> dict[str, float]:
    """On a GPU: the share of the time after the launch that each unit was held, over the SMs that had work."""
    sm_ticks = len(machine.units) * (machine.end_tick - machine.start_tick)
    return {
        name: sum(units[unit].busy_ticks for units in machine.units.values()) / sm_ticks
        for name, unit in UNIT_RATIOS.items()
    }


def sm_cycles(machine: Machine) -> dict[str, dict[str, list[int]]]:
    """As `core_cycles`, for the SMs of a GPU and their units."""
    ends = dict.fromkeys(machine.units, 0)
    for core in machine.cores.values():
        ends[core.spec.group] = max(ends[core.spec.group], core.done - machine.start_tick)
    busy = {unit: [units[unit].busy_ticks for units in machine.units.values()] for unit in UNIT_RATIOS.values()}
    columns = {"total": list(ends.values())} | busy
    return {"SM": {name: [round(each / TICKS_PER_CYCLE) for each in ticks] for name, ticks in columns.items()}}


def pipe_ratios(machine: Machine) -> dict[str, float]:
    """Time with anything in flight over the time that its core ran, both summed over the cores of a kind."""
    ratios = {}
    for name, (kind, pipe) in RATIO_PIPES.items():
        cores = [core for core in machine.cores.values() if core.spec.kind == kind]
        core_ticks = sum(core.done - machine.start_tick for core in cores)
        ratios[name] = sum(core.pipes[pipe].busy_ticks for core in cores) / core_ticks if core_ticks else 0.0
    return ratios


def core_cycles(machine: Machine) -> dict[str, dict[str, list[int]]]:
    """For each kind of core, in launch order, the cycles that each ran (`total`) and that each pipe was busy."""
    table: dict[str, dict[str, list[int]]] = {"cube": {}, "vector": {}}
    for core in machine.cores.values():
        if core.spec.kind in table:
            busy = {name: pipe.busy_ticks for name, pipe in core.pipes.items()}
            for column, ticks in ({"total": core.done - machine.start_tick} | busy).items():
                table[core.spec.kind].setdefault(column, []).append(round(ticks / TICKS_PER_CYCLE))
    return table
