"""The vector unit's conversions between types, with the chip's rounding modes."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from npusim.isa.dtypes import Array, as_type, bits_of, narrow_into, pack_int4, unpack_int4, widen
from npusim.isa.instruction import NUMBER, OPTION, Definition, reads, require, require_axes, writes
from npusim.isa.lanes import LANEWISE_RULES, check_lanewise
from npusim.isa.tile import Tile

Rounding = Literal["rint", "floor", "ceil", "round", "trunc", "odd"]

_FIVE = ("rint", "floor", "ceil", "round", "trunc")
_EXACT, _ANY = ("none",), ("none", *_FIVE)
# By source and destination. There is no cast from fp32 to int8, or from fp16 to bf16: kernels go through fp16 and fp32.
MODES: dict[str, dict[str, tuple[str, ...]]] = {
    "fp32": {"fp16": (*_ANY, "odd"), "bf16": _FIVE, "int32": _FIVE, "int16": _FIVE, "int64": _FIVE, "fp32": _FIVE},
    "fp16": {"fp32": _EXACT, "int32": _FIVE, "int16": _FIVE, "int8": _ANY, "uint8": _ANY, "int4x2": _ANY},
    "bf16": {"fp32": _EXACT, "int32": _FIVE},
    "int32": {"fp32": _ANY, "fp16": (*_ANY, "odd"), "int16": _EXACT, "int64": _EXACT},  # to fp16, it ignores the mode
    "int64": {"fp32": _ANY, "int32": _EXACT},
    "int16": {"fp32": _EXACT, "fp16": _ANY},
    "int8": {"fp16": _EXACT},
    "uint8": {"fp16": _EXACT},
    "int4x2": {"fp16": _EXACT},
}
_TYPES = [(dst, src) for src, targets in MODES.items() for dst in targets]
_TO_WHOLE: dict[str, Callable[[Array], Array]] = {
    "none": np.rint,
    "rint": np.rint,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": lambda values: np.trunc(values + np.copysign(0.5, values)),  # in float64, this sum is exact enough
}


def _to_integer(values: Array, rounding: str, lowest: int, highest: int, clamps: bool) -> Array:
    """As int64. Without `clamps`, only the low bits are right."""
    if values.dtype.kind in "iu":
        return np.clip(values.astype(np.int64), lowest, highest) if clamps else values.astype(np.int64)
    whole = np.nan_to_num(_TO_WHOLE[rounding](widen(values).astype(np.float64)))
    if not clamps:
        low = np.fmod(whole, 2.0**64)
        return np.asarray(np.where(low < 0, -(-low).astype(np.uint64), low.astype(np.uint64)), np.int64)
    return np.where(whole >= highest, highest, np.clip(whole, lowest, highest).astype(np.int64))


def _directed(values: Array, dtype: np.dtype[Any], rounding: str) -> Array:
    """The nearest float, or its neighbour on the other side of the value."""
    nearest = values.astype(dtype)
    if values.dtype == np.int64:  # float64 does not hold them, so Python's integers subtract
        excess = (np.vectorize(int, [object])(nearest) - values.astype(object)).astype(np.float64)
    else:
        excess = np.nan_to_num(nearest.astype(np.float64) - values, nan=0.0, posinf=np.inf, neginf=-np.inf)
    other = np.nextafter(nearest, np.where(excess > 0, -np.inf, np.inf).astype(dtype))
    nearest_is_larger = (excess > 0) == (values > 0)  # in magnitude
    spacing = abs(other.astype(np.float64) - nearest.astype(np.float64))
    takes_other = {
        "floor": excess > 0,
        "ceil": excess < 0,
        "trunc": nearest_is_larger,
        "round": ~nearest_is_larger & (2 * abs(excess) == spacing),
        "odd": bits_of(nearest) & 1 == 0,
    }[rounding]
    return np.where(takes_other & (excess != 0), other, nearest)


def _cast(out: Array, values: Array, rounding: str = "rint", clamps: bool = True, saturate: bool = False) -> None:
    """To an integer, NaN becomes 0."""
    if out.dtype.kind in "iu":
        limits = np.iinfo(out.dtype)
        out[...] = _to_integer(values, rounding, limits.min, limits.max, clamps)
    elif out.dtype == values.dtype:
        out[...] = _TO_WHOLE[rounding](values.astype(np.float64)) + 0.0
    elif rounding in ("none", "rint"):
        narrow_into(out, widen(values), saturate)
    else:
        narrow_into(out, widen(_directed(values, out.dtype, rounding)), saturate)


def _to_int4(out: Array, values: Array, rounding: str, clamps: bool) -> None:
    out[...] = pack_int4(_to_integer(values, rounding, -8, 7, clamps))


def _from_int4(out: Array, pairs: Array, *options: Any) -> None:
    out[...] = unpack_int4(pairs)


def _scaled(out: Array, values: Array, scale: float, saturate: bool = False) -> None:
    rounded = (values * as_type(scale, out.dtype).astype(np.float64)).astype(out.dtype)
    narrow_into(out, widen(rounded), saturate)


def _check(name: str, dst: Tile, src: Tile, rounding: str = "rint", clamps: bool = True) -> None:
    modes = MODES[src.dtype][dst.dtype]
    allowed = ("rint", *modes) if modes is _EXACT and type(dst) is Tile else modes  # the default in `npusim.lang`
    require(rounding in allowed, name, f"these types round by {' or '.join(allowed)}, not {rounding!r}", dst, src)
    if "int4x2" not in (dst.dtype, src.dtype):
        return check_lanewise(name, dst, src)
    pairs, values = (dst, src) if dst.dtype == "int4x2" else (src, dst)
    require_axes(name, pairs)
    fits = values.shape == (*pairs.shape[:-1], 2 * pairs.shape[-1])
    return require(fits, name, "an element of int4x2 holds two values, so it has half the columns", dst, src)


_UNARY = writes("UB"), reads("UB")
_WITH_MODES = *_UNARY, OPTION, OPTION  # the rounding, and whether integers clamp
_NEAREST = Definition("cast", "cast", _UNARY, _cast, _TYPES, _check, True, rules=LANEWISE_RULES, lenient=True)
_BY_MODE = _NEAREST._replace(roles=_WITH_MODES, lenient=False)
TABLE = {
    "cast": _NEAREST,
    "cast by mode": _BY_MODE,
    "cast to int4": _BY_MODE._replace(effect=_to_int4, saturates=False, rules=()),
    "cast from int4": _BY_MODE._replace(effect=_from_int4, saturates=False, rules=()),
    "cast scaled": _BY_MODE._replace(
        roles=(*_UNARY, NUMBER), effect=_scaled, types=[("fp16", "int32")], check=check_lanewise
    ),
}


def key_for(dst_dtype: str, src_dtype: str) -> str:
    """The entry that takes a rounding mode for these types."""
    return "cast to int4" if dst_dtype == "int4x2" else "cast from int4" if src_dtype == "int4x2" else "cast by mode"
