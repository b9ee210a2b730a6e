"""The MLA prolog's values, and what it refuses."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import VENDOR_CASES, config, needs_vendor_cases, refusal, relative_rms

import npusim
from npusim.run.config import load_config

SMALL = {"type": "mla_prolog", "batch": 3, "q_len": 2, "hidden": 288, "q_rank": 96, "heads": 2, "page_size": 16}
CACHES = {"kv_cache": 512, "rope_cache": 64}
FUSED = {"style": "fused"}
MODES = ["pa_bsnd", "pa_nz", "bnsd"]


def small(cores=4, **keys):
    return config(SMALL | keys, {"cube_cores": cores}, trace=False)


def old_caches(mode="pa_bsnd", pages=3):
    rng, rows = np.random.default_rng(1), (pages, 1, 16) if mode == "bnsd" else (pages, 16, 1)
    return {name: rng.uniform(5, 6, (*rows, width)).astype(np.float16) for name, width in CACHES.items()}


def places(mode, index, cache):
    """The flat offsets of each token's row, a line for each token that has one."""
    width, rows, column = cache.shape[-1], cache[0].size // cache.shape[-1], np.arange(cache.shape[-1])
    sequence, i = np.nonzero(index >= 0)[0][:, None], index[index >= 0][:, None]
    if mode == "pa_nz":
        return i // rows * rows * width + column // 16 * rows * 16 + i % rows * 16 + column % 16
    return ((sequence * rows if mode == "bnsd" else 0) + i) * width + column


def assert_only_changed(written, before, after):
    assert np.delete(after, written).tobytes() == np.delete(before, written).tobytes()


@needs_vendor_cases
@pytest.mark.parametrize(
    ("name", "style"), [*product(["plain_fp16", "quant_up_fp16"], ["pypto", "fused"]), ("quant_all_bf16", "pypto")]
)
def test_vendor_case(name, style):
    folder, limit = VENDOR_CASES / f"mla_prolog_{name}", 0.01 if "bf16" in name else 0.003
    inputs, expected = np.load(folder / "inputs.npz"), np.load(folder / "expected.npz")
    result = npusim.simulate(load_config(folder / "config.yaml", [f"kernel.schedule.style={style}"])[0])
    assert result.summary["findings"] == []
    assert result.summary["generated_inputs"] == []
    assert all(np.isfinite(output).all() for output in result.outputs.values())
    for output in ("q", "q_rope"):
        assert relative_rms(result.outputs[output], expected[output]) < limit
    for cache in CACHES:
        written = places(result.summary["config"]["kernel"]["cache_mode"], inputs["cache_index"], inputs[cache])
        assert relative_rms(result.outputs[cache].flat[written], expected[cache].flat[written]) < limit
        assert_only_changed(written, inputs[cache], result.outputs[cache])


problems = st.fixed_dictionaries(
    {
        "dtype": st.sampled_from(["fp16", "bf16"]),
        "batch": st.sampled_from([3, 1, 7, 13]),
        "q_len": st.sampled_from([3, 1, 2]),
        "hidden": st.sampled_from([288, 32, 1600]),
        "q_rank": st.sampled_from([96, 32, 544]),
        "heads": st.sampled_from([2, 1, 9]),
        "page_size": st.sampled_from([16, 5]),
        "weight_layout": st.sampled_from(["nd", "nz"]),
        "smooth": st.booleans(),
        "schedule": st.fixed_dictionaries(
            {"split_k": st.booleans()}, optional={"tile_batch": st.sampled_from([4, 12]), "tile_q": st.integers(1, 2)}
        ),
    }
)


@pytest.mark.parametrize(("mode", "quant"), [*product(MODES, ["none", "up", "all"]), ("pa_bsnd", "down")])
@settings(max_examples=3)
@given(keys=problems)
def test_any_problem_matches_the_reference(mode, quant, keys):
    assert_matches_the_reference(keys | {"cache_mode": mode, "quant": quant})


@pytest.mark.slow
@settings(max_examples=100)
@given(problems, st.sampled_from(MODES), st.sampled_from(["none", "up", "down", "all"]))
def test_many_problems_match_the_reference(keys, mode, quant):
    assert_matches_the_reference(keys | {"cache_mode": mode, "quant": quant})


@pytest.mark.slow
@settings(max_examples=15)
@given(problems, st.sampled_from(MODES), st.sampled_from(["none", "up"]), st.sampled_from([4, 1, 9, 24]))
def test_many_fused_problems_match_the_reference(keys, mode, quant, cores):
    assert_matches_the_reference(keys | {"cache_mode": mode, "quant": quant, "schedule": FUSED}, cores)


@pytest.mark.parametrize(
    ("keys", "cores"),
    [
        pytest.param({"hidden": 1056, "q_rank": 544, "cache_mode": "pa_nz"}, 3, id="tails of K"),
        pytest.param({"quant": "up", "heads": 9, "q_len": 1, "smooth": True}, 4, id="int8 by heads"),
        pytest.param({"quant": "up", "heads": 10, "weight_layout": "nd"}, 1, id="int8 by tokens"),
        pytest.param({"batch": 131, "hidden": 32}, 2, id="three passes", marks=pytest.mark.slow),
        pytest.param({"batch": 131, "quant": "up", "heads": 9}, 1, id="three int8 passes", marks=pytest.mark.slow),
    ],
)
def test_the_fused_style_matches_the_reference(keys, cores):
    assert_matches_the_reference({"smooth": False, "quant": "none", "schedule": FUSED} | keys, cores)


def assert_matches_the_reference(keys, cores=4):
    summary = npusim.simulate(
        small(cores, **keys | {"smooth": keys["smooth"] and keys["quant"] in ("up", "all")})
    ).summary
    assert summary["findings"] == []
    passed = {name: each["passed"] for name, each in summary["numerics"]["outputs"].items()}
    assert passed == dict.fromkeys(["q", "q_rope", *CACHES], True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mla_prolog", "mla_prolog_int8", "mla_prolog_fused"])
def test_bundled_config_at_full_size(name):
    summary = npusim.simulate(name).summary
    assert summary["numerics"]["passed"]
    assert summary["findings"] == []


@pytest.mark.slow
@pytest.mark.parametrize("schedule", [{"split_k": True}, {"tile_q": 4}])
def test_so_many_tokens_that_every_family_is_bundled(schedule):
    keys = {"batch": 410, "q_len": 4, "hidden": 64, "q_rank": 32, "quant": "all", "smooth": True, "schedule": schedule}
    assert_matches_the_reference(keys)


@pytest.mark.parametrize("quant", ["none", "all"])
def test_token_tiles_with_remainders_and_nz_weights_change_nothing(quant):
    whole = npusim.simulate(small(q_len=3, quant=quant)).outputs
    tiled = npusim.simulate(small(q_len=3, quant=quant, weight_layout="nz", schedule={"tile_batch": 2, "tile_q": 2}))
    for name, output in tiled.outputs.items():
        assert relative_rms(output, whole[name]) < 1e-4  # BLAS may sum in another order for another height


def test_split_k_agrees_to_rounding():
    whole, split = (npusim.simulate(small(hidden=1056, schedule={"split_k": on})) for on in (False, True))
    assert split.summary["tasks"] > whole.summary["tasks"]
    for name, output in split.outputs.items():
        assert relative_rms(output, whole.outputs[name]) < 1e-3


@pytest.mark.parametrize(("mode", "schedule"), [*product(MODES, [{}]), ("pa_nz", FUSED)])
def test_a_negative_index_skips_the_row(mode, schedule):
    index, before = np.array([[15, -1], [-1, -7], [0, 4]]), old_caches(mode)
    outputs = npusim.simulate(small(cache_mode=mode, schedule=schedule), before | {"cache_index": index}).outputs
    assert outputs["q"].any(axis=-1).all()
    for name, cache in before.items():
        written = places(mode, index, cache)
        assert (outputs[name].flat[written] != cache.flat[written]).all()
        assert_only_changed(written, cache, outputs[name])


@pytest.mark.parametrize(("quant", "schedule"), [("none", {}), ("up", {}), ("all", {}), ("up", FUSED)])
def test_a_token_of_zeros_gives_zeros(quant, schedule):
    x, index = np.random.default_rng(0).uniform(-1, 1, (3, 2, 288)), np.arange(6).reshape(3, 2)
    x[1, 0] = 0
    outputs = npusim.simulate(
        small(quant=quant, schedule=schedule), old_caches() | {"x": x, "cache_index": index}
    ).outputs
    for output in outputs.values():
        tokens = output.reshape(6, -1) if len(output[0]) == 2 else output[0, :6, 0]
        assert tokens.any(axis=1).tolist() == [True, True, False, True, True, True]


def test_a_given_pool_has_any_number_of_pages():
    index = np.array([[0, 1], [2, 3], [4, 111]])
    assert npusim.simulate(small(), old_caches(pages=7) | {"cache_index": index}).outputs["kv_cache"][6, 15].min() < 5


def test_sequences_of_a_bnsd_cache_may_use_the_same_index():
    assert npusim.simulate(small(cache_mode="bnsd"), {"cache_index": [[0, 1]] * 3}).summary["numerics"]["passed"]


@pytest.mark.parametrize(
    ("mode", "index", "message"),
    [
        ("pa_nz", [[0, 1], [2, 48], [4, 5]], "cache_index[1][1] = 48: is out of range: the cache has 3 pages of 16"),
        ("bnsd", [[0, 1], [2, 3], [16, 5]], "cache_index[2][0] = 16: is out of range: a sequence has 16 rows"),
        ("pa_bsnd", [[0, 1], [2, 3], [1, 5]], "cache_index[2][0] = 1: repeats cache_index[0][1]"),
        ("bnsd", [[0, 1], [3, 3], [4, 5]], "cache_index[1][1] = 3: repeats cache_index[1][0]"),
    ],
)
def test_a_bad_cache_index(mode, index, message):
    assert message in refusal(small(cache_mode=mode), {"cache_index": index})


ONES, INT8 = np.ones((1, 96), np.float32), np.ones((288, 96), np.int8)


@pytest.mark.parametrize(
    ("keys", "inputs", "message"),
    [
        (
            {"quant": "up"},
            {"w_dq_scale": ONES},
            "leaves w_dq in fp16, but w_dq_scale is given; drop it or use quant: down or all",
        ),
        ({}, {"w_uq_qr_scale": ONES}, "use quant: up or all"),
        ({"quant": "up"}, {"smooth_cq": ONES}, "smooth_cq is given; drop it, or use smooth: true"),
        ({"quant": "all"}, {"w_dq": INT8}, "is given without w_dq_scale"),
        ({"quant": "all"}, {"w_dq": INT8, "w_dq_scale": ONES[:, :32]}, "the kernel needs [1, 96]"),
        ({"quant": "all"}, {"w_dq": INT8 * 0.5, "w_dq_scale": ONES}, "must be an integer type"),
        ({}, {"w_dq": INT8}, "must be a float type"),
        ({}, old_caches(), "is given without cache_index"),
        ({"smooth": True}, {}, "kernel.smooth = True: is part of quantisation, so it needs quant: up or all"),
        ({"smooth": True, "quant": "down"}, {}, "needs quant: up or all"),
        ({"schedule": FUSED | {"tile_q": 1}}, {}, "kernel.schedule.tile_q = 1: is a key of style pypto"),
        ({"schedule": FUSED | {"split_k": True}}, {}, "kernel.schedule.split_k = True: is a key of style pypto"),
        ({"schedule": FUSED, "quant": "down"}, {}, "must be none or up with style fused"),
        ({"schedule": FUSED, "heads": 129}, {}, "kernel.heads = 129: must be at most 128 with style fused"),
        ({"schedule": FUSED, "q_rank": 16384}, {}, "do not hold style = fused, q_rank = 16384"),
        ({"cache_len": 1}, {}, "kernel.cache_len = 1: must be at least q_len (2)"),
        ({"hidden": 100}, {}, "multiple of 32"),
        ({"q_rank": 4096}, {}, "do not hold q_rank = 4096"),
        ({"batch": 5000, "schedule": {"tile_batch": 1}}, {}, "raise schedule.tile_batch and tile_q"),
    ],
)
def test_refusals(keys, inputs, message):
    assert message in refusal(small(**keys), inputs)
