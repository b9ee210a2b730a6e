"""The attention of one layer of a model, with sentences on what was assumed or is left out."""

from collections.abc import Iterator, Mapping
from math import log
from typing import Any

from npusim.lang import ConfigError

from .families import Family, family_of
from .keys import KeyReader, Rope
from .layer_types import (
    CHUNKED,
    COMPRESSED,
    CROSS,
    FULL,
    INDEXED,
    SLIDING,
    UNDERSTOOD,
    has_softmax,
    layer_count,
    layer_type,
)
from .source import bad_model

_LAYERS_TO_LIST = 64  # in an error, if the file does not say how many layers the model has


class Layer:
    """Construction refuses a layer that does not exist or has no softmax attention."""

    def __init__(self, config: Mapping[str, Any], number: int) -> None:
        known = family_of(str(config.get("model_type")))
        reader = KeyReader(config, known)
        keys = reader.keys(number)
        count = layer_count(keys)
        if count and number >= count:
            raise ConfigError(f"must be 0 to {count - 1}: the model has {count} layers", key=("layer",), value=number)
        self.type = layer_type(keys, known, number)
        if not has_softmax(self.type):
            others = [str(i) for i in range(count or _LAYERS_TO_LIST) if has_softmax(layer_type(keys, known, i))]
            rest = f"the layers that have it are {', '.join(others)}" if others else "no layer of this model has it"
            problem = f"is of type {self.type}, which has no softmax attention; {rest}"
            raise ConfigError(problem, key=("layer",), value=number)
        self.keys = reader.keys(number, (keys.per_layer_config or {}).get(number))
        self.number, self._is_known, self._family, self._ignored = (
            number,
            bool(known),
            known or Family(),
            reader.ignored,
        )
        self._slides = self.type in (SLIDING, COMPRESSED)
        # A file with per_layer_config has the sizes of its global layers there.
        self._has_global_sizes = self.type == FULL and keys.per_layer_config is None
        self._block = keys.block_configs[number].attention if keys.block_configs and not keys.layer_types else None
        heads = (self._slides and self.keys.swa_num_attention_heads) or self.keys.num_attention_heads
        if not heads:
            raise bad_model("has a missing or bad num_attention_heads: no key gives the number of heads")
        self.heads = heads

    @property
    def kv_heads(self) -> int | None:
        """None means one per head, also if the user overrides the heads."""
        keys, common = self.keys, self.keys.num_key_value_heads
        if keys.kv_lora_rank:  # in the prefill form, each head has its own K and V
            return None
        if self._block and self._block.n_heads_in_group:
            return self.heads // self._block.n_heads_in_group
        if self._slides and keys.swa_num_key_value_heads:
            return keys.swa_num_key_value_heads
        if self._slides and common and self._family.sliding_kv_factor > 1:
            return common * self._family.sliding_kv_factor
        if self._has_global_sizes and keys.num_global_key_value_heads and keys.attention_k_eq_v is not False:
            return keys.num_global_key_value_heads
        if keys.multi_query_attention:
            return keys.multi_query_group_num or 1
        return 1 if keys.multi_query and not keys.new_decoder_architecture else common

    @property
    def head_dim(self) -> int | None:
        keys = self.keys
        if keys.kv_lora_rank:
            return (keys.qk_nope_head_dim or 0) + (keys.qk_rope_head_dim or 0)
        own = keys.swa_head_dim if self._slides else keys.global_head_dim if self._has_global_sizes else None
        return own or keys.head_dim or (keys.hidden_size and keys.hidden_size // self.heads)

    @property
    def value_dim(self) -> int | None:
        return (self._slides and self.keys.swa_v_head_dim) or self.keys.v_head_dim

    @property
    def scale(self) -> float | None:
        """The scale of the scores, or None if the model uses the default, 1 / sqrt(head size)."""
        keys, dim = self.keys, self.head_dim
        if keys.kv_lora_rank and dim:
            rope = keys.rope_scaling or keys.rope_parameters or Rope()
            mscale = 0 if rope.rope_type == "default" else rope.mscale_all_dim or 0
            return float(dim**-0.5 * (1 + 0.1 * mscale * log(max(1, rope.factor or 1))) ** 2)
        if keys.query_pre_attn_scalar:
            return float(keys.query_pre_attn_scalar**-0.5)
        scale = 1.0 if keys.scale_attn_weights is False else keys.attention_multiplier or keys.softmax_scale
        if keys.scale_attn_by_inverse_layer_idx and dim:
            return float((scale or dim**-0.5) / (self.number + 1))
        return scale or self._family.scale

    @property
    def sinks(self) -> bool:
        keys = self.keys
        return bool(
            self._family.sinks
            or (keys.add_swa_attention_sink_bias if self._slides else keys.add_full_attention_sink_bias)
        )

    @property
    def causal(self) -> bool:
        keys = self.keys
        if self.type == CROSS or keys.is_causal is False or keys.use_bidirectional_attention in (True, "all"):
            return False
        # Decoders are saved with is_decoder false too, so only a true value says anything.
        masked_lm = not self._is_known and any(name.endswith("ForMaskedLM") for name in keys.architectures or ())
        return bool(keys.is_decoder or (self._family.causal and not masked_lm))

    @property
    def mask(self) -> str:
        if not self.causal:
            return "none"
        return "sliding_window" if self._slides else "chunked_local" if self.type == CHUNKED else "causal"

    @property
    def window(self) -> int | None:
        """The keys that a query sees in a sliding layer, its own included."""
        keys = self.keys
        if keys.sliding_window_size and keys.sliding_window_size > 0:
            return keys.sliding_window_size + 1
        of_block = self._block.window_length if self._block else None
        return max(0, of_block or keys.sliding_window or 0) or None

    def require(self, kernel: str, **sizes: int) -> None:
        """Checks that the model has the latent sizes that a kernel is written for."""
        for name, size in sizes.items():
            if (actual := getattr(self.keys, name)) != size:
                has = f"has {actual}" if actual else "has no latent attention; use flash_attention"
                raise bad_model(f"{kernel} needs a model whose {name} is {size}, and this one {has}")

    def assumptions(self) -> Iterator[str]:
        """Sentences on what was assumed because the file is not fully understood."""
        doubts = []
        if not self._is_known:
            name = self.keys.model_type
            doubts.append(f"The model's family, {name}, is not known." if name else "The model has no model_type.")
        if self.type not in UNDERSTOOD:
            doubts.append(f"The layer type {self.type} is not known.")
        if self.keys.is_encoder_decoder:
            doubts.append("The model has an encoder and a decoder, and only the decoder's self-attention was read.")
        if self._ignored:
            doubts.append(
                f"These keys of the model may change attention, and were ignored: {', '.join(self._ignored)}."
            )
        if doubts:
            span = {"sliding_window": f" of {self.window}", "chunked_local": f" of {self.keys.attention_chunk_size}"}
            yield (
                f"{' '.join(doubts)} Layer {self.number} was assumed to be dense softmax attention with {self.heads} "
                f"heads of size {self.head_dim or 'unknown'}, {self.kv_heads or self.heads} KV heads and mask "
                f"{self.mask}{span.get(self.mask, '')}. Check this against the model's code; your own keys override it."
            )

    def indexer_assumptions(self) -> Iterator[str]:
        if not self._is_known:
            yield "The model's family is not known. Its indexer was assumed to be that of DeepSeek-V3.2."
        elif self.type == COMPRESSED:
            yield (
                f"The indexer of layer {self.number} scores compressed entries, so kv_len must count those. "
                "A causal mask here hides one entry for each later token, which is more than the model's does."
            )
        elif self.type != INDEXED:
            yield f"Layer {self.number} of the model has no indexer."

    def sparse_assumptions(self) -> Iterator[str]:
        """For attention over the keys that an indexer has selected."""
        yield from self.assumptions()
        if self.type != INDEXED:
            yield f"Layer {self.number} of the model has no indexer, so it does not attend to selected keys."
            yield from self.omissions()

    def omissions(self) -> Iterator[str]:
        """Sentences on the parts of this layer's attention that the attention kernels do not have."""
        keys, layer = self.keys, f"Layer {self.number} of the model"
        if self.type == INDEXED:
            selected = keys.index_topk or (keys.index_topk_blocks or 0) * (keys.index_block_size or 0) or "some"
            yield (
                f"{layer} has sparse attention: an indexer selects {selected} keys for each query. This run is dense "
                "attention over all kv_len keys, without the indexer and the gather of the selected keys. "
                "The kernels lightning_indexer and sparse_mla simulate those, in the form that DeepSeek-V3.2 has."
            )
        if self.type == COMPRESSED:
            yield (
                f"{layer} has sparse attention: a query sees compressed entries of earlier keys as well as its window. "
                "This run is dense attention, without those entries, their compressor or an indexer."
            )
        if self.type == CROSS:
            yield f"{layer} has cross-attention, so kv_len must count the keys of the other input, such as an image."
        if self.type in (SLIDING, CHUNKED) and not self.causal:
            yield (
                f"{layer} has a window on both sides of each query, and no built-in mask does that. With mask none, "
                "every query sees all keys; mask custom can express the window."
            )
        if keys.alibi or any(word in (keys.position_embedding_type or "").lower() for word in ("alibi", "relative")):
            yield f"{layer} adds a position bias, such as ALiBi, to the scores. This run leaves the bias out."
