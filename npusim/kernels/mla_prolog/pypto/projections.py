"""The vector operations around the projections, which prepare an operand or finish a product."""

from typing import NamedTuple

from npusim.lang import Flag, Index, Launch, Tile, VectorCore, stage

from ...graph import BufferScope, Task, bundle_vector, call
from ..problem import TILE_ROWS, Problem
from .rows import INPUT_FREE, LOADED, RESULT_READY, RowBuffers, store
from .tokens import Rows, Runs, height, load_tokens, tile_ranges

ROW_TILE_ROWS = 8  # of the operations that work along a row. Their tiles are q_rank columns wide
SUM_COLUMNS = 64

QUANTISED_STORED = Flag("MTE3_V", 0)  # the int8 tile of x may be overwritten
SLICE_FREE, SLICE_LOADED = Flag("V_MTE2", 0, 1), Flag("MTE2_V", 0, 1)  # the double buffer of SumSlices


class Scaled(NamedTuple):
    """A matrix in the workspace. If quantised, it has a scale per row; a product also has a scale per column."""

    values: Tile
    token_scales: Tile | None = None
    weight_scales: Tile | None = None
    dequant_label: str = ""

    def regions(self, rows: Rows, columns: slice = slice(None)) -> tuple[Tile, ...]:
        values = self.values[rows.span, columns]
        return (values, self.token_scales[rows.span]) if self.token_scales else (values,)

    def load(self, core: VectorCore, ub: RowBuffers, rows: slice, columns: slice = slice(None)) -> Tile:
        """Loads part of a product into UB, and dequantises it to the kernel's dtype if necessary."""
        if not (self.token_scales and self.weight_scales):
            return ub.load(core, self.values[rows, columns])
        with core.labelled(self.dequant_label):
            scales = self.token_scales[rows], self.weight_scales[:, columns]
            return ub.dequantise(core, self.values[rows, columns], *scales)


class QuantiseInput:
    """A row of x is too long for UB, so a task reads its column tiles twice: to find the maximum, and to scale them."""

    def __init__(self, launch: Launch, x: Tile, out: Scaled, tile_columns: int) -> None:
        self.x, self.out, self.tile_columns = x, out, tile_columns
        self.ub = RowBuffers(launch, "Quant_x", ROW_TILE_ROWS, min(tile_columns, x.shape[1]), x.dtype)

    def tasks(self, rows: Rows) -> list[Task]:
        return bundle_vector([self.task(tile) for tile in rows.tiles(ROW_TILE_ROWS)])

    def task(self, rows: Rows) -> Task:
        run = call(self.quantise, rows.runs(), rows.tokens[0], rows.first)
        return Task("Quant_x", "vector", run, writes=self.out.regions(rows))

    @stage("Quant_x")
    def quantise(self, core: VectorCore, runs: Runs, token: Index, row: Index) -> None:
        assert self.out.token_scales
        rows = slice(row, row + height(runs))
        tiles = [slice(columns.start, columns.stop) for columns in tile_ranges(self.x.shape[1], self.tile_columns)]
        for columns in tiles:
            self.ub.find_abs_max(core, self.fetch(core, runs, token, columns), first=columns is tiles[0])
        self.ub.find_scales(core, self.out.token_scales[rows])
        for columns in tiles:
            tile = self.ub.quantise(core, self.fetch(core, runs, token, columns))
            core.sync(RESULT_READY)
            core.copy(self.out.values[rows, columns], tile)
            core.sync(QUANTISED_STORED)

    def fetch(self, core: VectorCore, runs: Runs, token: Index, columns: slice) -> Tile:
        x = self.x[:, columns]
        tile = self.ub.rows_16bit.view(height(runs), x.shape[1])
        load_tokens(core, runs, tile, x, token)
        core.sync(LOADED)
        values = self.ub.to_fp32(core, tile)
        core.sync(INPUT_FREE)  # the next tile can load while this one is processed
        return values


class SumSlices:
    """Adds the slices of a split product, first to last. An int32 slice is small enough to be exact in fp32."""

    def __init__(self, launch: Launch, label: str, slices: Tile, out: Tile) -> None:
        self.label, self.slices, self.out = label, slices, out
        scope, shape = BufferScope(launch, label), (TILE_ROWS, SUM_COLUMNS)
        self.loaded = scope.buffer("UB", "slices", (2, *shape), slices.dtype)
        self.slice_fp32, self.total = (scope.buffer("UB", name, shape, "fp32") for name in ("slice in fp32", "sum"))
        self.result = scope.buffer("UB", "result", shape, out.dtype)

    def tasks(self, rows: Rows) -> list[Task]:
        columns = tile_ranges(self.out.shape[1], SUM_COLUMNS)
        return bundle_vector([self.task(tile, each) for each in columns for tile in rows.tiles(TILE_ROWS)])

    def task(self, rows: Rows, columns: range) -> Task:
        run, part = call(self.add, rows.size, len(columns), rows.first, columns.start), slice(columns[0], columns.stop)
        return Task(self.label, "vector", run, (self.slices[:, rows.span, part],), (self.out[rows.span, part],))

    @stage()
    def add(self, core: VectorCore, rows: int, width: int, row: Index, column: Index) -> None:
        place = slice(row, row + rows), slice(column, column + width)
        total, result = self.total.view(rows, width), self.result.view(rows, width)
        with core.labelled(self.label), core.flags_free(SLICE_FREE), core.chained():
            for i in range(self.slices.shape[0]):
                part = self.loaded[i % 2].view(rows, width)
                core.wait(SLICE_FREE[i % 2])
                core.copy(part, self.slices[i][place])
                core.sync(SLICE_LOADED[i % 2])
                if part.dtype == "int32":
                    core.cast(self.slice_fp32.view(rows, width), part)
                    part = self.slice_fp32.view(rows, width)
                if i:
                    core.add(total, total, part)
                else:
                    core.copy(total, part)
                core.set(SLICE_FREE[i % 2])
            (core.copy if result.dtype == "fp32" else core.cast)(result, total)
            store(core, self.out[place], result)


class Dequantise:
    """Dequantises a product into GM, for later operations that use a different tile shape."""

    def __init__(self, launch: Launch, product: Scaled, out: Tile, tile_columns: int) -> None:
        self.label, self.product, self.out, self.tile_columns = product.dequant_label, product, out, tile_columns
        self.ub = RowBuffers(launch, self.label, ROW_TILE_ROWS, min(tile_columns, out.shape[1]), out.dtype)

    def tasks(self, rows: Rows) -> list[Task]:
        columns = tile_ranges(self.out.shape[1], self.tile_columns)
        return bundle_vector([self.task(tile, each) for each in columns for tile in rows.tiles(ROW_TILE_ROWS)])

    def task(self, rows: Rows, columns: range) -> Task:
        part = slice(columns.start, columns.stop)
        run = call(self.dequantise, rows.size, len(columns), rows.first, columns.start)
        return Task(self.label, "vector", run, self.product.regions(rows, part), (self.out[rows.span, part],))

    @stage()
    def dequantise(self, core: VectorCore, rows: int, width: int, row: Index, column: Index) -> None:
        place = slice(row, row + rows), slice(column, column + width)
        with core.labelled(self.label):
            store(core, self.out[place], self.product.load(core, self.ub, *place))


class NormaliseQuery:
    """Dequant_qa, RmsNorm_qa and Quant_qMmRes have the same tiles, so one task runs all three on a tile."""

    def __init__(self, launch: Launch, problem: Problem, product: Scaled, out: Scaled) -> None:
        self.tensors, self.problem, self.product, self.out = launch.tensors, problem, product, out
        self.ub = RowBuffers(launch, "RmsNorm_qa", ROW_TILE_ROWS, problem.q_rank, problem.dtype)

    def tasks(self, rows: Rows) -> list[Task]:
        return bundle_vector([self.task(tile) for tile in rows.tiles(ROW_TILE_ROWS)])

    def task(self, rows: Rows) -> Task:
        run = call(self.normalise, rows.size, rows.first)
        return Task("RmsNorm_qa", "vector", run, self.product.regions(rows), self.out.regions(rows))

    @stage("RmsNorm_qa")
    def normalise(self, core: VectorCore, count: int, row: Index) -> None:
        ub, rows = self.ub, slice(row, row + count)
        tile = self.product.load(core, ub, rows)
        ub.normalise(core, tile, self.tensors["gamma_cq"], self.problem.eps_cq)
        if not self.out.token_scales:
            store(core, self.out.values[rows], tile)
            return
        with core.labelled("Quant_qMmRes"):
            values = ub.to_fp32(core, tile)
            if self.problem.smooth:
                ub.smooth(core, values, self.tensors["smooth_cq"])
            ub.find_abs_max(core, values)
            ub.find_scales(core, self.out.token_scales[rows])
            store(core, self.out.values[rows], ub.quantise(core, values))
