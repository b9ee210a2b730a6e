"""The combine stage of a KV split, with sinks, statistics and parts that saw no key."""

from collections.abc import Sequence

from npusim.lang import Index, Launch, VectorCore, round_up, stage

from ...combine import LSE_FREE, LSE_LOADED, MAX_PARTS, WEIGHTS_READY, Combine
from ..problem import Problem
from .buffers import STATISTICS
from .statistics import Statistics

_LEAST_SUM = 0.5  # replaces the sum of a row that saw no key; any other is 1 or more


class Merge(Combine):
    """Each part stores its rows' maxima in `part_max`, and their log-sum-exps less those maxima in `part_lse`.

    The two are kept apart because their sum would lose the low bits of the weights when the scores are large.
    """

    def __init__(self, problem: Problem, launch: Launch, parts: Sequence[int]) -> None:
        super().__init__(launch, launch.tensors["o"], parts)
        self.problem, self.launch = problem, launch
        self.part_max = launch.workspace("part_max", self.part_lse.shape, "fp32")
        rows = round_up(self.unit_heads, 8)
        self.maxima = self.overlay(launch, "maxima", rows, MAX_PARTS)
        self.statistics = self.overlay(launch, "statistics", STATISTICS, rows, 8)

    @stage("combine")
    def weigh(self, core: VectorCore, heads: int, parts: int, token: Index, head: Index) -> None:
        """The sink enters the sum of all parts, once, and so shrinks every weight."""
        lse, maxima, weights = (tile[:heads, :parts] for tile in (self.lse, self.maxima, self.weights))
        core.wait(LSE_FREE)
        core.copy(maxima, self.part_max[token, head : head + heads, :parts])
        core.copy(lse, self.part_lse[token, head : head + heads, :parts])
        core.sync(LSE_LOADED)
        core.repeat_max(self.max[:heads], maxima)
        core.barrier("V")
        self.spread(core, self.max, heads, parts)
        with core.chained():
            core.sub(weights, maxima, weights)
            core.add(weights, weights, lse)
            core.set(LSE_FREE)
            core.exp(weights, weights)
            core.repeat_sum(self.total[:heads], weights)
        whole = Statistics(core, self.problem, self.statistics, 1, heads)
        whole.of_whole(self.max, self.total, self.launch, token, head)
        with core.chained():
            core.maxs(whole.spare, whole.total, _LEAST_SUM)
            if whole.has_sinks:
                core.div(whole.spare, whole.spare, whole.shrink)
            core.div(weights, weights, whole.spare[:heads, :1])
        self.load_part(core, heads, 0, token, head)
        core.sync(WEIGHTS_READY)
