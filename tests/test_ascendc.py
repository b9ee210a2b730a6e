"""Ascend C, as a user runs it: the examples, both ways to launch, and the commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ascendc_support import EXAMPLES, TIMING, needs_clang, text_at
from support import command, config, fault_of, refusal, relative_rms

import npusim
from npusim.run.config import read_source

pytestmark = needs_clang
ADD = {"type": "ascendc", "sources": [EXAMPLES / "add.cpp"], "argv": [3, 10000]}
X = np.random.default_rng(0).random((64, 1024), np.float32)


def row_scale(**changes):
    return read_source(EXAMPLES / "row_scale.yaml").data["kernel"] | changes


def test_a_main_runs_and_checks_its_own_result():
    outcome = command("run", EXAMPLES / "add.cpp", "--json", "--", 3, 10000)
    summary = json.loads(outcome.out)
    assert (outcome.status, summary["findings"], summary["program"]["exit_status"]) == (0, [], 0)
    assert summary["program"]["stdout"].startswith("passed")
    assert [launch["name"] for launch in summary["launches"]] == ["add"]
    assert summary["tile_instructions"] == 3 * 3 * 4  # blocks, tiles, and two loads, an add and a store
    assert summary["memory"]["gm_read_bytes"] == 2 * 3 * 10000 * 2
    assert summary["memory"]["buffers"]["UB"]["peak_bytes"] == 6 * 8192
    assert {"xQueue[0]", "zQueue[1]"} <= {each["name"] for each in summary["allocations"]}


def test_no_switch_changes_the_time():
    full, bare = npusim.simulate(config(ADD)), npusim.simulate(config(ADD, **TIMING))
    assert (bare.cycles, bare.summary["numerics"]) == (full.cycles, None)
    assert "Values were computed" in bare.summary["warnings"][0]  # main fails without them


@pytest.mark.slow
def test_a_warm_start_is_quicker():
    assert npusim.simulate(config(ADD, l2="warm")).cycles < npusim.simulate(config(ADD)).cycles


@pytest.mark.slow
def test_more_blocks_than_cores_run_in_turn():
    summary = npusim.simulate(config(ADD | {"argv": [7, 256]}, {"cube_cores": 2})).summary
    assert (summary["program"]["exit_status"], len(summary["cores"]["vector"]["total"])) == (0, 4)


def test_the_timeline_has_the_kernels_functions_and_lines():
    labels = [label for label in npusim.simulate(config(ADD))._trace.labels if label.kind == "run"]
    assert {label.stage for label in labels} == {"CopyIn", "Compute", "CopyOut"}
    assert {text_at(label).strip() for label in labels if label.stage == "Compute"} == {"Add(z, x, y, count);"}


@pytest.mark.slow
def test_an_entry_takes_tensors_and_tiling_data(tmp_path):
    expected = X / X.sum(axis=1, keepdims=True, dtype=float)
    np.savez(tmp_path / "expected.npz", y=expected)
    result = npusim.simulate(config(row_scale()) | {"inputs": {"expected": tmp_path / "expected.npz"}}, {"x": X})
    assert relative_rms(result.outputs["y"], expected) < 1e-6
    assert (result.summary["numerics"]["passed"], result.findings) == (True, [])
    assert npusim.simulate(config(row_scale(), **TIMING), {"x": X}).cycles == result.cycles


@pytest.mark.slow
def test_tiling_data_can_be_a_file(tmp_path):
    kernel = row_scale()
    kernel["arguments"][3] = {"tiling": "RowScaleTiling", "file": str(tmp_path / "tiling.bin")}
    np.uint32([64, 1024]).tofile(tmp_path / "tiling.bin")
    assert np.allclose(npusim.simulate(config(kernel), {"x": X}).outputs["y"].sum(axis=1), 1)
    np.uint32([64]).tofile(tmp_path / "tiling.bin")
    assert "has 4 bytes, and RowScaleTiling has 8" in refusal(config(kernel))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "kind", "words"),
    [
        (63, "uninitialized", "1024 of 65536 elements of y are never written"),
        (65, "out_of_bounds", "of x, which has 262144"),
    ],
)
def test_wrong_tiling_data_is_found(rows, kind, words):
    kernel = row_scale()
    kernel["arguments"][3]["fields"]["rows"] = rows
    [finding] = fault_of(config(kernel), {"x": X}).findings
    assert (finding.kind, words in finding.message) == (kind, True)


@pytest.mark.slow
def test_a_number_must_fit_its_type():
    outcome = command("run", EXAMPLES / "row_scale.yaml", "--set", "kernel.arguments.3.fields.rows=-1")
    assert (outcome.status, "arguments[3].fields.rows: does not fit" in outcome.err) == (2, True)


@pytest.mark.slow
def test_a_nan_is_traced_to_its_line():
    x = X.copy()
    x[5] = 0
    [finding] = fault_of(config(row_scale()), {"x": x}).findings
    assert (finding.kind, "Muls(" in text_at(finding.locations[-1])) == ("nan", True)


@pytest.mark.slow
def test_entries_pass_tensors_to_each_other():
    kernels = [row_scale(name="first"), row_scale(name="second", **{"from": {"x": "first.y"}})]
    outputs = npusim.simulate({"hardware": "ascend-910b2", "kernels": kernels}, {"first.x": X}).outputs
    assert relative_rms(outputs["second.y"], X / X.sum(axis=1, keepdims=True)) < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kinds", "flops"),
    [("matmul", {"cube"}, 2 * 512**3), ("attention", {"cube", "vector"}, 4 * 512 * 256 * 128)],
)
def test_an_example_passes_on_the_cores_that_it_needs(name, kinds, flops):
    summary = npusim.simulate(EXAMPLES / f"{name}.cpp").summary
    assert (summary["findings"], summary["program"]["stdout"][:6]) == ([], "passed")
    assert summary["tflops"] * summary["time_us"] * 1e6 == pytest.approx(flops)
    assert {kind for kind, columns in summary["cores"].items() if columns} == kinds


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "calls", "advice"),
    [
        ("add", {"Add", "DataCopy"}, "SetFlag<HardEvent::V_MTE3>(id)"),
        ("matmul", {"LoadData", "DataCopy"}, "SetFlag<HardEvent::MTE1_MTE2>(id)"),
        ("attention", {"Fixpipe", "DataCopy"}, "CrossCoreSetFlag<2, PIPE_FIX>(id)"),
    ],
)
def test_a_broken_twin_has_its_race_at_its_lines(name, calls, advice):
    race = fault_of(EXAMPLES / f"{name}_broken.yaml").findings[0]
    assert (race.kind, advice in race.message) == ("race", True)
    assert {text_at(at).strip().partition("(")[0] for at in race.locations} == calls
    for at in race.locations:
        assert at.stack[0].startswith(f"{at.file}:{at.line} in ")
        assert [frame.rpartition(" ")[2] for frame in at.stack[-2:]] == [name, "main"]


@pytest.mark.slow
def test_init_writes_a_kernel_that_runs_with_headers_and_defines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("init", "my_ascendc", "-o", "my relu.yaml").status == 0
    assert "0 of 524288 elements are wrong" in command("run", "my relu.yaml", "--out", "run").out
    assert "my relu.cpp:" in command("explain", "run").out
    shutil.copy(EXAMPLES / "add.cpp", ".")
    outcome = command("run", "add.cpp", "-I", EXAMPLES, "-D", "TILE=32768")
    assert (outcome.status, "UB needs 262144 bytes" in outcome.out, "InitBuffer" in outcome.out) == (1, True, False)


@pytest.mark.slow
def test_a_sweep_runs_again_when_a_header_changes(tmp_path):
    for name in ("add.cpp", "host.h"):
        shutil.copy(EXAMPLES / name, tmp_path)

    def sweep():
        command(
            "sweep",
            tmp_path / "add.cpp",
            "--vary",
            "kernel.defines.BUFFERS=1,2",
            "--jobs",
            1,
            "--out",
            tmp_path / "out",
        )
        return [line.split(",") for line in Path(tmp_path, "out", "results.csv").read_text().splitlines()]

    heading, single, double = sweep()
    assert float(double[heading.index("time_us")]) < float(single[heading.index("time_us")])
    header = tmp_path / "host.h"
    header.write_text(header.read_text().replace("? 0 : 1", "? 5 : 1"))
    assert [row[heading.index("status")] for row in sweep()[1:]] == ["fault", "fault"]


PAIRED = """#include "kernel_operator.h"
using namespace AscendC;
__global__ __mix__(1, 1) void paired(GM_ADDR table, GM_ADDR y, GM_ADDR tiling) {
    GET_TILING_DATA(sizes, tiling);
    if ASCEND_IS_AIC return CrossCoreSetFlag<2, PIPE_FIX>(0);
    CrossCoreWaitFlag(0);
    const LocalTensor<DTYPE_Y> row(TPosition::VECCALC, 0, 8);
    for (int i = 0; i < ((__gm__ int32_t*)table)[GetBlockIdx()]; ++i) {
        Duplicate(row, TILING_KEY_IS(7) ? sizes.values[GetBlockIdx()] * sizes.inner.scale : 0, 8);
        PipeBarrier<PIPE_ALL>();
    }
    GlobalTensor<DTYPE_Y> out;
    out.SetGlobalBuffer((__gm__ DTYPE_Y*)y);
    DataCopy(out[8 * GetBlockIdx()], row, 8);
}
"""


@pytest.mark.slow
def test_an_operator_with_one_vector_core_per_block_a_table_and_no_tiling_struct(tmp_path):
    (tmp_path / "paired.asc").write_text(PAIRED)
    kernel = {"type": "ascendc", "sources": [tmp_path / "paired.asc"], "entry": "paired", "blocks": 3, "tiling_key": 7}
    kernel["arguments"] = [
        {"input": "table", "shape": [3], "dtype": "int32"},
        {"output": "y", "shape": [4, 8], "dtype": "fp32", "partial": True},
        {"tiling": "Sizes", "fields": {"values": [2, 4, 6], "inner": {"scale": 0.5}}},
    ]
    table = {"table": np.array([1, 9, 4])}
    full, bare = npusim.simulate(config(kernel), table), npusim.simulate(config(kernel, **TIMING), table)
    assert full.outputs["y"][:, 0].tolist() == [1, 2, 3, 0]
    assert (bare.cycles, bare.summary["tile_instructions"]) == (full.cycles, 14 + 3)
    assert [len(full.summary["cores"][kind]["total"]) for kind in ("cube", "vector")] == [3, 3]
    [warning] = bare.summary["warnings"]  # and none that values were computed
    assert "do not define Sizes" in warning
    assert "tiling_key: is required" in refusal(config(kernel | {"tiling_key": None}), table)
