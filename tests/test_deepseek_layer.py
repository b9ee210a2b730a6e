"""The example that runs a layer's attention block, and compares it with multi-head attention."""

import re
import runpy
import sys

import pytest
from support import ROOT


@pytest.mark.parametrize(
    "options", ["--small", "--small --nz", pytest.param("", marks=pytest.mark.slow, id="DeepSeek-V3")]
)
def test_the_layer_agrees_with_multi_head_attention(options, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["deepseek_layer.py", *options.split()])
    with pytest.raises(SystemExit) as exit_:
        runpy.run_path(str(ROOT / "examples" / "deepseek_layer.py"), run_name="__main__")
    assert exit_.value.code == 0
    assert 0 < float(re.search(r"float64: (\S+)%", capsys.readouterr().out)[1]) < 0.3
