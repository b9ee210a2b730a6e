"""The end of a task on a vector core: O is divided by the row sums and stored."""

from npusim.lang import Index, Launch, Tile, VectorCore, stage

from ..idioms import by_row, strips
from .buffers import VectorBuffers
from .merge import Merge
from .problem import Problem
from .statistics import NO_MAXIMUM, Statistics, scatter


class Finish:
    def __init__(self, problem: Problem, launch: Launch, ub: VectorBuffers, merge: Merge | None) -> None:
        self.problem, self.launch, self.ub, self.merge = problem, launch, ub, merge

    @stage("rescale", numbered_by="block")
    def whole(self, core: VectorCore, tokens: int, heads: int, block: Index, token: Index, head: Index) -> None:
        """Narrows O in place, and stores it head by head."""
        ub, o = self.ub, self.launch.tensors["o"]
        wide = ub.running_out[: tokens * heads]
        if self.problem.needs_statistics:
            statistics = Statistics(core, self.problem, ub.block_out, tokens, heads)
            statistics.of_whole(ub.running_max, ub.running_sum, self.launch, token, head)
            self.divide(core, wide, statistics.divisors())
        else:
            by_row(core, core.div, wide, ub.running_sum, ub.scratch)
        out = wide.view(*wide.shape, dtype=o.dtype)
        if o.dtype != "fp32":
            core.cast(out, wide)
        core.sync("V_MTE3", 0)
        for i in range(heads):
            core.copy(o[token : token + tokens, head + i], out[i * tokens : (i + 1) * tokens])

    @stage("rescale", numbered_by="block")
    def part(
        self, core: VectorCore, tokens: int, heads: int, block: Index, token: Index, head: Index, part: Index
    ) -> None:
        """One part of a KV split stays fp32 until the merge."""
        assert self.merge
        ub, merge, rows = self.ub, self.merge, (slice(token, token + tokens), slice(head, head + heads))
        wide, column = ub.running_out[: tokens * heads], (*rows, slice(part, part + 1))
        statistics = Statistics(core, self.problem, ub.block_out, tokens, heads)
        statistics.of_part(ub.running_max, ub.running_sum, merge.part_max[column], merge.part_lse[column])
        self.divide(core, wide, statistics.divisors())
        core.sync("V_MTE3", 0)
        scatter(core, merge.part_out[*rows, part], wide)

    @stage("rescale")
    def clear(self, core: VectorCore, rows: int) -> None:
        """The state of rows that see no key at all, for which no other stage runs."""
        core.sync("MTE3_V", 3)  # the task before may still be storing its O
        core.duplicate(self.ub.running_out[:rows], 0)
        core.duplicate(self.ub.running_max[:rows], NO_MAXIMUM)
        core.duplicate(self.ub.running_sum[:rows], 0)
        core.barrier("V")

    def divide(self, core: VectorCore, wide: Tile, divisors: Tile) -> None:
        for strip in strips(wide):
            core.div(strip, strip, divisors[: wide.shape[0], :1])
        core.barrier("V")
