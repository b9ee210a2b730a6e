"""Reads pieces of K and V from the cache in GM."""

from collections.abc import Sequence
from typing import NamedTuple

from npusim.lang import CubeCore, Index, Launch, Tile, VectorCore, ceil_div

from ..layouts import Pool, layout_of
from ..problem import Problem
from .schedule import piece_keys
from .tiling import BlockShape, Piece, Task


class KvBlock(NamedTuple):
    """One block of K or of V, and where it is in GM."""

    pool: Pool
    shape: BlockShape
    head: Index
    pages: Sequence[Index]


class Cache:
    def __init__(self, problem: Problem, launch: Launch) -> None:
        self.layout, self.page_keys = layout_of(problem).bind(launch.tensors, launch.tables), problem.page_keys
        # For each piece, the scalar unit reads the block table's entries of that piece and of the next.
        self.table_reads = 2 * ceil_div(piece_keys(problem), problem.page_size) if problem.kv_layout == "paged" else 0

    def pages(self, pool: Pool, task: Task, group: int) -> list[Sequence[int]]:
        """The pages of each of the task's blocks."""
        pages = self.layout.pages(pool, task.sequence, task.kv_head)
        return [pages[block.pages] for block in task.blocks]

    def await_block(self, core: CubeCore) -> None:
        """The cache is complete before the kernel starts, so there is nothing to wait for."""

    def fetch(self, core: CubeCore | VectorCore, tile: Tile, kv: KvBlock, piece: Piece) -> None:
        """Copies a piece into `tile`, with one copy per page that it touches."""
        done = 0
        while done < piece.keys:
            page, row = divmod(kv.shape.page_row + piece.column + done, self.page_keys)
            keys = min(piece.keys - done, self.page_keys - row)
            core.copy(tile[done : done + keys], self.layout.rows(kv.pool, kv.pages[page], row, keys, kv.head))
            done += keys
