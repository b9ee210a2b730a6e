"""v3: two blocks at a time, so that the cube core works on one while the vector cores work on the other."""

from v2_p_to_l1 import PToL1


class Pairs(PToL1):
    slots = 2

    def cube_task(self, core, row):
        for block in range(0, self.blocks, 2):
            for step in (self.qk, self.pv):
                for slot in (0, 1):
                    step(core, slot, block + slot, row)
                    self.await_l0(core)
            yield

    def await_l0(self, core):
        """L0 still has one slot. This stops issue until it is empty, and so stops all prefetching too."""
        core.sync("FIX_S", 0)

    def vector_task(self, core, half, row):
        for block in range(0, self.blocks, 2):
            for slot in (0, 1):
                self.softmax(core, slot, half, block + slot == 0, block + slot, row)
            for slot in (0, 1):
                self.update(core, slot, half, block + slot, row)
            yield
