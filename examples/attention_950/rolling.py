"""A rolling pipeline in place of the pairs: PV runs `depth` - 1 blocks behind QK. Mutexes replace the flags."""

from itertools import count
from math import lcm

import functions
from v0_through_gm import DIM, HALF, OUT_READY, P_READY, SCORES_READY, TILE
from v2_p_to_l1 import PToL1

from npusim.lang import Index, stage

# The mutex of each buffer's first slot. A vector core has its own mutexes.
Q, K, V, L0, L0C, STRIPS = 0, 1, 3, 7, 9, 0
# A vector core frees a slot by setting the same cross-core flag that filled it.
UB_SLOTS = SCORES_READY, SCORES_READY + 1, OUT_READY, OUT_READY + 1


class Rolling(PToL1):
    def __init__(self, kernel, launch):
        self.slots, self.period = kernel.depth, lcm(2, kernel.depth)  # after a period, all slots repeat
        super().__init__(kernel, launch)

    def cube(self, core):
        mmads = (number % self.period for number in count())
        for row in self.first_rows(core):
            with core.locked("MTE2", Q):
                core.copy(self.l1_q, self.q[row : row + TILE])
            for block in range(self.blocks + self.slots - 1):
                if block < self.blocks:
                    self.qk(core, block % self.period, next(mmads), block)
                if (late := block - (self.slots - 1)) >= 0:
                    self.pv(core, late % self.period, next(mmads), late)
                yield
        for flag in UB_SLOTS:
            core.cross_wait(flag, "FIX")

    @stage("QK", numbered_by="block")
    def qk(self, core, turn, mmad, block: Index):
        two, many, keys = turn % 2, turn % self.slots, slice(block * TILE, block * TILE + TILE)
        with core.locked("MTE2", K + two):
            core.copy(self.l1_k[two], self.k[keys])
        with core.locked("MTE2", V + many):
            core.copy(self.l1_v[many], self.v[keys])
        with core.locked("MTE1", L0 + mmad % 2):
            with core.locked("MTE1", Q):
                core.copy(self.l0b[mmad % 2], self.l1_q)
            with core.locked("MTE1", K + two):
                core.copy(self.l0a[mmad % 2], self.l1_k[two])
        self.multiply_to_ub(core, mmad, self.scores[two], SCORES_READY + two, "columns")

    @stage("PV", numbered_by="block")
    def pv(self, core, turn, mmad, block: Index):
        two, many = turn % 2, turn % self.slots
        core.cross_wait(P_READY + many, "MTE1")
        with core.locked("MTE1", L0 + mmad % 2):
            core.copy(self.l0a[mmad % 2], self.l1_p[many], transpose=True)
            with core.locked("MTE1", V + many):
                core.copy(self.l0b[mmad % 2], self.l1_v[many], transpose=True)
        self.multiply_to_ub(core, mmad, self.block_out[two], OUT_READY + two, "rows")

    def multiply_to_ub(self, core, mmad, tile, flag, by):
        two, many = mmad % 2, mmad % self.slots
        with core.locked("M", L0 + two, L0C + many):
            core.mmad(self.l0c[many], self.l0a[two], self.l0b[two])
        with core.locked("FIX", L0C + many):
            core.cross_wait(flag, "FIX")
            core.fixpipe_split(tile, self.l0c[many], by)
            core.cross_set(flag, "FIX")

    def vector(self, core):
        for flag in UB_SLOTS:
            core.cross_set(flag, "V")
        yield from super().vector(core)

    def vector_task(self, core, half, row):
        for block in range(self.blocks + self.slots - 1):
            if block < self.blocks:
                self.softmax(core, block % self.period, half, block == 0, block)
            if (late := block - (self.slots - 1)) >= 0:
                self.update(core, late % self.period, late)
            yield

    @stage(numbered_by="block")
    def softmax(self, core, turn, half, first, block: Index):
        two, many = turn % 2, turn % self.slots
        with core.locked("V", STRIPS + two):
            core.cross_wait(SCORES_READY + two, "V")
            functions.softmax(core, self.scores[two], self.row_max, self.row_sum, self.rescale[many], DIM**-0.5, first)
            functions.to_nz(core, self.strips[two], self.scores[two])
            core.cross_set(SCORES_READY + two, "V")
        with core.locked("MTE3", STRIPS + two):
            core.copy_nz(self.l1_p[many, :, half : half + HALF], self.strips[two])
        core.cross_set(P_READY + many, "MTE3")

    @stage(numbered_by="block")
    def update(self, core, turn, block: Index):
        core.cross_wait(OUT_READY + turn % 2, "V")
        functions.update(core, self.out, self.block_out[turn % 2], self.rescale[turn % self.slots])
        core.cross_set(OUT_READY + turn % 2, "V")
