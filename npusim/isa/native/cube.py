"""The loads into L0A and L0B, Mmad and Fixpipe, on the real fractal layouts.

Each operand is a View that shows a row-major matrix: a as [m, k], b as [n, k], and c as [m, n].
"""

from typing import Any

from npusim.errors import fault
from npusim.isa.cube import MAX_EXTENT
from npusim.isa.lanes import MAX_REPEATS
from npusim.isa.native.operands import (
    FRACTAL_BYTES,
    MAX_16_BITS,
    Call,
    at,
    in_space,
    number_of,
    per_block,
    row,
    within,
)
from npusim.isa.tile import BLOCK_BYTES, FRACTAL_ROWS, Tile, ceil_div, round_up
from npusim.isa.views import View, folded, viewed

_STRIP = 16  # the columns of a strip of L0C
_STRIP_BYTES = 64
_ROWS = FRACTAL_ROWS, BLOCK_BYTES  # the axis of a fractal's rows
_BYTES = "int8", "uint8"
# By QuantMode_t: its name, the source's type, and the destination's types. A leading V means a scale for each column.
_QUANT_MODES = (
    ("NoQuant", "", ()),
    ("F322F16", "fp32", ("fp16",)),
    ("F322BF16", "fp32", ("bf16",)),
    *((v + "DEQF16", "int32", ("fp16",)) for v in ("", "V")),
    *((v + "QF322B8_PRE", "fp32", _BYTES) for v in ("", "V")),
    *((v + "REQ8", "int32", _BYTES) for v in ("", "V")),
)


def _in_l0(call: str, pointer: Tile, rows: int, columns: int, strips: int = 0) -> View:
    """L0A holds each row of fractals together, with room for `strips` of them. L0B holds each column together."""
    block, row_fractals = per_block(pointer), ceil_div(rows, FRACTAL_ROWS)
    used = ceil_div(columns, block)
    down, across = (strips or used, 1) if pointer.space == "L0A" else (1, row_fractals)
    axes = (row_fractals, down * FRACTAL_BYTES), _ROWS, (used, across * FRACTAL_BYTES), row(pointer, block)
    return folded(at(call, pointer, *axes), (row_fractals * FRACTAL_ROWS, used * block), (rows, columns))


def _in_l0c(
    call: str, pointer: Tile, m: int, n: int, strip_rows: int, *matrices: tuple[int, int], skip_bytes: int = 0
) -> View:
    strips = ceil_div(n, _STRIP)
    axes = *matrices, (m, _STRIP_BYTES), (strips, strip_rows * _STRIP_BYTES), row(pointer, _STRIP)
    alignment_bytes = _STRIP_BYTES if call == "fixpipe" else 0
    stored = at(call, in_space(call, pointer, "L0C"), *axes, skip_bytes=skip_bytes, alignment_bytes=alignment_bytes)
    return folded(stored, (*stored.shape[:-2], strips * _STRIP), (*stored.shape[:-2], n))


def load_data(
    dst: Tile,
    src: Tile,
    start_index: int,
    repeat_times: int,
    src_stride: int,
    dst_gap: int,
    transpose: bool = False,
    addr_mode: int = 0,
) -> list[Call]:
    """Moves whole fractals."""
    call = "load_data"
    within(call, 0, MAX_REPEATS, repeat_times=repeat_times)
    within(call, 0, MAX_16_BITS, start_index=start_index, src_stride=src_stride, dst_gap=dst_gap)
    in_space(call, dst, "L0A", "L0B", *["L1"] * (in_space(call, src, "L1", "GM").space == "GM"))
    if transpose and (src.space != "L1" or src.item_bytes != 2):
        raise fault("rule", f"{call}: it transposes only 16-bit types, from L1; got {src.dtype} in {src.space}")
    if addr_mode and dst.space != "L1":
        raise fault("rule", f"{call}: addr_mode 1 steps backwards only from GM to L1")
    key = f"{src.space}>{dst.space}"
    key += " squares" if transpose else " fractals" if src.space == "L1" else " plain" if dst.space == "L1" else ""

    def fractals(pointer: Tile, first: int, count: int, step: int) -> Tile:
        axes = (count, step * FRACTAL_BYTES), _ROWS, row(pointer, per_block(pointer))
        return viewed(at(call, pointer, *axes, skip_bytes=first * FRACTAL_BYTES))

    if addr_mode or not repeat_times:  # a tile has no negative strides, so each fractal is a move of its own
        places = ((n * (1 + dst_gap), start_index - n * src_stride) for n in range(repeat_times))
        return [Call(key, (fractals(dst, to, 1, 1), fractals(src, start, 1, 1))) for to, start in places]
    return [
        Call(key, (fractals(dst, 0, repeat_times, 1 + dst_gap), fractals(src, start_index, repeat_times, src_stride)))
    ]


def load_data_with_transpose(
    dst: Tile, src: Tile, start_index: int, repeat_times: int, src_stride: int, dst_gap: int, dst_frac_gap: int
) -> list[Call]:
    """Transposes squares that are made of 1, 2 or 4 fractals."""
    call, block, is_int4 = "load_data_with_transpose", per_block(src), src.dtype == "int4x2"
    within(call, 0, MAX_REPEATS, repeat_times=repeat_times)
    within(call, 0, MAX_16_BITS, start_index=start_index, src_stride=src_stride, dst_gap=dst_gap)
    in_space(call, dst, *["L0A"] * (not is_int4), "L0B")
    if not repeat_times:
        return []
    parts = 4 if is_int4 else 1 if src.item_bytes == 2 else 2

    def squares(pointer: Tile, first: int, step: int, part_step: int) -> Tile:
        part = parts, part_step * FRACTAL_BYTES
        axes, shape = ((_ROWS, part), (16, 16)) if block < 16 else ((part, _ROWS), (parts * FRACTAL_ROWS, block))
        repeats = repeat_times, step * FRACTAL_BYTES
        stored = at(call, pointer, repeats, *axes, row(pointer, block), skip_bytes=first * FRACTAL_BYTES)
        return folded(stored, (repeat_times, *shape))

    operands = squares(dst, 0, 1 + dst_gap, 1 + dst_frac_gap), squares(src, parts * start_index, parts * src_stride, 1)
    return [Call(f"L1>{dst.space} squares{' of int4' * is_int4}", operands)]


def load_data_3d(
    dst: Tile,
    src: Tile,
    l1_h: int,
    l1_w: int,
    channel_size: int,
    k_extension: int,
    m_extension: int,
    k_start: int,
    m_start: int,
    bottom_padding: int = 0,
    transpose: bool = False,
    padding_bits: int = 0,
) -> list[Call]:
    """With a 1 x 1 filter: cuts a window from an NZ matrix of l1_h * l1_w rows."""
    call, block, rows = "load_data_3d", per_block(src), l1_h * l1_w
    transposes = in_space(call, dst, "L0A", "L0B").space == "L0B" or bool(transpose)
    if src.dtype == "int4x2":
        channel_size, k_extension, k_start = channel_size // 2, k_extension // 2, k_start // 2
    if not (k_extension and m_extension):
        return []
    within(call, 0, rows - 1, m_start=m_start)
    within(call, 1, round_up(rows + bottom_padding * l1_w, FRACTAL_ROWS) - m_start, m_extension=m_extension)
    within(call, 1, round_up(channel_size, block) - k_start, k_extension=k_extension)
    if k_start % block or (k_extension % block and k_start + k_extension < channel_size):
        raise fault("rule", f"{call}: k_start and, short of the edge, k_extension must be multiples of {block}")
    if transposes and src.item_bytes == 1:
        raise fault("rule", f"{call}: it transposes only types of 16 or 32 bits, and L0B always needs that")
    inside, strips = min(m_extension, rows - m_start), ceil_div(k_extension, block)
    axes = (inside, BLOCK_BYTES), (strips, rows * BLOCK_BYTES), row(src, block)
    stored = at(call, src, *axes, skip_bytes=(k_start // block * rows + m_start) * BLOCK_BYTES)
    window = folded(stored, (inside, strips * block), (inside, k_extension))
    if transposes:
        matrix = _in_l0(call, dst, k_extension, m_extension, round_up(m_extension, FRACTAL_ROWS) // block)
    else:
        matrix = _in_l0(call, dst, m_extension, k_extension)
    image_rows = min(ceil_div(FRACTAL_ROWS, l1_w), l1_h)
    return [
        Call(f"L1>{dst.space} window", (matrix, window, number_of(padding_bits, src.dtype), transposes, image_rows))
    ]


def mmad(
    dst: Tile,
    a: Tile,
    b: Tile,
    m: int,
    n: int,
    k: int,
    unit_flag: int = 0,
    overwrite: bool = True,
    bias: Tile | None = None,
    k_direction_align: bool = False,
    hf32: bool = False,
) -> list[Call]:
    """With m = 1, a is k adjacent elements. Without `overwrite`, the sum starts from `bias` if it has one."""
    call = "mmad"
    within(call, 0, MAX_EXTENT, m=m, n=n, k=k)
    if a.dtype == "int4x2" and k % 2:
        raise fault("rule", f"{call}: with int4, k must be even; it is {k}")
    if not (m and n and k):
        return []
    depth = k // 2 if a.dtype == "int4x2" else k
    strips = round_up(k, FRACTAL_ROWS) // per_block(a) if k_direction_align and a.dtype == "fp32" else 0
    operands: list[Tile] = [
        _in_l0c(call, dst, m, n, round_up(m, FRACTAL_ROWS)),
        _in_l0(call, a, m, depth, strips) if m > 1 else viewed(at(call, a, row(a, depth))),
        _in_l0(call, b, n, depth),
    ]
    key = "mmad" if overwrite else "mmad_bias" if bias else "mmad_accumulate"
    if bias and not overwrite:
        operands.append(viewed(at(call, bias, row(bias, n))))
    return [Call(key + " hf32" * (hf32 and a.dtype == "fp32"), tuple(operands), unit_flag)]


def fixpipe(
    dst: Tile,
    src: Tile,
    n_size: int,
    m_size: int,
    src_stride: int,
    dst_stride: int,
    row_major: bool = True,
    relu: bool = False,
    quant: int = 0,
    deq_scalar: int = 0,
    scales: Tile | None = None,
    nd_num: int = 1,
    src_nd_stride: int = 0,
    dst_nd_stride: int = 0,
    unit_flag: int = 0,
    channel_split: bool = False,
    atomic: str = "",
    atomic_type: str = "",
) -> list[Call]:
    """`scales` points into the Fixpipe buffer. `dst_stride` is in elements for ND output, and in blocks for NZ."""
    call, size, mode = "fixpipe", dst.item_bytes, _checked_mode(quant, dst, src)
    in_space(call, dst, "GM", *["L1"] * (not row_major))
    within(call, 0, MAX_EXTENT, n_size=n_size)
    within(call, 0, 8192 if row_major else MAX_16_BITS, m_size=m_size)
    atomic = atomic if dst.space == "GM" else ""
    if atomic and atomic_type != dst.dtype:
        raise fault("rule", f"{call}: the atomic mode is set for {atomic_type}, and the result is {dst.dtype}")
    if not (n_size and m_size and nd_num):
        return []
    within(call, 1, 2**32 - 1, dst_stride=dst_stride)

    def move(to: Tile, first: int, columns: int, *matrices: tuple[int, int]) -> Call:
        skip_bytes = first // _STRIP * src_stride * _STRIP_BYTES
        operands: list[Any] = [to, _in_l0c(call, src, m_size, columns, src_stride, *matrices, skip_bytes=skip_bytes)]
        key = f"L0C>{dst.space}"
        if mode.startswith("V"):
            assert scales
            key += " by column"
            operands += [viewed(at(call, scales, row(scales, columns), skip_bytes=8 * first)), bool(relu)]
        elif size == 1 or mode == "DEQF16":
            key, operands = f"{key} scaled", [*operands, deq_scalar % 2**64, bool(relu)]
        elif relu:
            key += " relu"
        return Call(f"{key} {atomic}".rstrip(), tuple(operands), unit_flag)

    if row_major:
        several = nd_num > 1
        axes = *[(nd_num, dst_nd_stride * size)] * several, (m_size, dst_stride * size), row(dst, n_size)
        return [move(viewed(at(call, dst, *axes)), 0, n_size, *[(nd_num, 1024 * src_nd_stride)] * several)]
    width = 8 if channel_split else 32 if size == 1 else _STRIP
    if n_size % min(width, _STRIP) or (channel_split and (dst.dtype != "fp32" or unit_flag)):
        problem = "NZ output takes whole strips of 16 columns, or with channel_split 8 of fp32 and no unit flag"
        raise fault("rule", f"{call}: {problem}; got {n_size} of {dst.dtype}")

    def strips(first: int, count: int, columns: int) -> Call:
        axes = (count, dst_stride * BLOCK_BYTES), (m_size, columns * size), row(dst, columns)
        stored = at(call, dst, *axes, skip_bytes=first // width * dst_stride * BLOCK_BYTES)
        return move(folded(stored, (m_size, count * columns), order=(1, 0, 2)), first, count * columns)

    whole, rest = divmod(n_size, width)  # an odd last strip of 8-bit results keeps 16 columns
    return [strips(*part) for part in ((0, whole, width), (n_size - rest, 1, rest)) if all(part[1:])]


def _checked_mode(quant: int, dst: Tile, src: Tile) -> str:
    """The chip does not infer the mode from the types."""
    within("fixpipe", 0, len(_QUANT_MODES) - 1, quant=quant)
    name, source, results = _QUANT_MODES[quant]
    if (src.dtype, dst.dtype) not in ([(source, each) for each in results] or [(src.dtype, src.dtype)]):
        raise fault("rule", f"fixpipe: the mode {name} does not convert {src.dtype} to {dst.dtype}")
    return name


CALLS = load_data, load_data_with_transpose, load_data_3d, mmad, fixpipe
