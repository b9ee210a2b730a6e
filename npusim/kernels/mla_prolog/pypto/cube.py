"""The matrix products. A task loops over all of K for a few neighbouring output tiles, which share A."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from npusim.lang import CubeCore, Flag, Index, Launch, Ring, Tile, round_up, stage

from ...graph import BufferScope, Task, bundle_cube, call, tiles_sharing_a_load
from ...idioms import mmad
from ..problem import TILE_ROWS
from .tokens import Rows, Run, Runs, height, load_tokens, tile_ranges

TILE_K = 256

# The double buffers, with one id for each slot. Their rings use the same ids for the "full" flags.
L1_A_FREE, L1_B_FREE = Flag("MTE1_MTE2", 0, 1), Flag("MTE1_MTE2", 2, 3)
L0A_FREE, L0B_FREE = Flag("M_MTE1", 0, 1), Flag("M_MTE1", 2, 3)
L0C_FREE, L0C_FULL = Flag("FIX_M", 0, 1, 2, 3), Flag("M_FIX", 0, 1, 2, 3)  # one id for each output tile


class Step(NamedTuple):
    """One iteration of a task's loop over K."""

    depth: int
    width: int  # of all the output tiles together
    parity: int
    first: bool
    last: bool


class Position(NamedTuple):
    """Where a task's operands and output tiles start in GM."""

    a_row: Index
    out_row: Index
    matrix: Index  # of A and the weight
    out_matrix: Index
    strip: Index  # the first column, in units of 32 bytes


def _ring(tiles: Tile, free: Flag) -> Ring:
    consumer, producer = free.pair.split("_")
    return Ring(tiles, producer, consumer, first_id=free.ids[0])


def _with_free_buffers(core: CubeCore, run: Callable[[CubeCore], None]) -> None:
    _free_flags(core, True)
    run(core)
    _free_flags(core, False)


@stage("free buffers")
def _free_flags(core: CubeCore, entering: bool) -> None:
    """Does what `Core.flags_free` does, but is recorded once and not for each task."""
    (core.set if entering else core.wait)(L1_A_FREE, L1_B_FREE, L0A_FREE, L0B_FREE, L0C_FREE)


class Matmul:
    """out[i] = a[i] times weight[i], for a [matrices, rows, K] and out [matrices, rows, N].

    With `split_k` there is one matrix, and out[i] is the product over the i-th slice of K.
    """

    def __init__(
        self, launch: Launch, label: str, a: Tile, weight: Tile, out: Tile, *, tile_n: int, nz: bool, split_k: bool
    ) -> None:
        self.label, self.a, self.out, self.tile_n = label, a, out, tile_n
        self.nz, self.split_k = nz, split_k
        self.a_is_input = a.region.read_only  # an input's rows are in token order, and the workspace's in pass order
        self.lanes = 32 // a.item_bytes  # columns in a strip of an NZ weight
        matrices, _, depth = a.shape
        self.weight = weight.reshape(matrices, *weight.shape[-3 if nz else -2 :])
        scope, dtype, tile_k = BufferScope(launch, label), a.dtype, min(TILE_K, depth)
        # An int8 tile fills all of L0B, so the next one cannot be moved in while the cube works.
        self.l0b_slots = 2 if 2 * tile_k * tile_n * a.item_bytes <= launch.chip.buffer_bytes["L0B"] else 1
        self.l1_a = _ring(scope.buffer("L1", "A", (2, TILE_ROWS, tile_k), dtype), L1_A_FREE)
        self.l1_b = _ring(scope.buffer("L1", "B", (2, tile_k, tile_n), dtype), L1_B_FREE)
        self.l0a = _ring(scope.buffer("L0A", "A", (2, TILE_ROWS, tile_k), dtype), L0A_FREE)
        self.l0b = _ring(scope.buffer("L0B", "B", (self.l0b_slots, tile_n, tile_k), dtype), L0B_FREE)
        self.l0c = scope.buffer("L0C", "C", (4, TILE_ROWS, tile_n), "int32" if dtype == "int8" else "fp32")

    def tasks(self, rows: Rows) -> Iterator[Task]:
        matrices, _, depth = self.a.shape
        slices = tile_ranges(depth, TILE_K if self.split_k else depth)
        tile_m = round_up(min(TILE_ROWS, rows.size), 16)
        tile_load_bytes = (tile_m + self.tile_n) * len(slices[0]) * self.a.item_bytes
        together = tiles_sharing_a_load(tile_load_bytes)
        # The K slices of one output tile are adjacent in this order, so that each sum waits for few tasks.
        columns = tile_ranges(self.out.shape[2], together * self.tile_n)
        work = product(range(matrices), columns, slices, rows.tiles(TILE_ROWS))
        family = [self.task(*each) for each in work]
        for task in bundle_cube(family, together * tile_load_bytes):
            yield task._replace(run=call(_with_free_buffers, task.run))

    def task(self, matrix: int, columns: range, k: range, rows: Rows) -> Task:
        runs, a_row = (rows.runs(), rows.tokens[0]) if self.a_is_input else ((Run(0, rows.size),), rows.first)
        out_matrix = k.start // TILE_K if self.split_k else matrix
        at = Position(a_row, rows.first, matrix, out_matrix, columns.start // self.lanes)

        def run(core: CubeCore) -> None:
            steps = tile_ranges(len(k), TILE_K)
            for i, each in enumerate(steps):
                step = Step(len(each), len(columns), parity=i % 2, first=i == 0, last=each is steps[-1])
                self.multiply(core, runs, step, at, k.start + each.start)

        reads = () if self.a_is_input else (self.a[matrix, rows.span, k.start : k.stop],)
        return Task(self.label, "cube", run, reads, (self.out[out_matrix, rows.span, columns.start : columns.stop],))

    @stage()
    def multiply(self, core: CubeCore, runs: Runs, step: Step, at: Position, k_first: Index) -> None:
        """One tile of A stays in L0A and is multiplied by each weight tile, each into its own part of L0C."""
        m, k, tiles = height(runs), slice(k_first, k_first + step.depth), tile_ranges(step.width, self.tile_n)
        with core.labelled(self.label):
            self.fetch_a(core, step.parity, runs, self.a[at.matrix, :, k], at.a_row)
            with self.l0a.draining(core, step.parity) as l0a:
                for j, columns in enumerate(tiles):
                    turn, n, first = step.parity * len(tiles) + j, len(columns), at.strip + columns.start // self.lanes
                    self.fetch_b(core, turn, self.weight[at.matrix], k, first, n)
                    c, column = self.l0c[j].view(m, n), first * self.lanes
                    if step.first:
                        core.wait(L0C_FREE[j])
                    with self.l0b.draining(core, turn % self.l0b_slots) as l0b:
                        mmad(core, c, l0a.view(m, step.depth), l0b.view(n, step.depth), accumulate=not step.first)
                    if step.last:
                        core.sync(L0C_FULL[j])
                        core.fixpipe(self.out[at.out_matrix, at.out_row : at.out_row + m, column : column + n], c)
                        core.set(L0C_FREE[j])

    def fetch_a(self, core: CubeCore, slot: int, runs: Runs, a: Tile, row: Index) -> None:
        shape = height(runs), a.shape[1]
        with self.l1_a.filling(core, slot) as l1:
            load_tokens(core, runs, l1.view(*shape), a, row)
        with self.l1_a.draining(core, slot) as l1, self.l0a.filling(core, slot) as l0a:
            core.copy(l0a.view(*shape), l1.view(*shape))

    def fetch_b(self, core: CubeCore, turn: int, weight: Tile, k: slice, strip: Index, n: int) -> None:
        column = strip * self.lanes
        source = weight[strip : strip + n // self.lanes, k] if self.nz else weight[k, column : column + n]
        depth = source.size // n
        with self.l1_b.filling(core, turn % 2) as l1:
            (core.copy_nz if self.nz else core.copy)(l1.view(depth, n), source)
        with self.l1_b.draining(core, turn % 2) as l1, self.l0b.filling(core, turn % self.l0b_slots) as l0b:
            core.copy(l0b.view(n, depth), l1.view(depth, n), transpose=True)
