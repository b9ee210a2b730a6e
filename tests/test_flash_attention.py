"""FlashAttention's values, instruction stream and timing."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import calls_of, config, fault_of, launched, op_counts, refusal, relative_rms

import npusim
from npusim.lang import VectorCore

TYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}
LIMITS = {"fp16": 0.002, "bf16": 0.01}


def attention(hardware=None, simulation=None, **kernel):
    return config({"type": "flash_attention", "heads": 1} | kernel, hardware, **(simulation or {}))


def around(*edges):
    return st.sampled_from(sorted({n for edge in edges for n in (edge - 1, edge, edge + 1) if n > 0}))


def by_definition(q, k, v, table, q_lens, kv_lens, causal):
    """Row by row, sharing nothing with the kernel's own reference."""
    out, token, group = np.zeros(q.shape), 0, q.shape[1] // k.shape[2]
    for pages, q_len, kv_len in zip(table, q_lens, kv_lens, strict=True):
        keys, values = (
            np.stack([pool[pages[j // 128], j % 128] for j in range(kv_len)]).astype(float) for pool in (k, v)
        )
        for i in range(q_len):
            seen = kv_len - q_len + i + 1 if causal else kv_len
            for head in range(q.shape[1]):
                scores = keys[:seen, head // group] @ q[token, head].astype(float) / np.sqrt(q.shape[2])
                weights = np.exp(scores - scores.max())
                out[token, head] = weights @ values[:seen, head // group] / weights.sum()
            token += 1
    return out


TILE_EDGES = {
    "lengths": st.lists(
        st.tuples(around(2, 16, 32, 64, 128), around(1, 16, 64, 128, 256, 512, 1024, 1536)), min_size=1, max_size=2
    ),
    "heads": st.sampled_from([(1, 1), (2, 2), (4, 2), (3, 1), (7, 1)]),
    "causal": st.booleans(),
    "dtype": st.sampled_from(["fp16", "bf16"]),
    "gain": st.sampled_from([1, 8]),
}
LARGE_SCORES = {"lengths": [(257, 511)], "heads": (1, 1), "causal": True, "dtype": "fp16", "gain": 30}
MANY_HEADS = {"lengths": [(1, 0)], "heads": (130, 1), "causal": True, "dtype": "fp16", "gain": 1}


def on_shuffled_pages(lengths, heads, causal, dtype, gain):
    """The kernel's keys, its inputs, and the right output."""
    q_lens = [q_len for q_len, _ in lengths]
    kv_lens = [keys + q_len * causal for q_len, keys in lengths]
    rng = np.random.default_rng(sum(kv_lens))
    q = (gain * rng.standard_normal((sum(q_lens), heads[0], 128))).astype(TYPES[dtype])
    k, v = rng.standard_normal((2, 17, 128, heads[1], 128)).astype(TYPES[dtype])
    table = np.stack([rng.permutation(17)[:15] for _ in lengths])
    table[np.arange(15) * 128 >= np.array(kv_lens)[:, None]] = -1
    keys = {"q_len": q_lens, "kv_len": kv_lens, "heads": heads[0], "kv_heads": heads[1], "dtype": dtype}
    keys["mask"] = "causal" if causal else "none"
    return keys, {"q": q, "k": k, "v": v, "block_table": table}, by_definition(q, k, v, table, q_lens, kv_lens, causal)


@given(**TILE_EDGES)
@example(**LARGE_SCORES)
@example(**MANY_HEADS)
def test_values_at_tile_edges_with_shuffled_shared_pages(lengths, heads, causal, dtype, gain):
    keys, inputs, expected = on_shuffled_pages(lengths, heads, causal, dtype, gain)
    result = npusim.simulate(attention({"cube_cores": 3}, **keys), inputs)
    assert result.summary["numerics"]["passed"]
    assert result.findings == []
    assert relative_rms(result.outputs["o"], expected) < LIMITS[dtype]


@given(
    tile_q=st.sampled_from([16, 48, 64, 128, 256]),
    tile_kv=st.sampled_from([128, 256, 384, 512, 1024]),
    softmax_rows=st.sampled_from([None, 8, 24]),
    prelaunch=st.integers(0, 5),
    head_dim=st.sampled_from([16, 64, 80, 128]),
    q_len=around(8, 64, 256),
    extra_keys=around(1, 200, 1280),
    mask=st.sampled_from(["none", "causal"]),
)
def test_values_under_any_schedule(tile_q, tile_kv, softmax_rows, prelaunch, head_dim, q_len, extra_keys, mask):
    roomy = {"cube_cores": 2, "l1_kib": 1024, "l0a_kib": 128, "l0c_kib": 256, "ub_kib": 1024}
    schedule = {"tile_q": tile_q, "tile_kv": tile_kv, "softmax_rows": softmax_rows, "prelaunch": prelaunch}
    problem = {"q_len": q_len, "kv_len": q_len + extra_keys, "heads": 3, "kv_heads": 1, "head_dim": head_dim}
    result = npusim.simulate(attention(roomy, schedule=schedule, mask=mask, **problem))
    assert result.summary["numerics"]["passed"]
    assert result.findings == []


def test_keys_past_the_end_and_hidden_keys_do_not_matter():
    run, rng = attention(q_len=40, kv_len=150, mask="causal"), np.random.default_rng(0)
    k, v = rng.standard_normal((2, 2, 128, 1, 128))
    clean = npusim.simulate(run, {"k": k, "v": v, "block_table": [[0, 1]]}).outputs["o"]
    k[1, 22:], v[1, 22:] = np.nan, np.nan
    k[1, 21], v[1, 21] = 100, 100
    changed = npusim.simulate(run, {"k": k, "v": v, "block_table": [[0, 1]]}).outputs["o"]
    assert (changed[:-1] == clean[:-1]).all()
    assert (changed[-1] != clean[-1]).any()


@pytest.mark.parametrize("dtype", TYPES)
def test_fp32_output_is_the_same_value_before_rounding(dtype):
    narrow, wide = (
        npusim.simulate(attention(q_len=70, kv_len=600, dtype=dtype, out_dtype=out)) for out in (None, "fp32")
    )
    assert wide.outputs["o"].dtype == np.float32
    assert (wide.outputs["o"] != narrow.outputs["o"]).any()
    assert (wide.outputs["o"].astype(TYPES[dtype]).astype(np.float32) == narrow.outputs["o"]).all()


def stage_counts(core, name, **kernel):
    calls = calls_of(attention(q_len=128, **kernel), core)
    return [op_counts(recording) for recording, _ in calls if recording.ops[0].stage == name]


def instructions(counts):
    return sum(counts[pipe] for pipe in ("MTE2", "MTE1", "M", "FIX", "V", "MTE3"))


@pytest.mark.parametrize(
    ("core", "name", "expected", "kib"),
    [
        ("cube0", "QK", {"MTE2": 4, "MTE1": 5, "M": 4, "FIX": 2, "set": 24, "wait": 24, "send": 1}, (128, 256)),
        (
            "cube0",
            "PV",
            {"MTE2": 5, "MTE1": 8, "M": 4, "FIX": 1, "set": 26, "wait": 26, "send": 1, "cross wait": 1},
            (256, 64),
        ),
        (
            "vector0.1",
            "softmax",
            {"MTE2": 4, "V": 96, "MTE3": 4, "set": 16, "wait": 16, "send": 1, "cross wait": 1, "V barrier": 64},
            (128, 64),
        ),
        ("vector0.0", "rescale", {"MTE2": 1, "V": 4, "set": 2, "wait": 2, "cross wait": 1, "V barrier": 3}, (32, 0)),
    ],
)
def test_counts_of_a_full_block_in_mid_task(core, name, expected, kib):
    recording = [each for each, _ in calls_of(attention(q_len=128, kv_len=2560), core) if each.ops[0].stage == name][2]
    accesses = [op.cost.gm for op in recording.ops if op.cost.gm]
    assert op_counts(recording) == expected
    moved = (sum(gm.tile.size * gm.tile.item_bytes for gm in accesses if gm.write == write) for write in (False, True))
    assert tuple(nbytes // 1024 for nbytes in moved) == kib


def test_counts_of_first_last_and_diagonal_blocks():
    causal = {"kv_len": 1152, "mask": "causal"}
    assert [instructions(each) for each in stage_counts("vector0.0", "softmax", **causal)] == [92, 104, 28]
    *rescales, last, finish = map(instructions, stage_counts("vector0.0", "rescale", **causal))
    assert (rescales, last + finish) == ([1, 5], 10)
    assert instructions(stage_counts("cube0", "QK", **causal)[-1]) == 5
    assert instructions(stage_counts("cube0", "PV", **causal)[-1]) == 6


def test_buffers_lie_at_upstreams_addresses():
    tiles = launched(attention(q_len=128, kv_len=128, mask="causal")).buffers._tiles
    assert [tile.offset for tile, _ in tiles["L1"]] == [0, 32768, 98304, 229376]
    ub = [0, 65536, 98304, 131072, 163840, 172032, 173056, 174080, 175104, 176128, 177152, 180224]
    assert [tile.offset for tile, _ in tiles["UB"]] == ub


@pytest.mark.parametrize("removed", ["muls", "exp", "mul"])
def test_removing_an_instruction_changes_the_values_and_the_cycles(removed, monkeypatch):
    run = attention(q_len=128, kv_len=1024)
    whole = npusim.simulate(run)
    monkeypatch.setattr(VectorCore, removed, lambda *operands: None)
    broken = fault_of(run)
    assert {finding.kind for finding in broken.findings} <= {"mismatch", "nan"}
    assert not np.allclose(broken.result.outputs["o"], whole.outputs["o"], atol=1e-3)
    assert broken.result.cycles < whole.cycles


def test_switches_never_change_the_timing():
    problem = {"q_len": [130, 5], "kv_len": [900, 700], "heads": 4, "kv_heads": 2, "mask": "causal"}
    switches = [
        {},
        {"numerics": False},
        {"trace": False},
        {"trace": {"cores": [1]}},
        {"check": False, "hazards": False},
    ]
    summaries = [npusim.simulate(attention({"cube_cores": 3}, each, **problem)).summary for each in switches]
    for key in ("cycles", "ratios", "memory", "tile_instructions"):
        assert all(summary[key] == summaries[0][key] for summary in summaries)


def timing(hardware=None, l2="cold", **kernel):
    return npusim.simulate(attention(hardware, {"numerics": False, "trace": False, "l2": l2}, **kernel)).summary


@settings(max_examples=10)
@given(
    q_len=st.sampled_from([1, 64, 256]), hbm_gb_per_s=st.sampled_from([20, 300, 1e6]), macs=st.sampled_from([64, 4096])
)
def test_no_run_beats_the_cube_or_hbm(q_len, hbm_gb_per_s, macs):
    chip = {"cube_cores": 4, "hbm_gb_per_s": hbm_gb_per_s, "cube_macs_per_cycle": macs, "launch_us": 0}
    summary = timing(chip, q_len=q_len, kv_len=2048, heads=8, kv_heads=4)
    assert summary["peak_fraction"] < 1
    assert summary["memory"]["hbm_read_bytes"] >= 2 * 2048 * 4 * 128 * 2
    assert summary["memory"]["hbm_read_bytes"] / summary["time_us"] / 1e3 < hbm_gb_per_s


def test_a_starved_resource_is_nearly_saturated():
    problem = {"q_len": 128, "kv_len": 2048, "heads": 4}
    assert timing({"cube_cores": 4, "cube_macs_per_cycle": 64}, **problem)["peak_fraction"] > 0.95
    slow = timing({"cube_cores": 4, "hbm_gb_per_s": 10}, **problem)
    assert slow["memory"]["hbm_read_bytes"] / slow["time_us"] / 1e3 > 9.5


def test_look_ahead_and_a_warm_l2_save_time():
    problem = {"q_len": 128, "kv_len": 4096}
    assert timing(**problem)["cycles"] < 0.8 * timing(schedule={"prelaunch": 0}, **problem)["cycles"]
    decode = {"q_len": 1, "kv_len": 4096, "heads": 8}
    warm = timing(l2="warm", **decode)
    assert (warm["memory"]["hbm_read_bytes"], warm["memory"]["l2_hit_ratio"]) == (0, 1)
    assert warm["cycles"] < timing(**decode)["cycles"]


def test_masked_pairs_are_not_useful_work():
    summary = timing(q_len=3, kv_len=10, heads=2, mask="causal")
    assert summary["tflops"] * summary["time_us"] * 1e6 == pytest.approx(4 * (8 + 9 + 10) * 2 * 128)


@pytest.mark.parametrize(
    ("schedule", "space"),
    [({"tile_kv": 2048}, "L1"), ({"softmax_rows": 32}, "UB"), ({"tile_q": 256}, "L0A"), ({"prelaunch": 6}, "UB")],
)
def test_a_schedule_that_does_not_fit_is_refused_with_the_table(schedule, space):
    message = refusal(attention(q_len=128, kv_len=128, mask="causal", schedule=schedule))
    [(key, value)] = schedule.items()
    assert message.startswith("kernel.schedule: the buffers of ascend-910b2 do not hold")
    assert f"{key} = {value}" in message
    assert f"{space} needs" in message
    assert "<- does not fit" in message


@pytest.mark.parametrize("problem", [{"q_len": 1024, "kv_len": 1024, "mask": "causal"}, {"q_len": 1, "kv_len": 4096}])
def test_the_instruction_estimate_is_good_enough_for_a_progress_bar(problem):
    estimate = npusim.Config(**attention(**problem)).kernel.instruction_estimate()
    assert estimate == pytest.approx(timing(**problem)["tile_instructions"], rel=0.5)
