"""The instructions of a cube core."""

from typing import Any

from npusim.errors import fault
from npusim.isa.atomics import Atomic
from npusim.isa.fixpipe import SCALED_TYPES, scale_word
from npusim.isa.instruction import checked_tile, require
from npusim.isa.tile import Tile, on_partner
from npusim.lang.core import atomic_key
from npusim.lang.extensions import CubeExtensions
from npusim.lang.scalar import Scalar, plain_number
from npusim.program.builder import Builder

_PATHS = [("GM", "L1"), ("L1", "GM"), ("L1", "BT"), ("L1", "FB"), ("GM", "L0A"), ("GM", "L0B")]
_COPIES = {(src, dst, False): f"{src}>{dst}" for src, dst in _PATHS} | {
    ("L1", l0, transpose): f"L1>{l0}{' transposed' * transpose}" for l0 in ("L0A", "L0B") for transpose in (False, True)
}


class CubeCore(CubeExtensions):
    """Its pipes are MTE2 (from GM), MTE1 (L1 to L0A and L0B), M, FIX (out of L0C), and MTE3 (L1 to GM)."""

    def copy(self, dst: Tile, src: Tile, *, transpose: bool = False, atomic: Atomic | None = None) -> None:
        """GM to L1 or L0; L1 to L0A, L0B, BT, FB or GM. Only the move from L1 to L0 can transpose."""
        transpose, dst, src = bool(transpose), self._builder.relocatable(dst), self._builder.relocatable(src)
        key = _COPIES.get((src.region.space, dst.region.space, transpose))
        if key is None:
            raise fault(
                "illegal",
                f"a cube core has no {'transposing ' * transpose}copy from {src} to {dst}; it copies GM to L1, "
                "and L1 to L0A, L0B, BT, FB or GM, and fixpipe empties L0C",
            )
        if transpose and src.dtype == "int4x2":
            key = "L1>L0B transposed int4"
        self._issue(Builder.run, atomic_key(key, atomic) if atomic else key, dst, src)

    def copy_nz(self, dst: Tile, src: Tile) -> None:
        """GM to L1 or L0, for a tensor that is NZ in GM: [strips, rows, 32 bytes] becomes [rows, columns]."""
        space = checked_tile("copy_nz", dst, ("L1", "L0A", "L0B")).region.space
        self._issue(Builder.run, f"GM>{space} NZ", dst, self._builder.relocatable(src))

    def fill(self, dst: Tile, value: Scalar | float) -> None:
        """Fills a tile of L1, on MTE2, or of L0A or L0B, on MTE1."""
        space = checked_tile("fill", dst, ("L1", "L0A", "L0B")).region.space
        self._issue(Builder.run, f"fill {space}", dst, self._number(value))

    def mmad(
        self,
        c: Tile,
        a: Tile,
        b: Tile,
        *,
        accumulate: bool = False,
        unit_flag: int = 0,
        bias: Tile | None = None,
        hf32: bool = False,
    ) -> None:
        """c[m, n] in L0C = a[m, k] in L0A times the transpose of b[n, k] in L0B, plus c or `bias`[n] in BT.

        With the unit flag, a K loop passes 2, ..., 2, 3, and its fixpipe 3: they then need no flags.
        """
        key, mode = "mmad_accumulate" if accumulate else "mmad", " hf32" if hf32 else ""
        if bias is None:
            self._issue(Builder.mmad, unit_flag, key + mode, c, a, b)
        else:
            require(not accumulate, "mmad", "the sum starts from c or from a bias, not from both", c, bias)
            self._issue(Builder.mmad, unit_flag, "mmad_bias" + mode, c, a, b, bias)

    def fixpipe(
        self,
        dst: Tile,
        src: Tile,
        *,
        unit_flag: int = 0,
        vector_core: int | None = None,
        relu: bool = False,
        scale: Tile | Scalar | float | None = None,
        offset: int = 0,
        atomic: Atomic | None = None,
    ) -> None:
        """L0C to GM or L1, rounding fp32 to the destination's type.

        From int32 to fp16, and to 8 bits, it multiplies by `scale`: a number, or a word in FB for each column.
        On a chip with a direct path, `vector_core` 0 or 1 sends it to that core's UB instead.
        """
        vector_core, relu, scale, offset = map(plain_number, (vector_core, relu, scale, offset))
        dst = self._builder.relocatable(dst)
        if vector_core is not None:
            require(vector_core in (0, 1), "fixpipe", f"vector_core is 0 or 1, not {vector_core!r}", dst)
            dst = on_partner(checked_tile("fixpipe", dst, ("UB",)), vector_core)
        key = "L0C>UB" if vector_core is not None else "L0C>L1" if dst.region.space == "L1" else "L0C>GM"
        options: tuple[Any, ...] = ()
        if offset and (dst.item_bytes > 1 or isinstance(scale, Tile)):
            require(False, "fixpipe", "an offset needs an 8-bit result; with scales in FB, it is in their words", dst)
        if scale is not None and (dst.dtype, checked_tile("fixpipe", src, ("L0C",)).dtype) not in SCALED_TYPES:
            require(False, "fixpipe", "it scales only from int32 to fp16, and to int8 or uint8", dst, src)
        if isinstance(scale, Tile):
            key, options = f"{key} by column", (scale, relu)
        elif scale is not None or (dst.dtype, getattr(src, "dtype", "")) in SCALED_TYPES:
            word = scale_word(1 if scale is None else scale, offset, signed=dst.dtype != "uint8")
            key, options = f"{key} scaled", (word, relu)
        elif relu:
            key += " relu"
        self._issue(Builder.fixpipe, unit_flag, atomic_key(key, atomic) if atomic else key, dst, src, *options)
