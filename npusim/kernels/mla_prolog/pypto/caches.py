"""Computes and stores the two cache rows of each token: the normalised latent and the rotated key."""

from npusim.lang import Flag, Index, Launch, Tile, VectorCore, stage

from ...graph import Task, bundle_vector, call
from ..problem import KV_RANK, TILE_ROWS, Problem, cache_pages
from .heads import Rope
from .rows import RESULT_READY, STORED, RowBuffers
from .tokens import Rows, Runs, load_tokens

NORM_ROWS = 2

INDICES_FREE, INDICES_LOADED = Flag("S_MTE2", 0), Flag("MTE2_S", 0)  # the tile's cache_index values in UB


class Scatter:
    """Stores the rows of a UB tile one by one, each at its token's cache_index."""

    def __init__(self, launch: Launch, problem: Problem, ub: RowBuffers, label: str, cache: Tile) -> None:
        self.label, self.tile, self.cache = label, ub.rows_16bit, cache_pages(problem, cache)
        self.index = launch.tensors["cache_index"].reshape(problem.tokens, 1)
        self.cache_rows: list[int] = problem.cache_rows(launch.tables["cache_index"]).tolist()
        self.ub_index = ub.scope.buffer("UB", "cache_index", (self.tile.shape[0], 1), "int64")

    def run(self, core: VectorCore, rows: Rows) -> None:
        self.begin(core, rows.runs(), rows.tokens[0])
        for row, token in enumerate(rows.tokens):
            cache_row = self.cache_rows[token]
            self.store_row(core, row, cache_row >= 0, *divmod(cache_row, self.cache.shape[-2]))
        core.sync(STORED)
        core.sync(INDICES_FREE)  # the next tile's indices replace these

    @stage()
    def begin(self, core: VectorCore, runs: Runs, token: Index) -> None:
        with core.labelled(self.label):
            load_tokens(core, runs, self.ub_index, self.index, token)
            core.sync(INDICES_LOADED)
            core.sync(RESULT_READY)

    @stage()
    def store_row(self, core: VectorCore, row: int, wanted: bool, page: Index, slot: Index) -> None:
        with core.labelled(self.label):
            core.read_scalar(self.ub_index[row])
            if wanted:
                destination = self.cache[page, :, slot]
                core.copy(destination, self.tile[row].reshape(*destination.shape))


class Caches:
    """The operations that fill both caches from kv [rows, 512 + 64]."""

    def __init__(self, launch: Launch, problem: Problem, kv: Tile, rope: Rope) -> None:
        self.kv, self.rope, self.gamma, self.eps = kv, rope, launch.tensors["gamma_ckv"], problem.eps_ckv
        self.ub = RowBuffers(launch, "RmsNorm_compressedKv", NORM_ROWS, KV_RANK, problem.dtype)
        self.latents = Scatter(launch, problem, self.ub, "ScatterUpdate_kvCache", launch.tensors["kv_cache"])
        self.keys = Scatter(launch, problem, rope.ub, "ScatterUpdate_krCache", launch.tensors["rope_cache"])

    def latent_tasks(self, rows: Rows) -> list[Task]:
        def task(tile: Rows) -> Task:
            reads = (self.kv[tile.span, :KV_RANK],)
            return Task("RmsNorm_compressedKv", "vector", call(self.write_latents, tile), reads)

        return bundle_vector([task(tile) for tile in rows.tiles(NORM_ROWS)])

    def key_tasks(self, rows: Rows) -> list[Task]:
        def task(tile: Rows) -> Task:
            reads = self.kv[tile.span, KV_RANK:], *self.rope.regions(tile)
            return Task("RotaryPosEmb", "vector", call(self.write_keys, tile), reads)

        return bundle_vector([task(tile) for tile in rows.tiles(TILE_ROWS)])

    def write_latents(self, core: VectorCore, rows: Rows) -> None:
        self.normalise(core, rows.size, rows.first)
        self.latents.run(core, rows)

    def write_keys(self, core: VectorCore, rows: Rows) -> None:
        self.rotate(core, rows.size, rows.first)
        self.keys.run(core, rows)

    @stage("RmsNorm_compressedKv")
    def normalise(self, core: VectorCore, count: int, row: Index) -> None:
        self.ub.normalise(core, self.ub.load(core, self.kv[row : row + count, :KV_RANK]), self.gamma, self.eps)

    @stage("RotaryPosEmb")
    def rotate(self, core: VectorCore, count: int, row: Index) -> None:
        self.rope.rotate(core, self.rope.ub.load(core, self.kv[row : row + count, KV_RANK:]), row)
