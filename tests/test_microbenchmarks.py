import numpy as np
import pytest
from support import ROOT, config, refusal

import npusim

X = np.arange(10 * 100, dtype=np.float32).reshape(10, 100)


def copy(path, repeats=1, **schedule):
    schedule = {"cores": 3, "tile_rows": 3, "tile_cols": 32} | schedule
    keys = {"path": path, "dtype": "fp32", "rows": 10, "cols": 100, "repeats": repeats, "schedule": schedule}
    return config({"type": "copy", **keys})


@pytest.mark.parametrize("path", ["gm_to_ub", "gm_to_l1"])
@pytest.mark.parametrize(("bands", "last_rows"), [("own", [3, 7, 8]), ("all", [8, 8, 8]), ("all_rotated", [8, 3, 7])])
def test_each_reading_core_ends_on_its_last_tile(path, bands, last_rows):
    result = npusim.simulate(copy(path, bands=bands), {"x": X})
    assert np.array_equal(result.outputs["y"], X[last_rows, 96:])


@pytest.mark.parametrize(("keys", "passes"), [({}, 1), ({"repeats": 3, "column_slices": 2}, 3), ({"bands": "all"}, 3)])
def test_every_byte_is_read_once_a_pass(keys, passes):
    assert npusim.simulate(copy("gm_to_ub", **keys)).summary["memory"]["gm_read_bytes"] == passes * X.nbytes


def test_writing_cores_fill_the_matrix_with_their_tile():
    y = npusim.simulate(copy("ub_to_gm", wait=True), {"x": X[:3, :32]}).outputs["y"]
    assert np.array_equal(y, X[[0, 1, 2, 0, 0, 1, 2, 0, 0, 1]][:, np.arange(100) % 32])


@pytest.mark.parametrize("path", ["gm_to_ub", "ub_to_gm", "gm_to_gm"])
def test_the_gap_after_each_row_is_left_alone(path):
    source = copy(path, wait=True)
    source["kernel"]["pitch"] = 128
    summary = npusim.simulate(source).summary
    assert summary["numerics"]["passed"] and not summary["findings"]
    assert summary["memory"]["gm_read_bytes" if path == "gm_to_ub" else "gm_write_bytes"] == X.nbytes


def test_a_copy_within_gm_gives_its_input():
    assert np.array_equal(npusim.simulate(copy("gm_to_gm"), {"x": X}).outputs["y"], X)


@pytest.mark.parametrize("direction", ["cube_to_vector", "vector_to_cube"])
def test_a_hand_off_round_takes_two_flags(direction):
    def cycles(cross_core_cycles):
        kernel = {"type": f"{ROOT}/examples/handoff.py:Handoff", "direction": direction, "rounds": 5, "groups": 1}
        result = npusim.simulate(config(kernel, {"cross_core_cycles": cross_core_cycles}))
        assert result.summary["numerics"]["passed"] and not result.findings
        return result.cycles

    assert cycles(2100) - cycles(2000) == pytest.approx(5 * 2 * 100, abs=5)


def test_waiting_exposes_each_latency():
    streamed, waited = (npusim.simulate(copy("gm_to_ub", 10, cores=1, wait=wait)).cycles for wait in (False, True))
    assert waited - streamed > 150 * 10 * 4 * 4


@pytest.mark.parametrize("schedule", [{}, {"cores": 3, "tile": 100, "buffers": 1}, {"tile": 48, "bypass_l2": True}])
def test_add_sums_a_ragged_length(schedule):
    x, y = np.random.default_rng(0).standard_normal((2, 5003)).astype(np.float16)
    result = npusim.simulate(config({"type": "add", "length": 5003, "schedule": schedule}), {"x": x, "y": y})
    assert np.array_equal(result.outputs["z"], x + y)
    assert not result.findings


def test_a_tile_off_the_banks_period_halves_the_vector_time():
    def vector_cycles(tile):
        kernel = {"type": "add", "length": 16 * tile, "schedule": {"cores": 1, "tile": tile}}
        result = npusim.simulate(config(kernel, {"launch_us": 0}, numerics=False))
        return result.summary["ratios"]["aiv_vec_ratio"] * result.cycles / 16

    assert vector_cycles(16384) == pytest.approx(2 * 128 + 22, abs=1)
    assert vector_cycles(16256) == pytest.approx(127 + 22, abs=1)


def test_bad_blocks_are_refused():
    assert "cores = 25: must be at most 24, the chip's cube cores" in refusal(copy("gm_to_l1", cores=25))
    assert "bands = 'all': must be own for ub_to_gm" in refusal(copy("ub_to_gm", bands="all"))
    assert "do not hold tile = 20000" in refusal(config({"type": "add", "length": 9, "schedule": {"tile": 20000}}))
