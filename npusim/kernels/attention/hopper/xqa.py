"""XQA decode. Keys fill the matmuls' 64 rows, and a group's heads their columns, so little is padded."""

from npusim.lang import Index, Tile, stage
from npusim.lang.gpu import Cta, GpuLaunch, Mbarrier, Warpgroup

from ..layouts import Layout
from .feed import Feed
from .pipeline import Pipeline
from .plan import Plan, Step
from .rows import Outputs, Scores

_THREADS, _THREAD_REGISTERS = 384, 56  # assumed: three CTAs then share an SM, as the rule for splits expects


class Xqa(Pipeline):
    """WG0 multiplies K by Q and runs the softmax. It hands weights and statistics to WG1, which multiplies by V."""

    persistent = False

    def __init__(self, plan: Plan, launch: GpuLaunch, layout: Layout) -> None:
        super().__init__(plan, launch, layout, ["WG0"], ["WG1"])
        self.scores = Scores(self.shared, "wg0", 0, plan.tile_kv)
        self.outputs = [Outputs(self.shared, "wg1", 0, 1, launch.buffer("REG", "wg1_stats", (plan.rows, 4), "fp32"))]
        self._wide = {
            feed: launch.buffer("REG", f"{feed.pool}_wide", feed.stages[0].shape, plan.problem.dtype)
            for feed in (self.k, self.v)
            if feed.narrow
        }
        self.p = launch.buffer("SMEM", "p", (plan.rows, plan.tile_kv), plan.problem.dtype)
        self.stats = launch.buffer("SMEM", "stats", (plan.rows, 4), "fp32")
        self.p_full = Mbarrier("P full", ["WG0"], ["WG1"])
        self.p_empty = Mbarrier("P empty", ["WG1"], ["WG0"], open=True)
        self.prepare_reduction()

    def launch_ctas(self) -> None:
        registers = _THREAD_REGISTERS + (self.plan.rows - 8) * max(self.plan.value_dim, self.plan.tile_kv) // 128
        self.start(self.launch.occupancy(_THREADS, min(registers, 168)), warpgroups=2)

    def _operand(self, wg: Warpgroup, feed: Feed, slot: int, keys: int) -> Tile:
        """An 8-bit tile is dequantized as it is read, a few registers at a time, so it does not lower occupancy."""
        tile = feed.tile(slot, keys)
        if not feed.narrow:
            return tile
        wide = self._wide[feed][:keys, : feed.dim]
        wg.convert(wide, tile)
        return wide

    @stage("softmax", numbered_by="number")
    def step(self, core: Cta, step: Step, row: Index, column: Index, number: Index) -> None:
        plan, (wg0, wg1) = self.plan, core.warpgroups
        tokens, slot, keys, first = step.tokens, step.slot, step.keys, step.first
        scores, (o, stats) = self.scores.scores(tokens, keys), self.outputs[0].tiles(tokens)
        rows = scores.shape[0]
        with core.labelled("QK"):
            if first:
                wg0.wait(self.q_full[0])
            wg0.wait(self.k.full[slot])
            k = self._operand(wg0, self.k, slot, keys)
            wg0.wgmma(scores, self.q(0, rows), k, (plan.tile_kv, plan.rows, plan.dim), True)
            wg0.arrive(self.k.empty[slot])
            if step.last:
                wg0.arrive(self.q_empty[0])
        self.scores.softmax(wg0, step, row, column)
        wg0.wait(self.p_empty)
        wg0.convert(self.p[:rows, :keys], scores, self.shared.p_gain)
        wg0.convert(self.stats[:rows], self.scores.stats[:rows])
        wg0.arrive(self.p_full)
        with core.labelled("PV"):
            wg1.wait(self.p_full)
            if not first:
                wg1.rescale(o, self.stats[:rows])
            if step.last:
                wg1.convert(stats, self.stats[:rows])
            wg1.wait(self.v.full[slot])
            v, shape = self._operand(wg1, self.v, slot, keys), (plan.value_dim, plan.rows, plan.tile_kv)
            wg1.wgmma(o, self.p[:rows, :keys], v, shape, accumulate=not first)
            wg1.arrive(self.v.empty[slot])
            wg1.arrive(self.p_empty)
