import numpy as np
import pytest
from support import command, config, sketch

import npusim

SMALL_CHIP = {"cube_cores": 3}
ATTENTION = {"type": "flash_attention", "heads": 4, "kv_heads": 2}
PREFILL = ATTENTION | {"q_len": 4096, "kv_len": 4096, "mask": "causal"}
RAGGED = np.random.default_rng(0).integers(300, 2000, 120).tolist()
DECODE = ATTENTION | {"q_len": 1, "kv_len": RAGGED}
MLA_128 = {"type": "mla_decode", "heads": 128, "batch": 120, "kv_len": 512}


def summary(kernel, chip=SMALL_CHIP, estimate=True, inputs=None, **switches):
    timing = {"numerics": False, "hazards": False, "trace": False}
    return npusim.simulate(config(kernel, chip, estimate=estimate, **timing | switches), inputs).summary


def counted(rounds, cycles=lambda task: 1000, declared=None, after=lambda core: None):
    """A user's kernel whose tasks only keep a scalar unit busy, and the list of the tasks that it ran."""
    ran = []

    def launch(launch):
        deal = launch.deal(3 * rounds, lambda task: [(declared or cycles)(task)], rereads=False)
        queue = npusim.lang.TaskQueue([])

        def program(core):
            for task in deal.tasks_of(core.index):
                ran.append(task)
                core.scalar_work(cycles=cycles(task))
                yield from queue.next(core)  # catches up with the chip's clock
            after(core)

        launch.start(cube=program)

    return sketch(launch), ran


def test_few_tasks_run_and_the_time_is_that_of_all():
    kernel, ran = counted(600, lambda task: 500 + task + 300 * (task % 3))
    guess = summary(kernel)
    assert guess["estimated"] and len(ran) == 150 and guess["sampling"].startswith("simulated 50 of 600 rounds")
    assert guess["cycles"] == pytest.approx(summary(kernel, estimate=False)["cycles"], rel=0.002)


@pytest.mark.parametrize(
    ("kernel", "chip"),
    [
        (DECODE, {"cube_cores": 4, "hbm_gb_per_s": 100}),
        pytest.param(PREFILL | {"heads": 8}, SMALL_CHIP, marks=pytest.mark.slow),
        pytest.param({"type": "mla_decode", "heads": 16, "kv_len": RAGGED}, SMALL_CHIP, marks=pytest.mark.slow),
        pytest.param(MLA_128, SMALL_CHIP, marks=pytest.mark.slow),
    ],
)
def test_every_figure_is_near_the_exact_one_or_null(kernel, chip):
    guess, exact = summary(kernel, chip), summary(kernel, chip, estimate=False)
    assert guess["estimated"] and not exact["estimated"] and exact["sampling"] is None
    assert guess.keys() == exact.keys() and guess["tasks"] == exact["tasks"]
    for key in ("time_us", "cycles", "tflops", "peak_fraction"):
        assert guess[key] == pytest.approx(exact[key], rel=0.02)
    assert guess["tile_instructions"] == pytest.approx(exact["tile_instructions"], rel=0.05)
    assert guess["ratios"] == pytest.approx(exact["ratios"], abs=0.05)
    for key in exact["memory"].keys() - {"buffers"}:
        assert guess["memory"][key] in (None, pytest.approx(exact["memory"][key], rel=0.1))
    assert guess["cores"] is guess["critical_path"] is None


@pytest.mark.parametrize(
    ("kernel", "chip"),
    [
        (DECODE, {"cube_cores": 4, "hbm_gb_per_s": 100}),
        pytest.param(PREFILL | {"heads": 8}, SMALL_CHIP, marks=pytest.mark.slow),
    ],
)
def test_the_critical_path_is_scaled_to_the_whole_run(kernel, chip):
    guess, exact = summary(kernel, chip, trace=True), summary(kernel, chip, estimate=False, trace=True)
    ours, theirs = guess["critical_path"], exact["critical_path"]
    assert ours["estimated"] and guess["cycles"] == summary(kernel, chip)["cycles"]
    assert ours["started_cycles"] == pytest.approx(theirs["started_cycles"], rel=0.03)
    assert ours["cycles_by_cause"]["launch"] == pytest.approx(theirs["cycles_by_cause"]["launch"], abs=1)
    for table in ("cycles_by_cause", "cycles_by_stage"):
        assert sum(ours[table].values()) == guess["cycles"]
        for key, cycles in theirs[table].items():
            assert ours[table].get(key, 0) == pytest.approx(cycles, abs=0.05 * exact["cycles"])


@pytest.mark.parametrize(
    ("kernel", "switches", "reason"),
    [
        (counted(50)[0], {"numerics": True}, "values need every task"),
        (counted(50)[0], {"l2": "warm"}, "L2 as warm"),
        (counted(39)[0], {}, "needs 40 rounds of tasks, and this run has 39"),
        ({"type": "matmul", "m": 128, "n": 128, "k": 128}, {}, "do not assign their tasks in rounds"),
        (counted(60, lambda task: 10**6 if task == 90 else 1000)[0], {}, "the rounds differ too much"),
        (counted(60, lambda task: 1000 if task < 177 else 9000, lambda task: 1)[0], {}, "a different speed"),
        (counted(60, lambda task: 1000 + 37 * (task // 3) ** 2 % 400, lambda task: 1)[0], {}, "not follow their work"),
    ],
)
def test_an_unsafe_run_is_exact_and_says_why(kernel, switches, reason):
    guess = summary(kernel, **switches)
    assert not guess["estimated"] and guess["sampling"].startswith("ran exactly: ") and reason in guess["sampling"]
    assert guess["cycles"] == summary(kernel, estimate=False, **switches)["cycles"]


def test_shared_data_is_not_sampled_when_hbm_sets_the_pace():
    kernel, chip = DECODE | {"kv_len": 256, "batch": 90}, {"cube_cores": 4, "hbm_gb_per_s": 50}
    own = np.arange(180, dtype=np.int32).reshape(90, 2)
    assert summary(kernel, chip, inputs={"block_table": own})["estimated"]
    assert "what later ones find in L2" in summary(kernel, chip, inputs={"block_table": own % 40})["sampling"]
    # With 3 cores, two heads that share lines of L2 fall into different rounds.
    assert "what later ones find in L2" in summary(kernel, chip | SMALL_CHIP)["sampling"]


@pytest.mark.slow
def test_write_backs_that_a_sample_would_miss_make_a_run_exact():
    assert "writing back" in summary(MLA_128, SMALL_CHIP | {"l2_mib": 24, "hbm_gb_per_s": 200})["sampling"]


def test_a_kernel_that_reads_its_own_values_runs_exactly():
    def launch(launch):
        deal, row = launch.deal(150, lambda task: [1]), launch.buffer("UB", "row", (8,), "int32")

        def program(core):
            core.duplicate(row, 700)
            core.sync("V_S", 0)
            cycles = int(core.read_scalar(row[0]))
            for _ in deal.tasks_of(core.index):
                core.scalar_work(cycles=cycles)
                yield

        launch.start(vector=program)

    guess = summary(sketch(launch), trace=True)
    assert guess["sampling"].startswith("ran exactly: computed values steer") and guess["cycles"] > 50 * 700


def test_a_fault_in_the_sample_is_reported_from_an_exact_run():
    with pytest.raises(npusim.KernelFault) as caught:
        summary(counted(50, after=lambda core: core.cross_wait(1))[0])
    assert caught.value.result.summary["sampling"] == "ran exactly: the kernel is faulty"
    assert caught.value.result.time_us is None


@pytest.mark.slow
def test_an_estimate_is_labelled_wherever_it_is_shown(tmp_path):
    keys = "kernel.kv_len=256", "kernel.batch=21", "hardware.cube_cores=4", "simulation.estimate=true"
    flags = [word for key in keys for word in ("--set", key)]
    done = command("run", "fa_decode", *flags, "--timing-only", "--out", tmp_path / "run")
    assert done.status == 0 and "cycles, estimated)" in done.out and "simulated 7 of 42 rounds" in done.out
    saved = npusim.load(tmp_path / "run")
    assert npusim.simulate(saved.summary["config"]).summary == saved.summary
    assert "estimated" in repr(saved) and "is an estimate" in saved._repr_html_()
    assert "the picture shows only the sampled rounds" in saved.plot_timeline().get_suptitle()
    assert "only the sampled rounds" in (tmp_path / "run" / "trace.json").read_text()
    for source in ([tmp_path / "run"], ["fa_decode", *flags]):
        explained = command("explain", *source).out
        assert "is an estimate" in explained and "Critical path by cause (estimated)" in explained
    assert "is an estimate" in command("compare", tmp_path / "run", tmp_path / "run").out
    assert command("report", tmp_path / "run", "-o", tmp_path / "page.html").status == 0
    assert "ran exactly: sampling needs" in command("run", "fa_decode", "--timing-only", *flags[-2:]).out


@pytest.mark.parametrize(
    ("tokens", "switches", "advice"),
    [
        (4096, [], None),
        (8192, [], "With --timing-only it takes about"),
        (32768, ["--timing-only"], "simulation.hazards=false --set simulation.trace=false it takes about"),
        (32768, ["--timing-only"], "With --set simulation.estimate=true it is sampled"),
        (32768, ["--timing-only", "--set", "simulation.estimate=true"], None),
    ],
)
def test_a_long_run_says_so_before_it_starts(tokens, switches, advice, monkeypatch):
    def stop(*arguments, **keywords):
        raise npusim.ConfigError("stopped at the start")

    monkeypatch.setattr("npusim.run.execution.Execution._device", stop)
    monkeypatch.setattr("npusim.run.budget.memory_limit_bytes", lambda: 2**40)
    sizes = "--set", f"kernel.q_len={tokens}", "--set", f"kernel.kv_len={tokens}"
    said = " ".join(command("run", "fa_prefill", *sizes, *switches).err.split())
    assert "stopped at the start" in said and ("This run will take about" in said) == bool(advice)
    assert (advice or "") in said
