"""Each typed method, through a whole run. The formula tests cover the table's entries in depth."""

import numpy as np
import pytest
from support import config, fault_of, sketch

import npusim
from npusim.isa.dtypes import pack_int4
from npusim.isa.fixpipe import scale_word
from npusim.lang import Input, Output

RNG = np.random.default_rng(0)
X, Y = (RNG.permutation(512).reshape(4, 128).astype(np.float32) - 200.5 for _ in range(2))
WORDS = RNG.integers(-3000, 3000, (2, 16, 16)).astype(np.int16)
ODD_LANES = 0xAAAA_AAAA_AAAA_AAAA
NAMES = {"float32": "fp32", "float16": "fp16"}


def name_of(array):
    return NAMES.get(array.dtype.name, array.dtype.name)


def on_vector(body, like, *sources):
    """`body` gets the core, a zeroed result, the sources in UB, and scratch space."""

    def launch(launch):
        out = launch.buffer("UB", "out", like.shape, name_of(like))
        tiles = [launch.buffer("UB", f"x{n}", each.shape, name_of(each)) for n, each in enumerate(sources)]
        work = launch.buffer("UB", "work", (2560,), "fp32", at=2**16)

        def program(core):
            if core.sub_index == 0:
                for n, tile in enumerate(tiles):
                    core.copy(tile, launch.tensors[f"x{n}"])
                core.copy(out, launch.tensors["y"])
                core.barrier("ALL")
                with core.chained():
                    body(core, out, *tiles, work)
                core.barrier("ALL")
                core.copy(launch.tensors["y"], out)

        launch.start(vector=program, groups=1)

    given = {f"x{n}": each for n, each in enumerate(sources)} | {"y": np.zeros_like(like)}
    inputs = {name: Input(each.shape, name_of(each)) for name, each in given.items()}
    return config(sketch(launch, inputs, {"y": Output(like.shape, name_of(like))}), trace=False), given


def selected(core, out, a, b, work):
    bits = work.view(64, dtype="uint8")
    core.compare(bits, a, b, "gt")
    core.select(out, bits, a, b)


def clamped(core, out, a, work):
    bits = work.view(16, dtype="uint32")
    core.compare_scalar(bits, a, 7, "lt")
    core.select(out, bits, a, 7)


def positive_ones(core, out, a, work):
    bits = work.view(16, dtype="uint32")
    core.compare_scalar(bits, a, 0, "gt")
    core.write_scalar(out[511], core.gather_mask(out[:511], a.reshape(512), bits))


def best_first(core, out, a, work):
    positions, records, spare = work[:512].view(512, dtype="int32"), work[512:1536], work[1536:2560]
    core.create_vec_index(positions)
    core.sort(records, a.reshape(512), positions, spare)
    core.extract(a.reshape(512), out, records)


def through_int4(core, out, a, work):
    core.cast(work.view(128, dtype="int4x2"), a, rounding="trunc")
    core.cast(out, work.view(128, dtype="int4x2"))


def products(core, out, a, b, work):
    core.mul_add_dst(out, a, b)
    core.fused_mul_add(out, b, a)


def with_index(values, choose):
    place = choose(values)
    return np.array([values.flat[place], np.uint32(place).view(np.float32)], np.float32)


KEPT = np.zeros(512, np.float32)
KEPT[: (X > 0).sum()], KEPT[511] = X[X > 0], (X > 0).sum()
OFFSETS, BLOCKS = RNG.integers(0, 512, 40).astype(np.uint32), RNG.integers(0, 64, 8).astype(np.uint32)
ODD = np.arange(128) % 2 == 1
HALVES = (X[0:2].ravel() / 20).astype(np.float16)
CASES = {
    "mask": (lambda core, out, a, b, _: core.sub(out, a, b, mask=ODD_LANES), (X - Y) * ODD, X, Y),
    "masked copy": (lambda core, out, a, _: core.copy(out, a, mask=ODD_LANES), X * ODD, X),
    "masked sum": (
        lambda core, out, a, _: core.whole_reduce_sum(out, a, mask=ODD_LANES),
        (X * ODD).reshape(4, 2, 64).sum(2),
        X,
    ),
    "masked blocks": (
        lambda core, out, a, _: core.block_reduce_min(out, a, mask=0xFF00),
        X.reshape(4, 16, 8).min(2) * (np.arange(16) % 8 == 1),
        X,
    ),
    "pairs": (lambda core, out, a, _: core.pair_reduce_sum(out, a), X[:, ::2] + X[:, 1::2], X),
    "index": (
        lambda core, out, a, _: core.whole_reduce_min(out, a, order="index"),
        X.reshape(4, 2, 64).argmin(2).astype(np.uint32),
        X,
    ),
    "reduce_sum": (
        lambda core, out, a, work: core.reduce_sum(out, a, work),
        X.ravel()[:500].sum(keepdims=True),
        X.ravel()[:500],
    ),
    "reduce_max": (
        lambda core, out, a, work: core.reduce_max(out, a, work, index=True),
        with_index(np.tile(X, 9), np.argmax),
        np.tile(X, 9).ravel(),
    ),
    "reduce_min": (
        lambda core, out, a, work: core.reduce_min(out, a, work, index=True),
        with_index(X, np.argmin),
        X.ravel(),
    ),
    "leaky_relu": (lambda core, out, a, _: core.leaky_relu(out, a, 0.5), np.where(X < 0, X / 2, X), X),
    "reciprocal": (lambda core, out, a, _: core.reciprocal(out, a), 1 / X, X),
    "products": (products, X * Y * Y + X, X, Y),
    "bits": (
        lambda core, out, a, b, _: (core.bit_or(out, a, b), core.bit_not(out, out)),
        ~(WORDS[0] | WORDS[1]),
        *WORDS,
    ),
    "shift_right": (lambda core, out, a, _: core.shift_right(out, a, 3, rounds=True), WORDS + 4 >> 3, WORDS),
    "floor": (lambda core, out, a, _: core.cast(out, a, rounding="floor"), np.floor(X).astype(np.int64), X),
    "low bits": (
        lambda core, out, a, _: core.cast(out, a, saturate=False),
        (WORDS * np.int32(99)).astype(np.int16),
        WORDS * np.int32(99),
    ),
    "scale": (
        lambda core, out, a, _: core.cast(out, a, scale=0.5),
        (WORDS / 2).astype(np.float16),
        WORDS.astype(np.int32),
    ),
    "int4": (through_int4, np.trunc(HALVES).clip(-8, 7), HALVES),
    "progression": (lambda core, out, _: core.arith_progression(out, 5, -2), 5 - 2 * np.arange(300, dtype=np.int16)),
    "select": (selected, np.maximum(X, Y), X, Y),
    "select a scalar": (clamped, np.minimum(X, 7), X),
    "gather_mask": (positive_ones, KEPT, X),
    "gather": (lambda core, out, a, at, _: core.gather(out, a, at), X.flat[OFFSETS], X.ravel(), 4 * OFFSETS),
    "gatherb": (lambda core, out, a, at, _: core.gatherb(out, a, at), X.reshape(64, 8)[BLOCKS], X.ravel(), 32 * BLOCKS),
    "transpose": (lambda core, out, a, _: core.transpose(out, a), WORDS.swapaxes(1, 2), WORDS),
    "sort": (best_first, np.argsort(-X.ravel()).astype(np.int32), X),
}


@pytest.mark.parametrize("name", CASES)
def test_vector_calls(name):
    body, expected, *sources = CASES[name]
    result = npusim.simulate(*on_vector(body, expected, *sources))
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], expected)


def test_a_nan_is_traced_through_masked_lanes():
    def body(core, out, a, work):
        core.ln(out, a, mask=ODD_LANES)

    [finding] = fault_of(*on_vector(body, X, X)).findings
    assert finding.kind == "nan" and "ln makes" in str(finding)


def test_a_gather_outside_its_source_names_its_line():
    def body(core, out, a, at, work):
        core.gather(out, a, at, base=2048)

    [finding] = fault_of(*on_vector(body, X.flat[OFFSETS], X.ravel(), 4 * OFFSETS)).findings
    assert finding.kind == "out_of_bounds" and finding.locations[0].file == __file__


A, B = (RNG.integers(-8, 8, (32, 64)).astype(np.int8) for _ in range(2))
PRODUCT = A.astype(np.int32) @ B.T.astype(np.int32)
BIAS = np.arange(32, dtype=np.int32)
SCALES = 2.0 ** -(np.arange(32) % 4)
FINE = A + np.float32(2**-13) * (A != 0)


def on_cube(expected, a=A, b=B, table=None, dtype=None, mmad=None, transpose_b=False, **fixpipe):
    """`table` goes to BT as the bias, or if it is uint64 to FB as the scales."""
    dtype, sums = dtype or name_of(a), "fp32" if a.dtype.kind == "f" else "int32"
    given = {"a": a, "b": b} | ({} if table is None else {"table": table})
    types = {name: name_of(each) if name == "table" else dtype for name, each in given.items()}
    spaces = {"a": "L0A", "b": "L0B", "table": "FB" if types.get("table") == "uint64" else "BT"}

    def launch(launch):
        l1 = {name: launch.buffer("L1", name, each.shape, types[name]) for name, each in given.items()}
        l0 = {spaces[name]: launch.buffer(spaces[name], name, each.shape, types[name]) for name, each in given.items()}
        c = launch.buffer("L0C", "c", expected.shape, sums)

        def program(core):
            for name in given:
                core.copy(l1[name], launch.tensors[name])
                core.barrier("ALL")
                core.copy(l0[spaces[name]], l1[name], transpose=transpose_b and name == "b")
            core.barrier("ALL")
            if b is not B and not b.any():
                core.fill(l0["L0B"], 1)
                core.barrier("ALL")
            core.mmad(c, l0["L0A"], l0["L0B"], bias=l0.get("BT"), unit_flag=3, **(mmad or {}))
            core.fixpipe(launch.tensors["y"], c, unit_flag=3, **{"scale": l0.get("FB"), **fixpipe})

        launch.start(cube=program, groups=1)

    inputs = {name: Input(each.shape, types[name]) for name, each in given.items()}
    result = npusim.simulate(config(sketch(launch, inputs, {"y": Output(expected.shape, name_of(expected))})), given)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], expected)
    return result.summary["cores"]["cube"]


def test_mmad_with_a_bias_int4_and_one_row():
    on_cube(PRODUCT + BIAS, table=BIAS)
    on_cube(PRODUCT, pack_int4(A), pack_int4(B), dtype="int4x2")
    gemv, matrix = on_cube(PRODUCT[:1], A[0]), on_cube(PRODUCT[:1], A[:1])
    assert gemv["MTE1"][0] < matrix["MTE1"][0]


def test_int4_is_transposed_value_by_value():
    square = np.vstack([A, B])
    expected = A.astype(np.int32) @ square.astype(np.int32)
    on_cube(expected, pack_int4(A), pack_int4(square), dtype="int4x2", transpose_b=True)


def test_hf32_is_faster_and_drops_low_bits():
    b = B.astype(np.float32)
    rounded = on_cube(PRODUCT.astype(np.float32), FINE, b, mmad={"hf32": True})
    assert rounded["M"][0] < on_cube(PRODUCT.astype(np.float32), A.astype(np.float32), b)["M"][0]


def test_fill():
    on_cube(np.tile(A.sum(1, np.float32)[:, None], 32), A.astype(np.float16), np.zeros((32, 64), np.float16))


def test_fixpipe_scales_and_clamps():
    on_cube(np.maximum(PRODUCT, 0), relu=True)
    on_cube((PRODUCT / 8).astype(np.float16), scale=0.125)
    on_cube((np.rint(PRODUCT / 2).clip(-256, 255) + 100).clip(0, 255).astype(np.uint8), scale=0.5, offset=100)
    on_cube((PRODUCT * SCALES).astype(np.float16), table=np.array([*map(scale_word, SCALES)], np.uint64))


def test_a_number_that_no_type_holds_is_a_finding_at_its_line():
    [finding] = fault_of(*on_vector(lambda core, out, a, _: core.adds(out, a, 2**2000), X, X)).findings
    assert "too large" in finding.message and finding.locations[0].file == __file__
