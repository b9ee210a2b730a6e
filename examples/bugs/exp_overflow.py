"""A sigmoid as exp(s) / (1 + exp(s)): the exp overflows, and infinity over infinity is NaN."""

import numpy as np
from common import Doubling, N


class ExpOverflow(Doubling):
    def reference(self, inputs):
        return {"y": 1 / (1 + np.exp(-100 * inputs["x"].astype(np.float64)))}

    def launch(self, launch):
        row, divisor = (launch.buffer("UB", name, (N,), "fp32") for name in ("row", "divisor"))

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            with core.chained():
                core.muls(row, row, 100.0)
                if self.fixed:
                    core.mins(row, row, 80.0)
                core.exp(row, row)  # <- nan
                core.adds(divisor, row, 1.0)
                core.div(row, row, divisor)  # <- nan
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
