"""The keys of a flash_attention block, apart from `schedule`, and the values that are derived from them."""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from npusim.lang import ConfigError, Count, Lengths, LengthsOrZero, Positive, Whole

from ..models import Layer, ModelKernel, check_head_groups
from ..paging import PAGE_KEYS, per_sequence

SINK_LEAD = 80  # a sink that exceeds every score by more than this raises the maximum: exp(89) overflows fp32
CROSS_FLAG_LIMIT = 15  # the highest count of a cross-core flag

# Types for the keys of the Ascend schedules.
TileRows = Annotated[Count, Field(multiple_of=16, le=1024)]
StepsAhead = Annotated[Whole, Field(le=CROSS_FLAG_LIMIT - 1)]

HeadDim = Annotated[Count, Field(ge=8, le=1024)]
_MASK_KEYS = {"window": "sliding_window", "chunk": "chunked_local", "tree_parents": "tree"}


def _trees(value: Any) -> Any:
    """Checks `tree_parents` before pydantic does, which would report one error for each member of the union."""

    def plain(item: Any) -> Any:
        item = item.tolist() if hasattr(item, "tolist") else item
        item = int(item) if isinstance(item, str) and re.fullmatch(r"-?[0-9]{1,9}", item) else item
        return [plain(each) for each in item] if isinstance(item, list | tuple) else item

    def is_tree(item: Any) -> bool:
        return isinstance(item, list) and all(isinstance(each, int) and not isinstance(each, bool) for each in item)

    value = plain(value)
    if not (value is None or is_tree(value) or (isinstance(value, list) and all(map(is_tree, value)))):
        raise ConfigError("must be a list of whole numbers, or one such list for each sequence", value=value)
    return value


class AttentionKeys(ModelKernel):
    """The types are those of all chips. A kernel narrows them to the types that its chip has."""

    dtype: Literal["fp16", "bf16", "fp8"] = "fp16"
    kv_dtype: Literal["fp16", "bf16", "int8", "fp8", "fp4"] | None = Field(None, description="By default dtype")
    out_dtype: Literal["fp16", "bf16", "fp32", "fp8", "fp4"] | None = Field(None, description="By default dtype")
    batch: Annotated[Count, Field(le=65536)] | None = Field(None, description="By default 1, or the lists' length")
    q_len: Lengths = Field(description="Query tokens: one number, or one per sequence")
    kv_len: LengthsOrZero = Field(description="Keys, the new tokens included: one number, or one per sequence")
    heads: Count
    kv_heads: Count | None = Field(None, description="By default heads")
    head_dim: HeadDim = 128
    head_dim_v: HeadDim | None = Field(None, description="Head size of V and O; by default head_dim")
    mask: Literal["none", "causal", "sliding_window", "chunked_local", "tree", "custom"] = Field(
        "none", description="The last query is aligned with the last key"
    )
    window: Count | None = Field(None, description="For sliding_window: keys that a query sees, its own included")
    chunk: Count | None = Field(None, description="For chunked_local: positions in a chunk")
    tree_parents: Annotated[list[int] | list[list[int]] | None, BeforeValidator(_trees)] = Field(
        None, description="For tree: each query's parent, or -1; one list, or one per sequence"
    )
    scale: Positive | None = Field(None, description="By default 1 / sqrt(head_dim)")
    # Above 1000, computing tanh from fp32 exponentials loses the precision of the scores.
    softcap: Annotated[Positive, Field(le=1000)] | None = Field(
        None, description="Scores become softcap * tanh(score / softcap)"
    )
    sinks: bool = Field(False, description="The input `sinks` adds one logit for each head to the softmax")
    return_lse: bool = Field(False, description="Adds the output `lse`")
    lse_base: Literal["e", 2] = "e"
    return_softmax_stats: bool = Field(False, description="Adds the output `softmax_stats`: each row's maximum and sum")
    q_scale: Positive = Field(1.0, description="Real value = stored value * scale, and likewise for K, V and O")
    k_scale: Positive = 1.0
    v_scale: Positive = 1.0
    o_scale: Positive = 1.0
    kv_layout: Literal["paged", "separate", "contiguous", "packed"] = "paged"
    page_size: Annotated[Count, Field(ge=16, le=512)] = PAGE_KEYS
    page_layout: Literal["nhd", "hnd"] = Field("nhd", description="A page is [keys, heads, d] or [heads, keys, d]")

    @classmethod
    def keys_of(cls, layer: Layer, given: Mapping[str, Any]) -> dict[str, Any]:
        """Latent attention is taken in its prefill form, where each head has its own K and V."""
        if not (layer.head_dim or "head_dim" in given):
            raise ConfigError("has neither head_dim nor hidden_size; give head_dim", key=("model",))
        implied = [mask for key, mask in _MASK_KEYS.items() if given.get(key) is not None]
        mask = given.get("mask", implied[0] if implied else layer.mask)
        return {
            "heads": layer.heads,
            "kv_heads": layer.kv_heads,
            "head_dim": layer.head_dim,
            "head_dim_v": layer.value_dim,
            "scale": layer.scale,
            "softcap": layer.keys.attn_logit_softcapping,
            "sinks": layer.sinks,
            "mask": mask,
            "window": layer.window if str(mask).lower().startswith("sliding") else None,
            "chunk": layer.keys.attention_chunk_size if str(mask).lower().startswith("chunked") else None,
            "assumptions": [*layer.assumptions(), *layer.omissions()],
        }

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        listed = [len(lengths) for lengths in (self.q_len, self.kv_len) if isinstance(lengths, list)]
        self.fill_in(batch=(listed or [1])[0], kv_heads=self.heads, head_dim_v=self.head_dim)
        self.fill_in(kv_dtype=self.dtype, out_dtype=self.dtype, scale=self.head_dim**-0.5)
        same_lengths = self.q_lens == self.kv_lens
        check_head_groups(self.heads, self.num_kv_heads)
        if self.kv_dtype != self.dtype and not self.quantized:
            raise self.refusal("kv_dtype", f"must be dtype ({self.dtype}), int8 or fp8")
        if self.page_layout == "hnd" and self.kv_layout != "paged":
            raise self.refusal("page_layout", f"is for kv_layout: paged, and that is {self.kv_layout}")
        if self.kv_layout == "packed" and not same_lengths:
            raise self.refusal("kv_len", "must equal q_len with kv_layout: packed, where each token has its own key")
        if self.kv_layout == "packed" and self.quantized:
            raise self.refusal("kv_dtype", f"must be dtype ({self.dtype}) with kv_layout: packed, which is one tensor")
        self._check_mask()
        return self

    def _check_mask(self) -> None:
        for key, mask in _MASK_KEYS.items():
            if self.mask == mask and getattr(self, key) is None:
                raise ConfigError(f"is required with mask: {mask}", key=(key,))
            if self.mask != mask and getattr(self, key) is not None:
                raise self.refusal(key, f"is for mask: {mask}, and the mask is {self.mask}; change one of them")
        if self.mask != "tree":
            return
        if len(self.trees) != len(self.q_lens):
            raise self.refusal("tree_parents", f"has {len(self.trees)} lists, but the batch is {len(self.q_lens)}")
        for sequence, (parents, q_len) in enumerate(zip(self.trees, self.q_lens, strict=True)):
            path = ("tree_parents",) if parents is self.tree_parents else ("tree_parents", sequence)
            if len(parents) != q_len:
                raise ConfigError(f"has {len(parents)} entries; it needs q_len ({q_len})", key=path, value=parents)
            for token, parent in enumerate(parents):
                if not -1 <= parent < token:
                    problem = f"must be -1 for a root, or an earlier token: below {token}"
                    raise ConfigError(problem, key=(*path, token), value=parent)

    def refusal(self, key: str, problem: str) -> ConfigError:
        return ConfigError(problem, key=(key,), value=getattr(self, key))

    def optional_features(self) -> dict[str, str]:
        """The keys that ask for more than plain or causal attention on default pages, with each feature's name."""
        found = {
            "mask": (self.mask not in ("none", "causal"), f"the {self.mask} mask"),
            "kv_len": (self.may_see_nothing and self.mask != "custom", "rows that see no key"),
            "kv_layout": (self.kv_layout != "paged", f"the {self.kv_layout} layout"),
            "page_size": (self.page_keys != PAGE_KEYS, f"pages of {self.page_size} keys"),
            "page_layout": (self.page_layout != "nhd", "hnd pages"),
            "head_dim": (self.head_dim % 16 != 0, f"head size {self.head_dim}"),
            "head_dim_v": (self.value_dim != self.head_dim, "a head size of its own for V"),
            "kv_dtype": (self.quantized, f"an {self.kv_dtype} cache"),
            "softcap": (self.softcap is not None, "a softcap"),
            "sinks": (self.sinks, "sinks"),
            "return_lse": (self.return_lse, "the log-sum-exp"),
            "return_softmax_stats": (self.return_softmax_stats, "softmax statistics"),
        } | {f"{name}_scale": (getattr(self, f"{name}_scale") != 1, f"a scale on {name.upper()}") for name in "qkvo"}
        return {key: name for key, (used, name) in found.items() if used}

    @cached_property
    def q_lens(self) -> list[int]:
        return per_sequence("q_len", self.q_len, self.batch or 1)

    @cached_property
    def kv_lens(self) -> list[int]:
        return per_sequence("kv_len", self.kv_len, self.batch or 1)

    @cached_property
    def first_tokens(self) -> list[int]:
        """The index of each sequence's first token within the batch, followed by the number of tokens."""
        return [0, *accumulate(self.q_lens)]

    @property
    def trees(self) -> list[list[int]]:
        parents: Any = self.tree_parents or []
        return parents if parents and isinstance(parents[0], list) else [parents] * len(self.q_lens)

    @cached_property
    def may_see_nothing(self) -> bool:
        """Whether a row can have no visible key."""
        least_keys = [1] * len(self.q_lens) if self.mask == "none" else self.q_lens
        return self.mask == "custom" or any(keys < least for keys, least in zip(self.kv_lens, least_keys, strict=True))

    @property
    def needs_statistics(self) -> bool:
        """Whether the outputs need more than a division of O by the row sums."""
        return self.sinks or self.return_lse or self.return_softmax_stats or self.may_see_nothing or self.out_gain != 1

    @property
    def num_kv_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def group_heads(self) -> int:
        """Query heads that share a KV head."""
        return self.heads // self.num_kv_heads

    @property
    def value_dim(self) -> int:
        return self.head_dim_v or self.head_dim

    @property
    def page_keys(self) -> int:
        return self.page_size if self.kv_layout == "paged" else PAGE_KEYS

    @property
    def causal(self) -> bool:
        return self.mask == "causal"

    @property
    def quantized(self) -> bool:
        return self.kv_dtype != self.dtype and self.kv_dtype in ("int8", "fp8", "fp4")

    @property
    def score_gain(self) -> float:
        return (self.scale or 1) * self.q_scale * self.k_scale

    @property
    def out_gain(self) -> float:
        return self.v_scale / self.o_scale
