"""A direct path between cube and vector cores, and other changes to the chip."""

import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, config, fault_of, refusal

import npusim
from npusim.lang import CubeCore

PATH = {"cube_vector_bytes_per_cycle": 128, "cube_cores": 2}
PROBLEM = {"type": "flash_attention", "q_len": 128, "kv_len": 1024, "heads": 2}
DIRECT = PROBLEM | {"schedule": {"handoff": "direct"}}


@given(
    lengths=st.lists(
        st.tuples(st.sampled_from([1, 7, 64, 129]), st.sampled_from([0, 1, 127, 200, 513])), min_size=1, max_size=2
    ),
    mask=st.sampled_from(["none", "causal"]),
    heads=st.sampled_from([1, 3]),
    prelaunch=st.integers(0, 2),
    ub_kib=st.sampled_from([192, 512]),
    more=st.sampled_from([{}, {"head_dim": 59}, {"head_dim": 200}, {"return_lse": True, "page_size": 16}]),
    dispatch=st.sampled_from([{}, {"kv_splits": 2}, {"scheduler": "persistent"}]),
)
def test_values_and_no_hazards(lengths, mask, heads, prelaunch, ub_kib, more, dispatch):
    q_lens, kv_lens = [q_len for q_len, _ in lengths], [q_len + keys for q_len, keys in lengths]
    kernel = PROBLEM | more | {"q_len": q_lens, "kv_len": kv_lens, "heads": heads, "kv_heads": 1, "mask": mask}
    schedule = {"handoff": "direct", "prelaunch": prelaunch} | dispatch
    result = npusim.simulate(config(kernel | {"schedule": schedule}, PATH | {"ub_kib": ub_kib}))
    assert (result.summary["numerics"]["passed"], result.findings) == (True, [])


def test_only_the_output_is_written_to_gm_and_the_bits_are_the_same():
    direct = npusim.simulate(config(DIRECT, PATH))
    tiles = direct.summary["config"]["kernel"]["schedule"] | {"handoff": "gm"}
    through_gm = npusim.simulate(config(PROBLEM | {"schedule": tiles}, PATH))
    assert direct.summary["memory"]["gm_write_bytes"] == direct.outputs["o"].nbytes
    assert (direct.outputs["o"] == through_gm.outputs["o"]).all()
    assert direct.cycles < through_gm.cycles
    assert npusim.simulate(direct.summary["config"]).cycles == direct.cycles


def test_a_race_into_another_cores_buffer_is_found(monkeypatch):
    wait = CubeCore.cross_wait
    monkeypatch.setattr(CubeCore, "cross_wait", lambda core, flag: flag == 6 or wait(core, flag))
    races = [each for each in fault_of(config(DIRECT, PATH, numerics=False)).findings if each.kind == "race"]
    assert "UB block_out" in races[0].message
    assert {at.pipe for at in races[0].locations} == {"FIX", "V"}


def test_what_it_cannot_do_is_refused():
    assert "kernel.schedule.handoff = 'direct': ascend-910b2 has no such path" in refusal(config(DIRECT))
    assert "handoff direct does not do an int8 cache" in refusal(config(DIRECT | {"kv_dtype": "int8"}, PATH))


@pytest.mark.parametrize(
    ("kernel", "key", "sizes"), [(PROBLEM, "softmax_rows", [16, 24]), (DIRECT, "tile_kv", [128, 256])]
)
def test_default_sizes_follow_the_chip(kernel, key, sizes):
    runs = [config(kernel, PATH | {"ub_kib": kib}, numerics=False) for kib in (192, 256)]
    assert [npusim.simulate(run).summary["config"]["kernel"]["schedule"][key] for run in runs] == sizes


@pytest.mark.slow
def test_the_example_compares_the_three_changes(capsys):
    runpy.run_path(str(ROOT / "examples" / "what_would_help.py"), run_name="__main__")
    rows = [line for line in capsys.readouterr().out.splitlines() if " us " in line]
    assert len(rows) == 5
    assert len({row.split(" us ")[0].split()[-1] for row in rows}) == 5
