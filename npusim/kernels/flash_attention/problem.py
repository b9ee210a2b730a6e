"""The keys of a flash_attention block, and the tensors that follow from them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from npusim.lang import Array, ConfigError, Count, Input, Kernel, Lengths, Output, Positive

from ..paging import PAGE_KEYS, block_table, check_block_table, per_sequence, pool_pages
from .schedules import CatlassSchedule, Schedule, of_its_style


class Problem(Kernel):
    dtype: Literal["fp16", "bf16"] = "fp16"
    out_dtype: Literal["fp16", "bf16", "fp32"] | None = Field(None, description="By default dtype")
    batch: Annotated[Count, Field(le=65536)] | None = Field(None, description="By default 1, or the lists' length")
    q_len: Lengths = Field(description="Query tokens: one number, or one a sequence")
    kv_len: Lengths = Field(description="Keys, the new tokens included: one number, or one a sequence")
    heads: Count
    kv_heads: Count | None = Field(None, description="By default heads")
    head_dim: Annotated[Count, Field(multiple_of=16, le=1024)] = 128
    mask: Literal["none", "causal"] = Field("none", description="Aligned bottom-right")
    scale: Positive | None = Field(None, description="By default 1 / sqrt(head_dim)")
    kv_layout: Literal["paged"] = "paged"
    page_size: Annotated[Count, Field(ge=PAGE_KEYS, le=PAGE_KEYS)] = PAGE_KEYS
    schedule: Annotated[Schedule, BeforeValidator(of_its_style)] = Field(default_factory=CatlassSchedule)

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        listed = [len(lengths) for lengths in (self.q_len, self.kv_len) if isinstance(lengths, list)]
        self.fill_in(batch=(listed or [1])[0], kv_heads=self.heads, out_dtype=self.dtype, scale=self.head_dim**-0.5)
        if self.heads % self.num_kv_heads:
            raise ConfigError(f"must be a multiple of kv_heads ({self.kv_heads})", key=("heads",), value=self.heads)
        for sequence, (q_len, kv_len) in enumerate(zip(self.q_lens, self.kv_lens, strict=True)):
            if self.causal and kv_len < q_len:
                key = ("kv_len", sequence) if isinstance(self.kv_len, list) else ("kv_len",)
                problem = f"must be at least q_len ({q_len}) under a causal mask, since it counts the new tokens"
                raise ConfigError(problem, key=key, value=kv_len)
        return self

    @cached_property
    def q_lens(self) -> list[int]:
        return per_sequence("q_len", self.q_len, self.batch or 1)

    @cached_property
    def kv_lens(self) -> list[int]:
        return per_sequence("kv_len", self.kv_len, self.batch or 1)

    @property
    def num_kv_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def group_heads(self) -> int:
        """Query heads that share a KV head."""
        return self.heads // self.num_kv_heads

    @property
    def causal(self) -> bool:
        return self.mask == "causal"

    def inputs(self, given: Mapping[str, tuple[int, ...]]) -> Mapping[str, Input]:
        pages = pool_pages(self.kv_lens, given, ("k", "v"))
        page = (PAGE_KEYS, self.num_kv_heads, self.head_dim)
        return {
            "q": Input((sum(self.q_lens), self.heads, self.head_dim), self.dtype),
            "k": Input((pages["k"], *page), self.dtype, requires=("block_table",)),
            "v": Input((pages["v"], *page), self.dtype, requires=("block_table",)),
            "block_table": block_table(self.kv_lens, given),
        }

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        # P is rounded to dtype on its way to the cube, so a wider output is no more exact.
        tolerance = 0.01 if "bf16" in (self.dtype, self.out_dtype) else 0.002
        return {"o": Output(inputs["q"].shape, self.out_dtype or self.dtype, tolerance)}

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        check_block_table(tables["block_table"], self.kv_lens, min(inputs["k"].shape[0], inputs["v"].shape[0]))

    def flops(self) -> tuple[int, str]:
        lengths = zip(self.q_lens, self.kv_lens, strict=True)
        pairs = sum(q_len * kv_len - self.causal * q_len * (q_len - 1) // 2 for q_len, kv_len in lengths)
        return 4 * pairs * self.heads * self.head_dim, self.dtype
