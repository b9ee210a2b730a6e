import json
from pathlib import Path

import pytest
from support import command, config
from test_sweep import table

import npusim
from npusim.cli.tune import _weighed
from npusim.explore.tune import Tuning
from npusim.explore.workers import Pool, outcome_of

# A user's kernel. Its time is least at the far corner from the default, and that corner has a race.
KERNEL = """
from npusim.lang import ConfigError, Input, Kernel, Output, Section

class Schedule(Section):
    tile: int = 256
    pause: int = 3000
    synced: bool = True

class Copy(Kernel):
    schedule: Schedule = Schedule()

    def schedule_space(self, chip):
        return {"tile": (256, 1024, 4096, 1000, 2**20), "pause": (3000, 0, 500), "synced": SYNCED}

    def inputs(self, given):
        return {"x": Input((4096,), "fp32")}

    def outputs(self, inputs):
        return {"y": Output((4096,), "fp32")}

    def reference(self, inputs):
        return {"y": inputs["x"]}

    def launch(self, launch):
        tile = self.schedule.tile
        if tile.bit_count() != 1:
            raise ConfigError("must be a power of two", key=("schedule", "tile"), value=tile)
        ub, x, y = launch.buffer("UB", "x", (tile,), "fp32"), launch.tensors["x"], launch.tensors["y"]

        def program(core):
            core.scalar_work(cycles=self.schedule.pause)
            for first in range(0, 4096 * (core.sub_index == 0), tile):
                core.copy(ub, x[first : first + tile])
                if self.schedule.synced:
                    core.sync("MTE2_MTE3", 0)
                core.copy(y[first : first + tile], ub)
                core.sync("MTE3_MTE2", 0)

        launch.start(vector=program, groups=1)
"""


@pytest.fixture
def copy(tmp_path, monkeypatch):
    def write(synced=(True,), **schedule):
        Path("mine.py").write_text(KERNEL.replace("SYNCED", repr(synced)))
        Path("mine.yaml").write_text(json.dumps(config({"type": "mine.py:Copy", "schedule": schedule})))
        return "mine.yaml"

    monkeypatch.chdir(tmp_path)
    return write


class Inline(Pool):
    """Spares a test the start of a process."""

    def run(self, configs):
        yield from ((name, outcome_of(each)) for name, each in configs.items())


def searched(source, settings=(), budget=60):
    tuning = Tuning(source, settings)
    tuning.search(Inline(1), budget, lambda done, total: None)
    return tuning


def test_a_users_kernel_is_tuned_and_the_config_runs(copy):
    done = command("tune", copy(pause=700), "-o", "out/best.yaml", "--jobs", 1)
    assert done.status == 0 and "Simulated 10 schedules" in done.out and "dropped 6" in done.out
    assert "That is the whole space" in done.out and "default" in done.out and "your config" in done.out
    assert "no validated error for this kernel" in done.out
    best = npusim.simulate("out/best.yaml")
    assert best.summary["config"]["kernel"]["schedule"] == {"tile": 4096, "pause": 0, "synced": True}
    assert f"{best.time_us:.2f}" in done.out and best.summary["numerics"]["passed"]


def test_a_gain_is_weighed_against_the_error_of_the_nearest_published_rows():
    tuning = searched("matmul", ["kernel.m=128", "kernel.n=256", "kernel.k=256"], budget=2)
    evidence = tuning.default.outcome.figures["evidence"]
    assert "smaller than the model's validated error" in _weighed(0.009 * evidence["mean_error_percent"], evidence)
    assert "larger than the model's validated error" in _weighed(0.011 * evidence["mean_error_percent"], evidence)


def test_a_winner_with_a_race_gives_way(copy):
    tuning = searched(copy(synced=(True, False)), ["kernel.schedule.pause=0"])
    assert tuning.winner(Inline(1)).schedule == {"tile": 4096, "pause": 0, "synced": True}
    assert tuning.ranked[0].check.reason.startswith("race")


def test_nothing_is_written_if_no_schedule_passes(copy):
    done = command("tune", copy((False,)), "--set", "kernel.schedule.synced=false", "-o", "best.yaml", "--jobs", 1)
    assert done.status == 1 and "No schedule passed" in done.out and not Path("best.yaml").exists()


def test_the_budget_holds_and_set_pins_a_key(copy):
    tuning = searched(copy(), budget=4)
    assert (tuning.runs, tuning.complete) == (4, False)
    assert {trial.schedule["tile"] for trial in searched(copy(), ["kernel.schedule.tile=512"]).ranked} == {512}


def test_refusals(copy):
    source = copy()
    assert "tune did not write it" in command("tune", source, "-o", source).err
    assert "has nothing to tune" in command("tune", "add").err
    assert "lists of plain values" in command("tune", copy(synced=())).err
    Path("mine.py").write_text(KERNEL)
    assert "schedule_space failed: exception: NameError" in command("tune", source).err


@pytest.mark.parametrize("name", ["fa_prefill", "fa_decode", "fa_pto", "mla_decode", "mla_prolog", "matmul"])
def test_a_built_in_space_has_two_or_more_legal_values_a_key(name):
    tuning = Tuning(name)
    kept = {"style": "pto"} if name == "fa_pto" else {}

    def legal(key, value):
        try:
            return npusim.Config(**tuning.written(kept | {key: value}))
        except npusim.ConfigError:
            return None

    for key, values in tuning.space.items():
        assert sum(bool(legal(key, value)) for value in values) >= min(2, len(values))


@pytest.mark.slow
def test_tune_matches_an_exhaustive_sweep(tmp_path):
    held = {"tile_m": 128, "l1_ka": 128, "l1_kb": 128, "l0_k": 64, "shuffle_k": "false", "swizzle": "[3, 0]"}
    settings = ["kernel.m=640", "kernel.k=256", *(f"kernel.schedule.{key}={value}" for key, value in held.items())]
    tuning = searched("matmul", settings)
    flags = [
        f"--vary=kernel.schedule.{key}={json.dumps(tuning.space[key])[1:-1]}" for key in tuning.space.keys() - held
    ]
    command("sweep", "matmul", *(f"--set={setting}" for setting in settings), *flags, "--out", tmp_path, "--jobs", 1)
    rows = table(tmp_path)
    times = sorted(float(row["time_us"]) for row in rows if row["status"] == "ok")
    assert tuning.complete and len(times) < len(rows) == 14
    assert [trial.time_us for trial in tuning.ranked] == times


@pytest.mark.slow
def test_a_long_decode_of_one_sequence_gains_a_fifth():
    tuning = searched("fa_decode", ["kernel.kv_len=8192"], budget=12)
    assert tuning.winner(Inline(1)).time_us <= 0.8 * tuning.default.time_us
