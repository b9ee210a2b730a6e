"""The vector cores' program. They work on one token at a time, while the cube cores compute the next product."""

from npusim.lang import Index, Launch, Program, Tile, VectorCore, ceil_div, stage

from ..problem import HEAD_DIM, KV_RANK, NOPE_DIM, ROPE_DIM, by_token, cache_pages
from .arithmetic import LOADED, Arithmetic
from .split import BARRIER, HAND_OVER, TILE_COLUMNS, Pass, Split, Workspace, chunks


def barrier(core: VectorCore) -> None:
    core.cross_set(BARRIER, "MTE3", mode=0)
    core.cross_wait(BARRIER)


def wait_for_product(core: VectorCore) -> None:
    """A product is complete when each vector core has the signal of its own cube core."""
    core.cross_wait(HAND_OVER)
    barrier(core)


def heads_ending_in(tile: range, columns: int) -> range:
    """The heads of Qp whose first `columns` columns are completed by this tile."""
    return range((tile.start - columns) // HEAD_DIM + 1, (tile.stop - columns) // HEAD_DIM + 1)


class Vector:
    def __init__(self, split: Split, launch: Launch, workspace: Workspace) -> None:
        self.split, self.problem, self.tensors, self.workspace = split, split.problem, launch.tensors, workspace
        self.ub, heads = Arithmetic(split.problem, launch), split.problem.heads
        self.cos, self.sin, self.q_rope = (by_token(launch.tensors[name]) for name in ("cos", "sin", "q_rope"))
        self.qp, self.qp_product = (
            tile.reshape(tile.shape[0], heads, HEAD_DIM) for tile in (workspace.qp, workspace.qp_product)
        )
        if split.quantised:
            self.weight_scales = launch.tensors["w_uq_qr_scale"].reshape(heads, HEAD_DIM)
        self.cache_rows: list[int] = self.problem.cache_rows(launch.tables["cache_index"]).tolist()
        self.caches = [cache_pages(self.problem, launch.tensors[name]) for name in ("kv_cache", "rope_cache")]

    def program(self, core: VectorCore) -> Program:
        split, number = self.split, 2 * core.index + core.sub_index
        if number < self.problem.tokens:
            self.load_constants(core)
        for tokens in split.passes():
            rows = split.rows(tokens.size, number)
            if rows:
                self.load_angles(core, len(rows), tokens.first + rows.start)

            wait_for_product(core)
            for row in rows:
                self.normalise_cq(core, row)
            barrier(core)
            core.cross_set(HAND_OVER, "MTE3")
            if split.quantised and (split.heads(core.index) if split.streamed else rows):
                self.load_token_scales(core, tokens.size)

            wait_for_product(core)
            for place, row in enumerate(rows):
                cache_row = self.cache_rows[tokens.first + row]
                page, slot = divmod(cache_row, self.caches[0].shape[-2])
                self.write_caches(core, place, cache_row >= 0, tokens.kv_row + row, page, slot)

            if split.streamed:
                self.finish_queries_by_heads(core, tokens)
            else:
                self.finish_queries_by_tokens(core, tokens, rows)
            yield

    def finish_queries_by_tokens(self, core: VectorCore, tokens: Pass, rows: range) -> None:
        wait_for_product(core)
        if self.split.quantised:
            for row in rows:
                self.dequantise_token(core, row)
            barrier(core)
            core.cross_set(HAND_OVER, "MTE3")
        for place, row in enumerate(rows):
            self.rotate_token(core, place, row if self.split.quantised else None, row, tokens.first + row)

    def finish_queries_by_heads(self, core: VectorCore, tokens: Pass) -> None:
        """Follows the cube core's output tiles, and takes each part of a head as soon as it is complete."""
        columns, middle = self.split.qp_columns(core.index), ceil_div(tokens.size, 2)
        rows = range(middle, tokens.size) if core.sub_index else range(middle)
        if columns and rows:
            self.load_angles(core, len(rows), tokens.first + rows.start)
        for tile in chunks(columns, TILE_COLUMNS):
            core.cross_wait(HAND_OVER)
            for head in heads_ending_in(tile, NOPE_DIM):
                self.dequantise_head(core, tokens.size, core.sub_index * ROPE_DIM, head)
                core.cross_set(HAND_OVER, "MTE3")
            for head in heads_ending_in(tile, HEAD_DIM) if rows else ():
                self.rotate_head(core, rows, tokens.first + rows.start, head)

    @stage("constants")
    def load_constants(self, core: VectorCore) -> None:
        for name in ("gamma_cq", "gamma_ckv", "smooth_cq"):
            if buffer := getattr(self.ub, name):
                core.copy(buffer, self.tensors[name].reshape(*buffer.shape))

    @stage("cos and sin")
    def load_angles(self, core: VectorCore, count: int, token: Index) -> None:
        self.ub.load_angles(core, self.cos[token : token + count], self.sin[token : token + count])

    @stage("RmsNorm_cq")
    def normalise_cq(self, core: VectorCore, row: Index) -> None:
        ub, workspace, place = self.ub, self.workspace, slice(row, row + 1)
        tile = ub.normalise(core, ub.load(core, workspace.cq[place]), ub.gamma_cq, self.problem.eps_cq)
        if self.split.quantised:
            tile, scale = ub.quantise(core, tile)
            ub.store(core, (workspace.cq_normalised[place], tile), (workspace.token_scales[place], scale))
        else:
            ub.store(core, (workspace.cq_normalised[place], tile))

    @stage("Dequant_qp")
    def load_token_scales(self, core: VectorCore, count: int) -> None:
        core.copy(self.ub.token_scales[:count], self.workspace.token_scales[:count])
        core.sync(LOADED)

    @stage()
    def write_caches(self, core: VectorCore, place: int, wanted: bool, row: Index, page: Index, slot: Index) -> None:
        ub, ckv = self.ub, self.workspace.ckv[row : row + 1]

        def scatter(cache: Tile, tile: Tile) -> None:
            core.scalar_work(accesses=1)  # reads the token's cache_index
            destination = cache[page, :, slot]
            ub.store(core, *[(destination, tile.reshape(*destination.shape))] * wanted)

        with core.labelled("RmsNorm_ckv"):
            latent = ub.normalise(core, ub.load(core, ckv[:, :KV_RANK]), ub.gamma_ckv, self.problem.eps_ckv)
            scatter(self.caches[0], latent)
        with core.labelled("Rope_key"):
            scatter(self.caches[1], ub.rotate(core, ub.load(core, ckv[:, KV_RANK:]), slice(place, place + 1)))

    @stage("Rope_query")
    def rotate_token(self, core: VectorCore, place: int, scale_row: int | None, row: Index, token: Index) -> None:
        """All heads of one token. `place` is its row of cos and sin, and `scale_row` that of its scale, if any."""
        ub, source = self.ub, self.qp_product[row, :, NOPE_DIM:]
        if scale_row is None:
            tile = ub.load(core, source)
        else:
            tile = ub.dequantise(core, source, self.weight_scales[:, NOPE_DIM:], slice(scale_row, scale_row + 1))
        ub.store(core, (self.q_rope[token], ub.rotate(core, tile, slice(place, place + 1))))

    @stage("Rope_query")
    def rotate_head(self, core: VectorCore, rows: range, token: Index, head: Index) -> None:
        ub, span = self.ub, slice(rows.start, rows.stop)
        scales = self.weight_scales[head : head + 1, NOPE_DIM:]
        tile = ub.dequantise(core, self.qp_product[span, head, NOPE_DIM:], scales, span)
        ub.store(core, (self.q_rope[token : token + len(rows), head], ub.rotate(core, tile, slice(len(rows)))))

    @stage("Dequant_qp")
    def dequantise_token(self, core: VectorCore, row: int) -> None:
        for first in range(0, NOPE_DIM, ROPE_DIM):
            columns = slice(first, first + ROPE_DIM)
            source, scales = self.qp_product[row, :, columns], self.weight_scales[:, columns]
            self.ub.store(
                core, (self.qp[row, :, columns], self.ub.dequantise(core, source, scales, slice(row, row + 1)))
            )

    @stage("Dequant_qp")
    def dequantise_head(self, core: VectorCore, count: int, first: int, head: Index) -> None:
        columns = slice(first, first + ROPE_DIM)
        source, scales = self.qp_product[:count, head, columns], self.weight_scales[head : head + 1, columns]
        self.ub.store(core, (self.qp[:count, head, columns], self.ub.dequantise(core, source, scales, slice(count))))
