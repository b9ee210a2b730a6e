from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from npusim.lang import Count, CubeCore, Index, Input, Kernel, Launch, Output, Ring, VectorCore, stage

T, HALF = 128, 64  # a tile's side, and the rows of it that one vector core takes
READY, FREE = 0, 1  # cross-core flags
BOTH = (0, 1)  # slots
Extent = Annotated[Count, Field(multiple_of=T)]


class MatmulSilu(Kernel):
    """y = silu(x w^T). The cube core multiplies while its vector cores finish the tile before."""

    m: Extent
    n: Extent
    k: Extent

    def inputs(self, given):
        return {"x": Input((self.m, self.k), "fp16"), "w": Input((self.n, self.k), "fp16")}

    def outputs(self, inputs):
        return {"y": Output((self.m, self.n), "fp16")}

    def reference(self, inputs):
        s = inputs["x"].astype(np.float64) @ inputs["w"].astype(np.float64).T
        return {"y": s / (1 + np.exp(-s))}

    def flops(self):
        return 2 * self.m * self.n * self.k, "fp16"

    def launch(self, launch: Launch):
        x, w, y = (launch.tensors[name] for name in "xwy")
        corners = list(product(range(0, self.m, T), range(0, self.n, T)))
        groups = min(launch.chip.cube_cores, len(corners))
        handoff = launch.workspace("handoff", (groups, 2, T, T), "fp32")
        l1 = Ring(launch.buffer("L1", "x and w", (2, 2, T, T), "fp16"), "MTE2", "MTE1")
        l0a = Ring(launch.buffer("L0A", "x", (2, T, T), "fp16"), "MTE1", "M")
        l0b = launch.buffer("L0B", "w", (2, T, T), "fp16")  # under the flags of l0a
        l0c = Ring(launch.buffer("L0C", "s", (2, T, T), "fp32"), "M", "FIX")
        scores = Ring(launch.buffer("UB", "s", (2, HALF, T), "fp32"), "MTE2", "V")
        results = Ring(launch.buffer("UB", "y", (2, HALF, T), "fp16"), "V", "MTE3")
        work = launch.buffer("UB", "work", (HALF, T), "fp32")

        @stage("matmul")
        def multiply(core: CubeCore, slot: int, row: Index, column: Index):
            with l0c.filling(core, slot) as s:
                for step, k in enumerate(range(0, self.k, T)):
                    side = step % 2
                    with l1.filling(core, side) as pair:
                        core.copy(pair[0], x[row : row + T, k : k + T])
                        core.copy(pair[1], w[column : column + T, k : k + T])
                    with l1.draining(core, side) as pair, l0a.filling(core, side) as a:
                        core.copy(a, pair[0])
                        core.copy(l0b[side], pair[1])
                    with l0a.draining(core, side) as a:
                        core.mmad(s, a, l0b[side], accumulate=step > 0)

        @stage("hand over")
        def hand_over(core: CubeCore, slot: int, group: Index):
            core.cross_wait(FREE)
            with l0c.draining(core, slot) as s:
                core.fixpipe(handoff[group, slot], s)
            core.cross_set(READY, "FIX")

        @stage("silu")
        def activate(core: VectorCore, slot: int, group: Index, half: Index, row: Index, column: Index):
            core.cross_wait(READY)
            with scores.filling(core, slot) as s:
                core.copy(s, handoff[group, slot, half : half + HALF])
            core.cross_set(FREE, "MTE2")
            with scores.draining(core, slot) as s, results.filling(core, slot) as result, core.chained():
                core.muls(work, s, -1.0)
                core.exp(work, work)
                core.adds(work, work, 1.0)
                core.div(work, s, work)
                core.cast(result, work)
            with results.draining(core, slot) as result:
                core.copy(y[row : row + HALF, column : column + T], result)

        def cube(core: CubeCore):
            with core.flags_free(MTE1_MTE2=BOTH, M_MTE1=BOTH, FIX_M=BOTH):
                for i, (row, column) in enumerate(corners[core.index :: groups]):
                    multiply(core, i % 2, row, column)
                    hand_over(core, i % 2, core.index)
                    yield
            for _ in BOTH:  # no flag may be left set
                core.cross_wait(FREE)

        def vector(core: VectorCore):
            half = core.sub_index * HALF
            for _ in BOTH:  # the slots of the handoff start free
                core.cross_set(FREE, "MTE2")
            with core.flags_free(V_MTE2=BOTH, MTE3_V=BOTH):
                for i, (row, column) in enumerate(corners[core.index :: groups]):
                    activate(core, i % 2, core.index, half, row + half, column)
                    yield

        launch.start(cube=cube, vector=vector, groups=groups, tasks=len(corners))
