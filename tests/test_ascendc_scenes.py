"""Ascend C that steers itself, polls, or goes wrong. The programs are in ascendc/scenes.cpp."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from ascendc_support import SOURCES, TIMING, needs_clang, text_at
from support import command, config, refusal

from npusim.api import run_config

pytestmark = needs_clang
SCALAR, COPY, UNCACHED, POINTER, NEVER_SET, NOT_CLEANED, NO_POLL = range(7)


def scene(*argv, auto_sync=False, **simulation):
    kernel = {"type": "ascendc", "sources": [SOURCES / "scenes.cpp"], "argv": argv, "auto_sync": auto_sync}
    return run_config(config(kernel, **simulation))


def outcome(result):
    return result.summary["program"]["stdout"], [finding.kind for finding in result.findings]


@pytest.mark.parametrize("how", [SCALAR, COPY, UNCACHED, POINTER])
def test_a_core_that_polls_gets_the_data_soon_after_it_is_written(how):
    early, late = scene("poll", how, 20), scene("poll", how, 120)
    assert outcome(early) == outcome(late) == ("42", [])
    assert late.cycles - early.cycles == pytest.approx(100 * 260, rel=0.1)  # an instruction has 250 repeats
    assert late.summary["tile_instructions"] < early.summary["tile_instructions"] + 110  # the reader sleeps


@pytest.mark.parametrize(("how", "kind"), [(NEVER_SET, "deadlock"), (NOT_CLEANED, "cache"), (NO_POLL, "race")])
def test_broken_polling_is_found(how, kind):
    [finding] = scene("poll", how, 20).findings
    assert finding.kind == kind
    assert how == NO_POLL or text_at(finding.locations[-1]).endswith("// polls")


@pytest.mark.slow
@pytest.mark.parametrize("in_software", [0, 1])
def test_after_a_barrier_a_pointer_reads_what_other_cores_wrote(in_software):
    assert outcome(scene("barrier", in_software)) == ("15", [])


def test_a_computed_value_steers_a_loop_with_or_without_values():
    full, bare = scene("steer", 1), scene("steer", 1, **TIMING)
    assert outcome(full) == outcome(bare) == ("15", [])
    assert full.cycles == bare.cycles


def test_a_scalar_read_needs_its_flag_unless_the_compiler_adds_it():
    race = scene("steer", 0).findings[0]
    assert text_at(race.locations[1]).endswith("// steers")
    assert "SetFlag<HardEvent::V_S>" in race.message and "auto_sync" in race.message
    assert outcome(scene("steer", 0, auto_sync=True)) == ("15", [])


def test_launches_follow_each_other_on_one_device():
    result = scene("increment", 3)
    first, second, third = result.summary["launches"]
    assert outcome(result) == outcome(scene("increment", 3, **TIMING)) == ("3", [])
    assert second["start_us"] == pytest.approx(first["time_us"])
    assert result.time_us == pytest.approx(third["start_us"] + third["time_us"])


@pytest.mark.parametrize(
    ("which", "mark", "kind", "severity", "words"),
    [
        (0, "cut", "truncation", "warning", "repeats is 257, but its field has 8 bits, so the chip takes 1"),
        (1, "divides", "division", "warning", "divided by zero"),
        (2, "null", "crash", "error", "null pointer"),
        (3, "beyond", "out_of_bounds", "error", "bytes 4080 to 5104 of gm, which has 4096"),
        (4, "nothing", "out_of_bounds", "error", "null pointer"),
        (5, "misaligned", "misaligned", "error", "32"),
        (6, "past UB", "out_of_bounds", "error", "UB"),
        (7, "never set", "deadlock", "error", "MTE2_V 3"),
        (8, "all in use", "deadlock", "error", "FreeTensor"),
        (9, "declared", "unsupported", "error", "Tanh"),
        (10, "aborts", "crash", "error", "SIGABRT"),
        (11, "left set", "flag", "error", "V_MTE2 0 is left set"),
        (12, "no buffer", "illegal", "error", "InitBuffer"),
        (13, "padding", "out_of_bounds", "warning", "pads"),
        (14, "remainder", "truncation", "warning", "the last 16 of its 48 bytes"),
        (15, "overruns", "out_of_bounds", "warning", "up to byte 68 of UB, but its tensor's buffer ends at 64"),
        (16, "asserts", "crash", "error", "fails: 1.5 is wrong"),
        (17, "no cube", "illegal", "warning", "it is for a cube core"),
        (18, "element", "out_of_bounds", "error", "at byte 4194304 of UB"),
        (19, "no mode", "rule", "error", "mode is 9"),
        (20, "saturates", "unsupported", "error", "hardware.saturate=true"),
        (21, "in place", "rule", "error", "what an earlier repeat wrote"),
    ],
)
def test_a_mistake_is_reported_at_its_line(which, mark, kind, severity, words):
    [finding] = scene("wrong", which, trace=False).findings
    assert (finding.kind, finding.severity) == (kind, severity)
    assert words in finding.message
    assert text_at(finding.locations[0]).endswith(f"// {mark}")


def test_a_crash_of_several_cores_keeps_its_line():
    [finding] = scene("wrong", 2, 3, trace=False).findings
    assert text_at(finding.locations[0]).endswith("// null")


def test_a_barrier_of_all_cores_needs_a_core_for_each_block():
    assert scene("wrong", 22, 48, trace=False).findings == []
    [finding] = scene("wrong", 22, 96, trace=False).findings
    assert (finding.kind, text_at(finding.locations[0]).endswith("// barrier")) == ("deadlock", True)


def test_each_launch_of_a_function_runs_its_own_kernel_on_the_cube():
    assert outcome(scene("through L1")) == ("9", [])


def test_a_constant_table_is_in_gm():
    assert outcome(scene("table")) == ("16", [])
    assert scene("table", **TIMING).cycles == scene("table").cycles


@pytest.mark.slow
def test_an_entry_reads_a_constant_table_too():
    words = {"output": "words", "shape": [256], "dtype": "int32", "partial": True}
    kernel = {"type": "ascendc", "sources": [SOURCES / "scenes.cpp"], "entry": "from_table", "blocks": 1}
    assert run_config(config(kernel | {"arguments": [words]})).outputs["words"][128] == 16


@pytest.mark.slow
def test_the_padding_of_a_sort_may_have_unwritten_indices():
    kernel = {"type": "ascendc", "sources": [SOURCES / "scenes.cpp"], "entry": "short_sort", "blocks": 1}
    result = run_config(config(kernel | {"arguments": [{"output": "order", "shape": [8], "dtype": "int32"}]}))
    assert (result.outputs["order"].tolist(), result.findings) == ([7, 6, 5, 4, 3, 2, 1, 0], [])


def test_a_flag_in_software_orders_two_cores():
    assert outcome(scene("handing over")) == ("42", [])


def test_a_kernel_prints_its_values():
    dumps = "DumpTensor 1: block 0, UB, 3 of fp16\n1.5 1.5 1.5\nDumpTensor 2: block 0, GM, 2 of int32\n-7 0\n"
    assert outcome(scene("printing")) == (f"{dumps}0.25 3.00 -7 0", [])


@pytest.mark.parametrize(
    ("name", "words"),
    [("no blocks", "with 0 blocks"), ("freed", "has been freed"), ("host overrun", "0 to 8192 of gm")],
)
def test_a_mistake_of_the_host_code_is_reported_at_its_line(name, words):
    [finding] = scene(name).findings
    assert words in finding.message
    assert f'"{name}"' in text_at(finding.locations[-1])


def test_the_status_of_main_decides_ours():
    assert command("run", SOURCES / "scenes.cpp", "--", "status", 0).status == 0
    failed = command("run", SOURCES / "scenes.cpp", "--", "status", 3)
    assert (failed.status, "main returns 3" in failed.out) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("int main() {\n  return missing;\n}", "bad.cpp:2:10: error: use of undeclared identifier 'missing'"),
        ("int elsewhere(float);\nint main() { return elsewhere(1); }", "undefined symbol: elsewhere(float)"),
        ("void kernel() {}", "entry: is required, because the sources have no main"),
        ('#include "pto/pto-inst.hpp"', "npusim does not simulate PTO's intrinsics"),
        ("int main() { AscendC::Cos(); }", "npusim's headers lack that part"),
    ],
)
def test_source_that_does_not_build_is_bad_input(code, words, tmp_path):
    (tmp_path / "bad.cpp").write_text(code)
    failed = command("run", tmp_path / "bad.cpp")
    assert (failed.status, words in failed.err) == (2, True), failed.err


@pytest.mark.slow
def test_several_files_run_as_windows_saves_them(tmp_path, monkeypatch):
    (folder := tmp_path / "算子 one").mkdir()
    monkeypatch.chdir(folder)
    main = '#include <cstdio>\nint other();\nint main(int, char** words) { printf("%d %s", other(), words[1]); }\n'
    Path("main.cpp").write_text(main, "utf-8-sig", newline="\r\n")
    Path("other.asc").write_text("// 功能\nint other() { return 7; }\n", "gbk", newline="\r\n")
    assert "7 word" in command("run", "main.cpp", "other.asc", "--", "word").out


@pytest.mark.slow
def test_two_files_each_keep_their_own_inline_function(tmp_path):
    inline = "struct Kernel {{ int Process() {{ return {}; }} }};\n"
    (tmp_path / "a.cpp").write_text(inline.format(2) + "int b();\nint main() { return Kernel().Process() * b(); }")
    (tmp_path / "b.cpp").write_text(inline.format(3) + "int b() { return Kernel().Process(); }")
    assert "main returns 6" in command("run", tmp_path / "a.cpp", tmp_path / "b.cpp").out


@pytest.mark.slow
def test_an_entry_that_does_not_fit_is_explained_without_generated_code(tmp_path):
    (tmp_path / "a.cpp").write_text("void add(GM_ADDR x) {}")
    message = command("run", tmp_path / "a.cpp", "--set", "kernel.entry=add", "--set", "kernel.blocks=1").err
    assert "requires single argument 'x'" in message and "`arguments`" in message and "launcher" not in message


def test_a_missing_compiler_is_named_with_its_command(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("NPUSIM_CLANG", raising=False)
    assert "apt-get install clang-16" in refusal(SOURCES / "scenes.cpp")
    assert run_config("add", ["simulation.numerics=false"]).time_us


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_endless_loop_ends_with_the_simulator(number, tmp_path):
    file = tmp_path / "pid"
    line = [sys.executable, "-m", "npusim", "run", SOURCES / "scenes.cpp", "--", "endless", file]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as simulator:
        try:
            wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
            assert is_running(int(file.read_text()))
            os.kill(simulator.pid, number)
            assert b"Traceback" not in simulator.communicate(timeout=60)[1]
        finally:
            simulator.kill()
    wait_until(lambda: not is_running(int(file.read_text())))
