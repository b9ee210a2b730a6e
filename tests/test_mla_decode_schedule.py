"""mla_decode's tasks, instructions and traffic against those of CATLASS example 19."""

from collections import Counter

import pytest
from support import calls_of, config, launched, op_counts

import npusim
from npusim.kernels.mla_decode.tiling import tiling_of


def decode(cores=24, **keys):
    return config({"type": "mla_decode"} | keys, {"cube_cores": cores}, numerics=False, trace=False)


def tiling(cores=24, **keys):
    run = npusim.Config(**decode(cores, **keys))
    return tiling_of(run.kernel, run.hardware)


def stages(run, core, label):
    """The op counts of each call of a stage."""
    return [op_counts(recording) for recording, _ in calls_of(run, core) if recording.ops[0].stage == label]


def instructions(counts):
    return {pipe: count for pipe, count in counts.items() if pipe in ("MTE1", "MTE2", "MTE3", "M", "FIX", "V", "S")}


@pytest.mark.parametrize(
    ("heads", "batch", "kv_len", "span", "parts", "split_tasks", "whole_tasks"),
    [
        (127, 1, 8192, 384, 22, 22, 0),
        (127, 4, 8192, 1408, 6, 24, 0),
        (127, 5, 8192, 384, 22, 110, 0),
        (128, 6, 4096, 1024, 4, 24, 0),
        (128, 32, 4096, 1408, 3, 24, 24),
    ],
)
def test_split_table(heads, batch, kv_len, span, parts, split_tasks, whole_tasks):
    cut = tiling(heads=heads, batch=batch, kv_len=kv_len)
    assert (cut.span, cut.parts) == (span, parts)
    assert Counter(task.part is None for task in cut.all_tasks()) == Counter({False: split_tasks, True: whole_tasks})


@pytest.mark.parametrize(
    ("keys", "splits"),
    [
        ({"heads": 16, "kv_len": 6144}, True),
        ({"heads": 16, "kv_len": 6143}, False),
        ({"heads": 16, "kv_len": 6144, "batch": 19}, True),
        ({"heads": 16, "kv_len": 6144, "batch": 20}, False),
        ({"heads": 16, "kv_len": 6144, "q_len": 2, "mask": "none"}, False),
        ({"heads": 128, "kv_len": 129}, True),
        ({"heads": 128, "kv_len": 4096, "batch": 24}, False),
        ({"heads": 128, "kv_len": 4096, "batch": 24 + 19}, True),
        ({"heads": 128, "kv_len": 4096, "batch": 24 + 20}, False),
    ],
)
def test_when_upstream_splits(keys, splits):
    assert (tiling(**keys).parts > 1) == splits


def test_a_large_chip_gets_no_more_parts_than_the_combine_holds():
    assert tiling(128, heads=128, kv_len=128 * 128).parts == 64


def test_general_tasks_go_by_sequence_and_then_head_block():
    cut = tiling(2, heads=70, q_len=[3, 1], kv_len=100, mask="none")
    dealt = [[(task.sequence, task.head, task.heads) for task in cut.tasks_of_core(core)] for core in range(2)]
    assert dealt == [[(0, 0, 32), (0, 64, 6), (1, 32, 32)], [(0, 32, 32), (1, 0, 32), (1, 64, 6)]]


def test_the_tail_comes_first():
    tasks = tiling(heads=128, batch=32, kv_len=4096).tasks_of_core(5)
    assert [(task.token, task.start, task.stop, task.part) for task in tasks] == [
        (25, 2816, 4096, 2),
        (5, 0, 4096, None),
    ]


@pytest.mark.parametrize(
    ("core", "order"),
    [
        ("cube0", ["QK", "QK", "QK", "PV", "QK", "PV", "PV"]),  # the first loads Q
        ("vector0.1", ["softmax", "softmax", "rescale", "softmax", "rescale", "rescale"]),
    ],
)
def test_the_second_stage_runs_one_block_behind(core, order):
    labels = [recording.ops[0].stage for recording, _ in calls_of(decode(heads=16, kv_len=300), core)]
    assert [label for label in labels if label] == order


@pytest.mark.parametrize(
    ("heads", "qk", "pv", "flags"),
    [
        (64, {"MTE2": 2, "MTE1": 10, "M": 5, "FIX": 1}, {"MTE2": 1, "MTE1": 5, "M": 4, "FIX": 4}, (25, 20)),
        (128, {"MTE2": 12, "MTE1": 40, "M": 20, "FIX": 4}, {"MTE2": 32, "MTE1": 32, "M": 16, "FIX": 4}, (112, 120)),
    ],
    ids=["18 and 14", "76 and 84"],
)
def test_cube_instructions_a_block(heads, qk, pv, flags):
    run = decode(1, heads=heads, kv_len=512)
    (load_q, ours_qk, *_), ours_pv = stages(run, "cube0", "QK"), stages(run, "cube0", "PV")[0]
    assert [instructions(each) for each in (load_q, ours_qk, ours_pv)] == [{"MTE2": 2}, qk, pv]
    assert (ours_qk["set"], ours_pv["set"]) == flags
    assert (ours_qk["send"], ours_pv["cross wait"], ours_pv["send"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("heads", "softmax", "rescale"),
    [
        (16, {"MTE2": 1, "V": 15, "MTE3": 1}, {"MTE2": 1, "V": 3 + 10}),  # 8 rows stay in UB
        (18, {"MTE2": 1, "V": 15, "MTE3": 1}, {"MTE2": 2 * 2, "V": 3 + 2 * 10, "MTE3": 2}),  # 9 spill
        (128, {"MTE2": 4, "V": 96, "MTE3": 4}, {"MTE2": 8 * 2, "V": 8 * 10, "MTE3": 8}),
    ],
)
def test_vector_instructions_of_a_middle_block(heads, softmax, rescale):
    run = decode(1, heads=heads, kv_len=1536)
    assert [instructions(stages(run, "vector0.0", label)[1]) for label in ("softmax", "rescale")] == [softmax, rescale]


def test_combine_units_and_their_instructions():
    run = decode(3, heads=30, kv_len=1152)  # 3 parts; units of 12, 12 and 6 heads
    for core, heads in (("vector0.1", 12), ("vector1.0", 6)):
        total = sum(stages(run, core, "combine"), Counter())
        vector = 10 + 3 * (heads + 8) + 2 + 1  # the weights, each part's fills and strips, the sums, the cast
        assert instructions(total) == {"MTE2": 1 + 3, "S": 3 * heads, "V": vector, "MTE3": 1}
    idle, _ = calls_of(run, "vector1.1")[-1]  # it has no unit, but joins the barrier
    assert [(op.pipe, op.route) for op in idle.ops if op.kind == "send"] == [("MTE3", 0)]


@pytest.mark.parametrize(("heads", "latent_reads"), [(127, 1), (128, 2)])
def test_how_often_the_cache_is_read(heads, latent_reads):
    read = Counter()
    for recording, _ in calls_of(decode(1, heads=heads, kv_len=700), "cube0"):
        for tile in (op.cost.gm.tile for op in recording.ops if op.cost.gm):
            read[tile.region.name] += tile.size
    assert (read["kv_cache"], read["rope_cache"]) == (latent_reads * 700 * 512, 700 * 64)


@pytest.mark.parametrize(("heads", "l1_bytes"), [(16, 442368 + 32768), (128, 376832 + 65536)])
def test_buffers_end_where_upstreams_do(heads, l1_bytes):
    assert launched(decode(heads=heads, kv_len=8192)).buffers.peak_bytes("L1") == l1_bytes


def test_a_split_shortens_one_long_sequence():
    split, whole = (npusim.simulate(decode(heads=16, kv_len=8192, schedule={"kv_splits": n})) for n in ("auto", 1))
    assert split.cycles < whole.cycles / 2
