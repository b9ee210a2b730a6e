"""The keys of a `config.json` that are understood, their other names, and the keys that are not understood."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from npusim.lang import Count, Positive, Whole

from .families import Family
from .source import bad_model, normalised

_MAX_LAYERS = 10_000


class Rope(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    rope_type: str | None = None
    factor: Positive | None = None
    mscale_all_dim: float | None = None


class _CommonKeys(BaseModel):
    """The keys that are read in every family."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False, protected_namespaces=())

    model_type: str | None = None
    architectures: list[str] | None = None
    num_hidden_layers: Annotated[Count, Field(le=_MAX_LAYERS)] | None = None
    hidden_size: Count | None = None
    num_attention_heads: Count | None = None
    num_key_value_heads: Count | None = None
    head_dim: Count | None = None
    layer_types: list[str] | None = None
    per_layer_config: dict[int, dict[str, Any]] | None = None
    index_topk: Count | None = None
    index_n_heads: Count | None = None
    index_head_dim: Count | None = None
    is_causal: bool | None = None
    is_encoder_decoder: bool | None = None
    position_embedding_type: str | None = None
    rope_scaling: Rope | None = None
    rope_parameters: Rope | None = None


class _BlockAttention(BaseModel):
    model_config = ConfigDict(defer_build=True)

    no_op: bool = False
    replace_with_linear: bool = False
    n_heads_in_group: Count | None = None
    window_length: Count | None = None


class _Block(BaseModel):
    model_config = ConfigDict(defer_build=True)

    attention: _BlockAttention = Field(default_factory=_BlockAttention)


class Keys(_CommonKeys):
    """A known family reads those of these keys that its entry lists. Any other family reads all of them."""

    # Heads.
    v_head_dim: Count | None = None
    multi_query: bool | None = None
    new_decoder_architecture: bool | None = None
    multi_query_attention: bool | None = None
    multi_query_group_num: Count | None = None
    # Sizes that only the sliding layers have, and sizes that only the global layers have.
    swa_num_attention_heads: Count | None = None
    swa_num_key_value_heads: Count | None = None
    swa_head_dim: Count | None = None
    swa_v_head_dim: Count | None = None
    global_head_dim: Count | None = None
    num_global_key_value_heads: Count | None = None
    attention_k_eq_v: bool | None = None
    # Latent attention.
    q_lora_rank: Count | None = None
    kv_lora_rank: Count | None = None
    qk_nope_head_dim: Whole | None = None
    qk_rope_head_dim: Whole | None = None
    # Scores.
    query_pre_attn_scalar: Positive | None = None
    attention_multiplier: Positive | None = None
    softmax_scale: Positive | None = None
    scale_attn_weights: bool | None = None
    scale_attn_by_inverse_layer_idx: bool | None = None
    attn_logit_softcapping: Positive | None = None
    add_swa_attention_sink_bias: bool | None = None
    add_full_attention_sink_bias: bool | None = None
    alibi: bool | None = None
    # Masks.
    is_decoder: bool | None = None
    use_bidirectional_attention: bool | str | None = None
    sliding_window: Annotated[int, Field(ge=-1)] | None = None  # 0 and -1 mean no window
    sliding_window_size: Annotated[int, Field(ge=-1)] | None = None  # in MiMo-V2, it leaves out the query's own key
    use_sliding_window: bool | None = None
    local_attention: Count | None = None
    attention_chunk_size: Count | None = None
    index_topk_blocks: Count | None = None
    index_block_size: Count | None = None
    # The ways to say which layer has which type. layer_types.py interprets them.
    attention_layers: list[str] | None = None
    attn_layer_indices: list[int] | None = None
    attn_layer_offset: Whole | None = None
    attn_layer_period: Count | None = None
    attn_type_list: list[int] | None = None
    block_configs: list[_Block] | None = None
    block_types: list[str] | None = None
    compress_ratios: list[int] | None = None
    cross_attention_layers: list[int] | None = None
    full_attention_interval: Count | None = None
    full_attn_layers: list[int] | None = None
    global_attn_every_n_layers: Count | None = None
    hybrid_layer_pattern: list[int] | None = None
    hybrid_override_pattern: str | None = None
    max_window_layers: Whole | None = None
    no_rope_layer_interval: Count | None = None
    no_rope_layers: list[int] | None = None
    sliding_window_pattern: Whole | str | None = None
    sparse_attention_freq: list[int] | None = None


# A dot leads into a section of the file. If a file has several names of one key, the first of them counts.
_OTHER_NAMES = {
    "num_hidden_layers": "n_layer n_layers num_layers decoder_layers num_transformer_layers",
    "hidden_size": "n_embd n_embed d_model dim model_dim",
    "num_attention_heads": "n_head n_heads num_heads num_query_heads decoder_attention_heads",
    "num_key_value_heads": "num_kv_heads n_kv_heads n_head_kv num_attention_groups num_query_groups "
    "attn_config.kv_n_heads",
    "head_dim": "attention_head_dim kv_channels d_kv",
    "layer_types": "layers_block_type",
    "sliding_window": "sliding_window_size attention_window_size window_size",
    "is_causal": "causal",
    "sliding_window_pattern": "_sliding_window_pattern",
    "attn_layer_indices": "full_attn_idxs",
    "full_attn_layers": "linear_attn_config.full_attn_layers",
    "swa_num_attention_heads": "num_sliding_attention_heads attention_other_setting.num_attention_heads",
    "swa_num_key_value_heads": "attention_other_setting.num_attention_groups",
    "swa_head_dim": "attention_other_setting.head_dim",
    "alibi": "use_alibi attn_config.alibi",
    "softmax_scale": "attn_config.softmax_scale",
    "sparse_attention_freq": "sparse_attention_config.sparse_attention_freq",
    "index_topk_blocks": "sparse_attention_config.sparse_topk_blocks",
    "index_block_size": "sparse_attention_config.sparse_block_size",
}
_SECTIONS = ("attn_config", "linear_attn_config", "attention_other_setting", "sparse_attention_config")
_MAY_DIFFER_BY_LAYER = ("num_attention_heads", "num_key_value_heads", "head_dim", "sliding_window")

# A key that is not understood is reported if its name suggests that it changes attention...
_ABOUT_ATTENTION = re.compile(
    r"attn|attention|head|kv|key_value|query|window|slid|swa_|local|global|chunk|sink|softcap|alibi|sparse|causal"
    r"|bidirectional|layer_type|block_config|hybrid|compress|index_topk|mup_|prefix_lm",
    re.IGNORECASE,
)
# ...unless it is known to concern something else: the projections, the norms, the MLP, or an implementation.
_NOT_ABOUT_THE_KERNEL = re.compile(
    r"drop|norm|(?<!sink)_bias$|lm_head|clip_qkv|^output_|gate|_impl|flash|fp32|upcast|_dtype|pruned_heads|rope|rotary"
    r"|expert|moe|mlp|feed_forward|decoder_sparse_step|sparse_pred|final_logit|^mtp_|vision|audio|image|^mm_"
    r"|parallel_attn|attn_scale$|temperature_tuning|value_scale|_(in|out)_multiplier|_(alpha|beta)_factor|^hc_"
    r"|kv_shared|qk_head_dim|alibi_bias_max|attention_types|\.attention_type|true_head_dim|query_key_layer_scaling"
    r"|^q_lora|^is_decoder$|^scale_attn_weights$|offset_alibi|attention_hidden_size|^_headline"
)
# These keys describe recurrent layers or an indexer. In a known family, the table says which layers have those.
_OF_OTHER_PARTS = re.compile(r"mamba|^linear_|ssm|^chunk_size|^index|^sparse_attention_config|^compress_rate")


class KeyReader:
    """Gives a file's keys their usual names and the family's defaults. `ignored` lists those that may matter."""

    def __init__(self, config: Mapping[str, Any], family: Family | None) -> None:
        flat = _flattened(config)
        self._values, self._names, unread = _defaults(family or Family()), {}, dict(flat)
        for key in _keys_read(family, has_layer_types="layer_types" in flat):
            # An unknown family may use a name for something else, so a value of another type is no error there.
            any_value = family is not None or key in _CommonKeys.model_fields
            if names := [name for name in _names_of(key) if name in flat and (any_value or _is_valid(key, flat[name]))]:
                self._names[key] = next((name for name in names if flat[name] is not None), names[0])
                self._values[key] = flat[self._names[key]]
                unread = {name: value for name, value in unread.items() if name not in names}
        if flat.get("use_sliding_window") is False:
            unread = {name: value for name, value in unread.items() if "window" not in name}
        self.ignored = [name for name, value in unread.items() if _may_matter(name, value, family)]

    def keys(self, layer: int, changes: Mapping[str, Any] | None = None) -> Keys:
        values = self._values | dict(changes or {})
        for key in _MAY_DIFFER_BY_LAYER:
            if isinstance(listed := values.get(key), list) and layer < len(listed):
                values[key] = listed[layer]
        try:
            return Keys.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = self._names.get(str(first["loc"][0]), first["loc"][0])
            why = getattr(first.get("ctx", {}).get("error"), "problem", first["msg"])
            raise bad_model(f"has a missing or bad {name}, {first['input']!r:.40}: {why}") from None


def _flattened(config: Mapping[str, Any]) -> dict[str, Any]:
    flat = dict(config)
    for section in _SECTIONS:
        if isinstance(flat.get(section), dict):
            flat |= {f"{section}.{key}": value for key, value in flat.pop(section).items()}
    return flat


def _defaults(family: Family) -> dict[str, Any]:
    sizes = {"num_hidden_layers": family.layers, "hidden_size": family.hidden_size, "head_dim": family.head_dim}
    return sizes | {"num_attention_heads": family.heads, "num_key_value_heads": family.kv_heads, **family.keys}


def _keys_read(family: Family | None, has_layer_types: bool) -> list[str]:
    if family is None:
        return [key for key in Keys.model_fields if key != "sliding_window_size"]  # it is read as sliding_window
    return [*_CommonKeys.model_fields, *family.keys, *["sliding_window", "attention_chunk_size"] * has_layer_types]


def _names_of(key: str) -> list[str]:
    return [key, *_OTHER_NAMES.get(key, "").split()]


def _is_valid(key: str, value: Any) -> bool:
    is_per_layer = key in _MAY_DIFFER_BY_LAYER and isinstance(value, list) and value
    try:
        Keys.model_validate({key: value[0] if is_per_layer else value})
    except ValidationError:
        return False
    return True


def _may_matter(name: str, value: Any, family: Family | None) -> bool:
    """Whether a key that was not read may change attention."""
    if not value or value == "multihead_attention" or _NOT_ABOUT_THE_KERNEL.search(name):
        return False
    if any(normalised(name) == normalised(known) for key in Keys.model_fields for known in _names_of(key)):
        return True  # it is misspelled, or has an unexpected value, or only other families read it
    return not family if _OF_OTHER_PARTS.search(name) else bool(_ABOUT_ATTENTION.search(name.rpartition(".")[2]))
