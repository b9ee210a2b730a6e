"""The critical path: by hand on a chip with round numbers, and against the engine on random programs."""

from collections import Counter
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config, device_for, fault_of, launched, sketch
from test_engine_by_hand import CHIP, kernel, load, summary
from test_engine_oracle import random_kernel

import npusim
from npusim.engine import steps
from npusim.lang import Channel
from npusim.observe.path import critical_path
from npusim.run import bundled
from npusim.targets.ascend_a2.target import RATIOS

TIMING = {"numerics": False, "hazards": False}
ATTENTION = {"type": "flash_attention", "heads": 4, "kv_heads": 2, "q_len": 200, "kv_len": 1100, "mask": "causal"}


def causes(chip=None, **programs):
    return summary(chip, **programs)["critical_path"]["cycles_by_cause"]


def test_flags_and_barriers():
    def vector(core, bench):
        core.copy(bench.gm[5], bench.ub[2])  # overlaps the rest, so it is not on the path
        load(core, bench)
        core.sync("MTE2_V", 0)
        core.exp(bench.ub[0], bench.ub[0])
        core.exp(bench.ub[0], bench.ub[0])
        core.barrier("V")
        core.exp(bench.ub[0], bench.ub[0])

    expected = {"launch": 1000, "gm_to_ub": 256, "gm_latency": 300, "vector": 3 * 128 + 2 * 30}
    assert causes({"launch_us": 1}, vector=vector) == expected


def test_cross_core_flags_follow_the_later_sender():
    def vector(core, bench):
        if core.sub_index:
            core.exp(bench.ub[0], bench.ub[0])
        else:
            core.scalar_work(cycles=100)
        core.cross_set(0, "V")

    def cube(core, bench):
        core.cross_wait(0)
        core.scalar_work(cycles=7)
        core.mmad(bench.c, bench.a, bench.b)

    result = summary(cube=cube, vector=vector, both_vectors=True)["critical_path"]
    assert result["cycles_by_cause"] == {"cube": 512 + 8 + 50, "cross_core": 500, "vector": 128 + 30, "scalar": 7}
    assert result["idle_cycles"]["cube"]["M"] == {"cross_core": 658, "S": 7}
    assert result["idle_cycles"]["cube"]["FIX"] == {"finished": 1235}


def test_the_unit_flag_holds_its_followers_end():
    def cube(core, bench):
        core.mmad(bench.c, bench.a, bench.b, unit_flag=3)
        core.fixpipe(bench.scores, bench.c, unit_flag=3)

    assert causes({"l0c_to_gm": CHIP["l0c_to_gm"] | {"miss_bytes_per_cycle": 128}}, cube=cube) == {
        "cube": 570 + 10,
        "gm_latency": 200,
    }
    assert causes(cube=cube) == {"l0c_to_gm": 1024, "gm_latency": 200, "cube": 10}


@pytest.mark.parametrize(("key", "cause"), [("hbm_gb_per_s", "hbm"), ("l2_read_bytes_per_cycle", "l2_read")])
def test_a_queue_leads_back_through_other_cores_transfers(key, cause):
    def vector(core, bench):
        core.scalar_work(cycles=50 + 100 * core.sub_index)
        with core.labelled(f"load {core.sub_index}"):
            load(core, bench)

    path = summary({key: 16}, vector=vector, both_vectors=True)["critical_path"]
    assert path["cycles_by_cause"] == pytest.approx({cause: 2048, "gm_latency": 300, "scalar": 50}, abs=1)
    assert path["cycles_by_stage"] == pytest.approx({"load 0": 1024, "load 1": 1324, "": 50}, abs=1)


def test_a_hit_on_data_in_flight_waits_for_the_transfer_that_missed():
    def vector(core, bench):
        core.scalar_work(cycles=100 * core.sub_index)
        with core.labelled("hit" if core.sub_index else "miss"):
            core.copy(bench.ub[0], bench.gm[0])
        core.barrier("ALL")
        core.scalar_work(cycles=5000 * core.sub_index)

    stages = summary({"hbm_gb_per_s": 16}, vector=vector, both_vectors=True)["critical_path"]["cycles_by_stage"]
    assert stages == pytest.approx({"miss": 1024, "hit": 200, "": 5000}, abs=1)


def test_channels():
    def launch(launch):
        channel, ub = Channel("tasks"), launch.buffer("UB", "ub", (4096,), "fp32")

        def control(core):
            for _ in range(2):
                core.scalar_work(cycles=900)
                yield from channel.put(core, None)

        def vector(core):
            yield from channel.get(core)
            core.exp(ub, ub)

        launch.start(vector=vector, control=(control,))

    path = npusim.simulate(config(sketch(launch), CHIP, **TIMING)).summary["critical_path"]
    assert path["cycles_by_cause"] == {"ai_cpu": 1800, "vector": 158}
    assert path["idle_cycles"]["vector"]["V"] == {"channel": (900 + 1800) / 2, "finished": 900 / 2}
    assert path["lines"][0]["file"] == __file__
    assert path["lines"][0]["line"] == launch.__code__.co_firstlineno + 5


def stretches(source):
    machine = device_for(source).launch(launched(source).programs, linked=True)
    path = critical_path(machine.end_tick)
    assert [each.start for each in path] + [machine.end_tick] == [0] + [each.end for each in path]
    starts = {core.start_tick for core in machine.cores.values()}
    assert all(each.end in starts for each in path if each.cause == "launch")
    return path


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.5, 30]))
def test_fused_steps_give_the_path_of_single_instructions(seed, issue_cycles):
    def ticks_by_line():
        totals = Counter()
        for start, end, cause, _, op in stretches(config(random_kernel(seed), {"issue_cycles": issue_cycles})):
            totals[cause, op and op.site] += end - start
        return totals

    fused, fits = ticks_by_line(), steps._fits

    def unfused(step, op, issue):
        return fits(step, op, issue) and not (step.runs and op.kind in ("run", "barrier"))

    with mock.patch.object(steps, "_fits", unfused):
        assert ticks_by_line() == fused


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.5, 30]), st.sampled_from([60, 1500]))
def test_each_stretch_of_a_random_program_has_its_true_length(seed, issue_cycles, hbm_gb_per_s):
    chip = {"issue_cycles": issue_cycles, "hbm_gb_per_s": hbm_gb_per_s, "cross_core_cycles": 77, "unit_flag_cycles": 9}
    for start, end, cause, _, op in stretches(config(random_kernel(seed), chip)):
        if cause == "cross_core":
            assert end - start == 77 * 64
        elif cause in ("cube", "vector", "l1_to_l0a", "l0c_to_l1"):
            busy, latency = op.cost.busy_ticks, op.cost.latency_ticks
            assert end - start in (busy, busy + latency, *[latency, 9 * 64] * (cause == "cube"))


@pytest.mark.parametrize("hardware", [{}, {"hbm_gb_per_s": 40}, {"l2_write_bytes_per_cycle": 40}])
def test_a_tick_more_for_each_flag_delays_the_end_by_the_flags_on_the_path(hardware):
    def path(cycles):
        return stretches(config(ATTENTION, hardware | {"cube_cores": 2, "cross_core_cycles": cycles}))

    before, after = path(2500), path(2500 + 1 / 64)
    assert after[-1].end - before[-1].end == sum(each.cause == "cross_core" for each in before) > 0


def assert_adds_up(result):
    path, cycles = result["critical_path"], result["cycles"]
    assert sum(path["cycles_by_cause"].values()) == sum(path["cycles_by_stage"].values()) == cycles
    assert sum(line["cycles"] for line in path["lines"]) == cycles
    for kind, pipe, _ in RATIOS.values():
        if pipe != "S" and (busy := result["cores"].get(kind, {}).get(pipe)):
            idle = path["idle_cycles"][kind][pipe].values()
            assert min(idle, default=1) > 0
            assert sum(busy) / len(busy) + sum(idle) == pytest.approx(path["started_cycles"], abs=5)


def test_causes_sum_to_the_cycles_and_idle_time_to_the_rest():
    assert_adds_up(npusim.simulate(config(ATTENTION, {"cube_cores": 3}, l2="warm", **TIMING)).summary)


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled.configs())
def test_bundled_configs_add_up(name):
    assert_adds_up(npusim.api.run_config(name, ["simulation.numerics=false", "simulation.hazards=false"]).summary)


@pytest.mark.parametrize("trace", [False, {"cores": [0]}])
def test_no_path_without_a_trace_of_the_whole_chip(trace):
    assert npusim.simulate(config(ATTENTION, trace=trace, **TIMING)).summary["critical_path"] is None


def test_no_path_for_a_run_that_hangs():
    hung = fault_of(config(kernel(cube=lambda core, bench: core.cross_wait(0)), CHIP, **TIMING))
    assert hung.result.summary["critical_path"] is None
