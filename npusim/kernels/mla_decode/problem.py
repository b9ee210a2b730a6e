"""The config keys of mla_decode, and the tensors that they define."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from npusim.lang import Array, ConfigError, Count, Input, Lengths, LengthsOrZero, Output, Positive, Section

from ..combine import BalancedKvSplits
from ..models import Layer, ModelKernel
from ..paging import PAGE_KEYS, Shapes, block_table, cache_arrangement, check_block_table, per_sequence, pool_pages

LATENT, ROPE = 512, 64  # the two parts of a key. The latent part is also the value
MAX_HEADS, MAX_TOKENS = 128, 4
NZ_STRIP = 16  # the number of columns that are contiguous in an NZ page


class Schedule(Section):
    kv_splits: BalancedKvSplits = Field(
        "auto", description="The most parts of a sequence's keys; auto is CATLASS's rule, balanced fills the last wave"
    )


class Problem(ModelKernel):
    dtype: Literal["fp16", "bf16"] = "fp16"
    batch: Annotated[Count, Field(le=65536)] | None = Field(None, description="Default: the lists' length, or 1")
    q_len: Lengths = Field(1, description="Query tokens, 1 to 4: one number, or one per sequence")
    kv_len: LengthsOrZero = Field(description="Keys, including the new tokens: one number, or one per sequence")
    heads: Annotated[Count, Field(le=MAX_HEADS)]
    mask: Literal["none", "causal"] | None = Field(None, description="Required when a q_len exceeds 1")
    scale: Positive = Field((LATENT + ROPE) ** -0.5, description="Multiplies the scores; by default 1 / sqrt(576)")
    cache_mode: Literal["pa_bsnd", "pa_nz"] = Field("pa_bsnd", description="Layout of a page in GM: row-major or NZ")
    page_size: Annotated[Count, Field(ge=PAGE_KEYS, le=PAGE_KEYS)] = PAGE_KEYS
    schedule: Schedule = Field(default_factory=Schedule)

    @classmethod
    def keys_of(cls, layer: Layer, given: Mapping[str, Any]) -> dict[str, Any]:
        layer.require("mla_decode", kv_lora_rank=LATENT, qk_rope_head_dim=ROPE)
        assumptions = [*layer.assumptions(), *layer.omissions()]
        return {"heads": layer.heads, "scale": layer.scale, "mask": layer.mask, "assumptions": assumptions}

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        listed = [len(lengths) for lengths in (self.q_len, self.kv_len) if isinstance(lengths, list)]
        self.fill_in(batch=(listed or [1])[0])
        for sequence, (q_len, kv_len) in enumerate(zip(self.q_lens, self.kv_lens, strict=True)):
            if q_len > MAX_TOKENS:
                raise self._bad_length("q_len", sequence, q_len, f"must be 1 to {MAX_TOKENS}")
            if self.causal and 0 < kv_len < q_len:
                problem = f"must be 0, or at least q_len ({q_len}) under a causal mask, since it counts the new tokens"
                raise self._bad_length("kv_len", sequence, kv_len, problem)
        if self.mask is None and max(self.q_lens) > 1:
            problem = (
                f"is required when a q_len exceeds 1, and one is {max(self.q_lens)}: "
                "causal hides later tokens from earlier ones, and none shows every key to every token"
            )
            raise ConfigError(problem, key=("mask",))
        return self.fill_in(mask="none")

    def _bad_length(self, key: str, sequence: int, value: int, problem: str) -> ConfigError:
        place = (key, sequence) if isinstance(getattr(self, key), list) else (key,)
        return ConfigError(problem, key=place, value=value)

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

    @property
    def hides_keys(self) -> bool:
        return self.causal and max(self.q_lens) > 1

    def inputs(self, given: Shapes) -> Mapping[str, Input]:
        pages = pool_pages(self.kv_lens, given, ("kv_cache", "rope_cache"))

        def query(name: str, width: int) -> Input:
            by_sequence = len(given.get(name, ())) == 4 and len(set(self.q_lens)) == 1  # as the prolog writes it
            tokens = (len(self.q_lens), self.q_lens[0]) if by_sequence else (sum(self.q_lens),)
            return Input((*tokens, self.heads, width), self.dtype)

        def cache(name: str, width: int) -> Input:
            shape, arrangement = (pages[name], PAGE_KEYS, 1, width), cache_arrangement(self.cache_mode)
            return Input(shape, self.dtype, requires=("block_table",), arrangement=arrangement)

        return {
            "q": query("q", LATENT),
            "q_rope": query("q_rope", ROPE),
            "kv_cache": cache("kv_cache", LATENT),
            "rope_cache": cache("rope_cache", ROPE),
            "block_table": block_table(self.kv_lens, given),
        }

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {"o": Output((sum(self.q_lens), self.heads, LATENT), self.dtype)}

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        pages = min(inputs["kv_cache"].shape[0], inputs["rope_cache"].shape[0])
        check_block_table(tables["block_table"], self.kv_lens, pages)

    def flops(self) -> tuple[int, str]:
        return 2 * sum(self.token_keys) * self.heads * (2 * LATENT + ROPE), self.dtype
