"""The GPU's published rows in `validate`, and its constants in `calibrate`."""

import json

import pytest
from support import command

import npusim
from npusim.explore.points import published
from npusim.explore.validation import validate
from npusim.run import bundled
from npusim.run.chips import preset
from npusim.run.document import read_document
from npusim.targets.hopper.target import Hopper


def test_no_second_kernel_is_assumed_where_the_source_states_none():
    rows = published(["trtllm-dense*"])
    assert len(rows) == 54
    assert {(each.series.schedule, each.series.use, each.row.pass_bytes) for each in rows} == {
        ("related", "check", None)
    }


def test_the_fitted_constants_are_those_with_a_range():
    constants = read_document(bundled.chips()["h100-sxm"], "").data
    fitted = {key for key, each in constants.items() if isinstance(each, dict) and each["grade"] == "fitted"}
    assert fitted == set(Hopper.fitted_ranges)
    assert all(low <= getattr(preset("h100-sxm"), key) <= high for key, (low, high) in Hopper.fitted_ranges.items())


def test_a_second_kernel_is_added_in_the_harness_alone():
    [point] = validate(published(["trtllm-prefill-h100-01"]))["points"]
    attention = npusim.simulate(point["config"] | {"simulation": {"numerics": False, "l2": "warm"}})
    assert point["pass_bytes"] and point["predicted_us"] > attention.time_us + preset("h100-sxm").launch_us


def test_long_rows_are_listed_and_not_run():
    long = next(each.row.id for each in published(["fa3-paper"]) if each.row.long)
    report = json.loads(command("validate", long, "fa3-decode-h100-01", "--json").out)
    assert [each["set"] for each in report["sets"]] == ["Hopper, fit"]
    assert [each["ids"] for each in report["left_out"]] == [[long]]


@pytest.mark.slow
def test_pipelining_is_ranked_as_published():
    [pair] = validate(published(["fa3-ablation"]))["pairs"]
    assert pair["ranked_as_measured"]


@pytest.mark.slow
def test_calibrate_fits_a_gpu_to_a_users_timings(tmp_path):
    keys = "kernel.heads,kernel.q_len,kernel.kv_len"
    (tmp_path / "times.csv").write_text(f"config,{keys},time_us\nfa_hopper,8,128,128,12\nfa_hopper,8,128,1024,30\n")
    assert command("calibrate", tmp_path / "times.csv", "-o", tmp_path / "mine.yaml").status == 0
    mine = f"hardware={tmp_path / 'mine.yaml'}"
    run = command("run", "fa_hopper", "--json", "--set", mine, "--set", "kernel.heads=8", "--set", "kernel.q_len=128")
    assert json.loads(run.out)["time_us"] == pytest.approx(30, rel=0.1)
