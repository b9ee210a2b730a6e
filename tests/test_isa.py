"""Tiles, conversions and each instruction's effect."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config, fault_of, sketch

import npusim
from npusim.isa.dtypes import narrow, widen
from npusim.isa.tile import Region, Tile, dense_strides
from npusim.lang import Channel, Flag, Index, Input, Output, stage
from npusim.targets import FAMILIES


def test_fp16_conversions_equal_numpys_bit_for_bit():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)].astype(np.float32))
    ties = (finite[:-1] + finite[1:]) / 2
    tiny = np.random.default_rng(0).standard_normal(10**5, np.float32) * np.float32(1e-7)
    near = np.concatenate(
        [finite, ties, np.nextafter(ties, np.float32(np.inf)), np.nextafter(ties, np.float32(-np.inf)), tiny]
    )
    with np.errstate(all="ignore"):
        for values in (near, abs(near), np.r_[near, np.float32([65519.99, 65520, -1e30, np.inf, np.nan])]):
            assert narrow(values, "fp16").tobytes() == values.astype(np.float16).tobytes()
        for values in (halves, np.tile(halves, (3, 1))[:, 1:].T):
            assert widen(values).tobytes() == values.astype(np.float32).tobytes()


def test_saturation_is_a_switch():
    values = np.float32([1e6, -np.inf, np.nan, 1])
    assert narrow(values, "fp16", saturate=True).tolist() == [65504, -65504, 0, 1]
    with np.errstate(over="ignore"):
        assert str(narrow(values, "fp16").tolist()) == "[inf, -inf, nan, 1.0]"


@given(st.data())
def test_tiles_slice_permute_and_reshape_as_numpy_does(data):
    shape = tuple(data.draw(st.lists(st.integers(1, 6), min_size=2, max_size=4)))
    array = flat = np.arange(np.prod(shape), dtype=np.int32)
    tile = Tile(Region("t", "GM", 0, flat.nbytes), "int32", shape, dense_strides(shape, 4), 0)
    key = tuple(
        slice(a := data.draw(st.integers(0, n - 1)), data.draw(st.integers(a + 1, n)), data.draw(st.integers(1, 2)))
        for n in shape
    )
    order = data.draw(st.permutations(range(len(shape))))
    tile, array = tile[key].permute(*order), array.reshape(shape)[key].transpose(order)
    joined = (array.shape[0] * array.shape[1], *array.shape[2:])
    if np.shares_memory(array.reshape(joined), flat):
        tile, array = tile.reshape(*joined), array.reshape(joined)
    else:
        with pytest.raises(npusim.KernelFault, match="without a copy"):
            tile.reshape(*joined)
    assert (np.ndarray(tile.shape, np.int32, flat, tile.offset, tile.strides) == array).all()


X = np.random.default_rng(1).uniform(0.5, 200, (8, 64)).astype(np.float32)


def on_vector_core(body, shape=(8, 64), dtype="fp32"):
    """A kernel that loads X, runs `body(core, out, x, scratch)` and stores `out`."""

    def launch(launch):
        x, scratch = (launch.buffer("UB", name, (8, 64), "fp32") for name in ("x", "scratch"))
        out = launch.buffer("UB", "out", shape, dtype)

        def program(core):
            if core.sub_index == 0:
                core.copy(x, launch.tensors["x"])
                core.barrier("ALL")
                with core.chained():
                    body(core, out, x, scratch)
                core.barrier("ALL")
                core.copy(launch.tensors["y"], out)

        launch.start(vector=program, groups=1)

    return config(sketch(launch, {"x": Input((8, 64), "fp32")}, {"y": Output(shape, dtype)}))


def by_row(core, out, x, scratch):
    core.brcb(scratch.view(8, 8), x[0, :8])
    core.div(out, x, scratch.view(8, 8)[:, :1])


def through_scalars(core, out, x, scratch):
    core.muls(out, x, core.divide_scalar(127, core.read_scalar(x[3, 5:6])))
    core.sync("V_S", 0)
    core.write_scalar(out[0, 1:2], 7)


def to_int8(core, out, x, scratch):
    core.cast(scratch.view(8, 64, dtype="fp16"), x)
    core.cast(out, scratch.view(8, 64, dtype="fp16"))


SCALED = X * (np.float32(127) / X[3, 5])
SCALED[0, 1] = 7


def low_bits_doubled(core, out, x, scratch):
    with core.chained():
        half, bits = scratch.view(8, 64, dtype="fp16"), x.view(1, 64, dtype="int16")
        core.cast(half, x)
        core.cast(out, half)
        core.shift_left(out, out, 1)
        core.duplicate(bits, 14)
        core.bit_and(out, out, bits)


@pytest.mark.parametrize(
    ("body", "expected", "dtype"),
    [
        (lambda core, out, x, _: core.sub(out, x, x[:1]), X - X[:1], "fp32"),
        (lambda core, out, x, _: core.min(out, x, x[2:3]), np.minimum(X, X[2:3]), "fp32"),
        (lambda core, out, x, _: (core.adds(out, x, -100), core.abs(out, out)), abs(X - 100), "fp32"),
        (lambda core, out, x, _: (core.maxs(out, x, 9), core.mins(out, out, 99)), X.clip(9, 99), "fp32"),
        (lambda core, out, x, _: (core.ln(out, x), core.sqrt(x, x), core.add(out, out, x)), np.log(X) + X**0.5, "fp32"),
        (lambda core, out, x, _: (core.duplicate(out, 2), core.axpy(out, x, 0.5)), 2 + X / 2, "fp32"),
        (lambda core, out, x, _: core.gather(out, x[:, 1::2]), X[:, 1::2], "fp32"),
        (
            lambda core, out, x, _: core.block_max(out, x[:, :60]),
            np.c_[X[:, :60], np.zeros((8, 4))].reshape(8, 8, 8).max(2),
            "fp32",
        ),
        (lambda core, out, x, _: core.repeat_sum(out, x[:, :50]), X[:, :50].sum(1), "fp32"),
        (lambda core, out, x, _: (core.cast(out, x), core.mul(out, out, out)), X.astype(np.float16) ** 2, "fp16"),
        (lambda core, out, x, _: core.cast(out, x), np.rint(X), "int32"),
        (to_int8, np.rint(X.astype(np.float16)).clip(-128, 127), "int8"),
        (low_bits_doubled, np.rint(X.astype(np.float16)).astype(int) % 8 * 2, "int16"),
        (by_row, X / X[0, :8, None], "fp32"),
        (through_scalars, SCALED, "fp32"),
    ],
)
def test_vector_effects(body, expected, dtype):
    np.testing.assert_allclose(
        npusim.simulate(on_vector_core(body, expected.shape, dtype), {"x": X}).outputs["y"], expected, rtol=1e-6
    )


def test_relu():
    def body(core, out, x, scratch):
        core.adds(x, x, -100)
        core.relu(out, x)

    assert (npusim.simulate(on_vector_core(body), {"x": X}).outputs["y"] == np.maximum(X - 100, 0)).all()


@stage()
def branching(core, tile, row: Index):
    if row > 3:
        core.exp(tile, tile)


@stage()
def peeking(core, tile):
    core.muls(tile, tile, core.index)


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        (
            lambda core, out, x, _: core.exp(out, x[:9]),
            "out_of_bounds",
            "range 0:9 is empty or outside 0:8, axis 0 of UB x",
        ),
        (
            lambda core, out, x, _: core.exp(out, x.view(9, 64)),
            "out_of_bounds",
            "takes 2304 bytes; UB x fp32[8, 64] has 2048",
        ),
        (lambda core, out, x, _: core.exp(out[:, :8], x[:, 1:9]), "misaligned", "starts at byte 4"),
        (lambda core, out, x, _: core.sub(out, x, x[0, :8].reshape(8, 1)), "misaligned", "row pitch [4]"),
        (lambda core, out, x, _: core.add(out, x, x[:4]), "illegal", "add: a source has the destination's shape"),
        (lambda core, out, x, _: core.exp(*[x.view(8, dtype="bf16")] * 2), "illegal", "must be fp16 or fp32"),
        (lambda core, out, x, _: core.cast(out.view(8, 64, dtype="int8"), x), "illegal", "fp16 or bf16 or int32"),
        (lambda core, out, x, _: core.set_flag("MTE1_V", 0), "flag", "a vector core has no flag 'MTE1_V'"),
        (lambda core, out, x, _: core.set_flag("MTE2_V", 8), "flag", "ids are 0 to 7"),
        (lambda core, out, x, _: core.cross_set(16, "V"), "flag", "ids are 0 to 15"),
        (lambda core, out, x, _: branching(core, x, 5), "illegal", "an Index argument is not known"),
        (lambda core, out, x, _: peeking(core, x), "illegal", "core.index is used in a stage"),
        (lambda core, out, x, _: core.copy(out, None), "illegal", "an operand must be a tile; got None"),
        (lambda core, out, x, _: Channel("a").get(core), "illegal", "Channel.get does nothing unless it is used with"),
        (lambda core, out, x, _: {}["missing"], "exception", "KeyError: 'missing'"),
    ],
)
def test_what_the_chip_cannot_do_is_a_fault_at_the_kernels_line(body, kind, message):
    [finding] = fault_of(on_vector_core(body)).findings
    assert finding.kind == kind
    assert message in finding.message
    assert {location.file for location in finding.locations} == {__file__}
    if kind == "out_of_bounds":
        assert (finding.locations[0].buffer, finding.locations[0].byte_range) == ("UB x", (0, 2048))


def test_a_numpy_index_does_not_wrap_round_and_a_float_is_refused():
    @stage()
    def load(core, ub, gm, row: Index):
        core.copy(ub, gm[row])

    def fetched_bytes(kind):
        def launch(launch):
            ub, gm = launch.buffer("UB", "row", (128,), "fp32"), launch.workspace("gm", (2**25, 128), "fp32")

            def program(core):
                for i in range(4):
                    load(core, ub, gm, kind(i << 23))

            launch.start(vector=program, groups=1)

        return npusim.simulate(config(sketch(launch), numerics=False)).summary["memory"]["hbm_read_bytes"]

    assert fetched_bytes(np.int32) == fetched_bytes(int) == 4 * 512
    with pytest.raises(npusim.KernelFault, match="an Index must be a whole number"):
        fetched_bytes(float)


@pytest.mark.parametrize(("row", "fits"), [(0, True), (5, True), (6, False), (-2, False)])
def test_an_index_is_checked_at_every_call_of_a_stage(row, fits):
    def launch(launch):
        ub, gm = launch.buffer("UB", "rows", (2, 64), "fp32"), launch.workspace("gm", (8, 64), "fp32")

        @stage()
        def load(core, first: Index):
            core.copy(ub, gm[first + 1 : first + 3])
            core.barrier("MTE2")

        launch.start(vector=lambda core: (load(core, 1), load(core, row)), groups=1)

    if fits:
        assert npusim.simulate(config(sketch(launch))).summary["tile_instructions"] == 4
    else:
        assert f"with first = {row}, GM gm fp32[2, 64] leaves its tensor; first can be -1 to 5" in str(
            fault_of(config(sketch(launch)))
        )


def test_unwritten_memory_is_legal_until_it_reaches_an_output():
    def junk(core, out, x, scratch):
        core.exp(scratch, scratch)
        core.copy(out, x)

    assert (npusim.simulate(on_vector_core(junk), {"x": X}).outputs["y"] == X).all()
    [finding] = fault_of(on_vector_core(lambda core, out, x, _: core.copy(out[:7], x[:7]))).findings
    assert finding.kind == "uninitialized"
    assert "64 of 512 elements" in finding.message
    assert "y[7, 0]" in finding.message


@pytest.mark.parametrize("dtype", ["fp32", "int32"])
@pytest.mark.parametrize("hazards", [True, False])
def test_an_output_that_is_never_written(dtype, hazards):
    kernel = sketch(lambda launch: launch.start(vector=lambda core: None), outputs={"y": Output((8,), dtype)})
    [finding] = fault_of(config(kernel, hazards=hazards)).findings
    assert (finding.kind, finding.message[:38]) == ("uninitialized", "8 of 8 elements of y are never written")


def test_every_cost_class_has_a_rule():
    for family in FAMILIES.values():
        assert {each.cost_class for each in family.instructions.values()} <= set(family.cost_rules)


READY = Flag("MTE2_V", 0, 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda core, x, n: core.copy(x, x[:8]), "copy: "),
        (lambda core, x, n: core.add(x, x, n), "add: the types must match"),
        (lambda core, x, n: core.sync(READY, 5), "has its ids already"),
        (lambda core, x, n: core.set("MTE2_V", 0), "set, wait and flags_free take a Flag; got 'MTE2_V'"),
        (lambda core, x, n: core.set_flag(READY), "set_flag and wait_flag take a pair and ids"),
    ],
)
def test_a_message_names_the_call_that_was_wrong(mistake, message):
    def launch(launch):
        tiles = [launch.buffer("UB", dtype, (64,), dtype) for dtype in ("fp32", "int32")]
        launch.start(vector=lambda core: mistake(core, *tiles), groups=1)

    with pytest.raises(npusim.KernelFault, match=message):
        npusim.simulate(config(sketch(launch)))


def test_a_flag_can_be_unpacked():
    assert list(READY) == [READY[0], READY[1]]
