"""What the examples share. Each has one bug, which `fixed: true` removes; `# <-` marks the lines reported."""

import numpy as np

from npusim.lang import Input, Kernel, Output

N = 256  # elements a row
T = 32  # a matrix's side


class Example(Kernel):
    fixed: bool = False


class Doubling(Example):
    """y = 2 x, with a row for each vector core."""

    def inputs(self, given):
        return {"x": Input((2, N), "fp32")}

    def outputs(self, inputs):
        return {"y": Output((2, N), "fp32")}

    def reference(self, inputs):
        return {"y": 2 * inputs["x"].astype(np.float64)}


class Squaring(Example):
    """y[i] = x[i] x[i]^T. The cube core multiplies, and its vector cores pass the result on, half each."""

    def inputs(self, given):
        return {"x": Input((4, T, T), "fp16")}

    def outputs(self, inputs):
        return {"y": Output((4, T, T), "fp32")}

    def reference(self, inputs):
        x = inputs["x"].astype(np.float64)
        return {"y": x @ x.swapaxes(1, 2)}


class Squarer:
    """The cube's part of Squaring, which has no bug."""

    def __init__(self, launch):
        self.x = launch.tensors["x"]
        self.l1, self.a, self.b = (launch.buffer(space, "x", (T, T), "fp16") for space in ("L1", "L0A", "L0B"))
        self.c = launch.buffer("L0C", "square", (T, T), "fp32")

    def square(self, core, i):
        """Returns the tile in L0C, ready for a fixpipe."""
        core.sync("FIX_MTE2", 0)
        core.copy(self.l1, self.x[i])
        core.sync("MTE2_MTE1", 0)
        core.copy(self.a, self.l1)
        core.copy(self.b, self.l1)
        core.sync("MTE1_M", 0)
        core.mmad(self.c, self.a, self.b)
        core.sync("M_FIX", 0)
        return self.c
