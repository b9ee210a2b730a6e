"""The cube core's program. Each tile of C is accumulated over all of K in L0C, and then written out by the fixpipe."""

from itertools import chain, pairwise
from typing import NamedTuple

from npusim.lang import CubeCore, Flag, Index, Launch, Program, Tile, ceil_div, stage

from ..idioms import mmad
from .dequantize import SLOTS, SUMS_READ, SUMS_STORED
from .operand import Operand, Position
from .problem import Problem
from .tiling import Span, Tiling

Shape = tuple[int, int, int]  # M, N and K of a span
Positions = tuple[Position, Position]  # of a span's A and B

# These are indexed by the side (0 for A, 1 for B), and then by the slot of L1 or the half of L0.
L1_FREE = Flag("MTE1_MTE2", 0, 1), Flag("MTE1_MTE2", 2, 3)
L1_FULL = Flag("MTE2_MTE1", 0, 1), Flag("MTE2_MTE1", 2, 3)
L0_FREE = Flag("M_MTE1", 0, 1), Flag("M_MTE1", 2, 3)
# These guard both operands. The first two are for a schedule with a single L1 stage.
SINGLE_L1_FREE, SINGLE_L1_FULL = Flag("MTE1_MTE2", 4), Flag("MTE2_MTE1", 4)
L0_FULL = Flag("MTE1_M", 0)
L0C_FREE, L0C_FULL = Flag("FIX_M", 0), Flag("M_FIX", 0)  # the unit flag replaces these, if it is on


class SpanPlan(NamedTuple):
    """Everything that a span's instructions depend on, except its addresses."""

    shape: Shape
    starts_tile: bool
    ends_tile: bool
    fetched: bool  # whether the previous span has already requested this span's first loads
    following: Shape | None  # the next span, if this span requests its first loads
    slots: tuple[int, int]  # the L1 slots of the first loads of A and B
    half: int  # the half of L0 for the first mmad


class Cube:
    def __init__(self, problem: Problem, tiling: Tiling, launch: Launch, workspace: Tile | None) -> None:
        """With a `workspace`, the sums go there, and the vector cores make C of them."""
        self.workspace = workspace
        self.tiling, self.schedule, self.c = tiling, problem.schedule, launch.tensors["c"]
        self.l0_k = self.schedule.l0_k or 1
        self.operands = Operand(problem, launch, "a"), Operand(problem, launch, "b")
        accumulator = "int32" if problem.dtype == "int8" else "fp32"
        self.l0c = launch.buffer("L0C", "C", (self.schedule.tile_m, self.schedule.tile_n), accumulator)

    def program(self, core: CubeCore) -> Program:
        (a, b), schedule = self.operands, self.schedule
        slot_a = slot_b = half = tiles = 0
        double = schedule.l1_stages == 2
        next_at: Positions | None = None  # known if the previous span has requested this span's first loads
        with core.flags_free(*L1_FREE, *L0_FREE, L0C_FREE):
            for span, after in pairwise(chain(self.tiling.spans_of_core(core.index), [None])):
                assert span
                if not double or (span.ends_tile and not schedule.preload_next_tile):
                    after = None
                shape, following, fetched = span.shape, after and after.shape, next_at is not None
                plan = SpanPlan(shape, span.starts_tile, span.ends_tile, fetched, following, (slot_a, slot_b), half)
                at, next_at = next_at or self.positions(span), after and self.positions(after)
                self.multiply(core, plan, *at, *(next_at or at))
                half = (half + ceil_div(shape[2], self.l0_k)) % 2
                if double:
                    slot_a = (slot_a + ceil_div(shape[2], a.l1_k)) % 2
                    slot_b = (slot_b + ceil_div(shape[2], b.l1_k)) % 2
                if span.ends_tile:
                    if self.workspace is None:
                        self.write_out(core, *shape[:2], span.head, span.m.first, span.n.first)
                    else:
                        self.hand_over(core, *shape[:2], tiles % SLOTS, tiles >= SLOTS, core.index)
                    tiles += 1
                yield
        for slot in range(0 if self.workspace is None else min(tiles, SLOTS)):
            core.cross_wait(SUMS_READ[slot])

    def positions(self, span: Span) -> Positions:
        a, b = self.operands
        return a.position(span.head, span.m.first, span.k.first), b.position(span.head, span.n.first, span.k.first)

    @stage()
    def multiply(
        self, core: CubeCore, plan: SpanPlan, at_a: Position, at_b: Position, next_a: Position, next_b: Position
    ) -> None:
        """Multiplies one span. The positions are those of its A and B in GM, and those of the following span."""
        m, n, span_k = plan.shape
        if plan.starts_tile and not self.schedule.unit_flag:
            core.wait(L0C_FREE)
        for i, k in enumerate(range(0, span_k, self.l0_k)):
            if self.schedule.l1_stages == 2:
                self.fetch_ahead(core, plan, k, (at_a, at_b), (next_a, next_b))
            else:
                self.fetch_now(core, plan, k, (at_a, at_b))
            half = (plan.half + i) % 2
            a, b = (self.slab_to_l0(core, plan, side, k, half) for side in (0, 1))
            core.sync(L0_FULL)
            last = plan.ends_tile and k + self.l0_k >= span_k
            unit_flag = (3 if last else 2) if self.schedule.unit_flag else 0
            scales = [
                each.scales_of(tile, half) for each, tile in zip(self.operands, (a, b), strict=True) if each.gm_scales
            ]
            mmad(
                core, self.l0c.view(m, n), a, b, *scales, accumulate=k > 0 or not plan.starts_tile, unit_flag=unit_flag
            )
            core.set(L0_FREE[1][half], L0_FREE[0][half])

    def fetch_now(self, core: CubeCore, plan: SpanPlan, k: int, at: Positions) -> None:
        """With one L1 stage, loads into L1 alternate with moves to L0."""
        if due := [side for side in (0, 1) if k % self.operands[side].l1_k == 0]:
            core.sync(SINGLE_L1_FREE)
            for side in due:
                self.operands[side].to_l1(core, 0, plan.shape[side], plan.shape[2] - k, k, at[side])
            core.sync(SINGLE_L1_FULL)

    def fetch_ahead(self, core: CubeCore, plan: SpanPlan, k: int, at: Positions, next_at: Positions) -> None:
        """With two L1 stages, the next load is requested when work on one begins. The one needed sooner goes first."""
        if k == 0 and not plan.fetched:
            for side in (0, 1):
                self.fill(core, side, plan.slots[side], plan.shape, 0, at)
        for side in sorted((0, 1), key=lambda side: self.operands[side].l1_k):
            l1_k = self.operands[side].l1_k
            if k % l1_k == 0:
                slot = (plan.slots[side] + k // l1_k + 1) % 2
                if k + l1_k < plan.shape[2]:
                    self.fill(core, side, slot, plan.shape, k + l1_k, at)
                elif plan.following:
                    self.fill(core, side, slot, plan.following, 0, next_at)

    def fill(self, core: CubeCore, side: int, slot: int, shape: Shape, k: int, at: Positions) -> None:
        core.wait(L1_FREE[side][slot])
        self.operands[side].to_l1(core, slot, shape[side], shape[2] - k, k, at[side])
        core.set(L1_FULL[side][slot])

    def slab_to_l0(self, core: CubeCore, plan: SpanPlan, side: int, k: int, half: int) -> Tile:
        """Moves `l0_k` of K to L0. The first slab of an L1 load waits for that load, and the last frees its slot."""
        operand, double, k_left = self.operands[side], self.schedule.l1_stages == 2, plan.shape[2] - k
        load, within = divmod(k, operand.l1_k)
        slot = (plan.slots[side] + load) % self.schedule.l1_stages
        core.wait(L0_FREE[side][half])
        if double and within == 0:
            core.wait(L1_FULL[side][slot])
        tile = operand.to_l0(core, half, slot, plan.shape[side], within, min(self.l0_k, k_left))
        if double and self.l0_k >= min(k_left, operand.l1_k - within):
            core.set(L1_FREE[side][slot])
        return tile

    @stage("write out")
    def write_out(self, core: CubeCore, m: int, n: int, head: Index, row: Index, column: Index) -> None:
        c = self.c[:, head] if len(self.c.shape) == 3 else self.c
        self.store(core, c[row : row + m, column : column + n])

    @stage("write out")
    def hand_over(self, core: CubeCore, m: int, n: int, slot: int, was_used: bool, group: Index) -> None:
        assert self.workspace is not None
        if was_used:
            core.cross_wait(SUMS_READ[slot])
        self.store(core, self.workspace[group, slot, :m, :n])
        core.cross_set(SUMS_STORED[slot], "FIX")

    def store(self, core: CubeCore, out: Tile) -> None:
        sums = self.l0c.view(*out.shape)
        if self.schedule.unit_flag:
            core.fixpipe(out, sums, unit_flag=3)
        else:
            core.sync(L0C_FULL)
            core.fixpipe(out, sums)
            core.set(L0C_FREE)
