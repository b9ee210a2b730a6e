"""The buffers, and what guards each slot of them."""

from itertools import count, islice
from typing import NamedTuple

from npusim.lang import Launch, Tile

from ..keys import AttentionKeys
from .tiling import TILE

LANES = 64  # of fp32 in a register: a vector core's share of a task's rows
STRIP = 16  # 16-bit elements in a block: the width of a strip of an NZ tile


class Slots(NamedTuple):
    """A buffer with several slots, which are used in turn. Each has a mutex, or a cross-core flag."""

    tiles: Tile
    ids: tuple[int, ...]

    def at(self, turn: int) -> "Slot":
        return Slot(self.tiles[turn % len(self.ids)], self.ids[turn % len(self.ids)])


class Slot(NamedTuple):
    tile: Tile
    id: int


class Buffers:
    """An item's P, V and rescale factors live for `depth` items. Everything else has two slots."""

    def __init__(self, problem: AttentionKeys, depth: int, launch: Launch) -> None:
        flags, cube_mutexes, vector_mutexes = count(), count(), count()
        dtype, dim, value_dim = problem.dtype, problem.head_dim, problem.value_dim

        def slots(ids: "count[int]", space: str, name: str, shape: tuple[int, ...], dtype: str) -> Slots:
            return Slots(launch.buffer(space, name, shape, dtype), tuple(islice(ids, shape[0])))

        # These pass between the cores. The same flag id says "filled" in one direction and "free" in the other.
        self.scores = slots(flags, "UB", "scores", (2, TILE, LANES), "fp32")
        self.p = slots(flags, "L1", "P", (depth, TILE, TILE), dtype)
        self.item_out = slots(flags, "UB", "item output", (2, LANES, TILE), "fp32")

        self.k = slots(cube_mutexes, "L1", "K", (2, TILE, dim), dtype)
        self.q = slots(cube_mutexes, "L1", "Q", (2, TILE, dim), dtype)
        self.v = slots(cube_mutexes, "L1", "V", (depth, TILE, value_dim), dtype)
        self.a = slots(cube_mutexes, "L0A", "A", (2, TILE, TILE), dtype)
        self.b = self.a._replace(tiles=launch.buffer("L0B", "B", (2, TILE, TILE), dtype))
        self.c = slots(cube_mutexes, "L0C", "C", (min(depth, 4), TILE, TILE), "fp32")

        self.out = slots(vector_mutexes, "UB", "output", (2, LANES, TILE), "fp32")
        # The spare row makes the pitch of the strips odd, so that a store's blocks fall into different banks.
        self.p_strips = slots(vector_mutexes, "UB", "P strips", (2, LANES // STRIP, TILE + 1, STRIP), dtype)
        # Only vector functions use these, and they run in order.
        self.row_max, self.row_sum = (launch.buffer("UB", name, (LANES,), "fp32") for name in ("row max", "row sum"))
        self.rescale = launch.buffer("UB", "rescale", (depth, LANES), "fp32")
