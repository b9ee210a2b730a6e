"""A helper that yields is called like a plain function, so none of its instructions is issued."""

from common import Doubling, N


class GeneratorNotRun(Doubling):
    def launch(self, launch):
        row = launch.buffer("UB", "row", (N,), "fp32")

        def double(core):
            core.sync("MTE2_V", 0)
            core.muls(row, row, 2.0)
            core.sync("V_MTE3", 0)
            yield

        def program(core):
            x, y = (launch.tensors[name][core.sub_index] for name in "xy")
            core.copy(row, x)
            if self.fixed:
                yield from double(core)
            else:
                double(core)  # <- illegal
            core.copy(y, row)

        launch.start(vector=program, groups=1)
