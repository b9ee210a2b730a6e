"""RMSNorm, and then int8 quantisation with a scale for each row."""

import numpy as np

from npusim.lang import Count, Input, Kernel, Launch, Output, VectorCore, ceil_div

EPSILON = 1e-6


class RmsNormQuant(Kernel):
    """q = round(y / scale), where y = x / rms(x) * gamma and scale = max |y| / 127."""

    rows: Count
    hidden: Count

    def inputs(self, given):
        return {"x": Input((self.rows, self.hidden), "fp16"), "gamma": Input((self.hidden,), "fp32")}

    def outputs(self, inputs):
        return {"q": Output((self.rows, self.hidden), "int8", 0.01), "scale": Output((self.rows,), "fp32")}

    def reference(self, inputs):
        x = inputs["x"].astype(np.float64)
        y = x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + EPSILON) * inputs["gamma"]
        scale = abs(y).max(axis=1) / 127
        return {"q": np.rint(y / scale[:, None]), "scale": scale}

    def launch(self, launch: Launch):
        gamma, y, spare, work = (
            launch.buffer("UB", name, (self.hidden,), "fp32") for name in ("gamma", "y", "spare", "work")
        )
        half = launch.buffer("UB", "half", (self.hidden,), "fp16")
        q = launch.buffer("UB", "q", (self.hidden,), "int8")
        total, scale = (launch.buffer("UB", name, (1,), "fp32") for name in ("total", "scale"))
        launch.require_fit(hidden=self.hidden)
        groups = min(launch.chip.cube_cores, ceil_div(self.rows, 2))

        def normalise(core: VectorCore):
            core.cast(y, half)
            core.mul(spare, y, y)
            core.reduce_sum(total, spare, work)
            core.muls(total, total, 1 / self.hidden)
            core.adds(total, total, EPSILON)
            core.rsqrt(total, total)
            core.sync("V_S", 0)  # the scalar unit reads what the vector unit wrote
            core.muls(y, y, core.read_scalar(total))
            core.mul(y, y, gamma)

        def quantise(core: VectorCore):
            core.abs(spare, y)
            core.reduce_max(total, spare, work)
            core.muls(scale, total, 1 / 127)
            core.sync("V_S", 0)
            core.muls(y, y, core.divide_scalar(1, core.read_scalar(scale)))
            core.cast(half, y)  # there is no cast from fp32 to int8
            core.cast(q, half)

        def program(core: VectorCore):
            core.copy(gamma, launch.tensors["gamma"])
            for row in range(2 * core.index + core.sub_index, self.rows, 2 * groups):
                core.copy(half, launch.tensors["x"][row])
                core.sync("MTE2_V", 0)
                with core.chained():
                    normalise(core)
                    quantise(core)
                core.sync("V_MTE3", 0)
                core.copy(launch.tensors["q"][row], q)
                core.copy(launch.tensors["scale"][row : row + 1], scale)
                core.sync("MTE3_MTE2", 0)

        launch.start(vector=program, groups=groups)
