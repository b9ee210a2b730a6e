"""Finds the parts of outputs that no instruction writes, and what wrote a given byte. It needs no values."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from npusim.checks.footprint import CELL_BYTES, Pattern, byte_range, cell_masks
from npusim.engine.events import Executed, Observer
from npusim.errors import Finding, Location
from npusim.isa.tile import Tile
from npusim.program.ops import Op, Site

_FULL = (1 << CELL_BYTES) - 1
_WRITERS_SHOWN = 3


class Coverage(Observer):
    def __init__(self, outputs: Iterable[Tile]) -> None:
        self._outputs = list(outputs)
        self._written: dict[str, dict[int, int]] = {tile.region.name: defaultdict(int) for tile in self._outputs}
        self._writers: dict[str, dict[Site, tuple[Op, str]]] = defaultdict(dict)

    def executed(self, event: Executed) -> None:
        pipe, step = event.pipe, event.step
        if (tile := step.written) and tile.region.name in self._written:
            cells = self._written[tile.region.name]
            self._writers[tile.region.name].setdefault(step.runs[0].site, (step.runs[0], pipe.core.name))
            first, offset = divmod(tile.address(event.registers), CELL_BYTES)
            for index, mask in cell_masks(Pattern.of(tile), offset):
                written = cells[first + index] | mask
                cells[first + index] = _FULL if written == _FULL else written  # full cells share one mask

    def findings(self) -> dict[str, Finding]:
        """By the output's name."""
        findings = {}
        for tile in self._outputs:
            name, nbytes = tile.region.name, tile.region.nbytes
            missing_bytes, span = 0, None
            for start in range(0, nbytes, CELL_BYTES):
                wanted = _FULL >> max(0, start + CELL_BYTES - nbytes)
                if missing := wanted & ~self._written[name].get(start // CELL_BYTES, 0):
                    missing_bytes += missing.bit_count()
                    first, last = byte_range(missing, start)
                    span = span[0] if span else first, last
            if span:
                index = [int(i) for i in np.unravel_index(span[0] // tile.item_bytes, tile.shape)]
                count = f"{missing_bytes // tile.item_bytes} of {tile.size} elements of {name}"
                problem = f"{count} are never written; the first is {name}{index}"
                gap = Location(buffer=f"GM {name}", byte_range=span, note="holds the gaps")
                writers = [
                    op.location(core, note=f"writes the rest of {name}") for op, core in self._writers[name].values()
                ]
                findings[name] = Finding("uninitialized", problem, (gap, *writers[:_WRITERS_SHOWN]))
        return findings


class LastWriters(Observer):
    """For some bytes of GM, each given as (tensor's name, offset): the last instruction that wrote it, and its core."""

    def __init__(self, wanted: Iterable[tuple[str, int]]) -> None:
        self._wanted = list(wanted)
        self._found: dict[tuple[str, int], tuple[Op, str]] = {}

    def executed(self, event: Executed) -> None:
        if not (tile := event.step.written):
            return
        for name, byte in self._wanted:
            if name == tile.region.name and 0 <= (offset := byte - tile.address(event.registers)) < tile.span_bytes:
                cell, bit = divmod(offset, CELL_BYTES)
                if dict(cell_masks(Pattern.of(tile), 0)).get(cell, 0) >> bit & 1:
                    self._found[name, byte] = event.step.runs[0], event.pipe.core.name

    def location(self, name: str, byte: int, nbytes: int) -> Location:
        buffer, span = f"GM {name}", (byte, byte + nbytes)
        if (name, byte) not in self._found:
            return Location(buffer=buffer, byte_range=span, note="no instruction writes that element")
        op, core = self._found[name, byte]
        return op.location(core, buffer=buffer, byte_range=span, note="writes that element")
