"""Puts the problem, its tiling and the two programs together."""

from collections.abc import Mapping

from npusim.lang import Array, Chip, Launch, ceil_div

from ..paging import PAGE_KEYS
from . import pto
from .cube import Cube
from .problem import Problem
from .reference import attention
from .schedules import PtoSchedule
from .tiling import Tiling
from .vector import Vector
from .workspace import Workspace


class FlashAttention(Problem):
    """Paged attention with grouped heads and ragged batches, with no mask or a causal one."""

    def launch(self, launch: Launch) -> None:
        if isinstance(self.schedule, PtoSchedule):
            pto.start(pto.Tiling(self, self.schedule), launch)
            return
        tiling, workspace = Tiling(self), Workspace.allocate(self, launch)
        cube, vector = Cube(tiling, launch, workspace), Vector(tiling, launch, workspace)
        launch.require_fit(head_dim=self.head_dim, **self.schedule.model_dump(exclude={"style"}))
        launch.start(cube=cube.program, vector=vector.program, tasks=tiling.task_count)

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return {"o": attention(self, inputs)}

    def validation(self, chip: Chip) -> str:
        if isinstance(self.schedule, PtoSchedule) and (beyond := pto.Tiling(self, self.schedule).extensions()):
            return f"not compared with silicon; the schedule is our extension of PTO-ISA's to {', '.join(beyond)}"
        return super().validation(chip)

    def instruction_estimate(self) -> int:
        if isinstance(self.schedule, PtoSchedule):
            return pto.Tiling(self, self.schedule).instruction_estimate()
        tiling, total = Tiling(self), 0.0
        for q_len, kv_len in zip(self.q_lens, self.kv_lens, strict=True):
            tokens = min(q_len, tiling.tile_q)
            keys = kv_len - (q_len + tokens) / 2 if self.causal else kv_len
            chunks = ceil_div(tokens * tiling.head_tile(q_len), 2 * tiling.softmax_rows)
            a_block = 2 * (26 * chunks + 5) + 8.25 * tiling.tile_kv / PAGE_KEYS
            total += tiling.tasks_of_sequence(q_len) * (a_block * keys / tiling.tile_kv + 100 * self.causal + 1)
        return int(total)
