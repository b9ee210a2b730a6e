"""The keys of `schedule`. Each style has its own, with its own defaults."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from npusim.lang import ConfigError, Count, Section, Whole

from ..combine import KvSplits
from ..paging import PAGE_KEYS

CHUNK_SCORES = 8192  # what CATLASS's softmax holds at once
FLAG_COUNTS_TO = 15

TileRows = Annotated[Count, Field(multiple_of=16, le=1024)]
StepsAhead = Annotated[Whole, Field(le=FLAG_COUNTS_TO - 1)]


def chunk_rows(scores: int, tile_kv: int) -> int:
    return max(8, scores // tile_kv // 8 * 8)


class CatlassSchedule(Section):
    """The default tiles shrink where they do not fit the buffers, and softmax_rows grows with UB."""

    style: Literal["catlass"] = "catlass"
    tile_q: TileRows = Field(128, description="Query rows a task")
    tile_kv: Annotated[Count, Field(multiple_of=PAGE_KEYS)] = Field(512, description="Keys a softmax step")
    softmax_rows: Annotated[Count, Field(multiple_of=8)] | None = Field(
        None, description="Rows of a full block that softmax holds at once; by default 8192 / tile_kv"
    )
    prelaunch: StepsAhead = Field(2, description="Blocks that QK runs ahead of PV")
    kv_splits: KvSplits = Field(1, description="The most parts that a task's keys are cut into; auto fills idle cores")
    scheduler: Literal["static", "persistent"] = Field(
        "static", description="Tasks are dealt in turn, or taken by the first free core, longest first"
    )
    handoff: Literal["gm", "direct"] = Field(
        "gm", description="How cube and vector cores pass blocks; direct needs cube_vector_bytes_per_cycle"
    )

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        if self.handoff == "direct" and self.tile_q > PAGE_KEYS:
            raise ConfigError(f"must be at most {PAGE_KEYS} with handoff direct", key=("tile_q",), value=self.tile_q)
        return self.fill_in(softmax_rows=chunk_rows(CHUNK_SCORES, self.tile_kv))


class PtoSchedule(Section):
    style: Literal["pto"]
    tile_q: TileRows = Field(128, description="Query rows a block")
    tile_kv: Count = Field(256, description="Keys a softmax step; a multiple of cube_kv")
    cube_kv: Annotated[Count, Field(ge=16, le=2048)] = Field(128, description="Keys a cube product; a power of two")
    prelaunch: StepsAhead = Field(4, description="Steps that QK runs ahead of PV")
    fifo_depth: Annotated[Count, Field(le=64)] = Field(8, description="Slots in each ring between cube and vector")
    sync_period: Count = Field(1, description="Slots that a ring's consumer frees with one flag")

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
        if depth > FLAG_COUNTS_TO * period:
            why = f"the flag that frees slots counts to {FLAG_COUNTS_TO}"
            raise self._refusal("fifo_depth", f"must be at most {FLAG_COUNTS_TO} x sync_period ({period}): {why}")
        if self.prelaunch == 0 and self.tile_kv > self.cube_kv:
            why = "PV would deadlock, waiting for a softmax whose last QK product is issued after it"
            raise self._refusal("prelaunch", f"must be at least 1 when tile_kv exceeds cube_kv: {why}")
        # QK's lead over PV has to sit in the rings of scores and probabilities, which are freed in whole periods.
        if self.prelaunch > (lead := depth - period + depth // period * period):
            why = "QK would deadlock, waiting for a slot that only a later PV can free"
            limit = f"must be at most {lead} with fifo_depth {depth} and sync_period {period}"
            raise self._refusal("prelaunch", f"{limit}: {why}")
        return self

    def _refusal(self, key: str, problem: str) -> ConfigError:
        return ConfigError(problem, key=(key,), value=getattr(self, key))


Schedule = CatlassSchedule | PtoSchedule
_STYLES: dict[str, type[Schedule]] = {"catlass": CatlassSchedule, "pto": PtoSchedule}


class _Style(Section):
    style: Literal["catlass", "pto"] = "catlass"


def of_its_style(keys: Any) -> Schedule:
    """Picks the style first, so that an error speaks of that style alone."""
    if isinstance(keys, Schedule):
        return keys
    if not isinstance(keys, Mapping):
        return CatlassSchedule.model_validate(keys)
    style = _Style(style=keys.get("style", "catlass")).style
    allowed = _STYLES[style].model_fields
    for key, value in keys.items():
        owners = [name for name, schedule in _STYLES.items() if key in schedule.model_fields]
        if owners and key not in allowed:
            problem = f"is a key of style {' or '.join(owners)}; style {style} has {', '.join(allowed)}"
            raise ConfigError(problem, key=(key,), value=value)
    return _STYLES[style].model_validate(keys)
