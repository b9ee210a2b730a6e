"""The load sets one flag, and the vector pipe waits for another."""

from common import Doubling, N


class WrongFlagId(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.set_flag("MTE2_V", 0)  # <- deadlock
            core.wait_flag("MTE2_V", 0 if self.fixed else 1)  # <- deadlock
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
