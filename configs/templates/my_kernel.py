"""A kernel to start from. The API is described in npusim's docs/kernel-api.md."""

import numpy as np

from npusim.lang import Count, Index, Input, Kernel, Launch, Output, Ring, VectorCore, stage


class MyKernel(Kernel):
    """y = exp(scale * x), streamed through the UB of every vector core."""

    length: Count
    scale: float = 1.0
    tile: Count = 4096  # elements a copy

    def inputs(self, given):
        return {"x": Input((self.length,), "fp32")}

    def outputs(self, inputs):
        return {"y": Output((self.length,), "fp32")}

    def reference(self, inputs):
        """Optional. It only checks what the instructions below compute."""
        return {"y": np.exp(self.scale * inputs["x"].astype(np.float64))}

    def launch(self, launch: Launch):
        x, y = launch.tensors["x"], launch.tensors["y"]
        # Two slots each, so that a load, the arithmetic and a store can all run at once.
        loaded = Ring(launch.buffer("UB", "loaded", (2, self.tile), "fp32"), "MTE2", "V")
        results = Ring(launch.buffer("UB", "results", (2, self.tile), "fp32"), "V", "MTE3")

        @stage("tile")
        def one_tile(core: VectorCore, slot: int, count: int, first: Index):
            with loaded.filling(core, slot) as source:
                core.copy(source[:count], x[first : first + count])
            with loaded.draining(core, slot) as source, results.filling(core, slot) as result:
                core.muls(result[:count], source[:count], self.scale)
                core.barrier("V")
                core.exp(result[:count], result[:count])
            with results.draining(core, slot) as result:
                core.copy(y[first : first + count], result[:count])

        def program(core: VectorCore):
            starts = range(0, self.length, self.tile)[2 * core.index + core.sub_index :: 2 * launch.chip.cube_cores]
            with core.flags_free(V_MTE2=(0, 1), MTE3_V=(0, 1)):
                for i, first in enumerate(starts):
                    one_tile(core, i % 2, min(self.tile, self.length - first), first)
                    yield

        launch.start(vector=program)
