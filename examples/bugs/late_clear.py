"""Nothing keeps the clearing of a tile from landing after the load into it: write after write."""

from common import Doubling, N


class LateClear(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.duplicate(row, 0.0)  # <- race
            if self.fixed:
                core.sync("V_MTE2", 0)
            core.copy(row, x)  # <- race
            core.sync("MTE2_V", 0)
            core.barrier("V")
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
