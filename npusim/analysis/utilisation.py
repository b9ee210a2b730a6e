"""Each pipe's busy share, as the vendor's profiler defines it."""

from npusim.engine.machine import Machine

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


def pipe_ratios(machine: Machine) -> dict[str, float]:
    """Time with anything in flight over the time that its core ran, both summed over the cores of a kind."""
    ratios = {}
    for name, (kind, pipe) in RATIO_PIPES.items():
        cores = [core for core in machine.cores.values() if core.spec.kind == kind]
        core_ticks = sum(core.done - machine.start_tick for core in cores)
        ratios[name] = sum(core.pipes[pipe].busy_ticks for core in cores) / core_ticks if core_ticks else 0.0
    return ratios
