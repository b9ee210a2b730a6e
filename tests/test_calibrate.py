import json
import sys
from unittest import mock

import pytest
from support import command

import npusim
from npusim.explore.calibration import held_out_shifts
from npusim.explore.measurements import read_measurements
from npusim.explore.points import Point
from npusim.explore.prediction import Predictor, constant
from npusim.run import bundled
from npusim.run.chips import changes, preset, resolve_chip
from npusim.run.document import read_document
from npusim.targets.ascend_a2.target import AscendA2

ADD = {"type": "add", "length": 2**19, "schedule": {"cores": 40}}


@pytest.fixture
def folder(tmp_path):
    chip = {"base": "ascend-910b3", "clock_mhz": 1700}
    (tmp_path / "sum.yaml").write_text(json.dumps({"hardware": chip, "kernel": ADD}))
    return tmp_path


def on_slow_chip(length):
    chip = {"base": "ascend-910b3", "clock_mhz": 1700, "hbm_gb_per_s": 900}
    return npusim.simulate({"hardware": chip, "kernel": ADD | {"length": length}, "simulation": {"numerics": False}})


def test_the_fitted_constants_are_few_marked_and_within_their_ranges():
    def graded_fitted(data, prefix=""):
        for key, value in data.items():
            if isinstance(value, dict):
                yield from [prefix + key] if value.get("grade") == "fitted" else graded_fitted(value, f"{key}.")

    paths = [path for name, path in bundled.chips().items() if name.startswith("ascend-910")]
    fitted = [key for path in paths for key in graded_fitted(read_document(path, "").data)]
    assert len(fitted) <= 22
    assert set(fitted) == {*AscendA2.fitted_ranges, "links.round_trip_us", "l2_partitions"}
    for key, (low, high) in AscendA2.fitted_ranges.items():
        assert low <= constant(preset("ascend-910b2"), key) <= high, key


def test_a_group_that_is_left_out_gets_the_constant_of_the_others():
    def point(name, launch_us):
        run = {"kernel": ADD | {"length": 64}, "simulation": {"numerics": False}}
        time_us = npusim.simulate(run | {"hardware": {"base": "ascend-910b2", "launch_us": launch_us}}).time_us
        return Point(name, time_us, {}, [(1, npusim.Config(**run, hardware=chip))])

    chip = resolve_chip({"base": "ascend-910b2", "launch_us": 10})
    low, high = point("low", 9.7), point("high", 10.3)
    shifts = held_out_shifts(chip, {"low": [low], "high": [high]}, {"launch_us": (0, 20)})
    middle_us = (low.time_us + high.time_us) / 2
    assert shifts == pytest.approx({"low": high.time_us / middle_us, "high": low.time_us / middle_us}, abs=0.002)


def test_a_chip_with_a_value_of_its_own_keeps_it_in_a_fit():
    runs = [(1, npusim.Config(hardware="ascend-910b4", kernel=ADD))]
    trial = Predictor({"hbm_gb_per_s": 100}, preset("ascend-910b2"))
    assert trial(runs).time_us == Predictor()(runs).time_us < Predictor({"hbm_gb_per_s": 100})(runs).time_us


@pytest.mark.slow
def test_a_slower_hbm_is_found_from_times(folder):
    rows = [f"sum.yaml,{length},{on_slow_chip(length).time_us}" for length in (2**17, 2**21)]
    (folder / "times.csv").write_text("\n".join(["config,kernel.length,time_us,remark", *rows]))
    outcome = command("calibrate", folder / "times.csv", "-o", folder / "mine.yaml")
    assert outcome.status == 0 and "Columns not used: remark" in outcome.out
    chip = resolve_chip(str(folder / "mine.yaml"))
    assert (chip.name, chip.base, chip.clock_mhz) == ("mine", "ascend-910b3", 1700)
    assert chip.hbm_gb_per_s == pytest.approx(900, rel=0.1)  # the other constants take a share
    assert "mixed_launch_us" not in changes(chip)  # an add never feels it
    unseen = {"hardware": chip, "kernel": ADD | {"length": 2**22}, "simulation": {"numerics": False}}
    assert npusim.simulate(unseen).time_us == pytest.approx(on_slow_chip(2**22).time_us, rel=0.05)


def test_an_op_summary_supplies_the_time_and_the_ratios(folder):
    result = on_slow_chip(ADD["length"])
    result.save(folder / "run")
    [point] = read_measurements(folder / "run" / "op_summary.csv", [str(folder / "sum.yaml")]).points
    assert point.time_us == pytest.approx(result.time_us, abs=1e-3)
    assert point.ratios["aiv_mte2_ratio"] == pytest.approx(result.summary["ratios"]["aiv_mte2_ratio"], abs=1e-3)
    assert "aiv_scalar_ratio" not in point.ratios


PROFILE = "Op Name,Task Duration(us),aiv_vec_ratio\nadd,90\t,N/A\nother,5,0.1\nadd,10,0.2\nadd,11,0.3\n"


def test_launches_of_one_operator_count_once_with_their_median(folder):
    (folder / "op.csv").write_text(PROFILE)
    [point] = read_measurements(folder / "op.csv", [f"add={folder / 'sum.yaml'}"]).points
    assert (point.time_us, point.ratios) == (11, {"aiv_vec_ratio": 0.25})


@pytest.mark.parametrize(
    "content",
    [
        b"config,time_us,aiv_vec_ratio\nsum.yaml,1234.5,0.25\n",
        "\ufeffsep=;\r\nMy runs\r\n\r\nConfig;Time (µs);aiv_vec_ratio;\r\nsum.yaml;1.234,5;0,25;\r\n;;;\r\n".encode(),
        'time_us\tconfig\taiv_vec_ratio\n"1,234.5"\t sum.yaml \t25%\n'.encode("utf-16"),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(folder, content):
    (folder / "times.csv").write_bytes(content)
    [point] = read_measurements(folder / "times.csv").points
    assert (point.time_us, point.ratios) == (1234.5, {"aiv_vec_ratio": 0.25})


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("config,time\nsum.yaml,3", [], "has no header with a column time_us"),
        ("config,time_us\n", [], "has no rows below its header"),
        ("config,time_us,time_us\n", [], "times.csv:1: 'time_us': two columns have this name"),
        ("config,time_us\nsum.yaml,fast", [], "times.csv:2: time_us = 'fast': must be a number"),
        ("config,time_us\nsum.yaml,-1", [], "times.csv:2: time_us = '-1': must be a time in microseconds, above 0"),
        ("config;time_us\nsum.yaml;1,234", [], "time_us = '1,234': could have decimals or thousands"),
        ("config,time_us\nsum.yaml,12,5", [], "times.csv:2: has 3 cells and the header 2"),
        ("config,time_us,aic_mac_ratio\nsum.yaml,3,45", [], "aic_mac_ratio = '45': must be 0 to 1"),
        ("config,time_us\n,3", [], "times.csv:2: config: is required"),
        ("config,time_us\nsun.yaml,3", [], "no such file or bundled config"),
        ("config,time_us,kernel.lenth\nsum.yaml,3,4", [], "times.csv:2: kernel.lenth = 4: unknown key"),
        ("config,time_us,kernel.schedule.cores\nsum.yaml,3,99", [], "times.csv:2: kernel.schedule.cores = 99: must"),
        ("config,time_us\nsum.yaml,3\nadd,4", [], "times.csv:3: its chip differs from that of"),
        (PROFILE, [], "has no column config"),
        (PROFILE, ["--config", "add"], "must have the form OP=FILE, with an Op Name of"),
        (PROFILE, ["--config", "ad=add"], "no such Op Name or OP Type; did you mean 'add'?"),
        ("Task Duration(us),Input Shapes\n3,8\n4,16", ["--config", "add"], "has 2 input shapes; choose one with"),
    ],
)
def test_bad_measurements_are_refused(folder, text, options, message):
    (folder / "times.csv").write_text(text)
    outcome = command("calibrate", folder / "times.csv", "-o", folder / "mine.yaml", *options)
    assert outcome.status == 2 and message in outcome.err
    assert not (folder / "mine.yaml").exists()


def test_without_scipy_the_extra_is_named(folder):
    (folder / "times.csv").write_text("config,time_us\nsum.yaml,3")
    with mock.patch.dict(sys.modules, {"scipy.optimize": None}):
        outcome = command("calibrate", folder / "times.csv", "-o", folder / "mine.yaml")
    assert outcome.status == 2 and "pip install scipy" in outcome.err
