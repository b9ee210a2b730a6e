"""A resident thread block (CTA) is a core, its agents are pipes, and an SM is a core group."""

from collections.abc import Iterator

from npusim.engine.events import PipeId
from npusim.engine.machine import Machine
from npusim.isa.tile import Layout
from npusim.program.cores import CoreKind, CoreSpec, Route
from npusim.program.cost import ticks
from npusim.targets.causes import COMMON_CAUSES, Cause
from npusim.targets.hopper.costs import RULES
from npusim.targets.hopper.gpu import Gpu
from npusim.targets.hopper.instructions import TABLE
from npusim.targets.target import Compute, Ratio, Target, Utilisation

_UNITS = "tensor", "mufu", "fp32"
_LAYOUTS = {"SMEM": Layout(alignment_bytes=8), "REG": Layout(alignment_bytes=4)}
_RATIOS = {f"{unit}_ratio": Ratio("SM", unit, f"{unit:<6}") for unit in _UNITS}
_OVERLAP = "Overlap the softmax with matmuls, as style fa3 does."
_LESS_WORK = "Only less work shortens it: look for padding and masked tiles."
_CAUSES = COMMON_CAUSES | {
    "gm_latency": COMMON_CAUSES["gm_latency"]._replace(constants=("tma_*", "load_*", "hbm_latency_cycles")),
    "tensor": Cause("tensor cores", "#332288", _LESS_WORK, ("tensor_flops_per_cycle", "wgmma_*"), "the"),
    "fp32": Cause("FP32 work", "#DDCC77", _OVERLAP, ("fp32_per_cycle", "*_fixed_cycles")),
    "mufu": Cause("exponentials (MUFU)", "#999933", _OVERLAP, ("mufu_per_cycle",)),
    "gm_to_smem": Cause(
        "GM to shared memory", "#117733", "Spread the keys over more CTAs, with kv_splits.", ("copy_*",)
    ),
    "gm_to_reg": Cause("GM to registers", "#44AA99"),
    "reg_to_gm": Cause("registers to GM", "#A6D854"),
    "reg_to_cluster": Cause("stores to another SM", "#8C8C3A", "Fewer kv_splits need fewer of them."),
    "cta_start": Cause("CTA start-up and fences", "#555555", "Use fewer, longer CTAs.", ("cta_start_cycles",)),
}
# docs/hopper.md gives the source of each range.
_FITTED_RANGES = {
    "clock_mhz": (1300, 1830),
    "wgmma_gap_cycles": (0, 150),
    "fp32_per_cycle": (40, 128),
    "mufu_per_cycle": (8, 16),
    "softmax_fixed_cycles": (0, 600),
    "epilogue_fixed_cycles": (0, 4000),
    "launch_us": (1.3, 8),
    "cta_start_cycles": (0, 6000),
}


class Hopper(Target[Gpu]):
    name = "hopper"
    hardware = Gpu
    groups_key = "sms"
    reference_preset = "h100-sxm"
    instructions = TABLE
    cost_rules = RULES
    layouts = _LAYOUTS
    line_bytes = 512  # the model's unit of residency; the GPU's own lines have 128 bytes
    fitted_ranges = _FITTED_RANGES
    long_us = 50
    causes = _CAUSES
    ratios = _RATIOS
    compute = (Compute("SM", "tensor", 1, "SM"),)
    main_pipes = tuple(f"{agent}{number}" for agent in ("WG", "MMA") for number in range(3))
    matmul_text = "the tensor rate"

    def ctas(self, pipes: tuple[str, ...], clusters: int, cluster_size: int) -> Iterator[CoreSpec]:
        """They fill the SMs round-robin. Issue is free, because on a GPU each agent has its own program."""
        kind, sms = CoreKind("cta", pipes, self.instruction, "cta_start"), self.groups
        launch_ticks = self.launch_ticks(self.chip.launch_us)
        for cluster in range(clusters):
            slots = range(cluster * cluster_size, (cluster + 1) * cluster_size)
            names = tuple(f"sm{slot % sms}.cta{slot // sms}" for slot in slots)
            routes = {0: Route(names, names, max(1, ticks(self.chip.cluster_latency_cycles)))}
            for place, (slot, name) in enumerate(zip(slots, names, strict=True)):
                yield CoreSpec(
                    name,
                    kind,
                    launch_ticks,
                    group=slot % sms,
                    cluster=cluster,
                    index=cluster,
                    sub_index=place,
                    routes=routes,
                    partners=names,
                )

    def utilisation(self, machine: Machine) -> Utilisation:
        """A ratio is the share of the time after the launch for which a unit was held, over the SMs that had work."""
        sms = machine.shared.units.values()
        busy = {unit: [units[unit].busy_ticks for units in sms] for unit in _UNITS}
        sm_ticks = len(sms) * (machine.end_tick - machine.start_tick)
        ratios = {name: sum(busy[ratio.pipe]) / sm_ticks for name, ratio in _RATIOS.items()}
        return ratios, {"SM": {"total": machine.group_ticks()} | busy}

    def race_remedy(self, first: PipeId, second: PipeId) -> str:
        if first.core is not second.core:
            return "Thread blocks must meet at a counter in between"
        return f"{second.name} needs to wait, before the second, on an mbarrier or a wgmma that follows the first"
