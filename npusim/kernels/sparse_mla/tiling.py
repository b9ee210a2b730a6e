"""A task is one token with all its heads. A group's blocks are numbered straight through its tasks."""

from collections.abc import Iterator
from itertools import chain, repeat, tee
from typing import NamedTuple

from npusim.lang import Index, Launch, Tile, ceil_div, round_up

from ..latent import LATENT, ROPE
from .problem import Problem

BLOCK_KEYS = 512
KV_SLOTS = 4
COUNT_WORDS = 128  # a vector core's count of valid keys takes 512 bytes

# The cross-core flags, in the order in which a block uses them.
ROOM = 3  # the cube has finished with a slot of gathered keys
GATHERED = 6
QK_DONE = 7
SOFTMAX_DONE = 8
ADDED = 4  # the P V of the block before is in the accumulator
RESCALED = 5
PV_DONE = 9


class Place(NamedTuple):
    """A block's token, and its slots in the workspace."""

    group: Index
    token: Index
    kv_slot: Index
    slot: Index  # of S and P
    accumulator: Index


class Block(NamedTuple):
    """Entries `start` to `start + keys` of a token's list."""

    token: int
    start: int
    keys: int
    last: bool
    parity: int
    place: Place

    @property
    def first(self) -> bool:
        return self.start == 0


def entries_of(keys: int, sub_index: int) -> range:
    """The entries of a block that one vector core gathers. The first core has whole pairs."""
    middle = min(keys, 2 * ceil_div(keys, 4))
    return range(middle, keys) if sub_index else range(middle)


class Tiling:
    def __init__(self, problem: Problem, launch: Launch) -> None:
        self.problem, self.indices = problem, launch.tables["indices"]
        self.key_counts = [len(problem.selected(self.indices, token)) for token in range(len(self.indices))]
        self.group_tokens = ceil_div(len(self.indices), launch.chip.cube_cores)

    def tokens_of(self, group: int) -> range:
        return range(len(self.indices))[group * self.group_tokens : (group + 1) * self.group_tokens]

    def heads_of(self, sub_index: int) -> range:
        middle = min(self.problem.heads, 16 * ceil_div(self.problem.heads, 32))
        return range(middle, self.problem.heads) if sub_index else range(middle)

    def blocks(self, group: int) -> Iterator[Block]:
        """A token with no keys has no blocks."""
        number = 0
        for task, token in enumerate(token for token in self.tokens_of(group) if self.key_counts[token]):
            length = self.problem.list_lengths[token]
            for start in range(0, length, BLOCK_KEYS):
                keys, place = (
                    min(BLOCK_KEYS, length - start),
                    Place(group, token, number % KV_SLOTS, number % 2, task % 2),
                )
                yield Block(token, start, keys, start + keys == length, number % 2, place)
                number += 1

    def rounds(self, group: int) -> Iterator[tuple[Block | None, ...]]:
        """Blocks g, g - 1 and g - 2 of each round. None stands for one that does not exist."""
        copies = tee(self.blocks(group), 3)
        delayed = (chain(repeat(None, lag), blocks, repeat(None, 2 - lag)) for lag, blocks in enumerate(copies))
        return zip(*delayed, strict=True)

    def valid_counts(self, block: Block) -> tuple[int, int]:
        """How many keys each vector core finds among its entries of a block."""
        entries = self.indices[block.token, 0, block.start : block.start + block.keys]
        valid, middle = (
            (entries >= 0) & (entries < self.problem.token_keys[block.token]),
            entries_of(block.keys, 0).stop,
        )
        return int(valid[:middle].sum()), int(valid[middle:].sum())


class Workspace:
    """The GM tensors through which a cube core and its vector cores exchange blocks."""

    def __init__(self, problem: Problem, launch: Launch) -> None:
        groups, dtype, self.rows = launch.chip.cube_cores, problem.dtype, round_up(problem.heads, 16)
        self.latent = launch.workspace("gathered_latent", (groups, KV_SLOTS, BLOCK_KEYS, LATENT), dtype)
        self.rope = launch.workspace("gathered_rope", (groups, KV_SLOTS, BLOCK_KEYS, ROPE), dtype)
        self.counts = launch.workspace("valid_counts", (groups, KV_SLOTS, 2, COUNT_WORDS), "int32")
        self._scores = launch.workspace("scores", (groups, 2, self.rows * BLOCK_KEYS), "fp32")
        self._probabilities = launch.workspace("probabilities", self._scores.shape, dtype)
        self._accumulator = launch.workspace("accumulator", (groups, 2, self.rows, LATENT), "fp32")

    def scores(self, at: Place, keys: int) -> Tile:
        return self._scores[at.group, at.slot].view(self.rows, round_up(keys, 32))

    def probabilities(self, at: Place, keys: int) -> Tile:
        return self._probabilities[at.group, at.slot].view(self.rows, round_up(keys, 32))

    def accumulator(self, at: Place, dtype: str = "fp32") -> Tile:
        return self._accumulator[at.group, at.accumulator].view(self.rows, LATENT, dtype=dtype)
