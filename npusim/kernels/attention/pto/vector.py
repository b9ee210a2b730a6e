"""A vector core's program: the softmax of one step, slice by slice, then the update of O, `prelaunch` steps behind.

Slices and partial outputs alternate in one pair of input buffers.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from npusim.lang import (
    Array,
    Flag,
    Index,
    Launch,
    Program,
    Ring,
    TaskQueue,
    Tile,
    VectorCore,
    ceil_div,
    round_up,
    stage,
)

from ...combine import Combine
from ...idioms import by_row
from ..masks import MASKED
from .fifos import Fifos
from .tiling import Block, Rows, Step, Tiling

INPUTS_FREE, MASK_FREE, PROBABILITIES_FREE = Flag("V_MTE2", 0, 1), Flag("V_MTE2", 2), Flag("MTE3_V", 0, 1)
FIRST_OUT_LOADED, OUT_READY = Flag("MTE2_V", 3), Flag("V_MTE3", 2)


class Place(NamedTuple):
    """A step's number, its slot in the rings, and this core's first row in that slot and in the mask's table."""

    t: Index
    group: Index
    slot: Index
    row: Index
    mask_row: Index


class Vector:
    def __init__(self, tiling: Tiling, launch: Launch, fifos: Fifos, blocks: TaskQueue[Block]) -> None:
        self.tiling, self.launch, self.fifos, self.blocks = tiling, launch, fifos, blocks
        self.combine: Combine | None = None
        problem, self.schedule = tiling.problem, tiling.schedule
        self.dim, self.scale = problem.head_dim, problem.scale or 1
        rows, slice_size = self.schedule.tile_q // 2, tiling.slice_rows * self.schedule.tile_kv
        inputs = launch.buffer("UB", "inputs", (2, max(slice_size, rows * self.dim)), "fp32")
        probabilities = launch.buffer("UB", "probabilities", (2, slice_size), problem.dtype)
        self.inputs = Ring(inputs, "MTE2", "V", INPUTS_FREE.ids[0])
        self.probabilities = Ring(probabilities, "V", "MTE3", PROBABILITIES_FREE.ids[0])
        self.running_out = launch.buffer("UB", "running_out", (rows, self.dim), "fp32")
        self.scratch = launch.buffer("UB", "scratch", (slice_size // 4 + 16 * rows,), "fp32")
        self.step_max, self.running_max, self.step_sum, self.running_sum = (
            launch.buffer("UB", name, (rows,), "fp32")
            for name in ("step_max", "running_max", "step_sum", "running_sum")
        )
        self.factors = launch.buffer("UB", "factors", (self.schedule.prelaunch + 1, rows), "fp32")
        if problem.causal:
            self.mask = Ring(launch.buffer("UB", "mask", (1, slice_size), "fp32"), "MTE2", "V", MASK_FREE.ids[0])
            shape = (2 * self.schedule.tile_q + self.schedule.tile_kv, self.schedule.tile_kv)
            self.triangle = launch.constant("triangle", shape, "fp32", self.triangle_values)

    def add_combine(self, parts: Mapping[Rows, int]) -> None:
        """Adds the stage that merges the parts of a split. Its buffers overlap the others, so they come last."""
        together = self.tiling.combined_tokens
        counts = [count if count > 1 else 0 for rows, count in parts.items() for _ in range(rows.size // together)]
        o = self.launch.tensors["o"].reshape(len(counts), together * self.tiling.problem.heads, self.dim)
        self.combine = Combine(self.launch, o, counts)

    def triangle_values(self) -> Array:
        """Row tile_q + d hides the keys of a step that come after its key d."""
        rows, keys = self.triangle.shape
        return np.where(np.tri(rows, keys, -self.schedule.tile_q, dtype=bool), 0, np.float32(MASKED))

    def program(self, core: VectorCore) -> Program:
        while block := (yield from self.blocks.next(core)):
            with core.flags_free(INPUTS_FREE, MASK_FREE, PROBABILITIES_FREE):
                yield from self.steps(core, block)
            self.fifos.probabilities.drain(core, block)
            core.barrier("ALL")
        if self.combine:
            yield from self.combine.program(core)

    def steps(self, core: VectorCore, block: Block) -> Program:
        schedule, group, steps, half = self.schedule, core.index, block.steps, 0
        ahead, depth = schedule.prelaunch, schedule.fifo_depth
        row, rows = (block.rows // 2, block.rows - block.rows // 2) if core.sub_index else (0, block.rows // 2)
        mask_row = schedule.tile_q + block.diagonal + row
        places = [Place(t, group, t % depth, row, mask_row - t * schedule.tile_kv) for t in range(len(steps))]
        for t in range(len(steps) + ahead):
            if t < len(steps):
                self.softmax(core, rows, steps[t], half, t % (ahead + 1), places[t])
                half = (half + ceil_div(rows, self.tiling.slice_rows)) % 2
            if (late := t - ahead) >= 0:
                self.update(core, rows, steps[late], half, late % (ahead + 1), places[late])
                half = 1 - half
            yield
        if rows and block.part is None:
            self.finish(core, rows, len(steps) - 1, block.token + row, block.head)
        elif rows and block.part is not None:
            self.finish_part(core, rows, len(steps) - 1, block.token + row, block.head, block.part)

    @stage("softmax", numbered_by="t")
    def softmax(self, core: VectorCore, rows: int, step: Step, half: int, factors: int, at: Place) -> None:
        source, sink, most = self.fifos.scores, self.fifos.probabilities, self.tiling.slice_rows
        source.receive(core)
        if not rows:  # in a block of one row, this core only passes the flags on
            source.release(core, step)
            sink.reclaim(core, step)
        for first in range(0, rows, most):
            count, p = min(most, rows - first), (half + first // most) % 2
            scores = self.inputs.tiles[p].view(count, step.keys)
            narrow = self.probabilities.tiles[p].view(count, step.keys)
            with self.inputs.filling(core, p):
                for in_ub, in_gm in self.by_product(step, scores, source.slots[at.group, at.slot], at.row + first):
                    core.copy(in_ub, in_gm)
            if first + count == rows:
                source.release(core, step)
            with self.inputs.draining(core, p), self.probabilities.filling(core, p):
                if step.masked:
                    self.apply_mask(core, scores, at.mask_row + first)
                self.exponentiate(core, scores, narrow, first, step.first, self.factors[factors])
            if first == 0:
                sink.reclaim(core, step)
            with self.probabilities.draining(core, p):
                for in_ub, in_gm in self.by_product(step, narrow, sink.slots[at.group, at.slot], at.row + first):
                    core.copy(in_gm, in_ub)
        sink.publish(core, "MTE3")

    @stage("rescale", numbered_by="t")
    def update(self, core: VectorCore, rows: int, step: Step, half: int, factors: int, at: Place) -> None:
        """O = O * exp(old maximum - new maximum) + this step's P V."""
        source = self.fifos.partial_out
        source.receive(core)
        if rows:
            out, partial = self.running_out[:rows], source.slots[at.group, at.slot, at.row : at.row + rows]
            if step.first:
                core.copy(out, partial)
                core.sync(FIRST_OUT_LOADED)
            else:
                addend = self.inputs.tiles[half].view(rows, self.dim)
                with self.inputs.filling(core, half):
                    core.copy(addend, partial)
                with self.inputs.draining(core, half):
                    by_row(core, core.mul, out, self.factors[factors], self.scratch)
                    core.add(out, out, addend)
                    core.barrier("V")
        source.release(core, step)

    @stage("rescale", numbered_by="t")
    def finish(self, core: VectorCore, rows: int, t: Index, token: Index, head: Index) -> None:
        """Divides O by the row sums, casts it in place to the output's type, and stores it."""
        o, wide = self.launch.tensors["o"], self.running_out[:rows]
        by_row(core, core.div, wide, self.running_sum, self.scratch)
        out = wide.view(*wide.shape, dtype=o.dtype)
        if o.dtype != "fp32":
            core.cast(out, wide)
        core.sync(OUT_READY)
        core.copy(o[token : token + rows, head], out)

    @stage("rescale", numbered_by="t")
    def finish_part(self, core: VectorCore, rows: int, t: Index, token: Index, head: Index, part: Index) -> None:
        """Divides O by the row sums, and stores it in fp32 with each row's log-sum-exp, for the combine stage."""
        assert self.combine
        tokens, heads, dim = self.launch.tensors["o"].shape
        parts = self.combine.part_lse.shape[-1]
        part_out = self.combine.part_out.reshape(tokens, heads, parts, dim)
        part_lse = self.combine.part_lse.reshape(tokens, heads, parts)
        out, lse, maxima = self.running_out[:rows], self.running_sum[:rows], self.running_max[:rows]
        by_row(core, core.div, out, self.running_sum, self.scratch)
        core.muls(maxima, maxima, self.scale)
        # MTE3 reads whole 32-byte blocks of UB, so each row's value needs a block of its own.
        lse_blocks = self.scratch.view(round_up(rows, 8), 8)
        with core.chained():
            core.ln(lse, lse)
            core.add(lse, lse, maxima)
            core.brcb(lse_blocks, self.running_sum[: lse_blocks.shape[0]])
        core.sync(OUT_READY)
        core.copy(part_out[token : token + rows, head, part], out)
        core.copy(part_lse[token : token + rows, head, part : part + 1], lse_blocks[:rows, :1])

    def by_product(self, step: Step, tile: Tile, slot: Tile, row: Index) -> list[tuple[Tile, Tile]]:
        """Each product's columns of a slice in UB, and their place in a ring's slot."""
        rows, width = tile.shape[0], self.schedule.cube_kv
        return [
            (tile[:, i * width : i * width + keys], slot[i, row : row + rows, :keys])
            for i, keys in enumerate(self.tiling.product_keys(step))
        ]

    def apply_mask(self, core: VectorCore, scores: Tile, mask_row: Index) -> None:
        rows, keys = scores.shape
        with self.mask.filling(core, 0) as mask:
            core.copy(mask.view(rows, keys), self.triangle[mask_row : mask_row + rows, :keys])
        with self.mask.draining(core, 0) as mask:
            core.add(scores, scores, mask.view(rows, keys))
        core.barrier("V")

    def exponentiate(
        self, core: VectorCore, scores: Tile, narrow: Tile, first: int, first_step: bool, factors: Tile
    ) -> None:
        """P = exp(scale * (S - the running maximum)). The row statistics share their barriers with the work on S."""
        rows = slice(first, first + scores.shape[0])
        new_max, running_max, factor = self.step_max[rows], self.running_max[rows], factors[rows]
        step_sum, running_sum = self.step_sum[rows], self.running_sum[rows]
        later = not first_step
        self.reduce(core, core.block_max, new_max if later else running_max, scores)
        if later:
            core.max(new_max, new_max, running_max)
            core.barrier("V")
            core.sub(factor, running_max, new_max)
        by_row(core, core.sub, scores, (self.step_max if later else self.running_max)[first:], self.scratch)
        if later:
            core.copy(running_max, new_max)
            core.muls(factor, factor, self.scale)
        core.muls(scores, scores, self.scale)
        core.barrier("V")
        if later:
            core.exp(factor, factor)
        core.exp(scores, scores)
        core.barrier("V")
        core.cast(narrow, scores)
        if later:
            core.mul(running_sum, running_sum, factor)
        self.reduce(core, core.block_sum, step_sum if later else running_sum, scores)
        if later:
            core.add(running_sum, running_sum, step_sum)
            core.barrier("V")

    def reduce(self, core: VectorCore, reduce_blocks: Callable[[Tile, Tile], None], out: Tile, tile: Tile) -> None:
        """Reduces each row to one value, by a factor of 8 at a time."""
        rows, scratch = tile.shape[0], self.scratch
        with core.chained():
            while tile.shape[1] > 8:
                reduced = scratch.view(rows, ceil_div(tile.shape[1], 8))
                reduce_blocks(reduced, tile)
                tile, scratch = reduced, scratch[rows * round_up(reduced.shape[1], 8) :]
            reduce_blocks(out, tile)
