import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import ROOT, command, config

import npusim
from npusim.explore import journal, overrides
from npusim.explore.sweep import Sweep
from npusim.explore.sweep_plot import plot
from npusim.explore.sweep_rows import Row
from npusim.explore.workers import Outcome
from npusim.targets import FAMILIES

DECODE = {"type": "flash_attention", "q_len": 1, "kv_len": 128, "heads": 4}


@pytest.fixture
def moody(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests" / "moody_kernel.py", "moody.py")
    Path("moody.yaml").write_text(json.dumps(config({"type": "moody.py:Moody", "folder": str(tmp_path)})))
    return "moody.yaml"


def table(folder="out"):
    with Path(folder, "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def launches():
    return [line.split() for line in Path("launches").read_text().splitlines()] if Path("launches").exists() else []


def until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


@contextmanager
def started(*arguments):
    line = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_rows_are_the_cross_product_and_equal_single_runs(tmp_path):
    (source := tmp_path / "fa.json").write_text(json.dumps(config(DECODE)))
    (points := tmp_path / "trace.jsonl").write_text('{"kernel": {"kv_len": [300, 20]}}\n{"kernel.kv_len": -1}\n')
    flags = "--points", points, "--vary", "hardware=ascend-910b2,ascend-910b3", "--set", "hardware.cube_cores=2"
    done = command("sweep", source, *flags, "--out", tmp_path / "out", "--jobs", 1)
    rows = table(tmp_path / "out")
    assert done.status == 0 and "4 points: 2 ok, 2 invalid" in done.out
    assert list(rows[0])[:4] == ["kernel.kv_len", "hardware", "status", "time_us"]
    for row in rows[:2]:
        alone = npusim.simulate(config(DECODE | {"kv_len": [300, 20]}, {"base": row["hardware"], "cube_cores": 2}))
        assert (row["kernel.kv_len"], float(row["time_us"]), row["numerics_passed"]) == ("[300, 20]", alone.time_us, "")
    assert (rows[2]["time_us"], rows[2]["reason"]) == ("", f"{points}:2: kernel.kv_len = -1: must be at least 0")
    assert (tmp_path / "out" / "results.png").read_bytes().startswith(b"\x89PNG")


def test_the_ratio_columns_are_those_of_the_chips_and_a_warning_is_shown_once(moody):
    class Workers:
        def run(self, configs):
            return ((name, Outcome("crashed", "", {})) for name in configs)

    def ratio_columns(chips):
        Sweep(config(DECODE), overrides.combined([f"hardware={chips}"], None)).run(Path("out"), Workers(), max)
        headings = list(table()[0])
        return headings[headings.index("tile_instructions") + 1 : headings.index("hbm_read_bytes")]

    ascend, gpu = list(FAMILIES["ascend-a2"].ratios), list(FAMILIES["hopper"].ratios)
    assert [ratio_columns(chips) for chips in ("910b2", "h100-sxm", "h100-sxm,910b2")] == [ascend, gpu, ascend + gpu]
    with Path("moody.py").open("a") as file:
        file.write("\n    def warnings(self):\n        return ['In doubt.', f'Over 1: {self.cycles > 1}.']\n")
    for _ in ("run", "resumed"):
        done = command("sweep", moody, "--vary", "kernel.cycles=1,2,3", "--out", "out", "--jobs", 1)
        assert done.err.endswith("warning: In doubt.\nwarning: Over 1: False.\nwarning: Over 1: True.\n")


@pytest.mark.slow
def test_values_are_computed_when_asked_for(tmp_path):
    (source := tmp_path / "fa.json").write_text(json.dumps(config(DECODE)))
    command("sweep", source, "--vary", "simulation.numerics=false,true", "--out", tmp_path, "--jobs", 1)
    assert [row["numerics_passed"] for row in table(tmp_path)] == ["", "true"]


def test_a_bad_point_is_a_row_with_its_reason(moody):
    moods = "kernel.mood=dies,exits,hangs,raises,[1],fine"
    done = command("sweep", moody, "--vary", moods, "--out", "out", "--jobs", 1)
    assert done.status == 0
    assert [(row["status"], row["reason"].split(":")[0], bool(row["time_us"])) for row in table()] == [
        ("crashed", "its worker died (signal 9, Killed)", False),
        ("crashed", "its worker died (exit status 0)", False),
        ("fault", "deadlock", False),
        ("fault", "exception", False),
        ("invalid", "kernel.mood = [1]", False),
        ("ok", "", True),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_resumes_and_leaves_no_worker(moody, stop):
    Path("p.jsonl").write_text(
        '{"kernel.cycles": 1}\n{"kernel.cycles": 2}\n{"kernel.mood": "slow"}\n{"kernel.cycles": 4}'
    )
    arguments = "sweep", moody, "--points", "p.jsonl", "--out", "out", "--jobs", 1
    with started("-m", "npusim", *arguments) as process:
        until(lambda: len(launches()) == 3 and Path("out/journal.jsonl").read_text().count('"point"') == 2)
        assert "another sweep is running" in command(*arguments).err
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # a terminal's Ctrl-C reaches the workers
        errors = process.communicate(timeout=30)[1]  # which ends only once the worker has let go of the pipe
    assert "Traceback" not in errors
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "Stopped after 2 of 4 points" in errors and len(table()) == 2
    with Path("out/journal.jsonl").open("a") as file:
        file.write('{"point": "cut sho')
    Path("go").touch()
    assert "4 points (2 from an earlier run): 4 ok" in command(*arguments).out
    assert "4 from an earlier run" in command(*arguments).out
    assert [cycles for cycles, *_ in launches()] == ["1", "2", "100", "100", "4"]


@pytest.mark.slow
def test_a_kernel_that_prints_and_a_file_named_like_a_module_do_no_harm(moody, capfd):
    Path("selectors.py").write_text("raise RuntimeError")
    assert "2 points: 2 ok" in command("sweep", moody, "--vary", "kernel.cycles=1,2", "--out", "out").out
    out, err = capfd.readouterr()
    assert out == "" and "a kernel may print" in err
    assert sorted(os.listdir("out")) == ["journal.jsonl", "results.csv", "results.png"]


@pytest.mark.slow
def test_an_old_folder_gives_only_points_that_still_hold(moody):
    def times(*more):
        command("sweep", moody, "--vary", "kernel.cycles=1000,2000", "--out", "out", "--jobs", 1, *more)
        return [row["time_us"] for row in table()]

    first = times()
    assert times("--set", "hardware.clock_mhz=900") != first and len(launches()) == 4
    assert times() == first and len(launches()) == 4
    Path("moody.py").write_text(Path("moody.py").read_text().replace("cycles=self.cycles", "cycles=2 * self.cycles"))
    assert times()[0] == first[1]


@pytest.mark.parametrize("name", ["results.csv", "results.png", "journal.jsonl"])
def test_a_foreign_file_is_left_alone(moody, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    done = command("sweep", moody, "--vary", "kernel.cycles=1", "--out", "out")
    assert done.status == 2 and f"has a {name} that no sweep wrote" in done.err
    assert os.listdir("out") == [name] and Path("out", name).read_text() == "mine"


def test_an_edited_table_is_left_alone(tmp_path):
    with journal.opened(tmp_path) as kept:
        kept.write("results.csv", b"ours")
    (tmp_path / "results.csv").write_text("ours, with notes")
    with pytest.raises(npusim.ConfigError, match="changed since"), journal.opened(tmp_path):
        pass


def test_a_journal_of_format_1_is_read_and_a_later_one_refused(tmp_path):
    entry = '{"point": "ab", "status": "ok", "reason": "", "figures": {"time_us": 2.5}}\n'
    (tmp_path / "journal.jsonl").write_text('{"npusim_sweep_format": 1}\n' + entry)
    with journal.opened(tmp_path) as kept:
        assert kept.outcomes == {"ab": ("ok", "", {"time_us": 2.5})}
    (tmp_path / "journal.jsonl").write_text('{"npusim_sweep_format": 2}\n')
    with pytest.raises(npusim.ConfigError, match="reads format 1"), journal.opened(tmp_path):
        pass


def test_users_text_stays_text(moody):
    labels = ["=1+1", "@x", "-2+3", "\t=a", "$\\frac{$", "\x1b[2J[bold]", 'a,"b"\nc', "注意"]
    Path("p.jsonl").write_text("\n".join(json.dumps({"kernel.label": label}) for label in labels))
    done = command("sweep", moody, "--points", "p.jsonl", "--out", "out", "--jobs", 1)
    assert done.status == 0 and "\x1b" not in done.out and r"\x1b[2J[bold]" in done.out
    cells = ["'=1+1", "'@x", "'-2+3", r"\t=a", "$\\frac{$", r"\x1b[2J[bold]", r'a,"b"\nc', "注意"]
    assert [row["kernel.label"] for row in table()] == cells


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "nothing to vary"),
        (["--vary", "kernel.cycles"], "must have the form key=a,b,c"),
        (["--vary", "kernel.cycles=1", "--vary", "kernel.cycles=2"], "is varied twice"),
        (["--vary", "kernel.cycels=1,2"], "did you mean 'cycles'"),
        (["--vary", "kernel.cycles=1", "--set", "hardware.ub=1"], "--set: hardware.ub"),
        ([f"--vary=kernel.k{i}=0,1,2,3,4,5,6,7,8,9" for i in range(9)], "1,000,000,000 points"),
        (["--points", "absent.jsonl"], "absent.jsonl: cannot be read"),
        (["--vary", "kernel.cycles=1", "--dask", " "], "must be a scheduler's address"),
        (["--vary", "kernel.cycles=1", "--dask", " ", "--jobs", 2], "cannot be used with --dask"),
    ],
)
def test_bad_input_writes_nothing(moody, flags, message):
    done = command("sweep", moody, "--out", "out", *flags)
    assert done.status == 2 and message in done.err and not Path("out").exists()


@pytest.mark.parametrize(
    "raw",
    [
        '{"kernel.m": 1}\r\n\r\n# next\r\n{"kernel": {"m": 2}}\r\n'.encode("utf-16"),
        b'\xef\xbb\xbf[\n  {"kernel.m": 1},\n  {"kernel.m": 2}\n]',
        b'{\n "kernel.m": 1\n},\r{"kernel.m": 2}',
    ],
)
def test_points_as_people_save_them(tmp_path, raw):
    (file := tmp_path / "p.jsonl").write_bytes(raw)
    assert [point.written for point in overrides.combined([], file)] == [{"kernel.m": 1}, {"kernel.m": 2}]


@pytest.mark.parametrize(
    ("line", "message"),
    [("{kernel.m: 2}", "not valid JSON"), ("7", "must be an object"), ('{"a.b": 1, "a": {"b": 2}}', "duplicate key")],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (file := tmp_path / "p.jsonl").write_text('{"kernel.m": 1}\n\n' + line)
    with pytest.raises(npusim.ConfigError, match=f"p.jsonl:3: .*{message}"):
        overrides.combined([], file)


def test_paths_count_from_the_points_file(tmp_path):
    (file := tmp_path / "p.jsonl").write_text('{"hardware": "chip.yaml", "inputs.files.q": "q.npy"}')
    [point] = overrides.combined([], file)
    assert point.anchored == {"hardware": str(tmp_path / "chip.yaml"), "inputs.files.q": str(tmp_path / "q.npy")}


def test_the_plot_suits_the_points():
    def axes(*points):
        return plot([Row(point, Outcome("ok", "", {"time_us": 1 + i})) for i, point in enumerate(points)], "").axes[0]

    assert axes({"a": 4}, {"a": 2}).lines[0].get_xydata().tolist() == [[2, 2], [4, 1]]
    grid = axes(*({"a": a, "b": b} for a in "xy" for b in (1, 2, 3)))
    assert grid.images[0].get_array().tolist() == [[1, 2, 3], [4, 5, 6]] and grid.get_xlabel() == "b"
    assert axes({"a": [1, 2]}, {"a": [3]}).get_xlabel() == "row of the table"
