"""Arithmetic along whole rows in UB: dequantisation, RMSNorm and quantisation, each step rounded on its own."""

from collections.abc import Callable

from npusim.lang import Tile, VectorCore, ceil_div, round_up

from ..graph import Room

BLOCK_LANES = 8  # fp32 elements in 32 bytes


class RowBuffers:
    """UB for one tile of rows. Between the steps of a chain, the tile lies in `narrow`, in the kernel's type."""

    def __init__(self, room: Room, rows: int, width: int, dtype: str) -> None:
        self.wide = room.buffer("UB", "rows in fp32", (rows, width), "fp32")
        self.spare = room.buffer("UB", "spare rows", (rows, width), "fp32")
        self.narrow = room.buffer("UB", "rows", (rows, width), dtype)
        self.gamma = room.buffer("UB", "gamma", (1, width), dtype)
        self.factors = room.buffer("UB", "column factors", (1, width), "fp32")
        self.folds = room.buffer("UB", "folded rows", (rows, ceil_div(width, BLOCK_LANES)), "fp32")
        rows = round_up(rows, BLOCK_LANES)  # brcb spreads whole blocks of values
        self.blocks = room.buffer("UB", "a block a row", (rows, BLOCK_LANES), "fp32")
        self.total, self.ones, self.peak, self.gain, self.scale_in, self.scale_out = (
            room.buffer("UB", name, (rows,), "fp32")
            for name in ("total", "ones", "peak", "gain", "scale in", "scale out")
        )

    def load(self, core: VectorCore, source: Tile) -> Tile:
        tile = self.narrow.view(*source.shape)
        core.copy(tile, source)
        core.sync("MTE2_V", 0)
        return tile

    def widen(self, core: VectorCore, tile: Tile) -> Tile:
        wide = self.wide.view(*tile.shape)
        with core.chained():
            core.cast(wide, tile)
        return wide

    def dequantise(self, core: VectorCore, product: Tile, token_scales: Tile, weight_scales: Tile) -> Tile:
        """From GM, where the product is int32, or fp32 if it is a sum of slices."""
        rows, width = product.shape
        wide, tile = self.wide.view(rows, width), self.narrow.view(rows, width)
        loaded = self.spare.view(rows, width, dtype="int32") if product.dtype == "int32" else wide
        core.copy(loaded, product)
        core.copy(self.scale_in[:rows], token_scales)
        factors = self._load_factors(core, weight_scales)
        with core.chained():
            if loaded is not wide:
                core.cast(wide, loaded)
            self._scale_rows(core, wide, self.scale_in)
            core.mul(wide, wide, factors)
            core.cast(tile, wide)
        core.sync("V_MTE2", 0)  # smoothing loads its factors into the same place
        return tile

    def normalise(self, core: VectorCore, tile: Tile, gamma: Tile, eps: float) -> None:
        """RMSNorm. The squares are scaled before they are summed, and the root is truly divided by."""
        rows, width = tile.shape
        total, ones = self.total[:rows], self.ones[:rows]
        core.copy(self.gamma, gamma.reshape(1, width))
        wide, squares = self.widen(core, tile), self.spare.view(rows, width)
        core.sync("MTE2_V", 0)
        with core.chained():
            core.mul(squares, wide, wide)
            core.muls(squares, squares, 1 / width)
            self._fold(core, core.block_sum, total, squares)
            core.adds(total, total, eps)
            core.sqrt(total, total)
            core.duplicate(ones, 1)
            core.div(total, ones, total)
            self._scale_rows(core, wide, self.total)
            core.cast(squares[:1], self.gamma)
            core.mul(wide, wide, squares[:1])
            core.cast(tile, wide)

    def smooth(self, core: VectorCore, wide: Tile, factors: Tile) -> None:
        factors = self._load_factors(core, factors)
        with core.chained():
            core.mul(wide, wide, factors)

    def find_peaks(self, core: VectorCore, wide: Tile, *, first: bool = True) -> None:
        """Each row's largest magnitude, in this tile and, unless it is the `first`, in those to its left."""
        magnitudes, peak, total = self.spare.view(*wide.shape), self.peak[: wide.shape[0]], self.total[: wide.shape[0]]
        with core.chained():
            core.abs(magnitudes, wide)
            self._fold(core, core.block_max, peak if first else total, magnitudes)
            if not first:
                core.max(peak, peak, total)

    def find_gains(self, core: VectorCore, token_scales: Tile) -> None:
        """On the scalar unit. A row of zeros gets an infinite gain and a scale of 0, and so stays zeros."""
        core.sync("V_S", 0)
        for row in range(token_scales.size):
            gain = core.divide_scalar(127, core.read_scalar(self.peak[row : row + 1]))
            core.write_scalar(self.gain[row : row + 1], gain)
            core.write_scalar(self.scale_out[row : row + 1], core.divide_scalar(1, gain))
        core.sync("S_V", 0)
        core.sync("S_MTE3", 0)
        core.copy(token_scales, self.scale_out[: token_scales.size])

    def quantise(self, core: VectorCore, wide: Tile) -> Tile:
        """No cast leads straight to int8. The first of the three does the rounding."""
        shape = wide.shape
        whole, half = self.spare.view(*shape, dtype="int32"), self.wide.view(*shape, dtype="fp16")
        tile = self.spare.view(*shape, dtype="int8")
        with core.chained():
            self._scale_rows(core, wide, self.gain)
            core.cast(whole, wide)
            core.cast(half, whole)
            core.cast(tile, half)
        return tile

    def _load_factors(self, core: VectorCore, source: Tile) -> Tile:
        factors = self.factors.view(*source.shape)
        core.copy(factors, source)
        core.sync("MTE2_V", 0)
        return factors

    def _scale_rows(self, core: VectorCore, wide: Tile, values: Tile) -> None:
        core.brcb(self.blocks, values)
        core.mul(wide, wide, self.blocks[: wide.shape[0], :1])

    def _fold(self, core: VectorCore, fold: Callable[[Tile, Tile], None], out: Tile, tile: Tile) -> None:
        """Folds rows that lie in `spare` by eight at a time, to and fro, until one value is left of each."""
        here, there = self.spare, self.folds
        while tile.shape[1] > BLOCK_LANES:
            folded = there.view(tile.shape[0], ceil_div(tile.shape[1], BLOCK_LANES), dtype="fp32")
            fold(folded, tile)
            tile, here, there = folded, there, here
        fold(out, tile)


def store(core: VectorCore, destination: Tile, tile: Tile) -> None:
    """Ends a tile. The next one of a bundle uses the same UB, so its loads wait."""
    core.sync("V_MTE3", 0)
    core.copy(destination, tile)
    core.sync("MTE3_MTE2", 0)
