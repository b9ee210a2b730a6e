"""Accuracy must not get worse. After a deliberate change, run `npusim calibrate` and record the new figures."""

import re
from statistics import fmean

import pytest
from support import ROOT

from npusim.explore.points import published
from npusim.explore.validation import validate

# The error in time, in percent, of rows that are quick to run and cover each mechanism.
RECORDED = {
    "pto_fa_jit_x86-01": 2.1,
    "pto_fa_jit_x86-04": -5.0,
    "pto_fa_jit_x86-15": -6.1,
    "pto_fa_jit_x86-18": -0.4,
    "catlass23_hust-01": -2.4,
    "ascendc_matmul_steps-02": 11.2,
    "cannbench_gemm-03": 0.1,
    "catlass_tuning-01": 11.3,
    "catlass_tuning-02": 3.3,
    "catlass_tuning-05": -8.5,
    "catlass_tuning-06": -7.2,
    "catlass_tuning-09": -6.4,
    "catlass_tuning-10": -3.1,
    "ascendc_datacopy-04": -15.4,
    "ascendc_datacopy-06": -0.6,
    "ascendc_datacopy-11": -3.1,
    "ascendc_datacopy-12": 1.4,
    "ascendc_datacopy-13": -0.1,
    "ascendc_add-04": 5.4,
    "a3_copy_latency-01": 4.6,
    "a3_copy_latency-20": 3.6,
    "pto_tget-01": 2.1,
    "pto_tget-07": -1.6,
}


def test_the_quick_rows_are_as_close_to_silicon_as_recorded():
    report = validate(published(list(RECORDED)))
    errors = {point["id"]: abs(point["error_percent"]) for point in report["points"]}
    assert {row: error for row, error in errors.items() if error > abs(RECORDED[row]) + 1.5} == {}
    assert fmean(errors.values()) <= fmean(map(abs, RECORDED.values())) + 0.3
    assert [pair["ranked_as_measured"] for pair in report["pairs"]] == [True] * 3


@pytest.mark.slow
def test_the_same_schedule_rows_meet_their_limits_as_the_docs_say():
    report = validate([each for each in published() if each.series.schedule == "same" and not each.series.on_gpu])
    means = {each["set"]: each["mean_error_percent"] for each in report["sets"]}
    assert means["fit, same schedule"] <= 6
    assert means["check, same schedule"] <= 12
    assert report["ratios"]["mean_error_points"] <= 8
    page = (ROOT / "docs" / "accuracy.md").read_text()
    for group in report["groups"]:
        assert group["mean_error_percent"] <= 10 or not group["set"].startswith("fit")
        stated = re.search(rf"^\| `{group['group']}` \|.*?\| {group['rows']} \| ([\d.]+)%", page, re.MULTILINE)
        assert float(stated[1]) == pytest.approx(group["mean_error_percent"], abs=0.5), group["group"]
