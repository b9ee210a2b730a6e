"""AMLA: the running output stays in GM, and is rescaled there by adding an integer to the bits of each value.

The accumulator holds the sum of exp(score) V, times 2^K / r. K = round(-max / ln 2) is a whole number, so a change in K
is an addition to the exponent bits. P is multiplied by f = exp(max) 2^K, rounded to 16 bits; r = f / the rounded f.
A change in r is below 1%. It is added to the mantissa bits, as though every mantissa were 1.5.
"""

from math import log

from npusim.lang import Tile, VectorCore, round_up

from ..idioms import STRIP, strips
from ..latent import LATENT
from .buffers import CHUNK_VALUES, DELTA_FREE, DELTA_READY, OUT_FREE, OUT_READY, Buffers

LN_2 = log(2)
START_VALUE = 2.0**-80  # the exponent bits of 0 would wrap at the first step down
_LEAST_EXPONENT_STEP = -30
_MEAN_MANTISSA, _BIAS, _EXPONENT_UNIT = 1.5, 1e-6, 2.0**23
_SPREAD_COLUMNS = 128


class Amla:
    def __init__(self, ub: Buffers, dtype: str) -> None:
        self.ub, self.dtype = ub, dtype

    def scale(self, core: VectorCore, weights: Tile, rows: range, parity: int, first: bool, last: bool) -> None:
        """Multiplies exp(score - max) by the rounded f, and computes the rows' corrections into `delta`."""
        ub, count, span = self.ub, len(rows), slice(rows.start, rows.stop)
        largest, exponent, rounding = (each[parity, span] for each in (ub.max, ub.exponent, ub.rounding))
        old_exponent, old_rounding = ub.exponent[1 - parity, span], ub.rounding[1 - parity, span]
        temporaries = ub.scratch.view(6, STRIP)
        new, step, factor, rounded, ratio = (temporaries[i, :count] for i in range(5))
        narrow, blocks = temporaries[5].view(count, dtype=self.dtype), ub.blocks[: round_up(count, 8)]
        with core.chained():
            core.muls(new, largest, -1 / LN_2)
            core.cast(new, new, rounding="round")
            if first:
                core.duplicate(step, 0)
            else:
                core.sub(step, new, old_exponent)
            core.adds(exponent, new, 0)

            core.muls(factor, largest, 1 / LN_2)
            core.add(factor, factor, new)
            core.muls(factor, factor, LN_2)
            core.exp(factor, factor)
            core.cast(narrow, factor, rounding="round")
            core.cast(rounded, narrow)
            if last:
                core.mul(ub.denominator[parity, span], ub.sum[parity, span], rounded)
            core.brcb(blocks, temporaries[3, : blocks.shape[0]])
        for strip in strips(weights):
            core.mul(strip, strip, blocks[:count, :1])
        with core.chained():
            core.div(factor, factor, rounded)
            if first:
                old_rounding = ratio
                core.duplicate(old_rounding, 1)
            core.div(ratio, old_rounding, factor)
            core.adds(rounding, factor, 0)

            core.adds(ratio, ratio, -1)
            core.muls(ratio, ratio, _MEAN_MANTISSA)
            core.maxs(step, step, _LEAST_EXPONENT_STEP)
            core.adds(ratio, ratio, _BIAS)
            core.add(step, step, ratio)
            core.muls(step, step, _EXPONENT_UNIT)
            core.wait(DELTA_FREE)
            core.cast(ub.delta[span], step, rounding="round")
            core.set(DELTA_FREE)

    def start(self, core: VectorCore, accumulator: Tile) -> None:
        """Fills the core's rows of the accumulator, 16 at a time."""
        out = self.ub.out.view(CHUNK_VALUES // LATENT, LATENT)
        core.wait(OUT_FREE)
        core.duplicate(out, START_VALUE)
        core.sync(OUT_READY)
        for row in range(0, accumulator.shape[0], out.shape[0]):
            core.copy(accumulator[row : row + out.shape[0]], out)
        core.set(OUT_FREE)

    def rescale(self, core: VectorCore, accumulator: Tile) -> None:
        """Adds each row's delta to the bits of its values. The accumulator is seen as int32."""
        rows = accumulator.shape[0]
        out = self.ub.out.view(rows, _SPREAD_COLUMNS, dtype="int32")
        core.wait(DELTA_FREE)
        core.sync(DELTA_READY)
        core.wait(OUT_FREE)
        for column in range(0, _SPREAD_COLUMNS, 8):
            core.brcb(out[:, column : column + 8], self.ub.delta[:rows])
        core.sync(OUT_READY)
        for column in range(0, LATENT, _SPREAD_COLUMNS):
            core.copy(accumulator[:, column : column + _SPREAD_COLUMNS], out, atomic="add")
        core.set(OUT_FREE, DELTA_FREE)
