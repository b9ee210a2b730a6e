"""Passes over the tokens, and their cutting into tiles of rows.

The kernel's own tensors number tokens batch first. The workspace has a row for each token too, but pass after
pass, so that a tile's rows are adjacent there even where its tokens are not.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npusim.lang import Index, Tile

from .problem import Problem


class Run(NamedTuple):
    """Evenly spaced tokens: `length` rows of a tile from `row` on, the first `offset` tokens past the tile's."""

    row: int
    length: int
    offset: int = 0
    step: int = 1


Runs = tuple[Run, ...]


class Rows(NamedTuple):
    """Some rows of the workspace, from `first` on, and the token that each stands for."""

    first: int
    tokens: Sequence[int]

    @property
    def size(self) -> int:
        return len(self.tokens)

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.size)

    def tiles(self, height: int) -> list["Rows"]:
        return [Rows(self.first + row, self.tokens[row : row + height]) for row in range(0, self.size, height)]

    def runs(self) -> Runs:
        """The tokens as few strided transfers."""
        tokens, runs, row = self.tokens, [], 0
        while row < len(tokens):
            stop, step = row + 1, tokens[row + 1] - tokens[row] if row + 1 < len(tokens) else 1
            while stop < len(tokens) and tokens[stop] - tokens[stop - 1] == step:
                stop += 1
            runs.append(Run(row, stop - row, tokens[row] - tokens[0], step))
            row = stop
        return tuple(runs)


def passes(problem: Problem) -> Iterator[Rows]:
    """Sequences outermost. What is left over on either axis makes a smaller pass."""
    (tile_batch, tile_q), q_len, first = problem.pass_shape, problem.q_len, 0
    for sequences in cuts(problem.batch, tile_batch):
        for positions in cuts(q_len, tile_q):
            tokens = [sequence * q_len + position for sequence in sequences for position in positions]
            yield Rows(first, tokens)
            first += len(tokens)


def cuts(extent: int, tile: int) -> list[range]:
    return [range(first, min(first + tile, extent)) for first in range(0, extent, tile)]


def height(runs: Runs) -> int:
    return runs[-1].row + runs[-1].length


def transfers(runs: Runs, local: Tile, tensor: Tile, token: Index) -> Iterator[tuple[Tile, Tile]]:
    """Each run's rows of a local tile, with its tokens' rows of a tensor in GM."""
    for row, length, offset, step in runs:
        first = token + offset
        yield local[row : row + length], tensor[first : first + (length - 1) * step + 1 : step]
