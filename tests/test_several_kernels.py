"""A config with `kernels`, and launches that a front end adds one at a time."""

import csv
import json

import numpy as np
import pytest
from support import command, fault_of, refusal, relative_rms, sketch

import npusim
from npusim.explore.what_if import what_if
from npusim.lang import Input, Output, Table
from npusim.lang.host import plan_launch
from npusim.run.config import load_config
from npusim.run.execution import Execution
from npusim.run.launches import Launches
from npusim.run.steps import Step

UP = {"name": "up", "type": "matmul", "m": 32, "k": 64, "n": 512}
DOWN = {"name": "down", "type": "matmul", "m": 32, "k": 512, "n": 64, "from": {"a": "up.c"}}


def several(*kernels, **simulation):
    return {"hardware": "ascend-910b2", "kernels": list(kernels), "simulation": simulation}


@pytest.fixture(scope="module")
def mlp():
    return npusim.simulate(several(UP, DOWN))


def test_tensors_pass_from_kernel_to_kernel():
    rng = np.random.default_rng(0)
    shapes = {"up.a": (32, 64), "up.b": (64, 512), "down.b": (512, 64)}
    inputs = {name: rng.standard_normal(shape).astype(np.float16) for name, shape in shapes.items()}
    result = npusim.simulate(several(UP, DOWN), inputs)
    assert (
        relative_rms(result.outputs["down.c"], inputs["up.a"].astype(float) @ inputs["up.b"] @ inputs["down.b"]) < 1e-3
    )
    assert list(result.outputs) == list(result.summary["numerics"]["outputs"]) == ["up.c", "down.c"]
    assert result.summary["generated_inputs"] == []


def test_the_launches_fill_the_run_and_share_l2(mlp):
    summary, (up, down) = mlp.summary, mlp.summary["launches"]
    alone = npusim.simulate({"hardware": "ascend-910b2", "kernel": {"type": "matmul", "m": 32, "k": 64, "n": 512}})
    assert alone.summary["launches"][0]["time_us"] == alone.time_us == up["time_us"] == down["start_us"]
    assert up["ratios"] == alone.summary["ratios"]
    assert up["cycles"] + down["cycles"] == mlp.cycles == sum(summary["critical_path"]["cycles_by_cause"].values())
    assert (down["memory"]["gm_read_bytes"], down["memory"]["hbm_read_bytes"]) == (2 * 512 * (32 + 64), 2 * 512 * 64)
    assert summary["memory"]["hbm_read_bytes"] == 2 * (32 * 64 + 2 * 64 * 512)
    assert summary["tflops"] * summary["time_us"] * 1e6 == pytest.approx(4 * 32 * 64 * 512)
    cube = summary["cores"]["cube"]
    assert summary["ratios"]["aic_mte2_ratio"] == pytest.approx(sum(cube["MTE2"]) / sum(cube["total"]), rel=1e-2)


def test_the_trace_has_one_lane_for_a_pipe_and_one_path():
    result = npusim.simulate(several(scaling("first"), UP, DOWN))
    trace = result._run.trace
    assert len(set(trace.lanes)) == len(trace.lanes)
    assert (np.lexsort((trace.spans["start"], trace.spans["lane"])) == np.arange(len(trace.spans))).all()
    runs = [(trace.lanes[lane], trace.labels[label]) for lane, label in trace.spans[["lane", "label"]].tolist()]
    assert sum(label.kind == "run" for _, label in runs) == result.summary["tile_instructions"]
    assert {(lane.kind, lane.pipe) for lane, label in runs if label.name in ("mmad", "muls")} == {
        ("cube", "M"),
        ("vector", "V"),
    }
    assert [0, *trace.path["end"]] == [*trace.path["start"], trace.end_tick]


def test_no_switch_changes_the_time_and_a_warm_run_repeats_the_sequence(mlp):
    assert npusim.simulate(several(UP, DOWN, numerics=False, hazards=False, trace=False)).cycles == mlp.cycles
    assert npusim.simulate(mlp.summary["config"]).summary == mlp.summary
    assert npusim.simulate(npusim.Config(**several(UP, DOWN))).cycles == mlp.cycles
    warm = npusim.simulate(several(UP, DOWN, l2="warm")).summary
    assert (warm["memory"]["hbm_read_bytes"], warm["launches"][0]["start_us"]) == (0, 0)


def scaling(name, sources=None, *, dtype="fp32", in_place=False, hangs=False, draw=None):
    """y = 2 x, or x *= 2."""
    out = "x" if in_place else "y"

    def launch(launch):
        ub = launch.buffer("UB", "ub", (8,), dtype)

        def program(core):
            if core.sub_index == 0:
                core.copy(ub, launch.tensors["x"])
                core.wait_flag("MTE2_V", 0) if hangs else core.barrier("ALL")
                core.muls(ub, ub, 2) if dtype == "fp32" else None
                core.barrier("ALL")
                core.copy(launch.tensors[out], ub)

        launch.start(vector=program, groups=1)

    return Step(name, sketch(launch, {"x": Input((8,), dtype, draw)}, {out: Output((8,), dtype)}), sources or {})


def test_an_update_in_place_is_seen_later_and_leaves_earlier_results_alone():
    x = np.arange(8, dtype=np.float32)
    steps = scaling("a"), scaling("b", {"x": "a.y"}, in_place=True), scaling("c", {"x": "a.y"})
    outputs = npusim.simulate(several(*steps, scaling("d", {"x": "a.x"}, in_place=True)), {"a.x": x}).outputs
    assert {name: each[1] for name, each in outputs.items()} == {"a.y": 2, "b.x": 4, "c.y": 8, "d.x": 2}
    assert x[1] == 1


def test_an_output_that_steers_a_later_kernel_is_computed_in_a_run_without_values():
    def launch(launch):
        ub = launch.buffer("UB", "ub", (8,), "fp32")
        repeats = int(launch.tables["counts"].sum())
        launch.start(vector=lambda core: [core.duplicate(ub, 0) for _ in range(repeats)] and None, groups=1)

    steps = (
        scaling("unrelated"),
        scaling("a", dtype="int32", draw=lambda rng, shape: np.arange(8)),
        scaling("b", {"x": "a.y"}, dtype="int32"),
        Step("steered", sketch(launch, {"counts": Table((8,), "int32")}), {"counts": "b.y"}),
    )
    whole, timed = (npusim.simulate(several(*steps, numerics=on, hazards=False)) for on in (True, False))
    assert (timed.cycles, timed.outputs, timed.summary["numerics"]) == (whole.cycles, {}, None)
    assert timed.summary["launches"][-1]["tile_instructions"] == 2 * 28
    assert timed.summary["generated_inputs"] == ["a.x"]
    assert [
        "values of a were" in first and "values of b were" in second for first, second in [timed.summary["warnings"]]
    ] == [True]


def test_a_kernel_that_hangs_ends_the_run_and_is_named():
    fault = fault_of(several(UP, scaling("stuck", hangs=True), DOWN))
    assert fault.findings[0].message.startswith("in stuck: ")
    assert [each["time_us"] is None for each in fault.result.summary["launches"]] == [False, True]
    assert fault.result.time_us is None
    assert any(label.kind == "stuck" for label in fault.result._run.trace.labels)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"from": {"a": "up.d"}}, "kernels[1].from.a = 'up.d': up has no such tensor; did you mean"),
        ({"from": {"x": "up.c"}}, "kernels[1].from.x = 'up.c': x is not an input of this kernel"),
        ({"from": {"a": "down.c"}}, "kernels[1].from.a = 'down.c': names no earlier kernel"),
        ({"from": {"a": "c"}}, "must be KERNEL.TENSOR"),
        ({"from": ["up.c"]}, "kernels[1].from = ['up.c']: must map inputs"),
        ({"k": 256}, "has shape [32, 512]; the kernel needs [32, 256]"),
        ({"m": 512, "k": 32}, "has shape [32, 512]; the kernel needs [512, 32]"),
        ({"dtype": "bf16"}, "has type fp16; the kernel needs bf16"),
        ({"layout_a": "nz"}, "has the layout row in GM; the kernel needs nz"),
        ({"name": "up"}, "kernels[1].name = 'up': is also the name of kernels[0]"),
        ({"name": "a.b"}, "kernels[1].name = 'a.b': must be a word"),
        ({"n": 0}, "kernels[1].n = 0: must be at least 1"),
    ],
)
def test_a_bad_entry_is_refused_before_anything_runs(change, message, monkeypatch):
    monkeypatch.delattr(Execution, "run")
    assert message in refusal(several(UP, DOWN | change))


def test_bad_inputs_and_a_second_kind_of_config_are_refused():
    a = np.zeros((32, 512))
    assert "a must be named KERNEL.TENSOR" in refusal(several(UP, DOWN), {"a": a})
    assert "down.a is also taken from up.c" in refusal(several(UP, DOWN), {"down.a": a})
    assert "up.a has shape [32, 512]" in refusal(several(UP, DOWN), {"up.a": a})
    assert "takes the place of `kernel`" in refusal(
        several(UP) | {"kernel": {"type": "matmul", "m": 1, "n": 1, "k": 1}}
    )
    assert refusal(several()) == "kernels: must not be empty"


def test_a_cache_passes_only_between_kernels_that_arrange_its_pages_alike():
    prolog = {"name": "prolog", "type": "mla_prolog", "heads": 4, "cache_mode": "pa_nz"}
    decode = {"name": "decode", "type": "mla_decode", "heads": 4, "kv_len": 9, "from": {"kv_cache": "prolog.kv_cache"}}
    assert "is arranged as NZ pages (cache_mode: pa_nz); the kernel needs row-major" in refusal(several(prolog, decode))


def test_set_chooses_kernels_by_name():
    source = several(UP, DOWN)
    config, _ = load_config(source, ["kernels.*.m=16", "kernels.down.schedule.tile_n=32"])
    assert [(step.kernel.m, step.kernel.schedule.tile_n) for step in config.kernels] == [(16, 256), (16, 32)]
    assert source == several(UP, DOWN) and UP["m"] == 32
    for setting, message in {
        "kernel.m=1": "name one",
        "kernels.dwn.m=1": "'down'?",
        "kernels.*.x=1": "has the key x",
    }.items():
        with pytest.raises(npusim.ConfigError, match=message):
            load_config(source, [setting])


@pytest.mark.slow
def test_a_saved_run_opens_and_every_command_names_the_launches(mlp, tmp_path):
    mlp.save(run := tmp_path / "run")
    assert npusim.load(run).summary == mlp.summary
    with (run / "op_summary.csv").open() as file:
        assert [row["Op Name"] for row in csv.DictReader(file)] == ["up", "down"]
    explained = command("explain", run).out
    assert "Launch up" in explained and "Launch down" in explained
    assert command("report", run, "-o", tmp_path / "page.html").status == 0
    assert what_if(mlp)["time_us"] == mlp.time_us
    (path := tmp_path / "mlp.json").write_text(json.dumps(several(UP, DOWN)))
    assert "kernels.down.n" in command("compare", run, path, "--set", "kernels.down.n=32").out
    assert command("sweep", path, "--vary", "kernels.*.m=16,32", "--out", tmp_path / "sweep", "--jobs", "1").status == 0
    assert "this needs a config with one `kernel`" in command("tune", path).err


def test_a_front_end_adds_launches_one_at_a_time():
    config, _ = load_config({"hardware": "ascend-910b2", "kernel": {"type": "matmul", "m": 1, "n": 1, "k": 1}})
    launches, kernel = Launches(config), scaling("").kernel

    def plan(length):
        tensors = {"x": Input((8,), "fp32"), "y": Output((8,), "fp32"), "unused": Input((length,), "fp32")}
        return plan_launch(kernel, config.hardware, tensors, {})

    assert launches.finish().summary["time_us"] is None
    assert launches.add("twice", plan(8), outputs=["y"]) and launches.add("twice", plan(8))
    summary = launches.finish().summary
    assert [each["memory"]["hbm_read_bytes"] > 0 for each in summary["launches"]] == [True, False]
    assert summary["status"] == "ok"
    assert not launches.add("larger", plan(16))
    assert "which an earlier launch made with 32" in launches.finish().summary["findings"][0]["message"]
