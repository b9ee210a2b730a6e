"""The KV-cache shuffle."""

import json
import re
import runpy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, command, fault_of, refusal
from test_engine_oracle import assert_equal_to_oracle

import npusim
from npusim.isa.dtypes import numpy_dtype
from npusim.run import chips

CACHES = ("k_cache", "v_cache")
QUIET = {"numerics": False, "hazards": False, "trace": False}
SMALL = {"ranks": 4, "pages": 6, "kv_heads": 2, "page_size": 16, "head_dim": 32}
UPSTREAM = {"dtype": "int8", "ranks": 8, "pages": 80, "kv_heads": 8, "page_size": 128, "head_dim": 128}


def move(sender, receiver, source, destination=None, round=0):
    pages = {"source": list(source), "destination": list(source if destination is None else destination)}
    return {"sender": sender, "receiver": receiver, **pages, "round": round}


UPSTREAM_MOVES = [
    move(4, 2, [6, 7, 8], [14, 15, 16]),
    move(5, 1, range(4), range(14, 18)),
    move(7, 6, [0, 1, *range(15, 20)], range(13, 20)),
]
# Pages are passed on, a pair swaps roles, and a sender has nothing to send.
ROUNDS = [move(1, 2, [4], [0], 3), move(0, 1, [0, 2], [4, 5]), move(2, 1, [0, 1], [2, 4], 7), move(3, 2, [])]


def shuffle(transfers, shape=SMALL, hardware="ascend-910b2", calls=1, simulation=None, **schedule):
    kernel = {"type": "kv_shuffle", **shape, "calls": calls, "transfers": transfers, "schedule": schedule}
    return {"hardware": hardware, "kernel": kernel, "simulation": simulation or {}}


def time_us(*args, **keywords):
    return npusim.simulate(shuffle(*args, simulation=QUIET, **keywords)).time_us


def assert_equals_a_numpy_copy(run):
    kernel, rng = run["kernel"], np.random.default_rng(1)
    shape = [kernel[key] for key in ("ranks", "pages", "page_size", "kv_heads", "head_dim")]
    dtype = numpy_dtype(kernel.get("dtype", "fp16"))
    # Any bytes at all, so NaNs and infinities too.
    caches = {name: np.frombuffer(rng.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape) for name in CACHES}
    result = npusim.simulate(run, caches)
    assert result.summary["numerics"]["passed"] and not result.findings
    for name, cache in caches.items():
        expected = cache.copy()
        for _ in range(kernel["calls"]):
            for each in sorted(kernel["transfers"], key=lambda each: each["round"]):
                for source, destination in zip(each["source"], each["destination"], strict=True):
                    expected[each["receiver"], destination] = expected[each["sender"], source]
        with np.errstate(invalid="ignore"):
            assert result.outputs[name].tobytes() == expected.astype(result.outputs[name].dtype).tobytes()


@pytest.mark.parametrize("page_size", [2, pytest.param(128, marks=pytest.mark.slow)])
def test_upstreams_transfers_over_ten_calls(page_size):
    assert_equals_a_numpy_copy(shuffle(UPSTREAM_MOVES, UPSTREAM | {"page_size": page_size}, calls=10))


@settings(max_examples=6)
@given(
    st.sampled_from(["fp16", "bf16", "fp32", "fp8", "int8"]),
    st.sampled_from([(1, 1, 1), (3, 1, 5), (7, 3, 33), (33, 7, 200)]),
    st.integers(1, 24),
    st.booleans(),
)
def test_any_type_page_size_and_core_count(dtype, page, groups, overlap):
    shape = SMALL | {"dtype": dtype} | dict(zip(("page_size", "kv_heads", "head_dim"), page, strict=True))
    assert_equals_a_numpy_copy(shuffle(ROUNDS, shape, calls=1 + (groups < 5), vector_cores=2 * groups, overlap=overlap))


@pytest.mark.parametrize("overlap", [False, True])
def test_a_slice_larger_than_the_buffer_goes_in_chunks(overlap):
    run = shuffle([move(0, 1, [0, 3])], SMALL | {"page_size": 600}, vector_cores=2, overlap=overlap)
    assert_equals_a_numpy_copy(run)
    assert npusim.simulate(run).summary["tile_instructions"] == 2 * 2 * 3 * 2  # caches, pages, chunks, load and store


def test_ranks_may_all_be_idle():
    assert_equals_a_numpy_copy(shuffle([], SMALL | {"ranks": 3}, calls=2))


@pytest.mark.parametrize("hardware", ["ascend-910b2", "ascend-910c"])
@pytest.mark.parametrize("schedule", [{}, {"overlap": True}, {"drain": False, "vector_cores": 6}])
def test_the_naive_engine_agrees(hardware, schedule):
    assert_equal_to_oracle(shuffle(ROUNDS, SMALL | {"page_size": 1100}, hardware, calls=2, **schedule))


@pytest.mark.parametrize(
    ("hardware", "receiver", "plateau_gb_per_s"),
    [("ascend-910b2", 1, 20.3), ("ascend-910c", 1, 164.6), ("ascend-910c", 2, 164.6)],
)
def test_64_mib_reach_the_measured_plateau(hardware, receiver, plateau_gb_per_s):
    run = [move(0, receiver, range(256))], UPSTREAM | {"pages": 256, "ranks": 3}, hardware
    serial_us = time_us(*run)
    assert 0.9 < 2**26 / serial_us / 1e3 / plateau_gb_per_s < 1
    assert time_us(*run, overlap=True) <= serial_us


def test_overlap_gains_where_the_link_is_not_the_limit():
    run = [move(0, 1, range(8))], UPSTREAM, "ascend-910c"
    assert time_us(*run, vector_cores=2, overlap=True) < 0.9 * time_us(*run, vector_cores=2)


def test_pairs_on_the_mesh_do_not_slow_each_other():
    pairs = [move(rank, rank + 4, range(8)) for rank in range(4)]
    assert time_us(pairs, UPSTREAM) == time_us(pairs[:1], UPSTREAM)


def test_each_call_is_a_launch():
    def slower_by(launch_us):
        hardware = {"base": "ascend-910b2", "launch_us": chips.preset("ascend-910b2").launch_us + launch_us}
        return time_us([move(0, 1, [0]), move(1, 0, [1], round=5)], hardware=hardware, calls=3)

    assert slower_by(10) - slower_by(0) == pytest.approx(6 * 10, abs=0.01)


@pytest.mark.parametrize(
    ("transfers", "calls"),
    [([move(0, 1, [0])], 1), ([move(0, 1, [0])], 3), ([move(0, 1, [0]), move(1, 0, [], round=1)], 1)],
)
def test_without_the_drain_the_receivers_exit_races(transfers, calls):
    """In the last case, only the first of its exits does."""
    findings = fault_of(shuffle(transfers, calls=calls, drain=False, simulation={"numerics": False})).findings
    assert [finding.kind for finding in findings] == ["race", "race"]
    assert "GM k_cache: rank 1 can exit before this write to its output lands" in findings[0].message
    assert [at.core[:5] for at in findings[0].locations] == ["rank0", "rank1"]


def test_observers_change_no_time_and_a_warm_l2_is_each_ranks_own():
    assert npusim.simulate(shuffle(ROUNDS)).cycles == npusim.simulate(shuffle(ROUNDS, simulation=QUIET)).cycles
    for l2, hit_ratio in (("cold", 0), ("warm", 1)):
        run = shuffle([move(0, 1, [0]), move(3, 2, [0])], simulation=QUIET | {"l2": l2}, vector_cores=2)
        assert npusim.simulate(run).summary["memory"]["l2_hit_ratio"] == hit_ratio


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (shuffle([move(0, 1, [0]), move(2, 0, [1])]), "transfers[1].receiver = 0: is in transfers[0] too"),
        (shuffle([move(1, 1, [0])]), "transfers[0].receiver = 1: is the sender"),
        (shuffle([move(0, 4, [0])]), "transfers[0].receiver = 4: is out of range: with ranks = 4, it must be 0 to 3"),
        (shuffle([move(0, 1, [0, 6], [1, 2])]), "transfers[0].source[1] = 6: is out of range: with pages = 6"),
        (shuffle([move(0, 1, [0], [6])]), "transfers[0].destination[0] = 6: is out of range"),
        (shuffle([move(0, 1, [0], [-1])]), "transfers[0].destination[0] = -1"),
        (shuffle([move(0, 1, [0, 1, 2], [3, 4, 3])]), "destination[2] = 3: repeats destination[0]"),
        (shuffle([move(0, 1, [0, 1], [3])]), "destination = [3]: has length 1 and source has 2"),
        (shuffle([], SMALL | {"ranks": 9}), "kernel.ranks = 9: must be 1 to 8"),
        (shuffle([], SMALL | {"ranks": 17}, "ascend-910c"), "kernel.ranks = 17: must be 1 to 16"),
        (shuffle([], vector_cores=7), "kernel.schedule.vector_cores = 7: must be even"),
        (shuffle([], vector_cores=50), "kernel.schedule.vector_cores = 50: must be at most 48"),
        (shuffle([], simulation={"trace": {"cores": [96]}}), "the 4 ranks' core groups are 0 to 95"),
    ],
)
def test_bad_input(run, words):
    assert words in refusal(run)


def test_the_summary_shows_each_link():
    status, out, _ = command("run", "kv_shuffle", "--timing-only")
    assert status == 0 and "rank 7 to 6: 1.8 MB" in out


@pytest.mark.parametrize("hardware", ["ascend-910b2", "ascend-910c"])
def test_the_critical_path_runs_over_links_signals_and_launches(hardware):
    summary = npusim.simulate(shuffle(ROUNDS, SMALL | {"page_size": 1100}, hardware, 1, {"numerics": False})).summary
    causes = summary["critical_path"]["cycles_by_cause"]
    assert sum(causes.values()) == summary["cycles"]
    assert causes["link"] > causes["link_latency"] > 0 and causes["signal"] > 0


def test_the_trace_groups_lanes_by_rank_and_has_links_and_signals(tmp_path):
    npusim.simulate(shuffle([move(2, 1, [0, 1])], vector_cores=2)).save(tmp_path)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert [names[pid] for pid in sorted(names)][5:9] == [
        "rank2.vector0.0", "rank2.vector0.1", "rank2.link", "rank3.vector0.0",
    ]  # fmt: skip
    assert sum(event["ph"] == "X" and names[event["pid"]] == "rank2.link" for event in events) == 4
    assert sum(event["ph"] == "s" and event["name"] == "signal handshake" for event in events) == 4
    overview, links, pipes, memory = (
        [label.get_text() for label in axes.get_yticklabels()] for axes in npusim.load(tmp_path).plot_timeline().axes
    )
    assert overview == [f"rank{rank}: 2 vector cores" for rank in range(4)] and links == ["rank2.link  to rank1"]
    assert memory[0].startswith("rank2 HBM")
    assert list(dict.fromkeys(label[:5] for label in pipes)) == ["rank2", "rank1"]


def test_the_rebalancing_example(capsys):
    example = runpy.run_path(str(ROOT / "examples" / "rebalance.py"))
    assert example["main"]() == 0
    out = capsys.readouterr().out
    before, after = (json.loads(each) for each in re.findall(r"rank: (\[.*?\])", out))
    assert out.count("attention is the same") >= 2
    assert sum(after) == sum(before) and np.ptp(after) < np.ptp(before) / 2


def test_explain_blames_the_link_and_tries_a_faster_one():
    small = ["--set", "kernel.schedule.vector_cores=2", "--set", "kernel.calls=2"]
    status, out, _ = command("explain", "kv_shuffle", *small, "--what-if", "--json")
    summary = json.loads(out)
    causes, what_if = summary["critical_path"]["cycles_by_cause"], summary["what_if"]
    assert status == 0 and sum(causes.values()) == summary["cycles"]
    assert next(iter(causes)) == next(iter(what_if["time_us_by_cause"])) == "link"
