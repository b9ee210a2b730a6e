"""What FlashAttention's features cost, the tiles that they get, and what is refused."""

import numpy as np
import pytest
from attention_cases import MASKS, attention, checked, timed, with_mask
from support import calls_of, refusal

import npusim

LLAMA = {"heads": 32, "kv_heads": 8}


@pytest.mark.slow
def test_a_window_skips_most_of_a_long_prefill():
    problem = {"q_len": 8192, "kv_len": 8192} | LLAMA
    assert timed(mask="sliding_window", window=512, **problem).cycles < 0.4 * timed(mask="causal", **problem).cycles


def test_a_split_spreads_one_long_decode_over_the_chip():
    problem = {"q_len": 1, "kv_len": 32768, "heads": 8, "kv_heads": 1}
    assert timed(schedule={"kv_splits": "auto"}, **problem).cycles < timed(**problem).cycles / 4


@pytest.mark.parametrize(
    "problem",
    [{"q_len": 1, "kv_len": 2048, "batch": 3} | LLAMA, {"q_len": 1024, "kv_len": 1024}, {"q_len": 1, "kv_len": 600}],
)
def test_auto_leaves_alone_what_a_split_would_slow_down(problem):
    assert timed(schedule={"kv_splits": "auto"}, **problem).cycles == timed(**problem).cycles


def test_the_persistent_scheduler_evens_out_a_ragged_batch_at_a_cost():
    persistent = {"schedule": {"scheduler": "persistent"}}
    ragged = {"q_len": 1, "kv_len": [16384] + [512] * 32, "l2": "warm"} | LLAMA
    static_cycles = timed(**ragged).cycles
    assert timed(**ragged, **persistent).cycles < 0.9 * static_cycles
    assert timed(**ragged | {"kv_len": ragged["kv_len"][::-1]}, **persistent).cycles < 0.9 * static_cycles
    even = {"q_len": 1, "kv_len": 512, "batch": 6, "l2": "warm"} | LLAMA
    assert timed(**even, **persistent).cycles > timed(**even).cycles


def blocks_issued(**kernel):
    """The keys of each softmax step of the first task, negative where the step loads a mask."""
    blocks = []
    for recording, _ in calls_of(attention(q_len=128, **kernel), "vector0.0"):
        moved = {op.cost.gm.tile.region.name: op.cost.gm.tile for op in recording.ops if op.cost.gm}
        if "scores" in moved:
            blocks.append(moved["scores"].shape[1] * (1 if moved.keys() == {"scores", "probabilities"} else -1))
    return blocks


def test_hidden_blocks_are_skipped_and_only_edges_are_masked():
    assert blocks_issued(kv_len=4096, mask="sliding_window", window=512) == [-128, 384, -128]
    assert blocks_issued(kv_len=4096, mask="chunked_local", chunk=1024) == [512, 384, -128]
    assert blocks_issued(kv_len=640, mask="tree", tree_parents=[-1] * 128) == [512, -128]


def test_a_custom_mask_costs_what_it_shows():
    mask = np.zeros((128, 4096), bool)
    mask[:, :1024] = True
    run = attention(None, {"numerics": False}, q_len=128, kv_len=4096, mask="custom")
    padded = npusim.simulate(run, {"mask": mask}).summary
    assert padded["cycles"] == pytest.approx(timed(q_len=128, kv_len=1024).cycles, rel=0.1)
    assert padded["cycles"] < npusim.simulate(run, {"mask": mask | True}).cycles < npusim.simulate(run).cycles


def test_small_pages_only_split_the_copies():
    def counts(page_size):
        calls = calls_of(attention(q_len=1, kv_len=1024, page_size=page_size), "cube0")
        runs = [op for recording, _ in calls for op in recording.ops if op.instruction]
        return sum(run.pipe == "M" for run in runs), sum(
            bool(run.cost.gm) and run.cost.gm.tile.region.name == "k" for run in runs
        )

    assert [counts(size) for size in (16, 128, 512)] == [(16, 64), (16, 8), (16, 8)]


def test_a_quantised_cache_halves_the_reads_of_hbm_and_loads_the_vector_cores():
    plain, int8, fp8 = (
        timed(q_len=1, kv_len=4096, kv_dtype=dtype, **LLAMA).summary for dtype in ("fp16", "int8", "fp8")
    )
    assert int8["memory"]["hbm_read_bytes"] == pytest.approx(plain["memory"]["hbm_read_bytes"] / 2, rel=0.02)
    busy = [each["ratios"]["aiv_vec_ratio"] * each["cycles"] for each in (plain, int8, fp8)]
    assert busy[0] < busy[1] < busy[2]


@pytest.mark.parametrize("mask", MASKS)
def test_useful_work_counts_the_visible_pairs(mask):
    """With scores of 0, a row's softmax sum is the number of keys that it sees."""
    q_lens, kv_lens = [150, 9], [420, 4]
    keys, inputs = with_mask(np.random.default_rng(1), mask, q_lens, kv_lens)
    sizes = {"q_len": q_lens, "kv_len": kv_lens, "head_dim": 16, "head_dim_v": 8}
    result = checked(inputs | {"q": np.zeros((159, 1, 16))}, return_softmax_stats=True, **sizes, **keys)
    pairs = result.outputs["softmax_stats"][..., 1].sum()
    assert result.summary["tflops"] * result.time_us * 1e6 == pytest.approx(2 * pairs * (16 + 8))


@pytest.mark.parametrize(
    ("hardware", "kernel", "tiles"),
    [
        ({}, {}, (128, 512, 16)),
        ({}, {"head_dim": 192, "head_dim_v": 128}, (128, 512, 16)),
        ({}, {"head_dim": 256}, (64, 512, 16)),
        ({}, {"head_dim": 256, "schedule": {"tile_kv": 256}}, (64, 256, 32)),
        ({"ub_kib": 128}, {}, (64, 512, 8)),
    ],
)
def test_default_tiles_shrink_until_they_fit(hardware, kernel, tiles):
    first = npusim.simulate(attention(hardware, q_len=70, kv_len=600, mask="causal", **kernel))
    schedule = first.summary["config"]["kernel"]["schedule"]
    assert (schedule["tile_q"], schedule["tile_kv"], schedule["softmax_rows"]) == tiles
    assert npusim.simulate(first.summary["config"]).summary == first.summary


def test_validation_names_our_extensions():
    assert "extension" not in timed(q_len=4, kv_len=4, mask="causal").summary["validation"]
    text = timed(q_len=4, kv_len=4, softcap=3, page_size=16, schedule={"kv_splits": 2}).summary["validation"]
    assert all(words in text for words in ("our extension", "softcap", "pages of 16 keys", "KV split"))


PTO = {"schedule": {"style": "pto"}}


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ({"mask": "sliding_window"}, "kernel.window: is required with mask: sliding_window"),
        ({"mask": "causal", "chunk": 4}, "kernel.chunk = 4: is for mask: chunked_local, and the mask is causal"),
        ({"mask": "tree", "tree_parents": [-1]}, "kernel.tree_parents = [-1]: has 1 entries; it needs q_len (2)"),
        ({"mask": "tree", "tree_parents": [[-1, 1]]}, "kernel.tree_parents[0][1] = 1: must be -1 for a root, or an"),
        ({"mask": "tree", "tree_parents": [[-1, 0]] * 2}, "has 2 lists, but the batch is 1"),
        ({"mask": "tree", "tree_parents": [-1, [0]]}, "must be a list of whole numbers, or one such list for each"),
        ({"dtype": "fp8"}, "kernel.dtype = 'fp8': no Ascend schedule multiplies in fp8"),
        ({"out_dtype": "float8_e4m3fn"}, "no Ascend schedule writes fp8"),
        ({"kv_dtype": "fp4"}, "kernel.kv_dtype = 'fp4': no Ascend schedule reads or writes fp4"),
        ({"kv_dtype": "bf16"}, "kernel.kv_dtype = 'bf16': must be dtype (fp16), int8 or fp8"),
        ({"kv_layout": "packed"}, "kernel.kv_len = 9: must equal q_len with kv_layout: packed"),
        ({"kv_layout": "packed", "kv_len": 2, "kv_dtype": "int8"}, "kernel.kv_dtype = 'int8': must be dtype (fp16)"),
        ({"kv_layout": "separate", "page_layout": "hnd"}, "kernel.page_layout = 'hnd': is for kv_layout: paged"),
        ({"page_size": 8}, "kernel.page_size = 8: must be at least 16"),
        ({"head_dim": 7}, "kernel.head_dim = 7: must be at least 8"),
        ({"head_dim": 512, "schedule": {"tile_q": 128}}, "do not hold head_dim = 512"),
        ({"lse_base": 10}, "kernel.lse_base = 10: must be 'e' or 2"),
        ({"schedule": {"kv_splits": 65}}, "kernel.schedule.kv_splits = 65: must be auto, or a whole number from 1 to"),
        ({"softcap": 5} | PTO, "kernel.softcap = 5.0: style pto does not do a softcap"),
        ({"mask": "causal", "kv_len": 1} | PTO, "kernel.kv_len = 1: style pto does not do rows that see no key"),
        ({"schedule": {"style": "pto", "scheduler": "static"}}, "is a key of style catlass"),
    ],
)
def test_refusals(kernel, message):
    assert message in refusal(attention(**{"q_len": 2, "kv_len": 9} | kernel))


@pytest.mark.parametrize(
    ("kernel", "inputs", "message"),
    [
        ({}, {"block_table": [[0]], "v_block_table": [[4]]}, "v_block_table[0][0] = 4: is out of range"),
        ({}, {"v_block_table": [[0]]}, "v_block_table is given without block_table"),
        (PTO, {"block_table": [[0]], "v_block_table": [[0]]}, "style pto does not do a v_block_table"),
        ({}, {"sinks": [0.0]}, "sinks is not an input of this kernel"),
        ({"mask": "custom"}, {"mask": np.zeros((2, 9))}, "mask has type float64; it must be bool"),
        ({"mask": "custom"}, {"mask": np.full((2, 9), 2)}, "mask has 2 at [0, 0], which is out of range for bool"),
        ({"mask": "custom"}, {"mask": np.ones((2, 8), bool)}, "mask has shape [2, 8]; the kernel needs [2, 9]"),
        ({"kv_dtype": "fp8", "kv_layout": "separate"}, {"k": np.full((9, 1, 128), 500.0)}, "out of range for fp8"),
    ],
)
def test_bad_tensors(kernel, inputs, message):
    assert message in refusal(attention(q_len=2, kv_len=9, **kernel), inputs)
