"""The config keys of lightning_indexer, and the tensors that they define."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from npusim.lang import Array, ConfigError, Count, Input, Output, Section

from ..models import Layer
from ..paging import PAGE_KEYS, Shapes, block_table, check_block_table, pool_pages
from ..queries import Queries

HEAD_DIM = 128
MAX_HEADS = 64
LIST_RECORDS = 2048  # a token's running list has this length, whatever top_k is
_MAX_TOKENS = 2**20


class Schedule(Section):
    kv_splits: Literal["auto", 1] = Field(
        "auto", description="auto gives each core an equal run of blocks; 1 keeps each tile of tokens on one core"
    )

    @field_validator("kv_splits", mode="before")
    @classmethod
    def _not_a_switch(cls, value: Any) -> Any:
        if value is True:  # which equals 1
            raise ConfigError("must be 'auto' or 1", value=value)
        return value


class Problem(Queries):
    _ranks_share_heads: ClassVar[bool] = False  # a score is a sum over all heads

    heads: Annotated[Count, Field(le=MAX_HEADS)] = MAX_HEADS
    top_k: Annotated[Count, Field(le=LIST_RECORDS)] = Field(LIST_RECORDS, description="Keys to select for each token")
    page_size: Annotated[Count, Field(multiple_of=16, le=1024)] = PAGE_KEYS
    weights_dtype: Literal["fp16", "bf16", "fp32"] | None = Field(None, description="dtype, the default, or fp32")
    return_scores: bool = Field(False, description="Also write the scores of the selected keys")
    schedule: Schedule = Field(default_factory=Schedule)

    @classmethod
    def keys_of(cls, layer: Layer, given: Mapping[str, Any]) -> dict[str, Any]:
        keys = layer.keys
        for key, field in (("top_k", "index_topk"), ("heads", "index_n_heads")):
            if getattr(keys, field) is None and key not in given:
                raise ConfigError(f"has no {field}, which lightning_indexer needs; give {key}", key=("model",))
        if keys.index_head_dim:
            layer.require("lightning_indexer", index_head_dim=HEAD_DIM)
        sizes = {"heads": keys.index_n_heads, "top_k": keys.index_topk}
        return sizes | {"mask": "causal" if layer.causal else "none", "assumptions": list(layer.indexer_assumptions())}

    def check_sizes(self) -> None:
        if self.fill_in(weights_dtype=self.dtype).weights_dtype not in (self.dtype, "fp32"):
            problem = f"must be dtype ({self.dtype}) or fp32"
            raise ConfigError(problem, key=("weights_dtype",), value=self.weights_dtype)
        if (tokens := sum(q_len for q_len, _ in zip(self.q_lens, self.kv_lens, strict=True))) > _MAX_TOKENS:
            problem = f"makes {tokens} tokens in the batch, and the limit is {_MAX_TOKENS}"
            raise ConfigError(problem, key=("q_len",), value=self.q_len)

    def inputs(self, given: Shapes) -> Mapping[str, Input]:
        tokens, pages = sum(self.q_lens), pool_pages(self.kv_lens, given, ("k_cache",), self.page_size)["k_cache"]
        return {
            "q": Input((tokens, self.heads, HEAD_DIM), self.dtype),
            "weights": Input((tokens, self.heads), self.weights_dtype or self.dtype),
            "k_cache": Input((pages, self.page_size, 1, HEAD_DIM), self.dtype, requires=("block_table",)),
            "block_table": block_table(self.kv_lens, given, self.page_size),
        }

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        shape = sum(self.q_lens), 1, self.top_k
        # The indices are compared by the scores of their keys, since keys with nearly equal scores may swap.
        outputs = {"indices": Output(shape, "int32", tolerance=1e-5)}
        return outputs | ({"scores": Output(shape, self.dtype)} if self.return_scores else {})

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        check_block_table(tables["block_table"], self.kv_lens, inputs["k_cache"].shape[0], self.page_size)

    def flops(self) -> tuple[int, str]:
        return 2 * sum(self.token_keys) * self.heads * HEAD_DIM, self.dtype
