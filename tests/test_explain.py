"""`explain` and its what-if, on kernels that are built to have one limit."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import command, config

import npusim
from npusim.explore.what_if import faster
from npusim.report.explanation import NO_PATH
from npusim.run.chips import preset

KERNELS = """
from npusim.lang import Kernel


class Bound(Kernel):
    by: str

    def inputs(self, given):
        return {}

    def outputs(self, inputs):
        return {}

    def launch(self, launch):
        gm = launch.workspace("gm", (launch.chip.cube_cores, 2, 40, 8192), "fp32")
        ub = launch.buffer("UB", "ub", (2, 8192), "fp32")
        a, b = (launch.buffer(space, space, (128, 128), "fp16") for space in ("L0A", "L0B"))
        c = launch.buffer("L0C", "c", (128, 128), "fp32")

        def rounds(name):
            return range(40 if self.by == name else 2)

        def cube(core):
            for _ in rounds("cube"):
                core.mmad(c, a, b)
            for _ in rounds("cross_core"):
                core.cross_set(0, "M")
                core.cross_wait(1)

        def vector(core):
            mine = gm[core.index, core.sub_index]
            for i in rounds("hbm"):
                core.copy(ub[0], mine[i])
            for i in rounds("gm_latency"):
                core.copy(ub[0, :8], mine[i, :8])
                core.barrier("MTE2")
            core.sync("MTE2_V", 0)
            for _ in rounds("vector"):
                core.exp(ub[1], ub[1])
                core.exp(ub[1], ub[1])
            for _ in rounds("cross_core"):
                core.cross_wait(0)
                core.cross_set(1, "V")
            if self.by == "hang":
                core.cross_wait(5)

        launch.start(cube=cube, vector=vector)
"""
CHIP = {"cube_cores": 2, "hbm_gb_per_s": 100, "launch_us": 1, "cross_core_cycles": 500}
DECODE = {"type": "flash_attention", "heads": 5, "q_len": 1, "kv_len": 600}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "400")


def bound(by, **chip):
    Path("bound.py").write_text(KERNELS)
    Path("run.json").write_text(json.dumps(config({"type": "bound.py:Bound", "by": by}, CHIP | chip)))
    return "run.json"


@pytest.mark.parametrize(
    ("by", "named"),
    [
        ("cube", "the cube unit (M)"),
        ("vector", "the vector unit (V)"),
        ("hbm", "HBM bandwidth"),
        ("cross_core", "cross-core latency"),
        ("gm_latency", "GM latency"),
    ],
)
def test_the_limit_is_named_and_what_if_agrees(by, named):
    source = bound(by, hbm_gb_per_s=100 if by == "hbm" else 1000)
    assert f"The limit is {named}, with" in command("explain", source).out
    summary = json.loads(command("explain", source, "--what-if", "--json").out)
    causes, what_if = summary["critical_path"]["cycles_by_cause"], summary["what_if"]
    assert sum(causes.values()) == summary["cycles"]
    assert next(iter(causes)) == next(iter(what_if["time_us_by_cause"])) == by
    assert what_if["time_us"] == summary["time_us"]
    saved = 1 - what_if["time_us_by_cause"][by] / summary["time_us"]
    assert saved == pytest.approx(causes[by] / summary["cycles"] * (1 - 1 / 1.2), rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["kv_shuffle"], "link"),
        (["fa_decode", "--set", "hardware.launch_us=900"], "launch"),
        (["fa_pto", "--set", "hardware.issue_cycles=400"], "scalar"),
        (["fa_chunked_prefill", "--set", "hardware.l2_write_bytes_per_cycle=100"], "l2_write"),
        (
            [
                "fa_decode",
                "--set",
                "hardware.cube_vector_bytes_per_cycle=0.1",
                "--set",
                "kernel.schedule.handoff=direct",
            ],
            "direct",
        ),
    ],
)
def test_real_kernels_with_one_slow_part(arguments, cause):
    summary = json.loads(command("explain", *arguments, "--set", "simulation.hazards=false", "--what-if", "--json").out)
    causes, times = summary["critical_path"]["cycles_by_cause"], summary["what_if"]["time_us_by_cause"]
    assert next(iter(causes)) == next(iter(times)) == cause
    assert 1 - times[cause] / summary["time_us"] == pytest.approx(causes[cause] / summary["cycles"] / 6, rel=0.1)


def test_a_faster_resource_leaves_the_others_alone():
    chip = preset("ascend-910b2").model_dump()
    port = faster(chip, "gm_to_ub")
    assert [key for key in chip if port[key] != chip[key]] == ["gm_to_ub"]
    assert port["gm_to_ub"]["bytes_per_cycle"] == 1.2 * chip["gm_to_ub"]["bytes_per_cycle"]
    assert port["gm_to_ub"]["min_cycles"] == chip["gm_to_ub"]["min_cycles"] / 1.2
    assert port["gm_to_ub"]["latency_cycles"] == chip["gm_to_ub"]["latency_cycles"]


@pytest.mark.parametrize(
    ("cores", "sentence"),
    [
        (4, "5 tasks make 2 waves on 4 cube cores, and the last wave fills only 1."),
        (8, "There is work for only 5 of the 8 cube cores"),
        (1, "The cube cores run equally long"),
    ],
)
def test_the_last_wave(cores, sentence):
    Path("run.json").write_text(json.dumps(config(DECODE, {"cube_cores": cores})))
    assert sentence in command("explain", "run.json").out


def test_a_saved_run_is_explained_without_its_kernel():
    fresh = command("explain", bound("vector"))
    assert command("run", "run.json", "--timing-only", "--out", "saved").status == 0
    assert "not the saved run's time" not in command("explain", "saved", "--what-if").out
    Path("bound.py").unlink()
    assert command("explain", "saved") == fresh
    line = KERNELS[: KERNELS.index("core.exp")].count("\n") + 1
    assert f"bound.py:{line} " in fresh.out
    assert json.loads(command("explain", "saved", "--json").out) == npusim.load("saved").summary
    assert "is a saved run" in command("explain", "saved", "--set", "kernel.by=cube").err
    assert command("plot", "saved", "-o", "path.svg", "--critical-path").status == 0
    assert "vector unit (V)" in Path("path.svg").read_text()


def test_what_if_keeps_the_index_tables_that_were_given():
    run = config(DECODE | {"batch": 4}, {"cube_cores": 2, "hbm_gb_per_s": 20}, numerics=False, trace=False)
    shared = npusim.simulate(run, {"block_table": np.zeros((4, 5), np.int32)})
    assert shared.time_us < npusim.simulate(run).time_us / 2
    shared.save("saved")
    assert json.loads(command("explain", "saved", "--what-if", "--json").out)["what_if"]["time_us"] == shared.time_us


def test_without_a_trace_the_rest_is_still_explained():
    result = npusim.simulate(config(DECODE, numerics=False, trace=False))
    result.save("saved")
    outcome = command("explain", "saved")
    assert outcome.status == 0
    assert NO_PATH in outcome.out
    assert "HBM sets the roofline" in outcome.out


def test_a_hang_has_findings_and_no_explanation():
    outcome = command("explain", bound("hang"), "--what-if")
    assert outcome.status == 1
    assert "deadlock" in outcome.out
    assert "Why it takes" not in outcome.out
    assert command("compare", "run.json", "add").status == 1


def test_the_timeline_marks_the_whole_path():
    result = npusim.simulate(config(DECODE | {"heads": 1}, numerics=False))
    lanes = result.plot_timeline([0], critical_path=True).axes[2]
    marks = [line for each in lanes.collections if hasattr(each, "get_segments") for line in each.get_segments()]
    launch = result.summary["critical_path"]["cycles_by_cause"]["launch"] / result.cycles
    assert sum(end[0] - start[0] for start, end in marks) == pytest.approx(result.time_us * (1 - launch), rel=0.02)
    with pytest.raises(npusim.ConfigError, match="no critical path"):
        npusim.simulate(config(DECODE, numerics=False, trace={"cores": [0]})).plot_timeline(critical_path=True)


def test_a_run_saved_in_format_1_is_still_explained():
    sample = Path(__file__).parent / "samples" / "run-format-1"
    assert "The costliest line is kernel.py:6, in stage load" in command("explain", sample).out
    assert npusim.load(sample).plot_timeline(critical_path=True).axes[0].get_legend().get_texts()
