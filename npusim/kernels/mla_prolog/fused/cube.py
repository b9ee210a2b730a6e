"""The cube core's four products. Each is split by columns, so every core loads the whole left operand."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from npusim.lang import CubeCore, Flag, Index, Launch, Program, Tile, ceil_div, round_up, stage

from ..problem import HEAD_DIM, KV_RANK, NOPE_DIM, by_token
from .split import BARRIER, HAND_OVER, TILE_COLUMNS, Pass, Split, Workspace, chunks

# The double buffers, with one id for each half. The flags that say "filled" have the same ids.
L1_A_FREE, L1_B_FREE = Flag("MTE1_MTE2", 4, 5), Flag("MTE1_MTE2", 6, 7)
L1_A_FILLED, L1_B_FILLED = Flag("MTE2_MTE1", 4, 5), Flag("MTE2_MTE1", 6, 7)
L0A_FREE, L0B_FREE = Flag("M_MTE1", 3, 4), Flag("M_MTE1", 5, 6)
L0A_FILLED, L0B_FILLED = Flag("MTE1_M", 3, 4), Flag("MTE1_M", 5, 6)
L0C_FREE, L0C_FILLED = Flag("FIX_M", 3, 4), Flag("M_FIX", 3, 4)

L1_ELEMENTS, L0_ELEMENTS = 65536, 16384  # 16-bit elements in half of a double buffer; in L0C they are 32-bit
SLAB_STEPS = 4  # a slab is the part of K that is in L1, and a step the part that is in L0
RESIDENT_ROW_BYTES = 64  # product 3 keeps all of A in L1 up to 32 tokens of 16 bits, or 64 of int8
INT8_MOVE_DEPTH = 32  # the part of K that one transposing move of int8 takes


@dataclass(frozen=True, eq=False)
class Product:
    """out = a times weight."""

    label: str
    a: Tile
    weight: Tile
    out: Tile
    step_depth: int


class Halves(NamedTuple):
    """The half of each double buffer that a stage uses first."""

    l1_a: int
    l1_b: int
    l0: int
    l0c: int


class Turns:
    """One core's next half of each double buffer. The halves alternate through the whole launch."""

    next = Halves(0, 0, 0, 0)

    def take(self, l1_a: int = 0, l1_b: int = 0, l0: int = 0, l0c: int = 0) -> Halves:
        """The arguments say how often a stage uses each buffer."""
        now = self.next
        self.next = Halves((now.l1_a + l1_a) % 2, (now.l1_b + l1_b) % 2, (now.l0 + l0) % 2, (now.l0c + l0c) % 2)
        return now


class Slab(NamedTuple):
    m: int
    n: int
    depth: int
    next_depth: int  # 0 for a tile's last slab
    first: bool
    resident_column: int | None  # where the slab starts in A, if all of A stays in L1


@lru_cache(maxsize=64)
def slabs(m: int, n: int, depth: int, step_depth: int, resident: bool) -> list[tuple[int, int, Slab]]:
    """The slabs of one output tile, each with its first K and its number of steps."""
    parts = chunks(range(depth), SLAB_STEPS * step_depth)
    return [
        (
            k.start,
            ceil_div(len(k), step_depth),
            Slab(m, n, len(k), len(after), not k.start, k.start if resident else None),
        )
        for k, after in pairwise([*parts, range(0)])
    ]


class Position(NamedTuple):
    a_row: Index
    out_row: Index
    strip: Index  # the tile's first column, in units of 32 bytes of the weight
    k: Index


class Cube:
    def __init__(self, split: Split, launch: Launch, workspace: Workspace) -> None:
        self.split, self.nz, tensors = split, split.problem.weight_layout == "nz", launch.tensors
        x, dtype = by_token(tensors["x"]), split.problem.dtype
        self.cq = Product("Matmul_cq", x, tensors["w_dq"], workspace.cq, 128)
        self.ckv = Product("Matmul_ckv", x, tensors["w_dkv_kr"], workspace.ckv, 128)
        depth = 128 if split.quantised else 64
        self.qp = Product("Matmul_qp", workspace.cq_normalised, tensors["w_uq_qr"], workspace.qp_product, depth)
        self.q_nope, self.w_uk, self.q = workspace.qp, tensors["w_uk"], by_token(tensors["q"])

        def halves(space: str, name: str, elements: int, dtype: str) -> list[Tile]:
            return [launch.buffer(space, f"{name}{half}", (16, elements // 16), dtype) for half in (0, 1)]

        self.l1_a, self.l1_b = (halves("L1", name, L1_ELEMENTS, dtype) for name in "AB")
        self.l0a, self.l0b = (halves(f"L0{name}", name, L0_ELEMENTS, dtype) for name in "AB")
        self.l0c = halves("L0C", "C", L0_ELEMENTS, "fp32")

    def program(self, core: CubeCore) -> Program:
        split, turns = self.split, Turns()
        with core.flags_free(L1_A_FREE, L1_B_FREE, L0A_FREE, L0B_FREE, L0C_FREE):
            for tokens in split.passes():
                self.multiply(core, turns, self.cq, split.cq_columns(core.index), tokens.size, tokens.first, 0)
                core.cross_set(HAND_OVER, "FIX")
                columns = split.ckv_columns(core.index)
                self.multiply(core, turns, self.ckv, columns, tokens.size, tokens.first, tokens.kv_row)
                core.cross_set(HAND_OVER, "FIX")
                core.cross_wait(HAND_OVER)  # Cq is normalised
                self.multiply(core, turns, self.qp, split.qp_columns(core.index), tokens.size, 0, 0)
                self.absorb(core, turns, tokens)
                yield

    def multiply(
        self, core: CubeCore, turns: Turns, product: Product, columns: range, m: int, a_row: int, out_row: int
    ) -> None:
        """Products 1 to 3: for each output tile, a loop over the slabs of K."""
        a, up = product.a, product is self.qp
        fits = round_up(m, 16) * a.shape[1] * a.item_bytes <= 2 * L1_ELEMENTS
        resident = bool(up and columns and fits and m * a.item_bytes <= RESIDENT_ROW_BYTES)
        if resident:
            self.load_resident(core, product, m, turns.next.l1_a)
        for tile in chunks(columns, TILE_COLUMNS):
            strip = tile.start * a.item_bytes // 32
            for k, steps, slab in slabs(m, len(tile), a.shape[1], product.step_depth, resident):
                halves = turns.take(l1_a=not resident, l1_b=1, l0=steps, l0c=not slab.next_depth)
                self.slab(core, product, slab, halves, Position(a_row, out_row, strip, k))
            if up and self.split.streamed:
                core.cross_set(HAND_OVER, "FIX")
        if resident:
            core.set(L1_A_FREE[turns.take(l1_a=1).l1_a])

    @stage("Matmul_qp")
    def load_resident(self, core: CubeCore, product: Product, m: int, half: int) -> None:
        self.load_a(core, half, product.a[:m])
        core.wait(L1_A_FILLED[half])

    @stage()
    def slab(self, core: CubeCore, product: Product, slab: Slab, halves: Halves, at: Position) -> None:
        """Starts to load the next slab, and multiplies this one. After the last, it stores the tile."""
        m, n, dtype, resident = slab.m, slab.n, product.a.dtype, slab.resident_column is not None
        c = self.l0c[halves.l0c].view(m, n, dtype="int32" if dtype == "int8" else "fp32")
        with core.labelled(product.label):
            if slab.first:
                core.wait(L0C_FREE[halves.l0c])
                self.load_slab(core, product, slab, halves.l1_a, halves.l1_b, at, slice(at.k, at.k + slab.depth))
            if slab.next_depth:
                following = slice(at.k + slab.depth, at.k + slab.depth + slab.next_depth)
                self.load_slab(core, product, slab, 1 - halves.l1_a, 1 - halves.l1_b, at, following)
            core.wait(L1_B_FILLED[halves.l1_b], *[] if resident else [L1_A_FILLED[halves.l1_a]])
            a = self.l1_a[halves.l1_a].view(m, product.a.shape[1] if resident else slab.depth, dtype=dtype)
            a, b = a[:, slab.resident_column or 0 :], self.l1_b[halves.l1_b].view(slab.depth, n, dtype=dtype)
            for i, k in enumerate(chunks(range(slab.depth), product.step_depth)):
                a_part, b_part = a[:, k.start : k.stop], b[k.start : k.stop]
                self.step(core, (halves.l0 + i) % 2, c, a_part, b_part, accumulate=bool(i) or not slab.first)
            core.set(L1_B_FREE[halves.l1_b], *[] if resident else [L1_A_FREE[halves.l1_a]])
            if not slab.next_depth:
                column = at.strip * (32 // product.a.item_bytes)
                core.sync(L0C_FILLED[halves.l0c])
                core.fixpipe(product.out[at.out_row : at.out_row + m, column : column + n], c)
                core.set(L0C_FREE[halves.l0c])

    def load_slab(
        self, core: CubeCore, product: Product, slab: Slab, a_half: int, b_half: int, at: Position, k: slice
    ) -> None:
        if slab.resident_column is None:
            self.load_a(core, a_half, product.a[at.a_row : at.a_row + slab.m, k])
        lanes, weight = 32 // product.weight.item_bytes, product.weight
        if self.nz:
            self.load_b(core, b_half, weight[at.strip : at.strip + slab.n // lanes, k])
        else:
            self.load_b(core, b_half, weight[k, at.strip * lanes : at.strip * lanes + slab.n])

    def absorb(self, core: CubeCore, turns: Turns, tokens: Pass) -> None:
        """Product 4. The weights of the first two heads load while the other cores finish product 3."""
        split, heads = self.split, self.split.heads(core.index)
        for i, head in enumerate(heads[:2]):
            self.load_w_uk(core, (turns.next.l1_b + i) % 2, head)
        if not split.streamed:
            core.cross_set(HAND_OVER, "FIX")
            core.cross_set(BARRIER, "FIX", mode=0)
            core.cross_wait(BARRIER)
            if split.quantised:
                core.cross_wait(HAND_OVER)  # all heads are dequantised
        for i, head in enumerate(heads):
            if split.streamed:
                core.cross_wait(HAND_OVER)  # this head is dequantised
            self.absorb_head(core, tokens.size, i >= 2, turns.take(l1_a=1, l1_b=1), tokens.first, head)

    @stage("Matmul_q")
    def load_w_uk(self, core: CubeCore, half: int, head: Index) -> None:
        self.load_b(core, half, self.w_uk[head])
        core.wait(L1_B_FILLED[half])

    @stage("Matmul_q", numbered_by="head")
    def absorb_head(
        self, core: CubeCore, m: int, loads_weight: bool, halves: Halves, token: Index, head: Index
    ) -> None:
        """A head has four output tiles of one step, so it leaves L0's halves as it found them."""
        self.load_a(core, halves.l1_a, self.q_nope[:m, head * HEAD_DIM : head * HEAD_DIM + NOPE_DIM])
        core.wait(L1_A_FILLED[halves.l1_a])
        if loads_weight:
            self.load_w_uk(core, halves.l1_b, head)
        a, b = self.l1_a[halves.l1_a].view(m, NOPE_DIM), self.l1_b[halves.l1_b].view(NOPE_DIM, KV_RANK)
        for i, first in enumerate(range(0, KV_RANK, TILE_COLUMNS)):
            half, columns = (halves.l0c + i) % 2, slice(first, first + TILE_COLUMNS)
            c = self.l0c[half].view(m, TILE_COLUMNS)
            core.wait(L0C_FREE[half])
            self.step(core, (halves.l0 + i) % 2, c, a, b[:, columns], unit_flag=3)
            core.fixpipe(self.q[token : token + m, head, columns], c, unit_flag=3)
            core.set(L0C_FREE[half])
        core.set(L1_B_FREE[halves.l1_b], L1_A_FREE[halves.l1_a])

    def load_a(self, core: CubeCore, half: int, source: Tile) -> None:
        core.wait(L1_A_FREE[half])
        core.copy(self.l1_a[half].view(*source.shape, dtype=source.dtype), source)
        core.set(L1_A_FILLED[half])

    def load_b(self, core: CubeCore, half: int, source: Tile) -> None:
        """The source is [K, columns], or in an NZ weight [strips, K, 32 bytes]."""
        depth, copy = source.shape[-2], core.copy if len(source.shape) == 2 else core.copy_nz
        core.wait(L1_B_FREE[half])
        copy(self.l1_b[half].view(depth, source.size // depth, dtype=source.dtype), source)
        core.set(L1_B_FILLED[half])

    def step(
        self, core: CubeCore, half: int, c: Tile, a: Tile, b: Tile, *, accumulate: bool = False, unit_flag: int = 0
    ) -> None:
        """c = a [m, k] times b [k, n], both from L1."""
        depth, n = b.shape
        l0a, l0b = self.l0a[half].view(*a.shape, dtype=a.dtype), self.l0b[half].view(n, depth, dtype=b.dtype)
        core.wait(L0A_FREE[half])
        core.copy(l0a, a)
        core.sync(L0A_FILLED[half])
        core.wait(L0B_FREE[half])
        for k in chunks(range(depth), INT8_MOVE_DEPTH if b.dtype == "int8" else depth):
            core.copy(l0b[:, k.start : k.stop], b[k.start : k.stop], transpose=True)
        core.sync(L0B_FILLED[half])
        core.mmad(c, l0a, l0b, accumulate=accumulate, unit_flag=unit_flag)
        core.barrier("M")
        core.set(L0A_FREE[half], L0B_FREE[half])
