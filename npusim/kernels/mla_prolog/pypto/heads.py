"""The vector operations for each head: the transposes around its product with w_uk, and RoPE."""

from collections.abc import Callable

from npusim.lang import Flag, Index, Launch, Tile, VectorCore, stage

from ...graph import BufferScope, Task, bundle_vector, call
from ..problem import HEAD_DIM, KV_RANK, NOPE_DIM, ROPE_DIM, TILE_ROWS, by_token
from .projections import Scaled
from .rows import LOADED, RESULT_READY, STORED, RowBuffers, store
from .tokens import Rows, Runs, height, load_tokens, transfers

HALF = ROPE_DIM // 2

LOADED_FOR_STORE = Flag("MTE2_MTE3", 0)  # a transpose stores a tile without computing on it


def _columns(head: Index, first: int, count: int) -> slice:
    start = head * HEAD_DIM + first
    return slice(start, start + count)


class Rope:
    """Rotates tiles of [tokens, 64]. Separate tasks cast cos and sin to fp32 once, for all heads."""

    def __init__(self, launch: Launch, dtype: str) -> None:
        self.given = {name: by_token(launch.tensors[name]) for name in ("cos", "sin")}
        self.angles = {name: launch.workspace(f"{name}_fp32", tile.shape, "fp32") for name, tile in self.given.items()}
        self.ub = RowBuffers(launch, "RotaryPosEmb", TILE_ROWS, ROPE_DIM, dtype)
        self.terms = self.ub.scope.buffer("UB", "terms, cos and sin", (5, TILE_ROWS, ROPE_DIM), "fp32")

    def tasks(self, rows: Rows) -> list[Task]:
        def task(name: str, tile: Rows) -> Task:
            run = call(self.cast_angles, name, tile.runs(), tile.tokens[0], tile.first)
            return Task("RotaryPosEmb", "vector", run, writes=(self.angles[name][tile.span],))

        return bundle_vector([task(name, tile) for name in self.angles for tile in rows.tiles(TILE_ROWS)])

    def regions(self, rows: Rows) -> tuple[Tile, ...]:
        return tuple(tensor[rows.span] for tensor in self.angles.values())

    @stage("RotaryPosEmb")
    def cast_angles(self, core: VectorCore, name: str, runs: Runs, token: Index, row: Index) -> None:
        count = height(runs)
        load_tokens(core, runs, self.ub.rows_16bit, self.given[name], token)
        core.sync(LOADED)
        core.cast(self.terms[0, :count], self.ub.rows_16bit[:count])
        store(core, self.angles[name][row : row + count], self.terms[0, :count])

    def rotate(self, core: VectorCore, tile: Tile, row: Index) -> None:
        """Rotates a tile in place. The result stays de-interleaved: the even elements first, then the odd ones."""
        count = tile.shape[0]
        pairs, unrotated, rotated, cos, sin = (self.terms[i, :count] for i in range(5))
        core.copy(cos, self.angles["cos"][row : row + count])
        core.copy(sin, self.angles["sin"][row : row + count])
        core.sync(LOADED)
        with core.chained():
            core.cast(pairs, tile)
            core.gather(unrotated.reshape(count, 2, HALF), pairs.reshape(count, HALF, 2).permute(0, 2, 1))
            core.muls(rotated[:, :HALF], unrotated[:, HALF:], -1)
            core.adds(rotated[:, HALF:], unrotated[:, :HALF], 0)
            core.mul(unrotated, unrotated, cos)
            core.mul(rotated, rotated, sin)
            core.add(unrotated, unrotated, rotated)
            core.cast(tile, unrotated)


class Heads:
    """Makes the two outputs from q [rows, heads x 192]. In between, the cube computes `absorbed` = `nope` w_uk.

    If q is still an int32 product, each task dequantises its own part, in tiles of 64 columns.
    """

    def __init__(self, launch: Launch, q: Scaled, rope: Rope) -> None:
        self.q, self.rope = q, rope
        self.q_out, self.q_rope_out = by_token(launch.tensors["q"]), by_token(launch.tensors["q_rope"])
        (rows, self.heads, _), dtype = self.q_out.shape, self.q_out.dtype
        self.nope = launch.workspace("q_nope", (self.heads, rows, NOPE_DIM), dtype)
        self.absorbed = launch.workspace("q_absorbed", (self.heads, rows, KV_RANK), dtype)
        self.ub = BufferScope(launch, "transpose").buffer("UB", "rows", (TILE_ROWS, KV_RANK), dtype)

    def _family(self, rows: Rows, task: Callable[[int, Rows, Runs], Task]) -> list[Task]:
        tiles = [(tile, tile.runs()) for tile in rows.tiles(TILE_ROWS)]
        return bundle_vector([task(head, *tile) for head in range(self.heads) for tile in tiles])

    def prepare_tasks(self, rows: Rows) -> list[Task]:
        def task(head: int, tile: Rows, runs: Runs) -> Task:
            regions = self.q.regions(tile, _columns(head, 0, NOPE_DIM)), (self.nope[head, tile.span],)
            return Task("Prepare_qNope", "vector", call(self.prepare, tile.size, tile.first, head), *regions)

        return self._family(rows, task)

    def output_tasks(self, rows: Rows) -> list[Task]:
        def task(head: int, tile: Rows, runs: Runs) -> Task:
            run = call(self.output, runs, tile.tokens[0], tile.first, head)
            return Task("queryOut", "vector", run, (self.absorbed[head, tile.span],))

        return self._family(rows, task)

    def rope_tasks(self, rows: Rows) -> list[Task]:
        def task(head: int, tile: Rows, runs: Runs) -> Task:
            run = call(self.rotate, runs, tile.tokens[0], tile.first, head)
            reads = self.q.regions(tile, _columns(head, NOPE_DIM, ROPE_DIM)) + self.rope.regions(tile)
            return Task("RotaryPosEmb", "vector", run, reads)

        return self._family(rows, task)

    @stage("Prepare_qNope")
    def prepare(self, core: VectorCore, count: int, row: Index, head: Index) -> None:
        rows = slice(row, row + count)
        if self.q.token_scales:
            for first in range(0, NOPE_DIM, ROPE_DIM):
                part = self.q.load(core, self.rope.ub, rows, _columns(head, first, ROPE_DIM))
                store(core, self.nope[head, rows, first : first + ROPE_DIM], part)
            return
        tile = self.ub.view(count, NOPE_DIM)
        core.copy(tile, self.q.values[rows, _columns(head, 0, NOPE_DIM)])
        core.sync(LOADED_FOR_STORE)
        core.copy(self.nope[head, rows], tile)
        core.sync(STORED)

    @stage("queryOut")
    def output(self, core: VectorCore, runs: Runs, token: Index, row: Index, head: Index) -> None:
        count = height(runs)
        core.copy(self.ub[:count], self.absorbed[head, row : row + count])
        core.sync(LOADED_FOR_STORE)
        with core.labelled("Assemble_queryOut"):
            self._assemble(core, runs, self.ub, self.q_out[:, head], token)

    @stage("RotaryPosEmb")
    def rotate(self, core: VectorCore, runs: Runs, token: Index, row: Index, head: Index) -> None:
        tile = self.q.load(core, self.rope.ub, slice(row, row + height(runs)), _columns(head, NOPE_DIM, ROPE_DIM))
        self.rope.rotate(core, tile, row)
        core.sync(RESULT_READY)
        with core.labelled("Assemble_qRope"):
            self._assemble(core, runs, tile, self.q_rope_out[:, head], token)

    def _assemble(self, core: VectorCore, runs: Runs, tile: Tile, output: Tile, token: Index) -> None:
        for local, destination in transfers(runs, tile, output, token):
            core.copy(destination, local)
        core.sync(STORED)
