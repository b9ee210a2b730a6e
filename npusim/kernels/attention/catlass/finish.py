"""The end of a task on a vector core: O is divided by the row sums and stored."""

from typing import NamedTuple

from npusim.lang import Flag, Index, Launch, Tile, VectorCore, stage

from ...idioms import by_row, strips
from .buffers import VectorBuffers
from .dispatch import Dispatch
from .merge import Merge
from .statistics import NO_MAXIMUM, STORES_DONE, Statistics, scatter
from .tiling import CoreRows, Task

OUT_READY = Flag("V_MTE3", 0)


class Origin(NamedTuple):
    """The number of a task's last block, and the first token and head of this core's rows."""

    block: Index
    token: Index
    head: Index


class Finish:
    def __init__(self, dispatch: Dispatch, launch: Launch, ub: VectorBuffers) -> None:
        self.problem, self.launch, self.ub = dispatch.tiling.problem, launch, ub
        self.merge = Merge(self.problem, launch, dispatch.token_parts) if any(dispatch.token_parts) else None

    def task(self, core: VectorCore, task: Task, own: CoreRows) -> None:
        if not own.tokens * own.heads:
            return
        if not task.blocks:
            self.clear(core, own.tokens * own.heads)
        at = Origin(max(0, len(task.blocks) - 1), task.token + own.token, task.head + own.head)
        if task.part is None:
            self.whole(core, own.tokens, own.heads, at)
        else:
            self.part(core, own.tokens, own.heads, at, task.part)

    @stage("rescale", numbered_by="block")
    def whole(self, core: VectorCore, tokens: int, heads: int, at: Origin) -> None:
        """Casts O to the output's type in place, and stores it head by head."""
        ub, o = self.ub, self.launch.tensors["o"]
        wide = ub.running_out[: tokens * heads]
        if self.problem.needs_statistics:
            statistics = Statistics(core, self.problem, ub.block_out, tokens, heads)
            statistics.of_whole(ub.running_max, ub.running_sum, self.launch, at.token, at.head)
            self.divide(core, wide, statistics.divisors())
        else:
            by_row(core, core.div, wide, ub.running_sum, ub.scratch)
        out = wide.view(*wide.shape, dtype=o.dtype)
        if o.dtype != "fp32":
            core.cast(out, wide)
        core.sync(OUT_READY)
        for i in range(heads):
            core.copy(o[at.token : at.token + tokens, at.head + i], out[i * tokens : (i + 1) * tokens])

    @stage("rescale", numbered_by="block")
    def part(self, core: VectorCore, tokens: int, heads: int, at: Origin, part: Index) -> None:
        """One part of a KV split stays fp32 until the merge."""
        assert self.merge
        ub, merge, rows = self.ub, self.merge, (slice(at.token, at.token + tokens), slice(at.head, at.head + heads))
        wide, column = ub.running_out[: tokens * heads], (*rows, slice(part, part + 1))
        statistics = Statistics(core, self.problem, ub.block_out, tokens, heads)
        statistics.of_part(ub.running_max, ub.running_sum, merge.part_max[column], merge.part_lse[column])
        self.divide(core, wide, statistics.divisors())
        core.sync(OUT_READY)
        scatter(core, merge.part_out[*rows, part], wide)

    @stage("rescale")
    def clear(self, core: VectorCore, rows: int) -> None:
        """Sets O, the maximum and the sum of a task without keys, for which no other stage has run."""
        core.sync(STORES_DONE)  # the task before may still be storing its O
        core.duplicate(self.ub.running_out[:rows], 0)
        core.duplicate(self.ub.running_max[:rows], NO_MAXIMUM)
        core.duplicate(self.ub.running_sum[:rows], 0)
        core.barrier("V")

    def divide(self, core: VectorCore, wide: Tile, divisors: Tile) -> None:
        for strip in strips(wide):
            core.div(strip, strip, divisors[: wide.shape[0], :1])
        core.barrier("V")
