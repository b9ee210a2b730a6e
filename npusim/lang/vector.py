"""The instructions of a vector core."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

from npusim.errors import fault
from npusim.isa.arithmetic import NUMBERS
from npusim.isa.atomics import Atomic
from npusim.isa.instruction import checked_tile, require, require_axes, require_vectors
from npusim.isa.tile import BLOCK_BYTES, Tile, on_partner, round_up
from npusim.lang.arithmetic import Arithmetic
from npusim.lang.core import atomic_key
from npusim.lang.extensions import VectorExtensions
from npusim.lang.reductions import Reductions
from npusim.lang.scalar import Scalar, plain_number
from npusim.lang.selection import Selection
from npusim.program.builder import Builder

_COPIES = {(src, dst): f"{src}>{dst}" for src, dst in (("GM", "UB"), ("UB", "GM"), ("UB", "UB"), ("UB", "L1"))}


class VectorCore(Arithmetic, Reductions, Selection, VectorExtensions):
    """Its pipes are MTE2 (GM to UB), V, and MTE3 (UB to GM).

    The destination comes first. A source with 1 on an axis repeats along it: [1, n] is one row for all
    rows, and [rows, 1] is the first lane of the blocks that `brcb` filled.
    """

    @property
    def sub_index(self) -> int:
        """0 or 1: which of its group's two vector cores this is."""
        self._outside_stages("core.sub_index")
        return self._spec.sub_index

    @contextmanager
    def chained(self) -> Iterator[None]:
        """Follows each vector instruction inside with a barrier on V, as dependent ones need."""
        draft = self._builder.draft
        outer, draft.chained = draft.chained, True
        yield
        self._builder.draft.chained = outer

    def copy(self, dst: Tile, src: Tile, *, atomic: Atomic | None = None, mask: int | None = None) -> None:
        """GM to UB, UB to GM, UB to UB on the V pipe, or on a chip with a direct path UB to the cube's L1."""
        dst, src = self._builder.relocatable(dst), self._builder.relocatable(src)
        key = _COPIES.get((src.region.space, dst.region.space))
        if key is None:
            raise fault("illegal", f"a vector core has no copy from {src} to {dst}; it copies GM to UB and back")
        if mask is not None:
            require(key == "UB>UB", "copy", "only a copy within UB has a mask", dst, src)
        dst = on_partner(dst, 0) if key == "UB>L1" else dst
        self._issue(Builder.masked, mask, atomic_key(key, atomic) if atomic else key, dst, src)

    def copy_pair(self, dst: Tile, first: Tile, second: Tile) -> None:
        """Two vectors of one input to the two rows of dst, as one copy of two bursts whose stride is their distance."""
        self._issue(Builder.run, "GM>UB pair", dst, self._builder.relocatable(first), self._builder.relocatable(second))

    def data_copy_pad(self, dst: Tile, src: Tile, *, left: int = 0, right: int = 0, value: Scalar | float = 0) -> None:
        """GM to UB, in whole blocks: `left` elements of `value`, a row, and `value` to the end of the row of dst.

        If `left` and `right` are both 0, the chip completes the block with the row's first element instead.
        """
        left, right = plain_number(left), plain_number(right)
        call, src = "data_copy_pad", self._builder.relocatable(src)
        require_axes(call, checked_tile(call, dst, ("UB",)), src)
        lanes = BLOCK_BYTES // dst.item_bytes
        fits = all(isinstance(each, Integral) and 0 <= int(each) <= lanes for each in (left, right))
        require(fits, call, f"left and right are 0 to {lanes}, not {left!r} and {right!r}", dst, src)
        columns = round_up(left + src.shape[-1] + right, lanes)
        require(
            dst.shape[-1] == columns, call, f"it writes whole blocks, so the destination has {columns} columns", dst
        )
        self._issue(Builder.run, "GM>UB padded", dst, src, self._number(value), left, not (left or right))

    def create_vec_index(self, dst: Tile, first: float = 0) -> None:
        """dst[i] = first + i."""
        self.arith_progression(dst, first, 1)

    def arith_progression(self, dst: Tile, first: float, step: float) -> None:
        """dst[i] = first + i * step. The scalar unit writes one block, and adds spread it, so this stalls issue."""
        require_vectors("arith_progression", checked_tile("arith_progression", dst, ("UB",)))
        require(dst.dtype in NUMBERS, "arith_progression", f"the type must be {' or '.join(NUMBERS)}", dst)
        block = BLOCK_BYTES // dst.item_bytes
        self._drain("V")
        for place in range(min(block, dst.size)):
            self.write_scalar(dst[place], first + place * step)
        for run, end in ((block, min(8 * block, dst.size)), (8 * block, dst.size)):  # the first repeat, then the others
            for start in range(run, end, run):
                count = min(run, end - start)
                self.adds(dst[start : start + count], dst[:count], start * step)
            if run < end < dst.size:
                self.barrier("V")
