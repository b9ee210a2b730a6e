"""Breaks each flag of two kernels in three ways, and holds the checks to a brute-force judge."""

from collections import Counter
from contextlib import contextmanager
from functools import cache
from unittest import mock

import pytest
from reachability import conflicting_pairs, programs, verdict
from support import config

from npusim.api import run_config
from npusim.program.ops import Recording
from npusim.program.recorder import Recorder

PROBLEMS = {
    "flash_attention": {"q_len": 40, "kv_len": 1700, "heads": 2, "head_dim": 32, "mask": "causal"},
    "mla_decode": {"q_len": 1, "kv_len": [700, 300], "heads": 20, "schedule": {"kv_splits": 2}},
}
DROPPED = {"waits": {"wait"}, "sets": {"set", "send"}, "both": {"wait", "set", "send"}}


def run_of(kernel):
    return config({"type": kernel} | PROBLEMS[kernel], {"cube_cores": 1}, numerics=False, trace=False)


def flag_of(core_kind, op):
    """A cross-core flag is one flag, whichever core touches it."""
    if op.signal and op.signal.kind in ("flag", "cross"):
        return op.signal.name if op.signal.kind == "cross" else f"{core_kind} {op.signal.name}"
    return None


def flags_of(run):
    return sorted({flag_of(spec.kind.name, op) for spec, ops in programs(run) for op, _ in ops} - {None})


@contextmanager
def dropping(flag, kinds):
    call = Recorder.call

    @cache
    def mutant(recording, core_kind):
        return Recording([op for op in recording.ops if not (op.kind in kinds and flag_of(core_kind, op) == flag)])

    with mock.patch.object(
        Recorder, "call", lambda self, each, registers: call(self, mutant(each, self.kind.name), registers)
    ):
        yield


def outcome(run, pairs, flag, dropped):
    with dropping(flag, DROPPED[dropped]):
        kinds = {finding.kind for finding in run_config(run).findings if finding.severity == "error"}
        truth = verdict(run, pairs)
    assert ("deadlock" in kinds) == (truth == "deadlock"), (flag, dropped)
    if truth != "deadlock":
        assert ("race" in kinds) == (truth == "race"), (flag, dropped)
    return truth if truth != "ordered" or not kinds else "left set"


def test_the_unbroken_kernel_is_ordered_and_a_few_mutants_are_not():
    run = run_of("flash_attention")
    pairs = conflicting_pairs(run)
    assert (verdict(run, pairs), run_config(run).findings) == ("ordered", [])
    assert outcome(run, pairs, "cube MTE1_MTE2 0", "both") == "race"
    assert outcome(run, pairs, "cross-core flag 2", "waits") == "race"
    assert outcome(run, pairs, "vector MTE2_V 1", "sets") == "deadlock"


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "races", "harmless"), [("flash_attention", 34, 13), ("mla_decode", 36, 26)])
def test_every_mutant_is_reported_or_still_ordered(kernel, races, harmless):
    run = run_of(kernel)
    pairs, flags = conflicting_pairs(run), flags_of(run)
    assert {dropped: Counter(outcome(run, pairs, flag, dropped) for flag in flags) for dropped in DROPPED} == {
        "waits": {"race": races, "left set": harmless},
        "sets": {"deadlock": races + harmless},
        "both": {"race": races, "ordered": harmless},
    }
