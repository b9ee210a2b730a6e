"""DataCopy in its plain, padded and ND2NZ forms, and Fill."""

from typing import Any

from npusim.errors import fault
from npusim.isa.native.operands import (
    FRACTAL_BYTES,
    MAX_16_BITS,
    Call,
    at,
    in_space,
    number_of,
    per_block,
    retyped,
    row,
    within,
)
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div, round_up
from npusim.isa.views import folded, viewed

_MAX_BURSTS = 4095
_MAX_PADDED_BYTES = 2**21 - 1
_MAX_NZ_STRIDE = 16384
_MAX_FILL = 32767
_PLAIN = {"GM>UB": "GM>UB", "UB>GM": "UB>GM", "UB>UB": "UB>UB", "GM>L1": "GM>L1 plain", "L1>GM": "L1>GM"}
_TABLE_UNIT_BYTES = {"L1>BT": 64, "L1>FB": 128}


def _bursts(call: str, pointer: Tile, count: int, nbytes: int, pitch_bytes: int) -> Tile:
    alignment_bytes = pointer.item_bytes if pointer.space == "GM" and call == "data_copy" else 0
    axes = *[(count, pitch_bytes)] * (count > 1), row(pointer, nbytes // pointer.item_bytes)
    return viewed(at(call, pointer, *axes, alignment_bytes=alignment_bytes))


def _atomically(key: str, dst: Tile, src: Tile, atomic: str, atomic_type: str) -> tuple[str, Tile, Tile]:
    """The core's mode applies to moves to GM, and in its own type."""
    if atomic and dst.space == "GM":
        return f"{key} {atomic}", retyped(dst, atomic_type), retyped(src, atomic_type)
    return key, dst, src


def data_copy(
    dst: Tile,
    src: Tile,
    block_count: int,
    block_len: int,
    src_gap: int,
    dst_gap: int,
    atomic: str = "",
    atomic_type: str = "",
) -> list[Call]:
    call, path = "data_copy", f"{src.space}>{dst.space}"
    within(call, 0, _MAX_BURSTS, block_count=block_count)
    within(call, 0, MAX_16_BITS, block_len=block_len, src_gap=src_gap, dst_gap=dst_gap)
    if path not in _PLAIN and path not in _TABLE_UNIT_BYTES:
        paths = ", ".join((*_PLAIN, *_TABLE_UNIT_BYTES)).replace(">", " to ")
        raise fault("illegal", f"{call}: there is no plain copy from {src.space} to {dst.space}; the paths are {paths}")
    if not (block_count and block_len):
        return []
    if path in _TABLE_UNIT_BYTES:
        return _to_table(path, dst, src, block_count, block_len, src_gap, dst_gap)
    key, dst, src = _atomically(_PLAIN[path], dst, src, atomic, atomic_type)
    nbytes, ends = block_len * BLOCK_BYTES, ((dst, dst_gap), (src, src_gap))
    return [Call(key, tuple(_bursts(call, end, block_count, nbytes, nbytes + gap * BLOCK_BYTES) for end, gap in ends))]


def _to_table(path: str, dst: Tile, src: Tile, count: int, units: int, src_gap: int, dst_gap: int) -> list[Call]:
    unit_bytes = _TABLE_UNIT_BYTES[path]
    dst = retyped(dst, "fp32") if src.dtype == "fp16" else dst
    size = units * unit_bytes // src.item_bytes
    ends = (dst, dst_gap * unit_bytes), (src, src_gap * BLOCK_BYTES)

    def burst(number: int, end: Tile, gap_bytes: int) -> Tile:
        return viewed(at("data_copy", end, row(end, size), skip_bytes=number * (size * end.item_bytes + gap_bytes)))

    return [Call(path, tuple(burst(number, *end) for end in ends)) for number in range(count)]


def data_copy_count(dst: Tile, src: Tile, nbytes: int, **atomics: str) -> list[Call]:
    """A remainder of less than a block is left behind."""
    unit_bytes = _TABLE_UNIT_BYTES.get(f"{src.space}>{dst.space}", BLOCK_BYTES)
    return data_copy(dst, src, 1, nbytes // unit_bytes, 0, 0, **atomics)


def _check_padded(pointer: Tile, block_count: int, block_len: int) -> None:
    call = "data_copy_pad"
    in_space(call, pointer, "UB")
    within(call, 0, _MAX_BURSTS, block_count=block_count)
    within(call, 0, _MAX_PADDED_BYTES, block_len=block_len)
    if block_len % pointer.item_bytes:
        raise fault("rule", f"{call}: block_len is {block_len} bytes; it must be whole elements of {pointer.dtype}")


def data_copy_pad_in(
    dst: Tile,
    src: Tile,
    block_count: int,
    block_len: int,
    src_gap: int,
    dst_gap: int,
    is_pad: bool = False,
    left_padding: int = 0,
    right_padding: int = 0,
    padding_bits: int = 0,
) -> list[Call]:
    """Lengths and the gap in GM are in bytes. A padding that has no value reads as memory that was never written."""
    call, paddings = "data_copy_pad", left_padding + right_padding
    _check_padded(dst, block_count, block_len)
    within(call, 0, per_block(dst), left_padding=left_padding, right_padding=right_padding)
    if not (block_count and block_len):
        return []
    written = round_up(block_len + paddings * dst.item_bytes, BLOCK_BYTES)
    operands = (
        _bursts(call, dst, block_count, written, written + dst_gap * BLOCK_BYTES),
        _bursts(call, src, block_count, block_len, block_len + src_gap),
    )
    if written == block_len:
        return [Call("GM>UB", operands)]
    value = number_of(padding_bits if is_pad else -1, dst.dtype)
    return [Call("GM>UB padded", (*operands, value, left_padding, not paddings))]


def data_copy_pad_out(
    dst: Tile,
    src: Tile,
    block_count: int,
    block_len: int,
    src_gap: int,
    dst_gap: int,
    atomic: str = "",
    atomic_type: str = "",
) -> list[Call]:
    call, (key, dst, src) = "data_copy_pad", _atomically("UB>GM", dst, src, atomic, atomic_type)
    _check_padded(src, block_count, block_len)
    if not (block_count and block_len):
        return []
    pitches = (dst, block_len + dst_gap), (src, round_up(block_len, BLOCK_BYTES) + src_gap * BLOCK_BYTES)
    return [Call(key, tuple(_bursts(call, end, block_count, block_len, pitch) for end, pitch in pitches))]


def nd2nz(
    dst: Tile,
    src: Tile,
    nd_num: int,
    n_value: int,
    d_value: int,
    src_nd_matrix_stride: int,
    src_d_value: int,
    dst_nz_c0_stride: int,
    dst_nz_n_stride: int,
    dst_nz_matrix_stride: int,
) -> list[Call]:
    """Zeros complete the last block of each row."""
    call, size, block = "nd2nz", src.item_bytes, per_block(in_space("nd2nz", dst, "L1"))
    within(call, 0, _MAX_BURSTS, nd_num=nd_num)
    within(call, 0, MAX_16_BITS, d_value=d_value, src_nd_matrix_stride=src_nd_matrix_stride, src_d_value=src_d_value)
    within(call, 0, _MAX_NZ_STRIDE, n_value=n_value, dst_nz_c0_stride=dst_nz_c0_stride, dst_nz_n_stride=dst_nz_n_stride)
    if not (nd_num and n_value and d_value):
        return []
    strips, several = ceil_div(d_value, block), nd_num > 1
    rows = at(
        call, src, *[(nd_num, src_nd_matrix_stride * size)] * several, (n_value, src_d_value * size), row(src, d_value)
    )
    axes = (n_value, dst_nz_n_stride * BLOCK_BYTES), (strips, dst_nz_c0_stride * BLOCK_BYTES), row(dst, block)
    blocks = at(call, dst, *[(nd_num, dst_nz_matrix_stride * size)] * several, *axes)
    operands = folded(blocks, (*rows.shape[:-1], strips * block)), viewed(rows)
    return [Call("GM>L1 padded", (*operands, 0, 0, False)) if d_value % block else Call("GM>L1", operands)]


def fill(dst: Tile, repeat_times: int, block_num: int, dst_gap: int, value: Any) -> list[Call]:
    """The unit is a block in L1, and a fractal in L0A and L0B."""
    within("fill", 0, _MAX_FILL, repeat_times=repeat_times, block_num=block_num, dst_gap=dst_gap)
    unit_bytes = BLOCK_BYTES if in_space("fill", dst, "L1", "L0A", "L0B").space == "L1" else FRACTAL_BYTES
    if not (repeat_times and block_num):
        return []
    run = row(dst, block_num * unit_bytes // dst.item_bytes)
    runs = at("fill", dst, (repeat_times, (block_num + dst_gap) * unit_bytes), run)
    return [Call(f"fill {dst.space}", (folded(runs, (runs.size,)), value))]


CALLS = data_copy, data_copy_count, data_copy_pad_in, data_copy_pad_out, nd2nz, fill
