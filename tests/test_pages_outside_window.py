"""A server frees the pages that lie wholly before a window or a chunk. No schedule reads them or their entries."""

import numpy as np
import pytest

import npusim

Q_LENS, KV_LENS, PAGE = [1, 5, 3], [370, 250, 20], 16
MASKS = {
    "window": ({"mask": "sliding_window", "window": 70}, [300 // PAGE, 176 // PAGE, 0]),
    "chunk": ({"mask": "chunked_local", "chunk": 83}, [332 // PAGE, 166 // PAGE, 0]),
}
ASCEND = {"base": "ascend-910b2", "cube_cores": 2}
SCHEDULES = {
    "catlass": (ASCEND, {}),
    "catlass split": (ASCEND, {"schedule": {"kv_splits": 2, "scheduler": "persistent"}}),
    "catlass int8": (ASCEND, {"kv_dtype": "int8", "k_scale": 0.5}),
    "xqa": ("h100-sxm", {"schedule": {"style": "xqa"}}),
    "xqa fp8": ("h100-sxm", {"kv_dtype": "fp8", "schedule": {"style": "xqa"}}),
    "fa3": ("h100-sxm", {"schedule": {"style": "fa3"}}),
    "warp specialized": ("h100-sxm", {"schedule": {"style": "fmha_warp_specialized"}}),
    "short": ("h100-sxm", {"schedule": {"style": "fmha_short"}}),
}


def run(schedule, mask, inputs):
    hardware, keys = SCHEDULES[schedule]
    sizes = {"q_len": Q_LENS, "kv_len": KV_LENS, "heads": 2, "kv_heads": 1, "head_dim": 64, "page_size": PAGE}
    kernel = {"type": "flash_attention"} | sizes | MASKS[mask][0] | keys
    return npusim.simulate({"hardware": hardware, "kernel": kernel, "simulation": {"trace": False}}, inputs)


def cache(schedule):
    values = np.random.default_rng(0).integers(-2, 3, (2, 72, PAGE, 1, 64))
    k, v = values.astype(np.int8 if "int8" in schedule else np.float32)
    return {"k": k, "v": v, "block_table": np.arange(72, dtype=np.int32).reshape(3, 24)}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_freed_pages_and_their_entries_change_nothing(schedule, mask):
    freed = cache(schedule)
    table = freed["block_table"]
    outside = np.arange(24) < np.array(MASKS[mask][1])[:, None]
    freed["k"][table[outside]] = freed["v"][table[outside]] = 99 if "int8" in schedule else np.nan
    table[outside] = np.resize([-1, 0, 10**6], outside.sum())
    result, intact = run(schedule, mask, freed), run(schedule, mask, cache(schedule))
    assert result.summary["numerics"]["passed"]
    assert result.findings == []
    assert np.array_equal(result.outputs["o"], intact.outputs["o"])
    assert result.summary["time_us"] == intact.summary["time_us"]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("schedule", ["catlass", "xqa"])
def test_the_first_visible_page_needs_a_valid_entry(schedule, mask):
    inputs, page = cache(schedule), MASKS[mask][1][1]
    inputs["block_table"][1, page] = -1
    with pytest.raises(npusim.ConfigError, match=rf"block_table\[1\]\[{page}\] = -1: is out of range"):
        run(schedule, mask, inputs)
