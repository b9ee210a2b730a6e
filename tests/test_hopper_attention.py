"""flash_attention on a GPU: values, hazards, the choice of schedule, and times that can be worked out by hand."""

import itertools
import math
import runpy
from unittest import mock

import numpy as np
import pytest
from attention_cases import problem_of
from support import ROOT, command, fault_of, launched, refusal
from test_engine_oracle import assert_equal_to_oracle

import npusim
from npusim.hopper import select_kernel
from npusim.lang.gpu.cta import Cta
from npusim.lang.gpu.warpgroup import Agent, Warpgroup
from npusim.lang.sources import caller

STYLES = ["fmha_warp_specialized", "fa3", "xqa", "fmha_short"]
TIMING = {"numerics": False, "hazards": False, "trace": False}


def on_gpu(hardware=None, simulation=None, style=None, **kernel):
    kernel = {"type": "flash_attention", "heads": 1} | ({"schedule": {"style": style}} if style else {}) | kernel
    return {"hardware": {"base": "h100-sxm", **(hardware or {})}, "kernel": kernel, "simulation": simulation or {}}


def checked(inputs=None, **kernel):
    result = npusim.simulate(on_gpu({"sms": 3}, {"trace": False}, **kernel), inputs)
    assert result.summary["numerics"]["passed"]
    assert result.findings == []
    return result


def random_problem(seed, style):
    """The NPU's random problems, cut down only where the style refuses them."""
    kernel, inputs = problem_of(seed)
    splits = kernel["schedule"]["kv_splits"]
    kernel["schedule"] = {"style": style} | ({"kv_splits": splits} if style in ("fa3", "xqa") else {})
    if style == "fmha_short":
        kernel = {key: value for key, value in kernel.items() if key != "kv_dtype"}
        kernel["head_dim"] = kernel["head_dim_v"] = 32 << seed % 2
        kernel["kv_len"] = [keys if keys <= 512 else keys % 512 for keys in kernel["kv_len"]]
    return kernel, inputs


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 120), marks=pytest.mark.slow)])
def test_random_problems_match_the_reference(style, seeds):
    for seed in seeds:
        kernel, inputs = random_problem(seed, style)
        checked(inputs, **kernel)


@pytest.mark.parametrize("style", ["fa3", "xqa"])
@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(5, 40), marks=pytest.mark.slow)])
def test_random_problems_reduce_through_a_cluster(style, seeds):
    for seed in seeds:
        kernel, inputs = random_problem(seed, style)
        kernel["schedule"] |= {"reduction": "cga", "kv_splits": 2 + seed % 2, "tile_q": 64}
        checked(inputs, **kernel)


@pytest.mark.parametrize(("batch", "kv_len", "reduction"), [(4, 1024, "cga"), (1, 8192, "gmem"), (1, 200, "none")])
def test_a_schedule_takes_its_split_from_the_selection(batch, kv_len, reduction):
    problem = {"batch": batch, "q_len": 1, "kv_len": kv_len, "heads": 16, "kv_heads": 4}
    pick = select_kernel(phase="decode", sms=132, **problem)
    schedule = {"kv_splits": pick.kv_splits, "reduction": pick.reduction}
    run = npusim.simulate(on_gpu(None, {"trace": False}, schedule=schedule, **problem)).summary
    assert (pick.reduction, run["tasks"], run["numerics"]["passed"]) == (reduction, math.prod(pick.grid), True)
    # Only a reduction through global memory writes more than O there.
    assert (run["memory"]["gm_write_bytes"] > batch * 16 * 128 * 2) == (reduction == "gmem")


CLUSTER = {"q_len": 1, "kv_len": [700, 70], "heads": 4, "kv_heads": 1, "schedule": {"kv_splits": 3, "reduction": "cga"}}


def test_a_cluster_is_timed_as_the_naive_engine_does():
    assert_equal_to_oracle(on_gpu({"sms": 3}, **CLUSTER))
    run = npusim.simulate(on_gpu({"sms": 3}, **CLUSTER))
    causes = run.summary["critical_path"]["cycles_by_cause"]
    assert run.cycles == sum(causes.values())
    assert causes["cross_core"] == pytest.approx(2 * 180, abs=1) and causes["reg_to_cluster"]


@pytest.mark.parametrize("dropped", [0, 1])
def test_dropping_either_barrier_of_a_cluster_is_a_race(dropped):
    sync, calls = Cta.sync_cluster, itertools.count()
    with mock.patch.object(Cta, "sync_cluster", lambda core: next(calls) % 2 == dropped or sync(core)):
        findings = fault_of(on_gpu({"sms": 3}, {"numerics": False}, **CLUSTER)).findings
    assert any(each.kind == "race" and "parts" in each.message for each in findings)


@pytest.mark.parametrize(("keys", "smem_bytes"), [(256, 41984), (384, 58368), (512, 108032)])
def test_the_short_kernels_fp8_builds(keys, smem_bytes):
    problem = {"q_len": 70, "kv_len": keys - 9, "heads": 2, "head_dim": 64, "dtype": "fp8", "mask": "causal"}
    checked(style="fmha_short", v_scale=0.25, o_scale=0.01, **problem)
    assert launched(on_gpu(style="fmha_short", **problem)).buffers.peaks()["SMEM"] == smem_bytes


@pytest.mark.parametrize("style", STYLES[:3])
@pytest.mark.parametrize("out_dtype", ["fp8", "bf16"])
def test_fp8_matmuls_carry_their_scales(style, out_dtype):
    scales = {"q_scale": 0.5, "k_scale": 3, "v_scale": 0.25, "o_scale": 0.01}
    problem = {"q_len": 70, "kv_len": 600, "heads": 2, "mask": "causal", "dtype": "fp8", "out_dtype": out_dtype}
    errors = checked(style=style, **problem, **scales).summary["numerics"]["outputs"]["o"]
    assert errors["relative_rms_error"] > 0.01  # P really is rounded to fp8


@pytest.mark.parametrize("style", STYLES[:3])
@pytest.mark.parametrize(("dtype", "out_dtype"), [("bf16", "bf16"), ("fp8", "fp8"), ("fp8", "fp4")])
def test_an_fp4_cache(style, dtype, out_dtype):
    problem = {"q_len": [5, 40], "kv_len": [300, 77], "heads": 4, "kv_heads": 2, "page_size": 32, "return_lse": True}
    scales = {"k_scale": 0.05, "v_scale": 0.1, "o_scale": 0.01}
    checked(style=style, dtype=dtype, kv_dtype="fp4", out_dtype=out_dtype, **problem, **scales)


def test_an_fp4_cache_moves_nine_bytes_for_sixteen_values():
    run = npusim.simulate(on_gpu(None, TIMING, q_len=1, kv_len=256, kv_dtype="fp4", schedule={"kv_splits": 1}))
    assert run.summary["memory"]["gm_read_bytes"] == 128 * 2 + 2 * 256 * 128 * 9 // 16


def test_fp4_output_by_hand():
    """With one key, O is V. The largest is 12, so the scale is 2; ties go to the even code."""
    v = np.zeros((1, 1, 32), np.float32)
    v[0, 0, :8] = 12, -10, 7, 5, 3.5, 2.5, 1.5, 0.5
    result = checked({"v": v}, q_len=1, kv_len=1, head_dim=32, kv_layout="separate", out_dtype="fp4")
    assert result.outputs["o"][0, 0].tolist() == [6, -4, 4, 2, 2, 1, 1, 0] + [0] * 24
    assert result.outputs["o_block_scales"].tolist() == [[[2, 0]]]


def test_an_fp4_value_out_of_range_is_refused():
    inputs = {"k": np.full((1, 128, 1, 128), 7.0), "k_block_scales": np.ones((1, 128, 1, 8)), "block_table": [[0]]}
    assert "out of range for fp4" in refusal(on_gpu(q_len=1, kv_len=9, kv_dtype="fp4"), inputs)


def test_both_chips_give_the_same_values():
    source = on_gpu(q_len=200, kv_len=300, heads=4, kv_heads=2, mask="causal", simulation={"trace": False})
    gpu, npu = (npusim.simulate(source | {"hardware": chip}).outputs["o"] for chip in ("h200-sxm", "ascend-910b2"))
    np.testing.assert_allclose(gpu, npu, atol=4e-3)


SMALL = {
    "fmha_warp_specialized": {"q_len": 200, "kv_len": 700, "heads": 2, "dtype": "fp8"},
    "fa3": {"q_len": 200, "kv_len": 700, "heads": 2, "mask": "causal", "sinks": True},
    "xqa": {"q_len": 1, "kv_len": [700, 300], "heads": 4, "kv_heads": 1, "kv_dtype": "int8"},
    "fmha_short": {"q_len": 300, "kv_len": 300, "batch": 2, "head_dim": 64, "kv_layout": "packed"},
}


@pytest.mark.parametrize("style", STYLES)
def test_the_naive_engine_agrees(style):
    assert_equal_to_oracle(on_gpu({"sms": 2}, style=style, **SMALL[style]))


@pytest.mark.parametrize("style", STYLES)
def test_observers_change_no_time_and_the_path_is_whole(style):
    full, bare = (npusim.simulate(on_gpu({"sms": 2}, each, style, **SMALL[style])) for each in ({}, TIMING))
    causes = full.summary["critical_path"]["cycles_by_cause"]
    assert full.cycles == bare.cycles == sum(causes.values())
    assert causes["tensor"] and causes["fp32"]
    assert npusim.simulate(full.summary["config"]).cycles == full.cycles


@pytest.mark.parametrize(
    ("style", "owner", "method"), [*((style, Agent, "wait") for style in STYLES), ("fa3", Warpgroup, "wait_wgmma")]
)
def test_dropping_any_wait_is_reported(style, owner, method):
    source = on_gpu({"sms": 1}, {"numerics": False, "trace": False}, style, **SMALL[style])
    wait, sites, dropped = getattr(owner, method), set(), None

    def unless_dropped(agent, *barrier):
        sites.add(site := caller())
        if site != dropped:
            wait(agent, *barrier)

    with mock.patch.object(owner, method, unless_dropped):
        npusim.simulate(source)
        kinds = []
        for dropped in sorted(sites):  # noqa: B007
            kinds.append({finding.kind for finding in fault_of(source).findings})
    # Some waits, such as the ping-pong's, guard no data: those show only as arrivals that nothing took.
    assert all("flag" in each for each in kinds)
    assert sum("race" in each for each in kinds) > len(kinds) / 2


def test_a_missing_arrival_is_a_deadlock_that_names_its_mbarrier():
    arrive = Agent.arrive
    with mock.patch.object(Agent, "arrive", lambda agent, at: "V empty" in at.name or arrive(agent, at)):
        [finding] = fault_of(on_gpu({"sms": 1}, TIMING, q_len=128, kv_len=512)).findings
    assert finding.kind == "deadlock" and "mbarrier V empty 0" in str(finding)


@pytest.mark.parametrize(
    ("kernel", "style", "tile_q", "tile_kv"),
    [
        ({"q_len": 1, "kv_len": 900, "heads": 32, "kv_heads": 8}, "xqa", 8, 64),
        ({"q_len": 200, "kv_len": 200, "head_dim": 64, "kv_layout": "packed"}, "fmha_short", 64, 256),
        ({"q_len": 257, "kv_len": 257, "head_dim": 64, "kv_layout": "packed"}, "fmha_warp_specialized", 128, 256),
        ({"q_len": 200, "kv_len": 200, "head_dim": 64}, "fmha_warp_specialized", 128, 256),
        ({"q_len": 200, "kv_len": 200, "head_dim": 192, "head_dim_v": 128}, "fmha_warp_specialized", 128, 128),
        ({"q_len": 200, "kv_len": 200, "head_dim": 256}, "fmha_warp_specialized", 128, 64),
        ({"q_len": 200, "kv_len": 200, "head_dim": 256, "dtype": "fp8"}, "fmha_warp_specialized", 128, 128),
    ],
)
def test_auto_picks_as_upstream(kernel, style, tile_q, tile_kv):
    schedule = npusim.Config(**on_gpu(**kernel)).kernel.schedule
    assert (schedule.style, schedule.tile_q, schedule.tile_kv) == (style, tile_q, tile_kv)


@pytest.mark.parametrize(
    ("keys", "per_sm", "smem_bytes"),
    [(64, 6, 33792), (128, 4, 50176), (256, 2, 82944), (384, 1, 132608), (512, 1, 165376)],
)
def test_the_short_kernel_has_upstreams_footprint_and_occupancy(keys, per_sm, smem_bytes):
    problem = {"q_len": keys, "kv_len": keys, "heads": 20, "head_dim": 64, "dtype": "bf16"}
    launch = launched(on_gpu({"sms": 2}, style="fmha_short", **problem))
    assert (len(launch.programs), launch.buffers.peaks()["SMEM"]) == (2 * per_sm, smem_bytes)


def test_consumers_take_turns_at_the_tensor_cores():
    """With all else free, a tile takes two consumers' QK and PV, of 8 wgmmas of 64 cycles each."""
    free = {"mufu_per_cycle": 1e9, "fp32_per_cycle": 1e9, "softmax_fixed_cycles": 0, "wgmma_gap_cycles": 0}
    free |= {"copy_bytes_per_cycle": 1e4, "tma_latency_cycles": 0, "hbm_latency_cycles": 0}
    short, long = (npusim.simulate(on_gpu(free, TIMING, q_len=128, kv_len=128 * tiles)).cycles for tiles in (10, 20))
    assert long - short == pytest.approx(10 * 2 * 2 * 8 * 64, abs=2)


def test_a_split_fills_idle_sms():
    decode = {"q_len": 1, "kv_len": 8192, "heads": 32, "kv_heads": 8}
    whole, split = (npusim.simulate(on_gpu(None, TIMING, schedule={"kv_splits": n}, **decode)) for n in (1, "auto"))
    assert (whole.summary["tasks"], split.summary["tasks"]) == (8, 8 * 12)
    assert split.time_us < whole.time_us / 2


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ({"type": "matmul"}, "the hopper family runs no other kernel"),
        ({"style": "catlass"}, "is for Ascend"),
        ({"head_dim": 576}, "at most 256 on a GPU"),
        ({"style": "fmha_short"}, "both 32 or both 64"),
        ({"schedule": {"kv_splits": 2}}, "xqa and fa3 can split"),
        ({"schedule": {"style": "fa3", "kv_splits": 17, "reduction": "cga"}}, "the largest cluster"),
        ({"schedule": {"style": "fa3", "kv_splits": 2, "reduction": "none"}}, "must be gmem or cga"),
        ({"style": "fmha_short", "dtype": "fp8", "head_dim": 32}, "head_dim 64 in fp8"),
        ({"schedule": {"tile_q": 72}}, "must be 64, 128 or 192"),
        ({"schedule": {"tile_q": 192, "tile_kv": 256}}, "registers per thread short"),
        ({"schedule": {"tile_kv": 256}}, "does not fit"),
        ({"dtype": "fp8", "kv_dtype": "int8"}, "must be fp8"),
        ({"dtype": "fp4"}, "no fp4 matmul"),
        ({"kv_dtype": "fp4", "kv_layout": "separate"}, "must be paged"),
        ({"out_dtype": "E2M1", "head_dim": 72}, "multiple of 16"),
    ],
)
def test_refusals(kernel, words):
    assert words in refusal(on_gpu(q_len=300, kv_len=300, **kernel))


def test_the_commands_work(tmp_path):
    run = command("run", "fa_hopper", "--set", "kernel.heads=8", "--set", "kernel.q_len=256", "--out", tmp_path / "a")
    assert run.status == 0
    assert "132 SMs" in run.out and "tensor" in run.out
    assert (tmp_path / "a" / "timeline.png").exists()
    explained = command("explain", tmp_path / "a")
    assert "tensor cores" in explained.out and "of the 132 SMs" in explained.out
    assert command("report", tmp_path / "a", "-o", tmp_path / "a.html").status == 0


@pytest.mark.slow
def test_the_example_draws_all_chips(tmp_path, capsys):
    with mock.patch("sys.argv", ["example", "--longest", "512", "-o", str(tmp_path / "a.png")]):
        runpy.run_path(str(ROOT / "examples" / "npu_against_gpu.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert (printed.count("H100"), printed.count("950PR")) == (4, 2)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
