"""The two ways to merge the parts of a KV split. `merged` returns whether this CTA holds the merged result."""

from collections import Counter
from collections.abc import Generator, Sequence
from typing import Any

from npusim.lang import Channel, Index, Tile, stage
from npusim.lang.gpu import Cta

from .plan import Item
from .rows import FACTOR, Outputs, Shared


class ThroughGm:
    """Each CTA stores its part to GM and increments a counter. The last CTA to do so merges all parts."""

    def __init__(self, shared: Shared, outputs: Sequence[Outputs]) -> None:
        self._outputs = outputs
        if shared.parts:
            self._parts = shared.launch.workspace("parts", (shared.parts, *shared.plan.part_shape), "fp32")
        self._counters: dict[int, Channel[None]] = {}
        self._arrivals: Counter[int] = Counter()

    def merged(self, core: Cta, item: Item) -> Generator[Any, Any, bool]:
        self._save(core, item.tokens, item.first_part + item.part)
        core.fence()
        counter = self._counters.setdefault(item.first_part, Channel("the parts of a KV split"))
        yield from counter.put(core, None)
        self._arrivals[item.first_part] += 1
        if self._arrivals[item.first_part] < item.parts:
            return False
        for _ in range(item.parts):
            yield from counter.get(core)
        self._merge(core, item.tokens, item.parts, item.first_part)
        return True

    @stage("merge")
    def _save(self, core: Cta, tokens: int, part: Index) -> None:
        for each in self._outputs:
            for dst, src in _part_copies(each, tokens, self._parts[part]):
                core.warpgroups[each.warpgroup].store(dst, src)

    @stage("merge")
    def _merge(self, core: Cta, tokens: int, parts: int, first: Index) -> None:
        _merge(core, self._outputs, tokens, self._parts[first : first + parts])


class ThroughCluster:
    """The parts run side by side as a cluster. All write into the first CTA's shared memory, and that one merges."""

    def __init__(self, shared: Shared, outputs: Sequence[Outputs]) -> None:
        self._outputs = outputs
        # This overlays Q, K and V, which are no longer needed once the whole cluster has finished its keys.
        shape = (shared.plan.cluster, *shared.plan.part_shape)
        self._parts = shared.launch.buffer("SMEM", "parts", shape, "fp32", at=0)

    def merged(self, core: Cta, item: Item) -> Generator[Any, Any, bool]:
        self._gather(core, item.tokens, item.part, not item.tiles)
        yield from ()
        return item.part == 0

    @stage("merge")
    def _gather(self, core: Cta, tokens: int, part: int, empty: bool) -> None:
        core.sync_cluster()
        for each in self._outputs:
            wg = core.warpgroups[each.warpgroup]
            if empty:
                each.clear(wg, tokens)
            for dst, src in _part_copies(each, tokens, self._parts[part]):
                wg.store_in_cluster(0, dst, src)
        core.sync_cluster()
        if part == 0:
            _merge(core, self._outputs, tokens, self._parts)


def _part_copies(outputs: Outputs, tokens: int, part: Tile) -> list[tuple[Tile, Tile]]:
    """Where in `part` a consumer's statistics and outputs go, as (destination, source)."""
    o, stats = outputs.tiles(tokens)
    saved = part[outputs.consumer, : o.shape[0]]
    return [(saved[:, :2], stats[:, :FACTOR]), (saved[:, 2:], o)]


def _merge(core: Cta, outputs: Sequence[Outputs], tokens: int, parts: Tile) -> None:
    for each in outputs:
        o, stats = each.tiles(tokens)
        core.warpgroups[each.warpgroup].merge(o, stats, parts[:, each.consumer, : o.shape[0]])
