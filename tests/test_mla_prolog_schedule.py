"""The MLA prolog at DeepSeek-V3 size: its tiles, its tasks and its traffic."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from support import calls_of, config, fault_of

import npusim
from npusim.kernels.mla_prolog.fused.split import Split
from npusim.kernels.mla_prolog.pypto.style import Operations
from npusim.lang import Launch

FULL = {"type": "mla_prolog", "batch": 32}
PRODUCTS = "cq", "ckv", "qp", "q"


@cache
def full(quant="none", **schedule):
    return npusim.simulate(config(FULL | {"quant": quant, "schedule": schedule}, numerics=False, hazards=False))


def executed(result):
    """How often each (label, instruction) ran."""
    trace, counts = result._run.trace, Counter()
    for label, count in zip(trace.labels, np.bincount(trace.spans["label"]).tolist(), strict=False):
        if label.kind == "run":
            counts[label.stage, label.name] += count
    return counts


@pytest.mark.parametrize(
    ("quant", "label", "tiles", "k_steps"),
    [
        ("none", "Matmul_qa", 24, 28),
        ("none", "Matmul_qb", 384, 6),
        ("none", "Matmul_kva", 9, 28),
        ("none", "Matmul_qNope_wUk", 512, 1),
        ("all", "QuantMatmul_qa", 6, 28),
        ("all", "QuantMatmul_qb", 96, 6),
        ("all", "QuantMatmul_kva", 3, 28),
    ],
)
def test_cube_tiles(quant, label, tiles, k_steps):
    counts = executed(full(quant))
    assert (counts[label, "L0C>GM"], counts[label, "mmad"]) == (tiles, tiles * k_steps)


@pytest.mark.slow
def test_each_slice_of_a_split_is_a_tile():
    counts = executed(full(split_k=True))
    assert [counts[f"Matmul_{name}", "L0C>GM"] for name in ("qa", "kva", "qb")] == [24 * 28, 9 * 28, 384]
    assert [counts[f"Matmul_{name}", "add"] for name in ("qa", "kva")] == [24 * 27, 9 * 27]


def test_vector_tiles():
    """Each is counted by an instruction that a tile has once."""
    wanted = {
        ("Quant_x", "abs"): 20,
        ("Dequant_qa", "brcb"): 4,
        ("RmsNorm_qa", "sqrt"): 4,
        ("Quant_qMmRes", "abs"): 4,
        ("Dequant_qb", "brcb"): 64,
        ("Dequant_kva", "brcb"): 4,
        ("Prepare_qNope", "UB>GM"): 128,
        ("queryOut", "GM>UB"): 128,
        ("RmsNorm_compressedKv", "sqrt"): 16,
        ("RotaryPosEmb", "UB>GM"): 2,  # cos and sin, widened
        ("RotaryPosEmb", "gather"): 128 + 1,
        ("ScatterUpdate_kvCache", "UB>GM"): 32,
        ("ScatterUpdate_krCache", "UB>GM"): 32,
        ("Assemble_queryOut", "UB>GM"): 128,
        ("Assemble_qRope", "UB>GM"): 128,
    }
    counts = executed(full("all", tile_batch=32))
    assert {key: counts[key] for key in wanted} == wanted
    assert executed(full("all"))["Dequant_qb", "brcb"] == 384


@pytest.mark.parametrize(
    ("quant", "wanted"),
    [
        ("none", {"Matmul_qa": 24, "Matmul_kva": 9, "Matmul_qb": 96, "Matmul_qNope_wUk": 48, "queryOut": 64}),
        ("up", {"QuantMatmul_qb": 24, "RmsNorm_qa": 4, "Prepare_qNope": 64}),
    ],
)
def test_tasks(quant, wanted):
    run = npusim.Config(**config(FULL | {"quant": quant}))
    inputs = run.kernel.inputs({})
    launch = Launch(run.hardware, inputs | run.kernel.outputs(inputs), {"cache_index": np.arange(32)[:, None]})
    counts = Counter(task.label for task in Operations(run.kernel, launch).tasks())
    assert {label: counts[label] for label in wanted} == wanted


@pytest.mark.parametrize(("quant", "weight_bytes"), [("none", 122_552_320), ("all", 69_664_768)])
def test_a_cold_l2_fetches_each_weight_once(quant, weight_bytes):
    activations = 2 * (32 * (7168 + 64 + 64) + 1536 + 512)  # x, cos, sin and the gammas
    scales = 4 * (1536 + 576 + 128 * 192) if quant == "all" else 0
    rest = full(quant).summary["memory"]["hbm_read_bytes"] - weight_bytes - activations - scales
    assert 0 <= rest <= 1024  # cache_index, and rounding to whole lines


def test_int8_weights_are_faster():
    assert full("all").time_us < 0.9 * full().time_us


@pytest.mark.slow
def test_a_small_l2_fetches_the_weights_again_for_each_token_tile():
    def passes_of_weights(l2_mib):
        run = config(FULL | {"schedule": {"tile_batch": 8}}, {"l2_mib": l2_mib}, numerics=False, trace=False)
        return npusim.simulate(run).summary["memory"]["hbm_read_bytes"] / 122_552_320

    assert 1 < passes_of_weights(192) < 1.01
    assert passes_of_weights(8) > 3


@pytest.mark.parametrize("quant", ["none", "all"])
def test_the_instruction_estimate_is_near(quant):
    estimate = npusim.Config(**config(FULL | {"quant": quant})).kernel.instruction_estimate()
    assert estimate == pytest.approx(full(quant).summary["tile_instructions"], rel=0.15)


def test_a_result_says_when_the_schedule_is_ours():
    assert full("all", tile_batch=32).summary["validation"] == "not compared with silicon"
    assert full("all").summary["validation"].endswith("our extension of PyPTO's to quant: all without token tiles")


def test_the_quantising_tiles_are_q_rank_wide():
    sizes = {"batch": 8, "hidden": 512, "q_rank": 128, "heads": 2, "quant": "all", "schedule": {"tile_batch": 8}}
    counts = executed(npusim.simulate(config(FULL | sizes, numerics=False, hazards=False)))
    assert [counts[key] for key in (("Quant_x", "abs"), ("Dequant_qb", "brcb"), ("Dequant_kva", "brcb"))] == [4, 3, 5]


def fused(tokens, **keys):
    return FULL | {"dtype": "bf16", "batch": tokens, "schedule": {"style": "fused"}} | keys


def fused_counts(kernel, core):
    """The instructions of one core, by (label, pipe)."""
    ops = (op for recording, _ in calls_of(config(kernel), core) for op in recording.ops)
    return Counter((op.stage, op.pipe) for op in ops if op.kind == "run")


@pytest.mark.parametrize(("tokens", "loads_of_qp"), [(32, 1 + 48), (33, 48 + 48)])
def test_a_fused_cube_core_has_upstreams_counts(tokens, loads_of_qp):
    counts = fused_counts(fused(tokens), "cube0")
    by_product = {name: [counts[f"Matmul_{name}", pipe] for pipe in ("MTE2", "MTE1", "M", "FIX")] for name in PRODUCTS}
    down = [28, 112, 56, 1]
    assert by_product == {"cq": down, "ckv": down, "qp": [loads_of_qp, 384, 192, 8], "q": [12, 48, 24, 24]}


@pytest.mark.parametrize(
    ("cores", "wanted"),
    [
        (24, [{64: 24}, {64: 9, 0: 15}, {1024: 24}, {6: 21, 2: 1, 0: 2}]),
        (20, [{80: 19, 16: 1}, {64: 9, 0: 11}, {1232: 19, 1168: 1}, {7: 18, 2: 1, 0: 1}]),
    ],
)
def test_the_fused_split(cores, wanted):
    split = Split(npusim.Config(**config(fused(1))).kernel, cores)
    shares = split.cq_columns, split.ckv_columns, split.qp_columns, split.heads
    assert [Counter(len(share(core)) for core in range(cores)) for share in shares] == wanted


def test_one_slot_for_ckv_races_as_upstreams_does(monkeypatch):
    passes = Split.passes
    monkeypatch.setattr(Split, "passes", lambda split: (each._replace(kv_row=0) for each in passes(split)))
    run = config(fused(129, hidden=32, q_rank=32, heads=1), {"cube_cores": 2}, numerics=False, trace=False)
    assert "GM ckv" in str(fault_of(run))


@pytest.mark.slow
@pytest.mark.parametrize("quant", ["none", "up"])
def test_the_fused_style_reads_each_weight_once_and_is_estimated(quant):
    run = config(fused(32, quant=quant), numerics=False, hazards=False, trace=False)
    summary, weight_bytes = npusim.simulate(run).summary, {"none": 122_552_320, "up": 84_803_584}[quant]
    assert summary["memory"]["hbm_read_bytes"] == pytest.approx(weight_bytes, rel=0.01)
    assert summary["evidence"]["level"] == {"none": "same_schedule", "up": "none"}[quant]
    assert npusim.Config(**run).kernel.instruction_estimate() == pytest.approx(summary["tile_instructions"], rel=0.15)
