"""v2: P goes from UB straight to L1. The cube core then waits on MTE1, so MTE2 can fetch the next K early."""

import functions
from v0_through_gm import HALF, P_READY, TILE, UPDATED
from v1_results_to_ub import ResultsToUb


class PToL1(ResultsToUb):
    def allocate_handoff(self, launch):
        """The spare row makes the pitch of the strips odd, so that a store's blocks fall into different banks."""
        self.strips = launch.buffer("UB", "P strips", (2, HALF // 16, TILE + 1, 16), "bf16")[:, :, :TILE]

    def send_p(self, core, slot, half, row):
        functions.to_nz(core, self.strips[slot], self.scores[slot])
        core.sync("V_MTE3", slot)
        core.copy_nz(self.l1_p[slot, :, half : half + HALF], self.strips[slot])
        core.cross_set(P_READY + slot, "MTE3")

    def receive_p(self, core, slot, row):
        core.cross_wait(P_READY + slot, "MTE1")
        core.copy(self.l0a[0], self.l1_p[slot], transpose=True)

    def cube_task(self, core, row):
        for block in range(self.blocks):
            self.qk(core, 0, block, row)
            self.pv(core, 0, block, row)
            core.cross_wait(UPDATED, "MTE1")
            yield
