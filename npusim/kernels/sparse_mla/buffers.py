"""A vector core's UB, at upstream's addresses, and the flags that guard it."""

from npusim.lang import Flag, Launch

from ..latent import LATENT, ROPE
from .tiling import COUNT_WORDS

CHUNK_VALUES = 8192  # the fp32 values that softmax or finish holds at once
BATCH_ROWS = 32  # the keys that gather holds at once

IN_FREE, IN_LOADED = Flag("V_MTE2", 2, 3), Flag("MTE2_V", 2)
OUT_FREE, OUT_READY = Flag("MTE3_V", 4), Flag("V_MTE3", 4)
DELTA_FREE, DELTA_READY = Flag("MTE3_V", 5), Flag("V_MTE3", 5)

_STATISTIC_ROWS = 256


class Buffers:
    def __init__(self, launch: Launch, dtype: str) -> None:
        self.inputs = launch.buffer("UB", "in", (2, BATCH_ROWS, LATENT), dtype)  # also for chunks in fp32
        self.rope = launch.buffer("UB", "rope", (2, BATCH_ROWS, ROPE), dtype)
        self.out = launch.buffer("UB", "out", (CHUNK_VALUES,), "fp32", at=81920)
        self.delta = launch.buffer("UB", "delta", (1024,), "int32")
        self.scratch = launch.buffer("UB", "scratch", (CHUNK_VALUES,), "fp32")
        self.own_count = launch.buffer("UB", "own count", (COUNT_WORDS,), "int32")
        self.counts = launch.buffer("UB", "both counts", (2, COUNT_WORDS), "int32")
        # A value for each head, in two slots: one for this block, and one for the block before.
        self.exponent = launch.buffer("UB", "exponent", (2, _STATISTIC_ROWS), "fp32", at=159744)
        self.rounding, self.denominator, self.max, self.decay, self.sum = (
            launch.buffer("UB", name, (2, _STATISTIC_ROWS), "fp32")
            for name in ("rounding", "denominator", "max", "decay", "sum")
        )
        self.first_max, self.first_sum = (
            launch.buffer("UB", name, (_STATISTIC_ROWS,), "fp32") for name in ("first max", "first sum")
        )
        self.blocks = launch.buffer("UB", "a block per row", (64, 8), "fp32")
        self.finite = launch.buffer("UB", "finite bits", (CHUNK_VALUES // 8,), "uint8")
