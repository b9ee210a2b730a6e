"""The moves out of L0C, which can round, scale and apply ReLU on the way."""

from numbers import Real
from typing import Any

import numpy as np

from npusim.errors import fault
from npusim.isa.atomics import with_atomics
from npusim.isa.dtypes import LARGEST, Array, narrow_into, widen
from npusim.isa.instruction import NUMBER, OPTION, Definition, reads, require, same_shapes, writes
from npusim.isa.tile import Tile

_PLAIN_TYPES = [("fp32", "fp32"), ("fp16", "fp32"), ("bf16", "fp32"), ("int32", "int32")]
SCALED_TYPES = [("fp16", "int32"), *((dst, src) for dst in ("int8", "uint8") for src in ("fp32", "int32"))]
# The fields of a scale word.
_SCALE_BITS, _SHIFTS, _OFFSET_SHIFT, _SIGNED = 0xFFFFE000, 1 << 36, 37, 1 << 46


def scale_word(scale: float, offset: int = 0, signed: bool = True) -> int:
    """The 64 bits that tell fixpipe how to scale. Only the upper 19 bits of the fp32 `scale` count."""
    if offset not in range(-256, 256):
        raise fault("illegal", f"fixpipe: the offset is -256 to 255; got {offset!r}")
    if not (isinstance(scale, Real) and abs(float(scale)) <= LARGEST["fp32"]):
        raise fault("illegal", f"fixpipe: the scale is a finite fp32 number, or a tile in FB; got {scale!r}")
    return int(np.float32(scale).view(np.uint32)) | (int(offset) & 511) << _OFFSET_SHIFT | _SIGNED * signed


def _relu(out: Array, sums: Array, saturate: bool = False) -> None:
    narrow_into(out, np.maximum(sums, 0), saturate)


def _scaled(out: Array, sums: Array, word: Any, relu: bool, saturate: bool = False) -> None:
    words = np.asarray(word, np.uint64)
    scales = (words & _SCALE_BITS).astype(np.uint32).view(np.float32)
    if (words & _SHIFTS).any() or not np.isfinite(scales).all():
        problem = "a scale word must be written, with a finite scale, and with bit 36 off, since no shift is modelled"
        raise fault("illegal", f"fixpipe: {problem}")
    scaled = widen(np.maximum(sums, 0) if relu else sums) * scales
    if out.itemsize == 2:
        narrow_into(out, scaled, saturate)
        return
    offsets = ((words >> _OFFSET_SHIFT & 511).astype(np.int32) ^ 256) - 256
    lowest = np.where(words & _SIGNED, -128, 0)
    whole = np.nan_to_num(np.rint(scaled)).clip(-256, 255).astype(np.int32)
    out[...] = (whole + offsets).clip(lowest, lowest + 255)


def _check_columns(name: str, dst: Tile, src: Tile, words: Tile, relu: bool) -> None:
    same_shapes(name, dst, src)
    require(words.shape == src.shape[-1:], name, "it needs a scale word for each column", src, words)


def _starts_on_a_strip(dst: Tile, src: Tile, *others: Any) -> str | None:
    return "its part of L0C must start on a multiple of 16 columns, which is 64 bytes" if src.offset % 64 else None


def _narrows(dst: Tile, src: Tile, *others: Any) -> str | None:
    return "only a narrower type can go to L1" if dst.dtype == src.dtype else None


def _entries(space: str) -> dict[str, Definition]:
    name, roles = f"L0C>{space}", (writes(space), reads("L0C"))
    rules = (_starts_on_a_strip, _narrows) if space == "L1" else (_starts_on_a_strip,)
    cost_class = f"l0c_to_{space.lower()}"
    plain = Definition(name, cost_class, roles, narrow_into, _PLAIN_TYPES, same_shapes, True, "fixpipe", rules)
    scaled = plain._replace(roles=(*roles, NUMBER, OPTION), effect=_scaled, types=SCALED_TYPES, by_data=True)
    by_column = [(*types, "uint64") for types in SCALED_TYPES]
    return {
        name: plain._replace(lenient=True),
        f"{name} relu": plain._replace(effect=_relu),
        f"{name} scaled": scaled,
        f"{name} by column": scaled._replace(
            roles=(*roles, reads("FB"), OPTION), types=by_column, check=_check_columns
        ),
    }


TABLE = with_atomics(_entries("GM") | _entries("L1") | _entries("UB"))
