"""Every access is in order, and the arithmetic is wrong."""

from common import Doubling, N


class WrongAnswer(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            core.muls(row, row, 2.0 if self.fixed else 2.01)
            core.sync("V_MTE3", 0)
            core.copy(y, row)  # <- mismatch

        launch.start(vector=program, groups=1)
