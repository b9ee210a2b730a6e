"""The cube unit's one instruction."""

import numpy as np

from npusim.hardware import Chip
from npusim.isa.dtypes import Array, widen
from npusim.isa.instruction import Instruction, require, require_aligned, require_tile, ticks
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div

_ACCUMULATOR = {"fp16": "fp32", "bf16": "fp32", "fp32": "fp32", "int8": "int32"}
_LARGEST_EXTENT = 4095
_FRACTAL_MACS = 16**3
_EXACT_INT8_DEPTH = 1024  # up to here, sums of int8 products stay within fp32's 24 bits


def _product(a: Array, b: Array) -> Array:
    if a.dtype == np.int8 and a.shape[1] > _EXACT_INT8_DEPTH:
        return np.asarray(a.astype(np.float64) @ b.astype(np.float64).T)
    return np.asarray(widen(a) @ widen(b).T)


def _overwrite(c: Array, a: Array, b: Array) -> None:
    if c.dtype == np.int32:
        c[...] = _product(a, b)
    else:
        np.matmul(widen(a), widen(b).T, out=c)


def _accumulate(c: Array, a: Array, b: Array) -> None:
    if c.dtype == np.int32:
        c[...] = np.clip(c + _product(a, b).astype(np.int64), -(2**31), 2**31 - 1)
    else:
        c += _product(a, b)


def mmad(chip: Chip, c: Tile, a: Tile, b: Tile, accumulate: bool) -> Instruction:
    """c[m, n] = a[m, k] times the transpose of b[n, k], added to c if `accumulate`."""
    require_tile("mmad", a, "L0A", _ACCUMULATOR)
    require_tile("mmad", b, "L0B", (a.dtype,))
    require_tile("mmad", c, "L0C", (_ACCUMULATOR[a.dtype],))
    require(
        len(a.shape) == len(b.shape) == 2 and a.shape[1] == b.shape[1] and c.shape == (a.shape[0], b.shape[0]),
        "mmad",
        "the shapes must be c[m, n], a[m, k], b[n, k]",
        c,
        a,
        b,
    )
    (m, k), n = a.shape, b.shape[0]
    require(max(m, n, k) <= _LARGEST_EXTENT, "mmad", f"m, n and k are at most {_LARGEST_EXTENT}", c, a, b)
    for tile in (c, a, b):
        require_aligned("mmad", tile)
    fractals = ceil_div(m, 16) * ceil_div(n, 16) * ceil_div(k * a.item_bytes, BLOCK_BYTES)
    cycles = fractals * (2 if a.dtype == "fp32" else 1) * _FRACTAL_MACS / chip.cube_macs_per_cycle
    busy, latency = ticks(cycles + chip.mmad_gap_cycles), ticks(chip.mmad_latency_cycles)
    effect = _accumulate if accumulate else _overwrite
    return Instruction("mmad", "M", effect, c, (a, b), busy, latency, reads_dst=accumulate)
