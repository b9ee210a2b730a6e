"""The multiply does not wait for its load: read after write."""

from common import Doubling, N


class MissingFlag(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)  # <- race
            if self.fixed:
                core.sync("MTE2_V", 0)
            core.muls(row, row, 2.0)  # <- race
            core.sync("V_MTE3", 0)
            core.copy(y, row)  # <- race

        launch.start(vector=program, groups=1)
