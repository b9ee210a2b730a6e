"""The profiler's files, as `compare` and `calibrate` read them."""

import csv
import json
from pathlib import Path
from statistics import median

import pytest
from support import ROOT, command, config

import npusim
from npusim.explore.comparison import read_profile
from npusim.explore.measurements import read_measurements

REAL = ROOT.parent / "shared" / "real" / "profiles"
BASIC_INFO = "Op Name,Op Type,Task Duration(us),Block Dim,Current Freq,\nsum,vector,{},2,1800,\n"
PIPES = """\
block_id,sub_block_id,aic_time(us),aic_cube_ratio,aiv_time(us),aiv_vec_ratio,
0,cube0,8.0,0.125,NA,NA,
0,vector0,NA,NA,3.0,0.5,
0,vector1,NA,NA,1.0,0.25,
"""
RATIOS = {"aic_mac_ratio": 0.125, "aiv_vec_ratio": 0.4375}
SHAPES = '''\
Op Name,OP Type,Task Duration(us),Task Wait Time(us),Input Shapes
sum,Add,10.5,0,"""8,64;8,64"""
sum,Add,20.5,0,"""32,64;8,64"""
sum,Add,21.5,0,"""32,64;8,64"""
'''


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding=encoding)


def read(name, operator=None, shape=None):
    side = read_profile(Path(name), operator, shape)
    return side["time_us"], side["ratios"], side["warnings"]


@pytest.mark.parametrize(
    "header",
    [
        "Op Name,OP Type,Task Duration(us),Block Dim,aic_mac_ratio,aiv_vec_ratio",
        "Name,Type,Duration(us),Block Num,aic_mac_ratio,aiv_vec_ratio",
        "Op Name,Op Type,Task Duration(us),Block Dim,mac_ratio,vec_ratio",
    ],
)
def test_each_tools_column_names(header):
    write("PROF/output/op_summary_2025.csv", f"{header}\n加法,Add,12.5,8,0.125,0.4375\nother,Mul,N/A,8,0,0\n", "gbk")
    for source in ("PROF", "PROF/output/op_summary_2025.csv"):
        assert read(source, "加法") == read(source, "Add") == (12.5, RATIOS, [])
        _, [point], notes = read_measurements(Path(source), ["Add=add"])
        assert (point.time_us, point.ratios, notes) == (12.5, RATIOS, [])


def test_what_is_assumed_or_ignored_is_said():
    write("a.csv", "Name,Duration(ms),mac_ratio,mte2_ratio,aic_mac_ration\nsum,0.5,0,0.75,1\nsum,2.5,0,0.75,1\n,3,,,\n")
    time_us, ratios, (total, spread, core, ignored) = read("a.csv")
    assert (time_us, ratios) == (1500, {"aic_mac_ratio": 0, "aiv_mte2_ratio": 0.75})
    assert "from 500.00 to 2,500.00 us" in spread and "which kind of core has its mte2_ratio" in core
    assert "not used: aic_mac_ration" in ignored and "name no operator, and are left out: a.csv:4" in total
    write("b.csv", "config,length,Task Duration(us)\nadd,128,10.1\n")
    assert read_measurements(Path("b.csv")).notes[0].startswith("Columns not used: length.")


def test_a_folder_of_msprof_op():
    for launch, time_us in enumerate((9.5, 10.5, 14)):
        write(f"OPPROF/sum/{launch}/OpBasicInfo_20250{launch}.csv", BASIC_INFO.format(time_us))
        write(f"OPPROF/sum/{launch}/PipeUtilization_20251{launch}.csv", PIPES)
    assert read("OPPROF") == read("OPPROF/sum/1") == (10.5, RATIOS, [])
    assert {read(file)[0] for file in Path("OPPROF/sum/0").iterdir()} == {9.5}
    assert read_measurements(Path("OPPROF"), ["add"]).points[0].time_us == 10.5
    assert "A is the median of 3 launches" in command("compare", "OPPROF", "OPPROF/sum/0").out


def test_the_pipe_utilization_that_a_run_writes_gives_its_ratios_and_no_time():
    kernel = {"type": "flash_attention", "heads": 3, "q_len": 1, "kv_len": [600, 40]}
    result = npusim.simulate(config(kernel, {"cube_cores": 2}, numerics=False, trace=False))
    result.save("run")
    compared = json.loads(command("compare", "run", "run/PipeUtilization.csv", "--json").out)
    assert compared["time_us"] == [result.time_us, None]
    assert [b for _, b in compared["ratios"].values()] == pytest.approx(
        list(result.summary["ratios"].values()), abs=1e-3
    )
    assert "B has pipe ratios only" in command("compare", "run", "run/PipeUtilization.csv").out
    with pytest.raises(npusim.ConfigError, match="has pipe ratios but no time"):
        read_measurements(Path("run/PipeUtilization.csv"), ["add"])


@pytest.mark.parametrize(("shape", "time_us"), [("8,64;8,64", 10.5), ('"32, 64; 8, 64"', 21), ("32x64", 21)])
def test_a_shape_is_chosen(shape, time_us):
    write("a.csv", SHAPES)
    assert json.loads(command("compare", "a.csv", "a.csv", "--shape", shape, "--json").out)["time_us"][0] == time_us
    assert [point.time_us for point in read_measurements(Path("a.csv"), ["add"], [shape]).points] == [time_us]


@pytest.mark.parametrize("shape", [[], ["--shape", "8,64"], ["--shape", "2,64"]])
def test_the_shapes_are_listed_until_one_is_chosen(shape):
    write("a.csv", SHAPES)
    for arguments in (["compare", "a.csv", "add"], ["calibrate", "a.csv", "--config", "add", "-o", "chip.yaml"]):
        status, _, err = command(*arguments, *shape)
        assert status == 2 and "--shape '32,64;8,64'  (2 launches)\n  --shape '8,64;8,64'  (1 launch)" in err


def test_a_short_row_is_named_and_never_read():
    write("a.csv", SHAPES + 'sum,Add,0.25,"""8,64;8,64"""\nlast,Mul,3\n')
    assert read("a.csv", "sum", "8,64;8,64") == (10.5, {}, ["a.csv:5 has 4 cells and the header 5, so it is left out."])
    with pytest.raises(npusim.ConfigError, match=r"a\.csv:6: has 3 cells and the header 5"):
        read("a.csv", "last")
    write("PipeUtilization.csv", PIPES.replace("3.0,", ""))
    with pytest.raises(npusim.ConfigError, match=r"PipeUtilization\.csv:3: has 6 cells and the header 7"):
        read("PipeUtilization.csv")


@pytest.mark.skipif(
    not REAL.is_dir(), reason="the real profiles are not ours to ship, and are not beside this checkout"
)
@pytest.mark.parametrize("name", ["level0_kernel_details", "level1_kernel_details", "op_summary_1"])
def test_real_profiles(name):
    path = REAL / f"msinsight_{name}.csv"
    times = {}
    for row in csv.DictReader(path.read_text().splitlines()):
        if None not in row.values():
            problem = row.get("Name") or row["Op Name"], row.get("Input Shapes")
            times.setdefault(problem, []).append(float(row.get("Duration(us)") or row["Task Duration(us)"]))
    for problem in list(times)[:: len(times) // 10]:
        time_us, _, warnings = read(path, *problem)
        assert time_us == median(times[problem]) and not any("not used" in each for each in warnings)
