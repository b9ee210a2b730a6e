"""The family's cores, how they are connected and launched, and how its profiler describes them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar

from npusim.engine.events import PipeId
from npusim.engine.machine import Machine
from npusim.isa import cube, moves, scalar, vector
from npusim.isa.tile import BLOCK_BYTES, FRACTAL_ROWS, Layout
from npusim.program.cores import CoreKind, CoreSpec, Route
from npusim.program.cost import ticks
from npusim.program.signals import SCALAR
from npusim.targets.ascend_a2.causes import CAUSES
from npusim.targets.ascend_a2.chip import Chip
from npusim.targets.ascend_a2.costs import RULES
from npusim.targets.target import Compute, Ratio, Target, Utilisation

_CUBE_PIPES, _VECTOR_PIPES = ("MTE2", "MTE1", "M", "FIX", "MTE3"), ("MTE2", "V", "MTE3")
_LAYOUTS = {
    "L1": Layout(32, BLOCK_BYTES, FRACTAL_ROWS),
    "L0A": Layout(512, BLOCK_BYTES, FRACTAL_ROWS),
    "L0B": Layout(512, BLOCK_BYTES, FRACTAL_ROWS, fractals_by_strip=True),
    "L0C": Layout(1024, BLOCK_BYTES, FRACTAL_ROWS, column_multiple=16),
    "UB": Layout(32, BLOCK_BYTES),
    "BT": Layout(64, 64),
    "FB": Layout(128, 128),
}
# The vendor's guide lists no flag with the scalar unit on a cube core. Its headers declare all but these.
_MISSING_CUBE_FLAGS = ("M_MTE3", "MTE3_M", "S_M", "S_FIX", "S_MTE1", "MTE1_S")
RATIOS = {
    "aic_mac_ratio": Ratio("cube", "M", "cube   M    matmul  "),
    "aic_mte1_ratio": Ratio("cube", "MTE1", "cube   MTE1 L1 to L0"),
    "aic_mte2_ratio": Ratio("cube", "MTE2", "cube   MTE2 GM to L1"),
    "aic_fixpipe_ratio": Ratio("cube", "FIX", "cube   FIX  L0C out "),
    "aic_scalar_ratio": Ratio("cube", SCALAR, "cube   S    scalar  "),
    "aiv_vec_ratio": Ratio("vector", "V", "vector V    vector  "),
    "aiv_mte2_ratio": Ratio("vector", "MTE2", "vector MTE2 GM to UB"),
    "aiv_mte3_ratio": Ratio("vector", "MTE3", "vector MTE3 UB to GM"),
    "aiv_scalar_ratio": Ratio("vector", SCALAR, "vector S    scalar  "),
}
# docs/accuracy.md gives the source of each range.
_FITTED_RANGES = {
    "mixed_launch_us": (0, 5.6),
    "dispatch_us": (0.1, 0.4),
    "start_gap_ratio": (0.1, 1),
    "cross_core_cycles": (200, 900),
    "hbm_gb_per_s": (1370, 1550),
    "hbm_latency_cycles": (100, 500),
    "hbm_write_cost": (1, 3),
    "same_address_cycles": (0, 1),
    "l2_read_bytes_per_cycle": (2700, 4320),
    "l2_load_slowdown": (0, 1),
    "l2_split_cycles": (0, 1),
    "port_split_cycles": (0, 8),
    "gm_to_l1_nz.bytes_per_cycle": (75, 173),
    "gm_to_l1_nz.burst_cycles": (0, 8),
    "gm_to_ub.burst_cycles": (0, 8),
    "gm_to_ub.latency_cycles": (150, 300),
    "ub_to_gm.burst_cycles": (0, 8),
    "ub_to_gm.latency_cycles": (150, 300),
}


class AscendA2(Target[Chip]):
    name = "ascend-a2"
    hardware: ClassVar[type[Chip]] = Chip
    groups_key = "cube_cores"
    reference_preset = "ascend-910b2"
    inherited_keys = ("vector_costs", "bt_kib", "fb_kib", "l1_to_tables")
    instructions = cube.TABLE | moves.TABLE | scalar.TABLE | vector.TABLE
    cost_rules = RULES
    layouts = _LAYOUTS
    line_bytes = 512
    fitted_ranges = _FITTED_RANGES
    long_us = 100
    causes = CAUSES
    ratios = RATIOS
    compute = Compute("cube", "M", 1, "cube core"), Compute("vector", "V", 2, "vector core")
    main_pipes = "M", "V"
    matmul_text = "the cube"
    has_msprof = True

    def __init__(self, chip: Chip) -> None:
        super().__init__(chip)
        self.control = CoreKind(
            name="control",
            pipes=(),
            instruction=self.instruction,
            issue_cause="ai_cpu",
            issue_ticks=ticks(chip.issue_cycles),
            flag_issue_ticks=ticks(chip.flag_issue_cycles),
            scalar_access_cycles=chip.scalar_access_cycles,
            flag_ids=8,
            cross_ids=16,
            cross_limit=15,
            unit_flag_ticks=max(1, ticks(chip.unit_flag_cycles)),
            queue_depth_ops=chip.queue_depth_ops,
        )
        core = replace(self.control, issue_cause="scalar")
        self.cube = replace(
            core,
            name="cube",
            pipes=_CUBE_PIPES,
            flag_pipes=(*_CUBE_PIPES, SCALAR),
            missing_flags=_MISSING_CUBE_FLAGS,
            cross_modes=(0, 2),
            overlapping_pipes=("MTE2", "M", "MTE3"),
        )
        self.vector = replace(
            core,
            name="vector",
            pipes=_VECTOR_PIPES,
            flag_pipes=(*_VECTOR_PIPES, SCALAR),
            cross_modes=(0, 1, 2),
            overlapping_pipes=("MTE2", "V", "MTE3"),
        )

    def cores(
        self, kinds: Collection[str], groups: int, controls: int = 0, rank: int = 0, prefix: str = ""
    ) -> Iterator[CoreSpec]:
        """The cores that a launch starts on one rank: those of `kinds` in the first `groups` groups, and AI CPUs."""
        chip = self.chip
        gap_us = chip.dispatch_us * chip.start_gap_ratio
        if len(kinds) > 1:  # profiles show that its cores start as closely together as others do, only later
            first_us = chip.launch_us + chip.mixed_launch_us + max(0, chip.dispatch_us - gap_us) * (groups - 1)
        else:
            first_us = chip.launch_us * (chip.cube_launch_ratio if "cube" in kinds else 1)

        def core(name: str, kind: CoreKind, index: int, sub_index: int, routes: dict[int, Route]) -> CoreSpec:
            group, partners = rank * self.groups + index, routes[2].receivers if routes else ()
            start = self.launch_ticks(first_us + (0 if kind is self.control else index * gap_us))
            numbers = {"group": group, "cluster": group, "index": index, "sub_index": sub_index, "rank": rank}
            return CoreSpec(name, kind, start, **numbers, routes=routes, partners=partners)

        latency = max(1, ticks(chip.cross_core_cycles))
        cubes = tuple(f"{prefix}cube{index}" for index in range(groups))
        pairs = [(f"{prefix}vector{index}.0", f"{prefix}vector{index}.1") for index in range(groups)]
        vectors = tuple(name for pair in pairs for name in pair)
        all_cubes, all_vectors = Route(cubes, cubes, latency), Route(vectors, vectors, latency)
        for index, (name, pair) in enumerate(zip(cubes, pairs, strict=True)):
            if "cube" in kinds:
                yield core(name, self.cube, index, 0, {0: all_cubes, 2: Route((name,), pair, latency)})
            if "vector" in kinds:
                routes = {0: all_vectors, 1: Route(pair, pair, latency), 2: Route(pair, (name,), latency)}
                yield from (core(each, self.vector, index, sub_index, routes) for sub_index, each in enumerate(pair))
        yield from (core(f"{prefix}aicpu{index}", self.control, index, 0, {}) for index in range(controls))

    def utilisation(self, machine: Machine) -> Utilisation:
        """As in the vendor's profiler, a ratio is a pipe's busy time over its core's time, each summed over cores."""
        table: dict[str, dict[str, list[int]]] = {"cube": {}, "vector": {}}
        for core in machine.cores.values():
            if (columns := table.get(core.spec.kind.name)) is not None:
                for name, busy in (
                    {"total": core.ran_ticks} | {n: p.busy_ticks for n, p in core.pipes.items()}
                ).items():
                    columns.setdefault(name, []).append(busy)
        ratios = {
            name: sum(table[kind].get(pipe, ())) / (sum(table[kind].get("total", ())) or 1)
            for name, (kind, pipe, _) in RATIOS.items()
        }
        return ratios, table

    def race_remedy(self, first: PipeId, second: PipeId) -> str:
        one, other = first.core, second.core
        if one is other:
            pair = f'"{first.name}_{second.name}"'
            if pair.strip('"') in one.kind.missing_flags:
                return 'Use barrier("ALL") between them'
            return f"Use set_flag({pair}, id) after the first and wait_flag({pair}, id) before the second"
        if one.rank != other.rank:
            signal = 'barrier("ALL") and set a signal'
            return f"Use {signal} after the first, and wait for it on {other.name} before the second"
        mode = 0 if one.group != other.group else 1 if one.kind is other.kind else 2
        relay = ", passed on with mode 2," if mode == 0 and one.kind is not other.kind else ""
        call = f'cross_set(id, "{first.name}", mode={mode})'
        return f"Use {call} after the first{relay} and cross_wait(id) before the second"
