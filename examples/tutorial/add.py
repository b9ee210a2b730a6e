import numpy as np

from npusim.lang import Count, Input, Kernel, Launch, Output, VectorCore

TILE = 4096  # elements a copy


class Add(Kernel):
    """z = x + y, one tile at a time."""

    tiles: Count  # for each of the two vector cores

    def inputs(self, given):
        return {name: Input((2, self.tiles, TILE), "fp32") for name in "xy"}

    def outputs(self, inputs):
        return {"z": Output((2, self.tiles, TILE), "fp32")}

    def reference(self, inputs):
        return {"z": inputs["x"].astype(np.float64) + inputs["y"]}

    def launch(self, launch: Launch):
        a, b = (launch.buffer("UB", name, (TILE,), "fp32") for name in "ab")

        def program(core: VectorCore):
            x, y, z = (launch.tensors[name][core.sub_index] for name in "xyz")
            for i in range(self.tiles):
                core.copy(a, x[i])
                core.copy(b, y[i])
                core.sync("MTE2_V", 0)  # the add waits for the loads
                core.add(a, a, b)
                core.sync("V_MTE3", 0)  # the store waits for the add
                core.copy(z[i], a)
                core.sync("MTE3_MTE2", 0)  # the next loads wait for the store

        launch.start(vector=program, groups=1)
