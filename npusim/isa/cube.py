"""The cube unit's instruction: c[m, n] = a[m, k] times the transpose of b[n, k], plus c or a row of biases."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npusim.isa.dtypes import Array, bits_of, unpack_int4, widen
from npusim.isa.instruction import Definition, reads, require, updates, writes
from npusim.isa.moves import starts_on_fractal
from npusim.isa.tile import Tile

_TYPES = [("fp32", "fp16", "fp16"), ("fp32", "bf16", "bf16"), ("fp32", "fp32", "fp32"), ("int32", "int8", "int8")]
_TYPES += [("int32", "int4x2", "int4x2")]
MAX_EXTENT = 4095
_EXACT_INT8_DEPTH = 1024  # up to here, sums of int8 products stay within fp32's 24 bits
_HF32_DROPPED_BITS = 13  # a guess: the vendor says only that HF32 has fewer bits


def _product(a: Array, b: Array) -> Array:
    if a.dtype == np.uint8:
        a, b = unpack_int4(a), unpack_int4(b)
    if a.dtype == np.int8 and a.shape[-1] > _EXACT_INT8_DEPTH:
        return np.asarray(a.astype(np.float64) @ b.astype(np.float64).T)
    return np.asarray(widen(a) @ widen(b).T)


def _overwrite(c: Array, a: Array, b: Array) -> None:
    if c.dtype == np.int32 or a.ndim == 1:
        c[...] = _product(a, b)
    else:
        np.matmul(widen(a), widen(b).T, out=c)


def _accumulate(c: Array, a: Array, b: Array) -> None:
    if c.dtype == np.int32:
        c[...] = np.clip(c + _product(a, b).astype(np.int64), -(2**31), 2**31 - 1)
    else:
        c += _product(a, b)


def _from_bias(c: Array, a: Array, b: Array, bias: Array) -> None:
    c[...] = bias
    _accumulate(c, a, b)


def _hf32(values: Array) -> Array:
    """Rounded to nearest, with ties to even."""
    bits, unit = bits_of(values), 1 << _HF32_DROPPED_BITS
    rounded = (bits + (unit // 2 - 1) + (bits >> _HF32_DROPPED_BITS & 1)) // unit * unit
    return np.where(np.isfinite(values), rounded.view(np.float32), values)


def _in_hf32(effect: Callable[..., None], c: Array, a: Array, b: Array, *bias: Array) -> None:
    effect(c, _hf32(a), _hf32(b), *bias)


def _check(name: str, c: Tile, a: Tile, b: Tile, *bias: Tile) -> None:
    m, k = (1, *a.shape)[-2:] if len(a.shape) in (1, 2) else (0, 0)
    fits = len(b.shape) == 2 and k == b.shape[1] and c.shape == (m, b.shape[0])
    require(fits, name, "the shapes must be c[m, n], a[m, k], b[n, k]; with m = 1, a can be [k]", c, a, b)
    too_large = type(c) is Tile and max(m, k * (2 if a.dtype == "int4x2" else 1), b.shape[0]) > MAX_EXTENT
    require(not too_large, name, f"m, n and k are at most {MAX_EXTENT}", c, a, b)
    require(all(each.shape == c.shape[1:] for each in bias), name, "the bias has a value for each column", c, *bias)


def _entries(key: str, effect: Callable[..., None], c: Any, *bias: Any) -> dict[str, Definition]:
    types = [(*each, *each[: len(bias)]) for each in _TYPES]
    roles = c, reads("L0A"), reads("L0B"), *bias
    plain = Definition("mmad", "mmad", roles, effect, types, _check, rules=(starts_on_fractal,), lenient=not bias)
    fp32 = [each for each in types if each[1] == "fp32"]
    hf32 = plain._replace(cost_class="mmad_hf32", effect=partial(_in_hf32, effect), types=fp32, lenient=False)
    return {key: plain, f"{key} hf32": hf32}


TABLE = {
    **_entries("mmad", _overwrite, writes("L0C")),
    **_entries("mmad_accumulate", _accumulate, updates("L0C")),
    **_entries("mmad_bias", _from_bias, writes("L0C"), reads("BT")),
}
