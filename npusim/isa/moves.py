"""Instructions that move tiles between GM and a core's buffers, or from one buffer to another."""

from collections.abc import Callable
from typing import Any

from npusim.isa import fixpipe
from npusim.isa.atomics import with_atomics
from npusim.isa.dtypes import (
    B16,
    B32,
    ITEM_BYTES,
    Array,
    as_type,
    assign,
    assign_number,
    assign_transposed,
    bits_of,
    pack_int4,
    unpack_int4,
)
from npusim.isa.instruction import (
    ANY_COPY,
    NUMBER,
    OPTION,
    ChipRule,
    Definition,
    reads,
    require,
    require_axes,
    require_vectors,
    same_shapes,
    same_types,
    whole_number,
    writes,
)
from npusim.isa.tile import BLOCK_BYTES, FRACTAL_ROWS, Tile, ceil_div, round_up

MAX_ND_PITCH = 65535  # elements from row to row, in a copy that converts to NZ


def _copy(
    src: str,
    dst: str,
    cost_class: str,
    effect: Callable[..., None] = assign,
    check: Callable[..., None] = same_shapes,
    *rules: ChipRule,
    suffix: str = "",
) -> Definition:
    roles, call = (writes(dst), reads(src)), "copy_nz" if suffix else "copy"
    return Definition(f"{src}>{dst}{suffix}", cost_class, roles, effect, ANY_COPY, check, False, call, rules, True)


def _join_strips(dst: Array, src: Array) -> None:
    bits_of(dst)[...] = bits_of(src).transpose(1, 0, 2).reshape(src.shape[1], -1)[:, : dst.shape[1]]


def _check_strips(name: str, dst: Tile, src: Tile) -> None:
    lanes = BLOCK_BYTES // dst.item_bytes
    fits = len(dst.shape) == 2 and src.shape == (ceil_div(dst.shape[1], lanes), dst.shape[0], lanes)
    require(fits, name, f"[rows, columns] is loaded from [columns / {lanes}, rows, {lanes}]", dst, src)


def _transpose_int4(dst: Array, src: Array) -> None:
    dst[...] = pack_int4(unpack_int4(src).swapaxes(-1, -2))


def _window(dst: Array, src: Array, value: Any, transposes: bool, image_rows: int) -> None:
    """The rows of the window that lie past the matrix read as `value`."""
    window = dst.T if transposes else dst
    window[: len(src)], window[len(src) :] = src, as_type(value, dst.dtype)


def _check_matrices(name: str, dst: Tile, src: Tile) -> None:
    vector_for_gemv = len(src.shape) == 1 and dst.space == "L0A"
    require(len(src.shape) == 2 or vector_for_gemv or type(dst) is not Tile, name, "L0 takes matrices", dst, src)
    same_shapes(name, dst, src)


def _check_transposed(name: str, dst: Tile, src: Tile) -> None:
    fits = len(src.shape) == 2 and dst.shape == src.shape[::-1]
    require(fits, name, "the shapes must be [m, n] and [n, m]", dst, src)


def _check_transposed_int4(name: str, dst: Tile, src: Tile) -> None:
    fits = len(src.shape) == 2 and dst.shape == (2 * src.shape[1], src.shape[0] / 2)
    require(fits, name, "for int4x2, the shapes must be [n, k / 2] and [k, n / 2]", dst, src)


def starts_on_fractal(*tiles: Any) -> str | None:
    """A tile of `npusim.lang` is row-major, so its offset shows only some of the rows that no fractal starts on."""
    for tile in tiles:
        if type(tile) is Tile and tile.space in ("L0A", "L0B", "L0C"):
            rest = tile.offset % tile.region.layout.alignment_bytes
            if rest >= (tile.strides[-2] if len(tile.shape) > 1 else 1) or (tile.space == "L0C" and rest % 64):
                return (
                    f"its operand in {tile.space} must start on a fractal, so on a multiple of 16 rows and of 32 bytes"
                )
    return None


def _pitch_fits(dst: Tile, src: Tile) -> str | None:
    pitch = src.strides[-2] // src.item_bytes if len(src.shape) > 1 and src.shape[-2] > 1 else 0
    if pitch > MAX_ND_PITCH:
        problem = f"the rows are {pitch} elements apart, and its field holds {MAX_ND_PITCH}"
        return f"{problem}. The chip needs a copy for each row"
    return None


def _needs_fractals(dst: Tile, src: Tile) -> str | None:
    if type(dst) is Tile and len(dst.shape) > 1 and dst.shape[-1] * dst.item_bytes > BLOCK_BYTES:
        return "from GM to L0 the chip does not convert rows to fractals. Use copy_nz on an NZ tensor, or go through L1"
    return None


def _padded(dst: Array, src: Array, value: Any, left: int, repeats_first: bool) -> None:
    dst[...] = src[..., :1] if repeats_first else as_type(value, dst.dtype)
    dst[..., left : left + src.shape[-1]] = src


def _check_padded(name: str, dst: Tile, src: Tile, value: Any, left: int, repeats_first: bool) -> None:
    require_axes(name, dst, src)
    lanes = BLOCK_BYTES // dst.item_bytes
    least = round_up(left + src.shape[-1], lanes)
    fits = dst.shape[:-1] == src.shape[:-1] and dst.shape[-1] in (least, least + lanes) and 0 <= left <= lanes
    problem = f"it writes whole blocks of {lanes} elements, and pads by at most one block on each side"
    require(fits, name, problem, dst, src)


def _padding(space: str, cost_class: str) -> Definition:
    """Its options are the padding on the left, and whether the filler is each row's first element."""
    roles, call = (writes(space), reads("GM"), NUMBER, OPTION, OPTION), "data_copy_pad"
    return Definition(f"GM>{space}", cost_class, roles, _padded, ANY_COPY, _check_padded, False, call, (whole_number,))


def _load_pair(dst: Array, first: Array, second: Array) -> None:
    dst[0], dst[1] = first, second


def _check_pair(name: str, dst: Tile, first: Tile, second: Tile) -> None:
    require_vectors(name, first, second)
    fits = first.shape == second.shape and dst.shape == (2, *first.shape)
    require(fits, name, "the shapes must be [2, n], [n] and [n]", dst, first, second)
    fits = first.region.allocation == second.region.allocation and first.region.read_only
    require(fits, name, "both sources must lie in one input, which the kernel does not update", first, second)


def _check_table(name: str, dst: Tile, src: Tile) -> None:
    require_vectors(name, dst, src)
    same_shapes(name, dst, src)


def _whole_blocks(*operands: Any) -> str | None:
    """The rule for the moves that cannot convert or pad: in L1 their unit is a block, and in L0 a fractal."""
    tile = next(each for each in operands if each.space != "GM")
    *rows, columns = tile.shape or (1,)
    if type(tile) is Tile and columns * tile.item_bytes % BLOCK_BYTES:
        return f"the chip does this in whole blocks, so a row must be a multiple of {BLOCK_BYTES} bytes"
    if type(tile) is Tile and tile.space != "L1" and (rows[-1] % FRACTAL_ROWS if rows else tile.span_bytes % 512):
        return f"in L0 the chip does this in whole fractals, of {FRACTAL_ROWS} rows"
    return None


def _fill(space: str) -> Definition:
    roles, types = (writes(space), NUMBER), same_types((*B16, *B32), 1)
    return Definition(
        "fill", "fill", roles, assign_number, types, rules=(starts_on_fractal, _whole_blocks, whole_number)
    )


def _to_l0(space: str) -> dict[str, Definition]:
    path, gm_path = f"l1_to_{space.lower()}", "gm_to_l1"
    plain = _copy("L1", space, path, assign, _check_matrices, starts_on_fractal)
    return {
        f"L1>{space}": plain,
        f"L1>{space} transposed": plain._replace(
            cost_class=f"{path}_transposed", effect=assign_transposed, check=_check_transposed
        ),
        # In the chip's own terms, one load moves a list of fractals or of squares.
        f"L1>{space} fractals": plain._replace(cost_class=f"{path}_fractals", check=same_shapes),
        f"L1>{space} squares": plain._replace(cost_class=f"{path}_fractals", effect=assign_transposed, check=None),
        f"L1>{space} squares of int4": plain._replace(
            cost_class=f"{path}_fractals", effect=_transpose_int4, check=None
        ),
        f"L1>{space} window": plain._replace(
            cost_class=f"{path}_window", roles=(*plain.roles, NUMBER, OPTION, OPTION), effect=_window, check=None
        ),
        f"GM>{space}": _copy("GM", space, gm_path, assign, _check_matrices, starts_on_fractal, _needs_fractals),
        f"GM>{space} NZ": _copy("GM", space, gm_path, _join_strips, _check_strips, starts_on_fractal, suffix=" NZ"),
        f"fill {space}": _fill(space),
    }


_COPIES = {
    "GM>UB": _copy("GM", "UB", "gm_to_ub"),
    "GM>UB padded": _padding("UB", "gm_to_ub"),
    "GM>UB pair": _copy("GM", "UB", "gm_to_ub", _load_pair, _check_pair)._replace(
        roles=(writes("UB"), reads("GM"), reads("GM")), types=same_types(ITEM_BYTES, 3), call="copy_pair"
    ),
    "UB>GM": _copy("UB", "GM", "ub_to_gm"),
    "UB>L1": _copy("UB", "L1", "ub_to_l1"),
    "GM>L1": _copy("GM", "L1", "gm_to_l1_nz", assign, same_shapes, _pitch_fits),  # converts rows (ND) to fractals (NZ)
    "GM>L1 padded": _padding("L1", "gm_to_l1_nz"),
    "GM>L1 NZ": _copy("GM", "L1", "gm_to_l1", _join_strips, _check_strips, suffix=" NZ"),  # the source is NZ already
    "GM>L1 plain": _copy("GM", "L1", "gm_to_l1"),
    "L1>GM": _copy("L1", "GM", "l1_to_gm", assign, same_shapes, _whole_blocks),
    "L1>BT": _copy("L1", "BT", "l1_to_table", assign, _check_table)._replace(
        types=[("fp32", "fp32"), ("int32", "int32"), ("fp32", "fp16")]
    ),
    "L1>FB": _copy("L1", "FB", "l1_to_table", assign, _check_table)._replace(types=[("uint64", "uint64")]),
    "fill L1": _fill("L1"),
    **_to_l0("L0A"),
    **_to_l0("L0B"),
    "L1>L0B transposed int4": _copy(
        "L1", "L0B", "l1_to_l0b_transposed", _transpose_int4, _check_transposed_int4, starts_on_fractal
    ),
}
TABLE = with_atomics(_COPIES) | fixpipe.TABLE
