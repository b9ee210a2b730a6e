"""The mla_decode kernel: connects the problem, its tiling, and the cube and vector programs."""

from collections.abc import Mapping, Sequence
from typing import Any

from npusim.lang import Array, Chip, Launch, ceil_div

from ..combine import Combine
from .cube_128 import Cube128
from .cube_general import GeneralCube
from .problem import Problem
from .reference import attention
from .tiling import TASK_ROWS, Tiling128, tiling_of
from .vector import CHUNK_ROWS
from .vector_128 import Vector128
from .vector_general import GeneralVector
from .workspace import Workspace


class MlaDecode(Problem):
    """Attention of 1 to 4 new tokens per sequence over a paged latent cache that all heads share."""

    def launch(self, launch: Launch) -> None:
        tiling = tiling_of(self, launch.chip)
        workspace, combine = Workspace(tiling, launch), None
        if parts := tiling.parts_of_split_tokens():
            combine = Combine(launch, launch.tensors["o"][tiling.first_split_token :], parts)
        else:
            tiling.assign_in_rounds(launch)
        all_heads = isinstance(tiling, Tiling128)
        cube = (Cube128 if all_heads else GeneralCube)(tiling, launch, workspace)
        vector = (Vector128 if all_heads else GeneralVector)(tiling, launch, workspace, combine)
        launch.require_fit(heads=self.heads)
        launch.start(cube=cube.program, vector=vector.program, tasks=sum(1 for _ in tiling.all_tasks()))

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        return {"kv_splits": ("auto", "balanced", *range(1, 9), 10, 12, 16, 20, 24, 32, 48)}

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return attention(self, inputs)

    def instruction_estimate(self) -> int:
        if self.heads == TASK_ROWS:
            return 576 * sum(ceil_div(keys, Tiling128.block_keys) for keys in self.token_keys)
        total = 0
        for q_len, kv_len in zip(self.q_lens, self.kv_lens, strict=True):
            rows = q_len * self.heads
            per_page = 72 * ceil_div(rows, TASK_ROWS) + 13 * ceil_div(rows, CHUNK_ROWS)
            total += per_page * ceil_div(kv_len, self.page_size)
        return total

    def validation(self, chip: Chip) -> str:
        tiling = tiling_of(self, chip)
        extensions = {
            "the causal mask": self.hides_keys,
            "the NZ cache": self.cache_mode == "pa_nz",
            "a chosen number of KV splits": self.schedule.kv_splits != "auto",
            "a split of ragged lengths": any(parts < tiling.parts for parts in tiling.parts_of_split_tokens()),
            "a sequence with no keys": 0 in self.kv_lens,
        }
        ours = ", ".join(name for name, used in extensions.items() if used)
        return super().validation(chip) + (f"; the schedule is our extension of upstream's for {ours}" if ours else "")
