"""Element types, and exact conversions between them that are quick on any values."""

from functools import cache
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Where no unit computes on fp8 (E4M3FN) or bool, they are moved, and then viewed as int8.
ITEM_BYTES = {"fp16": 2, "bf16": 2, "fp32": 4, "fp8": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8, "bool": 1}
# An element of int4x2 is a byte with two values, the first in its low half.
ITEM_BYTES |= {"uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8, "int4x2": 1}
B16, B32 = ("fp16", "bf16", "int16", "uint16"), ("fp32", "int32", "uint32")  # for instructions that only move bits
# fp4 (E2M1) is only a type of inputs and outputs. In GM it is int8, with two values in each byte.
FLOATS = ("fp16", "bf16", "fp32", "fp8", "fp4")
FP4_BLOCK = 16  # values that share a scale
LARGEST = {"fp16": 65504.0, "bf16": 3.3895313892515355e38, "fp32": 3.4028234663852886e38, "fp8": 448.0, "fp4": 6.0}

_FP16_OVERFLOW_BITS = 0x477FF000  # 65520, the least fp32 that rounds to infinity
_FP16_LEAST_EXPONENT = 113  # of 2 ** -14, in fp32's exponent field
_SMALL = 1024  # elements; below this, numpy's single call is faster than our several
_LARGE = 2**16  # elements; `take` copies its indices to 8 bytes each, so it gets no more at once


@cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    if name := {"bf16": "bfloat16", "fp8": "float8_e4m3fn", "fp4": "float4_e2m1fn"}.get(dtype):
        import ml_dtypes  # only runs with values pay for this import

        extra: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return extra
    return np.dtype("uint8" if dtype == "int4x2" else dtype.replace("fp", "float"))


@cache
def _fp16_table() -> Array:
    with np.errstate(invalid="ignore"):
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def pack_fp4(values: Array) -> Array:
    """Rounds to nearest even, saturating. The even element of a pair is the low half of its byte."""
    codes = values.astype(numpy_dtype("fp4")).view(np.uint8)
    pairs: Array = codes[..., ::2] | codes[..., 1::2] << 4
    return pairs.view(np.int8)


def unpack_fp4(pairs: Array) -> Array:
    """As fp32, with a last axis twice as long."""
    codes = np.stack([pairs.view(np.uint8) & 15, pairs.view(np.uint8) >> 4], axis=-1)
    return codes.reshape(*pairs.shape[:-1], -1).view(numpy_dtype("fp4")).astype(np.float32)


def pack_int4(values: Array) -> Array:
    codes = values.astype(np.int8).view(np.uint8) & 15
    pairs: Array = codes[..., ::2] | codes[..., 1::2] << 4
    return pairs


def unpack_int4(pairs: Array) -> Array:
    """As int8, with a last axis twice as long."""
    high_halves = np.stack([pairs << 4, pairs], axis=-1).view(np.int8)
    return (high_halves >> 4).reshape(*pairs.shape[:-1], -1)


def bits_of(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def assign(out: Array, values: Any) -> None:
    out[...] = values


def assign_transposed(out: Array, values: Array) -> None:
    bits_of(out)[...] = bits_of(values).swapaxes(-1, -2)  # numpy moves its own types faster than bf16


def as_type(number: Any, dtype: np.dtype[Any]) -> Array:
    """A number as the scalar unit passes it on. To an integer type it is cut towards 0, and keeps its low bits."""
    if isinstance(number, np.ndarray) or dtype.kind not in "iu":
        return np.asarray(number, dtype)
    whole = int(number) if isfinite(number) else 0
    return np.array(whole % 2**64, np.uint64).astype(dtype)


def assign_number(out: Array, number: Any) -> None:
    out[...] = as_type(number, out.dtype)


def widen(values: Array) -> Array:
    """As fp32, exactly for the 16-bit floats."""
    if values.itemsize != 2 or values.size < _SMALL or values.dtype.kind in "iu":
        return values.astype(np.float32, copy=False)
    if values.dtype == np.float16:
        return _from_fp16(values.view(np.uint16))
    bits = values.view(np.uint16).astype(np.uint32)  # bf16 is the upper half of fp32
    bits <<= 16
    return bits.view(np.float32)


def _from_fp16(bits: Array) -> Array:
    if bits.size <= _LARGE:
        return _fp16_table().take(bits, mode="wrap")
    flat, wide = bits.ravel(), np.empty(bits.size, np.float32)
    for first in range(0, bits.size, _LARGE):
        _fp16_table().take(flat[first : first + _LARGE], out=wide[first : first + _LARGE], mode="wrap")
    return wide.reshape(bits.shape)


@cache
def float_name(dtype: np.dtype[Any]) -> str:
    """Our name for one of numpy's float types, or "" for any other type."""
    return next((name for name in FLOATS if numpy_dtype(name) == dtype), "")


def narrow_into(out: Array, values: Array, saturate: bool = False) -> None:
    """Stores fp32 values as `narrow` rounds them. Where numpy's own cast is quick, it needs no temporary array."""
    dtype = float_name(out.dtype)
    out[...] = narrow(values, dtype, saturate) if dtype == "fp16" or (saturate and dtype) else values


def narrow(values: Array, dtype: str, saturate: bool = False) -> Array:
    """fp32 values rounded to a float type, to nearest with ties to even."""
    if saturate and dtype != "fp32":
        values = np.clip(np.nan_to_num(values, nan=0.0), -LARGEST[dtype], LARGEST[dtype])
    if dtype == "fp16" and values.size >= _SMALL:
        return _to_fp16(values)
    return values.astype(numpy_dtype(dtype), copy=False)


def _to_fp16(values: Array) -> Array:
    """numpy's own cast is ten times slower on the tiny values of a peaked softmax."""
    bits: Array = values.view(np.uint32)
    magnitude = bits
    largest = bits.max()
    if signed := largest >= 2**31:
        magnitude = bits & 0x7FFFFFFF
        largest = magnitude.max()
    if largest >= _FP16_OVERFLOW_BITS:
        return values.astype(np.float16)
    # Adding 2 ** (exponent + 13) makes the FPU round to fp16's spacing, and leaves the count of spacings in
    # the low bits. The addend's own low bits hold fp16's exponent field, so the sum ends in the result.
    addend = magnitude >> 23
    np.maximum(addend, _FP16_LEAST_EXPONENT, out=addend)
    addend *= (1 << 23) + (1 << 10)
    addend += (13 << 23) - (_FP16_LEAST_EXPONENT << 10)
    half = (magnitude.view(np.float32) + addend.view(np.float32)).view(np.uint32)
    if signed:
        half |= (bits >> 16) & 0x8000
    rounded: Array = half.astype(np.uint16).view(np.float16)
    return rounded
