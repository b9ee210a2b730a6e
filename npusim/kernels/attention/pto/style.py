"""The host code of the pto schedule."""

from collections.abc import Mapping, Sequence
from typing import Any

from npusim.lang import Chip, ConfigError, Launch, TaskQueue, ceil_div

from ...combine import UNIT_HEADS
from ...paging import Shapes
from ..problem import Problem
from .cube import Cube
from .fifos import Fifos
from .schedule import PtoSchedule
from .tiling import Tiling
from .vector import Vector

_UNSUPPORTED = "style pto does not do {}: it follows PTO-ISA's kernel, which has no such stage; use style catlass"


class Pto:
    upstream = "PTO-ISA"

    def __init__(self, problem: Problem, schedule: PtoSchedule) -> None:
        self.problem, self.schedule, self.tiling = problem, schedule, Tiling(problem, schedule)

    def check(self, given: Shapes) -> None:
        for key, feature in self.problem.optional_features().items():
            if key != "kv_layout" or self.problem.kv_layout != "separate":
                raise self.problem.refusal(key, _UNSUPPORTED.format(feature))
        if "v_block_table" in given:
            raise ConfigError(_UNSUPPORTED.format("a v_block_table"), key=("schedule", "style"), value="pto")

    def fitted(self, chip: Chip) -> PtoSchedule:
        return self.schedule

    def launch(self, launch: Launch) -> None:
        tiling, cores = self.tiling, launch.chip.cube_cores
        parts = tiling.parts_on(launch.chip)
        block_count, split = self.problem.heads * sum(parts.values()), max(parts.values()) > 1
        groups = cores if split else min(cores, block_count)  # the combine stage uses every vector core
        blocks, fifos = TaskQueue(tiling.blocks(parts)), Fifos.allocate(tiling, launch, groups)
        cube, vector = Cube(tiling, launch, fifos, blocks), Vector(tiling, launch, fifos, blocks)
        if split:
            vector.add_combine(parts)
        sizes = self.schedule.model_dump(include={"tile_q", "tile_kv", "cube_kv", "prelaunch"})
        launch.require_fit(head_dim=self.problem.head_dim, **sizes)
        launch.start(cube=cube.program, vector=vector.program, groups=groups, tasks=block_count)

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        tiles = {"tile_q": (128, 64, 256), "tile_kv": (256, 128, 512, 1024), "cube_kv": (128, 64, 256)}
        rings = {"prelaunch": (4, 1, 2, 6), "fifo_depth": (8, 4, 12), "sync_period": (1, 2, 4)}
        return {**tiles, **rings, "kv_splits": (1, "auto", 2, 4)}

    def extensions(self) -> list[str]:
        problem, schedule = self.problem, self.schedule
        found = {
            "several heads": problem.heads > 1,
            "several sequences": len(problem.q_lens) > 1,
            "bf16": problem.dtype == "bf16",
            "a causal mask": problem.causal,
            "partial tiles": any(q_len % schedule.tile_q for q_len in problem.q_lens)
            or any(kv_len % schedule.tile_kv for kv_len in problem.kv_lens),
        }
        return [name for name, present in found.items() if present]

    def instruction_estimate(self) -> int:
        problem, schedule, tiling, total = self.problem, self.schedule, self.tiling, 0
        for q_len, kv_len in zip(problem.q_lens, problem.kv_lens, strict=True):
            rows = min(q_len, schedule.tile_q)
            keys = kv_len - problem.causal * (q_len - rows) // 2
            per_slice = 17 + schedule.tile_kv // 64 + 2 * tiling.products
            per_step = 10 * tiling.products + 1 + 2 * (ceil_div(rows, 2 * tiling.slice_rows) * per_slice + 5)
            total += ceil_div(q_len, schedule.tile_q) * ceil_div(keys, schedule.tile_kv) * per_step
        return total * problem.heads + self.combine_instructions()

    def combine_instructions(self) -> int:
        """The rules split only when there are few blocks, so their combine stage is too small to count."""
        wanted = self.schedule.kv_splits
        if isinstance(wanted, str):
            return 0
        split = [(rows.size, count) for rows, count in self.tiling.parts(1, wanted).items() if count > 1]
        per_head = sum(size * (count + (10 + 4 * count) / UNIT_HEADS) for size, count in split)
        return int(per_head * self.problem.heads)
