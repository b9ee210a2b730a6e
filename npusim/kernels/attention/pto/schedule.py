"""The keys of `schedule` for style pto."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from npusim.lang import ConfigError, Count, Section

from ...combine import BalancedKvSplits
from ..keys import CROSS_FLAG_LIMIT, StepsAhead, TileRows


class PtoSchedule(Section):
    style: Literal["pto"]
    tile_q: TileRows = Field(128, description="Query rows per block")
    tile_kv: Count = Field(256, description="Keys per softmax step; a multiple of cube_kv")
    cube_kv: Annotated[Count, Field(ge=16, le=2048)] = Field(128, description="Keys per cube product; a power of two")
    prelaunch: StepsAhead = Field(4, description="Steps that QK runs ahead of PV")
    fifo_depth: Annotated[Count, Field(le=64)] = Field(8, description="Slots in each ring between cube and vector")
    sync_period: Count = Field(1, description="Slots that a ring's consumer frees with one flag")
    kv_splits: BalancedKvSplits = Field(
        1, description="The most parts of a block's keys; auto fills idle cores, balanced fills the last wave"
    )

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        depth, period = self.fifo_depth, self.sync_period
        if self.cube_kv.bit_count() != 1:
            raise self._refusal("cube_kv", "must be a power of two, so that products line up with pages")
        if self.tile_kv % self.cube_kv:
            raise self._refusal("tile_kv", f"must be a multiple of cube_kv ({self.cube_kv})")
        if period > depth:
            why = "a full ring would deadlock before its first slots were freed"
            raise self._refusal("sync_period", f"must be at most fifo_depth ({depth}): {why}")
        if depth > CROSS_FLAG_LIMIT * period:
            why = f"the flag that frees slots counts to {CROSS_FLAG_LIMIT}"
            raise self._refusal("fifo_depth", f"must be at most {CROSS_FLAG_LIMIT} x sync_period ({period}): {why}")
        if self.prelaunch == 0 and self.tile_kv > self.cube_kv:
            why = "PV would deadlock, waiting for a softmax whose last QK product is issued after it"
            raise self._refusal("prelaunch", f"must be at least 1 when tile_kv exceeds cube_kv: {why}")
        # QK's lead over PV must fit in the rings of scores and probabilities, which are freed in whole periods.
        if self.prelaunch > (lead := depth - period + depth // period * period):
            why = "QK would deadlock, waiting for a slot that only a later PV can free"
            limit = f"must be at most {lead} with fifo_depth {depth} and sync_period {period}"
            raise self._refusal("prelaunch", f"{limit}: {why}")
        return self

    def _refusal(self, key: str, problem: str) -> ConfigError:
        return ConfigError(problem, key=(key,), value=getattr(self, key))
