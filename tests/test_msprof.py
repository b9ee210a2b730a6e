"""op_summary.csv and PipeUtilization.csv."""

import csv
import json

import pytest
from support import config, fault_of, sketch

import npusim
from npusim.report.msprof import write_op_summary

CHIP = {
    "cube_cores": 4,
    "clock_mhz": 1000,
    "launch_us": 1,
    "cube_launch_ratio": 1,
    "dispatch_us": 0,
    "mixed_launch_us": 0,
}
ATTENTION = {"type": "flash_attention", "q_len": 300, "kv_len": 600, "heads": 1, "schedule": {"style": "pto"}}
FILES = ("op_summary.csv", "PipeUtilization.csv")


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def run(kernel):
    return npusim.simulate(config(kernel, CHIP, numerics=False, trace=False))


def profile(result, folder):
    result.save(folder)
    [launch], cores = (rows(folder / name) for name in FILES)
    return launch, cores


def scalar_work(core):
    core.scalar_work(cycles=1000 + 2000 * core.index)


@pytest.fixture(scope="module")
def attention():
    return run(ATTENTION)


def test_figures_that_can_be_worked_out_by_hand(tmp_path):
    launch, cores = profile(run(sketch(lambda launch: launch.start(cube=scalar_work, groups=2))), tmp_path)
    expected = {
        "Task Duration(us)": 1 + 3,
        "Block Dim": 2,
        "Mix Block Dim": 0,
        "aic_total_cycles": 1000 + 3000,
        "aicore_time(us)": 2,
        "aic_scalar_time(us)": 2,
        "aic_scalar_ratio": 1,
        "aic_mac_ratio": 0,
        "aiv_time(us)": 0,
        "cube_utilization(%)": 100 * 4000 / (4 * 4000),
    }
    assert {name: float(launch[name]) for name in expected} == expected
    assert launch["Task Type"] == "AI_CORE"
    assert [(core["aic_total_cycles"], float(core["aic_time(us)"])) for core in cores] == [("1000", 1), ("3000", 3)]


def test_without_cube_cores_each_vector_core_is_a_block(tmp_path):
    launch, cores = profile(run(sketch(lambda launch: launch.start(vector=scalar_work, groups=2))), tmp_path)
    assert [launch[name] for name in ("Task Type", "Block Dim", "Mix Block Dim")] == ["AI_VECTOR_CORE", "4", "0"]
    assert [core["block_id"] for core in cores] == ["0", "1", "2", "3"]
    assert [core["aiv_total_cycles"] for core in cores] == ["1000", "1000", "3000", "3000"]


def test_the_timing_columns_are_in_the_profilers_order(attention, tmp_path):
    def pipes(prefix, *names):
        return [f"{prefix}_{name}_{what}" for name in names for what in ("time(us)", "ratio")]

    launch, _ = profile(attention, tmp_path)
    assert list(launch)[3:] == [
        *("Task Start Time(us)", "Task Duration(us)", "Task Wait Time(us)", "Block Dim", "Mix Block Dim"),
        *("aicore_time(us)", "aic_total_cycles", *pipes("aic", "mac", "scalar", "mte1", "mte2", "fixpipe")),
        *("aic_icache_miss_rate", "aiv_time(us)", "aiv_total_cycles", *pipes("aiv", "vec", "scalar", "mte2", "mte3")),
        *("aiv_icache_miss_rate", "cube_utilization(%)"),
    ]
    unknown = ["Task Start Time(us)", "Task Wait Time(us)", "aic_icache_miss_rate", "aiv_icache_miss_rate"]
    assert [name for name, value in launch.items() if value == "N/A"] == unknown


def test_the_cores_add_up_to_the_launch(attention, tmp_path):
    launch, cores = profile(attention, tmp_path)
    names = [(str(block), sub_block) for block in range(3) for sub_block in ("cube0", "vector0", "vector1")]
    assert [(core["block_id"], core["sub_block_id"]) for core in cores] == names
    assert [launch[name] for name in ("Task Type", "Block Dim", "Mix Block Dim")] == ["MIX_AIC", "3", "6"]
    assert cores[0]["aiv_vec_ratio"] == cores[1]["aic_cube_ratio"] == "N/A"
    assert float(cores[0]["aic_mte3_ratio"]) == 0
    for ratio in attention.summary["ratios"]:
        time, total = ratio.replace("ratio", "time(us)"), f"{ratio[:3]}_total_cycles"
        own = [core for core in cores if core[total] != "N/A"]
        busy_us = [float(core[time.replace("mac", "cube")]) for core in own]
        assert sum(int(core[total]) for core in own) == int(launch[total])
        assert sum(busy_us) / len(own) == pytest.approx(float(launch[time]), abs=1e-3)
        assert sum(busy_us) * 1000 / int(launch[total]) == pytest.approx(float(launch[ratio]), abs=1e-3)
        assert busy_us[0] * 1000 / int(own[0][total]) == pytest.approx(
            float(own[0][ratio.replace("mac", "cube")]), abs=1e-5
        )


def test_a_loaded_run_saves_the_same_files(attention, tmp_path):
    attention.save(tmp_path / "a")
    npusim.load(tmp_path / "a").save(tmp_path / "b")
    for name in FILES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_tracing_changes_no_figure(attention):
    assert npusim.simulate(config(ATTENTION, CHIP, numerics=False)).summary["cores"] == attention.summary["cores"]


def test_a_summary_without_cores_still_saves(attention, tmp_path):
    attention.save(tmp_path / "a")
    summary = {key: value for key, value in attention.summary.items() if key != "cores"}
    (tmp_path / "a" / "summary.json").write_text(json.dumps(summary))
    npusim.load(tmp_path / "a").save(tmp_path / "b")
    assert not list((tmp_path / "b").glob("*.csv"))


def test_a_run_that_did_not_finish_leaves_no_profile(attention, tmp_path):
    attention.save(tmp_path)
    stuck = sketch(lambda launch: launch.start(cube=lambda core: core.cross_wait(0)))
    fault_of(config(stuck, trace=False)).result.save(tmp_path)
    assert not list(tmp_path.glob("*.csv"))


def test_a_real_profile_is_never_overwritten(attention, tmp_path):
    (tmp_path / "op_summary.csv").write_text("measured")
    with pytest.raises(npusim.ConfigError, match=r"has op_summary\.csv, which no run of npusim wrote"):
        attention.save(tmp_path)
    assert (tmp_path / "op_summary.csv").read_text() == "measured"


@pytest.mark.parametrize(
    ("name", "cell"),
    [(f"{sign}1+1.py:K", f"'{sign}1+1.py:K") for sign in ("=", "+", "-", "@", " =")]
    + [('a,"b"\n\t=é.py:K', r'a,"b"\n\t=é.py:K')],
)
def test_a_kernels_name_stays_text(attention, tmp_path, name, cell):
    summary = attention.summary | {"config": attention.summary["config"] | {"kernel": {"type": f"/kernels/{name}"}}}
    write_op_summary(summary, tmp_path / "launch.csv")
    [launch] = rows(tmp_path / "launch.csv")
    assert (launch["Op Name"], launch["OP Type"]) == (cell, "K")
