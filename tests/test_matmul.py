import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import calls_of, config, op_counts, refusal, relative_rms

import npusim
from npusim.kernels.matmul import Matmul
from npusim.kernels.matmul.tiling import Tiling

LAYOUTS = ("row", "col", "nz")


def matmul(m, n, k, schedule=None, **keys):
    return {"type": "matmul", "m": m, "n": n, "k": k, "schedule": schedule or {}, **keys}


def time_us(kernel, **hardware):
    return npusim.simulate(config(kernel, hardware, numerics=False, trace=False, hazards=False)).time_us


def tiles(kernel, cores, core):
    return [(m.first, n.first) for _, m, n in Tiling(Matmul(**kernel), cores).tiles_of_core(core)]


@pytest.mark.parametrize(("dtype", "limit"), [("fp16", 5e-4), ("bf16", 4e-3), ("fp32", 1e-6), ("int8", 0)])
def test_the_product_of_given_matrices(dtype, limit):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-100, 100, shape).astype(np.int8) for shape in ((150, 700), (700, 300)))
    inputs = {"a": a, "b": b} if dtype == "int8" else {"a": a / np.float32(64), "b": b / np.float32(64)}
    result = npusim.simulate(config(matmul(150, 300, 700, dtype=dtype)), inputs)
    assert relative_rms(result.outputs["c"], inputs["a"].astype(float) @ inputs["b"].astype(float)) <= limit
    assert not result.findings


@pytest.mark.parametrize(
    ("out_dtype", "limit", "shape", "schedule"),
    [
        ("fp16", 3e-4, (150, 300, 100), {}),
        ("bf16", 2.5e-3, (101, 77, 64), {"tile_m": 48, "tile_n": 32, "unit_flag": False}),  # both slots are reused
        ("fp16", 3e-4, (1, 1025, 33), {"tile_m": 16, "tile_n": 512, "preload_next_tile": True, "l0_k": 32}),
    ],
)
def test_int8_with_scales_gives_a_float_product(out_dtype, limit, shape, schedule):
    rng, (m, n, k) = np.random.default_rng(0), shape
    a, b = (rng.integers(-128, 128, each).astype(np.int8) for each in ((m, k), (k, n)))
    a_scale, b_scale = (rng.uniform(-0.02, 0.02, each).astype(np.float32) for each in (m, n))
    kernel = matmul(m, n, k, {"l1_ka": 128} | schedule, dtype="int8", out_dtype=out_dtype)
    result = npusim.simulate(
        config(kernel, {"cube_cores": 2}), {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}
    )
    assert relative_rms(result.outputs["c"], (a.astype(int) @ b) * np.outer(a_scale, b_scale)) <= limit
    assert not result.findings
    assert "a is given without a_scale" in refusal(config(kernel), {"a": a})
    assert "but a_scale is given" in refusal(config(kernel | {"out_dtype": "int32"}), {"a_scale": a_scale})


@pytest.mark.parametrize("layout_b", LAYOUTS)
def test_each_head_has_a_product_of_its_own(layout_b):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in ((20, 3, 72), (3, 72, 40)))
    kernel = matmul(20, 40, 72, {"tile_m": 16, "tile_n": 32, "preload_next_tile": True}, heads=3, layout_b=layout_b)
    result = npusim.simulate(config(kernel, {"cube_cores": 5}), {"a": a, "b": b})
    assert relative_rms(result.outputs["c"], np.einsum("mhk,hkn->mhn", a.astype(float), b.astype(float))) <= 5e-4
    assert (result.summary["tasks"], result.findings) == (12, [])


@st.composite
def any_matmul(draw):
    m, n, k = (draw(st.integers(1, 200)) for _ in range(3))
    schedule = {
        "tile_m": draw(st.sampled_from([16, 48])),
        "tile_n": draw(st.sampled_from([32, 96])),
        "l0_k": 32,
        **{key: draw(st.sampled_from([32, 64, 128])) for key in ("l1_ka", "l1_kb")},
        **{key: draw(st.booleans()) for key in ("unit_flag", "preload_next_tile", "shuffle_k")},
        "l1_stages": draw(st.sampled_from([2, 1])),
    }
    if draw(st.booleans()):
        order = draw(st.sampled_from(["m_outer", "n_outer"]))
        schedule |= {"core_m": 55, "core_n": 128, "m_passes": draw(st.integers(2, 3)), "tile_order": order}
    else:
        schedule["swizzle"] = [draw(st.integers(1, 4)), draw(st.integers(0, 1))]
    layouts = {key: draw(st.sampled_from(LAYOUTS)) for key in ("layout_a", "layout_b")}
    return matmul(m, n, k, schedule, dtype=draw(st.sampled_from(["fp16", "bf16", "fp32", "int8"])), **layouts)


@given(any_matmul())
def test_any_shape_layout_and_schedule_is_right_and_free_of_hazards(kernel):
    result = npusim.simulate(config(kernel, {"cube_cores": 4}, trace=False))
    assert result.summary["numerics"]["passed"]
    assert not result.findings


def test_the_swizzle_goes_down_a_band_and_back_along_the_next():
    order = [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1), (0, 2), (1, 2), (2, 2), (3, 2), (3, 1), (3, 0)]
    assert tiles(matmul(512, 768, 64), 1, 0) == [(128 * row, 256 * column) for row, column in order]
    assert tiles(matmul(384, 1024, 64, {"swizzle": [3, 1]}), 1, 0) == [(128 * r, 256 * c) for c, r in order]
    assert tiles(matmul(512, 768, 64), 5, 1) == [(128, 0), (0, 512), (384, 0)]


def test_a_core_walks_its_rectangle_in_each_pass():
    schedule = {"core_m": 256, "core_n": 512, "m_passes": 2}
    first_pass = [(256, 512), (256, 768), (384, 512), (384, 768)]
    assert tiles(matmul(1024, 1024, 64, schedule), 4, 3) == first_pass + [(m + 512, n) for m, n in first_pass]
    assert tiles(matmul(1024, 1024, 64, schedule | {"tile_order": "n_outer"}), 4, 3)[:2] == [(256, 512), (384, 512)]


def test_shuffle_k_starts_each_core_at_its_own_load():
    tiling = Tiling(Matmul(**matmul(512, 256, 600, {"shuffle_k": True})), 4)
    assert [span.k for span in tiling.spans_of_core(2)] == [(512, 88), (0, 256), (256, 256)]


def test_a_full_k_tile_has_the_instructions_of_catlass():
    spans = [recording for recording, _ in calls_of(config(matmul(128, 256, 1024)), "cube0")][1:5]
    assert op_counts(spans[1]) == {"MTE2": 2, "MTE1": 8, "M": 4, "set": 16, "wait": 16}


@pytest.mark.parametrize(("preload", "loads"), [(False, [4, 0, 4, 0]), (True, [4, 2, 2, 0])])
def test_preloading_moves_a_tiles_first_loads_into_the_tile_before(preload, loads):
    source = config(matmul(256, 256, 512, {"preload_next_tile": preload}), {"cube_cores": 1})
    counts = [op_counts(recording) for recording, _ in calls_of(source, "cube0")]
    assert [count["MTE2"] for count in counts if count["M"]] == loads


def test_a_second_l1_stage_and_the_unit_flag_each_save_time():
    def with_schedule(**schedule):
        return time_us(matmul(1024, 512, 256, schedule, layout_a="nz", layout_b="nz"), cube_cores=1)

    assert with_schedule() < 0.9 * with_schedule(l1_stages=1)
    assert with_schedule() < 0.95 * with_schedule(unit_flag=False)


def test_the_estimate_of_instructions_is_exact_for_a_swizzle():
    kernel = matmul(300, 600, 1000, {"l1_ka": 512, "l1_kb": 256})
    summary = npusim.simulate(config(kernel, numerics=False)).summary
    assert summary["tile_instructions"] == Matmul(**kernel).instruction_estimate()
    assert npusim.simulate(summary["config"]).cycles == summary["cycles"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dtype": "int8", "out_dtype": "fp32"}, "out_dtype = 'fp32': must be int32, fp16 or bf16 when dtype is int8"),
        ({"heads": 2, "layout_a": "col"}, "kernel.heads = 2: needs layout_a: row"),
        ({"schedule": {"core_m": 64}}, "kernel.schedule.core_n: is required with core_m"),
        ({"schedule": {"core_m": 64, "core_n": 64, "swizzle": [3, 0]}}, "swizzle = [3, 0]: cannot be used with core_m"),
        ({"schedule": {"core_m": 64, "core_n": 64}}, "gives 8 x 8 rectangles per pass, and the chip has 24 cube cores"),
        ({"schedule": {"m_passes": 2}}, "m_passes = 2: needs a rectangle for each core"),
        ({"schedule": {"swizzle": [3, 2]}}, "swizzle[1] = 2: must be at most 1"),
        ({"schedule": {"swizzle": 3}}, "swizzle = 3: must be [width, direction]"),
        ({"schedule": {"l1_ka": 96}}, "l1_ka = 96: must be a multiple of 64 (l0_k)"),
        ({"schedule": {"l1_ka": 192, "l1_kb": 128}}, "l1_ka = 192: must be a multiple of 128 (l1_kb)"),
        ({"dtype": "int8", "schedule": {"l0_k": 16}}, "l0_k = 16: must be a multiple of 32 (32 bytes of int8)"),
        ({"layout_b": "nz", "schedule": {"core_m": 512, "core_n": 100}}, "core_n = 100: must be a multiple of 16"),
        ({"schedule": {"tile_m": 256}}, "L0C needs 262144 bytes and has 131072"),
    ],
)
def test_a_bad_block_is_refused(keys, message):
    assert message in refusal(config(matmul(512, 512, 512) | keys))


def test_rows_of_a_head_that_are_too_far_apart_for_one_copy_are_loaded_one_by_one():
    result = npusim.simulate(config({"type": "matmul", "heads": 64, "m": 2, "k": 1024, "n": 16}, trace=False))
    assert not result.findings and result.summary["numerics"]["passed"]
