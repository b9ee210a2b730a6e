"""The cube's stages for 128 heads. A block has up to four pages, which do not fit in L1, so PV loads them again."""

from npusim.lang import CubeCore, Flag, Index, Launch, round_up, stage

from ..idioms import mmad
from ..latent import ROPE
from ..paging import PAGE_KEYS
from .cube import L0A_FREE, L0B_FREE, L0C_FREE, LATENT_SLICES, P_AND_V_READY, SLICE, Cube, columns
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, TASK_ROWS, Tiling
from .workspace import Workspace

# The double buffers in L1. The halves of K hold the two halves of a page's latent part; the others alternate by page.
K_FREE = Flag("MTE1_MTE2", 0, 1)
ROPE_FREE = Flag("MTE1_MTE2", 2, 3)
V_FREE = Flag("MTE1_MTE2", 4, 5)
P_FREE = Flag("MTE1_MTE2", 6, 7)
CACHE_LOADED = Flag("MTE2_MTE1", 0, 1)  # a half of the K, rope or V buffer is filled


class Cube128(Cube):
    free_flags = L0A_FREE, L0B_FREE, L0C_FREE, K_FREE, ROPE_FREE, V_FREE, P_FREE

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        super().__init__(tiling, launch, workspace)
        self.l1_k = launch.buffer("L1", "K", (2, PAGE_KEYS, 2 * SLICE), self.dtype)
        self.l1_rope = launch.buffer("L1", "rope", (2, PAGE_KEYS, ROPE), self.dtype)
        self.l1_v = launch.buffer("L1", "V", (2, PAGE_KEYS, SLICE), self.dtype)
        self.l1_p = launch.buffer("L1", "P", (2, TASK_ROWS, PAGE_KEYS), self.dtype)

    @stage("QK", numbered_by="block")
    def qk(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """A page takes three loads: the two halves of the latent part, with two slices each, and the rope part."""
        scores = self.workspace.scores(group, slot, keys)
        for i, page in enumerate(pages):
            p, column = i % 2, i * PAGE_KEYS
            page_keys = min(PAGE_KEYS, keys - column)
            core.scalar_work(accesses=1)  # reads the block table
            for e in range(LATENT_SLICES + 1):
                half, h, is_rope = (i + e) % 2, e // 2, e == LATENT_SLICES
                q = self.q_to_l0a(core, rows, e, half)
                if is_rope:
                    k_l1, free = self.l1_rope[p, :page_keys], ROPE_FREE[p]
                    self.load_page(core, k_l1, free, "rope_cache", page)
                    core.sync(CACHE_LOADED[p])
                else:
                    k_l1, free = self.l1_k[h, :page_keys, columns(e % 2)], K_FREE[h]
                    if e % 2 == 0:
                        self.load_page(core, self.l1_k[h, :page_keys], free, "kv_cache", page, e * SLICE)
                        core.sync(CACHE_LOADED[h])
                self.add_to_scores(core, q, k_l1, e, half, p, free if e % 2 or is_rope else None)
            self.store(core, scores[:, column : column + round_up(page_keys, 16)], p)
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def pv(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """Each slice of the output is summed over the pages in L0C, so P is loaded again for each of the four."""
        probabilities = self.workspace.probabilities(group, slot, keys)
        for e in range(LATENT_SLICES):
            c = e % 2
            for i, page in enumerate(pages):
                p, column = i % 2, i * PAGE_KEYS
                page_keys = min(PAGE_KEYS, keys - column)
                v_l1, v = self.l1_v[p, :page_keys], self.l0b[p].view(SLICE, page_keys)
                core.scalar_work(accesses=1)  # reads the block table
                self.load_page(core, v_l1, V_FREE[p], "kv_cache", page, e * SLICE)
                core.sync(CACHE_LOADED[p])
                core.wait(L0B_FREE[p])
                core.copy(v, v_l1, transpose=True)
                core.set(V_FREE[p])
                if e == 0 and i == 0:
                    core.cross_wait(SOFTMAX_DONE)
                self.p_to_l0a(core, probabilities[:, column : column + page_keys], self.l1_p[p], P_FREE[p], p)
                core.sync(P_AND_V_READY[p])
                if i == 0:
                    core.wait(L0C_FREE[c])
                mmad(core, self.l0c[c], self.l0a[p].view(rows, page_keys), v, accumulate=i > 0)
                core.set(L0B_FREE[p], L0A_FREE[p])
            self.store(core, self.workspace.partial_out[group, slot, :, columns(e)], c)
        core.cross_set(PV_DONE, "FIX")
