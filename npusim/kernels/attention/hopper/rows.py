"""A warpgroup's rows: their registers, their softmax, and the stores of their outputs."""

import math

from npusim.lang import Index, Tile, stage
from npusim.lang.gpu import Cta, GpuLaunch, Warpgroup

from ..keys import SINK_LEAD
from ..masks import Causal
from . import fp4
from .plan import Plan, Step

MAX, SUM, FACTOR, LSE = range(4)  # the columns of a tile of statistics
_FP8_GAIN = 256  # scales the probabilities above fp8's subnormal range


class Shared:
    """What all warpgroups have in common."""

    def __init__(self, plan: Plan, launch: GpuLaunch) -> None:
        self.plan, self.launch, self.tensors = plan, launch, launch.tensors
        self.table = None if isinstance(plan.mask, Causal) else plan.mask.table(launch)
        self.items, self.parts = plan.count()
        self.p_gain = _FP8_GAIN if plan.problem.dtype == "fp8" else 1


class Scores:
    """The rows of consumer `consumer`, up to their probabilities. Methods take the tokens of the whole item."""

    def __init__(self, shared: Shared, name: str, consumer: int, keys: int) -> None:
        self.shared, self.plan, self.consumer = shared, shared.plan, consumer
        problem = self.plan.problem
        self._scores = shared.launch.buffer("REG", f"{name}_scores", (self.plan.rows, keys), "fp32")
        self.stats = shared.launch.buffer("REG", f"{name}_stats", (self.plan.rows, 4), "fp32")
        self.gain = 1 if problem.softcap else problem.score_gain

    def scores(self, tokens: int, keys: int) -> Tile:
        return self._scores[: self.plan.own_rows(tokens, self.consumer), :keys]

    def cap_and_mask(self, wg: Warpgroup, step: Step, row: Index, column: Index, start: int = 0) -> None:
        """`row` and `column` are the tile's corner in the mask's table. These scores begin at its key `start`."""
        plan, problem, scores, edge = self.plan, self.plan.problem, self.scores(step.tokens, step.keys), step.edge
        before, own = self.consumer * plan.consumer_tokens, plan.own_tokens(step.tokens, self.consumer)
        if problem.softcap:
            wg.softcap(scores, problem.score_gain, problem.softcap)
        if edge and not self.shared.table:
            position = edge.position + before
            wg.mask(scores, plan.heads, position, problem.window or 0, problem.chunk or 0, edge.key + start)
        elif edge and self.shared.table and own and (stop := (first := edge.key + start) + step.keys) > 0:
            table = self.shared.table[row + before : row + before + own, column + max(first, 0) : column + stop]
            wg.mask_by_table(scores[:, max(-first, 0) :], table)

    def softmax(self, wg: Warpgroup, step: Step, row: Index, column: Index) -> None:
        """One online step. The scores become weights, in place."""
        scores = self.scores(step.tokens, step.keys)
        stats = self.stats[: scores.shape[0]]
        self.cap_and_mask(wg, step, row, column)
        wg.row_max(stats, scores, self.gain, step.first)
        wg.exp(scores, stats, self.gain)
        wg.row_sum(stats, scores)


class Outputs:
    """The accumulator of consumer `consumer`, held by warpgroup `warpgroup` beside its statistics."""

    def __init__(self, shared: Shared, name: str, consumer: int, warpgroup: int, stats: Tile) -> None:
        self.shared, self.plan, self.problem = shared, shared.plan, shared.plan.problem
        self.consumer, self.warpgroup, self._stats = consumer, warpgroup, stats
        self._o = shared.launch.buffer("REG", f"{name}_o", (self.plan.rows, self.plan.value_dim), "fp32")
        self._sinks = self._scales = None
        if "o_block_scales" in shared.tensors:
            shape = (self.plan.rows, self.problem.value_dim // fp4.BLOCK)
            self._scales = shared.launch.buffer("REG", f"{name}_scales", shape, "fp32")
        if self.problem.sinks:
            self._sinks = shared.launch.buffer("REG", f"{name}_sinks", (self.plan.heads,), "fp32")

    def tiles(self, tokens: int) -> tuple[Tile, Tile]:
        """O and the statistics."""
        rows = self.plan.own_rows(tokens, self.consumer)
        return self._o[:rows, : self.problem.value_dim], self._stats[:rows]

    def clear(self, wg: Warpgroup, tokens: int) -> None:
        """Sets the state of rows that have no keys."""
        o, stats = self.tiles(tokens)
        wg.fill(o, 0)
        wg.fill(stats, 0)
        wg.fill(stats[:, MAX], -math.inf)

    def finish(self, wg: Warpgroup, tokens: int, head: Index, gain: float) -> None:
        """Computes the final statistics, with gain / sum as each row's factor."""
        if self._sinks:
            wg.load(self._sinks, self.shared.tensors["sinks"][head : head + self.plan.heads])
        wg.finish(self.tiles(tokens)[1], self._sinks, SINK_LEAD, gain, 2 if self.problem.lse_base == 2 else math.e)

    def store(self, wg: Warpgroup, tokens: int, token: Index, head: Index) -> None:
        plan, (o, stats) = self.plan, self.tiles(tokens)
        own, token = plan.own_tokens(tokens, self.consumer), token + self.consumer * plan.consumer_tokens
        scales = self._scales[: o.shape[0]] if self._scales else None
        results = {"o": o, "o_block_scales": scales, "lse": stats[:, LSE], "softmax_stats": stats[:, :FACTOR]}
        for name, tile in results.items():
            if own and tile and name in self.shared.tensors:
                dst = self.shared.tensors[name][token : token + own, head : head + plan.heads]
                if scales and tile is o:
                    wg.store_fp4(dst, o, scales)
                else:
                    wg.store(dst, tile.reshape(*dst.shape))

    @stage("epilogue")
    def epilogue(self, core: Cta, tokens: int, empty: bool, token: Index, head: Index) -> None:
        wg = core.warpgroups[self.warpgroup]
        if empty:
            self.clear(wg, tokens)
        self.finish(wg, tokens, head, self.problem.out_gain / self.shared.p_gain)
        wg.rescale(*self.tiles(tokens))
        self.store(wg, tokens, token, head)
