"""Each core reads a row that a core of the other group writes, after a barrier that joins only its own."""

from common import Doubling, N

HALF = N // 2


class NoGroupBarrier(Doubling):
    def launch(self, launch):
        x, y = launch.tensors["x"], launch.tensors["y"]
        shared = launch.workspace("shared", (2, N), "fp32")
        half = launch.buffer("UB", "half", (HALF,), "fp32")

        def program(core):
            ours, theirs = core.index, 1 - core.index
            part = slice(core.sub_index * HALF, (core.sub_index + 1) * HALF)
            core.copy(half, x[ours, part])
            core.sync("MTE2_V", 0)
            core.muls(half, half, 2.0)
            core.sync("V_MTE3", 0)
            core.copy(shared[ours, part], half)  # <- race
            core.cross_set(0, "MTE3", mode=0 if self.fixed else 1)
            core.cross_wait(0)
            core.copy(half, shared[theirs, part])  # <- race
            core.sync("MTE2_MTE3", 0)
            core.copy(y[theirs, part], half)

        launch.start(vector=program, groups=2)
