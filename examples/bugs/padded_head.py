"""A head size that overflows UB only through padding.

Two slots of 488 rows of 100 fp16 are 195,200 bytes, and UB has 196,608. But each row takes whole 32-byte blocks.
"""

from common import Example

from npusim.lang import Input, Output

ROWS, HEAD = 488, 100


class PaddedHead(Example):
    def inputs(self, given):
        return {"x": Input((2, 2 * ROWS, HEAD), "fp16")}

    def outputs(self, inputs):
        return {"y": Output((2, 2 * ROWS, HEAD), "fp16")}

    def reference(self, inputs):
        return {"y": inputs["x"]}

    def launch(self, launch):
        rows = ROWS // 2 if self.fixed else ROWS
        slots = launch.buffer("UB", "slots", (2, rows, HEAD), "fp16")  # <- overflow

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            for i, first in enumerate(range(0, 2 * ROWS, rows)):
                core.copy(slots[i % 2], x[first : first + rows])
                core.sync("MTE2_MTE3", 0)
                core.copy(y[first : first + rows], slots[i % 2])
                core.sync("MTE3_MTE2", 0)

        launch.start(vector=program, groups=1)
