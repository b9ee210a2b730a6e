"""Arithmetic along whole rows in UB: dequantisation, RMSNorm and quantisation. Each step rounds its own result."""

from collections.abc import Callable

from npusim.lang import Flag, Launch, Tile, VectorCore, ceil_div, round_up

from ...graph import BufferScope

BLOCK_LANES = 8  # fp32 elements in 32 bytes

# A vector task works on one tile at a time, so it waits for each of these flags right after setting it.
LOADED = Flag("MTE2_V", 0)
INPUT_FREE = Flag("V_MTE2", 0)
RESULT_READY = Flag("V_MTE3", 0)
STORED = Flag("MTE3_MTE2", 0)
# The scalar unit computes the quantisation scales from the rows' largest magnitudes.
ABS_MAX_READY = Flag("V_S", 0)
MULTIPLIERS_READY, SCALES_READY = Flag("S_V", 0), Flag("S_MTE3", 0)


class RowBuffers:
    """The UB buffers for one tile of rows. Between two steps, the tile is in `rows_16bit`, in the kernel's dtype."""

    def __init__(self, launch: Launch, label: str, rows: int, width: int, dtype: str) -> None:
        self.scope = scope = BufferScope(launch, label)
        self.rows_fp32 = scope.buffer("UB", "rows in fp32", (rows, width), "fp32")
        self.spare = scope.buffer("UB", "spare rows", (rows, width), "fp32")
        self.rows_16bit = scope.buffer("UB", "rows", (rows, width), dtype)
        self.gamma = scope.buffer("UB", "gamma", (1, width), dtype)
        self.factors = scope.buffer("UB", "column factors", (1, width), "fp32")
        self.reduced = scope.buffer("UB", "folded rows", (rows, ceil_div(width, BLOCK_LANES)), "fp32")
        rows = round_up(rows, BLOCK_LANES)  # brcb reads whole blocks of values
        self.blocks = scope.buffer("UB", "a block a row", (rows, BLOCK_LANES), "fp32")
        self.total, self.ones, self.abs_max, self.multipliers, self.scale_in, self.scale_out = (
            scope.buffer("UB", name, (rows,), "fp32")
            for name in ("total", "ones", "peak", "gain", "scale in", "scale out")
        )

    def load(self, core: VectorCore, source: Tile) -> Tile:
        return _load(core, self.rows_16bit, source)

    def to_fp32(self, core: VectorCore, tile: Tile) -> Tile:
        values = self.rows_fp32.view(*tile.shape)
        with core.chained():
            core.cast(values, tile)
        return values

    def dequantise(self, core: VectorCore, product: Tile, token_scales: Tile, weight_scales: Tile) -> Tile:
        """Loads and dequantises a product. In GM it is int32, or fp32 if it is a sum of slices."""
        rows, width = product.shape
        values, tile = self.rows_fp32.view(rows, width), self.rows_16bit.view(rows, width)
        loaded = self.spare.view(rows, width, dtype="int32") if product.dtype == "int32" else values
        core.copy(loaded, product)
        core.copy(self.scale_in[:rows], token_scales)
        factors = _load(core, self.factors, weight_scales)
        with core.chained():
            if loaded is not values:
                core.cast(values, loaded)
            self._scale_rows(core, values, self.scale_in)
            core.mul(values, values, factors)
            core.cast(tile, values)
        core.sync(INPUT_FREE)  # smoothing loads its factors into the same buffer
        return tile

    def normalise(self, core: VectorCore, tile: Tile, gamma: Tile, eps: float) -> None:
        """RMSNorm. The squares are scaled before they are summed, and 1 / sqrt is computed with a division."""
        rows, width = tile.shape
        total, ones = self.total[:rows], self.ones[:rows]
        core.copy(self.gamma, gamma.reshape(1, width))
        values, squares = self.to_fp32(core, tile), self.spare.view(rows, width)
        core.sync(LOADED)
        with core.chained():
            core.mul(squares, values, values)
            core.muls(squares, squares, 1 / width)
            self._reduce_rows(core, core.block_sum, total, squares)
            core.adds(total, total, eps)
            core.sqrt(total, total)
            core.duplicate(ones, 1)
            core.div(total, ones, total)
            self._scale_rows(core, values, self.total)
            core.cast(squares[:1], self.gamma)
            core.mul(values, values, squares[:1])
            core.cast(tile, values)

    def smooth(self, core: VectorCore, values: Tile, factors: Tile) -> None:
        factors = _load(core, self.factors, factors)
        with core.chained():
            core.mul(values, values, factors)

    def find_abs_max(self, core: VectorCore, values: Tile, *, first: bool = True) -> None:
        """Finds each row's largest magnitude. Unless this tile is the `first`, the earlier column tiles count too."""
        rows = values.shape[0]
        magnitudes, abs_max, total = self.spare.view(*values.shape), self.abs_max[:rows], self.total[:rows]
        with core.chained():
            core.abs(magnitudes, values)
            self._reduce_rows(core, core.block_max, abs_max if first else total, magnitudes)
            if not first:
                core.max(abs_max, abs_max, total)

    def find_scales(self, core: VectorCore, token_scales: Tile) -> None:
        """Computes and stores the rows' scales. A row of zeros gets an infinite multiplier and a scale of 0."""
        core.sync(ABS_MAX_READY)
        for row in range(token_scales.size):
            multiplier = core.divide_scalar(127, core.read_scalar(self.abs_max[row : row + 1]))
            core.write_scalar(self.multipliers[row : row + 1], multiplier)
            core.write_scalar(self.scale_out[row : row + 1], core.divide_scalar(1, multiplier))
        core.sync(MULTIPLIERS_READY)
        core.sync(SCALES_READY)
        core.copy(token_scales, self.scale_out[: token_scales.size])

    def quantise(self, core: VectorCore, values: Tile) -> Tile:
        """There is no direct cast from fp32 to int8, so it takes three. The first one does the rounding."""
        shape = values.shape
        int32, fp16 = self.spare.view(*shape, dtype="int32"), self.rows_fp32.view(*shape, dtype="fp16")
        tile = self.spare.view(*shape, dtype="int8")
        with core.chained():
            self._scale_rows(core, values, self.multipliers)
            core.cast(int32, values)
            core.cast(fp16, int32)
            core.cast(tile, fp16)
        return tile

    def _scale_rows(self, core: VectorCore, values: Tile, scales: Tile) -> None:
        core.brcb(self.blocks, scales)
        core.mul(values, values, self.blocks[: values.shape[0], :1])

    def _reduce_rows(self, core: VectorCore, reduce: Callable[[Tile, Tile], None], out: Tile, tile: Tile) -> None:
        """Reduces each row of a tile in `spare` to one value, by a factor of 8 per step, alternating two buffers."""
        current, other = self.spare, self.reduced
        while tile.shape[1] > BLOCK_LANES:
            reduced = other.view(tile.shape[0], ceil_div(tile.shape[1], BLOCK_LANES), dtype="fp32")
            reduce(reduced, tile)
            tile, current, other = reduced, other, current
        reduce(out, tile)


def _load(core: VectorCore, buffer: Tile, source: Tile) -> Tile:
    tile = buffer.view(*source.shape)
    core.copy(tile, source)
    core.sync(LOADED)
    return tile


def store(core: VectorCore, destination: Tile, tile: Tile) -> None:
    """Stores a finished tile. The next tile of a bundle uses the same buffers, so its loads wait for this store."""
    core.sync(RESULT_READY)
    core.copy(destination, tile)
    core.sync(STORED)
