"""Copies tile after tile through one buffer, as in the Ascend C guide to fast data movement.

A core takes a band of rows and copies its tiles in row-major order. If it only reads, nothing uses the data. So
that there is a value to check, it then ends by writing out the start of its last tile.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from npusim.lang import (
    Array,
    ConfigError,
    Count,
    CubeCore,
    Flag,
    Index,
    Input,
    Kernel,
    Launch,
    Output,
    Program,
    Section,
    VectorCore,
    ceil_div,
    stage,
)

from .partition import partition, require_cores

SAMPLE = 16  # elements of the last tile that a reading core writes out

UB_LOADED = Flag("MTE2_MTE3", 0)  # the tile is in UB, and can be written to GM
UB_FREE = Flag("MTE3_MTE2", 0)  # the tile has been written, and the next can be loaded
L1_LOADED = Flag("MTE2_MTE1", 0)  # this flag and the next two order the product that takes a sample out of L1
OPERANDS_READY = Flag("MTE1_M", 0)
PRODUCT_READY = Flag("M_FIX", 0)


class Schedule(Section):
    cores: Count = Field(1, description="Vector cores, or cube cores for gm_to_l1")
    tile_rows: Count = 64
    tile_cols: Count = 256
    column_slices: Count = Field(1, description="Finish all repeats of one slice of the columns before the next")
    bands: Literal["own", "all", "all_rotated"] = Field(
        "own", description="A core reads its own band, all bands from the first, or all bands starting at its own"
    )
    wait: bool = Field(False, description="Wait for each copy before issuing the next")
    bypass_l2: bool = False


class Copy(Kernel):
    """A microbenchmark: a matrix is read into UB or L1, written from UB, or both, tile by tile."""

    path: Literal["gm_to_ub", "gm_to_l1", "ub_to_gm", "gm_to_gm"] = "gm_to_ub"
    dtype: Literal["fp16", "bf16", "fp32"] = "fp16"
    rows: Count
    cols: Count
    pitch: Count | None = Field(None, description="Elements from the start of one row to the next; by default cols")
    repeats: Count = Field(1, description="Number of passes over the matrix")
    schedule: Schedule = Field(default_factory=Schedule)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.shape[1] < self.cols:
            raise ConfigError(f"must be at least cols ({self.cols})", key=("pitch",), value=self.pitch)
        if self.writes and self.schedule.bands != "own":
            problem = f"must be own for {self.path}, or the cores would race"
            raise ConfigError(problem, key=("schedule", "bands"), value=self.schedule.bands)
        return self

    @property
    def writes(self) -> bool:
        return self.path.endswith("_to_gm")

    @property
    def reads(self) -> bool:
        return self.path.startswith("gm_to_")

    @property
    def shape(self) -> tuple[int, int]:
        """Of the matrix, with the gap after each row."""
        return self.rows, self.pitch or self.cols

    @property
    def tile_shape(self) -> tuple[int, int]:
        return min(self.schedule.tile_rows, self.rows), min(self.schedule.tile_cols, self.cols)

    def bands(self) -> list[range]:
        return partition(self.rows, self.schedule.cores)

    def copies(self, number: int) -> Iterator[tuple[int, int, int, int]]:
        """The (rows, columns, first row, first column) of each copy of one core."""
        bands, (height, width) = self.bands(), self.tile_shape
        own = [bands[number]]
        order = {"own": own, "all": bands, "all_rotated": bands[number:] + bands[:number]}[self.schedule.bands]
        for columns in partition(self.cols, self.schedule.column_slices):
            for _ in range(self.repeats):
                for band in order:
                    for row, column in product(band[::height], columns[::width]):
                        yield min(height, band.stop - row), min(width, columns.stop - column), row, column

    def inputs(self, given: Mapping[str, tuple[int, ...]]) -> Mapping[str, Input]:
        matrix = Input(self.shape, self.dtype, bypass_l2=self.schedule.bypass_l2)
        kept = {"y": matrix} if self.writes and self.shape[1] > self.cols else {}  # the gaps keep their values
        return {"x": matrix if self.reads else Input(self.tile_shape, self.dtype), **kept}

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        if self.writes:
            return {"y": Output(self.shape, self.dtype, 0, self.schedule.bypass_l2)}
        return {"y": Output((len(self.bands()), self.sample_length()), self.dtype, 0)}

    def sample_length(self) -> int:
        last_slice = partition(self.cols, self.schedule.column_slices)[-1]
        return min(SAMPLE, (len(last_slice) - 1) % self.tile_shape[1] + 1)

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        x, cores = inputs["x"], range(len(self.bands()))
        if not self.writes:
            lasts = (deque(self.copies(number), 1)[0] for number in cores)
            return {"y": np.array([x[row, column:][: self.sample_length()] for *_, row, column in lasts], np.float64)}
        y = inputs["y"].astype(np.float64) if "y" in inputs else np.empty(self.shape)
        for number in cores:
            for rows, columns, row, column in self.copies(number):
                part = np.s_[row : row + rows, column : column + columns]
                y[part] = x[part] if self.reads else x[:rows, :columns]
        return {"y": y}

    def instruction_estimate(self) -> int:
        (height, width), readers = self.tile_shape, 1 if self.schedule.bands == "own" else self.schedule.cores
        return ceil_div(self.rows, height) * ceil_div(self.cols, width) * self.repeats * readers

    def launch(self, launch: Launch) -> None:
        on_cube, cores = self.path == "gm_to_l1", len(self.bands())
        require_cores(self.schedule.cores, launch, "cube" if on_cube else "vector")
        x, y, sample = launch.tensors["x"], launch.tensors["y"], self.sample_length()
        tile = launch.buffer("L1" if on_cube else "UB", "tile", self.tile_shape, self.dtype)

        @stage("copy")
        def copy_tile(core: CubeCore | VectorCore, rows: int, columns: int, row: Index, column: Index) -> None:
            part = np.s_[row : row + rows, column : column + columns]
            if self.reads:
                core.copy(tile[:rows, :columns], x[part])
            if self.reads and self.writes:
                core.sync(UB_LOADED)
            if self.writes:
                core.copy(y[part], tile[:rows, :columns])
            if self.reads and self.writes:
                core.sync(UB_FREE)
            if self.schedule.wait:
                core.barrier("ALL")

        def copy_all(core: CubeCore | VectorCore, number: int) -> Program:
            for i, where in enumerate(self.copies(number)):
                copy_tile(core, *where)
                if i % 64 == 0:
                    yield

        def vector(core: VectorCore) -> Program:
            if (number := 2 * core.index + core.sub_index) >= cores:
                return
            if not self.reads:
                core.copy(tile, x)
                core.sync(UB_LOADED)
            yield from copy_all(core, number)
            if not self.writes:
                core.sync(UB_LOADED)
                core.copy(y[number], tile[0, :sample])

        def cube(core: CubeCore) -> Program:
            """Data in L1 can reach GM only through the cube, so the sample is multiplied by the identity matrix."""
            core.copy(l1_identity, identity)
            yield from copy_all(core, core.index)
            core.sync(L1_LOADED)
            core.copy(l0a, tile[:1, :sample])
            core.copy(l0b, l1_identity)
            core.sync(OPERANDS_READY)
            core.mmad(l0c, l0a, l0b)
            core.sync(PRODUCT_READY)
            core.fixpipe(y[core.index : core.index + 1], l0c)

        if on_cube:
            identity = launch.constant("identity", (sample, sample), self.dtype, lambda: np.eye(sample))
            l1_identity, l0b = (launch.buffer(at, "identity", identity.shape, self.dtype) for at in ("L1", "L0B"))
            l0a = launch.buffer("L0A", "sample", (1, sample), self.dtype)
            l0c = launch.buffer("L0C", "sample", (1, sample), "fp32")
        launch.require_fit(tile_rows=self.schedule.tile_rows, tile_cols=self.schedule.tile_cols)
        if on_cube:
            launch.start(cube=cube, groups=cores, tasks=cores)
        else:
            launch.start(vector=vector, groups=ceil_div(cores, 2), tasks=cores)
