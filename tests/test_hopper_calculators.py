"""The kernel traits and the kernel selection, against what upstream's compiled code gives."""

import pickle
from dataclasses import astuple

import numpy as np
import pytest

from npusim import ConfigError
from npusim.hopper import kernel_traits, select_kernel

# Printed by instantiating upstream's header with nvcc 13.0.
# Type, S, D, WARPS_N, FLAGS; bytes of Q, K = V, O, softmax, barriers, total; threads, swizzle.
TRAITS = [
    ("fp16", 64, 64, 1, 0x0, 16384, 8192, 0, 0, 24, 33816, 128, 128),
    ("fp16", 256, 64, 1, 0x0, 16384, 32768, 0, 0, 24, 82968, 128, 128),
    ("fp16", 64, 32, 1, 0x7, 8192, 4096, 0, 0, 0, 17408, 128, 64),
    ("fp16", 128, 64, 1, 0x7, 16384, 16384, 0, 0, 0, 50176, 128, 128),
    ("bf16", 256, 64, 1, 0x807, 16384, 32768, 0, 0, 0, 82944, 128, 128),
    ("fp16", 384, 32, 2, 0x7, 8192, 24576, 8192, 512, 0, 67072, 256, 64),
    ("bf16", 384, 64, 2, 0x7, 16384, 49152, 16384, 512, 0, 132608, 256, 128),
    ("bf16", 512, 64, 2, 0x7, 16384, 65536, 16384, 512, 0, 165376, 256, 128),
    ("int8", 384, 64, 1, 0x7, 8192, 24576, 0, 0, 0, 58368, 128, 64),
    ("fp8", 256, 64, 1, 0x7, 8192, 16384, 0, 0, 0, 41984, 128, 64),
    ("fp8", 512, 64, 2, 0x7, 8192, 32768, 32768, 512, 0, 108032, 256, 64),
    ("fp16", 128, 64, 1, 0x1, 16384, 16384, 0, 0, 8, 50184, 128, 128),
    ("fp16", 128, 64, 1, 0x2, 16384, 16384, 0, 0, 16, 50192, 128, 128),
]

CONTEXT, SWAPS, KEEPS = "context", "swaps_mma_ab", "keeps_mma_ab"
MLA = {"head_dim": 576, "head_dim_v": 512}
# From upstream's selection functions, compiled with g++. The sixteenth is a refusal, and has a test of its own.
# (batch, q_len, kv_len, heads, kv_heads), other arguments, the result's fields in order.
SELECTIONS = [
    ((2, 4096, 4096, 32, 8), {"phase": "prefill"}, (CONTEXT, 1, False, 1, 128, "none", "persistent", (16, 32, 2))),
    ((64, 1, 4096, 32, 8), {}, (SWAPS, 8, False, 1, 128, "none", "persistent", (1, 8, 64))),
    ((4, 1, 4096, 32, 8), {}, (SWAPS, 8, False, 4, 128, "cga", "static", (4, 8, 4))),
    ((1, 1, 32768, 32, 8), {}, (SWAPS, 8, False, 18, 128, "gmem", "static", (18, 8, 1))),
    ((1, 1, 8192, 32, 8), {"sms": 24}, (SWAPS, 8, False, 3, 128, "cga", "static", (3, 8, 1))),
    ((1, 1, 200, 32, 8), {}, (SWAPS, 8, False, 1, 128, "none", "persistent", (1, 8, 1))),
    ((1, 1, 32768, 64, 8), {"head_dim": 64, "window": 128}, (SWAPS, 8, False, 2, 64, "cga", "static", (2, 8, 1))),
    ((1, 1, 32768, 40, 8), {"chunk": 2048}, (SWAPS, 8, False, 8, 128, "cga", "static", (8, 8, 1))),
    ((2, 4, 8192, 64, 4), {}, (SWAPS, 16, False, 4, 128, "cga", "static", (16, 4, 2))),
    ((4, 1, 8192, 64, 2), {}, (KEEPS, 32, False, 18, 128, "gmem", "static", (18, 2, 4))),
    ((1, 1, 4096, 128, 1), MLA, (SWAPS, 16, False, 9, 256, "gmem", "static", (9, 16, 1))),
    ((4, 1, 2048, 16, 1), MLA, (SWAPS, 16, False, 8, 128, "cga", "static", (8, 4, 4))),
    ((32, 1, 8192, 64, 1), MLA, (KEEPS, 64, False, 4, 512, "gmem", "static", (4, 1, 32))),
    ((16, 1, 8192, 128, 1), MLA, (KEEPS, 64, True, 4, 256, "gmem", "static", (8, 1, 16))),
    ((128, 1, 4096, 128, 1), MLA, (KEEPS, 64, True, 1, 256, "none", "persistent", (2, 1, 128))),
]


def select(batch=1, q_len=1, kv_len=4096, heads=32, kv_heads=8, **others):
    shape = {"batch": batch, "q_len": q_len, "kv_len": kv_len, "heads": heads, "kv_heads": kv_heads}
    return select_kernel(**{"phase": "decode", "sms": 148} | shape | others)


def traits(**changes):
    return kernel_traits(**{"seq_len": 128, "head_dim": 64} | changes)


@pytest.mark.parametrize("row", TRAITS, ids=lambda row: "-".join(map(str, row[:5])))
def test_traits_equal_upstreams(row):
    dtype, seq_len, head_dim, warps_n, flags, q, kv, o, softmax, barriers, total, threads, swizzle = row
    got = kernel_traits(dtype=dtype, seq_len=seq_len, head_dim=head_dim, warps_n=warps_n, flags=flags)
    memory = got.shared_memory
    assert (memory.q_bytes, memory.k_bytes, memory.v_bytes, memory.o_bytes) == (q, kv, kv, o)
    assert (memory.softmax_bytes, memory.barrier_bytes, memory.total_bytes) == (softmax, barriers, total)
    assert (got.threads, got.swizzle_bytes) == (threads, swizzle)


@pytest.mark.parametrize(
    ("arguments", "changed"),
    [
        ({"flags": 0x1}, {"q_load": "ldgsts"}),
        ({"flags": 0x2}, {"k_load": "ldgsts"}),
        ({"flags": 0x4}, {"v_load": "ldgsts"}),
        ({"flags": 0x20}, {"heads_interleaved": False}),
        ({"flags": 0x800}, {"softcap": True}),
        ({"flags": 0x1018}, {}),
        ({"mask_version": 3}, {"causal": True}),
        ({"mask_version": 4}, {"causal": True, "sliding_window": True}),
    ],
)
def test_each_switch_changes_its_own_trait(arguments, changed):
    plain, got = vars(traits()), vars(traits(**arguments))
    assert {key: got[key] for key in got.keys() - {"shared_memory"} if got[key] != plain[key]} == changed


def test_v_adds_no_barrier():
    assert traits(flags=0x3).shared_memory.barrier_bytes == 0


@pytest.mark.parametrize(
    ("dtype", "seq_len", "warps_n", "width", "depth"),
    [("fp16", 256, 1, 256, 16), ("int8", 384, 1, 192, 32), ("bf16", 384, 2, 192, 16), ("fp16", 256, 2, 128, 16)],
)
def test_matmul_shapes(dtype, seq_len, warps_n, width, depth):
    got = traits(dtype=dtype, seq_len=seq_len, head_dim=32, warps_n=warps_n)
    assert (got.scores_tile, got.output_tile) == ((64, seq_len, 32), (64, 32, seq_len))
    assert (got.scores_wgmma, got.output_wgmma) == ((64, width, depth), (64, 32, depth))


@pytest.mark.parametrize(("shape", "others", "expected"), SELECTIONS)
def test_selection_equals_upstreams(shape, others, expected):
    assert astuple(select(*shape, **others)) == expected


def test_upstream_refuses_a_group_that_the_head_tile_does_not_divide():
    with pytest.raises(ConfigError, match="heads = 48: with kv_heads 1 makes groups of 48, and the kernel takes 32"):
        select(4, 1, 8192, 48, 1)


def test_rules_that_upstreams_examples_do_not_reach():
    assert select(phase="prefill", q_len=1000, head_dim=256).grid == (8, 32, 1)
    assert select(head_dim=32).kernel_type == KEEPS
    assert (select().kv_splits, select().reduction, select(clusters_fit=False).reduction) == (16, "cga", "gmem")
    assert (select(kv_len=4097).kv_splits, select(kv_len=4097).reduction) == (17, "gmem")
    assert select(window=4096, chunk=512).kv_splits == 2  # the window hides nothing, so the chunk counts
    # 32 CTAs leave room for 4 splits, so 4096 keys are the most that give each 1024.
    assert [select(4, 1, keys, 128, 1, **MLA).kernel_type for keys in (4096, 4097)] == [SWAPS, KEEPS]
    assert select(32, 1, 8192, 64, 1, chunk=256, **MLA).kv_splits == 2  # steps of 128 keys
    # Splitting V uses up the SMs that had allowed two KV splits.
    assert astuple(select(1, 8, 512, 128, 1, **MLA))[3:] == (1, 256, "none", "persistent", (8, 16, 1))


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        (traits, {"seq_len": 100}, "seq_len = 100: must be a multiple of 64"),
        (traits, {"head_dim": 512}, "head_dim = 512: must be at most 256"),
        (traits, {"head_dim": 48, "dtype": "int8"}, "head_dim = 48: must be a multiple of 32"),
        (traits, {"seq_len": 192, "dtype": "fp8"}, "seq_len = 192: .* does not compile at this length; use 256"),
        (traits, {"dtype": "fp32"}, "dtype = 'fp32': must be 'fp16', 'bf16', 'int8' or 'fp8'"),
        (traits, {"warps_n": 3}, "warps_n = 3: must be at most 2"),
        (traits, {"flags": -1}, "flags = -1: must be at least 0"),
        (traits, {"mask_version": 1}, "mask_version = 1: must be at least 2"),
        (kernel_traits, {"seq_len": 64}, "head_dim: is required"),
        (select, {"phase": "train"}, "phase = 'train': must be 'prefill' or 'decode'"),
        (select, {"sms": 0}, "sms = 0: must be at least 1"),
        (select, {"batch": True}, "batch = True: must be a number"),
        (select, {"kv_len": 1.5}, "kv_len = 1.5: must be a whole number"),
        (select, {"kv_heads": 0}, "kv_heads = 0: must be at least 1"),
        (select, {"kv_heads": 5}, "heads = 32: must be a multiple of kv_heads"),
        (select, {"head_dim_v": 16}, "head_dim_v = 16: must be at least 32"),
        (select, {"q_len": 8, "kv_len": 4}, "kv_len = 4: .* at least q_len"),
        (select, {"chunk": 1000}, "chunk = 1000: must be a power of two"),
        (select, {"chunk": 1024, "window": 128}, "chunk = 1024: and window .* both below kv_len"),
        (select, {"phase": "prefill", **MLA}, "phase = 'prefill': .* MLA prefill has head_dim 192"),
        (select, {"windw": 128}, "windw = 128: unknown key; did you mean 'window'"),
    ],
)
def test_bad_arguments_are_named(call, arguments, message):
    with pytest.raises(ConfigError, match=message):
        call(**arguments)


def test_arguments_are_spelled_as_in_a_config():
    assert traits(dtype="E4M3", seq_len=np.int64(128)) == traits(dtype="fp8")


@pytest.mark.parametrize("function", [kernel_traits, select_kernel])
def test_the_entry_points_take_keywords_only_and_can_be_sent_to_a_worker(function):
    assert pickle.loads(pickle.dumps(function)) is function
    with pytest.raises(TypeError, match="positional"):
        function(128)
