"""v4: L0A, L0B and L0C get two slots, with a flag for each, so the scalar unit no longer stops after every stage."""

from v0_through_gm import OUT_READY, P_READY, SCORES_READY, TILE
from v3_pairs import Pairs

from npusim.lang import Flag, Index, stage

L1_FREE, L0_FREE, L0C_FREE = Flag("MTE1_MTE2", 0, 1), Flag("M_MTE1", 0, 1), Flag("FIX_M", 0, 1)
FETCH_V = 4  # a cross-core flag that is set together with P_READY, for MTE2


class TwoL0Slots(Pairs):
    def cube(self, core):
        with core.flags_free(L1_FREE, L0_FREE, L0C_FREE):
            yield from super().cube(core)

    def await_l0(self, core):
        pass

    @stage("QK", numbered_by="block")
    def qk(self, core, slot, block: Index, row: Index):
        core.wait(L0_FREE[slot])
        core.copy(self.l0b[slot], self.l1_q)
        self.fetch_for_qk(core, slot, slice(block * TILE, block * TILE + TILE))
        core.copy(self.l0a[slot], self.l1_k[slot])
        core.sync("MTE1_M", slot)
        core.wait(L0C_FREE[slot])
        core.mmad(self.l0c[slot], self.l0a[slot], self.l0b[slot])
        core.sync("M_FIX", slot)
        core.fixpipe_split(self.scores[slot], self.l0c[slot], by="columns")
        core.cross_set(SCORES_READY + slot, "FIX")

    @stage("PV", numbered_by="block")
    def pv(self, core, slot, block: Index, row: Index):
        core.cross_wait(P_READY + slot, "MTE1")
        core.copy(self.l0a[slot], self.l1_p[slot], transpose=True)
        self.fetch_for_pv(core, slot, slice(block * TILE, block * TILE + TILE))
        core.copy(self.l0b[slot], self.l1_v[slot], transpose=True)
        core.set(L1_FREE[slot])
        core.sync("MTE1_M", slot)
        core.mmad(self.l0c[slot], self.l0a[slot], self.l0b[slot])
        core.set(L0_FREE[slot])
        core.sync("M_FIX", slot)
        core.fixpipe_split(self.block_out[slot], self.l0c[slot], by="rows")
        core.set(L0C_FREE[slot])
        core.cross_set(OUT_READY + slot, "FIX")

    def fetch_for_qk(self, core, slot, keys):
        core.copy(self.l1_k[slot], self.k[keys])
        core.sync("MTE2_MTE1", slot)

    def fetch_for_pv(self, core, slot, keys):
        core.wait(L1_FREE[slot])
        core.cross_wait(FETCH_V + slot, "MTE2")
        core.copy(self.l1_v[slot], self.v[keys])
        core.sync("MTE2_MTE1", slot)

    def send_p(self, core, slot, half, row):
        super().send_p(core, slot, half, row)
        self.allow_fetch(core, slot)

    def allow_fetch(self, core, slot):
        core.cross_set(FETCH_V + slot, "MTE3")
