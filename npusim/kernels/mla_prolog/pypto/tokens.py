"""Divides the tokens into passes, and a pass into tiles of rows.

The kernel's inputs and outputs order tokens by sequence and then by position. The workspace also has one row per
token, but ordered by pass, so that a tile's rows are adjacent there even when its tokens are not.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npusim.lang import CubeCore, Index, Tile, VectorCore

from ..problem import Problem


class Run(NamedTuple):
    """Rows of a tile whose tokens are evenly spaced, so that one strided copy can move them."""

    row: int  # within the tile
    length: int
    offset: int = 0  # from the tile's first token to the run's first token
    step: int = 1


Runs = tuple[Run, ...]


class Rows(NamedTuple):
    """Consecutive rows of the workspace, starting at `first`, and the token of each."""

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
        """Groups the tokens into a small number of runs."""
        tokens, runs, row = self.tokens, [], 0
        while row < len(tokens):
            stop, step = row + 1, tokens[row + 1] - tokens[row] if row + 1 < len(tokens) else 1
            while stop < len(tokens) and tokens[stop] - tokens[stop - 1] == step:
                stop += 1
            runs.append(Run(row, stop - row, tokens[row] - tokens[0], step))
            row = stop
        return tuple(runs)


def passes(problem: Problem) -> Iterator[Rows]:
    """The loop over sequences is the outer one. A remainder on either axis makes a smaller pass."""
    (tile_batch, tile_q), q_len, first = problem.pass_shape, problem.q_len, 0
    for sequences in tile_ranges(problem.batch, tile_batch):
        for positions in tile_ranges(q_len, tile_q):
            tokens = [sequence * q_len + position for sequence in sequences for position in positions]
            yield Rows(first, tokens)
            first += len(tokens)


def tile_ranges(extent: int, tile: int) -> list[range]:
    return [range(first, min(first + tile, extent)) for first in range(0, extent, tile)]


def height(runs: Runs) -> int:
    return runs[-1].row + runs[-1].length


def transfers(runs: Runs, local: Tile, tensor: Tile, token: Index) -> Iterator[tuple[Tile, Tile]]:
    """Pairs each run's rows of a local tile with its tokens' rows of a tensor in GM."""
    for row, length, offset, step in runs:
        first = token + offset
        yield local[row : row + length], tensor[first : first + (length - 1) * step + 1 : step]


def load_tokens(core: CubeCore | VectorCore, runs: Runs, local: Tile, tensor: Tile, token: Index) -> None:
    for rows, source in transfers(runs, local, tensor, token):
        core.copy(rows, source)
