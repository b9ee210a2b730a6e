"""What the timeline says of the memory system, the launches, the busiest pipes and the findings."""

import numpy as np
import pytest
from matplotlib.text import Text
from support import ROOT, command, config, fault_of

import npusim
from npusim.analysis.limits import roofline
from npusim.api import run_config
from npusim.report.activity import ISSUE, Activity, launches_of, spread
from npusim.report.explanation import explanation
from npusim.report.findings_plot import marks_of

BUGS = ROOT / "examples" / "bugs"
DECODE = {"type": "flash_attention", "q_len": 1, "kv_len": 1024, "heads": 4, "kv_heads": 2, "batch": 2}
MATMUL = {"type": "matmul", "m": 256, "n": 512, "k": 512}
SMALL_L2 = {"cube_cores": 4, "l2_mib": 0.25, "hbm_gb_per_s": 50}


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def two_launches():
    run = config(None, SMALL_L2, numerics=False)
    del run["kernel"]
    return run | {"kernels": [MATMUL | {"name": "first"}, DECODE | {"name": "second"}]}


@pytest.mark.parametrize(
    "source",
    [
        config(MATMUL, SMALL_L2, numerics=False),
        config(DECODE, SMALL_L2, numerics=False, l2="warm", trace={"cores": [1]}),
        config(DECODE | {"q_len": 128}, numerics=False) | {"hardware": "h100-sxm"},
        two_launches(),
    ],
    ids=["write-backs", "warm, one core traced", "gpu", "two launches"],
)
def test_the_tracks_hold_the_summarys_bytes_and_stay_below_their_limits(source):
    result = npusim.simulate(source)
    trace, memory, totals = result._run.trace, result.summary["memory"], {}
    for number, (name, _, limit) in enumerate(trace.channels):
        used = trace.traffic[trace.traffic["channel"] == number]
        totals[name] = used["read_bytes"].sum(), used["write_bytes"].sum()
        assert (used["end"][:-1] <= used["start"][1:] + 1).all()
        edges = np.linspace(0, trace.end_tick, 200)
        assert spread(used, used["read_bytes"] + used["write_bytes"], edges).max() <= 1.01 * limit
    assert totals["HBM"] == (memory["hbm_read_bytes"], memory["hbm_write_bytes"])
    assert (totals["L2"][0], totals.get("L2 writes", totals["L2"])[1]) == (
        memory["gm_read_bytes"],
        memory["gm_write_bytes"],
    )


def test_a_kernel_that_waits_for_hbm_shows_it_at_its_limit():
    figure = npusim.simulate(config(DECODE, SMALL_L2, numerics=False)).plot_timeline()
    memory = figure.axes[-1]
    assert memory.get_yticklabels()[0].get_text() == "HBM\n50 GB/s"
    hbm, l2 = (int(text.get_text().partition("%")[0]) for text in memory.texts)
    assert hbm > 85 and l2 < 5
    assert any(text.startswith("MTE2 (GM to L1): ") for text in texts(figure))
    assert "Critical path: HBM bandwidth" in figure.get_suptitle()


def test_each_launch_is_named_with_its_launch_time():
    result = npusim.simulate(two_launches())
    first, second = launches_of(result._run.trace, result.summary)
    assert first.end_us == second.start_us == result.summary["launches"][1]["start_us"]
    launch_cycles = result.summary["launches"][1]["critical_path"]["cycles_by_cause"]["launch"]
    assert second.started_us - second.start_us == pytest.approx(launch_cycles / 1800, abs=0.4)  # to the first core
    shown = texts(result.plot_timeline())
    assert {f" first: {first.end_us:.1f} µs", f"launch, {second.started_us - second.start_us:.1f} µs"} <= set(shown)


def test_the_scalar_lanes_are_as_busy_as_the_summary_says():
    result = npusim.simulate(config(DECODE, numerics=False))
    activity = Activity(result._run.trace)
    spans, classes = activity.spans(0, activity.whole)
    ticks = (spans["end"] - spans["start"])[classes == ISSUE].sum()
    assert round(ticks / 64) == result.summary["cores"]["cube"]["S"][0] > 0


@pytest.mark.slow
def test_the_ai_cpus_work_is_drawn():
    result = run_config("mla_prolog", ["simulation.numerics=false", "simulation.hazards=false"])
    activity = Activity(result._run.trace)
    lane = next(number for number, lane in enumerate(activity.trace.lanes) if lane.core == "aicpu0")
    assert activity.busy_shares(lane, activity.whole)[0] > 0.5
    assert "3 AI CPUs" in texts(result.plot_timeline())


def marked(name):
    result = fault_of(BUGS / f"{name}.yaml").result
    trace = result._run.trace
    marks = list(marks_of(trace, result.findings, finished=result.time_us is not None))
    return result, [(mark.finding, trace.lanes[mark.lane].pipe, len(mark.starts_us)) for mark in marks], marks


def test_a_race_is_marked_on_its_two_instructions():
    result, places, marks = marked("slot_never_freed")
    assert places[:2] == [(1, at.pipe, 1) for at in result.findings[0].locations]
    trace = result._run.trace
    for mark, at in zip(marks, result.findings[0].locations, strict=False):
        spans = trace.lane_spans(mark.lane)
        [label] = spans["label"][spans["start"] / trace.ticks_per_us == mark.starts_us[0]]
        assert trace.labels[label].line == at.line
    assert any(text.startswith("1. race: ") for text in texts(result.plot_timeline()))


def test_a_deadlock_is_marked_on_the_waits_that_never_end():
    result, places, marks = marked("cycle_of_waits")
    trace = result._run.trace
    stuck = [mark for mark, (_, pipe, _) in zip(marks, places, strict=True) if pipe == "S"]
    assert {mark.ends_us[0] for mark in stuck} == {trace.end_tick / trace.ticks_per_us} and len(stuck) > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(set(BUGS.glob("*.yaml")) - set(BUGS.glob("*_fixed.yaml"))), ids=lambda path: path.stem
)
def test_each_faulty_example_is_drawn_as_far_as_it_got(path):
    result = run_config(path)
    if result._run.trace:
        assert any(text.startswith(f"1. {result.findings[0].kind}: ") for text in texts(result.plot_timeline()))


def test_the_map_of_buffers_shows_what_does_not_fit(tmp_path):
    result = fault_of(BUGS / "padded_head.yaml").result
    ends = [each["offset_bytes"] + each["bytes"] for each in result.summary["allocations"] if each["space"] == "UB"]
    assert max(ends) == result.summary["memory"]["buffers"]["UB"]["peak_bytes"]
    result.save(tmp_path)
    assert command("plot", tmp_path, "--buffers", "-o", tmp_path / "map.svg").status == 0
    picture = (tmp_path / "map.svg").read_text()
    assert "the red part does not fit" in picture and result.summary["allocations"][0]["name"] in picture
    assert "draws no timeline" in command("plot", tmp_path, "--buffers", "--cores", "0", "-o", tmp_path / "a.png").err


def test_a_slow_l2_sets_the_roofline():
    summary = npusim.simulate(config(MATMUL, {"l2_read_bytes_per_cycle": 10}, numerics=False)).summary
    roof = roofline(summary)
    flops, nbytes = 2 * 256 * 512 * 512, summary["memory"]["gm_read_bytes"] + summary["memory"]["gm_write_bytes"]
    assert roof.roof_tflops(roof.levels[1]) == pytest.approx(flops / nbytes * 10 * 1800e6 / 1e12)
    assert "L2 sets the roofline" in " ".join(explanation(summary)[0].sentences)
