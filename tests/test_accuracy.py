"""Accuracy must not get worse. The errors are the shipped ones, which test_evidence.py holds to the simulator."""

import re
from statistics import fmean

import pytest
from support import ROOT

import npusim
from npusim.explore.points import published
from npusim.explore.validation import validate
from npusim.run.evidence import timings

ERRORS = {row.id: row.preset_error_percent for row in timings()}
FITTED = {each.series.group for each in published() if each.series.use == "fit" and not each.series.on_gpu}


def mean_error(rows):
    return fmean(abs(ERRORS[each.row.id]) for each in rows)


@pytest.mark.parametrize("group", sorted(FITTED))
def test_each_fitted_group_is_close_to_silicon(group):
    rows = [each for each in published([group]) if each.series.use == "fit"]
    assert mean_error(rows) <= (6 if group == "pto_fa_jit_x86" else 10)


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [
        *((f"pto_fa_jit_x86-{number}", 12) for number in range(17, 21)),  # on 16 cores
        ("pto_dsl_fa_a3", 10),
        ("tilelang_fa", 10),
        ("catlass23_hust", 10),
        ("catlass_tuning", 12),
        ("pto_stream_*", 12),
        ("b4_train_fa", 20),
        ("cannbench_mla_prolog", 15),
        ("tilelang_indexer", 15),
        ("fa3-paper-*", 15),
    ],
)
def test_so_are_these_rows(pattern, limit):
    assert mean_error(each for each in published([pattern]) if each.row.id in ERRORS) <= limit


def test_tuning_pairs_are_ranked_as_measured():
    assert [pair["ranked_as_measured"] for pair in validate(published(["catlass_tuning"]))["pairs"]] == [True] * 3


@pytest.mark.slow
def test_a_longer_sync_period_slows_long_attention_as_on_silicon():
    [row] = published(["pto_dsl_fa_a3-06"])
    timing_only = {"simulation": {"numerics": False, "hazards": False, "trace": False}}
    four, eight = (
        npusim.simulate(row.source({"q_len": 3072, "schedule.sync_period": period}) | timing_only).time_us
        for period in (4, 8)
    )
    assert 1.05 <= eight / four <= 1.15


def test_the_docs_state_each_groups_errors():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("accuracy.md", "ascend-950.md"))
    stated = re.findall(
        r"^\| `(\w+)` \|.*?\| (fit|check), (same|related) \| (\d+) \| ([\d.]+)% \| ([\d.]+)%", page, re.M
    )
    held_out = {row.id: abs(row.error_percent) for row in timings()}
    assert {group for group, *_ in stated} >= FITTED
    for group, use, schedule, count, held, mean in stated:
        rows = [each for each in published([group]) if (each.series.use, each.series.schedule) == (use, schedule)]
        figures = len(rows), fmean(held_out[each.row.id] for each in rows), mean_error(rows)
        assert (int(count), float(held), float(mean)) == pytest.approx(figures, abs=0.06), group
