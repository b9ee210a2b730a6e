"""The instructions of a cube core."""

from npusim.engine.ops import Interlock, Op
from npusim.errors import fault
from npusim.isa import cube, moves
from npusim.isa.instruction import ticks
from npusim.isa.tile import Tile
from npusim.lang import signals
from npusim.lang.core import Core


class CubeCore(Core):
    """Pipes MTE2 (GM to L1), MTE1 (L1 to L0A and L0B), M, and FIX (out of L0C)."""

    _kind = "cube"
    _cross_modes = (0, 2)

    def copy(self, dst: Tile, src: Tile, *, transpose: bool = False) -> None:
        """GM to L1, or L1 to L0A or L0B. Only the move to L0 can transpose."""
        dst, src = self._recorder.movable(dst), self._recorder.movable(src)
        path = src.region.space, dst.region.space
        if path == ("GM", "L1") and not transpose:
            self._issue(Core._instruction, moves.gm_to_l1, dst, src)
        elif path in (("L1", "L0A"), ("L1", "L0B")):
            self._issue(Core._instruction, moves.l1_to_l0, dst, src, transpose)
        else:
            raise fault(
                "illegal",
                f"a cube core has no {'transposing ' * transpose}copy from {src} to {dst}; it copies GM to L1, "
                "and L1 to L0A or L0B, and fixpipe empties L0C",
            )

    def copy_nz(self, dst: Tile, src: Tile) -> None:
        """GM to L1 for a tensor that is NZ in GM: [strips, rows, 32 bytes] becomes [rows, columns]."""
        self._issue(Core._instruction, moves.nz_to_l1, dst, self._recorder.movable(src))

    def mmad(self, c: Tile, a: Tile, b: Tile, *, accumulate: bool = False, unit_flag: int = 0) -> None:
        """c[m, n] in L0C = a[m, k] in L0A times the transpose of b[n, k] in L0B, plus c if `accumulate`.

        With the unit flag, a K loop passes 2, ..., 2, 3, and its fixpipe 3: they then need no flags.
        """
        self._issue(CubeCore._mmad, c, a, b, accumulate, unit_flag)

    def fixpipe(self, dst: Tile, src: Tile, *, unit_flag: int = 0, vector_core: int | None = None) -> None:
        """L0C to GM or L1, rounding fp32 to the destination's type.

        On a chip with a direct path, `vector_core` 0 or 1 sends it to that core's UB instead.
        """
        self._issue(CubeCore._fixpipe, self._recorder.movable(dst), src, unit_flag, vector_core)

    def _mmad(self, c: Tile, a: Tile, b: Tile, accumulate: bool, unit_flag: int) -> Op:
        if unit_flag not in (0, 2, 3):
            raise fault("flag", f"mmad has unit_flag {unit_flag!r}; it is 0 (off), 2 (hold) or 3 (hand over)")
        op = self._instruction(cube.mmad, c, a, b, accumulate)
        if unit_flag and not accumulate:
            op.follows = self._unit_flag(c, "M")
        if unit_flag == 3:
            op.leads = self._unit_flag(c, "FIX")
        return op

    def _fixpipe(self, dst: Tile, src: Tile, unit_flag: int, vector_core: int | None) -> Op:
        if unit_flag not in (0, 3):
            raise fault("flag", f"fixpipe has unit_flag {unit_flag!r}; it is 0 (off) or 3 (hand back)")
        op = self._instruction(moves.fixpipe, dst, src, vector_core)
        if unit_flag:
            op.follows, op.leads = self._unit_flag(src, "FIX"), self._unit_flag(src, "M")
        return op

    def _unit_flag(self, l0c: Tile, waiter: str) -> Interlock:
        return signals.unit_flag(l0c.offset, waiter, max(1, ticks(self._chip.unit_flag_cycles)))
