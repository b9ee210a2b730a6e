"""A vector instruction reads what the one before it may still be writing."""

from common import Doubling, N


class MissingBarrier(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            core.muls(row, row, 4.0)  # <- barrier
            if self.fixed:
                core.barrier("V")
            core.muls(row, row, 0.5)  # <- barrier
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
