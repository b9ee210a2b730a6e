"""The lightning_indexer kernel: connects the problem, its tiling, and the cube and vector programs."""

from collections.abc import Mapping, Sequence
from typing import Any

from npusim.lang import Array, Chip, Launch, ceil_div

from .cube import MMAD, Cube
from .problem import Problem
from .reference import best_keys
from .scores import HEAD_GROUP
from .tiling import BLOCK_KEYS, Tiling
from .vector import Vector
from .workspace import Workspace


class LightningIndexer(Problem):
    """Scores every key for each token, and selects the best ones for sparse attention."""

    def launch(self, launch: Launch) -> None:
        tiling, workspace = Tiling(self, launch.chip.cube_cores), Workspace(self, launch)
        cube, vector = Cube(self, tiling, launch, workspace), Vector(self, tiling, launch, workspace)
        launch.require_fit(heads=self.heads)
        launch.start(cube=cube.program, vector=vector.program, tasks=tiling.blocks)

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        return {"kv_splits": ("auto", 1)}

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return best_keys(self, inputs)

    def instruction_estimate(self) -> int:
        per_block = self.heads + 5 * ceil_div(self.heads, HEAD_GROUP) + 14 + 16 * ceil_div(self.heads, MMAD)
        return per_block * sum(ceil_div(keys, BLOCK_KEYS) for keys in self.token_keys)

    def validation(self, chip: Chip) -> str:
        whole_tiles = "; the schedule is our extension of upstream's for tiles that are not split"
        return super().validation(chip) + whole_tiles * (self.schedule.kv_splits == 1)
