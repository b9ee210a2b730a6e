"""Two UB tiles are packed by hand, with an offset in elements where bytes were meant."""

from common import Doubling, N

HALF = N // 2


class OverlappingTiles(Doubling):
    def launch(self, launch):
        left = launch.buffer("UB", "left", (HALF,), "fp32", at=0)
        right = launch.buffer("UB", "right", (HALF,), "fp32", at=4 * HALF if self.fixed else HALF)

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(left, x[:HALF])
            core.sync("MTE2_V", 0)
            core.muls(left, left, 2.0)  # <- race
            core.sync("V_MTE3", 0)
            core.copy(y[:HALF], left)  # <- race
            core.copy(right, x[HALF:])  # <- race
            core.sync("MTE2_V", 1)
            core.barrier("V")
            core.muls(right, right, 2.0)  # <- race
            core.sync("V_MTE3", 1)
            core.copy(y[HALF:], right)

        launch.start(vector=program, groups=1)
