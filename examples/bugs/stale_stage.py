"""A stage reads the loop's variable, so its second call replays the first factor."""

from common import Doubling, N

from npusim.lang import stage


class StaleStage(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def program(core):
            @stage()
            def scale(core, given=None):
                core.muls(row, row, given or factor)  # <- stale
                core.barrier("V")

            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            core.sync("MTE2_V", 0)
            for factor in (0.5, 4.0):
                scale(core, factor if self.fixed else None)
            core.sync("V_MTE3", 0)
            core.copy(y, row)

        launch.start(vector=program, groups=1)
