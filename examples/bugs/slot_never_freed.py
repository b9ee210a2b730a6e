"""A producer never waits for "slot free": write after read.

Loads are so much slower than adds that the accesses never overlap in the timeline, and the sum is right.
"""

import numpy as np
from common import Example

from npusim.lang import Input, Output

TILES, TILE, SLOTS = 8, 8192, 4


class SlotNeverFreed(Example):
    def inputs(self, given):
        return {"x": Input((2, TILES, TILE), "fp32")}

    def outputs(self, inputs):
        return {"y": Output((2, TILE), "fp32")}

    def reference(self, inputs):
        return {"y": inputs["x"].sum(axis=1, dtype=np.float64)}

    def launch(self, launch):
        slots = launch.buffer("UB", "slots", (SLOTS, TILE), "fp32")
        total = launch.buffer("UB", "total", (TILE,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.duplicate(total, 0.0)
            for i in range(TILES):
                slot = i % SLOTS
                if self.fixed and i >= SLOTS:
                    core.wait_flag("V_MTE2", slot)
                core.copy(slots[slot], x[i])  # <- race
                core.sync("MTE2_V", slot)
                core.barrier("V")
                core.add(total, total, slots[slot])  # <- race
                if self.fixed and i + SLOTS < TILES:
                    core.set_flag("V_MTE2", slot)
            core.sync("V_MTE3", 0)
            core.copy(y, total)

        launch.start(vector=program, groups=1)
