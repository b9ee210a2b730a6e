"""The calls that only a chip with direct paths and a register-based vector unit has. Other chips refuse them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from npusim.errors import fault
from npusim.isa.functions.function import KEY
from npusim.isa.instruction import checked_tile, require
from npusim.isa.tile import Tile, on_partner
from npusim.lang.core import Core
from npusim.lang.vector_function import VectorFunction
from npusim.program.builder import Builder


class CubeExtensions(Core):
    def fixpipe_split(self, dst: Tile, src: Tile, by: Literal["rows", "columns"]) -> None:
        """L0C to the UB of both vector cores at once. Each gets one half, at `dst`, with no conversion."""
        require(by in ("rows", "columns"), "fixpipe_split", f'it splits by "rows" or "columns", not {by!r}', src)
        halves = (on_partner(checked_tile("fixpipe_split", dst, ("UB",)), partner) for partner in (0, 1))
        self._issue(Builder.run, f"L0C>both UBs, split by {by}", *halves, src)

    def copy_to_ub(self, dst: Tile, src: Tile, vector_core: int) -> None:
        """L1 to the UB of vector core 0 or 1, on MTE1."""
        require(vector_core in (0, 1), "copy_to_ub", f"vector_core is 0 or 1, not {vector_core!r}", dst)
        self._issue(Builder.run, "L1>UB", on_partner(checked_tile("copy_to_ub", dst, ("UB",)), vector_core), src)

    def copy_scales(self, dst: Tile, src: Tile) -> None:
        """L1 to SCALE_A or SCALE_B, on MTE1: the E8M0 scales of an operand of `mmad_mx`, as uint8 [k / 32, rows]."""
        self._issue(Builder.run, f"L1>{checked_tile('copy_scales', dst, ('SCALE_A', 'SCALE_B')).space}", dst, src)

    def mmad_mx(
        self, c: Tile, a: Tile, b: Tile, a_scales: Tile, b_scales: Tile, *, accumulate: bool = False, unit_flag: int = 0
    ) -> None:
        """An mmad of fp8, in which each run of 32 elements along k is multiplied by 2 ** (its scale - 127)."""
        key = f"{'mmad_accumulate' if accumulate else 'mmad'} with MX scales"
        self._issue(Builder.mmad, unit_flag, key, c, a, b, a_scales, b_scales)


class VectorExtensions(Core):
    def copy_nz(self, dst: Tile, src: Tile) -> None:
        """UB to the cube's L1, for a tile that is NZ in UB: [strips, rows, 32 bytes] becomes [rows, columns]."""
        self._issue(Builder.run, "UB>L1 NZ", on_partner(checked_tile("copy_nz", dst, ("L1",)), 0), src)

    @contextmanager
    def function(self, name: str) -> Iterator[VectorFunction]:
        """Records a vector function, and issues it to V as one instruction. In a stage, it is recorded only once."""
        recorder, draft = VectorFunction(str(name), self._builder.memos.gm_tiles), self._builder.draft
        issued = len(draft.ops)
        yield recorder
        if self._builder.draft is not draft or len(draft.ops) != issued:
            raise fault("illegal", f"vector function {name}: flags, locks and the core's other calls go outside it")
        function, operands = recorder._finish()
        self._issue(Builder.run, KEY, function, *map(self._number, operands))
