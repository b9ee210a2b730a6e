"""The chip's instructions, one element at a time, written from the formulas of their documentation.

`Chip` holds the bytes of each memory. `run` applies the product's instruction to them, and the `get` and `put` of a
copy apply a formula, so that a test can compare every byte.
"""

import copy
from fractions import Fraction
from itertools import count
from math import ceil, floor, isinf, isnan, trunc

import numpy as np

from npusim.isa import native
from npusim.isa.dtypes import ITEM_BYTES, numpy_dtype
from npusim.isa.register import slot
from npusim.isa.tile import Region, Tile
from npusim.run.config import load_config
from npusim.targets import target_of

TARGET = target_of(load_config("add")[0].hardware)
SIZES = {"GM": 2**16, "UB": 2**16, "L1": 2**16, "L0A": 2**15, "L0B": 2**15, "L0C": 2**16, "BT": 1024, "FB": 2048}
REGIONS = {space: Region("all", space, 0, size) for space, size in SIZES.items()}
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, -2.5, 65504.0, -65504.0, 6e-8, 3e38, 2.0**31, np.inf, -np.inf, np.nan]


def pointer(space, offset, dtype):
    size = ITEM_BYTES[dtype]
    return Tile(REGIONS[space], dtype, ((SIZES[space] - offset) // size,), (size,), offset)


def edge_values(rng, dtype, size, edges=True):
    kind = numpy_dtype(dtype)
    if kind.kind in "iu":
        limits = np.iinfo(kind)
        values = rng.integers(limits.min, limits.max, size, kind, endpoint=True) >> rng.integers(
            0, limits.bits, size, kind
        )
        return np.where(rng.random(size) < 0.1, rng.choice(np.array([limits.min, limits.max], kind), size), values)
    values = rng.normal(size=size) * 10.0 ** rng.integers(-2, 3 if edges else 1, size)
    with np.errstate(over="ignore"):
        return np.where(rng.random(size) < 0.15 * edges, rng.choice(EDGES, size), values).astype(kind)


class Chip:
    def __init__(self, rng):
        self.rng = rng
        self.bytes = {space: np.frombuffer(bytearray(rng.bytes(size)), np.uint8) for space, size in SIZES.items()}

    def filled(self, space, offset, dtype, nbytes=8192, edges=True):
        """A pointer to new random values."""
        values = edge_values(self.rng, dtype, nbytes // ITEM_BYTES[dtype], edges)
        self.bytes[space][offset : offset + nbytes] = values.view(np.uint8)
        return pointer(space, offset, dtype)

    def copy(self):
        twin = copy.copy(self)
        twin.bytes = {space: each.copy() for space, each in self.bytes.items()}
        return twin

    def element(self, base, offset):
        return np.ndarray((), numpy_dtype(base.dtype), self.bytes[base.space], base.offset + offset)

    def get(self, base, offset):
        return self.element(base, offset)[()]

    def put(self, base, offset, value):
        with np.errstate(all="ignore"):
            self.element(base, offset)[...] = value

    def move(self, dst, to, src, start, nbytes):
        moved = self.bytes[src.space][src.offset + start :][:nbytes]
        self.bytes[dst.space][dst.offset + to :][:nbytes] = moved

    def run(self, call, **fields):
        """Returns the results of the last entry."""
        results, slots = None, count()
        for each in native.expand(call, fields, lambda: slot(next(slots))):
            instruction, cost = TARGET.instruction(each.key, each.operands)
            assert cost.gm or cost.busy_ticks > 0
            operands = [*(tile for tile in instruction.destinations if isinstance(tile, Tile)), *instruction.sources]
            with np.errstate(all="ignore"):
                results = instruction.effect(*map(self._array, operands))
        return results

    def _array(self, tile):
        if not isinstance(tile, Tile):
            return tile
        return np.ndarray(tile.shape, numpy_dtype(tile.dtype), self.bytes[tile.space], tile.offset, tile.strides)

    def assert_equals(self, expected, dst=None, ulps=0):
        """Every byte. From `dst` on, NaNs of its type can differ in their bits, and numbers by `ulps`."""
        for space, ours in self.bytes.items():
            theirs = expected.bytes[space]
            if dst is None or space != dst.space or numpy_dtype(dst.dtype).kind in "iu":
                np.testing.assert_array_equal(ours, theirs, space)
                continue
            a, b = (each.view(numpy_dtype(dst.dtype)) for each in (ours, theirs))
            a_bits, b_bits = (each.view(f"u{dst.item_bytes}").astype(np.int64) for each in (a, b))
            with np.errstate(invalid="ignore"):
                wrong = (abs(a_bits - b_bits) > ulps) & ~((a != a) & (b != b))
            assert not wrong.any(), (np.flatnonzero(wrong)[:4], a[wrong][:4], b[wrong][:4])


def lane_offset(base, repeat, lane, block_stride, repeat_stride):
    block, place = divmod(lane * base.item_bytes, 32)
    return 32 * (repeat * repeat_stride + block * block_stride) + place


def random_lanes(rng, width):
    """The fields of a mask, and the (repeat, lane) that are on."""
    repeats, form = int(rng.integers(1, 4)), rng.integers(5)
    if form == 0:
        total = int(rng.choice([rng.integers(1, 3 * width), 2 * width]))
        return {"mask_low": total, "mask_high": 0, "counter": True, "repeats": 1}, [
            divmod(n, width) for n in range(total)
        ]
    leading = [width, int(rng.integers(1, width)), 16 * int(rng.integers(1, width // 16))]
    mask = int.from_bytes(rng.bytes(16)) << int(rng.integers(20)) if form == 1 else 2 ** leading[form - 2] - 1
    fields = {"mask_low": mask % 2**64, "mask_high": (mask >> 64) % 2**64, "counter": False, "repeats": repeats}
    return fields, [(repeat, lane) for repeat in range(repeats) for lane in range(width) if mask >> lane & 1]


def random_strides(rng, width, **operands):
    """For each operand, as fields and as (block, repeat). A destination's repeats do not meet."""
    fields, pairs = {}, []
    for name, base in operands.items():
        dense = width * base.item_bytes // 32
        block = int(rng.choice([1, 1, 2, 3] + [0] * (name != "dst")))
        repeat = int(rng.choice([dense * block, dense * block + 3] + [0, 1] * (name != "dst")))
        fields |= {f"{name}_blk_stride": block, f"{name}_rep_stride": repeat}
        pairs.append((block, repeat))
    return fields, pairs


def to_whole(value, mode):
    """Of a Fraction."""
    away = trunc(value + Fraction(1 if value > 0 else -1, 2))
    inexact_and_even = trunc(value) != value and trunc(value) % 2 == 0
    odd = trunc(value) + inexact_and_even * (1 if value > 0 else -1)
    return {"floor": floor(value), "ceil": ceil(value), "trunc": trunc(value), "round": away, "odd": odd}.get(
        mode, round(value)
    )


def converted(value, dtype, mode):
    """In exact arithmetic."""
    kind = numpy_dtype(dtype)
    value = int(value) if value.dtype.kind in "iu" else float(value)
    if kind.kind in "iu":
        limits = np.iinfo(kind)
        whole = 0 if isnan(value) else value if isinf(value) else to_whole(Fraction(value), mode)
        return min(max(whole, limits.min), limits.max)
    if isnan(value) or isinf(value) or value == 0:
        return value
    bits, least, most = {"fp16": (10, -14, 15), "bf16": (7, -126, 127), "fp32": (23, -126, 127)}[dtype]
    size = abs(Fraction(value))
    spacing = Fraction(2) ** (max(size.numerator.bit_length() - size.denominator.bit_length(), least) - bits)
    rounded = abs(to_whole(Fraction(value) / spacing, mode)) * spacing
    if rounded >= 2 ** (most + 1):
        stays_finite = mode in ("trunc", "odd", "floor" if value > 0 else "ceil")
        rounded = 2 ** (most + 1) - 2 ** (most - bits) if stays_finite else np.inf
    return np.copysign(float(rounded), float(value))


def extreme(values, largest):
    """NaN wins, and +0 is above -0."""
    if any(each != each for each in values):
        return next(each for each in values if each != each)
    return (max if largest else min)(values, key=lambda each: (each, not np.signbit(each)))


def tree_sum(values):
    """None is a lane that is off. Each level is rounded to the type."""
    while len(values) > 1:
        pairs = zip(values[::2], values[1::2], strict=True)
        values = [b if a is None else a if b is None else a + b for a, b in pairs]
    return values[0]
