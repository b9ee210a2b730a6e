"""A vector core's calls that compute lane by lane."""

from npusim.isa import casts
from npusim.isa.casts import Rounding
from npusim.isa.instruction import checked_tile, require
from npusim.isa.tile import Tile
from npusim.lang.core import Core
from npusim.lang.scalar import Scalar
from npusim.program.builder import Builder

_MASKED = Builder.masked


class Arithmetic(Core):
    """Bit j of `mask` turns on lane j of each repeat of each row. A lane that is off keeps its value."""

    def add(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "add", dst, a, b)

    def sub(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "sub", dst, a, b)

    def mul(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "mul", dst, a, b)

    def div(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "div", dst, a, b)

    def max(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "max", dst, a, b)

    def min(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "min", dst, a, b)

    def adds(self, dst: Tile, src: Tile, value: Scalar | float, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "adds", dst, src, self._number(value))

    def muls(self, dst: Tile, src: Tile, value: Scalar | float, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "muls", dst, src, self._number(value))

    def maxs(self, dst: Tile, src: Tile, value: Scalar | float, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "maxs", dst, src, self._number(value))

    def mins(self, dst: Tile, src: Tile, value: Scalar | float, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "mins", dst, src, self._number(value))

    def axpy(self, dst: Tile, src: Tile, value: Scalar | float, *, mask: int | None = None) -> None:
        """dst += src * value."""
        self._issue(_MASKED, mask, "axpy", dst, src, self._number(value))

    def mul_add_dst(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        """dst += a * b."""
        self._issue(_MASKED, mask, "mul_add_dst", dst, a, b)

    def fused_mul_add(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        """dst = dst * a + b."""
        self._issue(_MASKED, mask, "fused_mul_add", dst, a, b)

    def abs(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "abs", dst, src)

    def relu(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "relu", dst, src)

    def leaky_relu(self, dst: Tile, src: Tile, value: Scalar | float, *, mask: int | None = None) -> None:
        """Multiplies the negative elements by `value`."""
        self._issue(_MASKED, mask, "leaky_relu", dst, src, self._number(value))

    def exp(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "exp", dst, src)

    def ln(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "ln", dst, src)

    def sqrt(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "sqrt", dst, src)

    def rsqrt(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "rsqrt", dst, src)

    def reciprocal(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "reciprocal", dst, src)

    def bit_and(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "bit_and", dst, a, b)

    def bit_or(self, dst: Tile, a: Tile, b: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "bit_or", dst, a, b)

    def bit_not(self, dst: Tile, src: Tile, *, mask: int | None = None) -> None:
        self._issue(_MASKED, mask, "bit_not", dst, src)

    def shift_left(self, dst: Tile, src: Tile, bits: int, *, mask: int | None = None) -> None:
        """A signed type keeps its sign bit."""
        self._issue(_MASKED, mask, "shift_left", dst, src, bits)

    def shift_right(self, dst: Tile, src: Tile, bits: int, *, rounds: bool = False, mask: int | None = None) -> None:
        """Arithmetic for a signed type. `rounds` adds the last bit that is shifted out."""
        self._issue(_MASKED, mask, "shift_right", dst, src, bits, rounds)

    def duplicate(self, dst: Tile, value: Scalar | float, *, mask: int | None = None) -> None:
        """Fills a tile with one value."""
        self._issue(_MASKED, mask, "duplicate", dst, self._number(value))

    def cast(
        self,
        dst: Tile,
        src: Tile,
        *,
        rounding: Rounding = "rint",
        saturate: bool = True,
        scale: Scalar | float | None = None,
        mask: int | None = None,
    ) -> None:
        """Converts to the destination's type. Without `saturate`, an integer that is too large keeps its low bits.

        `scale` multiplies, from int32 to fp16.
        """
        key = casts.key_for(checked_tile("cast", dst, ("UB",)).dtype, checked_tile("cast", src, ("UB",)).dtype)
        if key != "cast by mode":
            require(mask is None and scale is None, "cast", "int4x2 takes no mask and no scale", dst, src)
        elif scale is not None:
            return self._issue(_MASKED, mask, "cast scaled", dst, src, self._number(scale))
        elif rounding == "rint" and saturate:
            return self._issue(_MASKED, mask, "cast", dst, src)
        return self._issue(_MASKED, mask, key, dst, src, rounding, saturate)
