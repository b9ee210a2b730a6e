"""The model families that are known, by `model_type`. A test compares this table with `transformers` 5.27."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Family(NamedTuple):
    """What a family's code does when its `config.json` leaves a key out."""

    layers: int | None = None
    hidden_size: int | None = None
    heads: int | None = None
    kv_heads: int | None = None  # None means one per head
    head_dim: int | None = None  # None means hidden_size / heads
    # The layers' types, repeated: Full, Sliding, Chunked, Indexed (sparse), compressed (H), or Linear.
    pattern: str = "F"
    # The keys that the family reads apart from those that all families read, with their defaults.
    keys: Mapping[str, Any] = {}
    first_layers: str = ""  # the types of the layers before the pattern starts
    last_layer_is_full: bool = False
    scale: float | None = None  # of the scores, if it is a constant
    sinks: bool = False
    causal: bool = True
    sliding_kv_factor: int = 1  # a sliding layer has this many times the KV heads


def _window(keys: int | None, **more: Any) -> dict[str, Any]:
    return {"sliding_window": keys, **more}


def _latent(q_rank: int | None, kv_rank: int = 512, nope: int = 128, v: int = 128, **more: Any) -> dict[str, Any]:
    dims = {"qk_nope_head_dim": nope, "qk_rope_head_dim": 64, "v_head_dim": v}
    return {"q_lora_rank": q_rank, "kv_lora_rank": kv_rank, **dims, **more}


def _encoder(layers: int, hidden_size: int, heads: int) -> Family:
    return Family(layers, hidden_size, heads, keys={"is_decoder": False}, causal=False)


def _qwen_window(first_layer: int | None) -> dict[str, Any]:
    return _window(4096, use_sliding_window=False) | ({"max_window_layers": first_layer} if first_layer else {})


_EVERY_FOURTH_LAYER = {"full_attention_interval": 4}
_GEMMA = {"query_pre_attn_scalar": 256, "use_bidirectional_attention": None}
_GEMMA_2 = _window(4096, attn_logit_softcapping=50.0, **_GEMMA)
_GEMMA_3 = _window(4096, sliding_window_pattern=6, **_GEMMA)
_GEMMA_4 = _window(512, global_head_dim=512, num_global_key_value_heads=None, attention_k_eq_v=False) | {
    "use_bidirectional_attention": None
}
_GRANITE = {"attention_multiplier": 1.0}
_FALCON = {"multi_query": True, "new_decoder_architecture": False, "alibi": False}
_GPT_2 = {"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False}
_GPT_NEO = _window(256, attention_layers=None)
_LLAMA_4 = {"attention_chunk_size": 8192, "no_rope_layers": None, "no_rope_layer_interval": 4}
_MLLAMA = {"cross_attention_layers": [3, 8, 13, 18, 23, 28, 33, 38]}
_MISTRAL_4 = _latent(1024, 256, nope=64, rope_parameters={"factor": 128, "mscale_all_dim": 1})
_DEEPSEEK_4 = _window(128, compress_ratios=None, index_topk=512)
_MIMO = (
    _window(129, sliding_window_size=None, attention_chunk_size=None, hybrid_layer_pattern=None, v_head_dim=128)
    | dict.fromkeys(["swa_num_attention_heads", "swa_num_key_value_heads", "swa_head_dim", "swa_v_head_dim"])
    | {"add_swa_attention_sink_bias": True, "add_full_attention_sink_bias": False}
)
_MINIMAX_3 = {"sparse_attention_freq": None, "index_topk_blocks": 16, "index_block_size": 128}
_STEP_3 = _window(None, query_pre_attn_scalar=None, swa_num_attention_heads=None, swa_head_dim=None) | {
    "swa_num_key_value_heads": None
}
_MODERNBERT = {"local_attention": 128, "global_attn_every_n_layers": 3}

# The positional values are: layers, hidden size, heads, KV heads, head size, pattern, keys.
FAMILIES = {
    # Decoders whose layers are all alike.
    "apertus": Family(32, 4096, 32),
    "bloom": Family(2, 64, 8, keys={"alibi": True}),
    "codegen": Family(28, 4096, 16),
    "cohere": Family(40, 8192, 64),
    "dbrx": Family(24, 2048, 16, 1),
    "ernie4_5": Family(18, 1024, 16, 2, 128),
    "ernie4_5_moe": Family(28, 2560, 20, 4),
    "falcon": Family(32, 4544, 71, keys=_FALCON),
    "falcon_h1": Family(32, 4096, 32, 8),
    "gemma": Family(28, 3072, 16, 16, 256, keys={"use_bidirectional_attention": None}),
    "glm": Family(40, 4096, 32, 2, 128),
    "glm4": Family(40, 4096, 32, 2, 128),
    "glm4_moe": Family(46, 4096, 96, 8),
    "glm4v_moe_text": Family(46, 4096, 96, 8),
    "glm4v_text": Family(40, 4096, 32, 2),
    "gpt2": Family(12, 768, 12, keys=_GPT_2),
    "gpt_bigcode": Family(12, 768, 12, keys={"multi_query": True, "scale_attn_weights": True}),
    "gpt_neox": Family(44, 6144, 64),
    "gptj": Family(28, 4096, 16),
    "granite": Family(32, 4096, 32, keys=_GRANITE),
    "granitemoe": Family(32, 4096, 32, keys=_GRANITE),
    "hunyuan_v1_dense": Family(32, 4096, 32),
    "hunyuan_v1_moe": Family(32, 4096, 32),
    "hy_v3": Family(80, 4096, 64, 8, 128),
    "llama": Family(32, 4096, 32),
    "minimax_m2": Family(62, 3072, 48, 8, 128, keys={"attn_type_list": None}),
    "mpt": Family(24, 2048, 16, keys={"alibi": True, "softmax_scale": None}),
    "nemotron": Family(32, 6144, 48),
    "olmo": Family(32, 4096, 32),
    "olmo2": Family(32, 4096, 32),
    "olmoe": Family(16, 2048, 16),
    "opt": Family(12, 768, 12),
    "phi": Family(24, 2048, 32),
    "qwen2_moe": Family(24, 2048, 16, 16, keys=_window(4096)),
    "qwen3_vl_moe_text": Family(24, 2048, 16, 16),
    "qwen3_vl_text": Family(32, 4096, 32, 32, 128),
    "seed_oss": Family(64, 4096, 80, 8, 128),
    "smollm3": Family(36, 2048, 16, 4, keys=_window(None)),
    "stablelm": Family(32, 2560, 32, 32),
    # Decoders with local layers. A layer is local only if the model has a window or a chunk size.
    "cohere2": Family(40, 8192, 64, keys=_window(4096, sliding_window_pattern=4)),
    "dots1": Family(62, 4608, 32, 32, None, "S", _window(4096, max_window_layers=62)),
    "exaone4": Family(32, 4096, 32, 32, keys=_window(4096, sliding_window_pattern=4)),
    "exaone_moe": Family(32, 4096, 32, 32, keys=_window(4096, sliding_window_pattern=4)),
    "gemma2": Family(26, 2304, 8, 4, 256, "SF", _GEMMA_2),
    "gemma3_text": Family(26, 2304, 8, 4, 256, keys=_GEMMA_3),
    "gemma3n_text": Family(35, 2048, 8, 2, 256, "SSSSF", _window(512), scale=1.0),
    "gemma4_text": Family(30, 2304, 8, 4, 256, "SSSSSF", _GEMMA_4, last_layer_is_full=True, scale=1.0),
    "gpt_neo": Family(24, 2048, 16, None, None, "FS", _GPT_NEO, scale=1.0),
    "gpt_oss": Family(36, 2880, 64, 8, 64, "SF", _window(128), sinks=True),
    "llama4_text": Family(48, 5120, 40, 8, 128, keys=_LLAMA_4),
    "mimo_v2_flash": Family(48, 4096, 64, 4, 192, "SSSSFS", _MIMO, first_layers="F", sliding_kv_factor=2),
    "ministral": Family(32, 4096, 32, 8, None, "S", _window(4096)),
    "ministral3": Family(34, 4096, 32, 8, 128, "S", _window(None)),
    "mistral": Family(32, 4096, 32, 8, None, "S", _window(4096)),
    "mixtral": Family(32, 4096, 32, 8, None, "S", _window(None)),
    "olmo3": Family(32, 4096, 32, None, None, "SSSF", _window(4096)),
    "phi3": Family(32, 3072, 32, None, None, "S", _window(None)),
    "phimoe": Family(32, 4096, 32, 8, None, "S", _window(None)),
    "qwen2": Family(32, 4096, 32, 32, None, "S", _qwen_window(28)),
    "qwen2_5_vl_text": Family(80, 8192, 64, 8, None, "S", _qwen_window(80)),
    "qwen2_vl_text": Family(80, 8192, 64, 8, None, "S", _qwen_window(80)),
    "qwen3": Family(32, 4096, 32, 32, 128, "S", _qwen_window(28)),
    "qwen3_moe": Family(24, 2048, 32, 4, None, "S", _qwen_window(None)),
    "starcoder2": Family(30, 3072, 24, 2, None, "S", _window(None)),
    "step3p5": Family(45, 4096, 64, 8, 128, keys=_STEP_3),
    # Latent attention.
    "deepseek_v2": Family(32, 4096, 32, keys=_latent(1536)),
    "deepseek_v3": Family(61, 7168, 128, keys=_latent(1536)),
    "glm4_moe_lite": Family(47, 2048, 20, keys=_latent(768, nope=192, v=256)),
    "kimi_k2": Family(61, 7168, 128, keys=_latent(1536)),  # transformers reads it as deepseek_v3
    "mistral4": Family(36, 4096, 32, keys=_MISTRAL_4),
    # Sparse attention.
    "deepseek_v32": Family(61, 7168, 128, None, None, "I", _latent(1536, index_topk=2048)),
    "deepseek_v4": Family(43, 4096, 64, 1, 512, "H", _DEEPSEEK_4, sinks=True),
    "glm_moe_dsa": Family(78, 6144, 64, None, None, "I", _latent(2048, nope=192, v=256, index_topk=2048)),
    "minimax_m3_vl_text": Family(60, 6144, 64, 4, 128, keys=_MINIMAX_3),
    # Models in which only some layers have softmax self-attention.
    "bamba": Family(32, 4096, 32, 8, None, "L", {"attn_layer_indices": None}),
    "granitemoehybrid": Family(32, 4096, 32, None, None, "L", _GRANITE),
    "jamba": Family(32, 4096, 32, 8, keys={"attn_layer_period": 8, "attn_layer_offset": 4}),
    "kimi_linear": Family(27, 2304, 32, None, None, "LLLF", _latent(None, full_attn_layers=None), first_layers="L"),
    "lfm2": Family(32, 2560, 32, 8, keys={"attn_layer_indices": None}),
    "lfm2_moe": Family(32, 2048, 32, 8),
    "minimax": Family(32, 4096, 32, 8, None, "FL", {"attn_type_list": None}),
    "mllama_text_model": Family(40, 4096, 32, 8, keys=_MLLAMA),
    "nemotron_h": Family(None, 4096, 32, 8, 128, keys={"hybrid_override_pattern": "ME*-"}),
    "olmo_hybrid": Family(32, 3840, 30, None, None, "LLLF"),
    "qwen3_5_moe_text": Family(40, 2048, 16, 2, 256, keys=_EVERY_FOURTH_LAYER),
    "qwen3_5_text": Family(32, 4096, 16, 4, 256, keys=_EVERY_FOURTH_LAYER),
    "qwen3_next": Family(48, 2048, 16, 2, 256, keys=_EVERY_FOURTH_LAYER),
    "recurrent_gemma": Family(26, 2560, 10, keys=_window(2048, block_types=["recurrent", "recurrent", "attention"])),
    # Models without attention.
    "falcon_mamba": Family(32, 768, pattern="L"),
    "mamba": Family(32, 768, pattern="L"),
    "mamba2": Family(64, 4096, pattern="L"),
    "rwkv": Family(32, 4096, pattern="L"),
    # Encoders.
    "albert": _encoder(12, 4096, 64),
    "bert": _encoder(12, 768, 12),
    "camembert": _encoder(12, 768, 12),
    "clip_vision_model": _encoder(12, 768, 12),
    "dinov2": _encoder(12, 768, 12),
    "distilbert": _encoder(6, 768, 12),
    "electra": _encoder(12, 256, 4),
    "modernbert": Family(22, 768, 12, keys=_MODERNBERT, causal=False),
    "roberta": _encoder(12, 768, 12),
    "siglip_vision_model": _encoder(12, 768, 12),
    "vit": _encoder(12, 768, 12),
    "xlm-roberta": _encoder(12, 768, 12),
}


def family_of(model_type: str) -> Family | None:
    """An older multimodal config has no `text_config`, and its own `model_type` stands for its language model's."""
    return FAMILIES.get(model_type) or FAMILIES.get(f"{model_type}_text")
