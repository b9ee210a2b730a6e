"""Short instruction sequences that several kernels use."""

from collections.abc import Callable
from typing import Literal

from npusim.lang import CubeCore, Tile, VectorCore, ceil_div, round_up

STRIP = 64  # the number of fp32 elements in one repeat of a vector instruction


def mmad(
    core: CubeCore, c: Tile, a: Tile, b: Tile, *scales: Tile, accumulate: bool = False, unit_flag: int = 0
) -> None:
    """An mmad, with a barrier after it if it writes fewer than 10 fractals and so is too short to hide its latency."""
    if scales:
        core.mmad_mx(c, a, b, *scales, accumulate=accumulate, unit_flag=unit_flag)
    else:
        core.mmad(c, a, b, accumulate=accumulate, unit_flag=unit_flag)
    if (c.shape[0] // 16) * (c.shape[1] // 16) < 10:
        core.barrier("M")


def strips(tile: Tile) -> list[Tile]:
    """Splits an fp32 matrix into strips of columns, each one repeat wide."""
    columns = tile.shape[1]
    return [tile[:, first : min(first + STRIP, columns)] for first in range(0, columns, STRIP)]


def by_row(core: VectorCore, operation: Callable[..., None], tile: Tile, values: Tile, scratch: Tile) -> None:
    """tile[r] = operation(tile[r], values[r]). `values` must be padded to a multiple of 8 rows."""
    rows = tile.shape[0]
    blocks = scratch.view(round_up(rows, 8), 8)
    core.brcb(blocks, values[: blocks.shape[0]])
    core.barrier("V")
    for strip in strips(tile):
        operation(strip, strip, blocks[:rows, :1])
    core.barrier("V")


def reduce_rows(core: VectorCore, how: Literal["max", "sum"], out: Tile, tile: Tile, scratch: Tile) -> None:
    """out[r] = the maximum or sum of tile[r], reduced 8 elements at a time. The row count is a multiple of 8."""
    reduce, merge = (core.block_max, core.max) if how == "max" else (core.block_sum, core.add)
    rows, columns = tile.shape
    blocks, rest = scratch.view(rows, 8), scratch[rows * 8 :]
    with core.chained():
        if columns in (256, 512):
            eighths = rest.view(rows, columns // 8)
            reduce(eighths, tile)
            reduce(blocks[:, : columns // 64], eighths)
            reduce(out, blocks[:, : columns // 64])
            return
        for i, strip in enumerate(strips(tile)):
            reduced = blocks[:, : ceil_div(strip.shape[1], 8)]
            reduce(reduced, strip)
            reduce(rest[:rows] if i else out, reduced)
            if i:
                merge(out, out, rest[:rows])
