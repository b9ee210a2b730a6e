"""The vector cores' arithmetic: RMSNorm, RoPE, and the conversions to and from int8. It works in fp32, in UB."""

from npusim.lang import Flag, Launch, Tile, VectorCore, ceil_div

from ...idioms import STRIP
from ..problem import KV_RANK, ROPE_DIM, Problem
from .split import PASS_TOKENS

HALF = ROPE_DIM // 2

# There is no double buffering, so each flag is awaited right after it is set.
LOADED, LOADS_READ = Flag("MTE2_V", 0), Flag("V_MTE2", 0)
RESULT_READY = Flag("V_MTE3", 0)
STORED = Flag("MTE3_V", 0), Flag("MTE3_MTE2", 0)


class Arithmetic:
    """Each method leaves its result in the scratch buffers, which all of them share."""

    def __init__(self, problem: Problem, launch: Launch) -> None:
        dtype, q_rank = problem.dtype, problem.q_rank
        self.gamma_cq = launch.buffer("UB", "gamma_cq", (1, q_rank), dtype)
        self.gamma_ckv = launch.buffer("UB", "gamma_ckv", (1, KV_RANK), dtype)
        self.smooth_cq = launch.buffer("UB", "smooth_cq", (1, q_rank), "fp32") if problem.smooth else None
        self.token_scales = launch.buffer("UB", "token scales", (PASS_TOKENS, 8), "fp32")
        self.cos, self.sin = (
            launch.buffer("UB", name, (PASS_TOKENS // 2, ROPE_DIM), "fp32") for name in ("cos", "sin")
        )
        elements = max(q_rank, PASS_TOKENS * ROPE_DIM)
        self.narrow = launch.buffer("UB", "16-bit scratch", (elements,), dtype)
        self.wide = [launch.buffer("UB", f"fp32 scratch {i}", (elements,), "fp32") for i in range(3)]
        self.total = launch.buffer("UB", "a row's total", (8,), "fp32")
        self.blocks = launch.buffer("UB", "broadcast totals", (3, 8, 8), "fp32")

    def load(self, core: VectorCore, source: Tile) -> Tile:
        tile = self.narrow.view(*source.shape)
        core.copy(tile, source)
        core.sync(LOADED)
        return tile

    def store(self, core: VectorCore, *transfers: tuple[Tile, Tile]) -> None:
        core.sync(RESULT_READY)
        for destination, tile in transfers:
            core.copy(destination, tile)
        for flag in STORED:
            core.sync(flag)

    def load_angles(self, core: VectorCore, cos: Tile, sin: Tile) -> None:
        """Keeps cos and sin in fp32, with the first half of each sin negated."""
        rows = cos.shape[0]
        loaded = self.narrow.view(2, rows, ROPE_DIM)
        for row in range(rows):
            core.copy(loaded[0, row], cos[row])
            core.copy(loaded[1, row], sin[row])
        core.sync(LOADED)
        core.cast(self.cos[:rows], loaded[0])
        with core.chained():
            core.cast(self.sin[:rows], loaded[1])
            core.muls(self.sin[:rows, :HALF], self.sin[:rows, :HALF], -1)
        core.sync(LOADS_READ)

    def normalise(self, core: VectorCore, row: Tile, gamma: Tile, eps: float) -> Tile:
        """RMSNorm of a [1, n] tile, in place."""
        values, other, total = self.wide[0].view(*row.shape), self.wide[1].view(*row.shape), self.total[:1]
        with core.chained():
            core.cast(values, row)
            core.mul(other, values, values)
            core.repeat_sum(total, self.fold(core, "sum", other))
            core.muls(total, total, 1 / row.size)
            core.adds(total, total, eps)
            core.sqrt(total, total)
            core.brcb(self.blocks[0], self.total)
            core.div(values, values, self.blocks[0, :1, :1])
            core.cast(other, gamma)
            core.mul(values, values, other)
            core.cast(row, values)
        return row

    def fold(self, core: VectorCore, how: str, row: Tile) -> Tile:
        """Reduces a row in the second scratch buffer until one repeat holds it."""
        current, other = self.wide[1:]
        while row.size > STRIP:
            folded = other.view(1, ceil_div(row.size, 8))
            (core.block_sum if how == "sum" else core.block_max)(folded, row)
            row, current, other = folded, other, current
        return row

    def rotate(self, core: VectorCore, tile: Tile, angles: slice) -> Tile:
        """RoPE of a [rows, 64] tile, in place, with these rows of cos and sin. The result stays de-interleaved."""
        rows, cos, sin = tile.shape[0], self.cos[angles], self.sin[angles]
        pairs = with_cos = self.wide[0].view(rows, ROPE_DIM)
        (even, odd), with_sin = (self.wide[1].view(2, rows, HALF)[i] for i in (0, 1)), self.wide[2].view(rows, ROPE_DIM)
        core.cast(pairs, tile)
        core.barrier("V")
        core.gather(even, pairs[:, 0::2])
        core.gather(odd, pairs[:, 1::2])
        core.barrier("V")
        core.mul(with_cos[:, :HALF], even, cos[:, :HALF])
        core.mul(with_cos[:, HALF:], odd, cos[:, HALF:])
        core.mul(with_sin[:, :HALF], odd, sin[:, :HALF])
        with core.chained():
            core.mul(with_sin[:, HALF:], even, sin[:, HALF:])
            core.add(with_cos, with_cos, with_sin)
            core.cast(tile, with_cos)
        return tile

    def quantise(self, core: VectorCore, row: Tile) -> tuple[Tile, Tile]:
        """A [1, n] tile in int8, and a block of its scale. A row of zeros gets the scale 0."""
        values, other = self.wide[0].view(*row.shape), self.wide[1].view(*row.shape)
        largest, multiplier, scale = (self.blocks[i, :1] for i in range(3))
        int32, fp16, int8 = (
            buffer.view(*row.shape, dtype=dtype)
            for buffer, dtype in zip((self.wide[1], self.wide[0], self.narrow), ("int32", "fp16", "int8"), strict=True)
        )
        core.duplicate(multiplier, 127)
        core.duplicate(scale, 1)
        with core.chained():
            core.cast(values, row)
            if self.smooth_cq:
                core.mul(values, values, self.smooth_cq)
            core.abs(other, values)
            core.repeat_max(self.total[:1], self.fold(core, "max", other))
            core.brcb(self.blocks[0], self.total)
            core.div(multiplier, multiplier, largest)
            core.div(scale, scale, multiplier)
            core.mul(values, values, multiplier[:, :1])
            core.cast(int32, values)  # this cast rounds; there is none from fp32 to int8
            core.cast(fp16, int32)
            core.cast(int8, fp16)
        return int8, scale

    def dequantise(self, core: VectorCore, product: Tile, weight_scales: Tile, tokens: slice) -> Tile:
        """Loads [rows, 64] of an int32 product. Its rows are these tokens, or the heads of one token."""
        values, tile = self.wide[0].view(*product.shape), self.narrow.view(*product.shape)
        loaded, factors = self.wide[1].view(*product.shape, dtype="int32"), self.wide[2].view(*weight_scales.shape)
        core.copy(loaded, product)
        core.copy(factors, weight_scales)
        core.sync(LOADED)
        with core.chained():
            core.cast(values, loaded)
            core.mul(values, values, self.token_scales[tokens, :1])
            core.mul(values, values, factors)
            core.cast(tile, values)
        return tile
