"""The cube signals from M, when the product is in L0C but not yet in GM."""

from common import Squarer, Squaring, T

READY = 0


class SignalTooEarly(Squaring):
    def launch(self, launch):
        squarer, y = Squarer(launch), launch.tensors["y"]
        handoff = launch.workspace("handoff", (4, T, T), "fp32")
        half = launch.buffer("UB", "half", (T // 2, T), "fp32")

        def cube(core):
            for i in range(4):
                core.fixpipe(handoff[i], squarer.square(core, i))  # <- race
                core.cross_set(READY, "FIX" if self.fixed else "M")

        def vector(core):
            rows = slice(core.sub_index * T // 2, (core.sub_index + 1) * T // 2)
            for i in range(4):
                core.cross_wait(READY)
                core.copy(half, handoff[i, rows])  # <- race
                core.sync("MTE2_MTE3", 0)
                core.copy(y[i, rows], half)
                core.sync("MTE3_MTE2", 0)

        launch.start(cube=cube, vector=vector, groups=1)
