"""The cube core's program: S = Q K^T for one block, and then P V for the block before it.

The general kernel and the 128-head kernel share this program, and each has its own QK and PV stages.
"""

from typing import ClassVar

from npusim.lang import CubeCore, Flag, Index, Launch, Program, Tile, ceil_div, round_up, stage

from ..idioms import mmad
from ..latent import LATENT, ROPE
from ..paging import PAGE_KEYS
from .problem import NZ_STRIP
from .tiling import TASK_ROWS, Tiling
from .workspace import Workspace

SLICE = 128  # the number of a key's dimensions that L0 holds at once
LATENT_SLICES = LATENT // SLICE  # QK has one more slice, for the rope part

# L0A, L0B and L0C are double buffers, with one id for each half.
L0A_FREE, L0A_FULL = Flag("M_MTE1", 0, 1), Flag("MTE1_M", 0, 1)
L0B_FREE, L0B_FULL = Flag("M_MTE1", 2, 3), Flag("MTE1_M", 2, 3)
L0C_FREE, L0C_FULL = Flag("FIX_M", 0, 1), Flag("M_FIX", 0, 1)
P_AND_V_READY = Flag("MTE1_M", 0, 1)  # PV uses one flag for both operands in L0
Q_LOADED = Flag("MTE2_MTE1", 0)
P_LOADED = Flag("MTE2_MTE1", 7)


def columns(number: int) -> slice:
    return slice(number * SLICE, (number + 1) * SLICE)


def latent_and_rope(buffer: Tile, rows: int) -> tuple[Tile, Tile]:
    """The two parts of Q or K in L1, where the rope part directly follows the latent part."""
    return buffer.view(rows, LATENT), buffer[round_up(rows, 16) * LATENT :].view(rows, ROPE)


class Cube:
    free_flags: ClassVar[tuple[Flag, ...]]

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.launch, self.workspace = tiling, launch, workspace
        self.dtype = dtype = tiling.problem.dtype
        self.l1_q = launch.buffer("L1", "Q", (TASK_ROWS * (LATENT + ROPE),), dtype)
        self.l0a = launch.buffer("L0A", "Q or P", (2, TASK_ROWS, SLICE), dtype)
        self.l0b = launch.buffer("L0B", "K or V", (2, PAGE_KEYS, SLICE), dtype)
        self.l0c = launch.buffer("L0C", "S or O", (2, TASK_ROWS, SLICE), "fp32")

    def program(self, core: CubeCore) -> Program:
        group = core.index
        with core.flags_free(*self.free_flags):
            for task in self.tiling.tasks_of_core(group):
                rows, table = task.tokens * task.heads, self.launch.tables["block_table"][task.sequence]
                blocks = [
                    (keys, table[start // PAGE_KEYS : ceil_div(start + keys, PAGE_KEYS)].tolist())
                    for start, keys in self.tiling.blocks(task)
                ]
                if blocks:
                    self.load_q(core, task.tokens, task.heads, task.token, task.head)
                for j in range(len(blocks) + 1):
                    if j < len(blocks):
                        keys, pages = blocks[j]
                        self.qk(core, rows, keys, j % 2, j, group, *pages)
                    if j:
                        keys, pages = blocks[j - 1]
                        self.pv(core, rows, keys, (j - 1) % 2, j - 1, group, *pages)
                    yield

    def qk(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        raise NotImplementedError

    def pv(self, core: CubeCore, rows: int, keys: int, slot: int, block: Index, group: Index, *pages: Index) -> None:
        raise NotImplementedError

    @stage("QK")
    def load_q(self, core: CubeCore, tokens: int, heads: int, token: Index, head: Index) -> None:
        """Q needs no "free" flag: the previous task has waited for its last softmax, which follows its last QK."""
        for name, tile in zip(("q", "q_rope"), latent_and_rope(self.l1_q, heads * tokens), strict=True):
            width = tile.shape[1]
            q = self.launch.tensors[name].reshape(self.tiling.tokens, self.tiling.problem.heads, width)
            q = q[token : token + tokens, head : head + heads]
            core.copy(tile.reshape(heads, tokens, width), q.permute(1, 0, 2))
        core.sync(Q_LOADED)

    def load_page(self, core: CubeCore, tile: Tile, free: Flag, name: str, page: Index, first_column: int = 0) -> None:
        """Waits until a tile of L1 is `free`, and fills it from a page of the cache with this name."""
        cache, (keys, width) = self.launch.tensors[name], tile.shape
        core.wait(free)
        if self.tiling.problem.cache_mode == "pa_nz":
            strips = cache.reshape(cache.shape[0], cache.shape[-1] // NZ_STRIP, PAGE_KEYS, NZ_STRIP)
            core.copy_nz(tile, strips[page, first_column // NZ_STRIP : (first_column + width) // NZ_STRIP, :keys])
        else:
            core.copy(tile, cache[page, :keys, 0, first_column : first_column + width])

    def q_to_l0a(self, core: CubeCore, rows: int, e: int, half: int) -> Tile:
        latent, rope = latent_and_rope(self.l1_q, round_up(rows, 16))
        q_l1 = rope if e == LATENT_SLICES else latent[:, columns(e)]
        q = self.l0a[half].view(*q_l1.shape)
        core.wait(L0A_FREE[half])
        core.copy(q, q_l1)
        core.set(L0A_FULL[half])
        return q

    def add_to_scores(self, core: CubeCore, q: Tile, k_l1: Tile, e: int, half: int, c: int, free: Flag | None) -> None:
        """Moves slice e of K to L0B, and adds its product with Q to half c of L0C.

        If this slice is the last to read a buffer of L1, `free` is that buffer's flag.
        """
        k = self.l0b[half].view(*k_l1.shape)
        core.wait(L0B_FREE[half])
        core.copy(k, k_l1)
        if free:
            core.set(free)
        core.set(L0B_FULL[half])
        core.wait(L0A_FULL[half], L0B_FULL[half])
        if e == 0:
            core.wait(L0C_FREE[c])
        mmad(core, self.l0c[c].view(q.shape[0], k.shape[0]), q, k, accumulate=e > 0)
        core.set(L0A_FREE[half], L0B_FREE[half])

    def p_to_l0a(self, core: CubeCore, probabilities: Tile, l1: Tile, free: Flag, half: int) -> None:
        """Moves P from GM to a half of L0A, through the buffer `l1`, which the flag `free` guards."""
        rows, keys = probabilities.shape
        padded = l1.view(round_up(rows, 16), keys)
        core.wait(free)
        core.copy(padded[:rows], probabilities)
        core.sync(P_LOADED)
        core.wait(L0A_FREE[half])
        core.copy(self.l0a[half].view(*padded.shape), padded)
        core.set(free)

    def store(self, core: CubeCore, out: Tile, c: int) -> None:
        core.sync(L0C_FULL[c])
        core.fixpipe(out, self.l0c[c].view(*out.shape))
        core.set(L0C_FREE[c])
