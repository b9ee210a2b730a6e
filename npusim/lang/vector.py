"""The instructions of a vector core."""

from collections.abc import Iterator
from contextlib import contextmanager

from npusim.errors import fault
from npusim.isa.register import Scalar
from npusim.isa.tile import Tile, on_partner
from npusim.lang.core import Core
from npusim.program.builder import Builder

_RUN = Builder.run
_COPIES = {(src, dst): f"{src}>{dst}" for src, dst in (("GM", "UB"), ("UB", "GM"), ("UB", "UB"), ("UB", "L1"))}


class VectorCore(Core):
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

    def copy(self, dst: Tile, src: Tile) -> None:
        """GM to UB, UB to GM, UB to UB on the V pipe, or on a chip with a direct path UB to the cube's L1."""
        dst, src = self._builder.relocatable(dst), self._builder.relocatable(src)
        key = _COPIES.get((src.region.space, dst.region.space))
        if key is None:
            raise fault("illegal", f"a vector core has no copy from {src} to {dst}; it copies GM to UB and back")
        self._issue(_RUN, key, on_partner(dst, 0) if key == "UB>L1" else dst, src)

    def add(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, "add", dst, a, b)

    def sub(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, "sub", dst, a, b)

    def mul(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, "mul", dst, a, b)

    def div(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, "div", dst, a, b)

    def max(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, "max", dst, a, b)

    def min(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, "min", dst, a, b)

    def adds(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, "adds", dst, src, value)

    def muls(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, "muls", dst, src, value)

    def maxs(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, "maxs", dst, src, value)

    def mins(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, "mins", dst, src, value)

    def axpy(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        """dst += src * value."""
        self._issue(_RUN, "axpy", dst, src, value)

    def abs(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, "abs", dst, src)

    def relu(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, "relu", dst, src)

    def exp(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, "exp", dst, src)

    def ln(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, "ln", dst, src)

    def sqrt(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, "sqrt", dst, src)

    def bit_and(self, dst: Tile, a: Tile, b: Tile) -> None:
        """On int16."""
        self._issue(_RUN, "bit_and", dst, a, b)

    def shift_left(self, dst: Tile, src: Tile, bits: int) -> None:
        """On int16. Bits that are shifted out are lost."""
        self._issue(_RUN, "shift_left", dst, src, bits)

    def cast(self, dst: Tile, src: Tile) -> None:
        """Converts to the destination's type, rounding to nearest with ties to even."""
        self._issue(_RUN, "cast", dst, src)

    def duplicate(self, dst: Tile, value: Scalar | float) -> None:
        """Fills a tile with one value."""
        self._issue(_RUN, "duplicate", dst, value)

    def gather(self, dst: Tile, src: Tile) -> None:
        """Copies from a view with any strides, such as every second element."""
        self._issue(_RUN, "gather", dst, src)

    def brcb(self, dst: Tile, src: Tile) -> None:
        """Fills the 32-byte row i of dst with src[i]."""
        self._issue(_RUN, "brcb", dst, src)

    def block_max(self, dst: Tile, src: Tile) -> None:
        """Reduces each 32 bytes of a row to one element."""
        self._issue(_RUN, "block_max", dst, src)

    def block_sum(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, "block_sum", dst, src)

    def repeat_max(self, dst: Tile, src: Tile) -> None:
        """Reduces each 256 bytes of a row to one element."""
        self._issue(_RUN, "repeat_max", dst, src)

    def repeat_sum(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, "repeat_sum", dst, src)

    def read_scalar(self, element: Tile) -> Scalar:
        """The scalar unit reads one element of UB. Flags with S, such as V_S, order it."""
        value = self._builder.draft.new_scalar()
        self._issue(_RUN, "read_scalar", value, element)
        return value

    def write_scalar(self, element: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, "write_scalar", element, value)

    def divide_scalar(self, dividend: Scalar | float, divisor: Scalar | float) -> Scalar:
        value = self._builder.draft.new_scalar()
        self._issue(_RUN, "divide_scalar", value, dividend, divisor)
        return value
