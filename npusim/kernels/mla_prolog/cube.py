"""The matrix products. A task walks the whole of K for a few neighbouring output tiles, which share A.

Flag ids, for slot s of a double buffer and output tile j:

    MTE1_MTE2, MTE2_MTE1   L1 A: s    L1 B: 2 + s
    M_MTE1, MTE1_M         L0A: s     L0B: 2 + s
    FIX_M, M_FIX           L0C: j
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from npusim.lang import CubeCore, Index, Launch, Ring, Tile, round_up, stage

from ..graph import Room, Task, bundle_cube, call, tiles_sharing_a_load
from ..idioms import mmad
from .problem import TILE_ROWS
from .tokens import Rows, Run, Runs, cuts, height, transfers

TILE_K = 256


class Step(NamedTuple):
    """One K tile of a task's walk."""

    depth: int
    width: int  # of all the output tiles together
    parity: int
    first: bool
    last: bool


def _with_free_buffers(core: CubeCore, run: Callable[[CubeCore], None]) -> None:
    _free_flags(core, True)
    run(core)
    _free_flags(core, False)


@stage("free buffers")
def _free_flags(core: CubeCore, entering: bool) -> None:
    """As `Core.flags_free`, but recorded once rather than for each task."""
    for pair in ("MTE1_MTE2", "M_MTE1", "FIX_M"):
        (core.set_flag if entering else core.wait_flag)(pair, *range(4))


class Matmul:
    """out[i] = a[i] times weight[i], for a [matrices, rows, K] and out [matrices, rows, N].

    With `split_k` there is one matrix, and out[i] is the product over the i-th slice of K. With `by_token`, `a` is
    one of the kernel's inputs rather than workspace.
    """

    def __init__(
        self,
        launch: Launch,
        label: str,
        a: Tile,
        weight: Tile,
        out: Tile,
        *,
        tile_n: int,
        nz: bool,
        split_k: bool = False,
        by_token: bool = False,
    ) -> None:
        self.label, self.a, self.out, self.tile_n = label, a, out, tile_n
        self.nz, self.split_k, self.by_token = nz, split_k, by_token
        self.lanes = 32 // a.item_bytes  # columns in a strip of an NZ weight
        matrices, _, depth = a.shape
        self.weight = weight.reshape(matrices, *weight.shape[-3 if nz else -2 :])
        room, dtype, tile_k = Room(launch, label), a.dtype, min(TILE_K, depth)
        # An int8 tile fills L0B, and then the next one cannot be moved in while the cube works.
        self.l0b_slots = 2 if 2 * tile_k * tile_n * a.item_bytes <= launch.chip.buffer_bytes["L0B"] else 1
        self.l1_a = Ring(room.buffer("L1", "A", (2, TILE_ROWS, tile_k), dtype), "MTE2", "MTE1", first_id=0)
        self.l1_b = Ring(room.buffer("L1", "B", (2, tile_k, tile_n), dtype), "MTE2", "MTE1", first_id=2)
        self.l0a = Ring(room.buffer("L0A", "A", (2, TILE_ROWS, tile_k), dtype), "MTE1", "M", first_id=0)
        self.l0b = Ring(room.buffer("L0B", "B", (self.l0b_slots, tile_n, tile_k), dtype), "MTE1", "M", first_id=2)
        self.l0c = room.buffer("L0C", "C", (4, TILE_ROWS, tile_n), "int32" if dtype == "int8" else "fp32")

    def tasks(self, rows: Rows) -> Iterator[Task]:
        matrices, _, depth = self.a.shape
        slices = cuts(depth, TILE_K if self.split_k else depth)
        tile_m = round_up(min(TILE_ROWS, rows.size), 16)
        tile_load_bytes = (tile_m + self.tile_n) * len(slices[0]) * self.a.item_bytes
        together = tiles_sharing_a_load(tile_load_bytes)
        # Slices of one column come together, so that each sum waits for few tasks.
        work = product(range(matrices), cuts(self.out.shape[2], together * self.tile_n), slices, rows.tiles(TILE_ROWS))
        family = [self.task(*each) for each in work]
        for task in bundle_cube(family, together * tile_load_bytes):
            yield task._replace(run=call(_with_free_buffers, task.run))

    def task(self, matrix: int, columns: range, k: range, rows: Rows) -> Task:
        runs, a_row = (rows.runs(), rows.tokens[0]) if self.by_token else ((Run(0, rows.size),), rows.first)
        plane = k.start // TILE_K if self.split_k else matrix
        place = a_row, rows.first, matrix, plane, columns.start // self.lanes

        def run(core: CubeCore) -> None:
            steps = cuts(len(k), TILE_K)
            for i, each in enumerate(steps):
                step = Step(len(each), len(columns), parity=i % 2, first=i == 0, last=each is steps[-1])
                self.multiply(core, runs, step, *place, k.start + each.start)

        reads = () if self.by_token else (self.a[matrix, rows.span, k.start : k.stop],)
        return Task(self.label, "cube", run, reads, (self.out[plane, rows.span, columns.start : columns.stop],))

    @stage()
    def multiply(
        self,
        core: CubeCore,
        runs: Runs,
        step: Step,
        a_row: Index,
        out_row: Index,
        matrix: Index,
        plane: Index,
        strip: Index,
        k_first: Index,
    ) -> None:
        """One tile of A stays in L0A while the weight tiles pass by, each into its own part of L0C."""
        m, k, tiles = height(runs), slice(k_first, k_first + step.depth), cuts(step.width, self.tile_n)
        with core.labelled(self.label):
            self.fetch_a(core, step.parity, runs, self.a[matrix, :, k], a_row)
            with self.l0a.draining(core, step.parity) as l0a:
                for j, columns in enumerate(tiles):
                    turn, n, first = step.parity * len(tiles) + j, len(columns), strip + columns.start // self.lanes
                    self.fetch_b(core, turn, self.weight[matrix], k, first, n)
                    c, column = self.l0c[j].view(m, n), first * self.lanes
                    if step.first:
                        core.wait_flag("FIX_M", j)
                    with self.l0b.draining(core, turn % self.l0b_slots) as l0b:
                        mmad(core, c, l0a.view(m, step.depth), l0b.view(n, step.depth), accumulate=not step.first)
                    if step.last:
                        core.sync("M_FIX", j)
                        core.fixpipe(self.out[plane, out_row : out_row + m, column : column + n], c)
                        core.set_flag("FIX_M", j)

    def fetch_a(self, core: CubeCore, slot: int, runs: Runs, a: Tile, row: Index) -> None:
        shape = height(runs), a.shape[1]
        with self.l1_a.filling(core, slot) as l1:
            for local, source in transfers(runs, l1.view(*shape), a, row):
                core.copy(local, source)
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
