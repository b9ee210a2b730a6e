"""The instructions of a vector core."""

from collections.abc import Iterator
from contextlib import contextmanager

from npusim.errors import fault
from npusim.hardware import Chip
from npusim.isa import moves, scalar, vector
from npusim.isa.register import Scalar
from npusim.isa.tile import Tile
from npusim.lang.core import Core
from npusim.lang.recorder import Memos

_RUN = Core._instruction
_COPIES = {
    ("GM", "UB"): moves.gm_to_ub,
    ("UB", "GM"): moves.ub_to_gm,
    ("UB", "UB"): vector.copy,
    ("UB", "L1"): moves.ub_to_l1,
}


class VectorCore(Core):
    """Pipes MTE2 (GM to UB), V, and MTE3 (UB to GM).

    The destination comes first. A source with 1 on an axis repeats along it: [1, n] is one row for all
    rows, and [rows, 1] is the first lane of the blocks that `brcb` filled.
    """

    _kind = "vector"
    _cross_modes = (0, 1, 2)

    def __init__(self, chip: Chip, group: int, memos: Memos, sub_index: int) -> None:
        super().__init__(chip, group, memos)
        self._sub_index = sub_index

    @property
    def sub_index(self) -> int:
        """0 or 1: which of its group's two vector cores this is."""
        self._outside_stages("core.sub_index")
        return self._sub_index

    @contextmanager
    def chained(self) -> Iterator[None]:
        """Follows each vector instruction inside with a barrier on V, as dependent ones need."""
        draft = self._recorder.draft
        outer, draft.chained = draft.chained, True
        yield
        self._recorder.draft.chained = outer

    def copy(self, dst: Tile, src: Tile) -> None:
        """GM to UB, UB to GM, UB to UB on the V pipe, or on a chip with a direct path UB to the cube's L1."""
        dst, src = self._recorder.movable(dst), self._recorder.movable(src)
        define = _COPIES.get((src.region.space, dst.region.space))
        if define is None:
            raise fault("illegal", f"a vector core has no copy from {src} to {dst}; it copies GM to UB and back")
        self._issue(_RUN, define, dst, src)

    def add(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "add", dst, a, b)

    def sub(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "sub", dst, a, b)

    def mul(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "mul", dst, a, b)

    def div(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "div", dst, a, b)

    def max(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "max", dst, a, b)

    def min(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "min", dst, a, b)

    def adds(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, vector.with_scalar, "adds", dst, src, value)

    def muls(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, vector.with_scalar, "muls", dst, src, value)

    def maxs(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, vector.with_scalar, "maxs", dst, src, value)

    def mins(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, vector.with_scalar, "mins", dst, src, value)

    def axpy(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        """dst += src * value."""
        self._issue(_RUN, vector.with_scalar, "axpy", dst, src, value)

    def abs(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "abs", dst, src)

    def exp(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "exp", dst, src)

    def ln(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "ln", dst, src)

    def sqrt(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, vector.elementwise, "sqrt", dst, src)

    def bit_and(self, dst: Tile, a: Tile, b: Tile) -> None:
        """On int16."""
        self._issue(_RUN, vector.bit_and, dst, a, b)

    def shift_left(self, dst: Tile, src: Tile, bits: int) -> None:
        """On int16. Bits that leave at the top are lost."""
        self._issue(_RUN, vector.shift_left, dst, src, bits)

    def cast(self, dst: Tile, src: Tile) -> None:
        """Converts to the destination's type, rounding to nearest with ties to even."""
        self._issue(_RUN, vector.cast, dst, src)

    def duplicate(self, dst: Tile, value: Scalar | float) -> None:
        """Fills a tile with one value."""
        self._issue(_RUN, vector.duplicate, dst, value)

    def gather(self, dst: Tile, src: Tile) -> None:
        """Copies from a view with any strides, such as every second element."""
        self._issue(_RUN, vector.gather, dst, src)

    def brcb(self, dst: Tile, src: Tile) -> None:
        """Fills the 32-byte row i of dst with src[i]."""
        self._issue(_RUN, vector.brcb, dst, src)

    def block_max(self, dst: Tile, src: Tile) -> None:
        """Folds each 32 bytes of a row into one element."""
        self._issue(_RUN, vector.reduce, "block_max", dst, src)

    def block_sum(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, vector.reduce, "block_sum", dst, src)

    def repeat_max(self, dst: Tile, src: Tile) -> None:
        """Folds each 256 bytes of a row into one element."""
        self._issue(_RUN, vector.reduce, "repeat_max", dst, src)

    def repeat_sum(self, dst: Tile, src: Tile) -> None:
        self._issue(_RUN, vector.reduce, "repeat_sum", dst, src)

    def read_scalar(self, element: Tile) -> Scalar:
        """The scalar unit reads one element of UB. Flags with S, such as V_S, order it."""
        value = self._recorder.draft.new_scalar()
        self._issue(_RUN, scalar.read, value, element)
        return value

    def write_scalar(self, element: Tile, value: Scalar | float) -> None:
        self._issue(_RUN, scalar.write, element, value)

    def divide_scalar(self, dividend: Scalar | float, divisor: Scalar | float) -> Scalar:
        value = self._recorder.draft.new_scalar()
        self._issue(_RUN, scalar.divide, value, dividend, divisor)
        return value
