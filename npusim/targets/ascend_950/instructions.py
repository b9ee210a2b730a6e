"""The moves and the mmads that the 950 adds to the A2's."""

from npusim.isa.dtypes import ITEM_BYTES, Array, assign
from npusim.isa.instruction import Definition, reads, require, same_shapes, same_types, writes
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div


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


def _join_strips(dst: Array, src: Array) -> None:
    bits = f"u{src.itemsize}"  # numpy moves its own types faster than bf16
    dst.view(bits)[...] = src.view(bits).transpose(1, 0, 2).reshape(src.shape[1], -1)[:, : dst.shape[1]]


def _check_strips(name: str, dst: Tile, src: Tile) -> None:
    lanes = BLOCK_BYTES // dst.item_bytes
    fits = len(dst.shape) == 2 and src.shape == (ceil_div(dst.shape[1], lanes), dst.shape[0], lanes)
    require(fits, name, f"[rows, columns] is loaded from [columns / {lanes}, rows, {lanes}]", dst, src)


_ANY_TYPE = same_types(ITEM_BYTES, 2)
TABLE = {
    "L0C>both UBs, split by rows": _split(0),
    "L0C>both UBs, split by columns": _split(1),
    "UB>L1 NZ": Definition(
        "UB>L1", "ub_to_l1_nz", (writes("L1"), reads("UB")), _join_strips, _ANY_TYPE, _check_strips, call="copy_nz"
    ),
    "L1>UB": Definition("L1>UB", "l1_to_ub", (writes("UB"), reads("L1")), assign, _ANY_TYPE, same_shapes, call="copy"),
}
