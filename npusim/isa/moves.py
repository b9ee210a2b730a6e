"""Instructions that move tiles between GM and a core's buffers, or from one buffer to another."""

from collections.abc import Callable

from npusim.isa.dtypes import ITEM_BYTES, Array, assign, narrow_into
from npusim.isa.instruction import Definition, reads, require, same_shapes, same_types, writes
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div

_FIXPIPE_TYPES = [("fp32", "fp32"), ("fp16", "fp32"), ("bf16", "fp32"), ("int32", "int32")]


def _copy(
    src: str,
    dst: str,
    cost_class: str,
    effect: Callable[..., None] = assign,
    check: Callable[..., None] = same_shapes,
    suffix: str = "",
) -> Definition:
    roles, types, call = (writes(dst), reads(src)), same_types(ITEM_BYTES, 2), "copy_nz" if suffix else "copy"
    return Definition(f"{src}>{dst}{suffix}", cost_class, roles, effect, types, check, call=call)


def _join_strips(dst: Array, src: Array) -> None:
    dst[...] = src.transpose(1, 0, 2).reshape(src.shape[1], -1)[:, : dst.shape[1]]


def _check_strips(name: str, dst: Tile, src: Tile) -> None:
    lanes = BLOCK_BYTES // dst.item_bytes
    fits = len(dst.shape) == 2 and src.shape == (ceil_div(dst.shape[1], lanes), dst.shape[0], lanes)
    require(fits, name, f"[rows, columns] is loaded from [columns / {lanes}, rows, {lanes}]", dst, src)


def _transpose(dst: Array, src: Array) -> None:
    bits = f"u{src.itemsize}"  # numpy moves its own types faster than bf16
    dst.view(bits)[...] = src.view(bits).T


def _check_matrices(name: str, dst: Tile, src: Tile) -> None:
    require(len(src.shape) == 2, name, "L0 takes matrices", dst, src)
    same_shapes(name, dst, src)


def _check_transposed(name: str, dst: Tile, src: Tile) -> None:
    require(
        len(src.shape) == 2 and dst.shape == src.shape[::-1], name, "the shapes must be [m, n] and [n, m]", dst, src
    )


def _fixpipe(dst: str, cost_class: str) -> Definition:
    """Moves part of L0C out, and rounds fp32 to the destination's type."""
    roles = writes(dst), reads("L0C")
    return Definition(
        f"L0C>{dst}", cost_class, roles, narrow_into, _FIXPIPE_TYPES, same_shapes, saturates=True, call="fixpipe"
    )


TABLE = {
    "GM>UB": _copy("GM", "UB", "gm_to_ub"),
    "UB>GM": _copy("UB", "GM", "ub_to_gm"),
    "UB>L1": _copy("UB", "L1", "ub_to_l1"),
    "GM>L1": _copy("GM", "L1", "gm_to_l1_nz"),  # converts rows (ND) to fractals (NZ) on the way
    "GM>L1 NZ": _copy("GM", "L1", "gm_to_l1", _join_strips, _check_strips, " NZ"),  # the source is NZ already
    "L1>L0A": _copy("L1", "L0A", "l1_to_l0a", check=_check_matrices),
    "L1>L0B": _copy("L1", "L0B", "l1_to_l0b", check=_check_matrices),
    "L1>L0A transposed": _copy("L1", "L0A", "l1_to_l0a_transposed", _transpose, _check_transposed),
    "L1>L0B transposed": _copy("L1", "L0B", "l1_to_l0b_transposed", _transpose, _check_transposed),
    "L0C>GM": _fixpipe("GM", "l0c_to_gm"),
    "L0C>L1": _fixpipe("L1", "l0c_to_l1"),
    "L0C>UB": _fixpipe("UB", "l0c_to_ub"),
}
