"""The keys of `schedule` for style catlass."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from npusim.lang import Count, Section

from ...combine import BalancedKvSplits
from ...paging import PAGE_KEYS
from ..keys import AttentionKeys, StepsAhead, TileRows

CHUNK_SCORES = 8192  # the number of scores that CATLASS's softmax holds at once


def chunk_rows(scores: int, tile_kv: int) -> int:
    return max(8, scores // tile_kv // 8 * 8)


def piece_keys(problem: AttentionKeys) -> int:
    """The keys that one mmad takes: upstream's 128, or fewer for heads so wide that 128 would not fit L0B."""
    widest = max(problem.head_dim, problem.value_dim)
    if widest > 512:
        return 16 if problem.quantized else 32  # UB also holds two pieces of a quantized cache
    return 64 if widest > 256 else PAGE_KEYS


class CatlassSchedule(Section):
    """The default tiles shrink where they do not fit the buffers, and softmax_rows grows with UB."""

    style: Literal["catlass"] = "catlass"
    tile_q: TileRows = Field(128, description="Query rows per task")
    tile_kv: Annotated[Count, Field(multiple_of=PAGE_KEYS)] = Field(512, description="Keys per softmax step")
    softmax_rows: Annotated[Count, Field(multiple_of=8)] | None = Field(
        None, description="Rows of a full block that softmax holds at once; by default 8192 / tile_kv"
    )
    prelaunch: StepsAhead = Field(2, description="Blocks that QK runs ahead of PV")
    kv_splits: BalancedKvSplits = Field(
        1, description="The most parts of a task's keys; auto fills idle cores, balanced fills the last wave"
    )
    scheduler: Literal["static", "persistent"] = Field(
        "static", description="static is round-robin; with persistent, a free core takes the longest task left"
    )
    handoff: Literal["gm", "direct"] = Field(
        "gm", description="How cube and vector cores pass blocks; direct needs cube_vector_bytes_per_cycle"
    )

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        return self.fill_in(softmax_rows=chunk_rows(CHUNK_SCORES, self.tile_kv))
