"""What the warp-specialised styles share: a producer that runs ahead, and the end of a work item."""

from collections.abc import Sequence

from npusim.lang import Index, Program, TaskQueue, Tile, stage
from npusim.lang.gpu import Agents, Cta, GpuLaunch, Mbarrier

from ..layouts import Layout
from .feed import STAGES, Feed
from .plan import Plan, Step
from .reduction import ThroughCluster, ThroughGm
from .rows import Outputs, Shared


class Pipeline:
    """A subclass defines the consumers. A persistent CTA takes item after item, and any other CTA exits after one."""

    persistent = True
    # Whether a softmax overlaps the previous tile's PV. If so, K is loaded before Q, and one tile ahead of V.
    overlaps = False
    outputs: Sequence[Outputs]

    def __init__(
        self, plan: Plan, launch: GpuLaunch, layout: Layout, k_readers: Sequence[str], v_readers: Sequence[str]
    ) -> None:
        self.plan, self.launch, self.layout, self.shared = plan, launch, layout, Shared(plan, launch)
        shape, dtype = (plan.rows, plan.dim), plan.problem.dtype
        self._q = [launch.buffer("SMEM", f"q{i}", shape, dtype) for i in range(plan.consumers)]
        self.q_full = [Mbarrier(f"Q full {i}", ["COPY"], [reader]) for i, reader in enumerate(k_readers)]
        self.q_empty = [Mbarrier(f"Q empty {i}", [reader], ["COPY"], open=True) for i, reader in enumerate(k_readers)]
        self.k, self.v = Feed(plan, launch, layout, "k", k_readers), Feed(plan, launch, layout, "v", v_readers)
        self._queue = TaskQueue(zip(*[plan.items()] * plan.cluster, strict=True))  # a cluster takes its items together

    def step(self, core: Cta, step: Step, row: Index, column: Index, number: Index) -> None:
        """The consumers' work on one tile."""
        raise NotImplementedError

    def prepare_reduction(self) -> None:
        """Call it once all other buffers are allocated."""
        self._reduction = (ThroughCluster if self.plan.cluster > 1 else ThroughGm)(self.shared, self.outputs)

    def start(self, per_sm: int, warpgroups: int) -> None:
        agents = Agents(warpgroups, producer=bool(self.v.scratch), overlap=self.overlaps)
        self.launch.start_ctas(self._program, self.shared.items, per_sm, agents, self.plan.cluster)

    def q(self, consumer: int, rows: int) -> Tile:
        return self._q[consumer][:rows, : self.plan.problem.head_dim]

    def _program(self, core: Cta) -> Program:
        slot, running = 0, False
        while items := (yield from self._queue.next(core)):
            item = items[core.cluster_rank]
            if not running:
                core.begin()
            if item.tiles and not self.overlaps:
                self._load_q(core, item.tokens, item.token, item.head)
            k_pages, v_pages, keys_before = self.k.pages(item), self.v.pages(item), 0
            for number, tile in enumerate(item.tiles):
                self.k.load(core, item, k_pages, tile, slot)
                last = number == len(item.tiles) - 1
                if self.overlaps and number:
                    self.v.load(core, item, v_pages, item.tiles[number - 1], (slot - 1) % STAGES)
                elif self.overlaps:
                    self._load_q(core, item.tokens, item.token, item.head)
                if last or not self.overlaps:
                    self.v.load(core, item, v_pages, tile, slot)
                step = Step(item.tokens, slot, tile.keys, tile.edge, number == 0, number == 1, last, keys_before)
                self.step(core, step, item.token, tile.column, number)
                slot, keys_before = (slot + 1) % STAGES, tile.keys
            if item.parts == 1 or (yield from self._reduction.merged(core, item)):
                for outputs in self.outputs:
                    outputs.epilogue(core, item.tokens, item.parts == 1 and not item.tiles, item.token, item.head)
            if running := self.persistent and self.plan.cluster == 1:
                core.catch_up_with_copies()
            else:
                core.barrier("ALL")

    @stage("load")
    def _load_q(self, core: Cta, tokens: int, token: Index, head: Index) -> None:
        plan = self.plan
        for i in range(plan.consumers):
            core.copies.wait(self.q_empty[i])
            if own := plan.own_tokens(tokens, i):
                first = token + i * plan.consumer_tokens
                src = self.layout.q[first : first + own, head : head + plan.heads]
                core.copies.copy(self.q(i, own * plan.heads).reshape(*src.shape), src)
            core.copies.arrive(self.q_full[i])
