"""Saving, loading and drawing a run."""

import json
import os
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import command, config

import npusim
from npusim.explore import comparison
from npusim.report import perfetto
from npusim.report.activity import Activity
from npusim.report.page import card
from npusim.run.summary_check import check_summary

RUN = config({"type": "flash_attention", "q_len": 128, "kv_len": 3072, "heads": 2, "mask": "causal"}, {"cube_cores": 2})


@pytest.fixture(scope="module")
def result():
    return npusim.simulate(RUN)


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "deep" / "a"
    result.save(folder)
    return folder


@pytest.fixture(scope="module")
def bare():
    return npusim.simulate(RUN | {"simulation": {"numerics": False, "trace": False}})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_saved_run_loads_whole(result, saved):
    assert {"summary.json", "outputs.npz", "trace.npz", "trace.json", "timeline.png"} <= set(os.listdir(saved))
    loaded = npusim.load(saved)
    assert loaded.summary == result.summary == json.loads((saved / "summary.json").read_text())
    assert (loaded.outputs["o"] == result.outputs["o"]).all()
    assert (np.load(saved / "outputs.npz")["o"] == result.outputs["o"]).all()
    assert (loaded.tables["block_table"] == result.tables["block_table"]).all()
    assert (loaded._run.trace.spans == result._run.trace.spans).all()


def test_two_runs_give_identical_bytes(saved, tmp_path):
    npusim.simulate(RUN).save(tmp_path)
    assert contents(tmp_path) == contents(saved)


def test_a_new_run_replaces_the_old_ones_files_and_no_others(result, bare, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result.save(tmp_path)
    bare.save(tmp_path)
    assert not {"outputs.npz", "trace.npz", "timeline.png"} & set(os.listdir(tmp_path))
    assert npusim.load(tmp_path).summary == bare.summary
    (tmp_path / "outputs.npz").write_text("mine too")
    before = contents(tmp_path)
    with pytest.raises(npusim.ConfigError, match=r"has outputs\.npz, which no run of npusim wrote"):
        result.save(tmp_path)
    assert contents(tmp_path) == before
    assert before["notes.txt"] == b"mine"


def test_out_is_checked_before_the_run(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    assert "no run of npusim wrote" in command("run", "no_such_config", "--out", tmp_path).err
    assert "not a folder" in command("run", "fa_prefill", "--out", tmp_path / "summary.json" / "a").err


@pytest.mark.parametrize("failing", ["write", "move"])
def test_an_interrupted_save_leaves_things_as_they_were(failing, result, bare, tmp_path, monkeypatch):
    bare.save(tmp_path / "old")
    before, replace = contents(tmp_path / "old"), Path.replace

    def interrupt(*arguments):
        raise KeyboardInterrupt

    if failing == "write":
        monkeypatch.setattr(perfetto, "write_perfetto", interrupt)
    else:
        monkeypatch.setattr(
            Path, "replace", lambda a, b: interrupt() if a.name in ("trace.npz", "new") else replace(a, b)
        )
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            result.save(tmp_path / name)
    assert os.listdir(tmp_path) == ["old"]
    assert contents(tmp_path / "old") == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("summary.json", "{", "summary.json: is missing or damaged"),
        ("summary.json", '{"format": 2}', "format = 2: this npusim reads format 1"),
        ("summary.json", "[]", "summary.json: is missing or damaged"),
        ("summary.json", '{"format": 1, "npusim_version": "0"}', "it has no status"),
        ("tables.npz", "PK", "tables.npz: is missing or damaged"),
    ],
)
def test_a_damaged_run_is_refused_and_can_be_replaced(name, content, message, bare, tmp_path):
    bare.save(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(npusim.ConfigError, match=message):
        npusim.load(tmp_path)
    if "format = 2" not in message:
        bare.save(tmp_path)
        assert npusim.load(tmp_path).summary == bare.summary


def test_a_run_without_its_list_of_files_is_called_damaged(bare, tmp_path):
    bare.save(tmp_path)
    (tmp_path / ".npusim-files.json").write_text('["summ')
    with pytest.raises(npusim.ConfigError, match=r"holds a damaged run: .* or delete summary\.json, tables\.npz"):
        bare.save(tmp_path)


@pytest.mark.slow
def test_a_summary_without_any_one_value_is_called_damaged_or_still_explained(result):
    def places(data):
        for key in data if isinstance(data, dict) else range(len(data))[:1]:
            yield data, key
            if isinstance(data[key], dict | list):
                yield from places(data[key])

    def is_refused():
        try:
            check_summary(summary)
        except (ValueError, LookupError, TypeError):
            return True
        assert card(summary) and comparison.sections(summary, result.summary)
        return False

    summary, refused = json.loads(json.dumps(result.summary)), set()
    for holder, key in list(places(summary)):
        whole = holder.copy()
        for damage in (lambda: holder.__setitem__(key, None), lambda: holder.pop(key)):  # noqa: B023
            damage()
            refused |= {key} if is_refused() else set()
        holder.clear()
        (holder.update if isinstance(holder, dict) else holder.extend)(whole)
    assert {"ratios", "aic_mac_ratio", "clock_mhz", "idle_cycles"} <= refused


def test_perfetto_trace_has_named_tracks_and_bound_flows(result, saved):
    events = json.loads((saved / "trace.json").read_text())["traceEvents"]
    cores = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    tracks = {(e["pid"], e["tid"]): (cores[e["pid"]], e["args"]["name"]) for e in events if e["name"] == "thread_name"}
    assert {("cube1", "FIX"), ("vector0.1", "V"), ("cube0", "S")} <= set(tracks.values())
    slices = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            slices[tracks[event["pid"], event["tid"]]].append(event)
    assert (
        sum(event["cat"] == "run" for track in slices.values() for event in track)
        == result.summary["tile_instructions"]
    )
    for track in slices.values():  # Perfetto drops slices that overlap without nesting
        lasting = [event for event in track if event["dur"]]
        assert all(one["ts"] + one["dur"] <= other["ts"] + 1e-6 for one, other in pairwise(lasting))
    flows = [event for event in events if event["ph"] in "sf"]
    assert set(Counter(event["id"] for event in flows).values()) == {2}
    assert len(flows) == 2 * 2 * 7 * 6  # ends, tasks, blocks, and three flags to or from two vector cores
    assert all(any(each["ts"] == flow["ts"] for each in slices[tracks[flow["pid"], flow["tid"]]]) for flow in flows)


def test_qk_runs_two_blocks_ahead_beside_softmax(result):
    activity = Activity(result._run.trace)
    lanes = {(lane.core, lane.pipe): i for i, lane in enumerate(activity.trace.lanes)}

    def calls(core, pipe, stage):
        found = activity.stage_calls(lanes[core, pipe], activity.whole)
        return {call.number: call for call in found if activity.stages[call.stage] == stage}

    qk, softmax = calls("cube0", "M", "QK"), calls("vector0.0", "V", "softmax")
    assert activity.stages == ["QK", "softmax", "PV", "rescale"]
    assert qk[2].start_us < softmax[0].end_us
    assert softmax[0].start_us < qk[2].end_us
    drawn = {text.get_text() for axes in result.plot_timeline().axes for text in axes.texts}
    assert {"QK 2", "softmax 0"} <= drawn


def test_merging_spans_into_pixels_keeps_the_busy_time(result):
    activity = Activity(result._run.trace)
    lane = next(i for i, lane in enumerate(activity.trace.lanes) if lane.pipe == "V")
    spans, classes = activity.spans(lane, activity.whole)
    shares = activity.shares(lane, activity.whole, 7)
    for kind, share in shares.items():
        exact = (spans["end"] - spans["start"])[classes == kind].sum()
        assert share.mean() * activity.trace.end_tick == pytest.approx(exact)


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_plot_formats(suffix, magic, saved, tmp_path):
    picture = tmp_path / f"a.{suffix}"
    assert command("plot", saved, "-o", picture, "--cores", "0,1", "--from-us", 5, "--to-us", 9).status == 0
    assert picture.read_bytes().startswith(magic)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cores", "5"], "core groups that were traced: 0 to 1"),
        (["--cores", "a"], "--cores: 'a': must be core group numbers"),
        (["--from-us", "9", "--to-us", "5"], "is no part of this run"),
        (["--from-us", "nan"], "is no part of this run"),
        (["-o", "a.gif"], "must end in .png, .svg or .pdf"),
    ],
)
def test_plot_refusals(arguments, message, saved, tmp_path):
    status, _, err = command("plot", saved, "-o", tmp_path / "a.png", *arguments)
    assert (status, os.listdir(tmp_path)) == (2, [])
    assert message in err


def test_a_trace_of_some_cores_or_none(bare):
    partial = npusim.simulate(RUN | {"simulation": {"numerics": False, "trace": {"cores": [1]}}})
    assert "cube1  M" in [label.get_text() for label in partial.plot_timeline().axes[1].get_yticklabels()]
    with pytest.raises(npusim.ConfigError, match="has no trace"):
        bare.plot_timeline()
