"""Finds each layer's type. Families state it in many ways; the result has the names that `transformers` uses."""

import re

from .families import Family
from .keys import Keys

FULL, SLIDING, CHUNKED = "full_attention", "sliding_attention", "chunked_attention"
INDEXED, COMPRESSED, CROSS = "indexed_attention", "compressed_attention", "cross_attention"
LINEAR = "linear_attention"  # any recurrent layer, Mamba included
UNDERSTOOD = (FULL, SLIDING, CHUNKED, INDEXED, COMPRESSED, CROSS)

_LETTERS = {"F": FULL, "S": SLIDING, "C": CHUNKED, "I": INDEXED, "H": COMPRESSED, "L": LINEAR}
_NEMOTRON_LETTERS = {"*": FULL, "M": "mamba", "E": "moe", "-": "mlp"}
_OTHER_NAMES = {
    "attention": FULL,
    "global": FULL,
    "hybrid": FULL,  # attention beside a recurrent part
    "local": SLIDING,
    "hybrid_sliding": SLIDING,
    "deepseek_sparse_attention": INDEXED,
    "qwen_sparse_attention": INDEXED,
    "minimax_m3_sparse": INDEXED,
    "compressed_sparse_attention": COMPRESSED,
    "heavily_compressed_attention": COMPRESSED,
}
_NO_SOFTMAX = re.compile(r"linear|lightning|mamba|ssm|recurrent|conv|^(moe|mlp|no_op)$")


def has_softmax(layer_type: str) -> bool:
    return not _NO_SOFTMAX.search(layer_type)


def layer_count(keys: Keys) -> int | None:
    """A list may be longer than the model, with entries for the layers that predict further tokens."""
    lists = [keys.attention_layers, keys.attn_type_list, keys.block_configs, keys.compress_ratios]
    lists += [keys.hybrid_layer_pattern, keys.no_rope_layers, keys.sparse_attention_freq]
    stated = [keys.layer_types] if keys.layer_types else [*lists, keys.hybrid_override_pattern]
    return min(filter(None, [keys.num_hidden_layers, *(len(each) for each in stated if each)]), default=None)


def layer_type(keys: Keys, family: Family | None, layer: int) -> str:
    name = _stated(keys, layer) or _by_rule(keys, family, layer)
    if name == FULL and keys.index_topk and INDEXED not in map(_usual_name, keys.layer_types or ()):
        return INDEXED
    return _usual_name(name)


def _usual_name(name: str) -> str:
    return _OTHER_NAMES.get(name, name)


def _stated(keys: Keys, layer: int) -> str | None:
    """The type, if a key lists the layers or says which of them have attention."""
    if names := keys.layer_types or keys.attention_layers:
        return names[layer]
    if letters := keys.hybrid_override_pattern:
        return _NEMOTRON_LETTERS.get(letters[layer], letters[layer])
    if keys.hybrid_layer_pattern:
        return SLIDING if keys.hybrid_layer_pattern[layer] else FULL
    if keys.compress_ratios:
        return COMPRESSED if keys.compress_ratios[layer] else SLIDING
    if keys.sparse_attention_freq:
        return INDEXED if keys.sparse_attention_freq[layer] else FULL
    if keys.block_types:
        name = keys.block_types[layer % len(keys.block_types)]
        return SLIDING if name == "attention" and keys.sliding_window else name
    if keys.block_configs:
        block = keys.block_configs[layer].attention
        return "no_op" if block.no_op or block.replace_with_linear else SLIDING if block.window_length else FULL
    if layer in (keys.cross_attention_layers or ()):
        return CROSS
    attends = _attends(keys, layer)
    return None if attends is None else FULL if attends else LINEAR


def _attends(keys: Keys, layer: int) -> bool | None:
    """Whether a hybrid model has softmax attention in this layer, or None if no key says so."""
    if keys.attn_type_list:
        return bool(keys.attn_type_list[layer])
    if keys.attn_layer_indices is not None:
        return layer in keys.attn_layer_indices
    if keys.full_attn_layers is not None:
        return layer + 1 in keys.full_attn_layers
    if keys.full_attention_interval:
        return (layer + 1) % keys.full_attention_interval == 0
    if keys.attn_layer_period:
        return layer % keys.attn_layer_period == (keys.attn_layer_offset or 0)
    return None


def _by_rule(keys: Keys, family: Family | None, layer: int) -> str:
    """The type by the model's rule for local layers, or else by its family's pattern."""
    pattern, local = (
        keys.sliding_window_pattern or keys.no_rope_layer_interval,
        "C" if keys.attention_chunk_size else "S",
    )
    if keys.no_rope_layers:
        letter = local if keys.no_rope_layers[layer] else "F"
    elif isinstance(pattern, str):  # such as LLLG
        letter = local if pattern[layer % len(pattern)] == "L" else "F"
    elif pattern:
        letter = local if (layer + 1) % pattern else "F"
    elif keys.global_attn_every_n_layers:  # an encoder starts with a global layer, and a decoder ends with one
        letter = local if (layer + (not keys.local_attention)) % keys.global_attn_every_n_layers else "F"
    elif family is None:
        letter = local
    elif family.last_layer_is_full and layer + 1 == keys.num_hidden_layers:
        letter = "F"
    elif layer < len(family.first_layers):
        letter = family.first_layers[layer]
    else:
        letter = family.pattern[(layer - len(family.first_layers)) % len(family.pattern)]
    has_window = max(keys.sliding_window or 0, keys.local_attention or 0) > 0
    slides = has_window and keys.use_sliding_window is not False and layer >= (keys.max_window_layers or 0)
    return FULL if letter == "S" and not slides else _LETTERS[letter]
