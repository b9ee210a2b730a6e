"""z = x + y: two reads and a write for each element, as in the Ascend C guide to a fast Add.

Set s of the buffers uses flag id s. Its next loads wait for its add, and its next add for its store.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from npusim.lang import (
    Array,
    Count,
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

from .shares import require_cores, shares


class Schedule(Section):
    cores: Count | None = Field(None, description="Vector cores; by default all")
    tile: Count = Field(8192, description="Elements a copy")
    buffers: Annotated[Count, Field(le=2)] = Field(2, description="Sets of x, y and z in UB")
    bypass_l2: bool = Field(False, description="For x and y")


class Add(Kernel):
    """A microbenchmark: the sum of two vectors, streamed through UB."""

    dtype: Literal["fp16", "fp32"] = "fp16"
    length: Count = Field(description="Elements")
    schedule: Schedule = Field(default_factory=Schedule)

    def inputs(self, given: Mapping[str, tuple[int, ...]]) -> Mapping[str, Input]:
        return dict.fromkeys("xy", Input((self.length,), self.dtype, bypass_l2=self.schedule.bypass_l2))

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {"z": Output((self.length,), self.dtype)}

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return {"z": np.add(inputs["x"], inputs["y"], dtype=np.float64)}

    def instruction_estimate(self) -> int:
        return 4 * ceil_div(self.length, self.schedule.tile)

    def launch(self, launch: Launch) -> None:
        tile, sets = self.schedule.tile, range(self.schedule.buffers)
        cores = self.schedule.cores or 2 * launch.chip.cube_cores
        require_cores(cores, launch, "vector")
        runs = shares(self.length, cores)
        # Laid end to end: x and y meet in the same banks if a tile is a multiple of 512 bytes.
        buffers = [[launch.buffer("UB", f"{name}{s}", (tile,), self.dtype) for name in "xyz"] for s in sets]
        launch.require_fit(tile=tile, buffers=len(sets))

        @stage("add")
        def add_tile(core: VectorCore, s: int, count: int, first: Index) -> None:
            (x, y, z), part = (buffer[:count] for buffer in buffers[s]), slice(first, first + count)
            core.wait_flag("V_MTE2", s)
            core.copy(x, launch.tensors["x"][part])
            core.copy(y, launch.tensors["y"][part])
            core.sync("MTE2_V", s)
            core.wait_flag("MTE3_V", s)
            core.add(z, x, y)
            core.set_flag("V_MTE2", s)
            core.sync("V_MTE3", s)
            core.copy(launch.tensors["z"][part], z)
            core.set_flag("MTE3_V", s)

        def program(core: VectorCore) -> Program:
            if (number := 2 * core.index + core.sub_index) < len(runs):
                with core.flags_free(V_MTE2=sets, MTE3_V=sets):
                    for i, first in enumerate(runs[number][::tile]):
                        add_tile(core, i % len(sets), min(tile, runs[number].stop - first), first)
                        yield

        launch.start(vector=program, groups=ceil_div(len(runs), 2), tasks=len(runs))
