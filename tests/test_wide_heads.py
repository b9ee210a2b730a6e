"""Heads wider than 256, which the catlass schedule multiplies in pieces of fewer keys."""

import pytest
from attention_cases import attention, checked, problem_of
from support import refusal


@pytest.mark.parametrize(
    "keys",
    [
        {"head_dim": 512, "mask": "causal"},
        {"head_dim": 512, "mask": "sliding_window", "window": 200, "sinks": True, "page_size": 48},
        {"head_dim": 576, "head_dim_v": 512, "kv_dtype": "fp8", "schedule": {"kv_splits": 2}},
        {"head_dim": 512, "dtype": "bf16", "kv_dtype": "fp8", "mask": "causal"},
        {"head_dim": 1024, "dtype": "bf16"},
    ],
)
def test_wide_heads_run_with_the_default_tiles(keys):
    result = checked(cores=1, q_len=3, kv_len=300, heads=2, kv_heads=1, **keys)
    assert result.outputs["o"].shape == (3, 2, keys.get("head_dim_v", keys["head_dim"]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_wide_heads_run_with_any_other_feature(seed):
    kernel, inputs = problem_of(seed)
    kernel["schedule"].pop("tile_q", None)
    dim, value_dim = [(257, 257), (320, 128), (512, 512), (64, 512), (1024, 1024)][seed % 5]
    assert checked(inputs, **kernel | {"head_dim": dim, "head_dim_v": value_dim}).outputs["o"].shape[-1] == value_dim


def test_a_gpu_names_the_schedule_that_runs_them():
    run = attention(q_len=1, kv_len=64, head_dim=512) | {"hardware": "h100-sxm"}
    assert "On an Ascend chip, style catlass runs wider heads" in refusal(run)
