"""fmha_v2's short-sequence kernel: a CTA holds all of one head's K and V, and loops over its blocks of 64 rows."""

from itertools import groupby

from npusim.lang import Index, Program, TaskQueue, Tile, stage
from npusim.lang.gpu import Agents, Cta, GpuLaunch, Mbarrier

from ..layouts import POOLS, Layout
from .feed import Cache
from .plan import Item, Plan, Step
from .rows import MAX, SUM, Outputs, Scores, Shared
from .traits import kernel_traits

_THREAD_REGISTERS = {64: 74, 128: 128, 256: 255, 384: 241, 512: 255}  # as ptxas allots them
_ALL_LDGSTS = 0x7


class Short:
    """With two warpgroups, each owns half of the keys. They exchange maxima, sums and outputs."""

    def __init__(self, plan: Plan, launch: GpuLaunch, layout: Layout) -> None:
        self.plan, self.launch, self.layout, self.shared = plan, launch, layout, Shared(plan, launch)
        rows, keys, dim, dtype = plan.rows, plan.tile_kv, plan.dim, plan.problem.dtype
        # Upstream builds TMA kernels only for these cases.
        self.tma = dtype == "fp16" and dim == 64 and keys <= 256 and not plan.problem.softcap
        self.fp8 = dtype == "fp8"
        self.halves = 1 if keys <= (384 if self.fp8 else 256) else 2
        self.width, names = keys // self.halves, [f"WG{i}" for i in range(self.halves)]
        flags = 0 if self.tma else _ALL_LDGSTS
        self.traits = kernel_traits(seq_len=keys, head_dim=dim, dtype=dtype, warps_n=self.halves, flags=flags)
        self.q = launch.buffer("SMEM", "q", (self.traits.q_buffers, rows, dim), dtype)
        self.caches = [Cache(plan, layout, pool) for pool in POOLS]
        self.kv = [launch.buffer("SMEM", pool, (keys, dim), dtype) for pool in POOLS]
        if self.halves > 1:
            self.exchanged_o = launch.buffer("SMEM", "o", (self.halves, rows, dim), "fp32" if self.fp8 else dtype)
            self.exchanged = launch.buffer("SMEM", "softmax", (self.halves, rows), "fp32")
        budget = self.traits.shared_memory
        launch.buffer("SMEM", "barriers_and_alignment", (budget.barrier_bytes + budget.alignment_bytes,), "int8")
        self.scores = [Scores(self.shared, f"wg{i}", 0, self.width) for i in range(self.halves)]
        self.p = [launch.buffer("REG", f"wg{i}_p", (rows, self.width), dtype) for i in range(self.halves)]
        self.outputs = [Outputs(self.shared, f"wg{i}", 0, i, each.stats) for i, each in enumerate(self.scores)]
        self.kv_full, self.cta_barrier = Mbarrier("K and V full", ["COPY"], names), Mbarrier("of the CTA", names, names)
        self.q_full = [Mbarrier(f"Q full {slot}", ["COPY"], names) for slot in range(2)]
        self.q_empty = [Mbarrier(f"Q empty {slot}", names, ["COPY"], open=True) for slot in range(2)]
        # A batch of 1 has too few heads to fill the chip, so each of its blocks gets a CTA.
        alone = len(plan.problem.q_lens) == 1
        self.ctas = self.shared.items if alone else len(plan.problem.q_lens) * plan.problem.heads
        shares = groupby(plan.items(), lambda item: (item.token if alone else item.sequence, item.head))
        self._queue = TaskQueue(list(blocks) for _, blocks in shares)

    def launch_ctas(self) -> None:
        per_sm = self.launch.occupancy(self.traits.threads, _THREAD_REGISTERS[self.plan.tile_kv])
        self.launch.start_ctas(self._program, self.ctas, per_sm, Agents(self.halves))

    def _program(self, core: Cta) -> Program:
        while blocks := (yield from self._queue.next(core)):
            core.begin()
            if blocks[0].tiles:
                self._head(core, blocks)
            else:
                for item in blocks:
                    self.outputs[0].epilogue(core, item.tokens, True, item.token, item.head)
            core.barrier("ALL")

    def _head(self, core: Cta, blocks: list[Item]) -> None:
        for i, cache in enumerate(self.caches):
            row, pages = cache.place(cache.pages(blocks[0]), blocks[0].tiles[0])
            self._load_kv(core, i, blocks[0].tiles[0].keys, row, blocks[0].kv_head, *pages)
        for number, item in enumerate(blocks):
            [tile] = item.tiles
            self._load_q(core, number % 2, item.tokens, item.token, item.head)
            step = Step(item.tokens, number % 2, tile.keys, tile.edge, first=not number)
            self._block(core, step, item.token, item.head, tile.column, number)

    @stage("load")
    def _load_kv(self, core: Cta, i: int, keys: int, row: int, head: Index, *pages: Index) -> None:
        self.caches[i].fetch(core, self.kv[i][:keys], row, head, pages, self.tma)
        if i:
            core.copies.arrive(self.kv_full)

    @stage("load")
    def _load_q(self, core: Cta, slot: int, tokens: int, token: Index, head: Index) -> None:
        core.copies.wait(self.q_empty[slot])
        core.copies.copy(self.q[slot, :tokens], self.layout.q[token : token + tokens, head], tma=self.tma)
        core.copies.arrive(self.q_full[slot])

    @stage("softmax", numbered_by="number")
    def _block(self, core: Cta, step: Step, token: Index, head: Index, column: Index, number: Index) -> None:
        plan, (k, v), tokens, slot, keys, first = self.plan, self.kv, step.tokens, step.slot, step.keys, step.first
        own = [range(i * self.width, min(keys, (i + 1) * self.width)) for i in range(self.halves)]
        busy = [(i, core.warpgroups[i], self.scores[i].scores(tokens, len(span))) for i, span in enumerate(own) if span]
        stats = [each.stats[:tokens] for each in self.scores]
        with core.labelled("QK"):
            for i, wg in enumerate(core.warpgroups):
                if first:
                    wg.wait(self.kv_full)
                if first and self.fp8 and own[i]:
                    wg.transpose(v[own[i].start : own[i].stop], v[own[i].start : own[i].stop])
                wg.wait(self.q_full[slot])
                if not own[i]:
                    self.outputs[i].clear(wg, tokens)
            for i, wg, scores in busy:
                shape = (plan.rows, self.width, plan.dim)
                wg.wgmma(scores, self.q[slot, :tokens], k[own[i].start : own[i].stop], shape, transpose=True)
            for wg in core.warpgroups:
                wg.arrive(self.q_empty[slot])
        for i, wg, scores in busy:
            self.scores[i].cap_and_mask(wg, step._replace(keys=len(own[i])), token, column, own[i].start)
            wg.row_max(stats[i], scores, self.scores[i].gain, True)
        self._exchange(core, [each[:, MAX] for each in stats], largest=True)
        for i, wg, scores in busy:
            wg.exp(scores, stats[i], self.scores[i].gain)
            wg.row_sum(stats[i], scores)
        self._exchange(core, [each[:, SUM] for each in stats], largest=False)
        for i, wg, scores in busy:
            p, (o, _) = self.p[i][:tokens, : len(own[i])], self.outputs[i].tiles(tokens)
            self.outputs[i].finish(wg, tokens, head, 1)
            wg.rescale(scores, stats[i])
            wg.convert(p, scores, self.shared.p_gain)
            with core.labelled("PV"):
                wg.wgmma(o, p, v[own[i].start : own[i].stop], (plan.rows, plan.dim, self.width))
        with core.labelled("epilogue"):
            partial = [each.tiles(tokens)[0] for each in self.outputs]
            self._exchange(core, partial, largest=False)
            if (gain := plan.problem.out_gain / self.shared.p_gain) != 1:
                core.warpgroups[0].convert(partial[0], partial[0], gain)
            self.outputs[0].store(core.warpgroups[0], tokens, token, head)

    def _exchange(self, core: Cta, tiles: list[Tile], largest: bool) -> None:
        """Each warpgroup's tile becomes the maximum or the sum of both."""
        if self.halves == 1:
            return
        shared = (self.exchanged if len(tiles[0].shape) == 1 else self.exchanged_o)[:, : tiles[0].shape[0]]
        for i, wg in enumerate(core.warpgroups):
            wg.convert(shared[i], tiles[i])
        self._sync(core)
        for i, wg in enumerate(core.warpgroups):
            wg.fold(tiles[i], shared, largest=largest)
        self._sync(core)

    def _sync(self, core: Cta) -> None:
        for wg in core.warpgroups:
            wg.arrive(self.cta_barrier)
        for wg in core.warpgroups:
            wg.wait(self.cta_barrier)
