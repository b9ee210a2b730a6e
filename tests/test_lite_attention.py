"""Style lite of FlashAttention, and the versions in examples/attention_950 that lead up to it."""

import re
import runpy
from collections import Counter
from contextlib import contextmanager
from functools import cache
from unittest import mock

import numpy as np
import pytest
from attention_cases import problem_of
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reachability import conflicting_pairs, programs, verdict
from support import ROOT, refusal, relative_rms
from test_ascend_950 import on_950
from test_engine_oracle import assert_equal_to_oracle
from test_flash_attention import LARGE_SCORES, LIMITS, MANY_HEADS, TILE_EDGES, on_shuffled_pages

import npusim
from npusim.api import run_config
from npusim.explore.points import published
from npusim.program.ops import Recording
from npusim.program.recorder import Recorder
from npusim.run.evidence import timings

EXAMPLE = f"{ROOT}/examples/attention_950/kernel.py:Attention"


def lite(simulation=None, cores=3, **keys):
    kernel = {"type": "flash_attention", "heads": 1} | keys
    return on_950(kernel, {"cube_cores": cores}, **{"trace": False} | (simulation or {}))


def checked(source, inputs=None):
    result = npusim.simulate(source, inputs)
    assert result.summary["numerics"]["passed"]
    assert (result.findings, result.summary["warnings"]) == ([], [])
    return result


def check_shuffled_pages(lengths, heads, causal, dtype, gain):
    keys, inputs, expected = on_shuffled_pages(lengths, heads, causal, dtype, gain)
    assert relative_rms(checked(lite(**keys), inputs).outputs["o"], expected) < LIMITS[dtype]


def test_values_of_a_ragged_causal_batch_with_grouped_heads():
    check_shuffled_pages([(33, 640), (130, 1)], (3, 1), True, "bf16", 8)


@pytest.mark.slow
@settings(max_examples=15)
@given(**TILE_EDGES)
@example(**LARGE_SCORES)
@example(**MANY_HEADS)
def test_values_at_tile_edges_with_shuffled_shared_pages(lengths, heads, causal, dtype, gain):
    check_shuffled_pages(lengths, heads, causal, dtype, gain)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(2, 6), st.booleans(), *[st.sampled_from([16, 64, 80, 128])] * 2)
def test_values_in_any_layout_and_at_any_depth(seed, depth, causal, dim, value_dim):
    drawn = problem_of(seed)[0]
    kept = "dtype", "out_dtype", "q_len", "heads", "kv_heads", "scale", "kv_layout", "page_size", "page_layout"
    kernel = {key: drawn[key] for key in kept if key in drawn}
    kernel |= {"kv_len": [*map(max, drawn["q_len"], drawn["kv_len"])], "mask": "causal" if causal else "none"}
    checked(lite(head_dim=dim, head_dim_v=value_dim, schedule={"depth": depth}, **kernel))


def test_keys_past_the_end_and_hidden_keys_do_not_matter():
    run, rng = lite(q_len=40, kv_len=150, mask="causal"), np.random.default_rng(0)
    k, v = rng.standard_normal((2, 2, 128, 1, 128))
    clean = checked(run, {"k": k, "v": v, "block_table": [[0, 1]]}).outputs["o"]
    k[1, 22:], v[1, 22:] = np.nan, np.nan
    k[1, 21], v[1, 21] = 100, 100
    changed = checked(run, {"k": k, "v": v, "block_table": [[0, 1]]}).outputs["o"]
    assert (changed[:-1] == clean[:-1]).all() and (changed[-1] != clean[-1]).any()


def test_it_is_the_default_and_labels_its_extensions():
    def summary(**keys):
        kernel = {"type": "flash_attention", "q_len": 128, "kv_len": 128, "dtype": "bf16", "kv_layout": "separate"}
        return npusim.simulate(on_950(kernel | keys, numerics=False)).summary

    assert summary(heads=1)["config"]["kernel"]["schedule"] == {"style": "lite", "depth": 4}
    assert "extension" not in summary(heads=1)["validation"]
    assert (
        "our extension of Flash Attention Lite's to several heads, fp16" in summary(heads=2, dtype="fp16")["validation"]
    )


@pytest.mark.parametrize(
    "keys", [{"head_dim": 256}, {"mask": "sliding_window", "window": 8}, {"kv_dtype": "int8"}, {"return_lse": True}]
)
def test_what_it_lacks_is_refused_with_the_style_that_has_it(keys):
    assert "for that, set schedule.style: catlass" in refusal(lite(q_len=4, kv_len=20, **keys))
    assert npusim.simulate(lite(q_len=4, kv_len=20, schedule={"style": "catlass"}, **keys)).summary["numerics"][
        "passed"
    ]


def test_an_earlier_chip_refuses_it():
    source = lite(q_len=4, kv_len=20, schedule={"style": "lite"}) | {"hardware": "ascend-910b2"}
    assert "on ascend-910b2, use style catlass or pto" in refusal(source)


BREAKABLE = lite({"numerics": False}, cores=1, q_len=128, kv_len=384, heads=3, head_dim=16, schedule={"depth": 2})


def test_its_time_is_that_of_the_naive_engine():
    assert_equal_to_oracle(BREAKABLE)


def guard_of(core_kind, op):
    """A mutex as one pipe uses it, or a cross-core flag as one kind of core waits for it."""
    is_guard = op.signal and (op.signal.kind in ("lock", "unlock") or (op.signal.kind, op.kind) == ("cross", "wait"))
    return f"{core_kind} {op.pipe} {op.signal.name}" if is_guard else None


@contextmanager
def dropping(guard):
    call = Recorder.call

    @cache
    def mutant(recording, core_kind):
        return Recording([op for op in recording.ops if guard_of(core_kind, op) != guard])

    with mock.patch.object(
        Recorder, "call", lambda self, each, values: call(self, mutant(each, self.kind.name), values)
    ):
        yield


def reported_without(guard):
    with dropping(guard):
        return {finding.kind for finding in run_config(BREAKABLE).findings if finding.severity == "error"}


@pytest.mark.parametrize("guard", ["cube MTE2 mutex 0", "vector MTE3 mutex 2", "cube MTE1 cross-core flag 2"])
def test_a_dropped_lock_or_wait_is_a_race(guard):
    assert "race" in reported_without(guard)


@pytest.mark.slow
def test_every_dropped_lock_or_wait_is_judged_as_by_brute_force():
    guards = {guard_of(spec.kind.name, op) for spec, ops in programs(BREAKABLE) for op, _ in ops} - {None}
    pairs, verdicts = conflicting_pairs(BREAKABLE), Counter()
    assert verdict(BREAKABLE, pairs) == "ordered"
    for guard in sorted(guards):
        with dropping(guard):
            verdicts[truth := verdict(BREAKABLE, pairs)] += 1
        assert ("race" in reported_without(guard)) == (truth == "race"), guard
    # Without the wait for a free slot, its flag is still reported as left set. V's second slot needs no mutex here.
    assert verdicts == {"race": 32, "ordered": 6}


@pytest.mark.slow
@pytest.mark.parametrize("version", ["v0", "v1", "v2", "v3", "v4", "v5", "rolling"])
def test_each_version_of_the_example_is_right(version):
    checked(on_950({"type": EXAMPLE, "version": version, "q_len": 256, "kv_len": 512}, {"cube_cores": 1}, trace=False))


def test_the_versions_are_within_a_tenth_of_silicon_and_in_its_order():
    errors = {row.id: row.preset_error_percent for row in timings()}
    rows = sorted((each.row for each in published(["falite950-0[1-8]"])), key=lambda row: row.time_us)
    ours = [row.time_us * (100 + errors[row.id]) for row in rows]
    assert ours == sorted(ours)
    assert max(abs(errors[row.id]) for row in rows[:-1]) <= 10  # the slowest is v0, which is only reported
    stated = re.findall(r"^\| `.*% \| (.\d+)% \|$", (ROOT / "docs/lite-attention.md").read_text(), re.M)
    assert [*map(int, stated)] == pytest.approx([errors[row.id] for row in reversed(rows)], abs=0.51)


@pytest.mark.slow
def test_each_version_is_faster_than_the_one_before_and_has_a_timeline(tmp_path, capsys):
    with mock.patch("sys.argv", ["timelines", "-o", str(tmp_path)]):
        runpy.run_path(str(ROOT / "examples/attention_950/timelines.py"), run_name="__main__")
    cycles = [int(each.replace(",", "")) for each in re.findall(r"([\d,]+) cycles", capsys.readouterr().out)]
    assert cycles == sorted(cycles, reverse=True) and cycles[-1] == 2 * (512 + 4)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (ROOT / "docs/attention_950").iterdir()}
