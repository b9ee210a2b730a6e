"""The cube's stages for 128 heads. A block is up to four pages, too much for L1, so PV fetches them again.

For a page of parity p, and the half h of its latent dimensions:

    MTE1_MTE2   K: h   rope: 2 + p   V: 4 + p   P: 6 + p
"""

from collections.abc import Mapping
from typing import ClassVar

from npusim.lang import CubeCore, Index, Launch, round_up, stage

from ..idioms import mmad
from ..paging import PAGE_KEYS
from .cube import LATENT_SLICES, SLICE, Cube, columns
from .problem import ROPE
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, TASK_ROWS, Tiling
from .workspace import Workspace


class Cube128(Cube):
    free_flags: ClassVar[Mapping[str, range]] = {"M_MTE1": range(4), "FIX_M": range(2), "MTE1_MTE2": range(8)}

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        super().__init__(tiling, launch, workspace)
        self.l1_k = launch.buffer("L1", "K", (2, PAGE_KEYS, 2 * SLICE), self.dtype)
        self.l1_rope = launch.buffer("L1", "rope", (2, PAGE_KEYS, ROPE), self.dtype)
        self.l1_v = launch.buffer("L1", "V", (2, PAGE_KEYS, SLICE), self.dtype)
        self.l1_p = launch.buffer("L1", "P", (2, TASK_ROWS, PAGE_KEYS), self.dtype)

    @stage("QK", numbered_by="block")
    def qk(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """A page comes in three loads: two halves of the latent part, of two slices each, and the rope part."""
        scores = self.workspace.scores(group, slot, keys)
        for i, page in enumerate(pages):
            p, column = i % 2, i * PAGE_KEYS
            page_keys = min(PAGE_KEYS, keys - column)
            core.scalar_work(accesses=1)  # the block table
            for e in range(LATENT_SLICES + 1):
                x, h, is_rope = (i + e) % 2, e // 2, e == LATENT_SLICES
                q = self.q_to_l0a(core, rows, e, x)
                if is_rope:
                    k_l1, free_flag = self.l1_rope[p, :page_keys], 2 + p
                    core.wait_flag("MTE1_MTE2", free_flag)
                    self.load_page(core, k_l1, "rope_cache", page)
                    core.sync("MTE2_MTE1", p)
                else:
                    k_l1, free_flag = self.l1_k[h, :page_keys, columns(e % 2)], h
                    if e % 2 == 0:
                        core.wait_flag("MTE1_MTE2", free_flag)
                        self.load_page(core, self.l1_k[h, :page_keys], "kv_cache", page, e * SLICE)
                        core.sync("MTE2_MTE1", h)
                with self.l0b.filling(core, x) as half:
                    k = half.view(*k_l1.shape)
                    core.copy(k, k_l1)
                    if e % 2 or is_rope:
                        core.set_flag("MTE1_MTE2", free_flag)
                self.add_to_scores(core, q, k, e, x, p)
            self.store(core, scores[:, column : column + round_up(page_keys, 16)], p)
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def pv(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """Each slice of the output sums over the pages in L0C, so P is loaded once for each of the four."""
        probabilities = self.workspace.probabilities(group, slot, keys)
        for e in range(LATENT_SLICES):
            c = e % 2
            for i, page in enumerate(pages):
                p, column = i % 2, i * PAGE_KEYS
                page_keys = min(PAGE_KEYS, keys - column)
                v_l1, v = self.l1_v[p, :page_keys], self.l0b.tiles[p].view(SLICE, page_keys)
                staged, weights = self.l1_p[p].view(rows, page_keys), self.l0a.tiles[p].view(rows, page_keys)
                core.scalar_work(accesses=1)  # the block table
                core.wait_flag("MTE1_MTE2", 4 + p)
                self.load_page(core, v_l1, "kv_cache", page, e * SLICE)
                core.sync("MTE2_MTE1", p)
                core.wait_flag("M_MTE1", 2 + p)
                core.copy(v, v_l1, transpose=True)
                core.set_flag("MTE1_MTE2", 4 + p)
                if e == 0 and i == 0:
                    core.cross_wait(SOFTMAX_DONE)
                core.wait_flag("MTE1_MTE2", 6 + p)
                core.copy(staged, probabilities[:, column : column + page_keys])
                core.sync("MTE2_MTE1", 7)
                core.wait_flag("M_MTE1", p)
                core.copy(weights, staged)
                core.set_flag("MTE1_MTE2", 6 + p)
                core.sync("MTE1_M", p)
                if i == 0:
                    core.wait_flag("FIX_M", c)
                mmad(core, self.l0c[c], weights, v, accumulate=i > 0)
                core.set_flag("M_MTE1", 2 + p, p)
            self.store(core, self.workspace.partial_out[group, slot, :, columns(e)], c)
        core.cross_set(PV_DONE, "FIX")
