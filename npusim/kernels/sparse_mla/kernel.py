"""The sparse_mla kernel: connects the problem, its tiling, and the cube and vector programs."""

from collections.abc import Mapping

from npusim.lang import Array, Launch, ceil_div

from .cube import Cube
from .problem import Problem
from .reference import attention
from .tiling import BLOCK_KEYS, Tiling, Workspace
from .vector import Vector


class SparseMla(Problem):
    """Latent attention of each token over the keys that its row of `indices` names."""

    def launch(self, launch: Launch) -> None:
        tiling, workspace = Tiling(self, launch), Workspace(self, launch)
        cube, vector = Cube(tiling, launch, workspace), Vector(tiling, launch, workspace)
        launch.require_fit(heads=self.heads)
        launch.count_flops(sum(tiling.key_counts) * self.flops_per_key)
        launch.start(cube=cube.program, vector=vector.program, tasks=len(tiling.key_counts))

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return attention(self, inputs)

    def instruction_estimate(self) -> int:
        per_block = 220 + 100 * ceil_div(self.heads, 16)
        return sum(length + per_block * ceil_div(length, BLOCK_KEYS) for length in self.list_lengths)
