"""`kv_splits: balanced`. benchmarks/balanced_splits.py compares it with sweeps on larger shapes."""

import pytest
from support import config, launched, refusal

import npusim

GQA = {"type": "flash_attention", "q_len": 1, "heads": 8, "kv_heads": 1}
MLA = {"type": "mla_decode", "heads": 16}


def run(kernel, kv_splits, cores=24, schedule=None, **simulation):
    keys = kernel | {"schedule": {"kv_splits": kv_splits, **(schedule or {})}}
    return config(keys, {"cube_cores": cores}, trace=False, **simulation)


@pytest.mark.parametrize(
    ("kernel", "tasks"),
    [
        (GQA | {"batch": 32, "kv_len": 8192}, 96),
        (MLA | {"batch": 32, "kv_len": 8192}, 96),
        (MLA | {"batch": 32, "kv_len": 8192, "heads": 128}, 24 + 24),  # only the last wave is split
        (GQA | {"batch": 48, "kv_len": 8192}, 48),
        (MLA | {"batch": 4000, "kv_len": 1024}, 4000),
        (MLA | {"batch": 2, "kv_len": 0}, 2),
        (GQA | {"batch": 2, "kv_len": 0}, 2),
        (GQA | {"q_len": 1536, "kv_len": 1536}, 96),
    ],
)
def test_it_fills_the_last_wave_and_leaves_full_waves_alone(kernel, tasks):
    assert launched(run(kernel, "balanced")).tasks == tasks


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "schedule"), [(GQA, {}), (MLA, {}), (GQA, {"scheduler": "persistent"})])
def test_it_is_as_fast_as_the_best_of_a_sweep(kernel, schedule):
    def time_us(kv_splits):
        keys = kernel | {"batch": 4, "kv_len": 6000}
        return npusim.simulate(run(keys, kv_splits, 3, schedule, numerics=False, hazards=False)).time_us

    assert time_us("balanced") <= 1.05 * min(map(time_us, range(1, 7))) < 0.9 * time_us("auto")


@pytest.mark.parametrize(("kernel", "schedule"), [(GQA, {}), (MLA, {}), (GQA | {"heads": 1}, {"style": "pto"})])
def test_its_values_are_right(kernel, schedule):
    summary = npusim.simulate(run(kernel | {"kv_len": 2000}, "balanced", 2, schedule)).summary
    assert (summary["tasks"], summary["findings"], summary["numerics"]["passed"]) == (2, [], True)


def test_the_gpu_kernels_keep_their_own_rule():
    kernel = GQA | {"kv_len": 256, "schedule": {"kv_splits": "balanced"}}
    assert "must be auto, or a whole number" in refusal({"hardware": "h100-sxm", "kernel": kernel})
