"""The matmul kernel: connects the problem, its tiling and the cube program."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from npusim.lang import Array, Chip, Launch, ceil_div

from .cube import Cube
from .problem import Problem
from .tiling import Tiling

_SIZES = {"tile_m", "tile_n", "l1_ka", "l1_kb", "l0_k", "l1_stages"}


class Matmul(Problem):
    """A matrix product, whose tiles are assigned to cores by a swizzle or as one rectangle per core."""

    def launch(self, launch: Launch) -> None:
        tiling = Tiling(self, launch.chip.cube_cores)
        cube = Cube(self, tiling, launch)
        launch.require_fit(**self.schedule.model_dump(include=_SIZES))
        launch.start(cube=cube.program, groups=tiling.cores, tasks=tiling.tile_count)

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        """If the config gives each core a rectangle, tuning does not change the rectangles."""
        l1_k = (None, *(fractals * self.lanes for fractals in (4, 8, 16, 32)))
        space = {
            "tile_n": (256, 32, 64, 96, 128, 192, 512),
            "tile_m": (128, 16, 32, 64, 96, 192, 256),
            "l1_ka": l1_k,
            "l1_kb": l1_k,
            "l0_k": (None, *(fractals * self.lanes for fractals in (2, 4, 8, 16))),
            "preload_next_tile": (False, True),
            "shuffle_k": (False, True),
        }
        if self.schedule.swizzle:
            return space | {"swizzle": [(width, direction) for width in (3, 1, 6) for direction in (0, 1)]}
        return space | {"tile_order": ("m_outer", "n_outer")}

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        a, b = np.asarray(inputs["a"], np.float64), np.asarray(inputs["b"], np.float64)
        # No partial sum exceeds the product of the norms. They are fp32, so a small part of that covers their errors.
        rows, columns = (np.sqrt(np.einsum("ik,ik->i", each, each)).astype(np.float32) for each in (a, b.T))
        return {"c": a @ b, "c.scale": np.outer(rows * 2**-8, columns)}

    def instruction_estimate(self) -> int:
        schedule = self.schedule
        slabs, loads_a, loads_b = (ceil_div(self.k, k or 1) for k in (schedule.l0_k, schedule.l1_ka, schedule.l1_kb))
        tiles = ceil_div(self.m, schedule.tile_m) * ceil_div(self.n, schedule.tile_n)
        return tiles * (3 * slabs + loads_a + loads_b + 1)
