"""The cube core's program: S = Q K^T for one block, and then P V for the block before it.

The two kernels differ in their stages. In both, for the half x of a double buffer:

    M_MTE1, MTE1_M   L0A: x   L0B: 2 + x
    FIX_M, M_FIX     L0C: x
"""

from collections.abc import Mapping
from typing import ClassVar

from npusim.lang import CubeCore, Index, Launch, Program, Ring, Tile, ceil_div, round_up, stage

from ..idioms import mmad
from ..paging import PAGE_KEYS
from .problem import LATENT, NZ_STRIP, ROPE
from .tiling import TASK_ROWS, Tiling
from .workspace import Workspace

SLICE = 128  # the dimensions that L0 holds at once
LATENT_SLICES = LATENT // SLICE  # in QK, the rope part is one more


def columns(number: int, width: int = SLICE) -> slice:
    return slice(number * width, (number + 1) * width)


def latent_and_rope(buffer: Tile, rows: int) -> tuple[Tile, Tile]:
    """Rows of Q or K in L1, where the rope part lies right behind the latent part."""
    return buffer.view(rows, LATENT), buffer[round_up(rows, 16) * LATENT :].view(rows, ROPE)


def qk_slices(buffer: Tile, rows: int) -> list[Tile]:
    latent, rope = latent_and_rope(buffer, rows)
    return [*(latent[:, columns(e)] for e in range(LATENT_SLICES)), rope]


class Cube:
    free_flags: ClassVar[Mapping[str, range]]

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.launch, self.workspace = tiling, launch, workspace
        self.dtype = dtype = tiling.problem.dtype
        self.l1_q = launch.buffer("L1", "Q", (TASK_ROWS * (LATENT + ROPE),), dtype)
        self.l0a = Ring(launch.buffer("L0A", "Q or P", (2, TASK_ROWS, SLICE), dtype), "MTE1", "M", first_id=0)
        self.l0b = Ring(launch.buffer("L0B", "K or V", (2, PAGE_KEYS, SLICE), dtype), "MTE1", "M", first_id=2)
        self.l0c = launch.buffer("L0C", "S or O", (2, TASK_ROWS, SLICE), "fp32")

    def program(self, core: CubeCore) -> Program:
        group = core.index
        with core.flags_free(**self.free_flags):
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
        """No flag frees L1 Q: the task before has waited for its last softmax, which follows its last QK."""
        for name, tile in zip(("q", "q_rope"), latent_and_rope(self.l1_q, heads * tokens), strict=True):
            width = tile.shape[1]
            q = self.launch.tensors[name].reshape(self.tiling.tokens, self.tiling.problem.heads, width)
            q = q[token : token + tokens, head : head + heads]
            core.copy(tile.reshape(heads, tokens, width), q.permute(1, 0, 2))
        core.sync("MTE2_MTE1", 0)

    def load_page(self, core: CubeCore, tile: Tile, name: str, page: Index, first_column: int = 0) -> None:
        """Fills a tile of L1 from a page of either cache."""
        cache, (keys, width) = self.launch.tensors[name], tile.shape
        if self.tiling.problem.cache_mode == "pa_nz":
            strips = cache.reshape(cache.shape[0], cache.shape[-1] // NZ_STRIP, PAGE_KEYS, NZ_STRIP)
            core.copy_nz(tile, strips[page, first_column // NZ_STRIP : (first_column + width) // NZ_STRIP, :keys])
        else:
            core.copy(tile, cache[page, :keys, 0, first_column : first_column + width])

    def q_to_l0a(self, core: CubeCore, rows: int, e: int, x: int) -> Tile:
        q = qk_slices(self.l1_q, round_up(rows, 16))[e]
        with self.l0a.filling(core, x) as half:
            core.copy(half.view(*q.shape), q)
        return half.view(*q.shape)

    def add_to_scores(self, core: CubeCore, q: Tile, k: Tile, e: int, x: int, c: int) -> None:
        """Slice e, which is in the halves x of L0A and L0B, joins the sum in the half c of L0C."""
        core.wait_flag("MTE1_M", x, 2 + x)
        if e == 0:
            core.wait_flag("FIX_M", c)
        mmad(core, self.l0c[c].view(q.shape[0], k.shape[0]), q, k, accumulate=e > 0)
        core.set_flag("M_MTE1", x, 2 + x)

    def store(self, core: CubeCore, out: Tile, c: int) -> None:
        core.sync("M_FIX", c)
        core.fixpipe(out, self.l0c[c].view(*out.shape))
        core.set_flag("FIX_M", c)
