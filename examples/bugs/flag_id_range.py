"""A flag's id is 8, and the chip has 0 to 7."""

from common import Doubling, N


class FlagIdRange(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 7 if self.fixed else 8)  # <- flag
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
