"""Puts the problem, its tiling and the program together."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array, Launch, ceil_div

from .cube import Cube
from .problem import Problem
from .tiling import Tiling

_SIZES = {"tile_m", "tile_n", "l1_ka", "l1_kb", "l0_k", "l1_stages"}


class Matmul(Problem):
    """A matrix product, with its tiles dealt out by a swizzle or as a rectangle for each core."""

    def launch(self, launch: Launch) -> None:
        tiling = Tiling(self, launch.chip.cube_cores)
        cube = Cube(self, tiling, launch)
        launch.require_fit(**self.schedule.model_dump(include=_SIZES))
        launch.start(cube=cube.program, groups=tiling.cores, tasks=tiling.tile_count)

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return {"c": np.asarray(inputs["a"], np.float64) @ np.asarray(inputs["b"], np.float64)}

    def instruction_estimate(self) -> int:
        schedule = self.schedule
        slabs, loads_a, loads_b = (ceil_div(self.k, k or 1) for k in (schedule.l0_k, schedule.l1_ka, schedule.l1_kb))
        tiles = ceil_div(self.m, schedule.tile_m) * ceil_div(self.n, schedule.tile_n)
        return tiles * (3 * slabs + loads_a + loads_b + 1)
