"""The store leaves out the end of each row."""

from common import Doubling, N


class OutputNotWritten(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            count = N if self.fixed else N - 8
            core.copy(y[:count], row[:count])  # <- uninitialized

        launch.start(vector=program, groups=1)
