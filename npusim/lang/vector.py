"""The instructions of a vector core."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from npusim.engine.ops import Op
from npusim.errors import fault
from npusim.hardware import Chip
from npusim.isa import moves, scalar, vector
from npusim.isa.instruction import Instruction
from npusim.isa.register import Scalar
from npusim.isa.tile import Tile
from npusim.lang.core import Core


class VectorCore(Core):
    """Pipes MTE2 (GM to UB), V, and MTE3 (UB to GM).

    The destination comes first. A source with 1 on an axis repeats along it: [1, n] is one row for all
    rows, and [rows, 1] is the first lane of the blocks that `brcb` filled.
    """

    _kind = "vector"
    _cross_modes = (0, 1, 2)

    def __init__(self, chip: Chip, group: int, stages: dict[Any, Any], sub_index: int) -> None:
        super().__init__(chip, group, stages)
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

    def _run(self, instruction: Instruction) -> Op:
        op = super()._run(instruction)
        if self._recorder.draft.chained and instruction.pipe == "V":
            self._sync_op("barrier", "V")
        return op

    def copy(self, dst: Tile, src: Tile) -> None:
        """GM to UB, UB to GM, or UB to UB on the V pipe."""
        build = {("GM", "UB"): moves.gm_to_ub, ("UB", "GM"): moves.ub_to_gm, ("UB", "UB"): vector.copy}
        if (src.space, dst.space) not in build:
            raise fault("illegal", f"a vector core has no copy from {src} to {dst}; it copies GM to UB and back")
        self._run(build[src.space, dst.space](self._chip, dst, src))

    def add(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._run(vector.elementwise(self._chip, "add", dst, a, b))

    def sub(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._run(vector.elementwise(self._chip, "sub", dst, a, b))

    def mul(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._run(vector.elementwise(self._chip, "mul", dst, a, b))

    def div(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._run(vector.elementwise(self._chip, "div", dst, a, b))

    def max(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._run(vector.elementwise(self._chip, "max", dst, a, b))

    def min(self, dst: Tile, a: Tile, b: Tile) -> None:
        self._run(vector.elementwise(self._chip, "min", dst, a, b))

    def adds(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._run(vector.elementwise(self._chip, "adds", dst, src, scalar=value))

    def muls(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._run(vector.elementwise(self._chip, "muls", dst, src, scalar=value))

    def maxs(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._run(vector.elementwise(self._chip, "maxs", dst, src, scalar=value))

    def mins(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        self._run(vector.elementwise(self._chip, "mins", dst, src, scalar=value))

    def axpy(self, dst: Tile, src: Tile, value: Scalar | float) -> None:
        """dst += src * value."""
        self._run(vector.elementwise(self._chip, "axpy", dst, src, scalar=value))

    def abs(self, dst: Tile, src: Tile) -> None:
        self._run(vector.elementwise(self._chip, "abs", dst, src))

    def exp(self, dst: Tile, src: Tile) -> None:
        self._run(vector.elementwise(self._chip, "exp", dst, src))

    def ln(self, dst: Tile, src: Tile) -> None:
        self._run(vector.elementwise(self._chip, "ln", dst, src))

    def sqrt(self, dst: Tile, src: Tile) -> None:
        self._run(vector.elementwise(self._chip, "sqrt", dst, src))

    def bit_and(self, dst: Tile, a: Tile, b: Tile) -> None:
        """On int16."""
        self._run(vector.bit_and(self._chip, dst, a, b))

    def shift_left(self, dst: Tile, src: Tile, bits: int) -> None:
        """On int16. Bits that leave at the top are lost."""
        self._run(vector.shift_left(self._chip, dst, src, bits))

    def cast(self, dst: Tile, src: Tile) -> None:
        """Converts to the destination's type, rounding to nearest with ties to even."""
        self._run(vector.cast(self._chip, dst, src))

    def duplicate(self, dst: Tile, value: Scalar | float) -> None:
        """Fills a tile with one value."""
        self._run(vector.duplicate(self._chip, dst, value))

    def gather(self, dst: Tile, src: Tile) -> None:
        """Copies from a view with any strides, such as every second element."""
        self._run(vector.gather(self._chip, dst, src))

    def brcb(self, dst: Tile, src: Tile) -> None:
        """Fills the 32-byte row i of dst with src[i]."""
        self._run(vector.brcb(self._chip, dst, src))

    def block_max(self, dst: Tile, src: Tile) -> None:
        """Folds each 32 bytes of a row into one element."""
        self._run(vector.reduce(self._chip, "block_max", dst, src))

    def block_sum(self, dst: Tile, src: Tile) -> None:
        self._run(vector.reduce(self._chip, "block_sum", dst, src))

    def repeat_max(self, dst: Tile, src: Tile) -> None:
        """Folds each 256 bytes of a row into one element."""
        self._run(vector.reduce(self._chip, "repeat_max", dst, src))

    def repeat_sum(self, dst: Tile, src: Tile) -> None:
        self._run(vector.reduce(self._chip, "repeat_sum", dst, src))

    def read_scalar(self, element: Tile) -> Scalar:
        """The scalar unit reads one element of UB. Flags with S, such as V_S, order it."""
        value = self._recorder.draft.new_scalar()
        self._run(scalar.read(self._chip, value, element))
        return value

    def write_scalar(self, element: Tile, value: Scalar | float) -> None:
        self._run(scalar.write(self._chip, element, value))

    def divide_scalar(self, dividend: Scalar | float, divisor: Scalar | float) -> Scalar:
        value = self._recorder.draft.new_scalar()
        self._run(scalar.divide(self._chip, value, dividend, divisor))
        return value
