"""Each vector instruction against its formula, over types, masks, strides and edge values."""

from collections import defaultdict
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from naive_chip import (
    Chip,
    converted,
    extreme,
    lane_offset,
    pointer,
    random_lanes,
    random_strides,
    to_whole,
    tree_sum,
)

from npusim import KernelFault
from npusim.isa.casts import MODES
from npusim.isa.dtypes import ITEM_BYTES, numpy_dtype
from npusim.isa.native.vector import ORDERS, ROUND_MODES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

F, NUMBERS, SHIFTED = ("fp16", "fp32"), ("fp16", "fp32", "int16", "int32"), ("int16", "uint16", "int32", "uint32")
DST, A, B, C = 0, 8192, 16384, 24576
FULL = {"mask_low": -1, "mask_high": -1, "counter": False}


def wide(value):
    return np.float32(value) if value.dtype.kind == "f" else value


def shifted_left(a, bits):
    width = 8 * a.itemsize
    if a.dtype.kind == "u":
        return (int(a) << bits) % 2**width
    return (int(a) << bits) % 2 ** (width - 1) - (a < 0) * 2 ** (width - 1)


# Of the old destination and the sources: tiles first, and then a scalar or a number of bits.
FORMULAS = {
    "add": (2, NUMBERS, lambda d, a, b: a + b),
    "sub": (2, NUMBERS, lambda d, a, b: a - b),
    "mul": (2, NUMBERS, lambda d, a, b: a * b),
    "div": (2, F, lambda d, a, b: a / b),
    "max": (2, NUMBERS, lambda d, a, b: extreme([a, b], True)),
    "min": (2, NUMBERS, lambda d, a, b: extreme([a, b], False)),
    "mul_add_dst": (2, F, lambda d, a, b: wide(d) + wide(a) * wide(b)),
    "fused_mul_add": (2, F, lambda d, a, b: wide(d) * wide(a) + wide(b)),
    "bit_and": (2, ("int16", "uint16"), lambda d, a, b: a & b),
    "bit_or": (2, ("int16", "uint16"), lambda d, a, b: a | b),
    "bit_not": (1, ("int16", "uint16"), lambda d, a: ~a),
    "abs": (1, F, lambda d, a: abs(a)),
    "relu": (1, (*F, "int32"), lambda d, a: extreme([a, a.dtype.type(0)], True)),
    "exp": (1, F, lambda d, a: np.exp(np.float64(a))),
    "ln": (1, F, lambda d, a: np.log(np.float64(a))),
    "sqrt": (1, F, lambda d, a: np.sqrt(np.float64(a))),
    "rsqrt": (1, F, lambda d, a: 1 / np.sqrt(np.float64(a))),
    "reciprocal": (1, F, lambda d, a: 1 / np.float64(a)),
    "adds": ("scalar", NUMBERS, lambda d, a, x: a + x),
    "muls": ("scalar", NUMBERS, lambda d, a, x: a * x),
    "maxs": ("scalar", NUMBERS, lambda d, a, x: extreme([a, x], True)),
    "mins": ("scalar", NUMBERS, lambda d, a, x: extreme([a, x], False)),
    "leaky_relu": ("scalar", F, lambda d, a, x: a * x if a < 0 else a),
    "axpy": ("scalar", F, lambda d, a, x: wide(d) + wide(a) * wide(x)),
    "shift_left": ("bits", SHIFTED, lambda d, a, bits: shifted_left(a, bits)),
    "shift_right": ("bits", SHIFTED, lambda d, a, bits: int(a) >> bits),
    "shift_right_rounded": ("bits", SHIFTED, lambda d, a, bits: (2 * int(a) + 2**bits >> bits + 1) if bits else a),
}
APPROXIMATE = "exp", "ln", "rsqrt"


def lanewise(seed, call, types, formula, others=lambda chip: ({}, ()), ulps=0, **fixed):
    rng = np.random.default_rng(seed)
    chip, width = Chip(rng), 256 // max(ITEM_BYTES[each] for each in types)
    names = ("dst", "src0", "src1") if len(types) == 3 else ("dst", "src")[: len(types)]
    operands = {name: chip.filled("UB", at, each) for name, at, each in zip(names, (DST, A, B), types, strict=False)}
    (mask, on), (strides, pairs) = random_lanes(rng, width), random_strides(rng, width, **operands)
    (fields, values), expected, dst = others(chip), chip.copy(), operands["dst"]
    for lane in on:
        places = [(base, lane_offset(base, *lane, *pair)) for base, pair in zip(operands.values(), pairs, strict=True)]
        expected.put(*places[0], formula(*(chip.get(*place) for place in places), *values))
    chip.run(call, **operands, **mask, **strides, **fields, **fixed)
    chip.assert_equals(expected, dst, ulps)


@pytest.mark.parametrize("name", FORMULAS)
def test_arithmetic(name):
    form, dtypes, formula = FORMULAS[name]
    kinds = [(each,) * (3 if form == 2 else 2) for each in dtypes]
    kinds += [("fp32", *kinds[0][1:])] * (name in ("axpy", "mul_add_dst"))
    for seed, types in enumerate(kinds * 5):

        def others(chip, dtype=types[-1]):
            if form == "bits":
                return {"bits": (bits := int(chip.rng.integers(8 * ITEM_BYTES[dtype] + 1)))}, (bits,)
            x = chip.get(chip.filled("UB", C, dtype, 32), 0)
            return ({"scalar": x.item()}, (x,)) if form == "scalar" else ({}, ())

        call, ulps = "binary" if form == 2 else "unary", 4 * (name in APPROXIMATE)
        lanewise([seed, *name.encode()], call, types, formula, others, ulps, name=name)


@pytest.mark.parametrize("dtype", ["fp16", "bf16", "uint16", "fp32", "int32"])
def test_duplicate_and_copy(dtype):
    for seed in range(6):
        lanewise(seed, "duplicate", [dtype], lambda d: 7, scalar=7)
        chip = Chip(np.random.default_rng(seed))
        dst, src, expected = pointer("UB", DST, dtype), pointer("UB", A, dtype), chip.copy()
        size, count = dst.item_bytes, 150 + seed
        for repeat, lane in product(range(2), range(count)):  # in counter mode, each repeat has the count
            expected.move(dst, lane_offset(dst, repeat, lane, 1, 40), src, lane_offset(src, repeat, lane, 2, 3), size)
        strides = {"dst_blk_stride": 1, "dst_rep_stride": 40, "src_blk_stride": 2, "src_rep_stride": 3}
        chip.run("copy", dst=dst, src=src, mask_low=count, mask_high=0, counter=True, repeats=2, **strides)
        chip.assert_equals(expected)


@pytest.mark.parametrize("source", [each for each in MODES if each != "int4x2"])
def test_casts(source):
    cases = [(to, mode) for to, modes in MODES[source].items() for mode in modes if to != "int4x2"]
    for seed, (to, mode) in enumerate(cases):

        def formula(old, value, to=to, mode=mode):
            if to == source and np.isfinite(value):
                return to_whole(Fraction(float(value)), mode)
            return converted(value, to, mode)

        if (source, to) == ("int32", "fp16"):
            lanewise(seed, "unary", (to, source), lambda d, x: np.float64(x) * 0.25, name="cast", scale=0.25)
        else:
            lanewise(seed, "unary", (to, source), formula, name="cast", round_mode=ROUND_MODES.index(mode))


@pytest.mark.parametrize("mode", ["rint", "floor", "round"])
def test_int4_is_packed_with_the_first_value_in_the_low_half(mode):
    chip = Chip(np.random.default_rng(0))
    values, pairs, back = chip.filled("UB", A, "fp16"), pointer("UB", DST, "int4x2"), pointer("UB", B, "fp16")
    expected, lanes = chip.copy(), {"mask_low": 150, "mask_high": 0, "counter": True, "repeats": 1, "name": "cast"}
    whole = [min(max(converted(chip.get(values, 2 * n), "int8", mode), -8), 7) for n in range(150)]
    for n, value in enumerate(whole):
        expected.put(pairs, n // 2, whole[n & ~1] % 16 + 16 * (whole[n | 1] % 16))
        expected.put(back, 2 * n, value)
    lanes |= {"dst_blk_stride": 1, "src_blk_stride": 1}
    chip.run(
        "unary", dst=pairs, src=values, dst_rep_stride=2, src_rep_stride=8, round_mode=ROUND_MODES.index(mode), **lanes
    )
    chip.run("unary", dst=back, src=pairs, dst_rep_stride=8, src_rep_stride=2, round_mode=0, **lanes)
    chip.assert_equals(expected)


def binary(chip, name, dst, a, b, repeat_strides=(8, 8, 8), repeats=3):
    strides = {f"{each}_rep_stride": n for each, n in zip(("dst", "src0", "src1"), repeat_strides, strict=True)}
    strides |= {f"{each}_blk_stride": 1 for each in ("dst", "src0", "src1")}
    chip.run("binary", name=name, dst=dst, src0=a, src1=b, repeats=repeats, **FULL, **strides)


def test_a_running_total_sees_each_repeat_before_it():
    chip = Chip(np.random.default_rng(0))
    total, values = chip.filled("UB", DST, "int32"), chip.filled("UB", A, "int32")
    expected = chip.copy()
    for repeat, lane in product(range(3), range(64)):
        expected.put(total, 4 * lane, expected.get(total, 4 * lane) + chip.get(values, 256 * repeat + 4 * lane))
    binary(chip, "add", total, values, total, (0, 8, 0))
    chip.assert_equals(expected)


@pytest.mark.parametrize(
    ("name", "offsets", "strides", "problem"),
    [
        ("add", (0, 0, A), (8, 8, 8), None),
        ("add", (0, 256, A), (8, 8, 8), None),
        ("add", (256, 0, A), (8, 8, 8), "a repeat reads what an earlier repeat wrote"),
        ("add", (0, 32, A), (8, 8, 8), "must coincide or be disjoint"),
        ("div", (0, A, 0), (0, 8, 0), "a repeat reads what an earlier repeat wrote"),
        ("add", (16, A, B), (8, 8, 8), "must be a multiple of 32"),
        ("add", (0, A, B), (256, 8, 8), "dst_rep_stride is 256; the chip takes 0 to 255"),
        ("add", (65024, A, B), (8, 8, 8), "it reaches bytes 65024 to 65792 of UB"),
    ],
)
def test_the_rules_of_operands(name, offsets, strides, problem):
    arguments = Chip(np.random.default_rng(0)), name, *(pointer("UB", at, "fp32") for at in offsets), strides
    if problem is None:
        binary(*arguments)
        return
    with pytest.raises(KernelFault, match=problem):
        binary(*arguments)


@pytest.mark.parametrize(
    ("unit", "name", "order"),
    [
        *product(["block", "repeat"], ["sum", "max", "min"], ["value"]),
        ("pair", "sum", "value"),
        *product(["repeat"], ["max", "min"], ["value_index", "index_value", "index"]),
    ],
)
def test_reductions(unit, name, order):
    for seed, dtype in enumerate(F * 8):
        rng = np.random.default_rng([seed, *(unit + name + order).encode()])
        chip, size = Chip(rng), ITEM_BYTES[dtype]
        dst, src = pointer("UB", DST, dtype), chip.filled("UB", A, dtype, edges=seed % 4 < 2)
        (mask, on), (strides, [pair]) = random_lanes(rng, 256 // size), random_strides(rng, 256 // size, src=src)
        group, stride = {"pair": 2, "block": 32 // size, "repeat": 256 // size}[unit], int(rng.integers(1, 4))
        groups, expected = defaultdict(lambda group=group: [None] * group), chip.copy()
        for repeat, lane in on:
            groups[repeat, lane // group][lane % group] = chip.get(src, lane_offset(src, repeat, lane, *pair))
        result_bytes = {"value": size, "index": 4}.get(order, 2 * size)
        for (repeat, number), values in groups.items():
            at = repeat * stride * {"pair": 128, "block": 8 * size, "repeat": result_bytes}[unit] + number * size
            best = tree_sum(values) if name == "sum" else extreme([x for x in values if x is not None], name == "max")
            for place, part in enumerate(order.split("_")):
                if part == "value":
                    expected.put(dst, at + place * size, best)
                    continue
                index = next(n for n, each in enumerate(values) if each is best)
                expected.put(
                    pointer("UB", DST, f"uint{32 if order == 'index' else 8 * size}"), at + place * size, index
                )
        fields = {"unit": unit, "name": name, "order": ORDERS.index(order), "dst_rep_stride": stride}
        chip.run("reduce", dst=dst, src=src, **fields, **mask, **strides)
        chip.assert_equals(expected, dst)


@pytest.mark.parametrize("dtype", F)
def test_a_counted_sum_adds_its_repeats_in_turn(dtype):
    chip, size = Chip(np.random.default_rng(0)), ITEM_BYTES[dtype]
    dst, src = pointer("UB", size, dtype), chip.filled("UB", A, dtype, edges=False)
    expected, values, total = chip.copy(), [chip.get(src, n * size) for n in range(300)], np.float32(0)
    for first in range(0, 300, 256 // size):
        total += tree_sum((values + [None] * 128)[first : first + 256 // size])
    expected.put(dst, 0, total)
    chip.run("accumulate", dst=dst, src=src, mask_low=300, mask_high=0, counter=True, repeats=1)
    chip.assert_equals(expected)


@pytest.mark.parametrize("dtype", ["bf16", "int32"])
def test_brcb(dtype):
    chip, size = Chip(np.random.default_rng(0)), ITEM_BYTES[dtype]
    dst, src, expected = pointer("UB", DST, dtype), pointer("UB", A, dtype), chip.copy()
    for repeat, j, place in product(range(3), range(8), range(0, 32, size)):
        expected.move(dst, 32 * (repeat * 17 + j * 2) + place, src, (8 * repeat + j) * size, size)
    chip.run("brcb", dst=dst, src=src, repeats=3, dst_blk_stride=2, dst_rep_stride=17)
    chip.assert_equals(expected)


def bit(chip, bits, number):
    return int(chip.bytes["UB"][bits.offset + number // 8]) >> number % 8 & 1


@pytest.mark.parametrize(("dtype", "mode"), [*product(F, range(6)), ("int32", 2)])
def test_comparisons(dtype, mode):
    holds = [np.less, np.greater, np.equal, np.less_equal, np.greater_equal, lambda a, b: a < b or a > b][mode]
    rng = np.random.default_rng(mode)
    chip, width = Chip(rng), 256 // ITEM_BYTES[dtype]
    a, b, bits = chip.filled("UB", A, dtype), chip.filled("UB", B, dtype), pointer("UB", DST, "uint8")
    (strides, pairs), expected, x = random_strides(rng, width, src0=a, src1=b), chip.copy(), chip.get(a, 0)
    lanes = list(product(range(2), range(width)))
    left, right = (
        [chip.get(t, lane_offset(t, *lane, *pair)) for lane in lanes] for t, pair in zip((a, b), pairs, strict=True)
    )
    for at, others in ((0, right), (64, [x] * len(lanes))):
        for byte in range(len(lanes) // 8):
            expected.put(
                bits, at + byte, sum(int(holds(left[8 * byte + n], others[8 * byte + n])) << n for n in range(8))
            )
    chip.run("compare", dst=bits, src0=a, src1=b, mode=mode, repeats=2, **strides)
    strides = {"src_blk_stride": pairs[0][0], "src_rep_stride": pairs[0][1]}
    chip.run("compare_scalar", dst=pointer("UB", 64, "uint16"), src=a, scalar=x.item(), mode=mode, repeats=2, **strides)
    chip.assert_equals(expected)


@pytest.mark.parametrize("mode", range(3))
def test_select(mode):
    for seed, dtype in enumerate(F * 6):
        rng = np.random.default_rng([seed, mode])
        chip, width, bits = Chip(rng), 256 // ITEM_BYTES[dtype], pointer("UB", C, "uint8")
        tiles = {name: chip.filled("UB", at, dtype) for name, at in (("dst", DST), ("src0", A), ("src1", B))}
        (mask, on), (strides, pairs), expected = (
            random_lanes(rng, width),
            random_strides(rng, width, **tiles),
            chip.copy(),
        )
        for repeat, lane in on:
            dst, a, b = (
                (t, lane_offset(t, repeat, lane, *pair)) for t, pair in zip(tiles.values(), pairs, strict=True)
            )
            takes_a = bit(chip, bits, lane + repeat * width * (mode > 0))
            expected.put(*dst, chip.get(*a) if takes_a else 2.5 if mode == 1 else chip.get(*b))
        chip.run("select", **tiles | ({"src1": 2.5} if mode == 1 else {}), bits=bits, mode=mode, **mask, **strides)
        chip.assert_equals(expected, tiles["dst"])


@pytest.mark.parametrize("pattern", range(8))
def test_gather_mask(pattern):
    """Pattern 0 stands for a tensor of bits."""
    for seed, (size, count) in enumerate(product((2, 4), (0, 37, 160))):
        rng = np.random.default_rng([seed, pattern])
        chip, dtype = Chip(rng), f"uint{8 * size}"
        dst, src, bits = (pointer("UB", at, dtype) for at in (DST, A, C))
        (strides, [pair]), expected, kept = random_strides(rng, 256 // size, src=src), chip.copy(), 0
        for repeat, lane in product(range(3), range(count or 256 // size)):
            fixed = [False, lane % 2 == 0, lane % 2 == 1, *(lane % 4 == n for n in range(4)), True][pattern]
            if fixed or (not pattern and bit(chip, bits, 256 * repeat + lane)):
                expected.move(dst, kept * size, src, lane_offset(src, repeat, lane, *pair), size)
                kept += 1
        short = dst[: 4096 // size]
        fields = {"pattern": pattern or bits, "counted": count > 0, "count": count, "pattern_rep_stride": 1}
        assert chip.run("gather_mask", dst=short, src=src, repeats=3, **fields, **strides) == kept
        chip.assert_equals(expected)


@pytest.mark.parametrize("dtype", ["bf16", "fp32"])
def test_gathers(dtype):
    for seed in range(8):
        rng, size = np.random.default_rng(seed), ITEM_BYTES[dtype]
        chip, offsets = Chip(rng), pointer("UB", A, "uint32")
        dst, src = pointer("UB", DST, dtype), pointer("UB", C, dtype)
        chip.bytes["UB"][A:B].view(np.uint32)[:] = rng.integers(0, 99, 2048) * (size if seed else 32)
        (mask, on), expected, stride = random_lanes(rng, 256 // size), chip.copy(), 11
        if not seed:
            for repeat, j in product(range(3), range(8)):
                expected.move(dst, 32 * (17 * repeat + 2 * j), src, int(chip.get(offsets, 32 * repeat + 4 * j)), 32)
            chip.run("gatherb", dst=dst, src=src, offsets=offsets, repeats=3, dst_blk_stride=2, dst_rep_stride=17)
        else:
            for repeat, lane in on:
                to = lane_offset(dst, repeat, lane, 1, 8 if mask["counter"] else stride)
                expected.move(dst, to, src, 64 + int(chip.get(offsets, 4 * (repeat * 256 // size + lane))), size)
            chip.run("gather", dst=dst, src=src, offsets=offsets, base=64, dst_rep_stride=stride, **mask)
        chip.assert_equals(expected)


def test_transposes():
    chip = Chip(np.random.default_rng(0))
    ub, expected = pointer("UB", 0, "uint16"), chip.copy()
    targets, sources = (at + 32 * chip.rng.permutation(16) for at in (A, B))
    for i, j in product(range(16), range(16)):
        expected.put(ub, 32 * j + 2 * i, chip.get(ub, 32 * i + 2 * j))
        for repeat in range(2):
            expected.put(ub, targets[j] + 32 * 16 * repeat + 2 * i, chip.get(ub, sources[i] + 32 * 20 * repeat + 2 * j))
    chip.run("transpose", dst=ub, src=ub)
    chip.run("trans_data_to_5hd", ub=ub, dst=targets, src=sources, repeats=2, dst_rep_stride=16, src_rep_stride=20)
    chip.assert_equals(expected)


def put_records(chip, base, first, records):
    for number, (score, index) in enumerate(records, first):
        chip.put(pointer("UB", base.offset, "uint64"), 8 * number, int(index) << 32)
        chip.put(base, 8 * number, score)


def random_records(rng, dtype, count):
    """With many ties."""
    return [(numpy_dtype(dtype).type(rng.integers(-5, 6)), int(rng.integers(2**32))) for _ in range(count)]


def best_first(records):
    return sorted(records, key=lambda record: -record[0])


@pytest.mark.parametrize("dtype", F)
def test_sort32(dtype):
    chip = Chip(np.random.default_rng(0))
    dst, scores, indices = pointer("UB", DST, dtype), pointer("UB", A, dtype), pointer("UB", B, "uint32")
    records = random_records(chip.rng, dtype, 96)
    for number, (score, index) in enumerate(records):
        chip.put(scores, number * scores.item_bytes, score)
        chip.put(indices, 4 * number, index)
    expected = chip.copy()
    for first in range(0, 96, 32):
        put_records(expected, dst, first, best_first(records[first : first + 32]))
    chip.run("sort32", dst=dst, scores=scores, indices=indices, repeats=3)
    chip.assert_equals(expected)


@pytest.mark.parametrize(("count", "suspend", "repeats"), [*product((2, 3, 4), (False, True), [1]), (4, False, 3)])
def test_mrg_sort(count, suspend, repeats):
    for seed, dtype in enumerate(F * 2):
        chip, dst = Chip(np.random.default_rng([seed, count])), pointer("UB", DST, dtype)
        lengths = [12] * 4 if repeats > 1 else chip.rng.integers(1, 20, 4).tolist()
        starts, merges = np.cumsum([0, *lengths]).tolist(), []
        for repeat in range(repeats):
            merges.append([best_first(random_records(chip.rng, dtype, length)) for length in lengths[:count]])
            for start, records in zip(starts, merges[-1], strict=False):
                put_records(chip, pointer("UB", A, dtype), repeat * starts[4] + start, records)
        expected = chip.copy()
        for repeat, lists in enumerate(merges):
            merged = []
            while all(lists) if suspend else any(lists):
                merged.append(max((each for each in lists if each), key=lambda each: each[0][0]).pop(0))
            put_records(expected, dst, repeat * starts[4], merged)
        fields = {f"src{n + 1}": pointer("UB", A + 8 * starts[n], dtype) for n in range(4)}
        fields |= {f"length{n + 1}": lengths[n] for n in range(4)}
        supplied = chip.run("mrg_sort", dst=dst, suspend=suspend, valid_bit=2**count - 1, repeats=repeats, **fields)
        assert supplied == [length - len(left) for length, left in zip(lengths, merges[0], strict=False)]
        chip.assert_equals(expected)
