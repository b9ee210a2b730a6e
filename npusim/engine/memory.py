"""The time of a transfer to or from GM: the core's port, L2 and HBM are each a limit."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, prod
from typing import Any, NamedTuple

from npusim.engine.bandwidth import FairServer, Hbm, LoadedServer
from npusim.engine.l2 import L2, Cells, Grid, cells_of
from npusim.engine.moments import Link
from npusim.engine.requests import Axes, requests_of, splits_of
from npusim.isa.tile import round_up
from npusim.program.cores import CoreSpec
from npusim.program.cost import TICKS_PER_CYCLE, GmAccess, ticks
from npusim.program.recorder import Memo

_MAX_CACHED_PLANS = 2**15
_READING_TICKS = ticks(200)  # the least time between two readings of the meter
_MIN_LATENCY_TICKS = ticks(50)  # that of L2 itself, so that misses take a finite time on a port with no latency


class MemorySpec(NamedTuple):
    """What the memory system needs to know of a chip. The names are those of the hardware keys."""

    line_bytes: int
    groups: int
    clock_mhz: float
    l2_mib: float
    l2_read_bytes_per_cycle: float
    l2_write_bytes_per_cycle: float
    hbm_gb_per_s: float
    hbm_latency_cycles: float
    l2_shared_by_writes: bool = False
    l2_partitions: int = 1
    l2_load_slowdown: float = 0
    l2_load_window_cycles: float = 1
    l2_split_cycles: float = 0
    port_split_cycles: float = 0
    hbm_write_cost: float = 1
    same_address_cycles: float = 0
    refetches_straddled_lines: bool = True
    links: Any = None


class Crossing(NamedTuple):
    """The time for which a transfer has the link between two ranks. Its data moves from `source` to `destination`."""

    source: int
    destination: int
    start: int
    end: int


# When a transfer's pipe is free, when it is done, and its use of a link if it goes to another rank.
Moved = tuple[int, int, Crossing | None]
Mover = Callable[["Transfer", Sequence[Any], int, Link], Moved]


@dataclass(slots=True)
class _Plan:
    """A transfer's cost, given where in a band of cells it starts."""

    cells: Cells
    lines: int
    straddled_lines: int
    requests: int
    bus_bytes: int
    l2_bytes: float  # the bandwidth of L2 that it takes
    hit_ticks: int
    miss_penalty_ticks: int


class Transfer:
    """A GM access, with what can be computed once for all its executions."""

    __slots__ = (
        "access", "band_bytes", "band_cells", "bursts", "bypass", "cause", "first_cell", "latency_ticks",
        "least_ticks", "nbytes", "offset", "plans", "ports", "second", "terms", "write",
    )  # fmt: skip

    def __init__(self, access: GmAccess, cause: str = "") -> None:
        tile = access.tile
        run_bytes, axes = tile.bursts()
        self.access, self.cause, self.bursts = access, cause, (run_bytes, tuple(axes))
        self.write = access.write
        self.bypass = tile.region.bypass_l2
        self.offset = tile.offset
        self.terms = tuple((term.slot, term.stride_bytes) for term in tile.terms)
        self.second = access.second
        self.nbytes = tile.size * tile.item_bytes * (2 if access.second else 1)
        self.latency_ticks = ticks(access.port.latency_cycles)
        self.least_ticks = self.latency_ticks + ticks(access.port.min_cycles)
        self.plans = Memo(_MAX_CACHED_PLANS)  # by the offset within a band
        self.ports = Memo(_MAX_CACHED_PLANS)  # the part of a plan that depends only on the offset within a line
        self.first_cell = self.band_cells = self.band_bytes = 0  # known once the tensor has a grid


class MemorySystem:
    """One chip's L2 and HBM."""

    def __init__(self, spec: MemorySpec) -> None:
        hbm_bytes_per_cycle = spec.hbm_gb_per_s * 1e3 / spec.clock_mhz
        self.line_bytes = spec.line_bytes
        self.spec = spec
        self.hbm = Hbm(TICKS_PER_CYCLE / hbm_bytes_per_cycle, "hbm", write_cost=spec.hbm_write_cost)
        self.l2 = L2(int(spec.l2_mib * 2**20), spec.line_bytes, self.hbm)
        l2_rate, window_ticks = spec.l2_read_bytes_per_cycle, spec.l2_load_window_cycles * TICKS_PER_CYCLE
        self._partitions = [
            LoadedServer(TICKS_PER_CYCLE * spec.l2_partitions / l2_rate, "l2_read", window_ticks=window_ticks)
            for _ in range(spec.l2_partitions)
        ]
        self._writes = FairServer(TICKS_PER_CYCLE / spec.l2_write_bytes_per_cycle, "l2_write")
        self._writes_share, self._load_slowdown = spec.l2_shared_by_writes, spec.l2_load_slowdown
        self.writes_limited = not self._writes_share or spec.l2_write_bytes_per_cycle < l2_rate
        self._hbm_latency_ticks = ticks(spec.hbm_latency_cycles)
        self._same_address_bytes = spec.same_address_cycles * hbm_bytes_per_cycle
        self._grids: dict[str, tuple[Grid, int]] = {}  # by allocation: its grid, and the number of its first cell
        self._next_cell = 0
        self._streaming: dict[tuple[int, int], int] = {}  # when each tile whose read bypasses L2 arrives
        self.servers = self.hbm, self._writes, *self._partitions
        self.readings = array("q")  # see `read_meter`
        self._next_reading: float = inf
        self.reset_traffic()

    @property
    def memories(self) -> list["MemorySystem"]:
        """One for each rank, as a Fabric has."""
        return [self]

    def read_meter(self, now: int = 0) -> None:
        """Logs the time, the four byte counts of `traffic`, and each server's `free` and `busy_ticks`.

        After the first reading, transfers take more of them as time passes.
        """
        self._next_reading = now and now + _READING_TICKS
        self.readings.extend((now, self.read_bytes, self.write_bytes, *self._hbm_bytes()))
        for server in self.servers:
            self.readings.extend((server.free, server.busy_ticks))

    def reset_traffic(self) -> None:
        if self.readings:
            self.read_meter()
        self.read_bytes = self.write_bytes = self._read_lines = self._bypass_read_bytes = self._bypass_write_bytes = 0
        self.l2.fetched_lines = self.l2.written_back_lines = 0

    def reset_clock(self) -> None:
        for server in (self.hbm, *self._partitions, self._writes):
            server.reset_clock()
        self.l2.reset_clock()

    def mover(self, core: CoreSpec) -> Mover:
        """The function that times a core's transfers. Consecutive core groups belong to the same partition."""
        groups, partitions = self.spec.groups, self._partitions
        return partial(self.move, partitions[core.group % groups * len(partitions) // groups])

    def move(
        self, l2: LoadedServer, transfer: Transfer, registers: Sequence[Any], now: int, link: Link = None
    ) -> Moved:
        """Starts a transfer at the chip's present time."""
        if now >= self._next_reading:
            self.read_meter(now)
        offset = transfer.offset
        for slot, stride in transfer.terms:
            offset += registers[slot] * stride
        if not transfer.band_bytes:
            self.place(transfer)
        band, phase = divmod(offset, transfer.band_bytes)
        if transfer.second:
            plan = self._plan_of_pair(transfer, phase, transfer.second.address(registers) - offset)
        else:
            plan = transfer.plans.get(phase) or self._plan(transfer, phase)
        first, latency = transfer.first_cell + band * transfer.band_cells, transfer.latency_ticks
        if transfer.write:
            self.write_bytes += transfer.nbytes
            if transfer.bypass:
                self._bypass_write_bytes += plan.bus_bytes
                missed, ready = plan.lines, self.hbm.write(now, plan.bus_bytes, link)
            else:
                missed, ready = self.l2.write(first, plan.cells, now, link)
        else:
            self.read_bytes += transfer.nbytes
            if transfer.bypass:
                missed, ready = plan.lines, self._read_past_l2((first, phase), plan, transfer.access, now, link)
            else:
                self._read_lines += plan.lines
                missed, ready = self.l2.read(first, plan.cells, now, link)
                if missed and plan.straddled_lines and missed < plan.lines:
                    # A burst that straddles lines misses as a whole, so HBM serves the neighbouring line again.
                    again = min(plan.straddled_lines, plan.lines - missed, missed)
                    missed, ready = missed + again, self.hbm.read(now, again * self.line_bytes, link)
            if missed:
                latency += self._hbm_latency_ticks
        free = now + plan.hit_ticks
        if missed:
            free += plan.miss_penalty_ticks * missed // plan.lines
        if link:
            free = link(free, now, transfer.cause)
        if self._writes_share or not transfer.write:  # a miss passes through L2 as well
            # A port has a limited number of requests in flight, so its rate falls as the load raises their latency.
            slowdown = l2.load_before(now, plan.l2_bytes) * self._load_slowdown
            loaded = free + int(plan.hit_ticks * slowdown)
            latency += int(transfer.latency_ticks * slowdown)
            free = link(loaded, free, l2.cause) if link else loaded
            served = l2.reserve(now, plan.l2_bytes, link)
            if served > free:
                free = served
        if self.writes_limited and transfer.write:
            free = max(free, self._writes.reserve(now, plan.l2_bytes, link))
        if ready > free:
            free = ready
        return free, link(free + latency, free, "gm_latency") if link else free + latency, None

    def _read_past_l2(self, address: tuple[int, int], plan: _Plan, access: GmAccess, now: int, link: Link) -> int:
        """Requests for an address that is being read already are served one by one, while the rest of HBM is idle."""
        self._bypass_read_bytes += plan.bus_bytes
        cost_bytes: float = plan.bus_bytes
        if self.hbm.free <= now or len(self._streaming) > _MAX_CACHED_PLANS:
            self._streaming.clear()
        elif self._streaming.get(address, 0) > now:
            cost_bytes = max(cost_bytes, plan.requests * self._same_address_bytes * access.same_address_share)
        ready = self._streaming[address] = self.hbm.read(now, cost_bytes, link)
        return ready

    def place(self, transfer: Transfer) -> None:
        """Tells a transfer which cells its tensor has. The first transfer to a tensor decides their shape."""
        tile = transfer.access.tile
        if tile.region.allocation not in self._grids:
            grid = Grid.for_tile(tile, self.line_bytes)
            self._grids[tile.region.allocation] = grid, self._next_cell
            self._next_cell += (tile.region.nbytes // grid.band_bytes + 1) * grid.band_cells
        grid, transfer.first_cell = self._grids[tile.region.allocation]
        transfer.band_bytes, transfer.band_cells = grid.band_bytes, grid.band_cells

    def _plan(self, transfer: Transfer, phase: int) -> _Plan:
        access, start = transfer.access, phase % self.line_bytes
        cells = cells_of(self._grids[access.tile.region.allocation][0], phase, *transfer.bursts)
        port = transfer.ports.get(start) or transfer.ports.keep(start, self._port(access, start, *transfer.bursts))
        return transfer.plans.keep(phase, _Plan(cells, sum([mask.bit_count() for _, mask in cells]), *port))

    def _plan_of_pair(self, transfer: Transfer, phase: int, distance: int) -> _Plan:
        """The two vectors have their own cells. The rest depends only on where in its line each one starts."""
        access, line_bytes, run_bytes = transfer.access, self.line_bytes, transfer.bursts[0]
        starts = phase % line_bytes, distance % line_bytes
        port = transfer.ports.get(starts)
        if port is None:
            stride = round_up(run_bytes, line_bytes) + line_bytes + starts[1]
            port = transfer.ports.keep(starts, self._port(access, starts[0], run_bytes, ((2, stride),)))
        grid = self._grids[access.tile.region.allocation][0]
        bands, its_phase = divmod(phase + distance, transfer.band_bytes)
        cells = cells_of(grid, phase, run_bytes, ())
        for number, mask in cells_of(grid, its_phase, run_bytes, ()):
            cells += ((bands * transfer.band_cells + number, mask),)
        return _Plan(cells, port[1], *port)  # each request of a vector is for a line of its own

    def _port(self, access: GmAccess, start: int, run_bytes: int, axes: Axes) -> tuple[int, int, int, float, int, int]:
        """The fields of a plan from `straddled_lines` on, for a transfer that begins `start` bytes into a line."""
        port, jumps = access.port, prod(count for count, _ in axes) - 1
        splits = splits_of(self.line_bytes, start, run_bytes, axes)
        if 0 < access.row_bytes < run_bytes:
            run_bytes, axes = access.row_bytes, (*axes, (run_bytes // access.row_bytes, access.row_bytes))
        requests, bus_bytes, straddled = requests_of(self.line_bytes, start, run_bytes, axes)

        def port_cycles(slower: float) -> float:
            streaming = jumps * port.burst_cycles * slower + bus_bytes / port.bytes_per_cycle
            busy = max(port.min_cycles, requests * port.request_cycles * slower, streaming)
            return busy + splits * self.spec.port_split_cycles

        # A port has a limited number of reads in flight. So on a miss, its time grows in proportion to its latency.
        latency_ticks = max(ticks(port.latency_cycles), _MIN_LATENCY_TICKS)
        slower = 1 if access.write else 1 + self._hbm_latency_ticks / latency_ticks
        hit_cycles, miss_cycles = port_cycles(1), max(port_cycles(slower), bus_bytes / port.miss_bytes_per_cycle)
        l2_bytes = bus_bytes + splits * self.spec.l2_split_cycles * self.spec.l2_read_bytes_per_cycle
        straddled *= self.spec.refetches_straddled_lines
        return straddled, requests, bus_bytes, l2_bytes, ticks(hit_cycles), ticks(miss_cycles - hit_cycles)

    def _hbm_bytes(self) -> tuple[int, int]:
        """Read and written. Dirty lines that are still in L2 have cost no write."""
        return (
            self.l2.fetched_lines * self.line_bytes + self._bypass_read_bytes,
            self.l2.written_back_lines * self.line_bytes + self._bypass_write_bytes,
        )

    def traffic(self) -> dict[str, Any]:
        hbm_read_bytes, hbm_write_bytes = self._hbm_bytes()
        return {
            "gm_read_bytes": self.read_bytes,
            "gm_write_bytes": self.write_bytes,
            "hbm_read_bytes": hbm_read_bytes,
            "hbm_write_bytes": hbm_write_bytes,
            "l2_hit_ratio": 1 - self.l2.fetched_lines / self._read_lines if self._read_lines else 0.0,
        }
