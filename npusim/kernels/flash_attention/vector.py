"""The vector cores: the online softmax of one block, and then, `prelaunch` blocks behind, the rescaling of O.

Flag ids, for the half p of a double buffer:

    V_MTE2, MTE2_V   scores: p   mask: 2   (V_MTE2 3, MTE2_V 0: the output tiles)
    MTE3_V, V_MTE3   probabilities: p
"""

from typing import Literal, NamedTuple

import numpy as np

from npusim.lang import Index, Launch, Program, Tile, VectorCore, round_up, stage

from ..idioms import by_row, fold_rows
from .tiling import PV_DONE, QK_DONE, SOFTMAX_DONE, Task, Tiling
from .workspace import Workspace

MASKED = -3e38  # finite, since (-inf) - (-inf) would be NaN


class Share(NamedTuple):
    """The rows of a task that one vector core owns: half the heads, or half the tokens of a single head."""

    row: int
    token: int
    tokens: int
    head: int
    heads: int

    @classmethod
    def of(cls, task: Task, sub_index: int) -> "Share":
        whole = task.tokens if task.heads == 1 else task.heads
        first, count = (whole // 2, whole - whole // 2) if sub_index else (0, whole // 2)
        if task.heads == 1:
            return cls(first, first, count, 0, 1)
        return cls(first * task.tokens, 0, task.tokens, first, count)


class Chunk(NamedTuple):
    """The rows of a share that softmax holds at once, in half `parity` of its buffers."""

    first: int
    rows: int
    parity: int


class Vector:
    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.launch, self.workspace = tiling, launch, workspace
        self.problem = problem = tiling.problem
        rows, dtype = tiling.tile_q // 2, problem.dtype
        self.chunk_scores = tiling.softmax_rows * tiling.tile_kv
        held = max(self.chunk_scores, rows * tiling.tile_q * problem.causal)  # the diagonal is one chunk
        self.scores = launch.buffer("UB", "scores", (2, held), "fp32")
        self.probabilities = launch.buffer("UB", "probabilities", (2, held), dtype)
        self.block_out = launch.buffer("UB", "block_out", (rows, problem.head_dim), "fp32")
        self.running_out = launch.buffer("UB", "running_out", (rows, problem.head_dim), "fp32")
        # From here on the least sizes are upstream's, which keeps its addresses and so its bank conflicts.
        self.scratch = launch.buffer("UB", "scratch", (max(2048, held // 8 + 9 * rows),), "fp32")
        self.block_max, self.new_max, self.running_max, self.block_sum, self.running_sum = (
            launch.buffer("UB", name, (max(256, rows),), "fp32")
            for name in ("block_max", "new_max", "running_max", "block_sum", "running_sum")
        )
        self.factors = launch.buffer("UB", "factors", (max(6, problem.schedule.prelaunch + 1), max(128, rows)), "fp32")
        if problem.causal:
            self.mask = launch.buffer("UB", "mask", (rows, tiling.tile_q), dtype)
            self.triangle = launch.constant("triangle", (1024, 1024), dtype, lambda: 1 - np.tri(1024, dtype="f4"))

    def program(self, core: VectorCore) -> Program:
        group, ahead = core.index, self.problem.schedule.prelaunch
        with core.flags_free(MTE3_V=range(3), MTE3_MTE2=range(2, 6), V_MTE2=range(4)):
            for task in self.tiling.tasks_of_core(group, self.launch.chip.cube_cores):
                row, token, tokens, head, heads = Share.of(task, core.sub_index)
                rows, blocks = tokens * heads, task.blocks
                for j in range(len(blocks) + ahead):
                    if j < len(blocks):
                        form, slot = blocks[j].form, j % (ahead + 1)
                        if form.diagonal:
                            self.masked_softmax(core, tokens, heads, form.keys, j == 0, slot, j, group, row, token)
                        else:
                            self.softmax(core, rows, form.keys, j == 0, slot, j, group, row)
                    if (late := j - ahead) >= 0:
                        self.rescale(core, rows, late == 0, late % (ahead + 1), late, group, row)
                    yield
                if rows:
                    self.finish(core, tokens, heads, late, task.token + token, task.head + head)

    @stage("softmax", numbered_by="block")
    def softmax(
        self,
        core: VectorCore,
        rows: int,
        keys: int,
        first: bool,
        slot: int,
        block: Index,
        group: Index,
        row: Index,
    ) -> None:
        """Chunk c + 1 is loaded while chunk c is computed."""
        most = self.chunk_scores // round_up(keys, 16) // 8 * 8
        chunks = [Chunk(start, min(most, rows - start), start // most % 2) for start in range(0, rows, most)]
        core.cross_wait(QK_DONE)
        if chunks:
            self.load_scores(core, chunks[0], keys, slot, group, row)
        for c, chunk in enumerate(chunks):
            if c + 1 < len(chunks):
                self.load_scores(core, chunks[c + 1], keys, slot, group, row)
            self.scale_scores(core, chunk, keys)
            self.exponentiate(core, chunk, keys, first, slot)
            core.wait_flag("MTE3_V", chunk.parity)
            self.store_probabilities(core, chunk, keys, slot, group, row)
            core.set_flag("MTE3_V", chunk.parity)
            self.update_sum(core, chunk, first, slot)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    @stage("softmax", numbered_by="block")
    def masked_softmax(
        self,
        core: VectorCore,
        tokens: int,
        heads: int,
        keys: int,
        first: bool,
        slot: int,
        block: Index,
        group: Index,
        row: Index,
        token: Index,
    ) -> None:
        """The diagonal block. Its mask is widened over both halves of the probabilities."""
        chunk = Chunk(0, tokens * heads, 0)
        if not chunk.rows:
            core.cross_wait(QK_DONE)
            core.cross_set(SOFTMAX_DONE, "MTE3")
            return
        scores = self.held(self.scores, chunk, keys)
        mask, wide_mask = self.mask.view(*scores.shape), self.probabilities.view(*scores.shape, dtype="fp32")
        core.wait_flag("V_MTE2", 2)
        for head in range(heads):
            core.copy(mask[head * tokens : (head + 1) * tokens, :keys], self.triangle[token : token + tokens, :keys])
        core.set_flag("MTE2_V", 2)
        core.cross_wait(QK_DONE)
        self.load_scores(core, chunk, keys, slot, group, row)
        core.wait_flag("MTE3_V", 0, 1)
        core.wait_flag("MTE2_V", 2)
        core.cast(wide_mask, mask)
        core.barrier("V")
        self.scale_scores(core, chunk, keys)
        with core.chained():
            core.muls(wide_mask, wide_mask, MASKED)
            core.add(scores, scores, wide_mask)
        core.set_flag("V_MTE2", 2)
        self.exponentiate(core, chunk, keys, first, slot)
        self.store_probabilities(core, chunk, keys, slot, group, row)
        core.set_flag("MTE3_V", 0, 1)
        self.update_sum(core, chunk, first, slot)
        core.cross_set(SOFTMAX_DONE, "MTE3")

    @stage("rescale", numbered_by="block")
    def rescale(
        self, core: VectorCore, rows: int, first: bool, slot: int, block: Index, group: Index, row: Index
    ) -> None:
        """O = O * exp(old maximum - new maximum) + this block's P V."""
        core.cross_wait(PV_DONE)
        if not rows:
            return
        out, addend = self.running_out[:rows], self.block_out[:rows]
        core.wait_flag("V_MTE2", 3)
        core.copy(out if first else addend, self.workspace.partial_out[group, slot, row : row + rows])
        core.sync("MTE2_V", 0)
        if not first:
            by_row(core, core.mul, out, self.factors[slot], self.scratch)
            core.add(out, out, addend)
            core.barrier("V")
        core.set_flag("V_MTE2", 3)

    @stage("rescale", numbered_by="block")
    def finish(self, core: VectorCore, tokens: int, heads: int, block: Index, token: Index, head: Index) -> None:
        """Divides O by the row sums, narrows it in place, and stores it head by head."""
        o, wide = self.launch.tensors["o"], self.running_out[: tokens * heads]
        by_row(core, core.div, wide, self.running_sum, self.scratch)
        out = wide.view(*wide.shape, dtype=o.dtype)
        if o.dtype != "fp32":
            core.cast(out, wide)
        core.sync("V_MTE3", 0)
        for i in range(heads):
            core.copy(o[token : token + tokens, head + i], out[i * tokens : (i + 1) * tokens])

    def held(self, buffer: Tile, chunk: Chunk, keys: int) -> Tile:
        """A chunk in UB. The columns that pad it to 16 hold junk, which no fold and no mmad reads."""
        return buffer[chunk.parity].view(chunk.rows, round_up(keys, 16))

    def fold(self, core: VectorCore, how: Literal["max", "sum"], out: Tile, chunk: Chunk, keys: int) -> None:
        whole = chunk._replace(rows=round_up(chunk.rows, 8))
        scores = self.held(self.scores, whole, keys)[:, :keys]
        fold_rows(core, how, out[whole.first : whole.first + whole.rows], scores, self.scratch)

    def load_scores(self, core: VectorCore, chunk: Chunk, keys: int, slot: int, group: Index, row: Index) -> None:
        scores, row = self.held(self.scores, chunk, keys), row + chunk.first
        core.wait_flag("V_MTE2", chunk.parity)
        core.copy(scores, self.workspace.scores[group, slot, row : row + chunk.rows, : scores.shape[1]])
        core.set_flag("MTE2_V", chunk.parity)

    def scale_scores(self, core: VectorCore, chunk: Chunk, keys: int) -> None:
        scores = self.held(self.scores, chunk, keys)
        core.wait_flag("MTE2_V", chunk.parity)
        core.muls(scores, scores, self.problem.scale or 1)
        core.barrier("V")

    def exponentiate(self, core: VectorCore, chunk: Chunk, keys: int, first: bool, slot: int) -> None:
        """S = exp(S - the running maximum), and the factor by which that maximum's rise shrinks the past."""
        scores, rows = self.held(self.scores, chunk, keys), slice(chunk.first, chunk.first + chunk.rows)
        block_max, new_max, running_max = self.block_max[rows], self.new_max[rows], self.running_max[rows]
        factor = self.factors[slot, rows]
        self.fold(core, "max", self.block_max, chunk, keys)
        with core.chained():
            if first:
                core.copy(new_max, block_max)
                core.barrier("V")  # upstream has a second one here
            else:
                core.max(new_max, block_max, running_max)
                core.sub(factor, running_max, new_max)
                core.exp(factor, factor)
            core.copy(running_max, new_max)
        by_row(core, core.sub, scores[:, :keys], self.new_max[chunk.first :], self.scratch)
        core.exp(scores, scores)
        core.barrier("V")

    def store_probabilities(
        self, core: VectorCore, chunk: Chunk, keys: int, slot: int, group: Index, row: Index
    ) -> None:
        """P is narrowed before it is normalised. The row sums are taken from the fp32 values."""
        narrow, row = self.held(self.probabilities, chunk, keys), row + chunk.first
        core.cast(narrow, self.held(self.scores, chunk, keys))
        core.set_flag("V_MTE3", chunk.parity)
        self.fold(core, "sum", self.block_sum, chunk, keys)
        core.set_flag("V_MTE2", chunk.parity)
        core.wait_flag("V_MTE3", chunk.parity)
        core.copy(self.workspace.probabilities[group, slot, row : row + chunk.rows, : narrow.shape[1]], narrow)

    def update_sum(self, core: VectorCore, chunk: Chunk, first: bool, slot: int) -> None:
        rows = slice(chunk.first, chunk.first + chunk.rows)
        running_sum = self.running_sum[rows]
        with core.chained():
            if first:
                core.copy(running_sum, self.block_sum[rows])
            else:
                core.mul(running_sum, self.factors[slot, rows], running_sum)
                core.add(running_sum, running_sum, self.block_sum[rows])
