"""Several chips in one run: each rank's memory system, and the links between them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from npusim.engine.l2 import Server
from npusim.engine.memory import MemorySystem, Transfer
from npusim.errors import Location, fault
from npusim.hardware import Chip
from npusim.isa.instruction import TICKS_PER_CYCLE, ticks


class Crossing(NamedTuple):
    """A transfer's turn on the way between two ranks. Its data moves from `source` to `destination`."""

    source: int
    destination: int
    start: int
    end: int
    servers: list[Server]


class Fabric:
    """A transfer goes to the rank that owns its address: `symmetric` tensors have the rank as their first axis.

    Of any other tensor, each rank has a copy.
    """

    def __init__(self, chip: Chip, ranks: int, symmetric: Collection[str]) -> None:
        assert chip.links
        self.memories = [MemorySystem(chip) for _ in range(ranks)]
        self.round_trip_ticks = ticks(chip.links.round_trip_us * chip.clock_mhz)
        self._links, self._symmetric = chip.links, symmetric
        self._ticks_per_ns = TICKS_PER_CYCLE * chip.clock_mhz / 1e3
        self.settle()

    def settle(self) -> None:
        """Starts a launch. Each L2 keeps what an earlier one left."""
        for memory in self.memories:
            memory.settle()
        self._servers: dict[tuple[int | None, int | None], Server] = defaultdict(lambda: Server(1))  # in ticks
        self._bytes: Counter[tuple[int, int]] = Counter()
        # For observers: the memory that the latest transfer touched, and its way there if that is another rank's.
        self.touched = self.memories[0]
        self.crossing: Crossing | None = None

    def move(self, rank: int, transfer: Transfer, registers: Sequence[Any], now: int) -> tuple[int, int]:
        """As `MemorySystem.move`. The link is one more limit, and its round trip is paid once."""
        if not transfer.band_bytes:  # the ranks share their stages, so all must number a tensor's cells alike
            for memory in self.memories:
                memory._place(transfer)
        owner = self._owner(rank, transfer, registers)
        self.touched = self.memories[owner]
        free, done = self.touched.move(transfer, registers, now)
        if owner == rank:
            self.crossing = None
            return free, done
        source, destination = (rank, owner) if transfer.write else (owner, rank)
        gb_per_s = self._links.write_gb_per_s if transfer.write else self._links.read_gb_per_s
        busy = int(transfer.nbytes / gb_per_s * self._ticks_per_ns)
        servers = self._way(source, destination)
        served = max(server.reserve(now, busy) for server in servers)
        self._bytes[source, destination] += transfer.nbytes
        self.crossing = Crossing(source, destination, served - busy, served, servers)
        delay = max(0, served - free)
        return free + delay, done + delay + self.round_trip_ticks

    def _owner(self, rank: int, transfer: Transfer, registers: Sequence[Any]) -> int:
        """The rank whose memory a transfer of `rank` touches."""
        tile = transfer.access.tile
        if tile.region.name not in self._symmetric:
            return rank
        share_bytes, first = tile.region.nbytes // len(self.memories), tile.address(registers)
        owner, last = first // share_bytes, (first + tile.span_bytes - 1) // share_bytes
        if last != owner:
            problem = f"{tile} lies on ranks {owner} to {last}; an instruction reaches one rank, so index that axis"
            raise fault("out_of_bounds", problem, Location(buffer=f"GM {tile.region.name}"))
        return owner

    def _way(self, source: int, destination: int) -> list[Server]:
        """A link of the pair's own, or the two ranks' ports to the switch."""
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
