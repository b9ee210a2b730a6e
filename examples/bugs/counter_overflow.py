"""The vector cores report 16 parts before the cube takes any report. A cross-core counter holds 15."""

from common import Doubling, N

PART, ALL = 0, 1


class CounterOverflow(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")
        parts = 8 if self.fixed else 16
        size = N // parts

        def vector(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            for first in range(0, N, size):
                core.copy(y[first : first + size], row[first : first + size])
                core.cross_set(PART, "MTE3")  # <- flag
            core.cross_set(ALL, "MTE3")

        def cube(core):
            core.cross_wait(ALL)
            for _ in range(parts):
                core.cross_wait(PART)

        launch.start(cube=cube, vector=vector, groups=1)
