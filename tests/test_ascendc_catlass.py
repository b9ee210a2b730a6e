"""The vendor's CATLASS sources, unchanged. catlass_cases.py says how to give their paths."""

from pathlib import Path

import numpy as np
import pytest
from catlass_cases import ATTENTION, INCLUDE, STAND_INS, attention
from support import VENDOR_CASES, config, fault_of, needs_vendor_cases, relative_rms

import npusim
from npusim.isa.dtypes import numpy_dtype
from npusim.run.config import load_config

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not INCLUDE, reason="NPUSIM_CATLASS is not set")]
needs_source = pytest.mark.skipif(not ATTENTION, reason="NPUSIM_CATLASS_ATTENTION is not set")
TIMING = {"numerics": False, "hazards": False, "trace": False}


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """A source's path is part of its build, so the tests share one."""
    return tmp_path_factory.mktemp("catlass")


@pytest.fixture
def folder(shared_folder):
    for file in shared_folder.glob("*.bin"):
        file.unlink()
    return shared_folder


@needs_source
@needs_vendor_cases
@pytest.mark.parametrize("name", ["fa_readme_fp16", "fa_readme_bf16", "fa_gqa_decode_fp16", "fa_chunked_prefill_bf16"])
def test_attention_gives_the_vendors_values_with_no_race(name, folder):
    port, inputs = (
        load_config(VENDOR_CASES / name / "config.yaml")[0].kernel,
        np.load(VENDOR_CASES / name / "inputs.npz"),
    )
    for each in "qkv":
        inputs[each].astype(numpy_dtype(port.dtype)).tofile(folder / f"{each}.bin")
    result = npusim.simulate(config(attention(folder, port, inputs["block_table"])))
    expected = np.load(VENDOR_CASES / name / "expected.npz")["o"]
    o = np.fromfile(folder / "o.bin", numpy_dtype(port.dtype)).reshape(expected.shape)
    assert relative_rms(o, expected) < (0.01 if "bf16" in name else 0.002)
    assert "race" not in [finding.kind for finding in result.findings]


@needs_source
@pytest.mark.parametrize(
    "problem",
    [
        {"q_len": 4096, "kv_len": 4096, "mask": "causal"},
        {"batch": 64, "q_len": 1, "kv_len": 4096},
        {"q_len": [1, 300, 17, 128, 5, 700] * 4, "kv_len": [900, 300, 2100, 1500, 77, 1024] * 4, "mask": "causal"},
    ],
    ids=["prefill", "decode", "ragged"],
)
def test_attention_takes_the_time_of_its_port(problem, folder):
    run = config({"type": "flash_attention", "heads": 32, "kv_heads": 8, **problem}, **TIMING)
    port = npusim.simulate(run)
    real = npusim.simulate(config(attention(folder, load_config(run)[0].kernel, port.tables["block_table"]), **TIMING))
    assert real.time_us == pytest.approx(port.time_us, rel=0.01)


@needs_source
def test_a_dropped_wait_is_reported_at_its_line(folder):
    lines = Path(ATTENTION).read_text("utf-8").splitlines()
    dropped = max(n for n, line in enumerate(lines) if "CrossCoreWaitFlag(pvReady)" in line)
    lines[dropped] = ""
    port = load_config(config({"type": "flash_attention", "heads": 1, "q_len": 128, "kv_len": 512}))[0].kernel
    error = fault_of(config(attention(folder, port, range(4), "\n".join(lines)), numerics=False))
    race = next(finding for finding in error.findings if finding.kind == "race")
    [reader] = [at for at in race.locations if at.core.startswith("vector")]
    assert Path(reader.file).name == "attention.cpp"
    assert dropped < reader.line <= dropped + 3  # the call that follows the wait
    assert "catlass/epilogue" in reader.stack[-1]


def test_a_matmul_of_its_blocks_is_right():
    m, n, k = 200, 520, 600
    tensors = [{"input": "a", "shape": [m, k]}, {"input": "b", "shape": [k, n]}, {"output": "c", "shape": [m, n]}]
    kernel = {
        "type": "ascendc",
        "sources": [STAND_INS / "matmul.cpp"],
        "include": [INCLUDE],
        "entry": "matmul",
        "blocks": 4,
    }
    kernel["arguments"] = [*(each | {"dtype": "fp16"} for each in tensors), m, n, k]
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in ((m, k), (k, n)))
    result = npusim.simulate(config(kernel), {"a": a, "b": b})
    assert relative_rms(result.outputs["c"], a.astype(float) @ b.astype(float)) < 0.001
