"""The instructions of a cube core."""

from npusim.errors import fault
from npusim.isa.instruction import checked_tile, require
from npusim.isa.tile import Tile, on_partner
from npusim.lang.core import Core
from npusim.program.builder import Builder

_COPIES = {("GM", "L1", False): "GM>L1"} | {
    ("L1", l0, transpose): f"L1>{l0}{' transposed' * transpose}" for l0 in ("L0A", "L0B") for transpose in (False, True)
}


class CubeCore(Core):
    """Its pipes are MTE2 (GM to L1), MTE1 (L1 to L0A and L0B), M, and FIX (out of L0C)."""

    def copy(self, dst: Tile, src: Tile, *, transpose: bool = False) -> None:
        """GM to L1, or L1 to L0A or L0B. Only the move to L0 can transpose."""
        dst, src = self._builder.relocatable(dst), self._builder.relocatable(src)
        key = _COPIES.get((src.region.space, dst.region.space, bool(transpose)))
        if key is None:
            raise fault(
                "illegal",
                f"a cube core has no {'transposing ' * transpose}copy from {src} to {dst}; it copies GM to L1, "
                "and L1 to L0A or L0B, and fixpipe empties L0C",
            )
        self._issue(Builder.run, key, dst, src)

    def copy_nz(self, dst: Tile, src: Tile) -> None:
        """GM to L1 for a tensor that is NZ in GM: [strips, rows, 32 bytes] becomes [rows, columns]."""
        self._issue(Builder.run, "GM>L1 NZ", dst, self._builder.relocatable(src))

    def mmad(self, c: Tile, a: Tile, b: Tile, *, accumulate: bool = False, unit_flag: int = 0) -> None:
        """c[m, n] in L0C = a[m, k] in L0A times the transpose of b[n, k] in L0B, plus c if `accumulate`.

        With the unit flag, a K loop passes 2, ..., 2, 3, and its fixpipe 3: they then need no flags.
        """
        self._issue(Builder.mmad, unit_flag, accumulate, c, a, b)

    def fixpipe(self, dst: Tile, src: Tile, *, unit_flag: int = 0, vector_core: int | None = None) -> None:
        """L0C to GM or L1, rounding fp32 to the destination's type.

        On a chip with a direct path, `vector_core` 0 or 1 sends it to that core's UB instead.
        """
        dst = self._builder.relocatable(dst)
        if vector_core is not None:
            require(vector_core in (0, 1), "fixpipe", f"vector_core is 0 or 1, not {vector_core!r}", dst)
            dst = on_partner(checked_tile("fixpipe", dst, ("UB",)), vector_core)
        key = "L0C>UB" if vector_core is not None else "L0C>L1" if dst.region.space == "L1" else "L0C>GM"
        self._issue(Builder.fixpipe, unit_flag, key, dst, src)
