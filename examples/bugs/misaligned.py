"""A row is split at an element that does not start a 32-byte block."""

from common import Doubling, N


class Misaligned(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            split = 104 if self.fixed else 100
            core.muls(row[:split], row[:split], 2.0)
            core.muls(row[split:], row[split:], 2.0)  # <- misaligned
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
