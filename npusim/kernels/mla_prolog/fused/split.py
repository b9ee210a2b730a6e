"""The fixed split of the work: tokens into passes, products by columns, and vector work by tokens."""

from collections.abc import Iterator
from typing import NamedTuple

from npusim.lang import Launch, ceil_div

from ..problem import HEAD_DIM, KV_RANK, ROPE_DIM, Problem

PASS_TOKENS = 128
TILE_COLUMNS = 128  # of a product's output tile
KV_COLUMNS, KV_SHARE = KV_RANK + ROPE_DIM, 64

# The cross-core flags.
HAND_OVER = 6  # every signal within a group, in both directions
BARRIER = 7  # among all cube cores, or among all vector cores
# A group's signals for one pass must fit in a flag's counter, which ends at 15. Nine heads are 14 output tiles.
_MAX_STREAMED_HEADS = 9


class Pass(NamedTuple):
    """Tokens `first` to `first + size`. Their rows of the workspace start at 0, and those of Ckv at `kv_row`."""

    first: int
    size: int
    kv_row: int


def chunks(whole: range, size: int) -> list[range]:
    return [whole[first : first + size] for first in range(0, len(whole), size)]


def _share(extent: int, unit: int, cores: int, core: int) -> range:
    """Equal consecutive shares of whole units. The last cores may get less, or nothing."""
    size = unit * ceil_div(extent, unit * cores)
    return range(extent)[core * size : (core + 1) * size]


class Split:
    def __init__(self, problem: Problem, cores: int) -> None:
        self.problem, self.cores = problem, cores
        self.quantised = problem.quant == "up"
        self.wants_streaming = self.quantised and problem.heads >= 8
        # Whether a group dequantises its own heads while its cube core still computes the later ones.
        self.streamed = self.wants_streaming and len(self.heads(0)) <= _MAX_STREAMED_HEADS

    def passes(self) -> Iterator[Pass]:
        for number, tokens in enumerate(chunks(range(self.problem.tokens), PASS_TOKENS)):
            yield Pass(tokens.start, len(tokens), number % 2 * PASS_TOKENS)

    def cq_columns(self, core: int) -> range:
        return _share(self.problem.q_rank, 16, self.cores, core)

    def ckv_columns(self, core: int) -> range:
        return _share(KV_COLUMNS, KV_SHARE if self.cores * KV_SHARE >= KV_COLUMNS else 16, self.cores, core)

    def qp_columns(self, core: int) -> range:
        unit = HEAD_DIM if self.streamed else 32 if self.quantised else 16  # 32 bytes are one strip of an NZ weight
        return _share(self.problem.heads * HEAD_DIM, unit, self.cores, core)

    def heads(self, core: int) -> range:
        return _share(self.problem.heads, 1, self.cores, core)

    def rows(self, tokens: int, vector_core: int) -> range:
        """A vector core's tokens of a pass. The first cores take one more than the others."""
        each, extra = divmod(tokens, 2 * self.cores)
        first = vector_core * each + min(vector_core, extra)
        return range(first, first + each + (vector_core < extra))


class Workspace:
    """The GM tensors that all cores and passes share."""

    def __init__(self, problem: Problem, launch: Launch) -> None:
        rows, dtype, qp_columns = min(problem.tokens, PASS_TOKENS), problem.dtype, problem.heads * HEAD_DIM
        # No flag orders a pass's write of Ckv after the reads of the pass before it. So passes alternate two slots.
        self.ckv = launch.workspace("ckv", (min(problem.tokens, 2 * PASS_TOKENS), KV_COLUMNS), dtype)
        self.cq = self.cq_normalised = launch.workspace("cq", (rows, problem.q_rank), dtype)
        self.qp = self.qp_product = launch.workspace("qp", (rows, qp_columns), dtype)
        if problem.quant == "up":
            self.cq_normalised = launch.workspace("cq_int8", self.cq.shape, "int8")
            self.token_scales = launch.workspace("cq_scale", (rows, 8), "fp32")  # a block of equal values per token
            self.qp_product = launch.workspace("qp_int32", self.qp.shape, "int32")
