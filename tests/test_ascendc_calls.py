"""The calls of ascendc/calls.cpp, against numpy."""

import numpy as np
import pytest
from ascendc_support import SOURCES, needs_clang
from support import config

import npusim

pytestmark = [needs_clang, pytest.mark.slow]
X = np.random.default_rng(0).standard_normal(1024, np.float32)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    X.tofile(file := tmp_path_factory.mktemp("calls") / "x.bin")
    return npusim.simulate(config({"type": "ascendc", "sources": [SOURCES / "calls.cpp"], "argv": [str(file)]}))


@pytest.fixture(scope="module")
def y(result):
    return np.array(result.summary["program"]["stdout"].split(), np.float32).reshape(-1, 1024)


def test_each_launch_has_its_own_kind_of_core_and_no_finding(result):
    assert result.findings == []
    assert [bool(each["cores"]["cube"]) for each in result.summary["launches"]] == [False] * 11 + [True]


def test_reductions(y):
    x = X[:1000]
    expected = [x.max(), x.argmax(), x.min(), x.sum(), X.reshape(-1, 64)[:5, :40].sum()]
    assert y[0, [0, 1, 8, 16, 24]] == pytest.approx(expected, rel=1e-5)


def test_a_full_sort(y):
    order = np.argsort(-X[:480])
    assert np.array_equal(y[1, :480], X[order]) and np.array_equal(y[1, 512:992], order)


def test_selections(y):
    x, kept = X[:256], X[:256][X[:256] > 0]
    assert np.array_equal(y[2, :256], np.where(x > 0, x, -1))
    assert y[2, 512] == len(kept) and np.array_equal(y[2, 256:][: len(kept)], kept)
    assert np.array_equal(y[2, 520:620], X[100:0:-1])


def test_transposes(y):
    assert np.array_equal(y[3, :512], X[:512].astype(np.float16).reshape(2, 16, 16).swapaxes(1, 2).ravel())


def test_a_padded_load_is_added_to_a_filled_output(y):
    assert np.array_equal(y[4, :17], np.float32([9, *X[3:8], 9, 9, 9, *X[9:14], 9, 9, 0]) + 2)


def test_the_system_counter_runs_at_50_mhz(y, result):
    assert y[5, 0] / 50 == pytest.approx(result.summary["launches"][5]["time_us"], rel=0.2)


def test_activations_and_an_operator(y):
    x, other = X[:100], X[128:228]
    expected = [1 / (1 + np.exp(-x)), x / (1 + np.exp(-x)), np.maximum(x - other, 0), x * other]
    assert np.allclose(y[6, :512].reshape(4, 128), np.pad(expected, ((0, 0), (0, 28))), rtol=1e-5, atol=0)


def test_broadcasts(y):
    narrow = [np.pad(each, (0, 4)) for each in (np.tile(X[:3], 20), X[:20].repeat(3))]
    assert np.array_equal(y[7], np.concatenate([*narrow, np.tile(X[:16], 20), X[:20].repeat(16), np.zeros(256)]))


def test_reductions_by_pattern(y):
    wide, narrow = X[:912].reshape(6, 152)[:, :150], X[:320].reshape(20, 16)[:, :13]
    for start, expected in ((0, wide.max(1)), (8, narrow.min(1)), (32, narrow.sum(0)), (48, wide.sum(1))):
        assert y[8, start:][: len(expected)] == pytest.approx(expected, abs=1e-5)


def test_a_cast_and_a_gather_in_place_and_a_sort_at_any_block(y):
    assert np.array_equal(y[9, :512], X[np.r_[np.arange(128) ^ 1, 128:512]].astype(np.float16))
    assert np.array_equal(y[9, 520:584:2], np.sort(X[8:40])[::-1])


def test_strips_in_ub_and_a_cast_that_keeps_the_low_bits(y):
    rows = np.pad(X[:80].reshape(4, 20)[:, :11], ((0, 0), (0, 5)))
    assert np.array_equal(y[10, :66], [*rows.reshape(4, 2, 8).swapaxes(0, 1).ravel(), 70000 - 65536, 0.5])


def test_a_product_with_a_bias(y):
    a, b = X[:256].reshape(2, 16, 8)
    assert np.allclose(y[-1, :256].reshape(16, 16), np.maximum(a @ b.T + X[256:272], 0), atol=1e-5)
