"""Each core group passes a 128 x 128 tile through one slot in GM, round after round, with a flag each way.

    npusim run examples/handoff.yaml

These are the loops of the cross-core demo in huawei-csl/pto-kernels, to whose timings a flag's latency is fitted.
With a single slot nothing overlaps, so a round takes a store, a load and two flags.
"""

from typing import Literal

import numpy as np

from npusim.lang import Count, Index, Input, Kernel, Output, stage

SIDE, HALF = 128, 64
FULL, FREE = 0, 1  # cross-core flags


class Handoff(Kernel):
    direction: Literal["cube_to_vector", "vector_to_cube"]
    rounds: Count
    groups: Count = 24

    def inputs(self, given):
        fresh = (self.rounds,) if self.direction == "vector_to_cube" else ()
        return dict.fromkeys("ab", Input((*fresh, self.groups, SIDE, SIDE), "fp16"))

    def outputs(self, inputs):
        return {"slots": Output((self.groups, SIDE, SIDE), "fp16")}

    def reference(self, inputs):
        a, b = (inputs[name].astype(np.float64) for name in "ab")
        return {"slots": a[-1] + b[-1] if self.direction == "vector_to_cube" else a @ b.swapaxes(1, 2)}

    def instruction_estimate(self):
        return self.rounds * self.groups * (9 if self.direction == "vector_to_cube" else 3)

    def launch(self, launch):
        cube, vector = getattr(self, self.direction)(launch, *(launch.tensors[name] for name in ("a", "b", "slots")))
        launch.start(cube=cube, vector=vector, groups=self.groups)

    def cube_to_vector(self, launch, a, b, slots):
        l1_a, l1_b, l0a, l0b = (
            launch.buffer(space, name, (SIDE, SIDE), "fp16")
            for space, name in (("L1", "a"), ("L1", "b"), ("L0A", "a"), ("L0B", "b"))
        )
        product = launch.buffer("L0C", "product", (SIDE, SIDE), "fp32")
        received = launch.buffer("UB", "received", (HALF, SIDE), "fp16")

        @stage("send")
        def send(core, group: Index):
            core.fixpipe(slots[group], product)
            core.barrier("ALL")
            core.cross_set(FULL, "FIX")
            core.cross_wait(FREE)

        @stage("receive")
        def receive(core, group: Index, row: Index):
            core.cross_wait(FULL)
            core.copy(received, slots[group, row : row + HALF])
            core.barrier("ALL")
            core.cross_set(FREE, "MTE3")

        def cube(core):
            core.copy(l1_a, a[core.index])
            core.copy(l1_b, b[core.index])
            core.barrier("ALL")
            core.copy(l0a, l1_a)
            core.copy(l0b, l1_b)
            core.barrier("ALL")
            core.mmad(product, l0a, l0b)
            core.barrier("ALL")
            for _ in range(self.rounds):
                send(core, core.index)
                yield

        def vector(core):
            for _ in range(self.rounds):
                receive(core, core.index, core.sub_index * HALF)
                yield

        return cube, vector

    def vector_to_cube(self, launch, a, b, slots):
        x, y, total = (launch.buffer("UB", name, (HALF, SIDE), "fp16") for name in ("x", "y", "total"))
        received = launch.buffer("L1", "received", (SIDE, SIDE), "fp16")

        @stage("send")
        def send(core, is_first, number: Index, group: Index, row: Index):
            core.copy(x, a[number, group, row : row + HALF])
            core.copy(y, b[number, group, row : row + HALF])
            core.barrier("ALL")
            core.add(total, x, y)
            core.barrier("ALL")
            if not is_first:
                core.cross_wait(FREE)
            core.copy(slots[group, row : row + HALF], total)
            core.barrier("ALL")
            core.cross_set(FULL, "MTE3")

        @stage("receive")
        def receive(core, group: Index):
            core.cross_wait(FULL)
            core.copy(received, slots[group])
            core.barrier("MTE2")
            core.cross_set(FREE, "MTE2")

        def vector(core):
            for number in range(self.rounds):
                send(core, number == 0, number, core.index, core.sub_index * HALF)
                yield
            core.cross_wait(FREE)

        def cube(core):
            for _ in range(self.rounds):
                receive(core, core.index)
                yield

        return cube, vector
