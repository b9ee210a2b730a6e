"""The example that runs a layer's attention block, and compares it with multi-head attention."""

import re
import runpy
import sys

import pytest
from support import ROOT

import npusim


@pytest.mark.parametrize(
    "options", ["--small", "--small --nz", pytest.param("", marks=pytest.mark.slow, id="DeepSeek-V3")]
)
def test_the_layer_agrees_with_multi_head_attention(options, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["deepseek_layer.py", *options.split()])
    with pytest.raises(SystemExit) as exit_:
        runpy.run_path(str(ROOT / "examples" / "deepseek_layer.py"), run_name="__main__")
    assert exit_.value.code == 0
    assert 0 < float(re.search(r"float64: (\S+)%", capsys.readouterr().out)[1]) < 0.3


@pytest.mark.parametrize("block", ["deepseek_v3_block", "deepseek_v32_block"])
@pytest.mark.slow
def test_a_bundled_block_runs_without_a_finding(block):
    settings = ["kernels.*.batch=2", "kernels.*.m=2", "simulation.numerics=false", "simulation.trace=false"]
    result = npusim.api.run_config(ROOT / "configs" / f"{block}.yaml", settings)
    assert not result.findings and all(launch["time_us"] > 0 for launch in result.summary["launches"])


def test_sparse_attention_reads_the_keys_that_the_indexer_selected():
    common = {"batch": 2, "kv_len": 300, "heads": 2, "top_k": 20}
    indexer, attention = {"type": "lightning_indexer", **common}, {"type": "sparse_mla", **common}
    passed = {"indices": "indexer.indices", "block_table": "indexer.block_table"}
    kernels = [{"name": "indexer", **indexer}, {"name": "attention", "from": passed, **attention}]
    run = {"hardware": {"base": "ascend-910b2", "cube_cores": 2}, "kernels": kernels}
    with_values, timing_only = (npusim.simulate(run | {"simulation": {"numerics": on}}) for on in (True, False))
    assert with_values.summary["numerics"]["outputs"]["attention.o"]["passed"]
    assert with_values.summary["generated_inputs"].count("attention.indices") == 0
    assert with_values.time_us == timing_only.time_us and "steer" in timing_only.summary["warnings"][0]


@pytest.mark.slow
def test_the_example_finds_where_dense_and_sparse_decode_cross(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--longest", "8192", "-o", str(plot := tmp_path / "plot.png")])
    runpy.run_path(str(ROOT / "examples" / "dense_against_sparse.py"), run_name="__main__")
    assert 4096 < int(re.search(r"faster from about (\d+) keys", capsys.readouterr().out)[1]) < 8192
    assert plot.read_bytes().startswith(b"\x89PNG")
