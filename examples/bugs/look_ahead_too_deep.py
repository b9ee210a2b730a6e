"""The cube runs three tiles ahead of the vector cores, through a ring of two slots."""

from common import Squarer, Squaring, T

READY, TAKEN = 0, 1
SLOTS = 2


class LookAheadTooDeep(Squaring):
    def launch(self, launch):
        squarer, y = Squarer(launch), launch.tensors["y"]
        handoff = launch.workspace("handoff", (SLOTS, T, T), "fp32")
        half = launch.buffer("UB", "half", (T // 2, T), "fp32")
        ahead = SLOTS if self.fixed else SLOTS + 1

        def cube(core):
            for i in range(4):
                if i >= ahead:
                    core.cross_wait(TAKEN)
                core.fixpipe(handoff[i % SLOTS], squarer.square(core, i))  # <- race
                core.cross_set(READY, "FIX")

        def vector(core):
            rows = slice(core.sub_index * T // 2, (core.sub_index + 1) * T // 2)
            for i in range(4):
                core.cross_wait(READY)
                core.copy(half, handoff[i % SLOTS, rows])  # <- race
                if i + ahead < 4:
                    core.cross_set(TAKEN, "MTE2")
                core.sync("MTE2_MTE3", 0)
                core.copy(y[i, rows], half)
                core.sync("MTE3_MTE2", 0)

        launch.start(cube=cube, vector=vector, groups=1)
