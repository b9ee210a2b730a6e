"""A scalar unit reaches GM through its own write-back cache, which nothing keeps coherent.

The values here are those of a coherent memory. This check reports where the chip's would differ. It assumes that no
line is evicted early, and that the end of a launch cleans the cache.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from npusim.checks.footprint import Access, Pattern
from npusim.checks.order import Clock
from npusim.checks.tally import Tally
from npusim.engine.requests import burst_starts
from npusim.errors import Finding, Location
from npusim.isa.scalar import CACHE_LINE_BYTES

CACHE_USES = {"read_scalar": "through", "write_scalar": "through", "clean cache line": "clean", "clean cache": "clean"}

_CLEAN = "data_cache_clean_and_invalid"
_UNSEEN = (
    f"a scalar store stays in its core's data cache, so this access does not see it. Call {_CLEAN} after the store"
)
_STALE = f"a scalar load can return what its data cache held before this write. Call {_CLEAN} before the load"
_SHARED = (
    f"two cores store to one line of {CACHE_LINE_BYTES} bytes, and each writes the whole line back over the other's. "
    f"Give each core lines of its own, or order them and call {_CLEAN} between"
)


class Use(NamedTuple):
    """One execution of an access to GM."""

    core: str
    access: Access
    registers: Any

    @property
    def address(self) -> int:
        return self.access.tile.address(self.registers)

    def location(self) -> Location:
        return self.access.location(self.core, (self.address, self.address + self.access.tile.span_bytes))


@dataclass(slots=True)
class _Line:
    """One core's copy of a line. Each list has the bytes of the line, as bits, with the access that touched them."""

    stores: dict[int, Use] = field(default_factory=dict)  # that have not been written back
    missed: dict[int, Use] = field(default_factory=dict)  # writes by others since the line was fetched


class DataCaches:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self.lines: dict[str, dict[int, dict[str, _Line]]] = {}  # by allocation, line and core
        self._held: dict[str, set[tuple[str, int]]] = defaultdict(set)  # by core
        self._written_back: dict[tuple[str, int], tuple[int, int, Use]] = {}  # the latest: its pipe, step and store

    def scalar(self, use: Use, clock: Clock) -> None:
        """A load or a store through the cache."""
        allocation, (number, first) = use.access.tile.region.allocation, divmod(use.address, CACHE_LINE_BYTES)
        touched, copies = ((1 << use.access.tile.item_bytes) - 1) << first, self.lines.setdefault(allocation, {})
        holders = copies.setdefault(number, {})
        line = holders.setdefault(use.core, _Line())
        self._held[use.core].add((allocation, number))
        theirs = [each for core, other in holders.items() if core != use.core for each in other.stores.items()]
        if not use.access.write:
            others = [other for other in holders.values() if other is not line and other.stores]

            def sees_it_later() -> bool:
                return use.access.op.site.polls and not any(
                    one is other for one in others for other in holders.values()
                )

            self._report_any(_UNSEEN, (store for bits, store in theirs if bits & touched), use, sees_it_later)
            self._report_any(_STALE, (write for bits, write in line.missed.items() if bits & touched), use)
            return
        lost = [store for _, store in theirs] + [write for bits, write in line.missed.items() if bits & ~touched]
        if (back := self._written_back.get((allocation, number))) and back[0] != clock.number:
            lost += [back[2]] * (back[1] > clock.seen[back[0]])
        self._report_any(_SHARED, iter(lost), use)
        line.stores[touched] = use

    def direct(self, use: Use) -> None:
        """An access that passes the caches by, as every copy does."""
        tile, start = use.access.tile, use.address
        copies, pattern = self.lines[tile.region.allocation], Pattern.of(tile)
        spanned = range(start // CACHE_LINE_BYTES, (start + tile.span_bytes - 1) // CACHE_LINE_BYTES + 1)
        numbers = (
            [n for n in spanned if n in copies] if len(spanned) < len(copies) else [n for n in copies if n in spanned]
        )
        for number in numbers:
            starts = burst_starts(start - number * CACHE_LINE_BYTES, pattern.axes)
            touched = 0
            for first in starts[(starts < CACHE_LINE_BYTES) & (starts + pattern.run_bytes > 0)].tolist():
                touched |= (1 << min(first + pattern.run_bytes, CACHE_LINE_BYTES)) - (1 << max(first, 0))
            for line in copies[number].values() if touched else ():
                hit = (store for bits, store in line.stores.items() if bits & touched or use.access.write)
                self._report_any(_UNSEEN, hit, use)
                if use.access.write:
                    line.missed[touched] = use

    def clean(self, core: str, element: Use | None, clock: Clock) -> list[Use]:
        """Drops the line of `element`, or all the core's lines. Returns the stores that reach GM only now."""
        held, stores = self._held[core], []
        wanted = element and {(element.access.tile.region.allocation, element.address // CACHE_LINE_BYTES)}
        for allocation, number in sorted(held & wanted if wanted else held):
            held.remove((allocation, number))
            holders = self.lines[allocation][number]
            line = holders.pop(core)
            for other in holders.values():
                other.missed |= line.stores
            for store in line.stores.values():
                self._written_back[allocation, number] = clock.number, clock.steps, store
                stores.append(store)
            if not holders:
                del self.lines[allocation][number]
        return stores

    def _report_any(self, problem: str, earlier: Iterator[Use], later: Use, unless: Callable[[], bool] = bool) -> None:
        if first := next(earlier, None):
            key = "cache", problem, first.access.op.site, later.access.op.site
            self._tally.add(key, lambda: Finding("cache", problem, (first.location(), later.location())), unless)
