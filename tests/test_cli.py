"""The commands, as a user runs them."""

import json
import os
import select
import signal
import subprocess
import sys
import time

import pytest
from support import command

import npusim
from npusim.report.text import columns
from npusim.run import bundled

SMALL = ["fa_prefill", "--set", "kernel.q_len=130", "--set", "kernel.heads=2", "--set", "kernel.kv_heads=1"]
LONG = [
    "fa_prefill",
    "--timing-only",
    "--set=kernel.q_len=65536",
    "--set=kernel.kv_len=65536",
    "--set=simulation.trace=no",
]

FAULTY = """\
from npusim.lang import Kernel

class Faulty(Kernel):
    how: str

    def inputs(self, given):
        return {}

    def outputs(self, inputs):
        return {}

    def launch(self, launch):
        print("a kernel may print")
        ub = launch.buffer("UB", "tile", (1024, 64 if self.how == "overflow" else 8), "fp32")

        def program(core):
            core.exp(ub, ub)
            if self.how == "deadlock":
                core.wait_flag("MTE2_V", 3)
            core.exp(ub[:1025] if self.how == "out_of_bounds" else ub, ub)

        launch.start(vector=program, groups=1)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_prints_the_summary_and_writes_nothing():
    status, out, err = command("run", *SMALL)
    assert (status, err, os.listdir()) == (0, "", [])
    for wanted in (" us (", "TFLOPS", "of peak", "passed", "RMS error", "MTE1", "HBM", "of reads hit", "UB 192/192"):
        assert wanted in out


def test_json_is_the_summary_and_timing_only_keeps_the_time():
    full, quick = (json.loads(command("run", *SMALL, "--json", *more).out) for more in ([], ["--timing-only"]))
    assert (full["format"], full["status"], full["estimated"], full["numerics"]["passed"]) == (1, "ok", False, True)
    assert full["time_us"] == full["cycles"] / 1800
    assert (quick["cycles"], quick["numerics"]) == (full["cycles"], None)


@pytest.mark.parametrize(("how", "line"), [("deadlock", 19), ("overflow", 14), ("out_of_bounds", 20)])
def test_a_faulty_kernel_exits_with_1_and_no_time(how, line, tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    (tmp_path / "a.yaml").write_text(f"hardware: 910b2\nkernel: {{type: 'faulty.py:Faulty', how: {how}}}")
    status, out, _ = command("run", "a.yaml")
    assert status == 1
    assert "did not finish" in out
    assert f"faulty.py:{line}" in out
    status, out, _ = command("run", "a.yaml", "--json", "--out", "run")
    summary = json.loads(out)
    assert (status, summary["status"], summary["time_us"], summary["cycles"]) == (1, "fault", None, None)
    assert [finding["kind"] for finding in summary["findings"]] == [how]
    assert npusim.load("run").summary == summary


def test_list_and_init(tmp_path):
    listed = command("list").out
    assert all(name in listed for name in [*bundled.configs(), *bundled.chips(), "flash_attention"])
    assert command("init", "fa_decode").status == 0
    assert (tmp_path / "fa_decode.yaml").read_text().startswith("# FlashAttention")
    (tmp_path / "fa_decode.yaml").write_text("mine")
    assert command("init", "fa_decode").status == 2
    assert (tmp_path / "fa_decode.yaml").read_text() == "mine"
    assert "did you mean 'fa_decode'" in command("init", "fa_decod").err
    assert command("init", "Ascend910B3", "-o", "chip.yaml").status == 0
    assert command("run", *SMALL, "--timing-only", "--set", "hardware=chip.yaml").status == 0


def test_users_text_stays_text():
    name = r'hardware.name="[red]$\\bad{$ \e[2J"'
    status, out, _ = command("run", *SMALL, "--timing-only", "--set", name, "--out", "run")
    assert status == 0
    assert r"[red]$\bad{$ \x1b[2J" in out


def test_columns_stay_on_one_line_and_keep_text_as_it_is(monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    long = "word " * 100 + "end"
    table = columns("<><", ["[bold]a", "1", long], ["昇腾", "1000", ":smile:\n\x1b"])
    assert table.splitlines() == [f"[bold]a     1  {long}", r"昇腾     1000  :smile:\n\x1b"]


def test_a_small_run_imports_nothing_heavy():
    script = (
        "import sys, npusim.cli; npusim.simulate({'hardware': '910b2', 'simulation': {'numerics': False}, 'kernel': "
    )
    script += "{'type': 'flash_attention', 'q_len': 1, 'kv_len': 1, 'heads': 1}}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "simpy" in modules
    heavy = {"matplotlib", "ml_dtypes", "scipy", "safetensors", "charset_normalizer", "filelock", "pebble"}
    assert not heavy & set(modules)


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_ends_cleanly():
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    child = subprocess.Popen(
        [sys.executable, "-m", "npusim", "run", *LONG, "--out", "run"],
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    shown, deadline = b"", time.monotonic() + 60
    try:
        while b"simulating" not in shown and time.monotonic() < deadline:
            shown += os.read(screen, 4096) if select.select([screen], [], [], 1)[0] else b""
        child.send_signal(signal.SIGINT)
        while child.poll() is None or select.select([screen], [], [], 0)[0]:
            assert time.monotonic() < deadline
            shown += os.read(screen, 4096) if select.select([screen], [], [], 0.1)[0] else b""
    finally:
        child.kill()
        os.close(screen)
        os.close(terminal)
    assert child.wait() == 130
    assert b"left" in shown
    assert b"Traceback" not in shown
    assert os.listdir() == []


def test_an_ascii_terminal_and_a_closed_pipe():
    run = [sys.executable, "-m", "npusim", "run", *SMALL, "--timing-only", "--set", "hardware.name=\u82af"]
    plain = subprocess.run(run, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (plain.returncode, plain.stderr) == (0, "")
    assert "on \\u82af" in plain.stdout
    reader, writer = os.pipe()
    os.close(reader)
    closed = subprocess.run(run, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    "arguments",
    [["--version"], pytest.param(["run", *SMALL, "--timing-only"], marks=pytest.mark.slow)],
    ids=["print", "rich"],
)
def test_standard_output_on_a_full_disk(arguments):
    with open("/dev/full", "w") as full:
        done = subprocess.run([sys.executable, "-m", "npusim", *arguments], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"error: the output cannot be written: No space left on device\n")


@pytest.mark.slow
def test_a_run_that_is_terminated_while_it_saves_leaves_nothing():
    script = "import os, npusim.cli, npusim.report.perfetto as perfetto; "
    script += "perfetto.write_perfetto = lambda trace, path: os.kill(os.getpid(), 15); npusim.cli.start()"
    done = subprocess.run([sys.executable, "-c", script, "run", *SMALL, "--out", "run"], capture_output=True)
    assert (done.returncode, os.listdir()) == (-signal.SIGTERM, [])
    assert b"Traceback" not in done.stderr
