"""The cube's stages for up to 127 heads. A block is one page, which stays in L1 from QK to PV."""

from npusim.lang import CubeCore, Flag, Index, Launch, round_up, stage

from ..idioms import mmad
from ..latent import LATENT, ROPE
from ..paging import PAGE_KEYS
from .cube import L0A_FREE, L0B_FREE, L0C_FREE, LATENT_SLICES, P_AND_V_READY, SLICE, Cube, columns, latent_and_rope
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, TASK_ROWS, Tiling
from .workspace import Workspace

# The buffers in L1. The two parts of a page have one id for each slot.
LATENT_FREE, LATENT_LOADED = Flag("MTE1_MTE2", 0, 1), Flag("MTE2_MTE1", 0, 1)
ROPE_FREE, ROPE_LOADED = Flag("MTE1_MTE2", 2, 3), Flag("MTE2_MTE1", 2, 3)
P_FREE = Flag("MTE1_MTE2", 7)
# Upstream also sets these flags at the start. They guard nothing, but each takes time to issue.
UNUSED_L0, UNUSED_L1 = Flag("M_MTE1", 4, 5, 6, 7), Flag("MTE1_MTE2", 4, 5, 6)
UNUSED_FIX = Flag("FIX_MTE1", *range(6)), Flag("MTE2_FIX", 0)


class GeneralCube(Cube):
    free_flags = L0A_FREE, L0B_FREE, UNUSED_L0, L0C_FREE, LATENT_FREE, ROPE_FREE, UNUSED_L1, P_FREE, *UNUSED_FIX

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        super().__init__(tiling, launch, workspace)
        self.l1_kv = [launch.buffer("L1", f"KV {slot}", (PAGE_KEYS * (LATENT + ROPE),), self.dtype) for slot in (0, 1)]
        self.l1_p = launch.buffer("L1", "P", (TASK_ROWS, PAGE_KEYS), self.dtype)

    @stage("QK", numbered_by="block")
    def qk(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """The rope part has its own flags and is freed here, because PV reads only the latent part."""
        latent, rope = latent_and_rope(self.l1_kv[slot], keys)
        core.scalar_work(accesses=1)  # reads the block table
        self.load_page(core, latent, LATENT_FREE[slot], "kv_cache", pages[0])
        core.set(LATENT_LOADED[slot])
        self.load_page(core, rope, ROPE_FREE[slot], "rope_cache", pages[0])
        core.set(ROPE_LOADED[slot])
        for e in range(LATENT_SLICES):
            q = self.q_to_l0a(core, rows, e, e % 2)
            if e == 0:
                core.wait(LATENT_LOADED[slot])
            self.add_to_scores(core, q, latent[:, columns(e)], e, e % 2, slot, None)
        q = self.q_to_l0a(core, rows, LATENT_SLICES, 0)
        core.wait(ROPE_LOADED[slot])
        self.add_to_scores(core, q, rope, LATENT_SLICES, 0, slot, ROPE_FREE[slot])
        self.store(core, self.workspace.scores(group, slot, keys)[: round_up(rows, 16)], slot)
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def pv(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """P stays in L0A for all four slices of V. The first slice moves to L0B before the wait for softmax."""
        latent, _ = latent_and_rope(self.l1_kv[slot], keys)
        padded_rows = round_up(rows, 16)
        for e in range(LATENT_SLICES):
            b, c, last = (e + 1) % 2, (slot + 1 + e) % 2, e == LATENT_SLICES - 1
            v = self.l0b[b].view(SLICE, keys)
            core.wait(L0B_FREE[b])
            core.copy(v, latent[:, columns(e)], transpose=True)
            if last:
                core.set(LATENT_FREE[slot])
            if e == 0:
                core.cross_wait(SOFTMAX_DONE)
                probabilities = self.workspace.probabilities(group, slot, keys)[:rows, :keys]
                self.p_to_l0a(core, probabilities, self.l1_p, P_FREE, slot)
            core.sync(P_AND_V_READY[b])
            core.wait(L0C_FREE[c])
            mmad(core, self.l0c[c].view(padded_rows, SLICE), self.l0a[slot].view(padded_rows, keys), v)
            core.set(L0B_FREE[b])
            if last:
                core.set(L0A_FREE[slot])
            self.store(core, self.workspace.partial_out[group, slot, :padded_rows, columns(e)], c)
        core.cross_set(PV_DONE, "FIX")
