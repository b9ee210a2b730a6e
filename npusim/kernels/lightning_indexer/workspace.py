"""What the cores of the indexer pass to one another through GM."""

from npusim.lang import Index, Launch, Tile, round_up

from .problem import LIST_RECORDS, Problem
from .tiling import BLOCK_KEYS, TILE_TOKENS

SLOTS = 2
# One cross-core flag serves both directions. From the cube: a slot is written. From the vector cores: one is free.
PRODUCTS = 0
RECORD = 2  # the fp32 words of a record: a score, and the index of its key
LIST = LIST_RECORDS * RECORD
# A group can end the list of a token that an earlier group began (its head), and begin one that it does not end.
HEAD, TAIL = 0, 1
DESCRIPTOR_WORDS = 16


class Workspace:
    def __init__(self, problem: Problem, launch: Launch) -> None:
        groups, self._rows = launch.chip.cube_cores, round_up(TILE_TOKENS * problem.heads, 16)
        self._products = launch.workspace("S", (groups * SLOTS, self._rows * BLOCK_KEYS), "fp32")
        self.lists = launch.workspace("lists", (groups, TILE_TOKENS, 2, LIST), "fp32")
        self.descriptors = launch.workspace("descriptors", (groups, TILE_TOKENS, 2, DESCRIPTOR_WORDS), "int64")

    def products(self, slot: Index, keys: int) -> Tile:
        """relu(Q K^T) of a block, with a row for each token and head. `slot` counts those of all groups."""
        return self._products[slot].view(self._rows, round_up(keys, 32))
