"""Which blocks each core group computes, and which tokens have their keys in several groups."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

from npusim.lang import ceil_div

from .problem import Problem

TILE_TOKENS, BLOCK_KEYS = 8, 512
TOKENS_PER_CORE = TILE_TOKENS // 2

T = TypeVar("T")


class Token(NamedTuple):
    number: int  # in the whole batch
    place: int  # in its tile
    slot: int  # of its running list: sub-core 0 has 0 to 3, and sub-core 1 has 4 to 7
    keys: int  # that it sees

    @property
    def blocks(self) -> int:
        return ceil_div(self.keys, BLOCK_KEYS)


class TokenTile(NamedTuple):
    """Up to 8 consecutive tokens of one sequence."""

    sequence: int
    q_len: int
    kv_len: int
    tokens: tuple[Token, ...]

    @property
    def blocks(self) -> int:
        """Under a causal mask, they reach as far as a full tile's last token would see."""
        last = self.tokens[-1].keys + TILE_TOKENS - len(self.tokens)
        return ceil_div(min(max(last, 1), self.kv_len), BLOCK_KEYS)

    def block_keys(self, block: int) -> int:
        return min(BLOCK_KEYS, self.kv_len - block * BLOCK_KEYS)


class Part(NamedTuple):
    """The blocks of one tile that one group computes."""

    tile: TokenTile
    blocks: range


def half_of(items: Sequence[T], sub_core: int) -> Sequence[T]:
    """Sub-core 0 takes the larger half."""
    middle = ceil_div(len(items), 2)
    return items[middle:] if sub_core else items[:middle]


class Tiling:
    """The blocks are numbered by sequence, then by tile, then by key. Each group takes a consecutive run of them."""

    def __init__(self, problem: Problem, groups: int) -> None:
        self.groups, self.tiles = groups, list(_tiles(problem))
        self._tile_starts = [0, *accumulate(tile.blocks for tile in self.tiles)]
        self.blocks = self._tile_starts[-1]
        each, longer = divmod(self.blocks, groups)
        self._run_starts = [group * each + min(group, longer) for group in range(groups + 1)]
        if problem.schedule.kv_splits == 1:  # a tile stays with the group that has its first block
            self._run_starts = [self._tile_starts[bisect_left(self._tile_starts, at)] for at in self._run_starts]

    def parts(self, group: int) -> Iterator[Part]:
        block, end = self._run_starts[group : group + 2]
        while block < end:
            number = bisect_right(self._tile_starts, block) - 1
            start, stop = self._tile_starts[number], min(end, self._tile_starts[number + 1])
            yield Part(self.tiles[number], range(block - start, stop - start))
            block = stop

    def length_reads(self, group: int) -> int:
        """A core finds its run with two loops over the sequences: one counts the blocks, and one ends with the run."""
        walked = max((part.tile.sequence + 1 for part in self.parts(group)), default=0)
        return 2 * (self.tiles[-1].sequence + 1 + walked)  # q_len and kv_len

    def tokens_to_merge(self, group: int) -> list[tuple[Token, range]]:
        """The tokens whose keys begin in this group and end in a later one, each with those later groups."""
        last = next(reversed(list(self.parts(group))), None)
        if last is None or last.blocks.start:
            return []
        start = self._run_starts[group + 1] - last.blocks.stop
        return [
            (token, range(group + 1, bisect_left(self._run_starts, start + token.blocks)))
            for token in last.tile.tokens
            if token.blocks > last.blocks.stop
        ]


def _tiles(problem: Problem) -> Iterator[TokenTile]:
    first = 0
    for sequence, (q_len, kv_len) in enumerate(zip(problem.q_lens, problem.kv_lens, strict=True)):
        for start in range(first, first + q_len, TILE_TOKENS):
            numbers = range(start, min(start + TILE_TOKENS, first + q_len))
            tokens = (
                Token(number, number - start, sub_core * TOKENS_PER_CORE + place, problem.token_keys[number])
                for sub_core in (0, 1)
                for place, number in enumerate(half_of(numbers, sub_core))
            )
            yield TokenTile(sequence, q_len, kv_len, tuple(tokens))
        first += q_len
