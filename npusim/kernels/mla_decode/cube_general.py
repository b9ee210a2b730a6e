"""The cube's stages for up to 127 heads. A block is one page, which stays in L1 from QK to PV.

MTE1_MTE2, MTE2_MTE1   the page in slot s: s (latent) and 2 + s (rope)   P: 7
"""

from collections.abc import Mapping
from typing import ClassVar

from npusim.lang import CubeCore, Index, Launch, round_up, stage

from ..idioms import mmad
from ..paging import PAGE_KEYS
from .cube import LATENT_SLICES, SLICE, Cube, columns, latent_and_rope, qk_slices
from .problem import LATENT, ROPE
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, TASK_ROWS, Tiling
from .workspace import Workspace


class GeneralCube(Cube):
    # Upstream sets more flags than it uses, and each takes its time to issue.
    free_flags: ClassVar[Mapping[str, range]] = {
        "M_MTE1": range(8),
        "FIX_M": range(2),
        "MTE1_MTE2": range(8),
        "FIX_MTE1": range(6),
        "MTE2_FIX": range(1),
    }

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        super().__init__(tiling, launch, workspace)
        self.l1_kv = [launch.buffer("L1", f"KV {slot}", (PAGE_KEYS * (LATENT + ROPE),), self.dtype) for slot in (0, 1)]
        self.l1_p = launch.buffer("L1", "P", (TASK_ROWS, PAGE_KEYS), self.dtype)

    @stage("QK", numbered_by="block")
    def qk(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """The rope part is loaded and freed on its own flag, as PV has no use for it."""
        latent, rope = latent_and_rope(self.l1_kv[slot], keys)
        core.scalar_work(accesses=1)  # the block table
        for tile, cache, flag in ((latent, "kv_cache", slot), (rope, "rope_cache", 2 + slot)):
            core.wait_flag("MTE1_MTE2", flag)
            self.load_page(core, tile, cache, pages[0])
            core.set_flag("MTE2_MTE1", flag)
        for e, k_l1 in enumerate(qk_slices(self.l1_kv[slot], keys)):
            x, is_rope = e % 2, e == LATENT_SLICES
            q = self.q_to_l0a(core, rows, e, x)
            if e == 0 or is_rope:
                core.wait_flag("MTE2_MTE1", 2 * is_rope + slot)
            with self.l0b.filling(core, x) as half:
                k = half.view(*k_l1.shape)
                core.copy(k, k_l1)
                if is_rope:
                    core.set_flag("MTE1_MTE2", 2 + slot)
            self.add_to_scores(core, q, k, e, x, slot)
        self.store(core, self.workspace.scores(group, slot, keys)[: round_up(rows, 16)], slot)
        core.cross_set(QK_DONE, "FIX")

    @stage("PV", numbered_by="block")
    def pv(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        """P stays in L0A while the four slices of V pass. The first is in L0B before softmax is awaited."""
        latent, _ = latent_and_rope(self.l1_kv[slot], keys)
        padded_rows = round_up(rows, 16)
        staged, weights = self.l1_p.view(padded_rows, keys), self.l0a.tiles[slot].view(padded_rows, keys)
        for e in range(LATENT_SLICES):
            b, c, last = (e + 1) % 2, (slot + 1 + e) % 2, e == LATENT_SLICES - 1
            v = self.l0b.tiles[b].view(SLICE, keys)
            core.wait_flag("M_MTE1", 2 + b)
            core.copy(v, latent[:, columns(e)], transpose=True)
            if last:
                core.set_flag("MTE1_MTE2", slot)
            if e == 0:
                core.cross_wait(SOFTMAX_DONE)
                core.wait_flag("MTE1_MTE2", 7)
                core.copy(staged[:rows], self.workspace.probabilities(group, slot, keys)[:rows, :keys])
                core.sync("MTE2_MTE1", 7)
                core.wait_flag("M_MTE1", slot)
                core.copy(weights, staged)
                core.set_flag("MTE1_MTE2", 7)
            core.sync("MTE1_M", b)
            core.wait_flag("FIX_M", c)
            mmad(core, self.l0c[c].view(padded_rows, SLICE), weights, v)
            core.set_flag("M_MTE1", 2 + b)
            if last:
                core.set_flag("M_MTE1", slot)
            self.store(core, self.workspace.partial_out[group, slot, :padded_rows, columns(e)], c)
        core.cross_set(PV_DONE, "FIX")
