"""The keys and the host code of style lite."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from npusim.lang import Chip, ConfigError, Count, Launch, Section, ceil_div

from ...paging import Shapes
from ..layouts import layout_of
from ..masks import mask_of
from ..problem import Problem
from .buffers import STRIP, Buffers
from .cube import Cube
from .tiling import TILE, Tiling
from .vector import Vector

_UPSTREAM_DEPTH = 4
_COVERED_KEYS = ("kv_layout", "page_size", "page_layout", "head_dim_v", "q_scale", "k_scale")


class LiteSchedule(Section):
    style: Literal["lite"] = "lite"
    depth: Annotated[Count, Field(ge=2, le=6)] = Field(
        _UPSTREAM_DEPTH, description="Blocks in flight: PV runs depth - 1 blocks behind QK"
    )


class Lite:
    upstream = "Flash Attention Lite"

    def __init__(self, problem: Problem, schedule: LiteSchedule) -> None:
        self.problem, self.schedule = problem, schedule

    def check(self, given: Shapes) -> None:
        problem, remedy = self.problem, "for that, set schedule.style: catlass"
        for key, dim in (("head_dim", problem.head_dim), ("head_dim_v", problem.value_dim)):
            if dim > TILE or dim % STRIP:
                raise problem.refusal(key, f"style lite takes only multiples of {STRIP} up to {TILE}; {remedy}")
        for key, feature in problem.optional_features().items():
            if key not in _COVERED_KEYS:
                raise problem.refusal(key, f"style lite does not do {feature}; {remedy}")

    def fitted(self, chip: Chip) -> LiteSchedule:
        if not chip.has_vector_functions:
            problem = f"needs the vector functions of an Ascend 950; on {chip.name}, use style catlass or pto"
            raise ConfigError(problem, key=("schedule", "style"), value="lite")
        self.check({})
        return self.schedule

    def launch(self, launch: Launch) -> None:
        depth, tiling = self.schedule.depth, Tiling(self.problem)
        buffers, layout = (
            Buffers(self.problem, depth, launch),
            layout_of(self.problem).bind(launch.tensors, launch.tables),
        )
        launch.require_fit(depth=depth)
        deal = launch.deal(tiling.count, tiling.work)
        launch.start(
            cube=Cube(tiling, deal, depth, buffers, layout).program,
            vector=Vector(tiling, deal, depth, buffers, launch.tensors["o"]).program,
            groups=min(tiling.count, launch.chip.cube_cores),
            tasks=tiling.count,
        )

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        return {"depth": (_UPSTREAM_DEPTH, 2, 3, 5, 6)}

    def extensions(self) -> list[str]:
        """Upstream has one head of 128 in bf16, with no mask, in sequences of one length that are whole tiles."""
        problem = self.problem
        lengths = {*problem.q_lens}, {*problem.kv_lens}
        found = {
            "several heads": problem.heads > 1,
            "grouped heads": problem.group_heads > 1,
            "a paged cache": problem.kv_layout == "paged",
            "ragged lengths": any(len(each) > 1 or min(each) % TILE for each in lengths),
            "the causal mask": problem.causal,
            "fp16": problem.dtype == "fp16",
            "another output type": problem.out_dtype != problem.dtype,
            "smaller heads": min(problem.head_dim, problem.value_dim) < TILE,
        }
        return [name for name, used in found.items() if used]

    def instruction_estimate(self) -> int:
        problem, tiling, mask = self.problem, Tiling(self.problem), mask_of(self.problem)
        per_item, total = 14 + 2 * ceil_div(TILE, problem.page_keys), 0
        for sequence, q_len in enumerate(problem.q_lens):
            tasks = tiling.first_tasks[sequence + 1] - tiling.first_tasks[sequence]
            total += tasks * (5 + per_item * ceil_div(mask.pairs(sequence) // q_len, TILE))
        return total
