"""The cube waits for its slot to be taken before it says that the slot is ready."""

from common import Squarer, Squaring, T

READY, TAKEN = 0, 1


class CycleOfWaits(Squaring):
    def launch(self, launch):
        squarer, y = Squarer(launch), launch.tensors["y"]
        handoff = launch.workspace("handoff", (1, T, T), "fp32")
        half = launch.buffer("UB", "half", (T // 2, T), "fp32")

        def cube(core):
            for i in range(4):
                core.fixpipe(handoff[0], squarer.square(core, i))
                if self.fixed:
                    core.cross_set(READY, "FIX")
                    core.cross_wait(TAKEN)
                else:
                    core.cross_wait(TAKEN)  # <- deadlock
                    core.cross_set(READY, "FIX")  # <- deadlock

        def vector(core):
            rows = slice(core.sub_index * T // 2, (core.sub_index + 1) * T // 2)
            for i in range(4):
                core.cross_wait(READY)  # <- deadlock
                core.copy(half, handoff[0, rows])
                core.cross_set(TAKEN, "MTE2")  # <- deadlock
                core.sync("MTE2_MTE3", 0)
                core.copy(y[i, rows], half)
                core.sync("MTE3_MTE2", 0)

        launch.start(cube=cube, vector=vector, groups=1)
