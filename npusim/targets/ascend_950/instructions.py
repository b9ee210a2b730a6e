"""The moves and the mmads in which the 950 differs from the A2."""

from functools import partial

import numpy as np

from npusim.isa import cube, moves
from npusim.isa.dtypes import Array, assign, widen
from npusim.isa.instruction import Definition, reads, require, same_types, writes
from npusim.isa.tile import Tile

SCALE_SPACES = {"L0A": "SCALE_A", "L0B": "SCALE_B"}
_MX_RUN = 32  # elements along K that share a scale
_MX_DEPTH, _MX_ALIGNMENT_BYTES, _SCALE_ADDRESS_DIVISOR = 64, 1024, 16
_E8M0 = np.append(2.0 ** np.arange(-127, 128), np.nan).astype(np.float32)

# The keys of the A2's table that begin so are gone. Each comes with what to use instead.
REMOVED = {
    "GM>L0": "load the tile into L1 first",
    "L1>GM": "its cube core has no MTE3, so use fixpipe from L0C, or copy_to_ub",
    "fill L0": "fill a tile of L1, and copy that",
}


def _split(axis: int) -> Definition:
    """L0C to both UBs: the first half of the rows or the columns to vector core 0, and the rest to vector core 1."""
    what, multiple = (("rows", 2), ("columns", 32))[axis]

    def effect(first: Array, second: Array, src: Array) -> None:
        half = first.shape[axis]
        first[...], second[...] = (src[:, :half], src[:, half:]) if axis else (src[:half], src[half:])

    def check(name: str, dst: Tile, _: Tile, src: Tile) -> None:
        require(len(src.shape) == 2, name, "L0C holds matrices", src)
        require(src.shape[axis] % multiple == 0, name, f"a split needs a multiple of {multiple} {what}", src)
        half = tuple(extent // 2 if place == axis else extent for place, extent in enumerate(src.shape))
        require(dst.shape == half, name, f"the destination is one vector core's half, {list(half)}", dst, src)
        require(dst.dtype == src.dtype, name, "a write to both UBs cannot convert", dst, src)

    roles = writes("UB"), writes("UB"), reads("L0C")
    return Definition("L0C>UB", "l0c_to_both_ubs", roles, effect, check=check, call="fixpipe_split")


def _load_scales(space: str) -> Definition:
    def check(name: str, dst: Tile, src: Tile) -> None:
        require(len(src.shape) == 2 and dst.shape == src.shape, name, "both shapes must be [k / 32, rows]", dst, src)

    roles, types = (writes(space), reads("L1")), same_types(["uint8"], 2)
    return Definition(f"L1>{space}", "l1_to_scales", roles, assign, types, check, call="copy_scales")


def _scaled(values: Array, scales: Array) -> Array:
    runs = widen(values).reshape(len(values), -1, _MX_RUN)
    return np.asarray(runs * _E8M0[scales.T, None]).reshape(values.shape)


def _with_mx(plain: Definition) -> Definition:
    def effect(c: Array, a: Array, b: Array, a_scales: Array, b_scales: Array) -> None:
        plain.effect(c, _scaled(a, a_scales), _scaled(b, b_scales))

    roles, types = (*plain.roles, *map(reads, SCALE_SPACES.values())), [("fp32", "fp8", "fp8", "uint8", "uint8")]
    check = partial(_check_mx, plain)
    return plain._replace(roles=roles, effect=effect, types=types, check=check, call="mmad_mx", rules=(), lenient=False)


def _check_mx(plain: Definition, name: str, c: Tile, a: Tile, b: Tile, *scales: Tile) -> None:
    assert plain.check
    plain.check(name, c, a, b)
    require(len(a.shape) == 2 and a.shape[1] % _MX_DEPTH == 0, name, f"k must be a multiple of {_MX_DEPTH}", a)
    for operand, its in zip((a, b), scales, strict=True):
        shape, offset = (operand.shape[1] // _MX_RUN, operand.shape[0]), operand.offset // _SCALE_ADDRESS_DIVISOR
        start = f"an operand starts on a multiple of {_MX_ALIGNMENT_BYTES} bytes, not at byte {operand.offset}"
        require(operand.offset % _MX_ALIGNMENT_BYTES == 0, name, start, operand)
        require(its.shape == shape, name, f"the scales must have shape {list(shape)}", operand, its)
        place = f"the chip reads the scales at their operand's address / 16, which is byte {offset}, not {its.offset}"
        require(its.offset == offset, name, place, operand, its)


def _with_fp8(mmad: Definition) -> Definition:
    """fp8 takes the place of int4."""
    return mmad._replace(types=[("fp32", "fp8", "fp8", *each[3:]) if "int4x2" in each else each for each in mmad.types])


def _move(like: str, src: str, dst: str, cost_class: str) -> Definition:
    return moves.TABLE[like]._replace(name=f"{src}>{dst}", cost_class=cost_class, roles=(writes(dst), reads(src)))


NEW = {
    "L0C>both UBs, split by rows": _split(0),
    "L0C>both UBs, split by columns": _split(1),
    "UB>L1 NZ": _move("GM>L1 NZ", "UB", "L1", "ub_to_l1_nz"),
    "L1>UB": _move("GM>UB", "L1", "UB", "l1_to_ub"),
    **{f"L1>{space}": _load_scales(space) for space in SCALE_SPACES.values()},
    **{f"{key} with MX scales": _with_mx(cube.TABLE[key]) for key in ("mmad", "mmad_accumulate")},
}
CHANGED = {key: _with_fp8(cube.TABLE[key]) for key in ("mmad", "mmad_accumulate", "mmad_bias")}
