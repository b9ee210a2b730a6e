"""A flag names MTE1, a pipe that only cube cores have."""

from common import Doubling, N


class NoSuchFlag(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V" if self.fixed else "MTE1_V", 0)  # <- flag
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
