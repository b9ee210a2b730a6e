"""An accumulator is never cleared."""

from common import Doubling, N


class UnwrittenSum(Doubling):
    def launch(self, launch):
        row, total = (launch.buffer("UB", name, (N,), "fp32") for name in ("row", "total"))

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            if self.fixed:
                core.duplicate(total, 0.0)
                core.barrier("V")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            core.axpy(total, row, 2.0)  # <- uninitialized
            core.sync("V_MTE3", 0)
            core.copy(y, total)

        launch.start(vector=program, groups=1)
