"""An operand is copied from L0A to L0B. Both have to be loaded from L1."""

from common import Squaring, T


class NoSuchPath(Squaring):
    def launch(self, launch):
        x, y = launch.tensors["x"], launch.tensors["y"]
        l1, a, b = (launch.buffer(space, "x", (T, T), "fp16") for space in ("L1", "L0A", "L0B"))
        c = launch.buffer("L0C", "square", (T, T), "fp32")

        def program(core):
            for i in range(4):
                core.copy(l1, x[i])
                core.sync("MTE2_MTE1", 0)
                core.copy(a, l1)
                core.copy(b, l1 if self.fixed else a)  # <- illegal
                core.sync("MTE1_M", 0)
                core.mmad(c, a, b)
                core.sync("M_FIX", 0)
                core.fixpipe(y[i], c)
                core.sync("FIX_MTE2", 0)

        launch.start(cube=program, groups=1)
