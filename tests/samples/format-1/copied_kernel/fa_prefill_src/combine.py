"""The last stage of a KV split: joins the outputs of a row's parts, each weighted by its share of the softmax.

It runs on the vector cores once all of them have stored their parts, and takes over their UB. Flag ids:

    V_MTE2, MTE2_V   the half b of the loaded parts: b   log-sum-exps: 2
    V_S 2, S_V b     the weights pass through the scalar unit
    MTE3_V, V_MTE3   the narrowed output: 0
"""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from npusim.lang import (
    ITEM_BYTES,
    ConfigError,
    Count,
    Index,
    Launch,
    Program,
    Tile,
    VectorCore,
    ceil_div,
    round_up,
    stage,
)

from .idioms import STRIP, strips

MOST_PARTS = STRIP  # a row's log-sum-exps are reduced in one repeat
PARTS_STORED = 8  # the cross-core flag of the barrier
UNIT_HEADS, UNIT_VALUES = 12, 12 * 512  # the most that a vector core joins at once


def _one_complaint(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ConfigError(f"must be auto, or a whole number from 1 to {MOST_PARTS}", value=value) from None


KvSplits = Annotated[Literal["auto"] | Annotated[Count, Field(le=MOST_PARTS)], WrapValidator(_one_complaint)]


class Combine:
    """Writes `o` [tokens, heads, dim], whose token t was computed in `parts[t]` parts. One with none is left alone.

    The kernel stores each part's normalised output in `part_out` [token, head, part, dim], and the natural
    logarithm of its softmax denominator in `part_lse` [token, head, part]. Both are fp32.
    """

    def __init__(self, launch: Launch, o: Tile, parts: Sequence[int]) -> None:
        self.o, self.parts, self.cores = o, parts, 2 * launch.chip.cube_cores
        tokens, heads, dim = o.shape
        most = max(1, *parts)
        self.unit_heads = unit = min(UNIT_HEADS, UNIT_VALUES // dim)
        self.part_out = launch.workspace("part_out", (tokens, heads, most, dim), "fp32")
        self.part_lse = launch.workspace("part_lse", (tokens, heads, most), "fp32")
        self._end_bytes = 0
        overlay, brcb_rows = partial(self.overlay, launch), round_up(unit, 8)
        self.loaded = overlay("loaded", 2, unit, dim)
        self.weighted = overlay("weighted", 2, unit, dim)
        self.sum = overlay("sum", unit, dim)
        self.out = overlay("out", unit, dim, dtype=o.dtype)
        self.lse = overlay("lse", brcb_rows, MOST_PARTS)
        self.weights = overlay("weights", brcb_rows, MOST_PARTS)
        self.max = overlay("max", brcb_rows)
        self.total = overlay("total", brcb_rows)
        self.weight_blocks = overlay("weight_blocks", 2, brcb_rows, 8)

    def overlay(self, launch: Launch, name: str, *shape: int, dtype: str = "fp32") -> Tile:
        """Room in UB, laid over the kernel's own buffers."""
        at = self._end_bytes
        self._end_bytes += prod(shape[:-1]) * round_up(shape[-1] * ITEM_BYTES[dtype], 32)
        return launch.buffer("UB", f"combine {name}", shape, dtype, at=at)

    def program(self, core: VectorCore) -> Program:
        """Every vector core must run this, after its last store of a part. Units of heads are dealt in turn."""
        tokens, all_heads, _ = self.o.shape
        token_units = ceil_div(all_heads, self.unit_heads)
        with core.labelled("combine"):
            core.cross_set(PARTS_STORED, "MTE3", mode=0)
            core.cross_wait(PARTS_STORED)
        with core.flags_free(MTE3_V=[0], V_MTE2=range(3)):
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
        """A part's weight is exp(its log-sum-exp - that of all parts)."""
        lse, weights = self.lse[:heads, :parts], self.weights[:heads, :parts]
        top, total = self.max[:heads], self.total[:heads]
        core.wait_flag("V_MTE2", 2)
        core.copy(lse, self.part_lse[token, head : head + heads, :parts])
        core.sync("MTE2_V", 2)
        core.repeat_max(top, lse)
        core.barrier("V")
        self.spread(core, self.max, heads, parts)
        with core.chained():
            core.sub(weights, lse, weights)
            core.exp(weights, weights)
            core.repeat_sum(total, weights)
            core.ln(total, total)
            core.add(total, total, top)
        self.spread(core, self.total, heads, parts)
        with core.chained():
            core.sub(weights, lse, weights)
            core.set_flag("V_MTE2", 2)
            core.exp(weights, weights)
        self.load_part(core, heads, 0, token, head)
        core.sync("V_S", 2)

    @stage("combine")
    def add_part(self, core: VectorCore, heads: int, part: int, more: bool, token: Index, head: Index) -> None:
        """The next part loads meanwhile. A column of weights is not aligned, so the scalar unit fetches it."""
        half = part % 2
        blocks, total = self.weight_blocks[half, :heads], self.sum[:heads]
        product = self.weighted[half, :heads] if part else total
        if more:
            self.load_part(core, heads, part + 1, token, head)
        for row in range(heads):
            weight = core.read_scalar(self.weights[row, part])
            core.sync("S_V", half)
            core.duplicate(blocks[row], weight)
        core.barrier("V")
        core.wait_flag("MTE2_V", half)
        for dst, src in zip(strips(product), strips(self.loaded[half, :heads]), strict=True):
            core.mul(dst, src, blocks[:, :1])
        core.barrier("V")
        core.set_flag("V_MTE2", half)
        if part:
            core.add(total, total, product)
            core.barrier("V")

    @stage("combine")
    def store(self, core: VectorCore, heads: int, token: Index, head: Index) -> None:
        out = self.out[:heads]
        core.wait_flag("MTE3_V", 0)
        (core.copy if out.dtype == "fp32" else core.cast)(out, self.sum[:heads])
        core.barrier("V")
        core.sync("V_MTE3", 0)
        core.copy(self.o[token, head : head + heads], out)
        core.set_flag("MTE3_V", 0)

    def spread(self, core: VectorCore, values: Tile, heads: int, parts: int) -> None:
        """Fills each head's row of the weights with its value, one block at a time."""
        rows = round_up(heads, 8)
        for column in range(0, parts, 8):
            core.brcb(self.weights[:rows, column : column + 8], values[:rows])
        core.barrier("V")

    def load_part(self, core: VectorCore, heads: int, part: int, token: Index, head: Index) -> None:
        core.wait_flag("V_MTE2", part % 2)
        core.copy(self.loaded[part % 2, :heads], self.part_out[token, head : head + heads, part])
        core.set_flag("MTE2_V", part % 2)
