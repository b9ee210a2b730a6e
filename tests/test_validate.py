import json

import pytest
from support import command

import npusim
from npusim.explore.points import all_series, published
from npusim.explore.prediction import Predictor
from npusim.explore.validation import validate

MILLION = 1_000_000


def test_every_published_row_has_a_credit_and_a_config_or_a_reason():
    ids = [each.row.id for each in published()] + [i for s in all_series() for left in s.left_out for i in left.ids]
    assert len(ids) == len(set(ids)) > 800
    for series in all_series():
        assert series.measured_by and series.licence
        assert any(word in series.source for word in ("@", "arXiv", "pull request"))


def test_only_rows_of_over_a_million_instructions_are_shortened():
    for each in published():
        if each.row.shorter:
            instructions = npusim.Config(**each.source()).kernel.instruction_estimate()
            assert instructions > MILLION or "rounds" in each.row.shorter.keys, each.row.id
            assert all(each.keys[key] % n == 0 for key in each.row.shorter.keys for n in each.row.shorter.divisors)


def test_a_prediction_is_the_time_of_the_reported_config():
    outcome = command("validate", "catlass_tuning-0[12]", "--json")
    report = json.loads(outcome.out)
    first, second = report["points"]
    assert first["predicted_us"] == npusim.simulate(first["config"] | {"simulation": {"numerics": False}}).time_us
    assert first["error_percent"] == pytest.approx(100 * (first["predicted_us"] - 72.5) / 72.5)
    mean = (abs(first["error_percent"]) + abs(second["error_percent"])) / 2
    assert [(each["set"], each["mean_error_percent"]) for each in report["sets"]] == [("check, same schedule", mean)]
    assert report["pairs"][0]["measured_ratio"] == 48.6 / 72.5


def test_a_time_for_one_repeat_leaves_the_launch_out():
    [row] = published(["a3_copy_latency-01"])
    assert Predictor({"launch_us": 50})(row.point().runs).time_us == pytest.approx(
        Predictor()(row.point().runs).time_us
    )


def test_the_table_marks_extrapolation_and_says_what_is_left_out(tmp_path):
    outcome = command("validate", "ascendc_matmul_steps-02", "catlass_int8-01", "-o", tmp_path / "plots" / "a.png")
    assert outcome.status == 0
    row = next(line for line in outcome.out.splitlines() if line.startswith("ascendc_matmul_steps-02")).split()
    assert row[1:4] == ["fit", "same", "249467"] and row[4].endswith("*")
    assert "matmul does not keep A in L1" in outcome.out
    assert (tmp_path / "plots" / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["catlas_tuning"], "matches no group and no row; did you mean 'catlass_tuning'?"),
        (["-o", "plot.gif"], "must end in .png, .svg or .pdf"),
        (["-o", f"{__file__}/plot.png"], "cannot be written"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(arguments, message):
    outcome = command("validate", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


SHORT = {"type": "flash_attention", "q_len": 64, "kv_len": 64, "heads": 1, "head_dim": 64}


@pytest.mark.parametrize(
    ("source", "start"),
    [
        ({"kernel": {"type": "add", "length": 64}}, "same schedule"),
        ({"kernel": {"type": "matmul", "m": 1, "n": 1, "k": 1, "dtype": "int8"}}, "related kernel"),
        ({"kernel": {"type": "matmul", "m": 1, "n": 1, "k": 1, "dtype": "fp32"}}, "not compared with silicon"),
        ({"kernel": {"type": "flash_attention", "q_len": 1, "kv_len": 16, "heads": 1}}, "same schedule"),
        ({"kernel": {"type": "flash_attention", "q_len": 16, "kv_len": 16, "heads": 1}}, "related kernel"),
        ({"kernel": {"type": "mla_decode", "kv_len": 16, "heads": 1}}, "related kernel"),
        ({"kernel": {"type": "mla_decode", "kv_len": 16, "heads": 1, "cache_mode": "pa_nz"}}, "not compared"),
        ({"hardware": {"base": "ascend-910b2", "ub_kib": 256}}, "not compared with silicon on this modified chip"),
        ({"hardware": "h100-sxm", "kernel": SHORT | {"kv_layout": "separate"}}, "same schedule"),
        ({"hardware": "h100-sxm", "kernel": SHORT | {"kv_layout": "packed"}}, "not compared with silicon"),
    ],
)
def test_a_summary_says_how_far_its_run_is_validated(source, start):
    plain = {"hardware": "ascend-910b2", "kernel": {"type": "add", "length": 64}, "simulation": {"numerics": False}}
    assert npusim.simulate(plain | source).summary["validation"].startswith(start)


@pytest.mark.slow
@pytest.mark.parametrize("row", ["ascendc_datacopy-01", "ascendc_matmul_steps-04"])
def test_an_extrapolated_time_is_close_to_that_of_the_whole_run(row):
    [short], [whole] = (validate(published([row]), exact)["points"] for exact in (False, True))
    assert short["extrapolated"] and not whole["extrapolated"]
    assert short["predicted_us"] == pytest.approx(whole["predicted_us"], rel=0.02)
