"""A core that reads the same place in GM again and again is waiting for another core's write."""

from collections.abc import Sequence
from typing import Any

from npusim.ascendc.places import CallSite
from npusim.ascendc.windows import Access, Window
from npusim.program.builder import Builder
from npusim.program.ops import Request, Watch
from npusim.program.signals import SCALAR


class Polling:
    """One core's rounds. A round is what it issues up to a value that it has to wait for."""

    def __init__(self) -> None:
        self._latest: tuple[Access, int] | None = None  # the last read of GM, and its offset
        self._site = CallSite("", 0)
        self._watch = Watch()

    def note(self, issued: Sequence[tuple[Window, list[Any]]]) -> None:
        """Marks a read as polling if a round only repeats it. The race check then takes it for synchronisation."""
        self._site = issued[-1][0].last_site
        accesses = [(each, registers[each.number]) for window, registers in issued for each in window.calls.accesses]
        reads = [(each, offset) for each, offset in accesses if not each.writes and each.allocation]
        if not reads:
            return
        self._watch.allocations |= {each.allocation.device_name for each, _ in reads if each.allocation}
        before, self._latest = self._latest, reads[-1]
        access, offset = self._latest
        if before and before[0].op.site is access.op.site and before[1] == offset and len(reads) == len(accesses):
            assert isinstance(access.op.site, CallSite)
            access.op.site.polls = True

    def sleep(self, builder: Builder) -> Request:
        """For a core whose rounds will be the same until GM changes."""
        polled = self._latest and self._latest[0].allocation
        self._watch.name = f"a write to {polled.name}" if polled else "a value to change"
        builder.label = self._site.stage
        return Request("sleep", builder.op(self._site, "wait", SCALAR, 0), self._watch)
