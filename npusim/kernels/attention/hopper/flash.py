"""The two prefill kernels: fmha_v2's warp-specialised one, and FlashAttention-3. A consumer has 64 rows."""

from collections.abc import Callable

from npusim.lang import ITEM_BYTES, ConfigError, Index, Tile, stage
from npusim.lang.gpu import Cta, GpuLaunch, Mbarrier, Warpgroup

from ..layouts import Layout
from .feed import STAGES
from .pipeline import Pipeline
from .plan import Plan, Step
from .rows import Outputs, Scores

_THREAD_REGISTERS = {1: 255, 2: 232, 3: 160}  # by the number of consumers, once the producer has given up its own
_OTHER_REGISTERS = 8  # the fewest that addresses and statistics need


class WarpSpecialized(Pipeline):
    """Each consumer runs QK, softmax and PV strictly in turn. Only different consumers overlap."""

    def __init__(self, plan: Plan, launch: GpuLaunch, layout: Layout) -> None:
        names = [f"WG{i}" for i in range(plan.consumers)]
        super().__init__(plan, launch, layout, names, names)
        dtype, shape = plan.problem.dtype, (plan.rows, plan.tile_kv)
        spare = _THREAD_REGISTERS[plan.consumers] - _OTHER_REGISTERS - (plan.tile_kv + plan.value_dim) // 2
        if spare < 0:
            problem = f"leaves {plan.consumers} consumers {-spare} registers per thread short; lower it or tile_q"
            raise ConfigError(problem, key=("schedule", "tile_kv"), value=plan.tile_kv)
        p_space = "REG" if plan.tile_kv * ITEM_BYTES[dtype] // 8 <= spare else "SMEM"
        self.scores = [Scores(self.shared, f"wg{i}", i, plan.tile_kv) for i in range(plan.consumers)]
        self._p = [launch.buffer(p_space, f"wg{i}_p", shape, dtype) for i in range(plan.consumers)]
        self.outputs = [Outputs(self.shared, f"wg{i}", i, i, each.stats) for i, each in enumerate(self.scores)]
        # The ping-pong lock, which passes from each consumer to the next.
        self.turns = [Mbarrier(f"turn {i}", [names[i - 1]], [name], open=i == 0) for i, name in enumerate(names)]
        self.prepare_reduction()

    def launch_ctas(self) -> None:
        self.start(per_sm=1, warpgroups=self.plan.consumers)

    def p(self, i: int, tokens: int, keys: int) -> Tile:
        return self._p[i][: self.plan.own_rows(tokens, i), :keys]

    def multiply(self, wg: Warpgroup) -> Callable[..., None]:
        return wg.start_wgmma if self.overlaps else wg.wgmma

    def qk(self, core: Cta, i: int, tokens: int, slot: int, keys: int) -> None:
        plan, scores = self.plan, self.scores[i].scores(tokens, keys)
        with core.labelled("QK"):
            q, shape = self.q(i, scores.shape[0]), (plan.rows, plan.tile_kv, plan.dim)
            self.multiply(core.warpgroups[i])(scores, q, self.k.tile(slot, keys), shape, transpose=True)

    def pv(self, core: Cta, i: int, tokens: int, slot: int, keys: int, accumulate: bool) -> None:
        plan, wg, (o, _) = self.plan, core.warpgroups[i], self.outputs[i].tiles(tokens)
        with core.labelled("PV"):
            wg.wait(self.v.full[slot])
            shape = (plan.rows, plan.value_dim, plan.tile_kv)
            self.multiply(wg)(o, self.p(i, tokens, keys), self.v.tile(slot, keys), shape, accumulate=accumulate)

    def prepare_pv(self, core: Cta, i: int, tokens: int, keys: int, first: bool) -> None:
        wg = core.warpgroups[i]
        wg.convert(self.p(i, tokens, keys), self.scores[i].scores(tokens, keys), self.shared.p_gain)
        if not first:
            wg.rescale(*self.outputs[i].tiles(tokens))

    @stage("softmax", numbered_by="number")
    def step(self, core: Cta, step: Step, row: Index, column: Index, number: Index) -> None:
        tokens, slot, keys, first = step.tokens, step.slot, step.keys, step.first
        locked = self.plan.problem.dtype == "fp8" and self.plan.dim > 64
        for i, wg in enumerate(core.warpgroups):
            if first:
                wg.wait(self.q_full[i])
            wg.wait(self.k.full[slot])
            self.qk(core, i, tokens, slot, keys)
            if step.last:
                wg.arrive(self.q_empty[i])
            if locked:
                wg.wait(self.turns[i])
            self.scores[i].softmax(wg, step, row, column)
            if locked:
                wg.arrive(self.turns[(i + 1) % len(self.turns)])
            self.prepare_pv(core, i, tokens, keys, first)
            self.pv(core, i, tokens, slot, keys, accumulate=not first)
            wg.arrive(self.k.empty[slot])
            wg.arrive(self.v.empty[slot])


class Fa3(WarpSpecialized):
    """A tile's softmax overlaps the previous tile's PV, and consumers take turns to start their matmuls."""

    overlaps = True

    @stage("softmax", numbered_by="number")
    def step(self, core: Cta, step: Step, row: Index, column: Index, number: Index) -> None:
        tokens, slot, keys, first = step.tokens, step.slot, step.keys, step.first
        before, ping_pong = (slot - 1) % STAGES, self.plan.dim <= 128 and not first
        for i, wg in enumerate(core.warpgroups):
            if first:
                wg.wait(self.q_full[i])
            wg.wait(self.k.full[slot])
            if ping_pong:
                wg.wait(self.turns[i])
            self.qk(core, i, tokens, slot, keys)
            if not first:
                self.pv(core, i, tokens, before, step.keys_before, accumulate=not step.second)
            wg.wait_wgmma()
            if ping_pong:
                wg.arrive(self.turns[(i + 1) % len(self.turns)])
            wg.arrive(self.k.empty[slot])
            if step.last:
                wg.arrive(self.q_empty[i])
            self.scores[i].softmax(wg, step, row, column)
            if not first:
                wg.wait_wgmma()
                wg.arrive(self.v.empty[before])
            self.prepare_pv(core, i, tokens, keys, first)
            if step.last:
                self.pv(core, i, tokens, slot, keys, accumulate=not first)
                wg.wait_wgmma()
                wg.arrive(self.v.empty[slot])
