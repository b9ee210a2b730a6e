"""Kernel keys from a Hugging Face config."""

import json

import pytest
from support import command, config, refusal

import npusim
from npusim.kernels.models import bundled_models
from npusim.run.config import load_config

SIZES = {"flash_attention": {"q_len": 2, "kv_len": 130}, "mla_decode": {"kv_len": 130}, "mla_prolog": {}}


def run_of(kind="flash_attention", **keys):
    return config({"type": kind} | SIZES[kind] | keys)


def resolved(**keys):
    return npusim.Config(**run_of(**keys)).kernel.model_dump()


@pytest.fixture
def written(tmp_path):
    def write(fields):
        (tmp_path / "config.json").write_text(fields if isinstance(fields, str) else json.dumps(fields))
        return tmp_path / "config.json"

    return write


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"model": "Llama-3-70B"}, {"heads": 64, "kv_heads": 8, "head_dim": 128, "mask": "causal", "softcap": None}),
        ({"model": "qwen3-235b-a22b", "tensor_parallel": 8}, {"heads": 8, "kv_heads": 1, "head_dim": 128}),
        ({"model": "mistral-7b", "layer": 31}, {"mask": "sliding_window", "window": 4096}),
        ({"model": "gemma-2-27b"}, {"window": 4096, "softcap": 50, "scale": pytest.approx(1 / 12)}),
        ({"model": "gemma-2-9b", "layer": 1}, {"mask": "causal", "window": None, "head_dim_v": 256}),
        ({"model": "gpt-oss-120b", "layer": 2}, {"sinks": True, "window": 128, "head_dim": 64}),
        (
            {"model": "deepseek-v3", "tensor_parallel": 16},
            {"kv_heads": 8, "head_dim": 192, "head_dim_v": 128, "scale": pytest.approx(0.1352, abs=1e-4)},
        ),
        (
            {"kind": "mla_decode", "model": "deepseek-v3", "tensor_parallel": 8, "q_len": 2},
            {"heads": 16, "mask": "causal", "scale": pytest.approx(0.1352, abs=1e-4)},
        ),
        ({"kind": "mla_prolog", "tensor_parallel": 4}, {"heads": 32}),
        ({"heads": 12, "kv_heads": 4, "tensor_parallel": 2}, {"heads": 6, "kv_heads": 2}),
        (
            {"model": "gemma-2-9b", "mask": "none", "softcap": None, "heads": 8},
            {"window": None, "softcap": None, "heads": 8},
        ),
        ({"model": "gemma-2-9b", "layer": 1, "mask": "sliding_window"}, {"window": 4096}),
        ({"model": "llama-3-8b", "window": 7}, {"mask": "sliding_window", "window": 7}),
    ],
)
def test_keys_come_from_the_model_unless_given(keys, expected):
    kernel = resolved(**keys)
    assert {key: kernel[key] for key in expected} == expected


BASE = {"num_attention_heads": 8, "hidden_size": 512, "num_hidden_layers": 4, "vocab_size": 9}
C, W, K = "causal", "sliding_window", "chunked_local"


@pytest.mark.parametrize(
    ("fields", "masks"),
    [
        ({"sliding_window": 9, "use_sliding_window": False}, [C, C, C, C]),
        ({"sliding_window": 9, "use_sliding_window": True, "max_window_layers": 3}, [C, C, C, W]),
        ({"sliding_window": 9, "sliding_window_pattern": 3}, [W, W, C, W]),
        ({"sliding_window": 9, "sliding_window_pattern": "LG"}, [W, C, W, C]),
        ({"sliding_window": 9, "layer_types": ["full_attention", "sliding_attention"] * 2}, [C, W, C, W]),
        ({"attention_chunk_size": 9, "no_rope_layers": [1, 0, 1, 1]}, [K, C, K, K]),
        (
            {"text_config": BASE | {"model_type": "llama4_text", "attention_chunk_size": 9, "no_rope_layers": []}},
            [K, K, K, C],
        ),
    ],
)
def test_each_layers_mask(fields, masks, written):
    path = written(BASE | fields)
    assert [resolved(model=path, layer=layer)["mask"] for layer in range(4)] == masks


def test_the_prolog_takes_its_sizes(written):
    fields = json.loads(bundled_models()["deepseek-v3"].read_text()) | {"hidden_size": 5120, "q_lora_rank": 768}
    kernel = resolved(kind="mla_prolog", model=written(fields | {"num_attention_heads": 64}).parent)
    assert (kernel["hidden"], kernel["q_rank"], kernel["heads"]) == (5120, 768, 64)
    assert "has no q_lora_rank" in refusal(run_of("mla_prolog", model=written(fields | {"q_lora_rank": None})))


@pytest.mark.parametrize("name", bundled_models())
def test_each_bundled_model_is_listed_and_runs(name):
    assert name in command("list").out
    result = npusim.simulate(run_of(model=name, tensor_parallel=16))
    assert ["sparse attention" in each for each in result.summary["warnings"]] == [True] * (name == "deepseek-v3.2")
    assert result.summary["numerics"]["passed"]
    assert result.findings == []


def test_a_path_counts_from_its_config_and_the_resolved_config_stands_alone(written, tmp_path):
    model = written(BASE | {"num_key_value_heads": 4, "sliding_window": 50})
    (tmp_path / "run.yaml").write_text(json.dumps(run_of(model="config.json", tensor_parallel=2)))
    first = npusim.simulate(tmp_path / "run.yaml")
    assert first.outputs["o"].shape == (2, 4, 64)
    model.unlink()
    assert npusim.simulate(first.summary["config"]).summary == first.summary


def test_a_copy_of_the_kernel_finds_both_kinds_of_model(written, tmp_path):
    assert command("init", "flash_attention", "-o", tmp_path / "mine.yaml").status == 0
    copy = load_config(tmp_path / "mine.yaml")[0].kernel.type
    written(BASE)
    for model, heads in (("llama-3-70b", 64), (".", 8)):
        (tmp_path / "run.yaml").write_text(json.dumps(run_of(model=model, type=copy)))
        assert load_config(tmp_path / "run.yaml")[0].kernel.heads == heads


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"model": "llama"},
            "kernel.model = 'llama': is not a config.json, a folder with one, or a bundled model: dee",
        ),
        ({"model": 3}, "kernel.model = 3: must be text"),
        ({"model": "llama-3-8b", "layer": 32}, "kernel.layer = 32: must be 0 to 31"),
        ({"heads": 1, "layer": 1}, "kernel.layer = 1: picks a layer of `model`, which is not given"),
        ({"model": "llama-3-8b", "tensor_parallel": 3}, "kernel.tensor_parallel = 3: must divide the 32 heads"),
        ({"heads": 12, "kv_heads": 4, "tensor_parallel": 3}, "must divide the 4 KV heads, or be a multiple"),
        ({"heads": 36, "kv_heads": 8, "tensor_parallel": 4}, "kernel.heads = 36: must be a multiple of kv_heads (8)"),
        ({"heads": 4, "tensor_parallel": 0}, "kernel.tensor_parallel = 0: must be at least 1"),
        ({"tensor_parallel": 2}, "kernel.heads: is required"),
        ({"kind": "mla_decode", "model": "llama-3-8b"}, "kernel.model = 'llama-3-8b': mla_decode needs a model whose"),
    ],
)
def test_refusals(keys, message):
    assert message in refusal(run_of(**keys))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("{", "cannot be read as a config.json"),
        ("[]", "it must hold a JSON object"),
        ({"n_embd": 64}, "has a missing or bad num_attention_heads"),
        (BASE | {"head_dim": "wide"}, "has a missing or bad head_dim, 'wide'"),
        ({"n_head": True}, "has a missing or bad n_head, True: must be a number"),
        (BASE | {"text_config": 3}, "has a bad text_config"),
        ({"num_attention_heads": 4}, "has neither head_dim nor hidden_size"),
        (BASE | {"layer_types": ["linear_attention"]}, "kernel.layer = 0: is of type linear_attention"),
    ],
)
def test_bad_files(fields, message, written):
    assert message in refusal(run_of(model=written(fields)))
