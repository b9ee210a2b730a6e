"""The cube unit's instruction: c[m, n] = a[m, k] times the transpose of b[n, k]."""

import numpy as np

from npusim.isa.dtypes import Array, widen
from npusim.isa.instruction import Definition, reads, require, updates, writes
from npusim.isa.tile import Tile

_TYPES = [("fp32", "fp16", "fp16"), ("fp32", "bf16", "bf16"), ("fp32", "fp32", "fp32"), ("int32", "int8", "int8")]
_MAX_EXTENT = 4095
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


def _check(name: str, c: Tile, a: Tile, b: Tile) -> None:
    fits = len(a.shape) == len(b.shape) == 2 and a.shape[1] == b.shape[1] and c.shape == (a.shape[0], b.shape[0])
    require(fits, name, "the shapes must be c[m, n], a[m, k], b[n, k]", c, a, b)
    require(max(*a.shape, *b.shape) <= _MAX_EXTENT, name, f"m, n and k are at most {_MAX_EXTENT}", c, a, b)


_A_AND_B = reads("L0A"), reads("L0B")

TABLE = {
    "mmad": Definition("mmad", "mmad", (writes("L0C"), *_A_AND_B), _overwrite, _TYPES, _check),
    "mmad_accumulate": Definition("mmad", "mmad", (updates("L0C"), *_A_AND_B), _accumulate, _TYPES, _check),
}
