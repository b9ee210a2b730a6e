"""The vector cores' program: the online softmax of one block, and then the rescaling of O for the block before it.

The general kernel and the 128-head kernel share the rescaling, and each has its own softmax stage.
"""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from npusim.lang import Flag, Index, Launch, Program, Tile, VectorCore, ceil_div, stage

from ..combine import Combine
from ..idioms import by_row, strips
from ..latent import LATENT
from ..paging import PAGE_KEYS
from .tiling import PV_DONE, TASK_ROWS, Tiling
from .workspace import Workspace

CORE_ROWS = TASK_ROWS // 2
CHUNK_ROWS = 8  # the output is rescaled in chunks, because UB cannot hold all of a core's rows

# The two double buffers of the output, with one id for each half.
BLOCK_OUT_FREE = Flag("V_MTE2", 0, 1)
RUNNING_OUT_FREE = Flag("MTE3_MTE2", 4, 5)
ZEROS_FREE = Flag("MTE3_V", 0)
LOADED = Flag("MTE2_V", 0)  # the latest load has arrived in UB
RESULT_READY = Flag("V_MTE3", 0)  # O or P can be stored
SPILL_READY = Flag("V_MTE3", 5)
# The stores of a part of a split. The first softmax of the next part waits for LSE_STORED.
LSE_READY, LSE_STORED = Flag("V_MTE3", 2), Flag("MTE3_V", 2)
PART_STORED_V, PART_STORED_MTE2 = Flag("MTE3_V", 3), Flag("MTE3_MTE2", 1)


class CoreRows(NamedTuple):
    """The rows of a task that one vector core owns: all tokens, for half of the heads."""

    tokens: int
    heads: int
    split: bool  # whether the task is a part of a KV split

    @property
    def rows(self) -> int:
        return self.tokens * self.heads

    @property
    def spills(self) -> bool:
        """Whether the running output is kept in GM between blocks."""
        return self.rows > CHUNK_ROWS

    def chunks(self) -> list[slice]:
        return [slice(first, min(first + CHUNK_ROWS, self.rows)) for first in range(0, self.rows, CHUNK_ROWS)]

    def stores(self, chunk: slice, tensor: Tile, token: Index, head: Index) -> Iterator[tuple[Tile, slice]]:
        """The copies that store a chunk in a [token, head, ...] tensor, as (destination, rows of the chunk).

        With several tokens, each head needs a copy of its own.
        """
        if self.tokens == 1:
            yield tensor[token, head + chunk.start : head + chunk.stop], slice(0, chunk.stop - chunk.start)
            return
        for i in range(chunk.start // self.tokens, ceil_div(chunk.stop, self.tokens)):
            base = i * self.tokens
            first, stop = max(chunk.start, base), min(chunk.stop, base + self.tokens)
            run = slice(first - chunk.start, stop - chunk.start)
            yield tensor[token + (first - base) : token + (stop - base), head + i], run


class Position(NamedTuple):
    """Where a vector core's rows are in the workspace and in the output."""

    group: Index
    row: Index  # within the task
    token: Index
    head: Index
    part: Index


class SoftmaxStep(NamedTuple):
    keys: int
    slot: int  # of the workspace
    first: bool  # whether this is the task's first block
    masked: bool  # whether the causal mask hides any of the block's keys


class RescaleStep(NamedTuple):
    slot: int
    first: bool
    last: bool
    half: int  # of the output's double buffers, for the first chunk


class Vector:
    """UB is laid out at upstream's addresses, because bank conflicts depend on them."""

    softmax_flags: ClassVar[tuple[Flag, ...]]  # those that must be set at the start
    factors: Tile  # [slot, row]; holds exp(old maximum - new maximum) when `rescale` multiplies by it
    running_max: Tile
    running_sum: Tile

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace, combine: Combine | None) -> None:
        self.tiling, self.launch, self.workspace, self.combine = tiling, launch, workspace, combine
        self.problem = tiling.problem
        self.block_out = self.ub("block_out", 65536, 2, CHUNK_ROWS, LATENT)
        self.block_max = self.ub("block_max", 98304, CORE_ROWS)
        self.new_max = self.ub("new_max", 98816, CORE_ROWS)
        self.running_out = self.ub("running_out", 131072, 2, CHUNK_ROWS, LATENT)
        self.scratch = self.ub("scratch", 163840, 2048)
        if 0 in self.problem.kv_lens:
            self.zeros = launch.buffer("UB", "zeros", (CHUNK_ROWS, LATENT), self.problem.dtype, at=110592)

    def ub(self, name: str, at: int, *shape: int) -> Tile:
        return self.launch.buffer("UB", name, shape, "fp32", at=at)

    def program(self, core: VectorCore) -> Program:
        group, half = core.index, 0
        with core.flags_free(ZEROS_FREE, LSE_STORED, BLOCK_OUT_FREE, *self.softmax_flags, RUNNING_OUT_FREE):
            for task in self.tiling.tasks_of_core(group):
                skipped = task.heads // 2 if core.sub_index else 0
                heads = task.heads - skipped if core.sub_index else task.heads // 2
                own, blocks = CoreRows(task.tokens, heads, task.part is not None), self.tiling.blocks(task)
                at = Position(group, skipped * task.tokens, task.token, task.head + skipped, task.part or 0)
                spilled_chunks, token_keys = own.spills * len(own.chunks()), self.problem.token_keys[task.token]
                if heads and not blocks:
                    self.store_zeros(core, own, at)
                for j in range(len(blocks) + 1):
                    if j < len(blocks):
                        start, keys = blocks[j]
                        visible = token_keys - start  # to the task's first token, from this block on
                        step = SoftmaxStep(keys, j % 2, j == 0, visible < keys)
                        self.softmax(core, own, step, j, PAGE_KEYS - visible, at)
                    if j:
                        self.rescale(core, own, RescaleStep((j - 1) % 2, j == 1, j == len(blocks), half), j - 1, at)
                        half = (half + spilled_chunks) % 2
                    yield
        if self.combine:
            yield from self.combine.program(core)

    def softmax(
        self, core: VectorCore, own: CoreRows, step: SoftmaxStep, block: Index, mask_column: Index, at: Position
    ) -> None:
        """If the block is masked, its mask starts at `mask_column` of the mask table."""
        raise NotImplementedError

    def finish_statistics(self, core: VectorCore, rows: int, first: bool, slot: int) -> None:
        """Updates the factors and the running sums, in a kernel whose softmax leaves that to `rescale`."""

    def await_part_stored(self, core: VectorCore) -> None:
        core.sync(PART_STORED_MTE2)

    def update_max(self, core: VectorCore, rows: slice, step: SoftmaxStep, *, exp_factors: bool) -> None:
        """Merges the block's maxima into the running ones. Without `exp_factors`, the factors stay logarithms."""
        block_max, new_max, running_max = self.block_max[rows], self.new_max[rows], self.running_max[rows]
        factors = self.factors[step.slot, rows]
        with core.chained():
            if step.first:
                core.copy(new_max, block_max)
            else:
                core.max(new_max, block_max, running_max)
                core.sub(factors, running_max, new_max)
                if exp_factors:
                    core.exp(factors, factors)
            core.copy(running_max, new_max)

    def update_sum(self, core: VectorCore, rows: slice, block_sum: Tile, first: bool, slot: int) -> None:
        running_sum = self.running_sum[rows]
        with core.chained():
            if first:
                core.copy(running_sum, block_sum)
            else:
                core.mul(running_sum, self.factors[slot, rows], running_sum)
                core.add(running_sum, running_sum, block_sum)

    @stage("rescale", numbered_by="block")
    def rescale(self, core: VectorCore, own: CoreRows, step: RescaleStep, block: Index, at: Position) -> None:
        """O = O * factor + this block's P V, chunk by chunk. After the last block, O is normalised and stored."""
        (slot, first, last, half), group, row = step, at.group, at.row
        core.cross_wait(PV_DONE)
        for c, chunk in enumerate(own.chunks()):
            o, rows, task_rows = (half + c) % 2, chunk.stop - chunk.start, slice(row + chunk.start, row + chunk.stop)
            out, addend = self.running_out[o, :rows], self.block_out[o, :rows]
            partial = self.workspace.partial_out[group, slot, task_rows]
            spilled = self.workspace.spilled_out[group, task_rows]
            core.wait(BLOCK_OUT_FREE[o])
            if not first:
                self.load(core, addend, partial)
            core.wait(RUNNING_OUT_FREE[o])
            if c == 0:
                self.finish_statistics(core, own.rows, first, slot)
            if first:
                self.load(core, out, partial)
            else:
                factors = self.scratch.view(CHUNK_ROWS, 8)
                core.brcb(factors, self.factors[slot, chunk.start : chunk.start + CHUNK_ROWS])
                core.barrier("V")
                if own.spills:
                    self.load(core, out, spilled)
                for strip in strips(out):
                    core.mul(strip, strip, factors[:rows, :1])
                core.barrier("V")
                core.add(out, out, addend)
                core.barrier("V")
            core.set(BLOCK_OUT_FREE[o])
            if last:
                by_row(core, core.div, out, self.running_sum[chunk.start :], self.scratch)
                if own.split:
                    self.store_part(core, own, chunk, out, at)
                else:
                    out_16bit = out.view(rows, LATENT, dtype=self.problem.dtype)
                    core.cast(out_16bit, out)
                    core.barrier("V")
                    core.sync(RESULT_READY)
                    self.store_out(core, own, chunk, out_16bit, at)
            elif own.spills:
                core.sync(SPILL_READY)
                core.copy(spilled, out)
            core.set(RUNNING_OUT_FREE[o])

    @stage("rescale")
    def store_zeros(self, core: VectorCore, own: CoreRows, at: Position) -> None:
        """Stores the output of a sequence that has no keys."""
        core.wait(ZEROS_FREE)
        core.duplicate(self.zeros, 0)
        core.sync(RESULT_READY)
        for chunk in own.chunks():
            self.store_out(core, own, chunk, self.zeros, at)
        core.set(ZEROS_FREE)

    def load(self, core: VectorCore, dst: Tile, src: Tile) -> None:
        core.copy(dst, src)
        core.sync(LOADED)

    def store_out(self, core: VectorCore, own: CoreRows, chunk: slice, out: Tile, at: Position) -> None:
        for dst, run in own.stores(chunk, self.launch.tensors["o"], at.token, at.head):
            core.copy(dst, out[run])

    def store_part(self, core: VectorCore, own: CoreRows, chunk: slice, out: Tile, at: Position) -> None:
        """The division has left each row's sum in a block of the scratch buffer. There it becomes ln(sum) + maximum."""
        assert self.combine
        token, head, part = at.token - self.tiling.first_split_token, at.head, at.part
        lse, maxima = self.scratch.view(CHUNK_ROWS, 8), self.new_max.view(CHUNK_ROWS, 8)
        with core.chained():
            core.ln(lse, lse)
            core.brcb(maxima, self.running_max[chunk.start : chunk.start + CHUNK_ROWS])
            core.add(lse, lse, maxima)
        core.sync(LSE_READY)
        for dst, run in own.stores(chunk, self.combine.part_lse[:, :, part : part + 1], token, head):
            core.copy(dst, lse[run, :1])
        if chunk.start == 0:
            core.set(LSE_STORED)
        for dst, run in own.stores(chunk, self.combine.part_out[:, :, part], token, head):
            core.copy(dst, out[run])
        core.sync(PART_STORED_V)
        self.await_part_stored(core)
