"""z = x + y: two reads and a write for each element, as in the Ascend C guide to a fast Add."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from npusim.lang import (
    Array,
    Count,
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

# Each set of buffers has one id. Its next loads wait for its add, and its next add waits for its store.
INPUTS_FREE, INPUTS_LOADED = Flag("V_MTE2", 0, 1), Flag("MTE2_V", 0, 1)
SUM_FREE, SUM_READY = Flag("MTE3_V", 0, 1), Flag("V_MTE3", 0, 1)


class Schedule(Section):
    cores: Count | None = Field(None, description="Vector cores; by default all")
    tile: Count = Field(8192, description="Elements per copy")
    buffers: Annotated[Count, Field(le=2)] = Field(2, description="Sets of x, y and z in UB")
    bypass_l2: bool = Field(False, description="Read x and y without using L2")


class Add(Kernel):
    """A microbenchmark: the sum of two vectors, streamed through UB."""

    dtype: Literal["fp16", "fp32"] = "fp16"
    length: Count = Field(description="Elements in each vector")
    schedule: Schedule = Field(default_factory=Schedule)

    def inputs(self, given: Mapping[str, tuple[int, ...]]) -> Mapping[str, Input]:
        return dict.fromkeys("xy", Input((self.length,), self.dtype, bypass_l2=self.schedule.bypass_l2))

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {"z": Output((self.length,), self.dtype)}

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        """Each sum is rounded only once, so it needs no scale besides its own size."""
        return {"z": np.add(inputs["x"], inputs["y"], dtype=np.float64), "z.scale": np.zeros(())}

    def instruction_estimate(self) -> int:
        return 4 * ceil_div(self.length, self.schedule.tile)

    def launch(self, launch: Launch) -> None:
        tile, sets = self.schedule.tile, range(self.schedule.buffers)
        cores = self.schedule.cores or 2 * launch.chip.cube_cores
        require_cores(cores, launch, "vector")
        ranges = partition(self.length, cores)
        # The buffers are adjacent, so x and y use the same UB banks if a tile is a multiple of 512 bytes.
        buffers = [[launch.buffer("UB", f"{name}{s}", (tile,), self.dtype) for name in "xyz"] for s in sets]
        launch.require_fit(tile=tile, buffers=len(sets))

        @stage("add")
        def add_tile(core: VectorCore, s: int, count: int, first: Index) -> None:
            (x, y, z), part = (buffer[:count] for buffer in buffers[s]), slice(first, first + count)
            core.wait(INPUTS_FREE[s])
            core.copy(x, launch.tensors["x"][part])
            core.copy(y, launch.tensors["y"][part])
            core.sync(INPUTS_LOADED[s])
            core.wait(SUM_FREE[s])
            core.add(z, x, y)
            core.set(INPUTS_FREE[s])
            core.sync(SUM_READY[s])
            core.copy(launch.tensors["z"][part], z)
            core.set(SUM_FREE[s])

        def program(core: VectorCore) -> Program:
            if (number := 2 * core.index + core.sub_index) < len(ranges):
                with core.flags_free(*(INPUTS_FREE[s] for s in sets), *(SUM_FREE[s] for s in sets)):
                    for i, first in enumerate(ranges[number][::tile]):
                        add_tile(core, i % len(sets), min(tile, ranges[number].stop - first), first)
                        yield

        launch.start(vector=program, groups=ceil_div(len(ranges), 2), tasks=len(ranges))
