"""The keys of a ragged batch of query tokens, which the kernels of DeepSeek's attention share."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from npusim.lang import ConfigError, Count, Lengths, LengthsOrZero

from .models import ModelKernel
from .paging import per_sequence


class Queries(ModelKernel):
    dtype: Literal["fp16", "bf16"] = "fp16"
    batch: Annotated[Count, Field(le=65536)] | None = Field(None, description="Default: the lists' length, or 1")
    q_len: Lengths = Field(1, description="Query tokens: one number, or one per sequence")
    kv_len: LengthsOrZero = Field(description="Keys, including the new tokens: one number, or one per sequence")
    heads: Count
    mask: Literal["none", "causal"] | None = Field(None, description="Required when a q_len exceeds 1")

    def check_sizes(self) -> None:
        """Raises ConfigError for sizes that the kernel does not take."""

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        listed = [len(lengths) for lengths in (self.q_len, self.kv_len) if isinstance(lengths, list)]
        self.fill_in(batch=(listed or [1])[0])
        self.check_sizes()
        if self.mask is None and max(self.q_lens) > 1:
            problem = (
                f"is required when a q_len exceeds 1, and one is {max(self.q_lens)}: "
                "causal hides later tokens from earlier ones, and none shows every key to every token"
            )
            raise ConfigError(problem, key=("mask",))
        return self.fill_in(mask="none")

    @cached_property
    def q_lens(self) -> list[int]:
        return per_sequence("q_len", self.q_len, self.batch or 1)

    @cached_property
    def kv_lens(self) -> list[int]:
        return per_sequence("kv_len", self.kv_len, self.batch or 1)

    @cached_property
    def token_keys(self) -> list[int]:
        """How many keys each query token of the batch sees."""
        return [
            max(0, kv_len - self.causal * later_tokens)
            for q_len, kv_len in zip(self.q_lens, self.kv_lens, strict=True)
            for later_tokens in reversed(range(q_len))
        ]

    @property
    def causal(self) -> bool:
        return self.mask == "causal"
