"""The vector cores' program: the online softmax of one block, and then the rescaling of O for the block before it.

The two kernels differ in their softmax. Rescaling is common, and for the half o of its buffers has the flags:

    V_MTE2      this block's P V: o
    MTE3_MTE2   the running output: 4 + o
    MTE3_V      the store of the log-sum-exps: 2
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from npusim.lang import Index, Launch, Program, Tile, VectorCore, ceil_div, stage

from ..combine import Combine
from ..idioms import by_row, strips
from .problem import LATENT
from .tiling import PV_DONE, TASK_ROWS, Task, Tiling
from .workspace import Workspace

SHARE_ROWS = TASK_ROWS // 2
CHUNK_ROWS = 8  # of the output, which is too wide for UB to hold a core's share
LSE_GUARD = 2


class Share(NamedTuple):
    """The half of a task's heads that one vector core owns, and whether the task is a part of a split."""

    tokens: int
    heads: int
    split: bool

    @property
    def rows(self) -> int:
        return self.tokens * self.heads

    @property
    def spills(self) -> bool:
        """Whether the running output lives in GM between blocks."""
        return self.rows > CHUNK_ROWS

    def chunks(self) -> list[slice]:
        return [slice(first, min(first + CHUNK_ROWS, self.rows)) for first in range(0, self.rows, CHUNK_ROWS)]

    def stores(self, chunk: slice, tensor: Tile, token: Index, head: Index) -> Iterator[tuple[Tile, slice]]:
        """Where in a [token, head, ...] tensor runs of a chunk's rows go. With several tokens, a run is in one head."""
        if self.tokens == 1:
            yield tensor[token, head + chunk.start : head + chunk.stop], slice(0, chunk.stop - chunk.start)
            return
        for i in range(chunk.start // self.tokens, ceil_div(chunk.stop, self.tokens)):
            base = i * self.tokens
            first, stop = max(chunk.start, base), min(chunk.stop, base + self.tokens)
            run = slice(first - chunk.start, stop - chunk.start)
            yield tensor[token + (first - base) : token + (stop - base), head + i], run


class Vector:
    """UB is laid out at upstream's addresses, on which the bank conflicts depend."""

    free_flags: ClassVar[Mapping[str, Sequence[int]]]
    factors: Tile  # [slot, row]: exp(old maximum - new maximum), by the time that `rescale` multiplies by it
    running_max: Tile
    running_sum: Tile

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace, combine: Combine | None) -> None:
        self.tiling, self.launch, self.workspace, self.combine = tiling, launch, workspace, combine
        self.problem = tiling.problem
        self.block_out = self.ub("block_out", 65536, 2, CHUNK_ROWS, LATENT)
        self.block_max = self.ub("block_max", 98304, SHARE_ROWS)
        self.new_max = self.ub("new_max", 98816, SHARE_ROWS)
        self.running_out = self.ub("running_out", 131072, 2, CHUNK_ROWS, LATENT)
        self.scratch = self.ub("scratch", 163840, 2048)
        if 0 in self.problem.kv_lens:
            self.zeros = launch.buffer("UB", "zeros", (CHUNK_ROWS, LATENT), self.problem.dtype, at=110592)

    def ub(self, name: str, at: int, *shape: int) -> Tile:
        return self.launch.buffer("UB", name, shape, "fp32", at=at)

    def program(self, core: VectorCore) -> Program:
        group, half = core.index, 0
        with core.flags_free(**self.free_flags):
            for task in self.tiling.tasks_of_core(group):
                skipped = task.heads // 2 if core.sub_index else 0
                heads = task.heads - skipped if core.sub_index else task.heads // 2
                share, blocks = Share(task.tokens, heads, task.part is not None), self.tiling.blocks(task)
                row, head, flips = skipped * task.tokens, task.head + skipped, share.spills * len(share.chunks())
                if heads and not blocks:
                    self.store_zeros(core, share, task.token, head)
                for j in range(len(blocks) + 1):
                    if j < len(blocks):
                        self.issue_softmax(core, task, share, *blocks[j], j, row)
                    if j:
                        place = j == 1, j == len(blocks), (j - 1) % 2, half
                        self.rescale(core, share, *place, j - 1, group, row, task.token, head, task.part or 0)
                        half = (half + flips) % 2
                    yield
        if self.combine:
            yield from self.combine.program(core)

    def issue_softmax(
        self, core: VectorCore, task: Task, share: Share, start: int, keys: int, j: int, row: int
    ) -> None:
        """Softmax of the task's block j, for the share that begins at `row`."""
        raise NotImplementedError

    def finish_statistics(self, core: VectorCore, rows: int, first: bool, slot: int) -> None:
        """Whatever softmax leaves for `rescale` to do to the factors and the running sums."""

    def await_part_stored(self, core: VectorCore) -> None:
        core.sync("MTE3_MTE2", 1)

    @stage("rescale", numbered_by="block")
    def rescale(
        self,
        core: VectorCore,
        share: Share,
        first: bool,
        last: bool,
        slot: int,
        half: int,
        block: Index,
        group: Index,
        row: Index,
        token: Index,
        head: Index,
        part: Index,
    ) -> None:
        """O = O * factor + this block's P V, chunk by chunk. After the last block, O is normalised and stored."""
        core.cross_wait(PV_DONE)
        for c, chunk in enumerate(share.chunks()):
            o, rows, task_rows = (half + c) % 2, chunk.stop - chunk.start, slice(row + chunk.start, row + chunk.stop)
            out, addend = self.running_out[o, :rows], self.block_out[o, :rows]
            partial = self.workspace.partial_out[group, slot, task_rows]
            spilled = self.workspace.spilled_out[group, task_rows]
            core.wait_flag("V_MTE2", o)
            if not first:
                self.load(core, addend, partial)
            core.wait_flag("MTE3_MTE2", 4 + o)
            if c == 0:
                self.finish_statistics(core, share.rows, first, slot)
            if first:
                self.load(core, out, partial)
            else:
                factors = self.scratch.view(CHUNK_ROWS, 8)
                core.brcb(factors, self.factors[slot, chunk.start : chunk.start + CHUNK_ROWS])
                core.barrier("V")
                if share.spills:
                    self.load(core, out, spilled)
                for strip in strips(out):
                    core.mul(strip, strip, factors[:rows, :1])
                core.barrier("V")
                core.add(out, out, addend)
                core.barrier("V")
            core.set_flag("V_MTE2", o)
            if last:
                by_row(core, core.div, out, self.running_sum[chunk.start :], self.scratch)
                if share.split:
                    self.store_part(core, share, chunk, out, token, head, part)
                else:
                    narrow = out.view(rows, LATENT, dtype=self.problem.dtype)
                    core.cast(narrow, out)
                    core.barrier("V")
                    core.sync("V_MTE3", 0)
                    self.store_out(core, share, chunk, narrow, token, head)
            elif share.spills:
                core.sync("V_MTE3", 5)
                core.copy(spilled, out)
            core.set_flag("MTE3_MTE2", 4 + o)

    @stage("rescale")
    def store_zeros(self, core: VectorCore, share: Share, token: Index, head: Index) -> None:
        """The output of a sequence with no keys."""
        core.wait_flag("MTE3_V", 0)
        core.duplicate(self.zeros, 0)
        core.sync("V_MTE3", 0)
        for chunk in share.chunks():
            self.store_out(core, share, chunk, self.zeros, token, head)
        core.set_flag("MTE3_V", 0)

    def load(self, core: VectorCore, dst: Tile, src: Tile) -> None:
        core.copy(dst, src)
        core.sync("MTE2_V", 0)

    def store_out(self, core: VectorCore, share: Share, chunk: slice, out: Tile, token: Index, head: Index) -> None:
        for dst, run in share.stores(chunk, self.launch.tensors["o"], token, head):
            core.copy(dst, out[run])

    def store_part(
        self, core: VectorCore, share: Share, chunk: slice, out: Tile, token: Index, head: Index, part: Index
    ) -> None:
        """The division has left the row sums in the scratch, a block each. They become ln(sum) + maximum there."""
        assert self.combine
        token = token - self.tiling.first_split_token
        lse, maxima = self.scratch.view(CHUNK_ROWS, 8), self.new_max.view(CHUNK_ROWS, 8)
        with core.chained():
            core.ln(lse, lse)
            core.brcb(maxima, self.running_max[chunk.start : chunk.start + CHUNK_ROWS])
            core.add(lse, lse, maxima)
        core.sync("V_MTE3", 2)
        for dst, run in share.stores(chunk, self.combine.part_lse[:, :, part : part + 1], token, head):
            core.copy(dst, lse[run, :1])
        if chunk.start == 0:
            core.set_flag("MTE3_V", LSE_GUARD)
        for dst, run in share.stores(chunk, self.combine.part_out[:, :, part], token, head):
            core.copy(dst, out[run])
        core.sync("MTE3_V", 3)
        self.await_part_stored(core)
