"""The last tile of a row is short, but is copied whole."""

from common import Doubling, N

TILE = 96


class OutOfRange(Doubling):
    def launch(self, launch):
        tile = launch.buffer("UB", "tile", (TILE,), "fp32")

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            for first in range(0, N, TILE):
                count = min(TILE, N - first) if self.fixed else TILE
                core.copy(tile[:count], x[first : first + count])  # <- out_of_bounds
                core.sync("MTE2_V", 0)
                core.muls(tile[:count], tile[:count], 2.0)
                core.sync("V_MTE3", 0)
                core.copy(y[first : first + count], tile[:count])
                core.sync("MTE3_MTE2", 0)

        launch.start(vector=program, groups=1)
