"""How each kind of Hugging Face config is read, and what is said when it is not fully understood."""

import json
import pickle

import pytest
from support import ROOT, command, config, refusal

import npusim
from npusim.kernels.models import Layer
from npusim.kernels.models.families import FAMILIES
from npusim.kernels.models.source import read_config

REAL = ROOT.parent / "shared" / "real" / "models"
needs_real_configs = pytest.mark.skipif(
    not REAL.is_dir(), reason="real configs are not ours to ship, and are not beside this checkout"
)
SMALL = {"num_hidden_layers": 8, "hidden_size": 768, "num_attention_heads": 12, "num_key_value_heads": 4}
LATENT = SMALL | {"model_type": "deepseek_v32", "index_topk": 96}


@pytest.fixture
def run_of(tmp_path):
    def write(fields, kind="flash_attention", encoding="utf-8", **keys):
        (tmp_path / "config.json").write_text(json.dumps(fields, ensure_ascii=False), encoding)
        sizes = {} if kind == "mla_prolog" else {"q_len": 1, "kv_len": 40}
        kernel = {"type": kind, "model": str(tmp_path / "config.json")} | sizes | keys
        return config(kernel, {"cube_cores": 1}, numerics=False, trace=False)

    return write


def small(model_type, **fields):
    return {"model_type": model_type} | SMALL | fields


GEMMA_4 = small("gemma4_text", attention_k_eq_v=True, num_global_key_value_heads=2)
MIMO = small("mimo_v2_flash", num_key_value_heads=3, sliding_window=20, hybrid_layer_pattern=[1, 0] * 4)
BLOCKS = [{"attention": {"no_op": True}}, {"attention": {"n_heads_in_group": 6}}] * 4


@pytest.mark.parametrize(
    ("fields", "layer", "expected"),
    [
        # KV heads and sizes under other names.
        ({"model_type": "falcon", "n_head": 6, "hidden_size": 192}, 0, {"kv_heads": 1, "head_dim": 32}),
        (small("falcon", num_key_value_heads=None, num_kv_heads=2, new_decoder_architecture=True), 0, {"kv_heads": 2}),
        ({"model_type": "gpt_bigcode", "n_head": 6, "n_embd": 192}, 0, {"heads": 6, "kv_heads": 1}),
        ({"model_type": "gpt_bigcode", "multi_query": False}, 0, {"kv_heads": 12}),
        ({"model_type": "dbrx", "n_heads": 6, "d_model": 192, "attn_config": {"kv_n_heads": 3}}, 0, {"kv_heads": 3}),
        ({"model_type": "gpt2", "n_head": 3, "n_embd": 96}, 0, {"heads": 3, "head_dim": 32, "mask": "causal"}),
        # A family's defaults and constants.
        ({"model_type": "gemma3", "text_config": {"hidden_size": 640}}, 0, {"heads": 8, "head_dim": 256}),
        ({"model_type": "llava", "text_config": {"model_type": "llama"}}, 0, {"heads": 32, "head_dim": 128}),
        ({"model_type": "internvl_chat", "llm_config": small("qwen2")}, 0, {"kv_heads": 4, "mask": "causal"}),
        (small("mistral"), 0, {"window": 4096}),
        (small("mistral", sliding_window=None), 0, {"mask": "causal"}),
        (small("qwen2", sliding_window=9, max_window_layers=0), 0, {"mask": "causal"}),
        (small("cohere2"), 3, {"mask": "causal"}),
        (small("gemma2", sliding_window=9, sliding_window_size=9), 0, {"window": 9, "softcap": 50, "scale": 1 / 16}),
        (small("gpt_neo", window_size=9), 1, {"window": 9, "scale": 1}),
        (small("gpt2", scale_attn_by_inverse_layer_idx=True), 3, {"scale": 1 / 32}),
        # Sizes that differ by layer.
        (GEMMA_4, 4, {"head_dim": 256, "kv_heads": 4, "scale": 1, "window": 512}),
        (GEMMA_4, 5, {"head_dim": 512, "kv_heads": 2, "scale": 1, "mask": "causal"}),
        (GEMMA_4, 7, {"head_dim": 512}),
        (GEMMA_4 | {"attention_k_eq_v": False}, 5, {"kv_heads": 4}),
        (GEMMA_4 | {"per_layer_config": {"05": {"head_dim": 384}}}, 5, {"head_dim": 384, "kv_heads": 4}),
        (MIMO, 0, {"kv_heads": 6, "window": 20, "sinks": True, "head_dim": 192, "head_dim_v": 128}),
        (MIMO | {"sliding_window_size": 20}, 0, {"window": 21}),
        (MIMO | {"attention_chunk_size": 20}, 1, {"kv_heads": 3, "mask": "causal", "sinks": False}),
        (
            small("step3p5", layer_types=["sliding_attention"], sliding_window=9, num_sliding_attention_heads=8),
            0,
            {"heads": 8},
        ),
        # Encoders.
        ({"model_type": "bert"}, 0, {"mask": "none"}),
        ({"model_type": "bert", "is_decoder": True}, 0, {"mask": "causal"}),
        ({"model_type": "distilbert", "dim": 96, "n_heads": 3}, 0, {"mask": "none", "head_dim": 32}),
        (small("gemma3_text", use_bidirectional_attention=True), 5, {"mask": "none"}),
        (small("qwen2", is_causal=False), 0, {"mask": "none"}),
    ],
)
def test_a_known_family_is_read_without_a_warning(fields, layer, expected, run_of):
    kernel = npusim.Config(**run_of(fields, layer=layer)).kernel
    assert {key: getattr(kernel, key) for key in expected} == expected
    assert kernel.warnings() == []


@pytest.mark.parametrize(
    ("fields", "layer", "words"),
    [
        (small("new"), 0, ["family, new, is not known", "12 heads of size 64, 4 KV heads and mask causal"]),
        (SMALL, 0, ["has no model_type"]),
        (small("chatglm", multi_query_attention=True, multi_query_group_num=2, kv_channels=32), 0, ["32, 2 KV heads"]),
        (small("openelm", num_key_value_heads=[2, 3]), 1, ["3 KV heads"]),
        (small("nemotron-nas", block_configs=BLOCKS), 1, ["2 KV heads"]),
        (small("new", architectures=["NewForMaskedLM"]), 0, ["mask none"]),
        (small("new", local_attention={"size": 9}), 0, ["were ignored: local_attention"]),
        (small("new", mamba_d_state=16), 0, ["were ignored: mamba_d_state"]),
        (small("llama", sliding_window=9), 0, ["were ignored: sliding_window", "mask causal"]),
        (small("llama", Head_Dim=32), 0, ["were ignored: Head_Dim"]),
        (small("llama", multi_query=True), 0, ["were ignored: multi_query"]),
        (small("qwen2", dual_chunk_attention_config={"chunk_size": 9}), 0, ["dual_chunk_attention_config"]),
        (small("qwen2_moe", use_sliding_window=True), 0, ["were ignored: use_sliding_window"]),
        (small("llama", layer_types=["star_attention"]), 0, ["layer type star_attention is not known"]),
        (small("t5", is_encoder_decoder=True), 0, ["only the decoder's self-attention"]),
        (LATENT, 0, ["sparse attention", "selects 96 keys", "This run is dense"]),
        (LATENT | {"model_type": "deepseek_v3"}, 0, ["selects 96 keys"]),
        (small("minimax_m3_vl_text", sparse_attention_config={"sparse_attention_freq": [0, 1]}), 1, ["selects 2048"]),
        (small("deepseek_v4", compress_ratios=[0, 4]), 1, ["sparse attention", "compressed entries"]),
        (small("mllama_text_model"), 3, ["cross-attention"]),
        ({"model_type": "modernbert"}, 1, ["a window on both sides"]),
        ({"model_type": "bloom"}, 0, ["ALiBi"]),
    ],
)
def test_a_warning_says_what_was_assumed_or_left_out(fields, layer, words, run_of):
    [warning] = npusim.Config(**run_of(fields, layer=layer)).kernel.warnings()
    assert [word for word in words if word not in warning] == []


@pytest.mark.parametrize(
    ("fields", "layers"),
    [
        (small("qwen3_next"), "3, 7"),
        (small("qwen3_5", full_attention_interval=3), "2, 5"),
        (small("jamba", attn_layer_period=4, attn_layer_offset=1), "1, 5"),
        (small("bamba", attn_layer_indices=[2, 6]), "2, 6"),
        (small("lfm2", full_attn_idxs=[1, 4]), "1, 4"),
        (small("nemotron_h", hybrid_override_pattern="M-*EM*--"), "2, 5"),
        (small("minimax_text_01", attn_type_list=[0, 0, 0, 1] * 2), "3, 7"),
        (small("kimi_linear", linear_attn_config={"full_attn_layers": [4, 8]}), "3, 7"),
        (small("granitemoehybrid", layer_types=["mamba", "attention"] * 4), "1, 3, 5, 7"),
        (small("zamba2", layers_block_type=["mamba"] * 7 + ["hybrid"]), "7"),
        (small("recurrent_gemma"), "2, 5"),
        (small("nemotron-nas", block_configs=BLOCKS), "1, 3, 5, 7"),
    ],
)
def test_a_layer_without_softmax_attention_is_refused_with_the_layers_that_have_it(fields, layers, run_of):
    assert refusal(run_of(fields)).endswith(f"has no softmax attention; the layers that have it are {layers}")
    assert npusim.Config(**run_of(fields, layer=int(layers[0]))).kernel.heads == 12


def test_every_kernel_refuses_such_a_layer(run_of):
    assert "no layer of this model has it" in refusal(run_of({"model_type": "mamba2"}))
    for kind in ("mla_decode", "mla_prolog"):
        assert "has no softmax attention" in refusal(run_of({"model_type": "kimi_linear"}, kind))


def test_only_the_attention_kernels_warn_of_sparse_attention(run_of):
    assert "sparse attention" in npusim.Config(**run_of(LATENT, "mla_decode")).kernel.warnings()[0]
    assert npusim.Config(**run_of(LATENT, "mla_prolog")).kernel.warnings() == []


def test_a_warning_stays_with_the_sizes(run_of, tmp_path):
    source = run_of(small("new"), tensor_parallel=4)
    loaded = npusim.Config(**source)
    [warning] = loaded.kernel.warnings()
    summary = npusim.simulate(loaded).summary
    assert summary["warnings"] == npusim.simulate(summary["config"]).summary["warnings"] == [warning]
    assert pickle.loads(pickle.dumps(loaded)).kernel.warnings() == [warning]
    assert npusim.Config(hardware="h100-sxm", kernel=loaded.kernel).kernel.warnings() == [warning]
    (tmp_path / "run.yaml").write_text(json.dumps(source))
    assert "family, new, is not known" in command("run", tmp_path / "run.yaml").out
    other_model = summary["config"]["kernel"] | {"model": "llama-3-8b"}
    assert npusim.Config(**summary["config"] | {"kernel": other_model}).kernel.warnings() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_file_may_have_any_usual_encoding(encoding, run_of):
    assert npusim.Config(**run_of(small("llama", _name_or_path="通义千问模型"), encoding=encoding)).kernel.kv_heads == 4


@needs_real_configs
def test_real_configs_are_warned_about_or_refused_only_where_they_should_be():
    warned, refused = set(), set()
    for path in REAL.glob("*.json"):
        fields, name = read_config(str(path)), path.stem.partition("--")[2]
        for number in range(4):
            try:
                layer = Layer(fields, number)
            except npusim.ConfigError:
                refused.add((name.partition("-")[0], number))
            else:
                if [*layer.assumptions(), *layer.omissions()]:
                    warned.add(name)
    assert warned == {"MiMo-7B-Base", "MiniMax-M3", "DeepSeek-V3.2", "DeepSeek-V4-Flash", "DeepSeek-V4-Pro"}
    assert refused == {("Qwen3.5", 0), ("Qwen3.5", 1), ("Qwen3.5", 2)}


# The tests below compare with transformers, which needs no torch for its configs.

MASKS = {"sliding_attention": "sliding_window", "chunked_attention": "chunked_local", "local": "sliding_window"}
MASKS |= dict.fromkeys(["compressed_sparse_attention", "heavily_compressed_attention"], "sliding_window")
NO_SOFTMAX = ("linear_attention", "conv", "moe", "mlp")


def their_config(fields):
    transformers = pytest.importorskip("transformers", minversion="5.27")
    model_type = fields["model_type"].replace("kimi_k2", "deepseek_v3")
    if model_type not in transformers.CONFIG_MAPPING:
        pytest.skip(f"transformers has no {model_type}")
    return transformers.CONFIG_MAPPING[model_type].from_dict(
        json.loads(json.dumps(fields | {"model_type": model_type}))
    )


def assert_agrees(fields, theirs):
    types = getattr(theirs, "layer_types", None) or getattr(theirs, "attention_layers", None)
    for number in range(theirs.num_hidden_layers):
        own = theirs.per_layer_config[number]
        if (types and types[number] in NO_SOFTMAX) or not hasattr(own, "num_attention_heads"):
            with pytest.raises(npusim.ConfigError, match="has no softmax attention"):
                Layer(fields, number)
            continue
        layer, heads = Layer(fields, number), own.num_attention_heads
        assert list(layer.assumptions()) == []
        assert layer.heads == heads
        if getattr(own, "kv_lora_rank", None):
            assert (layer.head_dim, layer.value_dim) == (own.qk_nope_head_dim + own.qk_rope_head_dim, own.v_head_dim)
            assert (layer.keys.kv_lora_rank, layer.keys.q_lora_rank) == (own.kv_lora_rank, own.q_lora_rank)
        else:
            # MiMo's attention module doubles the KV heads of a sliding layer.
            factor = 2 if theirs.model_type == "mimo_v2_flash" and types[number] in MASKS else 1
            assert (layer.kv_heads or heads) == factor * (getattr(own, "num_key_value_heads", None) or heads)
            assert layer.head_dim == (getattr(own, "head_dim", None) or own.hidden_size // heads)
        window = getattr(own, "sliding_window", None) or getattr(own, "window_size", None)
        if layer.causal:
            assert layer.mask == (
                MASKS.get(types[number], "causal") if types else "sliding_window" if window else "causal"
            )
        if layer.mask == "sliding_window":
            assert layer.window == window
        if types:
            assert (layer.type == "indexed_attention") == (types[number] == "indexed_attention")
            assert (layer.type == "sliding_attention") == (types[number] in ("sliding_attention", "local"))
        if scalar := getattr(own, "query_pre_attn_scalar", None):
            assert (layer.scale or layer.head_dim**-0.5) == pytest.approx(scalar**-0.5)
        assert layer.keys.attn_logit_softcapping == getattr(own, "attn_logit_softcapping", None)
    with pytest.raises(npusim.ConfigError, match="must be 0 to"):
        Layer(fields, theirs.num_hidden_layers)


@pytest.mark.slow
@pytest.mark.parametrize("model_type", FAMILIES)
def test_a_familys_defaults_and_its_saved_config_agree_with_transformers(model_type):
    bare = {"model_type": model_type}
    theirs = their_config(bare)
    assert_agrees(bare, theirs)
    assert_agrees(json.loads(theirs.to_json_string(use_diff=False)), theirs)


@pytest.mark.slow
@needs_real_configs
@pytest.mark.parametrize("path", sorted(REAL.glob("*.json")), ids=lambda path: path.stem)
def test_real_configs_agree_with_transformers(path):
    fields = read_config(str(path))
    assert_agrees(fields, their_config(fields))
