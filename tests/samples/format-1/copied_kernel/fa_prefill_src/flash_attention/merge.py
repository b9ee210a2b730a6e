"""The combine stage of a KV split, with sinks, statistics and parts that saw no key."""

from collections.abc import Sequence

from npusim.lang import Index, Launch, VectorCore, round_up, stage

from ..combine import MOST_PARTS, Combine
from .buffers import STATISTICS
from .problem import Problem
from .statistics import NO_MAXIMUM, Statistics


class Merge(Combine):
    """Each part also stores its rows' maxima, in `part_max`. Those are finite even where `part_lse` is not."""

    def __init__(self, problem: Problem, launch: Launch, parts: Sequence[int]) -> None:
        super().__init__(launch, launch.tensors["o"], parts)
        self.problem, self.launch = problem, launch
        self.part_max = launch.workspace("part_max", self.part_lse.shape, "fp32")
        rows = round_up(self.unit_heads, 8)
        self.maxima = self.overlay(launch, "maxima", rows, MOST_PARTS)
        self.room = self.overlay(launch, "statistics", STATISTICS, rows, 8)

    @stage("combine")
    def weigh(self, core: VectorCore, heads: int, parts: int, token: Index, head: Index) -> None:
        """The sink enters the log-sum-exp of all parts, once, and so shrinks every weight."""
        lse, maxima, weights = (tile[:heads, :parts] for tile in (self.lse, self.maxima, self.weights))
        core.wait_flag("V_MTE2", 2)
        core.copy(maxima, self.part_max[token, head : head + heads, :parts])
        core.copy(lse, self.part_lse[token, head : head + heads, :parts])
        core.sync("MTE2_V", 2)
        core.repeat_max(self.max[:heads], maxima)
        core.barrier("V")
        self.spread(core, self.max, heads, parts)
        with core.chained():
            core.sub(weights, lse, weights)
            core.exp(weights, weights)
            core.repeat_sum(self.total[:heads], weights)
        whole = Statistics(core, self.problem, self.room, 1, heads)
        whole.of_whole(self.max, self.total, self.launch, token, head)
        with core.chained():
            core.maxs(whole.spare, whole.lse, NO_MAXIMUM)
            core.sub(weights, lse, whole.spare[:heads, :1])
            core.set_flag("V_MTE2", 2)
            core.exp(weights, weights)
        self.load_part(core, heads, 0, token, head)
        core.sync("V_S", 2)
