"""The config keys of mla_decode."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from npusim.lang import ConfigError, Count, Lengths, Section

from ..combine import BalancedKvSplits
from ..latent import LATENT, ROPE, LatentAttention
from ..models import Layer
from ..paging import PAGE_KEYS, cache_arrangement

MAX_TOKENS = 4
NZ_STRIP = 16  # the number of columns that are contiguous in an NZ page


class Schedule(Section):
    kv_splits: BalancedKvSplits = Field(
        "auto", description="The most parts of a sequence's keys; auto is CATLASS's rule, balanced fills the last wave"
    )


class Problem(LatentAttention):
    q_len: Lengths = Field(1, description="Query tokens, 1 to 4: one number, or one per sequence")
    cache_mode: Literal["pa_bsnd", "pa_nz"] = Field("pa_bsnd", description="Layout of a page in GM: row-major or NZ")
    page_size: Annotated[Count, Field(ge=PAGE_KEYS, le=PAGE_KEYS)] = PAGE_KEYS
    schedule: Schedule = Field(default_factory=Schedule)

    @classmethod
    def keys_of(cls, layer: Layer, given: Mapping[str, Any]) -> dict[str, Any]:
        layer.require("mla_decode", kv_lora_rank=LATENT, qk_rope_head_dim=ROPE)
        assumptions = [*layer.assumptions(), *layer.omissions()]
        return {"heads": layer.heads, "scale": layer.scale, "mask": layer.mask, "assumptions": assumptions}

    def check_sizes(self) -> None:
        for sequence, (q_len, kv_len) in enumerate(zip(self.q_lens, self.kv_lens, strict=True)):
            if q_len > MAX_TOKENS:
                raise self._bad_length("q_len", sequence, q_len, f"must be 1 to {MAX_TOKENS}")
            if self.causal and 0 < kv_len < q_len:
                problem = f"must be 0, or at least q_len ({q_len}) under a causal mask, since it counts the new tokens"
                raise self._bad_length("kv_len", sequence, kv_len, problem)

    def _bad_length(self, key: str, sequence: int, value: int, problem: str) -> ConfigError:
        place = (key, sequence) if isinstance(getattr(self, key), list) else (key,)
        return ConfigError(problem, key=place, value=value)

    @property
    def arrangement(self) -> str:
        return cache_arrangement(self.cache_mode)

    @property
    def hides_keys(self) -> bool:
        return self.causal and max(self.q_lens) > 1

    def flops(self) -> tuple[int, str]:
        return 2 * sum(self.token_keys) * self.heads * (2 * LATENT + ROPE), self.dtype
