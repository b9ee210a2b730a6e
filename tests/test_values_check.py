"""The values check passes right answers, and fails wrong parts of an output, however small their values are."""

import ml_dtypes
import numpy as np
import pytest
from attention_cases import attention
from support import config, fault_of, relative_rms, sketch
from value_cases import GPU, KERNELS, MUTATIONS, NPU, hard_attention, judged, mutated

import npusim
from npusim.checks.numerics import Expected, compare
from npusim.checks.rows import Rows
from npusim.lang import Input, Output

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # a run turns numpy's warnings off
QUICK = ("catlass bf16", "hopper fp8 fp8 fp8", "hopper fp8 fp4 fp4", "mla_prolog bf16 none", "matmul bf16", "add fp16")
SLOW = pytest.mark.slow


def verdict(actual, expected, dtype="fp32", tolerance=1e-3, before=None, **more):
    return compare("y", actual, Expected("the reference", expected, **more), dtype, tolerance, before)


@pytest.mark.parametrize("name", [each if each in QUICK else pytest.param(each, marks=SLOW) for each in KERNELS])
def test_a_wrong_row_fails_in_every_kernel_and_type(name):
    rng = np.random.default_rng(0)
    for output in judged(*KERNELS[name]):
        for how in MUTATIONS * 30:
            assert not output.figures(actual=mutated(output, how, rng))["passed"], (output.name, how)


TYPES = [pytest.param(*each, marks=SLOW) for each in [(NPU, "fp16", "fp16"), (GPU, "bf16", "fp4"), (GPU, "fp8", "fp4")]]
TYPES += [(NPU, "bf16", "bf16"), (GPU, "fp8", "fp8")]


@pytest.mark.parametrize(("hardware", "dtype", "out_dtype"), TYPES)
@pytest.mark.parametrize("window", [4, 64])
def test_a_mask_that_is_off_by_one_key_fails(hardware, dtype, out_dtype, window):
    kernel = {"type": "flash_attention", "q_len": 64, "kv_len": 200, "heads": 2, "mask": "sliding_window"}
    kernel |= {"dtype": dtype, "out_dtype": out_dtype}
    right, wrong = (judged(hardware, kernel | {"window": each})[0] for each in (window, window + 1))
    assert not right.figures(actual=wrong.actual)["passed"]


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 50), marks=SLOW)])
def test_right_answers_pass_where_the_softmax_is_peaked_or_the_values_cancel(seeds):
    for seed in seeds:
        assert all(output.figures()["passed"] for output in judged(*hard_attention(seed)))


def test_one_row_in_fp8_passes_although_its_errors_do_not_average_out():
    for seed in range(20):
        rng, keys, out_dtype = np.random.default_rng(seed), 2 + seed % 3, ("fp8", "fp4")[seed % 2]
        kernel = {"type": "flash_attention", "heads": 1, "q_len": 1, "kv_len": keys, "head_dim": 16}
        kernel |= {"dtype": "fp8", "out_dtype": out_dtype, "kv_layout": "separate"}
        assert judged(GPU, kernel, {"v": rng.standard_normal((keys, 1, 16)) * 10 ** rng.uniform(-1, 1, (keys, 1, 1))})


@pytest.mark.parametrize("types", [{"out_dtype": "fp8"}, {"dtype": "fp8"}, {"out_dtype": "fp4"}])
def test_an_output_among_the_subnormal_values_passes(types):
    kernel = {"type": "flash_attention", "heads": 4, "kv_heads": 1, "q_len": 1, "kv_len": 300, "o_scale": 12}
    assert judged(GPU, kernel | types)[0].figures()["relative_rms_error"] > 0.06


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_an_output_that_underflows_passes(dtype, monkeypatch):
    monkeypatch.setattr("npusim.run.data._LEAST_FLOAT32_TOLERANCE", np.inf)  # a float32 reference would underflow too
    kernel = {"type": "flash_attention", "dtype": dtype, "q_len": 4, "kv_len": 200, "heads": 1, "sinks": True}
    for sink in (20, 90, 95, 120):
        [o] = judged(NPU, kernel | {"out_dtype": "fp32" if sink == 95 else None}, {"sinks": np.float32([sink])})
    assert not o.actual.any() and o.expected.values.all()


@pytest.mark.parametrize("mode", ["pa_bsnd", "pa_nz"])
@pytest.mark.parametrize("junk", [np.nan, np.inf, 6e4])
def test_cache_rows_that_nothing_touches_may_hold_anything_and_hide_nothing(mode, junk):
    kernel = {"type": "mla_prolog", "hidden": 32, "q_rank": 32, "heads": 1, "page_size": 16, "cache_mode": mode}
    caches = {name: np.full((1, 16, 1, width), junk) for name, width in (("kv_cache", 512), ("rope_cache", 64))}
    for cache in judged(NPU, kernel, caches | {"cache_index": [[3]]})[2:]:
        scaled = np.where(np.abs(cache.actual) < 100, cache.actual * 1.1, cache.actual)
        assert not cache.figures(actual=scaled)["passed"]


@pytest.mark.parametrize("more", [{}, pytest.param({"sinks": True, "return_lse": True}, marks=SLOW)])
def test_a_split_is_as_exact_as_the_whole_when_the_scores_are_huge(more):
    q, k = np.zeros((8, 2, 128)), np.random.default_rng(0).standard_normal((600, 1, 128))
    q[..., 0], k[..., 0] = 448, -1880
    inputs = {"q": q, "k": k} | ({"sinks": np.float32([-74440, -1e5])} if more else {})
    kernel = {"q_len": 8, "kv_len": 600, "heads": 2, "kv_heads": 1, "mask": "causal", "kv_layout": "separate"} | more
    whole, split = (
        npusim.simulate(
            attention({"cube_cores": 2}, out_dtype="fp32", schedule={"kv_splits": splits}, **kernel), inputs
        ).outputs["o"]
        for splits in (1, 2)
    )
    assert relative_rms(split, whole) < 1e-5


def test_parts_that_store_only_a_log_sum_exp_pass_when_the_scores_are_huge():
    """The rounding of that one number is as large as the rounding of a score, which the scale allows for."""
    q_rope, rope_cache = np.zeros((1, 16, 64)), np.zeros((4, 128, 1, 64))
    q_rope[..., 0], rope_cache[..., 0] = 448, -4000
    kernel = {"type": "mla_decode", "heads": 16, "kv_len": 500, "schedule": {"kv_splits": 2}}
    [o] = judged(NPU, kernel, {"q_rope": q_rope, "rope_cache": rope_cache, "block_table": [[0, 1, 2, 3]]})
    assert not o.figures(actual=o.actual / 2)["passed"]


@pytest.mark.parametrize("shape", [(), (1,), (7, 1), (40001, 2), (5, 16), (3, 513), (100003,), (300, 3, 130)])
def test_the_rows_cover_an_output_once(shape):
    chunks = list(Rows(shape).chunks())
    bounds = np.concatenate([[0], *(each[1:] for each in chunks)])
    size = np.prod(shape, dtype=int)
    assert [each[0] for each in chunks] == [0, *(each[-1] for each in chunks[:-1])] and bounds[-1] == size
    assert min(16, size) <= np.diff(bounds).min() and np.diff(bounds).max() <= 512
    assert not verdict(np.zeros(shape), np.ones(shape))[0]["passed"] and verdict(*[np.ones(shape)] * 2)[0]["passed"]


@pytest.mark.parametrize(
    ("shape", "small", "row"),
    [((80, 64), np.s_[70], "[70, 0:64]"), ((8192,), np.s_[1024:1536], "[1024:1536]"), ((99, 2), np.s_[32:], ", 0:2]")],
)
def test_a_small_row_is_judged_against_its_own_scale(shape, small, row):
    expected = np.random.default_rng(0).standard_normal(shape)
    expected[small] *= 1e-9
    wrong = expected.copy()
    wrong[small] *= 1.01
    figures, [mismatch] = verdict(wrong, expected)
    assert figures["relative_rms_error"] < 1e-9 and figures["worst_row"].endswith(row) and row in mismatch.message


def test_a_short_row_that_is_near_zero_by_chance_passes():
    expected = np.random.default_rng(0).standard_normal((5000, 1))
    assert verdict(expected + 5e-4, expected)[0]["passed"]


@pytest.mark.parametrize(("dtype", "rounded"), [("fp16", np.float16), ("bf16", ml_dtypes.bfloat16), ("fp32", "f4")])
def test_a_correctly_rounded_answer_passes_any_tolerance_but_zero(dtype, rounded):
    rng = np.random.default_rng(0)
    expected = rng.standard_normal((60, 32)) * 10.0 ** np.arange(-57, 3)[:, None]
    actual = expected.astype(rounded).astype(np.float32)
    assert verdict(actual, expected, dtype, 1e-12)[0]["passed"] and not verdict(actual, expected, dtype, 0)[0]["passed"]


def test_the_tolerance_bounds_the_rms_error_of_the_whole_output():
    expected = np.random.default_rng(0).standard_normal((2, 64))
    assert [verdict(expected * each, expected, "bf16", 0.01)[0]["passed"] for each in (1.0099, 1.0101)] == [True, False]


def copying(reference):
    """y = x, with the last element of each row stored by a line of its own."""

    def launch(launch):
        rows, x, y = launch.buffer("UB", "rows", (40, 17), "fp32"), launch.tensors["x"], launch.tensors["y"]

        def program(core):
            if not core.sub_index:
                core.copy(rows, x)
                core.sync("MTE2_MTE3", 0)
                core.copy(y[:, 16:], rows[:, 16:])
                core.copy(y[:, :16], rows[:, :16])

        launch.start(vector=program, groups=1)

    kernel = sketch(launch, {"x": Input((40, 17), "fp32")}, {"y": Output((40, 17), "fp32")})
    type(kernel).reference = lambda self, inputs: reference(inputs["x"].astype(np.float64))
    return config(kernel, trace=False)


@pytest.mark.parametrize(("column", "text"), [(16, "y[:, 16:]"), (15, "y[:, :16]")])
def test_a_mismatch_names_the_worst_row_and_the_line_that_wrote_it(column, text):
    def reference(x):
        x[5, 3] += 0.01
        x[31, column] += 1
        return {"y": x}

    [finding] = fault_of(copying(reference)).findings
    assert "2 of 40 rows are over their own limits" in finding.message
    assert f"The worst row is y[31, 0:17], where y[31, {column}]" in finding.message
    [at] = finding.locations
    with open(at.file) as source:
        assert text in source.readlines()[at.line - 1]
    assert (at.core, at.pipe, at.byte_range[0]) == ("vector0.0", "MTE3", 4 * (31 * 17 + column))


def test_a_reference_can_give_the_scale_of_a_row_whose_terms_cancel():
    x = np.ones((40, 17), np.float32)
    x[7] = 1e-7

    def cancelled(**scale):
        return copying(lambda x: {"y": np.where(x < 1, 0, x), **scale})

    assert "y[7, 0:17]" in str(fault_of(cancelled(), {"x": x}))
    assert npusim.simulate(cancelled(**{"y.scale": np.ones((40, 1))}), {"x": x}).summary["numerics"]["passed"]
    assert "y.scale must be numbers that broadcast to" in str(fault_of(cancelled(**{"y.scale": np.ones(40)})))
    assert "the reference has z.scale" in str(fault_of(cancelled(**{"z.scale": 1})))


@pytest.mark.parametrize(
    ("tolerance", "error", "asked"),
    [
        (0.01, 0.004, ["float32"]),
        (0.01, 0.008, ["float32", "float64"]),
        (0.01, 0.012, ["float32", "float64"]),
        (1e-4, 0, ["float64"]),
    ],
)
def test_float32_decides_only_a_clear_pass(tolerance, error, asked):
    source, calls = copying(None), []

    def reference(self, inputs, precision=np.float64):
        calls.append(precision.__name__)
        return {"y": inputs["x"].astype(precision) * (1 + error)}

    kind = type(source["kernel"])
    kind.reference, kind.outputs = reference, lambda self, inputs: {"y": Output((40, 17), "fp32", tolerance=tolerance)}
    result = fault_of(source).result if error > tolerance else npusim.simulate(source)
    assert calls == asked and result.summary["numerics"]["outputs"]["y"]["reference"] == asked[-1]
    assert all("the float64 reference" in finding.message for finding in result.findings)


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 15), marks=SLOW)])
def test_what_passes_against_float32_passes_against_float64(seeds, monkeypatch):
    quick = [judged(*hard_attention(seed)) for seed in seeds]
    monkeypatch.setattr("npusim.run.data._LEAST_FLOAT32_TOLERANCE", np.inf)
    assert any(outputs[0].expected.values.dtype == np.float32 for outputs in quick)
    for seed in seeds:
        assert judged(*hard_attention(seed))[0].expected.values.dtype == np.float64
