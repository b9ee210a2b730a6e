"""Two loads share one flag, which is a single bit."""

from common import Doubling, N

HALF = N // 2


class FlagSetTwice(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            second = 1 if self.fixed else 0
            core.copy(row[:HALF], x[:HALF])
            core.set_flag("MTE2_V", 0)  # <- flag
            core.copy(row[HALF:], x[HALF:])
            core.set_flag("MTE2_V", second)  # <- flag
            core.wait_flag("MTE2_V", 0, second)
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
