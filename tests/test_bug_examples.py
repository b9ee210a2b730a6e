"""Each kernel in examples/bugs marks the lines that must be reported with `# <- kind`."""

import json
import re
from pathlib import Path

import pytest
from support import ROOT, command, fault_of

import npusim

FOLDER = ROOT / "examples" / "bugs"
# The kind of each example's findings, and words of the first one.
BUGS = {
    "counter_overflow": ("flag", "counts past 15"),
    "cycle_of_waits": ("deadlock", "cube0 S -> vector0.0 S -> cube0 S"),
    "exp_overflow": ("nan", "exp makes inf from finite operands"),
    "flag_id_range": ("flag", "ids are 0 to 7"),
    "flag_left_set": ("flag", "MTE3_MTE2 0 is left set"),
    "flag_set_twice": ("flag", "MTE2_V 0 is set twice"),
    "generator_not_run": ("illegal", "double does nothing unless it is used with `yield from`"),
    "late_clear": ("race", "(WAW) on UB row"),
    "look_ahead_too_deep": ("race", '(WAR) on GM handoff: nothing orders these two. Use cross_set(id, "MTE2", mode=2)'),
    "misaligned": ("misaligned", "vector0.0, UB row bytes 400 to 1024"),
    "missing_barrier": ("barrier", 'add core.barrier("V")'),
    "missing_flag": ("race", '(RAW) on UB row: nothing orders these two. Use set_flag("MTE2_V", id)'),
    "no_group_barrier": ("race", '(RAW) on GM shared: nothing orders these two. Use cross_set(id, "MTE3", mode=0)'),
    "no_such_flag": ("flag", "no flag 'MTE1_V'"),
    "no_such_path": ("illegal", "no copy from L0A x"),
    "out_of_range": ("out_of_bounds", "192:288"),
    "output_not_written": ("uninitialized", "16 of 512 elements of y are never written; the first is y[0, 248]"),
    "overlapping_tiles": ("race", "UB left and right, which overlap"),
    "padded_head": ("overflow", "padded to [2, 488, 112]"),
    "signal_too_early": ("race", '(RAW) on GM handoff: nothing orders these two. Use cross_set(id, "FIX", mode=2)'),
    "slot_never_freed": ("race", '(WAR) on UB slots: nothing orders these two. Use set_flag("V_MTE2", id)'),
    "stale_stage": ("stale", "muls(UB row fp32[256] at byte 0, UB row fp32[256] at byte 0, 4) would be issued now"),
    "unwritten_sum": ("uninitialized", "axpy reads memory that nothing has written"),
    "wrong_answer": ("mismatch", "the RMS error is 0.500%"),
    "wrong_flag_id": ("deadlock", "sets MTE2_V 0, which no wait has taken"),
}
WARNINGS = {"flag_set_twice", "missing_barrier"}
NEED_VALUES = {"exp_overflow", "unwritten_sum", "wrong_answer"}


def run(name, *options):
    status, out, _ = command("run", FOLDER / f"{name}.yaml", "--json", *options)
    return status, json.loads(out)["findings"]


def test_every_example_is_tested_and_documented():
    assert {path.stem for path in FOLDER.glob("*.yaml")} == {name + end for name in BUGS for end in ("", "_fixed")}
    page = (ROOT / "docs" / "debugging.md").read_text()
    assert [name for name in BUGS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_reported_at_its_lines_and_its_twin_is_clean(name):
    kind, words = BUGS[name]
    script = FOLDER / f"{name}.py"
    marked = {(script, n) for n, line in enumerate(script.read_text().splitlines(), 1) if line.endswith(f"# <- {kind}")}
    for options in [()] if name in NEED_VALUES else [(), ("--timing-only",)]:
        status, findings = run(name, *options)
        assert status == (0 if name in WARNINGS else 1)
        assert words in str(npusim.errors.Finding.from_dict(findings[0]))
        if kind in ("race", "stale") and not options:  # they spoil the values too
            findings = [each for each in findings if each["kind"] not in ("mismatch", "uninitialized")]
        if kind == "race":  # two loads into one place can be out of order too
            findings = [each for each in findings if each["kind"] != "barrier"]
        assert {each["kind"] for each in findings} == {kind}
        places = [at for each in findings for at in each["locations"] if at["file"]]
        assert {(Path(at["file"]), at["line"]) for at in places} == marked
        if kind in ("race", "barrier", "nan"):
            assert all(at["core"] and at["pipe"] and at["buffer"] and at["byte_range"] for at in places)
    assert run(f"{name}_fixed") == (0, [])


def test_the_lucky_producer_never_overlaps_its_consumer():
    result = fault_of(FOLDER / "slot_never_freed.yaml").result
    assert result.summary["numerics"]["passed"]
    trace = result._run.trace

    def spans(name):
        ours = (span for span in trace.spans if trace.lanes[span["lane"]].core == "vector0.0")
        return [span for span in ours if trace.labels[span["label"]].name == name]

    adds, reloads = spans("add")[:4], spans("GM>UB")[4:]
    assert len(adds) == 4 and all(add["end"] <= load["start"] for add, load in zip(adds, reloads, strict=True))


def test_the_head_size_would_fit_without_padding():
    rows, head = map(int, re.search(r"ROWS, HEAD = (\d+), (\d+)", (FOLDER / "padded_head.py").read_text()).groups())
    ub = fault_of(FOLDER / "padded_head.yaml").result.summary["memory"]["buffers"]["UB"]
    assert 2 * rows * head * 2 <= ub["capacity_bytes"] < ub["peak_bytes"]


def test_a_deadlock_leaves_a_timeline_with_its_stuck_waits(tmp_path):
    assert run("cycle_of_waits", "--out", tmp_path / "run")[0] == 1
    assert (tmp_path / "run" / "timeline.png").stat().st_size
    trace = npusim.load(tmp_path / "run")._run.trace
    stuck = [trace.lanes[span["lane"]] for span in trace.spans if trace.labels[span["label"]].kind == "stuck"]
    assert [(lane.core, lane.pipe) for lane in stuck] == [("cube0", "S"), ("vector0.0", "S"), ("vector0.1", "S")]
