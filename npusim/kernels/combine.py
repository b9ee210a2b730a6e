"""The last stage of a KV split: adds the outputs of a row's parts, each weighted by its fraction of the softmax sum.

It runs on the vector cores after all of them have stored their parts, and reuses the UB of the earlier stages.
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from npusim.lang import ConfigError, Count, Flag, Index, Launch, Program, Tile, VectorCore, ceil_div, round_up, stage

from .idioms import STRIP, strips

MAX_PARTS = STRIP  # a row's log-sum-exps are reduced in one repeat
UNIT_HEADS, UNIT_VALUES = 12, 12 * 512  # the largest unit of work that a vector core combines at once

PARTS_STORED = 8  # the cross-core flag of the barrier before this stage
PART_FREE, PART_LOADED = Flag("V_MTE2", 0, 1), Flag("MTE2_V", 0, 1)  # the two halves of `loaded`
LSE_FREE, LSE_LOADED = Flag("V_MTE2", 2), Flag("MTE2_V", 2)
OUT_FREE, OUT_READY = Flag("MTE3_V", 0), Flag("V_MTE3", 0)
WEIGHTS_READY = Flag("V_S", 2)  # the scalar unit may read the weights
WEIGHT_READ = Flag("S_V", 0, 1)  # it has read one weight, for this half of `weight_blocks`


def _single_error(more: str) -> WrapValidator:
    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ConfigError(f"must be auto, or a whole number from 1 to {MAX_PARTS}{more}", value=value) from None

    return WrapValidator(check)


_Parts = Annotated[Count, Field(le=MAX_PARTS)]
KvSplits = Annotated[Literal["auto"] | _Parts, _single_error("")]
BalancedKvSplits = Annotated[Literal["auto", "balanced"] | _Parts, _single_error(", or balanced")]


class Combine:
    """Writes `o` [tokens, heads, dim], whose token t was computed in `parts[t]` parts. A token with 0 parts is skipped.

    The kernel stores each part's normalised output in `part_out` [token, head, part, dim], and the natural
    logarithm of its softmax denominator in `part_lse` [token, head, part]. Both are fp32.
    """

    def __init__(self, launch: Launch, o: Tile, parts: Sequence[int]) -> None:
        self.o, self.parts, self.cores = o, parts, 2 * launch.chip.cube_cores
        tokens, heads, dim = o.shape
        max_parts = max(1, *parts)
        self.unit_heads = unit = min(UNIT_HEADS, UNIT_VALUES // dim)
        self.part_out = launch.workspace("part_out", (tokens, heads, max_parts, dim), "fp32")
        self.part_lse = launch.workspace("part_lse", (tokens, heads, max_parts), "fp32")
        self._end_bytes = 0
        overlay, brcb_rows = partial(self.overlay, launch), round_up(unit, 8)
        self.loaded = overlay("loaded", 2, unit, dim)
        self.weighted = overlay("weighted", 2, unit, dim)
        self.sum = overlay("sum", unit, dim)
        self.out = overlay("out", unit, dim, dtype=o.dtype)
        self.lse = overlay("lse", brcb_rows, MAX_PARTS)
        self.weights = overlay("weights", brcb_rows, MAX_PARTS)
        self.max = overlay("max", brcb_rows)
        self.total = overlay("total", brcb_rows)
        self.weight_blocks = overlay("weight_blocks", 2, brcb_rows, 8)

    def overlay(self, launch: Launch, name: str, *shape: int, dtype: str = "fp32") -> Tile:
        """Allocates a buffer in UB that overlaps the kernel's own buffers."""
        tile = launch.buffer("UB", f"combine {name}", shape, dtype, at=self._end_bytes)
        self._end_bytes += tile.region.nbytes
        return tile

    def program(self, core: VectorCore) -> Program:
        """Every vector core must run this, after its last store of a part. Units of heads are assigned round-robin."""
        tokens, all_heads, _ = self.o.shape
        token_units = ceil_div(all_heads, self.unit_heads)
        with core.labelled("combine"):
            core.cross_set(PARTS_STORED, "MTE3", mode=0)
            core.cross_wait(PARTS_STORED)
        with core.flags_free(OUT_FREE, PART_FREE, LSE_FREE):
            for unit in range(2 * core.index + core.sub_index, tokens * token_units, self.cores):
                token, head = unit // token_units, unit % token_units * self.unit_heads
                heads, parts = min(self.unit_heads, all_heads - head), self.parts[token]
                if not parts:
                    continue
                self.weigh(core, heads, parts, token, head)
                for part in range(parts):
                    self.add_part(core, heads, part, part + 1 < parts, token, head)
                self.store(core, heads, token, head)
                yield

    @stage("combine")
    def weigh(self, core: VectorCore, heads: int, parts: int, token: Index, head: Index) -> None:
        """Computes each part's weight: exp(its log-sum-exp - the log-sum-exp of all parts)."""
        lse, weights = self.lse[:heads, :parts], self.weights[:heads, :parts]
        largest, total = self.max[:heads], self.total[:heads]
        core.wait(LSE_FREE)
        core.copy(lse, self.part_lse[token, head : head + heads, :parts])
        core.sync(LSE_LOADED)
        core.repeat_max(largest, lse)
        core.barrier("V")
        self.spread(core, self.max, heads, parts)
        with core.chained():
            core.sub(weights, lse, weights)
            core.exp(weights, weights)
            core.repeat_sum(total, weights)
            core.ln(total, total)
            core.add(total, total, largest)
        self.spread(core, self.total, heads, parts)
        with core.chained():
            core.sub(weights, lse, weights)
            core.set(LSE_FREE)
            core.exp(weights, weights)
        self.load_part(core, heads, 0, token, head)
        core.sync(WEIGHTS_READY)

    @stage("combine")
    def add_part(self, core: VectorCore, heads: int, part: int, more: bool, token: Index, head: Index) -> None:
        """Adds one part while the next one loads. A column of weights is not aligned, so the scalar unit reads it."""
        half = part % 2
        blocks, total = self.weight_blocks[half, :heads], self.sum[:heads]
        product = self.weighted[half, :heads] if part else total
        if more:
            self.load_part(core, heads, part + 1, token, head)
        for row in range(heads):
            weight = core.read_scalar(self.weights[row, part])
            core.sync(WEIGHT_READ[half])
            core.duplicate(blocks[row], weight)
        core.barrier("V")
        core.wait(PART_LOADED[half])
        for dst, src in zip(strips(product), strips(self.loaded[half, :heads]), strict=True):
            core.mul(dst, src, blocks[:, :1])
        core.barrier("V")
        core.set(PART_FREE[half])
        if part:
            core.add(total, total, product)
            core.barrier("V")

    @stage("combine")
    def store(self, core: VectorCore, heads: int, token: Index, head: Index) -> None:
        out = self.out[:heads]
        core.wait(OUT_FREE)
        (core.copy if out.dtype == "fp32" else core.cast)(out, self.sum[:heads])
        core.barrier("V")
        core.sync(OUT_READY)
        core.copy(self.o[token, head : head + heads], out)
        core.set(OUT_FREE)

    def spread(self, core: VectorCore, values: Tile, heads: int, parts: int) -> None:
        """Broadcasts each head's value along its row of the weights, one block at a time."""
        rows = round_up(heads, 8)
        for column in range(0, parts, 8):
            core.brcb(self.weights[:rows, column : column + 8], values[:rows])
        core.barrier("V")

    def load_part(self, core: VectorCore, heads: int, part: int, token: Index, head: Index) -> None:
        core.wait(PART_FREE[part % 2])
        core.copy(self.loaded[part % 2, :heads], self.part_out[token, head : head + heads, part])
        core.set(PART_LOADED[part % 2])
