"""What a run says of its accuracy, and that the errors behind it are today's."""

import runpy

import pytest
from support import ROOT, command, config

import npusim
from npusim.explore.points import published
from npusim.explore.prediction import Predictor
from npusim.run import evidence

SCRIPT = runpy.run_path(str(ROOT / "benchmarks" / "published_errors.py"))
ROWS = {each.row.id: each for each in published() if SCRIPT["counts"](each)}
SHIPPED = {row.id: row for row in evidence.timings()}
TIMING_ONLY = {"numerics": False, "hazards": False, "trace": False}
MATMUL = {"type": "matmul", "m": 128, "n": 256, "k": 256}
QUICK = (
    "pto_fa_jit_x86-01", "pto_fa_jit_x86-17", "pto_dsl_fa_a3-01", "catlass23_hust-01", "catlass_tuning-02",
    "catlass00_longk-01", "b4_train_matmul-02", "ascendc_datacopy-12", "ascendc_add-04", "a3_chip_copy-04",
    "b4_train_vector-41", "pto_stream_v2c-01", "zju_empty-02", "pto_tget-01", "fanpu_mla_decode-01",
    "cannbench_mla_prolog-02", "cannbench950_gqa-02", "trtllm-dense-short-h100-04",
)  # fmt: skip


def assert_fresh(ids):
    predict = Predictor()
    for row_id in ids:
        now, shipped = SCRIPT["timing"](ROWS[row_id], predict), SHIPPED[row_id]
        hint = f"{row_id}: run benchmarks/published_errors.py"
        assert now[:4] == shipped[:4], hint
        assert now.preset_error_percent == pytest.approx(shipped.preset_error_percent, abs=0.3), hint


def test_the_shipped_errors_are_up_to_date():
    assert list(SHIPPED) == list(ROWS)
    assert_fresh(QUICK)


@pytest.mark.slow
def test_so_is_the_shortest_row_of_each_group():
    by_length = sorted(ROWS.values(), key=lambda each: -each.row.time_us)
    assert_fresh({each.series.group: each.row.id for each in by_length}.values())


def test_the_docs_tables_are_those_errors():
    table = SCRIPT["table"]("ascend-a2")
    accuracy, readme = ((ROOT / page).read_text().splitlines() for page in ("docs/accuracy.md", "README.md"))
    assert set(table) <= set(accuracy)
    assert set(SCRIPT["table"]("ascend-950")) <= set((ROOT / "docs/ascend-950.md").read_text().splitlines())
    repeated = [line for line in readme if line.startswith("| `")]
    assert repeated and set(repeated) <= set(table)


def test_a_timed_schedule_finds_its_own_group():
    for row in SHIPPED.values():
        nearest = evidence.nearest(row.case)
        assert row in nearest or not row.same_schedule, row.id
        assert {each.case[:3] + each.case[4:] for each in nearest} == {row.case[:3] + row.case[4:]}


def test_the_summary_has_the_mean_error_of_the_nearest_rows():
    summary = npusim.simulate(ROWS["pto_fa_jit_x86-01"].source()).summary
    errors = [abs(row.error_percent) for row in SHIPPED.values() if row.group == "pto_fa_jit_x86" and not row.case.long]
    assert summary["evidence"] == {
        "level": "same_schedule",
        "groups": ["pto_fa_jit_x86"],
        "rows": 19,
        "mean_error_percent": pytest.approx(sum(errors) / 19, abs=0.05),
    }
    assert summary["validation"].startswith("same schedule: ") and "(few cores, up to 100 us)" in summary["validation"]


@pytest.mark.parametrize(("chip", "on_gpu"), [("ascend-910b2", False), ("h100-sxm", True)])
def test_rows_of_another_family_do_not_count(chip, on_gpu):
    kernel = {"type": "flash_attention", "batch": 2, "q_len": 1, "kv_len": 256, "heads": 8, "head_dim": 128}
    groups = npusim.simulate({"hardware": chip, "kernel": kernel, "simulation": TIMING_ONLY}).summary["evidence"][
        "groups"
    ]
    assert groups and {each.series.on_gpu for each in published(groups)} == {on_gpu}


@pytest.mark.parametrize(
    ("source", "sentence"),
    [
        (
            config(MATMUL, {"ub_kib": 256}),
            "not compared with silicon on this modified chip (on a preset, related kernel",
        ),
        (
            {
                "hardware": "ascend-910b2",
                "kernel": {"type": f"{ROOT}/examples/tutorial/add.py:Add", "tiles": 2},
            },
            "not compared with silicon",
        ),
    ],
)
def test_a_modified_chip_and_a_users_kernel_have_none(source, sentence):
    summary = npusim.simulate(source).summary
    assert summary["evidence"] == {"level": "none", "groups": [], "rows": 0, "mean_error_percent": None}
    assert summary["validation"].startswith(sentence)


def explained(*arguments):
    return " ".join(command("explain", *arguments).out.split())


def test_explain_grades_the_constants_that_it_blames():
    launch = ROOT / "examples" / "empty_kernel.yaml"
    assert "measured (launch_us" in explained(launch)
    assert "your own (launch_us" in explained(launch, "--set", "hardware.launch_us=1")
    graph = explained(
        "mla_prolog", "--set", "kernel.heads=16", "--set", "kernel.hidden=512", "--set", "kernel.schedule.tile_batch=2"
    )
    assert "only a guess (ai_cpu.dispatch_cycles, ai_cpu.poll_cycles, ai_cpu.release_cycles)" in graph
    assert "So its share is a guess too" in graph
