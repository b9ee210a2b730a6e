"""The cube core: each tile of C gathers all of K in L0C, and then leaves through the fixpipe.

Flag ids, for L1 slot p and L0 half x:

    MTE1_MTE2, MTE2_MTE1   L1 A: p    L1 B: 2 + p   (with one L1 stage, 4 guards both)
    M_MTE1                 L0A: x     L0B: 2 + x    (MTE1_M 0: both are filled)
    FIX_M, M_FIX           0, unless the unit flag takes their place
"""

from itertools import chain, pairwise
from typing import NamedTuple

from npusim.lang import CubeCore, Index, Launch, Program, Tile, ceil_div, stage

from ..idioms import mmad
from .operand import Operand
from .problem import Problem
from .tiling import Span, Tiling

Shape = tuple[int, int, int]  # M, N and K of a span


class Form(NamedTuple):
    """All that a span's instructions depend on, addresses apart."""

    shape: Shape
    opens: bool
    closes: bool
    fetched: bool  # its first loads were requested by the span before
    following: Shape | None  # the span whose first loads it requests
    slots: tuple[int, int]  # of A's and B's first loads
    half: int  # of L0, for its first mmad


class Cube:
    def __init__(self, problem: Problem, tiling: Tiling, launch: Launch) -> None:
        self.tiling, self.schedule, self.c = tiling, problem.schedule, launch.tensors["c"]
        self.l0_k = self.schedule.l0_k or 1
        self.operands = Operand(problem, launch, "a"), Operand(problem, launch, "b")
        accumulator = "int32" if problem.dtype == "int8" else "fp32"
        self.l0c = launch.buffer("L0C", "C", (self.schedule.tile_m, self.schedule.tile_n), accumulator)

    def program(self, core: CubeCore) -> Program:
        (a, b), schedule = self.operands, self.schedule
        slot_a = slot_b = half = 0
        fetched, double = False, schedule.l1_stages == 2
        with core.flags_free(MTE1_MTE2=range(4), M_MTE1=range(4), FIX_M=[0]):
            for span, after in pairwise(chain(self.tiling.spans_of_core(core.index), [None])):
                assert span
                if not double or (span.closes and not schedule.preload_next_tile):
                    after = None
                shape = _shape(span)
                form = Form(shape, span.opens, span.closes, fetched, after and _shape(after), (slot_a, slot_b), half)
                self.multiply(core, form, *self.positions(span), *self.positions(after or span))
                fetched, half = after is not None, (half + ceil_div(shape[2], self.l0_k)) % 2
                if double:
                    slot_a, slot_b = (
                        (slot_a + ceil_div(shape[2], a.l1_k)) % 2,
                        (slot_b + ceil_div(shape[2], b.l1_k)) % 2,
                    )
                if span.closes:
                    self.write_out(core, *shape[:2], span.m.first, span.n.first)
                yield

    def positions(self, span: Span) -> tuple[int, ...]:
        a, b = self.operands
        return a.position(span.m.first, span.k.first) + b.position(span.n.first, span.k.first)

    @stage()
    def multiply(self, core: CubeCore, form: Form, *at: Index) -> None:
        """`at` has the rows and columns in GM of this span's A and B, and then of the following span's."""
        m, n, span_k = form.shape
        if form.opens and not self.schedule.unit_flag:
            core.wait_flag("FIX_M", 0)
        for i, k in enumerate(range(0, span_k, self.l0_k)):
            (self.fetch_ahead if self.schedule.l1_stages == 2 else self.fetch_now)(core, form, k, at)
            half = (form.half + i) % 2
            a, b = (self.slab_to_l0(core, form, side, k, half) for side in (0, 1))
            core.sync("MTE1_M", 0)
            last = form.closes and k + self.l0_k >= span_k
            unit_flag = (3 if last else 2) if self.schedule.unit_flag else 0
            mmad(core, self.l0c.view(m, n), a, b, accumulate=k > 0 or not form.opens, unit_flag=unit_flag)
            core.set_flag("M_MTE1", 2 + half, half)

    def fetch_now(self, core: CubeCore, form: Form, k: int, at: tuple[Index, ...]) -> None:
        """One L1 stage: loads and moves to L0 take turns."""
        if due := [side for side in (0, 1) if k % self.operands[side].l1_k == 0]:
            core.sync("MTE1_MTE2", 4)
            for side in due:
                self.operands[side].to_l1(core, 0, form.shape[side], form.shape[2] - k, k, *at[2 * side : 2 * side + 2])
            core.sync("MTE2_MTE1", 4)

    def fetch_ahead(self, core: CubeCore, form: Form, k: int, at: tuple[Index, ...]) -> None:
        """Two L1 stages: as work on one load begins, the next is requested. The one needed sooner goes first."""
        if k == 0 and not form.fetched:
            for side in (0, 1):
                self.fill(core, side, form.slots[side], form.shape, 0, at)
        for side in sorted((0, 1), key=lambda side: self.operands[side].l1_k):
            l1_k = self.operands[side].l1_k
            if k % l1_k == 0:
                slot = (form.slots[side] + k // l1_k + 1) % 2
                if k + l1_k < form.shape[2]:
                    self.fill(core, side, slot, form.shape, k + l1_k, at)
                elif form.following:
                    self.fill(core, side, slot, form.following, 0, at[4:])

    def fill(self, core: CubeCore, side: int, slot: int, shape: Shape, k: int, at: tuple[Index, ...]) -> None:
        operand = self.operands[side]
        core.wait_flag("MTE1_MTE2", operand.flag_id + slot)
        operand.to_l1(core, slot, shape[side], shape[2] - k, k, *at[2 * side : 2 * side + 2])
        core.set_flag("MTE2_MTE1", operand.flag_id + slot)

    def slab_to_l0(self, core: CubeCore, form: Form, side: int, k: int, half: int) -> Tile:
        """The first slab of a load waits for it, and the last frees its L1 slot."""
        operand, double, k_left = self.operands[side], self.schedule.l1_stages == 2, form.shape[2] - k
        load, within = divmod(k, operand.l1_k)
        slot = (form.slots[side] + load) % self.schedule.l1_stages
        core.wait_flag("M_MTE1", operand.flag_id + half)
        if double and within == 0:
            core.wait_flag("MTE2_MTE1", operand.flag_id + slot)
        tile = operand.to_l0(core, half, slot, form.shape[side], within, min(self.l0_k, k_left))
        if double and self.l0_k >= min(k_left, operand.l1_k - within):
            core.set_flag("MTE1_MTE2", operand.flag_id + slot)
        return tile

    @stage("write out")
    def write_out(self, core: CubeCore, m: int, n: int, row: Index, column: Index) -> None:
        out, sums = self.c[row : row + m, column : column + n], self.l0c.view(m, n)
        if self.schedule.unit_flag:
            core.fixpipe(out, sums, unit_flag=3)
        else:
            core.sync("M_FIX", 0)
            core.fixpipe(out, sums)
            core.set_flag("FIX_M", 0)


def _shape(span: Span) -> Shape:
    return span.m.length, span.n.length, span.k.length
