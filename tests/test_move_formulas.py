"""Each move and each cube instruction against its formula, on the chip's own layouts."""

from itertools import product

import numpy as np
import pytest
from naive_chip import Chip, extreme, pointer

from npusim import KernelFault
from npusim.isa.dtypes import ITEM_BYTES
from npusim.isa.fixpipe import scale_word
from npusim.isa.tile import ceil_div, round_up

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
WIDTHS = "int8", "bf16", "fp32"


def draw(seed, *ranges):
    """A chip, and an integer from each inclusive range."""
    rng = np.random.default_rng(seed)
    return Chip(rng), *(int(rng.integers(low, high + 1)) for low, high in ranges)


def in_nz(r, c, size, rows):
    return ((c * size // 32) * rows + r) * 32 + c * size % 32


def in_l0a(m, k, size, depth):
    return ((m // 16) * ceil_div(depth * size, 32) + k * size // 32) * 512 + m % 16 * 32 + k * size % 32


def in_l0b(k, n, size, columns):
    return ((k * size // 32) * ceil_div(columns, 16) + n // 16) * 512 + n % 16 * 32 + k * size % 32


def in_l0c(m, n, rows):
    return (n // 16 * rows + m) * 64 + n % 16 * 4


@pytest.mark.parametrize("path", ["GM>UB", "UB>GM", "UB>UB", "GM>L1", "L1>GM"])
def test_plain_copies(path):
    for seed, dtype in enumerate(WIDTHS * 2):
        chip, count, blocks, src_gap, dst_gap = draw(seed, (0, 4), (1, 9), (0, 3), (0, 3))
        src, dst = (pointer(space, at, dtype) for space, at in zip(path.split(">"), (8192, 64), strict=True))
        expected = chip.copy()
        for i in range(count):
            expected.move(dst, 32 * i * (blocks + dst_gap), src, 32 * i * (blocks + src_gap), 32 * blocks)
        chip.run("data_copy", dst=dst, src=src, block_count=count, block_len=blocks, src_gap=src_gap, dst_gap=dst_gap)
        chip.assert_equals(expected)
        expected.move(dst, 0, src, 0, 96)
        chip.run("data_copy_count", dst=dst, src=src, nbytes=124)
        chip.assert_equals(expected)


@pytest.mark.parametrize("how", ["add", "max", "min"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "fp16", "bf16", "fp32"])
def test_atomics_work_in_the_type_of_the_mode(how, dtype):
    [chip] = draw(0)
    dst, src = chip.filled("GM", 0, dtype), chip.filled("UB", 0, dtype)
    expected = chip.copy()
    for at in range(0, 256, dst.item_bytes):
        old, new = chip.get(dst, at), chip.get(src, at)
        expected.put(dst, at, old + new if how == "add" else extreme([old, new], how == "max"))
    ends = {"dst": pointer("GM", 0, "uint16"), "src": pointer("UB", 0, "uint16")}
    chip.run("data_copy_count", **ends, nbytes=256, atomic=how, atomic_type=dtype)
    chip.assert_equals(expected, dst)


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint32", "int64"])
def test_padded_copies(dtype):
    size = ITEM_BYTES[dtype]
    for seed in range(12):
        chip, count, length, left, right, gm_gap, ub_gap = draw(
            seed, (1, 3), (1, 40), *[(0, 32 // size)] * 2, (0, 9), (0, 2)
        )
        left, right, nbytes = left * (seed % 3 > 0), right * (seed % 3 > 1), length * size
        gm, ub, out, expected = (
            pointer("GM", 5, dtype),
            pointer("UB", 32, dtype),
            pointer("GM", 4099, dtype),
            chip.copy(),
        )
        written = round_up(nbytes + (left + right) * size, 32)
        for i in range(count):
            to, start = i * (written + 32 * ub_gap), i * (nbytes + gm_gap)
            for at in range(0, written, size):
                expected.put(ub, to + at, 77 if left or right else chip.get(gm, start))
            expected.move(ub, to + left * size, gm, start, nbytes)
        for i in range(count):
            expected.move(out, i * (nbytes + gm_gap), ub, i * (round_up(nbytes, 32) + 32 * ub_gap), nbytes)
        bursts, padding = {"block_count": count, "block_len": nbytes}, {"left_padding": left, "right_padding": right}
        chip.run(
            "data_copy_pad_in",
            dst=ub,
            src=gm,
            src_gap=gm_gap,
            dst_gap=ub_gap,
            is_pad=True,
            padding_bits=77,
            **bursts,
            **padding,
        )
        chip.run("data_copy_pad_out", dst=out, src=ub, src_gap=ub_gap, dst_gap=gm_gap, **bursts)
        chip.assert_equals(expected)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_nd2nz(dtype):
    size = ITEM_BYTES[dtype]
    for seed in range(6):
        chip, matrices, rows, columns, step = draw(seed, (1, 2), (1, 18), (1, 40), (1, 2))
        columns = columns if seed % 2 else round_up(columns, 32)
        dst, src, expected = pointer("L1", 64, dtype), pointer("GM", 12, dtype), chip.copy()
        for i, r, c in product(range(matrices), range(rows), range(round_up(columns, 32 // size))):
            value = chip.get(src, (i * 1500 + r * 70 + c) * size) if c < columns else 0
            expected.put(dst, i * 16384 + in_nz(r * step, c, size, 48), value)
        fields = {"nd_num": matrices, "n_value": rows, "d_value": columns, "src_nd_matrix_stride": 1500}
        fields |= {"src_d_value": 70, "dst_nz_c0_stride": 48, "dst_nz_n_stride": step}
        chip.run("nd2nz", dst=dst, src=src, dst_nz_matrix_stride=16384 // size, **fields)
        chip.assert_equals(expected)


@pytest.mark.parametrize(("space", "unit"), [("L1", 32), ("L0A", 512), ("L0B", 512)])
def test_fill(space, unit):
    [chip], dst = draw(0), pointer(space, 512, "fp16")
    expected = chip.copy()
    for run, at in product(range(3), range(0, 2 * unit, 2)):
        expected.put(dst, run * 3 * unit + at, 1.5)
    chip.run("fill", dst=dst, repeat_times=3, block_num=2, dst_gap=1, value=1.5)
    chip.assert_equals(expected)


@pytest.mark.parametrize(
    ("path", "transpose", "backwards"),
    [("L1>L0A", 0, 0), ("L1>L0B", 1, 0), ("L1>L0A", 1, 0), ("GM>L0B", 0, 0), ("GM>L1", 0, 0), ("GM>L1", 0, 1)],
)
def test_load_data(path, transpose, backwards):
    chip, repeats, stride, gap = draw(len(path) + transpose, (2, 3), (0, 3), (0, 2))
    (src, dst), expected = (pointer(space, 512, "uint16") for space in path.split(">")), chip.copy()
    for r, i, j in product(range(repeats), range(16), range(16)):
        start = 512 * (9 + r * stride * (-1 if backwards else 1)) + (32 * j + 2 * i if transpose else 32 * i + 2 * j)
        expected.move(dst, 512 * r * (1 + gap) + 32 * i + 2 * j, src, start, 2)
    fields = {"start_index": 9, "repeat_times": repeats, "src_stride": stride, "dst_gap": gap}
    chip.run("load_data", dst=dst, src=src, transpose=transpose, addr_mode=backwards, **fields)
    chip.assert_equals(expected)


def nibble(chip, base, place):
    return (int(chip.get(base, place // 2)) >> 4 * (place % 2) & 15 ^ 8) - 8


@pytest.mark.parametrize(
    ("dtype", "side", "parts"), [("uint16", 16, 1), ("uint8", 32, 2), ("uint32", 16, 2), ("int4x2", 64, 4)]
)
def test_load_data_with_transpose(dtype, side, parts):
    [chip], size = draw(0), ITEM_BYTES[dtype]
    dst, src, expected = pointer("L0B", 0, dtype), pointer("L1", 32, dtype), chip.copy()

    def place(i, j, part_stride):
        """Of byte j of row i."""
        part, i, j = (j // 32, i, j % 32) if size == 4 else (i // 16, i % 16, j)
        return 512 * part * part_stride + 32 * i + j

    for r, i, j in product(range(2), range(side), range(side if parts < 4 else 32)):
        start, to = 512 * parts * (1 + 3 * r), 512 * r * 9 + place(i, j * size, 2)
        if parts < 4:
            expected.move(dst, to, src, start + place(j, i * size, 1), size)
        else:
            low, high = (nibble(chip, src, 2 * (start + place(2 * j + n, 0, 1)) + i) % 16 for n in (0, 1))
            expected.put(dst, to, low + 16 * high)
    fields = {"start_index": 1, "repeat_times": 2, "src_stride": 3, "dst_gap": 8, "dst_frac_gap": 1}
    chip.run("load_data_with_transpose", dst=dst, src=src, **fields)
    chip.assert_equals(expected)


@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
@pytest.mark.parametrize(("space", "transpose"), [("L0A", False), ("L0A", True), ("L0B", False)])
def test_a_window_of_an_nz_matrix(dtype, space, transpose):
    [chip], size = draw(0), ITEM_BYTES[dtype]
    dst, src, expected = pointer(space, 0, dtype), pointer("L1", 32, dtype), chip.copy()
    for m, k in product(range(48), range(32)):
        value = chip.get(src, in_nz(16 + m, 16 + k, size, 56)) if 16 + m < 56 else 9
        to = (
            in_l0b(m, k, size, 32)
            if space == "L0B"
            else in_l0a(k, m, size, 48)
            if transpose
            else in_l0a(m, k, size, 32)
        )
        expected.put(dst, to, value)
    fields = {"l1_h": 7, "l1_w": 8, "channel_size": 64, "k_extension": 32, "m_extension": 48, "k_start": 16}
    chip.run(
        "load_data_3d", dst=dst, src=src, m_start=16, bottom_padding=255, transpose=transpose, padding_bits=9, **fields
    )
    chip.assert_equals(expected)


def small_integers(chip, space, dtype):
    """Their sums are exact in any order."""
    base = pointer(space, 0, dtype)
    if dtype != "int4x2":
        values = chip.bytes[space].view(chip.element(base, 0).dtype)
        values[:] = chip.rng.integers(-9, 10, values.size)
    return base


@pytest.mark.parametrize("dtype", ["fp16", "bf16", "fp32", "int8", "int4x2"])
def test_mmad(dtype):
    size, sums = ITEM_BYTES[dtype], "int32" if "int" in dtype else "fp32"
    for seed, start in enumerate(["zero", "c", "bias", "zero"]):
        chip, m, n, depth = draw(seed, (2, 18), (1, 18), (1, 36))
        m, aligned = 1 if seed == 3 else m, dtype == "fp32" and seed == 1
        a, b, c, bias = (
            small_integers(chip, *each) for each in (("L0A", dtype), ("L0B", dtype), ("L0C", sums), ("BT", sums))
        )
        expected, pitch = chip.copy(), round_up(depth, 16) if aligned else depth

        def values(base, places, chip=chip):
            if dtype == "int4x2":
                return [nibble(chip, base, 2 * at + half) for at in places for half in (0, 1)]
            return [float(chip.get(base, at)) for at in places]

        rows = [values(a, (in_l0a(i, k, size, pitch) if m > 1 else k * size for k in range(depth))) for i in range(m)]
        columns = [values(b, (in_l0b(k, j, size, n) for k in range(depth))) for j in range(n)]
        for i, j in product(range(m), range(n)):
            at = in_l0c(i, j, round_up(m, 16))
            first = {"zero": 0, "c": chip.get(c, at), "bias": chip.get(bias, 4 * j)}[start]
            expected.put(c, at, first + sum(x * y for x, y in zip(rows[i], columns[j], strict=True)))
        fields = {"overwrite": start == "zero", "bias": bias if start == "bias" else None, "k_direction_align": aligned}
        chip.run("mmad", dst=c, a=a, b=b, m=m, n=n, k=depth * (2 if dtype == "int4x2" else 1), **fields)
        np.testing.assert_array_equal(*(each.bytes["L0C"].view(each.element(c, 0).dtype) for each in (chip, expected)))


def test_the_tables_are_filled_in_their_own_units():
    [chip] = draw(0)
    halves, words = chip.filled("L1", 0, "fp16", edges=False), pointer("L1", 1024, "uint64")
    bias, scales, expected = pointer("BT", 64, "fp32"), pointer("FB", 128, "uint64"), chip.copy()
    for n in range(64):
        expected.put(bias, 4 * n, chip.get(halves, 2 * n))
    expected.move(scales, 0, words, 0, 256)
    for dst, src in ((bias, halves), (scales, words)):
        chip.run("data_copy", dst=dst, src=src, block_count=1, block_len=2, src_gap=0, dst_gap=0)
    chip.assert_equals(expected)


QUANTS = [
    (0, "fp32", "fp32"), (0, "int32", "int32"), (1, "fp32", "fp16"), (2, "fp32", "bf16"), (3, "int32", "fp16"),
    (4, "int32", "fp16"), (5, "fp32", "int8"), (6, "fp32", "uint8"), (7, "int32", "uint8"), (8, "int32", "int8"),
]  # fmt: skip


@pytest.mark.parametrize("row_major", [True, False])
@pytest.mark.parametrize(("quant", "source", "result"), QUANTS)
def test_fixpipe(quant, source, result, row_major):
    chip, m, n, relu = draw([quant, row_major], (1, 12), (1, 40), (0, 1))
    space, size, split = "GM" if row_major or not quant else "L1", ITEM_BYTES[result], source == result == "fp32"
    n, matrices, width = n if row_major else 48, 1 + row_major, 8 if split else 32 if size == 1 else 16
    dst, src, scales = pointer(space, 32, result), chip.filled("L0C", 64, source, 16384), pointer("FB", 128, "uint64")
    words = [(float(chip.rng.choice([0.5, 0.375, 2**-10])), int(chip.rng.integers(-99, 99))) for _ in range(n)]
    for j, (scale, offset) in enumerate(words):
        chip.put(scales, 8 * j, scale_word(scale * (1 + 2**-12), offset, result == "int8"))  # the low bits do not count
    expected = chip.copy()
    for i, r, j in product(range(matrices), range(m), range(n)):
        x, (scale, offset) = chip.get(src, 4096 * i + in_l0c(r, j, 16)), words[j * (quant in (4, 6, 8))]
        x = np.maximum(x, x.dtype.type(0)) if relu else x
        x = np.float32(x) * np.float32(scale) if quant > 2 else x
        if size == 1:
            x = np.clip(
                np.clip(np.rint(np.nan_to_num(x)), -256, 255) + offset, np.iinfo(result).min, np.iinfo(result).max
            )
        strip = min(width, n - j // width * width)
        to = (i * 900 + r * 50 + j) * size if row_major else j // width * 40 * 32 + (r * strip + j % width) * size
        expected.put(dst, to, x)
    fields = {"n_size": n, "m_size": m, "src_stride": 16, "dst_stride": 50 if row_major else 40, "relu": relu}
    fields |= {"nd_num": matrices, "src_nd_stride": 4, "dst_nd_stride": 900, "channel_split": split and not row_major}
    word = int(chip.get(scales, 0))
    chip.run("fixpipe", dst=dst, src=src, row_major=row_major, quant=quant, deq_scalar=word, scales=scales, **fields)
    chip.assert_equals(expected, dst)


FIXPIPE = {"dst": pointer("GM", 0, "fp16"), "src": pointer("L0C", 0, "fp32"), "quant": 1}
FIXPIPE |= {"n_size": 16, "m_size": 16, "src_stride": 16, "dst_stride": 16}
MMAD = {"dst": pointer("L0C", 0, "fp32"), "a": pointer("L0A", 0, "fp16"), "b": pointer("L0B", 0, "fp16")}
MMAD |= {"m": 16, "n": 16, "k": 16}
COPY = {"dst": pointer("UB", 0, "fp16"), "src": pointer("GM", 0, "fp16")}
COPY |= {"block_count": 1, "block_len": 2, "src_gap": 0, "dst_gap": 0}


@pytest.mark.parametrize(
    ("call", "clean", "change", "problem"),
    [
        ("fixpipe", FIXPIPE, {"quant": 0}, "the mode NoQuant does not convert fp32 to fp16"),
        ("fixpipe", FIXPIPE, {"src": pointer("L0C", 32, "fp32")}, "multiple of 64"),
        ("fixpipe", FIXPIPE, {"dst_stride": 0}, "dst_stride is 0"),
        ("fixpipe", FIXPIPE, {"row_major": False, "n_size": 20}, "whole strips"),
        ("mmad", MMAD, {"dst": pointer("L0C", 512, "fp32")}, "multiple of 1024"),
        ("mmad", MMAD, {"a": pointer("L0A", 256, "fp16")}, "multiple of 512"),
        ("mmad", MMAD, {"k": 4096}, "k is 4096; the chip takes 0 to 4095"),
        ("data_copy", COPY, {"block_count": 4096}, "block_count is 4096"),
        ("data_copy", COPY, {"src": pointer("GM", 1, "fp16")}, "multiple of 2"),
        ("data_copy", COPY, {"src": pointer("L1", 0, "fp16")}, "no plain copy from L1 to UB"),
        ("data_copy_pad_in", COPY, {"block_len": 3}, "whole elements"),
        ("data_copy_pad_in", COPY, {"left_padding": 17}, "left_padding is 17"),
    ],
)
def test_a_field_that_the_chip_refuses(call, clean, change, problem):
    [chip] = draw(0)
    chip.run(call, **clean)
    with pytest.raises(KernelFault, match=problem):
        chip.run(call, **clean | change)
