"""A vector core's calls that fold lanes together."""

from npusim.isa.instruction import checked_tile, require, require_vectors
from npusim.isa.lanes import lanes_of
from npusim.isa.reductions import Order
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div, round_up
from npusim.lang.core import Core
from npusim.program.builder import Builder

_MASKED = Builder.masked


class Reductions(Core):
    """A lane that `mask` turns off takes no part. A group with no lane on leaves its result as it was."""

    def pair_reduce_sum(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        """Adds each two adjacent elements."""
        self._issue(_MASKED, mask, "pair_sum", dst, src)

    def block_reduce_sum(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        """Reduces each 32 bytes of a row to one element."""
        self._issue(_MASKED, mask, "block_sum", dst, src)

    def block_reduce_max(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "block_max", dst, src)

    def block_reduce_min(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "block_min", dst, src)

    def whole_reduce_sum(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        """Reduces each 256 bytes of a row to one element."""
        self._issue(_MASKED, mask, "repeat_sum", dst, src)

    def whole_reduce_max(self, dst: Tile, src: Tile, *, order: Order = "value", mask: int | None = None) -> None:
        """`order` says what each 256 bytes give: the value, the lowest lane that has it, or both."""
        self._extreme("repeat_max", dst, src, order, mask)

    def whole_reduce_min(self, dst: Tile, src: Tile, *, order: Order = "value", mask: int | None = None) -> None:
        self._extreme("repeat_min", dst, src, order, mask)

    # The short names of the same calls.
    block_sum, block_max, repeat_sum, repeat_max = (
        block_reduce_sum,
        block_reduce_max,
        whole_reduce_sum,
        whole_reduce_max,
    )

    def reduce_sum(self, dst: Tile, src: Tile, work: Tile) -> None:
        """Folds a vector into dst[0], a repeat at a time, through `work`."""
        self._fold("sum", dst, src, work, index=False)

    def reduce_max(self, dst: Tile, src: Tile, work: Tile, *, index: bool = False) -> None:
        """With `index`, dst[1] gets the first place of that value, as the bits of an unsigned integer."""
        self._fold("max", dst, src, work, index)

    def reduce_min(self, dst: Tile, src: Tile, work: Tile, *, index: bool = False) -> None:
        self._fold("min", dst, src, work, index)

    def _extreme(self, key: str, dst: Tile, src: Tile, order: str, mask: int | None) -> None:
        if order == "value":
            self._issue(_MASKED, mask, key, dst, src)
        else:
            self._issue(_MASKED, mask, f"{key} with index", dst, src, order, 0)

    def _fold(self, how: str, dst: Tile, src: Tile, work: Tile, index: bool) -> None:
        call, width = f"reduce_{how}", 1 + index
        require_vectors(call, *(checked_tile(call, tile, ("UB",)) for tile in (dst, src, work)))
        require(dst.size >= width, call, "the destination needs a second element for the index", dst)
        lanes, sizes = lanes_of([src]), [src.size]
        while sizes[-1] > lanes:
            sizes.append(ceil_div(sizes[-1], lanes) * width)
        starts = [0]
        for size in sizes[1:]:
            starts.append(starts[-1] + round_up(size, BLOCK_BYTES // src.item_bytes))
        require(work.size >= starts[-1], call, f"for this source, work needs {starts[-1]} elements", src, work)
        levels = [work[start : start + size] for start, size in zip(starts, sizes[1:], strict=False)]
        for depth, (source, target) in enumerate(zip([src, *levels], [*levels, dst[:width]], strict=True)):
            if depth:
                self.barrier("V")
            values_alone = (1 << lanes) // 3 if index and depth else None  # the even lanes
            self._extreme(f"repeat_{how}", target, source, "value_index" if index else "value", values_alone)
        if index and levels:  # the scalar unit follows the indices back through the levels
            self._drain("V")
            for level in reversed(levels):
                self._issue(Builder.run, "trace_index", dst[1:2], level)
