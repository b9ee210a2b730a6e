"""The matmul kernel: connects the problem, its tiling and the cube program."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from npusim.lang import Array, Chip, Launch, ceil_div

from .cube import Cube
from .dequantize import CHUNK_COLUMNS, CHUNK_ROWS, Dequantize
from .problem import Problem
from .tiling import Tiling

_SIZES = {"tile_m", "tile_n", "l1_ka", "l1_kb", "l0_k", "l1_stages"}


class Matmul(Problem):
    """A matrix product, whose tiles are assigned to cores by a swizzle or as one rectangle per core."""

    def launch(self, launch: Launch) -> None:
        tiling = Tiling(self, launch.chip.cube_cores)
        vector = Dequantize(self, tiling, launch) if self.dequantizes else None
        cube = Cube(self, tiling, launch, vector.workspace if vector else None)
        launch.require_fit(**self.schedule.model_dump(include=_SIZES))
        launch.start(
            cube=cube.program, vector=vector.program if vector else None, groups=tiling.cores, tasks=tiling.tile_count
        )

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
        if self.dequantizes:
            a, b = a * inputs["a_scale"][:, None], b * inputs["b_scale"]
        a = np.moveaxis(a, 0, -2)  # so that any heads come first
        # No partial sum exceeds the product of the norms. They are fp32, so a small part of that covers their errors.
        rows, columns = (np.sqrt(np.einsum("...k,...k", x, x)).astype(np.float32) for x in (a, b.swapaxes(-1, -2)))
        scale = rows[..., None] * 2**-8 * columns[..., None, :]
        return {"c": np.moveaxis(a @ b, -2, 0), "c.scale": np.moveaxis(scale, -2, 0)}

    def instruction_estimate(self) -> int:
        schedule = self.schedule
        slabs, loads_a, loads_b = (ceil_div(self.k, k or 1) for k in (schedule.l0_k, schedule.l1_ka, schedule.l1_kb))
        tiles = ceil_div(self.m, schedule.tile_m) * ceil_div(self.n, schedule.tile_n)
        chunks = ceil_div(self.m, CHUNK_ROWS) * ceil_div(self.n, CHUNK_COLUMNS) * self.dequantizes
        return tiles * (self.heads or 1) * (3 * slabs + loads_a + loads_b + 1) + 12 * chunks
