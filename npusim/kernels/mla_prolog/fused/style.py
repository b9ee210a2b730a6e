"""The host code of style fused. In a pass, each step of the vector cores overlaps the cube's next product:

cube:    Cq = x w_dq    Ckv = x w_dkv_kr    Qp = Cq w_uq_qr      q = Qp w_uk
vector:                 RMSNorm of Cq       the cache rows       RoPE of the queries
"""

from collections.abc import Mapping, Sequence
from typing import Any

from npusim.lang import Chip, Launch, ceil_div

from ..problem import HEAD_DIM, Problem
from .cube import Cube
from .split import KV_COLUMNS, KV_SHARE, PASS_TOKENS, TILE_COLUMNS, Split, Workspace
from .vector import Vector


class Fused:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def launch(self, launch: Launch) -> None:
        split, workspace = Split(self.problem, launch.chip.cube_cores), Workspace(self.problem, launch)
        cube, vector = Cube(split, launch, workspace), Vector(split, launch, workspace)
        launch.require_fit(style="fused", q_rank=self.problem.q_rank)
        launch.start(cube=cube.program, vector=vector.program)

    def schedule_space(self) -> Mapping[str, Sequence[Any]]:
        return {}

    def instruction_estimate(self) -> int:
        """For a chip on which a core's share of each of the first two products is 64 columns."""
        problem = self.problem
        down_steps = ceil_div(problem.q_rank + KV_COLUMNS, KV_SHARE) * ceil_div(problem.hidden, 128)
        up_steps = ceil_div(problem.heads * HEAD_DIM, TILE_COLUMNS) * ceil_div(problem.q_rank, 64)
        per_pass = 3.5 * (down_steps + up_steps) + (18 if problem.quant == "none" else 60) * problem.heads
        return int(per_pass * ceil_div(problem.tokens, PASS_TOKENS)) + 60 * problem.tokens

    def caveats(self, chip: Chip) -> list[str]:
        problem, split = self.problem, Split(self.problem, chip.cube_cores)
        extensions = {
            "fp16": problem.dtype == "fp16",
            f"hidden {problem.hidden}": problem.hidden not in (6144, 7168, 7680),
            f"q_rank {problem.q_rank}": problem.q_rank != 1536,
            f"{problem.heads} heads": problem.heads.bit_count() > 1,
            "row-major weights": problem.weight_layout == "nd",
            "bnsd": problem.cache_mode == "bnsd",
            "int8 with many heads per core": split.wants_streaming and not split.streamed,
        }
        ours = ", ".join(name for name, used in extensions.items() if used)
        untimed = ["no published timing has an int8 product"] * split.quantised
        return untimed + [f"the schedule is our extension of MlaPrologV3's to {ours}"] * bool(ours)
