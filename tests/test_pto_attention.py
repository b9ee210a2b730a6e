"""The pto style of flash_attention."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import calls_of, config, fault_of, op_counts, refusal, relative_rms

import npusim
from npusim.kernels.attention.kernel import FlashAttention
from npusim.kernels.attention.pto.schedule import PtoSchedule
from npusim.run.schema import kernel_schema

SMALL = {"tile_q": 32, "tile_kv": 32, "cube_kv": 16}


def pto(schedule=None, **problem):
    keys = {"q_len": 128, "kv_len": 4096, "heads": 1, "out_dtype": "fp32"} | problem
    return {"type": "flash_attention", **keys, "schedule": {"style": "pto", **(schedule or {})}}


def timed(kernel, hardware=None):
    return config(kernel, hardware, numerics=False, trace=False)


def longest_lead(depth, period):
    return depth - period + depth // period * period


@st.composite
def problems(draw):
    cube_kv, depth = draw(st.sampled_from([16, 64, 128, 256])), draw(st.integers(1, 4))
    period = draw(st.integers(1, depth))
    schedule = {
        "tile_q": draw(st.sampled_from([16, 32, 48])),
        "cube_kv": cube_kv,
        "tile_kv": cube_kv * draw(st.integers(1, 3)),
        "fifo_depth": depth,
        "sync_period": period,
        "prelaunch": draw(st.integers(1, longest_lead(depth, period))),
        "kv_splits": draw(st.sampled_from([1, 2, 3, 64, "auto"])),
    }
    mask, kv_heads = draw(st.sampled_from(["none", "causal"])), draw(st.integers(1, 2))
    q_lens = draw(st.lists(st.integers(1, 70), min_size=1, max_size=2))
    return pto(
        schedule,
        q_len=q_lens,
        kv_len=[q_len * (mask == "causal") + draw(st.integers(mask == "none", 7 * cube_kv)) for q_len in q_lens],
        heads=kv_heads * draw(st.integers(1, 2)),
        kv_heads=kv_heads,
        head_dim=draw(st.sampled_from([16, 48, 64])),
        mask=mask,
        kv_layout=draw(st.sampled_from(["paged", "separate"])),
        dtype=draw(st.sampled_from(["fp16", "bf16"])),
        out_dtype=draw(st.sampled_from(["fp16", "bf16", "fp32"])),
    )


@settings(max_examples=15)
@given(problems())
def test_any_problem_matches_the_reference(kernel):
    summary = npusim.simulate(config(kernel, {"cube_cores": 2}, trace=False)).summary
    assert summary["numerics"]["passed"]
    assert summary["findings"] == []


@pytest.mark.parametrize("tile_kv", [128, 256, 512, 1024])
def test_full_size_tiles_fit_and_agree_with_the_catlass_style(tile_kv):
    kernel = pto({"tile_kv": tile_kv}, q_len=129, kv_len=1300, mask="causal")
    ours, theirs = (npusim.simulate(config(each, trace=False)) for each in (kernel, kernel | {"schedule": {}}))
    assert ours.findings == []
    assert relative_rms(ours.outputs["o"], theirs.outputs["o"]) < 1e-3


def test_scores_that_keep_rising_are_rescaled():
    rng = np.random.default_rng(0)
    k = rng.standard_normal((2, 128, 1, 16)) * np.linspace(1, 30, 256).reshape(2, 128, 1, 1)
    inputs = {"k": k, "block_table": np.array([[0, 1]])}
    assert npusim.simulate(config(pto(SMALL, q_len=32, kv_len=256, head_dim=16)), inputs).summary["numerics"]["passed"]


@pytest.mark.parametrize("kv_layout", ["paged", "separate"])
def test_a_causal_split_never_leaves_a_row_without_keys(kv_layout):
    """The blocks have 2, 4, 5 and 1 steps. In all but the last, the first row sees no key of the last step."""
    schedule = {"tile_q": 32, "tile_kv": 16, "cube_kv": 16, "kv_splits": 64}
    kernel = pto(schedule, q_len=[64, 19, 1], kv_len=[64, 70, 1], heads=2, head_dim=16, mask="causal")
    summary = npusim.simulate(config(kernel | {"kv_layout": kv_layout}, {"cube_cores": 3}, trace=False)).summary
    assert summary["numerics"]["passed"] and summary["findings"] == []
    assert summary["tasks"] == 2 * (1 + 3 + 4 + 1)


def test_the_combine_stage_takes_no_room_in_ub():
    def peak_bytes(kv_splits):
        summary = npusim.simulate(timed(pto({"kv_splits": kv_splits}, kv_len=512), {"cube_cores": 2})).summary
        return summary["memory"]["buffers"]["UB"]["peak_bytes"]

    assert peak_bytes(2) == peak_bytes(1)


def test_auto_splits_only_to_fill_idle_cores():
    def run(q_len, kv_splits):
        return npusim.simulate(timed(pto({"kv_splits": kv_splits}, q_len=q_len), {"cube_cores": 4}))

    one_block = run(16, "auto")
    assert one_block.summary["tasks"] == 4 and one_block.cycles < run(16, 1).cycles
    assert run([16] * 4, "auto").summary["tasks"] == 4


def test_dense_keys_take_one_copy_per_product_and_no_table():
    def loads(kv_layout):
        kernel = pto({"tile_q": 32, "cube_kv": 256}, q_len=32, kv_len=256, head_dim=32, kv_layout=kv_layout)
        return sum(op_counts(recording)["MTE2"] for recording, _ in calls_of(timed(kernel), "cube0"))

    assert (loads("separate"), loads("paged")) == (4, 6)  # Q, P, and one or two each for K and V
    assert list(FlashAttention(**pto(kv_layout="separate")).inputs({})) == ["q", "k", "v"]
    assert "style pto does not do the contiguous layout" in refusal(timed(pto(kv_layout="contiguous")))


@pytest.mark.parametrize("kv_splits", [2, 4])
def test_the_size_of_a_split_is_estimated(kv_splits):
    kernel = pto({"kv_splits": kv_splits}, kv_len=1024)
    issued = npusim.simulate(timed(kernel, {"cube_cores": 2})).summary["tile_instructions"]
    assert FlashAttention(**kernel).instruction_estimate() == pytest.approx(issued, rel=0.1)


def test_a_step_has_the_instructions_of_the_schedule():
    def a_step(core):
        short, long = (
            sum((op_counts(recording) for recording, _ in calls_of(timed(pto(kv_len=256 * steps)), core)), Counter())
            for steps in (10, 11)
        )
        return long - short

    cube, vector = a_step("cube0"), a_step("vector0.1")
    assert [cube[name] for name in ("MTE2", "MTE1", "M", "FIX", "send", "cross wait")] == [6, 8, 4, 3, 3, 3]
    assert [vector[name] for name in ("MTE2", "MTE3", "send", "cross wait")] == [5, 4, 3, 3]
    two_folds, subtract, scale_exp_cast, statistics, update = 6, 1 + 4, 3, 7, 1 + 2 + 1
    assert vector["V"] == 2 * (two_folds + subtract + scale_exp_cast + statistics) + update


def test_qk_leads_by_prelaunch_steps_and_then_alternates_with_pv():
    calls = calls_of(timed(pto({"prelaunch": 2}, kv_len=768)), "cube0")
    order = [f"{each.ops[0].stage}{registers[0]}" for each, registers in calls if op_counts(each)["M"]]
    assert " ".join(order) == "QK0 QK0 QK1 QK1 QK2 PV0 QK2 PV0 PV1 PV1 PV2 PV2"


@pytest.mark.parametrize(
    "change", [{"tile_q": 64}, {"tile_kv": 128}, {"cube_kv": 64}, {"prelaunch": 1}, {"fifo_depth": 3}], ids=str
)
def test_each_parameter_changes_the_time(change):
    slow_flags = {"cross_core_cycles": 2000}  # so that a short lead or a short ring is sure to show
    changed, default = (npusim.simulate(timed(pto(keys), slow_flags)).cycles for keys in (change, {}))
    assert changed != default


def test_freeing_a_ring_only_when_it_is_full_stalls_the_producer():
    each_slot, all_slots = (npusim.simulate(timed(pto({"sync_period": n}))).cycles for n in (1, 8))
    assert all_slots > each_slot


def test_a_free_core_takes_the_next_block():
    def cycles(kv_lens):
        return npusim.simulate(timed(pto(kv_len=kv_lens), {"cube_cores": 2})).cycles

    # Dealt in turn, both long blocks would go to the first core.
    assert cycles([8192, 256, 8192]) < 1.5 * cycles([8192, 256])


def test_the_resolved_config_states_the_defaults_and_runs_again():
    first = npusim.simulate(timed(pto({"style": "PTO"}, kv_len=512))).summary
    defaults = {"tile_q": 128, "tile_kv": 256, "cube_kv": 128, "prelaunch": 4, "fifo_depth": 8, "sync_period": 1}
    assert first["config"]["kernel"]["schedule"] == {"style": "pto", **defaults, "kv_splits": 1}
    assert npusim.simulate(first["config"]).summary == first


def test_the_schema_has_each_style():
    styles = kernel_schema("flash_attention")["properties"]["schedule"]["anyOf"]
    assert [style["properties"]["tile_kv"]["default"] for style in styles[:2]] == [512, 256]
    assert styles[2]["properties"]["style"]["default"] == "lite"


def test_the_result_says_when_the_schedule_is_ours():
    def validation(**problem):
        return npusim.simulate(timed(pto(**{"kv_len": 256} | problem))).summary["validation"]

    assert "our extension" not in validation()
    assert "our extension" not in validation(schedule={"kv_splits": 2}, kv_len=512, kv_layout="separate")
    assert "our extension of PTO-ISA's to a causal mask, partial tiles" in validation(mask="causal", kv_len=200)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ({"style": "tpo"}, "schedule.style = 'tpo': must be 'catlass', 'pto' or 'lite'"),
        ({"softmax_rows": 8}, "schedule.softmax_rows = 8: is a key of style catlass; style pto has"),
        ({"style": "catlass", "fifo_depth": 8}, "schedule.fifo_depth = 8: is a key of style pto"),
        ({"fifo_dept": 8}, "did you mean 'fifo_depth'?"),
        ({"fifo_depth": 0}, "kernel.schedule.fifo_depth = 0: must be at least 1"),
        ({"kv_splits": 65}, "kv_splits = 65: must be auto, or a whole number from 1 to 64"),
        ({"cube_kv": 96}, "cube_kv = 96: must be a power of two"),
        ({"tile_kv": 192}, "tile_kv = 192: must be a multiple of cube_kv (128)"),
        ({"sync_period": 9}, "sync_period = 9: must be at most fifo_depth (8)"),
        ({"fifo_depth": 16}, "fifo_depth = 16: must be at most 15 x sync_period (1)"),
        ({"prelaunch": 0}, "prelaunch = 0: must be at least 1 when tile_kv exceeds cube_kv"),
        ({"fifo_depth": 2}, "prelaunch = 4: must be at most 3 with fifo_depth 2 and sync_period 1"),
        ({"cube_kv": 256}, "do not hold head_dim = 128, tile_q = 128, tile_kv = 256, cube_kv = 256"),
    ],
)
def test_refusals(schedule, message):
    assert message in refusal(timed(pto(schedule)))


def test_one_product_a_step_needs_no_lead():
    kernel = pto({"prelaunch": 0, "tile_kv": 128, "fifo_depth": 1}, kv_len=384)
    assert npusim.simulate(config(kernel)).summary["numerics"]["passed"]


@pytest.mark.parametrize(("depth", "period"), [(1, 1), (3, 1), (3, 2), (4, 4), (5, 3), (6, 2)])
def test_the_limit_on_prelaunch_is_where_deadlock_begins(depth, period):
    rings, lead = SMALL | {"fifo_depth": depth, "sync_period": period}, longest_lead(depth, period)
    kernel = pto(rings | {"prelaunch": lead}, q_len=32, kv_len=32 * 24, head_dim=16)
    assert npusim.simulate(timed(kernel)).findings == []
    assert "would deadlock" in refusal(timed(pto(rings | {"prelaunch": lead + 1})))
    unchecked = PtoSchedule.model_construct(style="pto", prelaunch=lead + 1, **rings)
    beyond = FlashAttention(**kernel).model_copy(update={"schedule": unchecked})
    assert "deadlock" in [finding.kind for finding in fault_of(timed(beyond)).findings]


@pytest.mark.parametrize("rings", [{"fifo_depth": 15}, {"fifo_depth": 30, "sync_period": 2}], ids=str)
def test_the_deepest_rings_keep_their_flags_in_range(rings):
    kernel = pto(SMALL | rings | {"prelaunch": 14}, q_len=32, kv_len=32 * 45, head_dim=16)
    assert npusim.simulate(timed(kernel)).findings == []


@pytest.mark.slow
def test_the_bundled_config_is_right_and_its_size_is_estimated():
    summary = npusim.simulate("fa_pto").summary
    assert summary["numerics"]["passed"] and summary["findings"] == []
    estimate = FlashAttention(**summary["config"]["kernel"]).instruction_estimate()
    assert estimate == pytest.approx(summary["tile_instructions"], rel=0.1)
