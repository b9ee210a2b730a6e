"""Several chips in one run: each rank's memory system, and the links between them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from npusim.engine.bandwidth import Server
from npusim.engine.memory import Crossing, MemorySpec, MemorySystem, Moved, Mover, Transfer
from npusim.engine.moments import Link
from npusim.errors import Location, fault
from npusim.program.cores import CoreSpec
from npusim.program.cost import TICKS_PER_CYCLE, ticks


class Fabric:
    """Has the methods of a MemorySystem. A transfer goes to the memory of the rank that owns its address.

    The first axis of a `symmetric` allocation is the rank. Of any other allocation, each rank has a copy.
    """

    def __init__(self, spec: MemorySpec, ranks: int, symmetric: Collection[str]) -> None:
        self.memories = [MemorySystem(spec) for _ in range(ranks)]
        self._links, self._symmetric = spec.links, symmetric
        self._round_trip_ticks = ticks(spec.links.round_trip_us * spec.clock_mhz)
        self._ticks_per_ns = TICKS_PER_CYCLE * spec.clock_mhz / 1e3
        # They are given ticks in place of bytes, because reads and writes have different rates.
        self._servers: dict[tuple[int | None, int | None], Server] = defaultdict(lambda: Server(1, "link"))
        self._bytes: Counter[tuple[int, int]] = Counter()

    def reset_traffic(self) -> None:
        self._bytes.clear()
        for memory in self.memories:
            memory.reset_traffic()

    def reset_clock(self) -> None:
        self._servers.clear()
        for memory in self.memories:
            memory.reset_clock()

    def mover(self, core: CoreSpec) -> Mover:
        return partial(self._move, core.rank, [memory.mover(core) for memory in self.memories])

    def _move(
        self, rank: int, movers: Sequence[Mover], transfer: Transfer, registers: Sequence[Any], now: int, link: Link
    ) -> Moved:
        """The link is one more limit on the transfer, and its round trip is paid once."""
        if not transfer.band_bytes:  # the ranks share their stages, so they must number a tensor's cells alike
            for memory in self.memories:
                memory.place(transfer)
        owner = self._owner(rank, transfer, registers)
        free, done, _ = movers[owner](transfer, registers, now, link)
        if owner == rank:
            return free, done, None
        source, destination = (rank, owner) if transfer.write else (owner, rank)
        gb_per_s = self._links.write_gb_per_s if transfer.write else self._links.read_gb_per_s
        busy = int(transfer.nbytes / gb_per_s * self._ticks_per_ns)
        served = max(server.reserve(now, busy, link) for server in self._path(source, destination))
        self._bytes[source, destination] += transfer.nbytes
        latency, free = done - free, max(free, served)
        done = free + latency + self._round_trip_ticks
        if link:
            done = link(done, link(free + latency, free, "gm_latency"), "link_latency")
        return free, done, Crossing(source, destination, served - busy, served)

    def _owner(self, rank: int, transfer: Transfer, registers: Sequence[Any]) -> int:
        """The rank whose memory a transfer of `rank` touches."""
        tile = transfer.access.tile
        if tile.region.allocation not in self._symmetric:
            return rank
        share_bytes, first = tile.region.nbytes // len(self.memories), tile.address(registers)
        owner, last = first // share_bytes, (first + tile.span_bytes - 1) // share_bytes
        if transfer.second:
            last = transfer.second.address(registers) // share_bytes if last == owner else last
        if last != owner:
            problem = f"{tile} lies on ranks {owner} to {last}; an instruction reaches one rank, so index that axis"
            raise fault("out_of_bounds", problem, Location(buffer=f"GM {tile.region.name}"))
        return owner

    def _path(self, source: int, destination: int) -> list[Server]:
        """Either the direct link between the two ranks, or their ports to the switch."""
        package = self._links.package_ranks
        if self._links.topology == "mesh" or source // package == destination // package:
            return [self._servers[source, destination]]
        return [self._servers[source, None], self._servers[None, destination]]

    def traffic(self) -> dict[str, Any]:
        """Totals over the ranks, and the bytes that went each way between two."""
        each = [memory.traffic() for memory in self.memories]
        totals = {key: sum(traffic[key] for traffic in each) for key in each[0]}
        hit_bytes = sum(traffic["l2_hit_ratio"] * traffic["gm_read_bytes"] for traffic in each)
        links = [{"from": a, "to": b, "bytes": nbytes} for (a, b), nbytes in sorted(self._bytes.items())]
        return totals | {"l2_hit_ratio": hit_bytes / (totals["gm_read_bytes"] or 1), "ranks": len(each), "links": links}
