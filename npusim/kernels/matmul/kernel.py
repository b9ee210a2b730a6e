"""The matmul kernel: connects the problem, its tiling and the cube program."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from npusim.lang import Array, Chip, Launch, ceil_div

from .cube import Cube
from .dequantize import CHUNK_COLUMNS, CHUNK_ROWS, Dequantize
from .problem import E8M0_BIAS, MX_RUN, Problem
from .tiling import Tiling

_SIZES = {"tile_m", "tile_n", "l1_ka", "l1_kb", "l0_k", "l1_stages"}
_REFERENCE_COLUMNS = 1024  # of B at a time, since a whole weight matrix is large in float64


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
        a = np.asarray(inputs["a"], np.float64) * (inputs["a_scale"][:, None] if self.dequantizes else 1)
        if self.mx_scales:
            a *= _mx_factors(inputs["a_scale"], axis=1)
        a = np.moveaxis(a, 0, -2)  # so that any heads come first
        c, column_norms = np.empty((*a.shape[:-1], self.n)), np.empty((*a.shape[:-2], 1, self.n), np.float32)
        for first in range(0, self.n, _REFERENCE_COLUMNS):
            columns = slice(first, first + _REFERENCE_COLUMNS)
            b = np.asarray(inputs["b"][..., columns], np.float64)
            if self.dequantizes:
                b *= inputs["b_scale"][columns]
            if self.mx_scales:
                b *= _mx_factors(inputs["b_scale"][:, columns], axis=0)
            c[..., columns], column_norms[..., 0, columns] = a @ b, np.sqrt(np.einsum("...kn,...kn->...n", b, b))
        # No partial sum exceeds the product of the norms. They are fp32, so a small part of that covers their errors.
        scale = np.linalg.norm(a, axis=-1, keepdims=True).astype(np.float32) * 2**-8 * column_norms
        return {"c": np.moveaxis(c, -2, 0), "c.scale": np.moveaxis(scale, -2, 0)}

    def validation(self, chip: Chip) -> str:
        extension = "a product per head" if self.heads else "MX scales" if self.mx_scales else ""
        return super().validation(chip) + f"; the schedule is our extension of upstream's for {extension}" * bool(
            extension
        )

    def instruction_estimate(self) -> int:
        schedule = self.schedule
        slabs, loads_a, loads_b = (ceil_div(self.k, k or 1) for k in (schedule.l0_k, schedule.l1_ka, schedule.l1_kb))
        tiles = ceil_div(self.m, schedule.tile_m) * ceil_div(self.n, schedule.tile_n)
        chunks = ceil_div(self.m, CHUNK_ROWS) * ceil_div(self.n, CHUNK_COLUMNS) * self.dequantizes
        moves = (2 * slabs + loads_a + loads_b) * (1 + self.mx_scales)
        return tiles * (self.heads or 1) * (slabs + moves + 1) + 12 * chunks


def _mx_factors(scales: Array, axis: int) -> Array:
    return np.where(scales == 255, np.nan, 2.0 ** (scales.astype(int) - E8M0_BIAS)).repeat(MX_RUN, axis)
