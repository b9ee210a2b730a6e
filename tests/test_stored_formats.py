"""What a release stored opens whole in every later one. A sample is never edited: a new format gets a new folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML
from support import command

import npusim
from npusim.api import run_config
from npusim.explore import journal

SAMPLES = Path(__file__).parent / "samples" / "format-1"


def read(path):
    return YAML(typ="safe").load(path)


def holds(now, stored):
    """A later release may add keys."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    return now == stored


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_a_config_with_every_key_runs_on_a_chip_with_every_constant(path):
    stored = read(path)
    stored["hardware"] = read(path.parent / stored["hardware"])
    del stored["hardware"]["format"]
    result = npusim.simulate(path)
    assert result.time_us > 0
    assert holds(result.summary["config"], stored)


def test_a_run_loads_draws_and_runs_again():
    folder = SAMPLES / "run"
    loaded = npusim.load(folder)
    assert holds(loaded.summary, json.loads((folder / "summary.json").read_text()))
    assert "cube0  M" in [label.get_text() for axes in loaded.plot_timeline().axes for label in axes.get_yticklabels()]
    assert "The costliest line is" in command("explain", folder).out
    again = npusim.simulate(loaded.summary["config"])
    assert (again.tables["block_table"] == loaded.tables["block_table"]).all()
    np.testing.assert_allclose(again.outputs["o"], loaded.outputs["o"], atol=2e-3)


def test_a_sweep_keeps_its_points_and_can_go_on(tmp_path):
    folder = shutil.copytree(SAMPLES / "sweep", tmp_path / "sweep")
    with journal.opened(folder) as kept:
        assert [outcome.figures["cycles"] for outcome in kept.outcomes.values()] == [2612, 3168]
    config = SAMPLES / "configs" / "matmul.yaml"
    assert command("sweep", config, "--vary", "kernel.k=64,128,256", "--jobs", 1, "--out", folder).status == 0
    assert len((folder / "results.csv").read_text().splitlines()) == 4


def test_a_copied_kernel_runs_as_the_built_in_one_does():
    small = ["kernel.q_len=200", "kernel.kv_len=700", "kernel.heads=4", "kernel.kv_heads=2"]
    copied = run_config(SAMPLES / "copied_kernel" / "fa_prefill.yaml", small)
    assert copied.summary["numerics"]["passed"] and copied.summary["status"] == "ok"
    assert copied.cycles == run_config("fa_prefill", small).cycles
