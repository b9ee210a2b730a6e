"""`compare`: two runs, or a run and a profile."""

import json
from pathlib import Path

import pytest
from support import command, config

DECODE = {"type": "flash_attention", "heads": 2, "q_len": 1, "kv_len": 600}
PROFILE = """\
Model ID,Op Name,OP Type,Task Start Time(us),Task Duration(us),Input Shapes,aic_mac_ratio,aic_mte2_ratio,aiv_vec_ratio
1,attention_0,FusedInferAttentionScore,"1700000000000.125\t",31.25,"1,2,128;5,128,2,128",0.125,0.75,N/A
1,add_0,Add,"1700000000040.125\t",4.5,"128;128",0,0,0.25
1,attention_0,FusedInferAttentionScore,"1700000000050.125\t",20.5,"1,2,128;5,128,2,128",0.25,0.5,N/A
1,attention_0,FusedInferAttentionScore,"1700000000090.125\t",19.75,"1,2,128;5,128,2,128",0.375,0.25,N/A
"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("a.json").write_text(json.dumps(config(DECODE, {"cube_cores": 2, "launch_us": 1}, hazards=False)))
    Path("op_summary.csv").write_text(PROFILE)


def compared(*arguments):
    return json.loads(command("compare", *arguments, "--json").out)


def test_the_change_goes_to_its_key_and_its_cause():
    arguments = "a.json", "a.json", "--set", "hardware.launch_us=4"
    comparison = compared(*arguments)
    assert comparison["config"] == {"hardware.launch_us": [1, 4]}
    changes = {cause: b - a for cause, (a, b) in comparison["us_by_cause"].items() if a != b}
    assert changes == {"launch": pytest.approx(3)}
    assert [sum(side) for side in zip(*comparison["us_by_cause"].values(), strict=True)] == pytest.approx(
        comparison["time_us"]
    )
    assert "What grows most on the critical path is the launch: +3.00 us." in command("compare", *arguments).out


def test_a_saved_run_against_a_config_and_its_own_profile():
    command("run", "a.json", "--out", "$a_$")
    outcome = command("compare", "$a_$", "a.json", "-o", "both.svg")
    assert "The configs are the same." in outcome.out
    assert "A: $a_$: " in Path("both.svg").read_text()
    comparison = compared("$a_$", "$a_$/op_summary.csv")
    for simulated, read in (comparison["time_us"], *comparison["ratios"].values()):
        assert read == pytest.approx(simulated, abs=1e-6)


@pytest.mark.parametrize("operator", ["attention_0", "FusedInferAttentionScore"])
def test_a_profile_gives_the_median_of_one_operator(operator):
    comparison = compared("op_summary.csv", "a.json", "--op", operator)
    assert comparison["time_us"][0] == 20.5
    assert [comparison["ratios"][name][0] for name in ("aic_mac_ratio", "aiv_vec_ratio")] == [0.25, None]
    assert "A is the median of 3 launches" in command("compare", "op_summary.csv", "a.json", "--op", operator).out


@pytest.mark.parametrize("unit", ["\uff08us\uff09", " (\u00b5s)"])
def test_a_heading_may_be_retyped(unit):
    Path("op_summary.csv").write_text(PROFILE.replace("(us)", unit), encoding="utf-8")
    assert compared("op_summary.csv", "op_summary.csv", "--op", "Add")["time_us"] == [4.5, 4.5]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (("", ""), [], "has 2 operators; choose one with --op: attention_0, add_0"),
        (("", ""), ["--op", "add"], "did you mean 'add_0'?"),
        (("", ""), ["--op", "add_0", "-o", "both.png"], "a profile has no timeline"),
        (("", ""), ["--op", "add_0", "--set", "kernel.heads=1"], "give the config last"),
        (("4.5", "N/A"), ["--op", "add_0"], "op_summary.csv:3: task_duration_us: must be a time"),
        (("0,0,0.25", "0,0,25"), ["--op", "add_0"], "op_summary.csv:3: aiv_vec_ratio = '25': must be 0 to 1"),
        (('20.5,"1', '20.5,"9'), ["--op", "attention_0"], "--shape '9,2,128;5,128,2,128'  (1 launch)"),
    ],
)
def test_refusals(change, options, message):
    Path("op_summary.csv").write_text(PROFILE.replace(*change))
    outcome = command("compare", "a.json", "op_summary.csv", *options)
    assert outcome.status == 2
    assert message in outcome.err
