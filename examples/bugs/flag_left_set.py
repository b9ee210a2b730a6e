"""The last "buffer free" flag is never waited for, and would let the next kernel through too early."""

from common import Doubling, N


class FlagLeftSet(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            core.copy(y, row)
            core.set_flag("MTE3_MTE2", 0)  # <- flag
            if self.fixed:
                core.wait_flag("MTE3_MTE2", 0)

        launch.start(vector=program, groups=1)
