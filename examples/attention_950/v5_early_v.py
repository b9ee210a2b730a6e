"""v5: V does not depend on the softmax, so it is fetched together with K."""

from v4_two_l0_slots import L1_FREE, TwoL0Slots


class EarlyV(TwoL0Slots):
    def cube_task(self, core, row):
        yield from super().cube_task(core, row)
        core.sync("MTE1_MTE2", 2)  # MTE2 now runs ahead, so it must not fetch the next Q before this one is used up

    def fetch_for_qk(self, core, slot, keys):
        core.wait(L1_FREE[slot])
        core.copy(self.l1_k[slot], self.k[keys])
        core.copy(self.l1_v[slot], self.v[keys])
        core.sync("MTE2_MTE1", slot)

    def fetch_for_pv(self, core, slot, keys):
        pass

    def allow_fetch(self, core, slot):
        pass
