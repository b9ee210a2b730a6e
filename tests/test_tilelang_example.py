"""The TileLang schedule in examples/, which is a user's kernel."""

import re
from collections import Counter

import pytest
from support import ROOT, calls_of, command, config, op_counts, refusal

import npusim

SOURCE = ROOT / "examples" / "tilelang_attention.py"


def tilelang(hardware=None, numerics=False, **keys):
    kernel = {"type": f"{SOURCE}:TileLangAttention", "q_len": 128, "kv_len": 2048, "heads": 1} | keys
    return config(kernel, hardware, numerics=numerics, trace=False)


@pytest.mark.parametrize(("steps", "depth", "period"), [(1, 14, 2), (15, 14, 2), (7, 3, 2), (3, 1, 1), (5, 2, 4)])
def test_values_match_the_reference(steps, depth, period):
    keys = {"kv_len": 128 * steps, "heads": 4, "kv_heads": 2, "fifo_depth": depth, "sync_period": period}
    summary = npusim.simulate(tilelang({"cube_cores": 3}, numerics=True, **keys)).summary
    assert summary["numerics"]["passed"]
    assert summary["findings"] == []


def test_a_round_has_the_instructions_of_the_schedule():
    def a_round(core):
        one, two = (
            sum((op_counts(recording) for recording, _ in calls_of(tilelang(kv_len=128 * 14 * n), core)), Counter())
            for n in (1, 2)
        )
        return two - one

    cube, vector = a_round("cube0"), a_round("vector0.0")
    assert [cube[name] for name in ("MTE2", "MTE1", "M", "FIX", "send")] == [42, 42 + 2, 28, 28, 7 + 7 + 1]
    assert [vector[name] for name in ("MTE2", "V", "MTE3", "send")] == [28, 14 * (15 + 8), 14, 7 + 2]


@pytest.mark.parametrize("change", [{"fifo_depth": 2}, {"sync_period": 14}], ids=str)
def test_less_overlap_takes_longer(change):
    assert npusim.simulate(tilelang(**change)).cycles > npusim.simulate(tilelang()).cycles


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kv_len": 100}, "kv_len = 100: must be a multiple of 128"),
        ({"heads": 3, "kv_heads": 2}, "heads = 3: must be a multiple of kv_heads (2)"),
        ({"fifo_depth": 16, "sync_period": 1}, "fifo_depth = 16: must be at most 15 x sync_period (1)"),
    ],
)
def test_refusals(keys, message):
    assert message in refusal(tilelang(**keys))


def test_it_uses_the_public_kernel_api_alone():
    assert re.findall(r"(?:from|import) (npusim\S*)", SOURCE.read_text()) == ["npusim.lang"]


@pytest.mark.slow
def test_its_config_runs_from_the_command_line():
    assert command("run", SOURCE.with_suffix(".yaml")).status == 0
