"""The end of a softmax: sinks, rows that saw no key, the log-sum-exp and the statistics.

Each value is repeated to fill a 32-byte block. MTE3 needs that to scatter single floats, and V to divide rows.
"""

from math import e, log2

from npusim.lang import Flag, Index, Launch, Tile, VectorCore, round_up

from ..keys import SINK_LEAD
from ..problem import Problem
from .buffers import STATISTICS

NO_MAXIMUM = -1e38  # the maximum of a row without keys. It is far enough above a masked score to make the weights 0
_LEAST_SUM = 0.5  # a row that has seen a key has a sum of 1 or more

STATISTICS_READY, STORES_DONE = Flag("V_MTE3", 3), Flag("MTE3_V", 3)
SINKS_FREE, SINKS_LOADED = Flag("V_MTE2", 6), Flag("MTE2_V", 3)


def scatter(core: VectorCore, dst: Tile, rows: Tile) -> None:
    """Stores head-major rows to GM [tokens, heads, columns]."""
    tokens, heads, columns = dst.shape
    if tokens == 1:
        core.copy(dst[0], rows[:heads, :columns])
        return
    for head in range(heads):
        core.copy(dst[:, head], rows[head * tokens : (head + 1) * tokens, :columns])


class Statistics:
    """The statistics of `tokens` x `heads` rows, within one stage. `buffer` must hold fp32 [STATISTICS, rows, 8]."""

    def __init__(self, core: VectorCore, problem: Problem, buffer: Tile, tokens: int, heads: int) -> None:
        self.core, self.problem, self.tokens, self.heads = core, problem, tokens, heads
        self.rows = round_up(tokens * heads, 8)
        blocks = buffer.view(STATISTICS, self.rows, 8)
        self.top, self.total, self.lse, self.sink, self.shrink, self.spare = (blocks[i] for i in range(STATISTICS))
        self.has_sinks = False

    def begin(self, maxima: Tile, sums: Tile) -> None:
        self.core.sync(STORES_DONE)  # an earlier store may still be reading the buffer
        self.core.brcb(self.top, maxima[: self.rows])
        self.core.brcb(self.total, sums[: self.rows])
        self.core.barrier("V")

    def of_part(self, maxima: Tile, sums: Tile, part_max: Tile, part_lse: Tile) -> None:
        """Stores what the merge needs to weigh one part of a split. The sink is left to the merge."""
        self.begin(maxima, sums)
        self.core.ln(self.lse, self.total)
        self.core.barrier("V")
        self.store(part_max, self.top)
        self.store(part_lse, self.lse)

    def of_whole(self, maxima: Tile, sums: Tile, launch: Launch, token: Index, head: Index) -> None:
        """Adds the sinks, and stores the outputs that were asked for."""
        core, problem, tensors = self.core, self.problem, launch.tensors
        rows = slice(token, token + self.tokens), slice(head, head + self.heads)
        self.begin(maxima, sums)
        if problem.sinks:
            self.load_sinks(tensors["sinks"][rows[1]])
            self.add_sinks()
        self.find_lse()
        if problem.return_lse:
            lse = self.lse
            if problem.lse_base == 2:
                core.muls(lse := self.sink, self.lse, log2(e))
            self.store(tensors["lse"].reshape(*tensors["lse"].shape, 1)[rows], lse)
        if problem.return_softmax_stats:
            if problem.may_see_nothing:
                self.find_seen()
                with core.chained():
                    core.ln(self.spare, self.spare)
                    core.add(self.top, self.top, self.spare)
            self.store(tensors["softmax_stats"][rows][:, :, :1], self.top)
            self.store(tensors["softmax_stats"][rows][:, :, 1:], self.total)

    def divisors(self) -> Tile:
        """The values by which the rows of the running O are divided to give the output."""
        with self.core.chained():
            self.core.maxs(self.spare, self.total, _LEAST_SUM)
            if self.has_sinks:
                self.core.div(self.spare, self.spare, self.shrink)
            if self.problem.out_gain != 1:
                self.core.muls(self.spare, self.spare, 1 / self.problem.out_gain)
        return self.spare

    def load_sinks(self, sinks: Tile) -> None:
        core, tokens, padded = self.core, self.tokens, round_up(self.heads, 8)
        loaded, by_head = self.lse.view(padded), self.sink if tokens == 1 else self.spare
        core.sync(SINKS_FREE)
        core.data_copy_pad(loaded, sinks)
        core.sync(SINKS_LOADED)
        core.brcb(by_head[:padded], loaded)
        core.barrier("V")
        if tokens > 1:
            for head in range(self.heads):
                core.copy(self.sink[head * tokens : (head + 1) * tokens], by_head[head : head + 1])
            core.barrier("V")

    def add_sinks(self) -> None:
        """The sink raises the maximum only if its own term would overflow, or if the row has no other term."""
        core, raised, sink, shrink = self.core, self.spare, self.sink, self.shrink
        self.find_seen()
        with core.chained():
            core.muls(raised, self.spare, -SINK_LEAD)
            core.add(raised, raised, sink)
            core.max(raised, raised, self.top)
            core.sub(shrink, self.top, raised)
            core.exp(shrink, shrink)
            core.copy(self.top, raised)
            core.sub(sink, sink, raised)
            core.exp(sink, sink)
            core.mul(self.total, self.total, shrink)
            core.add(self.total, self.total, sink)
        self.has_sinks = True

    def find_seen(self) -> None:
        """Sets `spare` to 1 for a row that has a term in its sum, and otherwise to 0."""
        with self.core.chained():
            self.core.muls(self.spare, self.total, 1 / _LEAST_SUM)
            self.core.mins(self.spare, self.spare, 1)

    def find_lse(self) -> None:
        with self.core.chained():
            self.core.ln(self.lse, self.total)
            self.core.add(self.lse, self.lse, self.top)

    def store(self, dst: Tile, blocks: Tile) -> None:
        self.core.sync(STATISTICS_READY)
        scatter(self.core, dst, blocks)
