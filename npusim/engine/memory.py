"""The time of a transfer to or from GM: the core's port, L2 and HBM are each a limit."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from npusim.engine.l2 import L2, Cells, Grid, Server, burst_starts, cells_of
from npusim.engine.moments import Link
from npusim.program.cost import TICKS_PER_CYCLE, GmAccess, ticks
from npusim.program.recorder import Memo

UNIT_BYTES = 128  # a request moves whole units
_MAX_CACHED_PLANS = 2**15
_MIN_LATENCY_TICKS = ticks(50)  # that of L2 itself, so that misses take a finite time on a port with no latency


class MemorySpec(NamedTuple):
    """What the memory system needs to know of a chip. The names are those of the hardware keys."""

    line_bytes: int
    clock_mhz: float
    l2_mib: float
    l2_read_bytes_per_cycle: float
    l2_write_bytes_per_cycle: float
    hbm_gb_per_s: float
    hbm_latency_cycles: float
    hbm_write_cost: float = 1
    same_address_cycles: float = 0
    links: Any = None


class Crossing(NamedTuple):
    """The time for which a transfer has the link between two ranks. Its data moves from `source` to `destination`."""

    source: int
    destination: int
    start: int
    end: int


# When a transfer's pipe is free, when it is done, and its use of a link if it goes to another rank.
Moved = tuple[int, int, Crossing | None]


@dataclass(slots=True)
class _Plan:
    """A transfer's cost, given where in a band of cells it starts."""

    cells: Cells
    lines: int
    split_lines: int  # lines that a burst covers only in part, while it also covers a neighbouring line
    requests: int
    bus_bytes: int
    hit_ticks: int
    miss_penalty_ticks: int


class Transfer:
    """A GM access, with what can be computed once for all its executions."""

    __slots__ = (
        "access", "band_bytes", "band_cells", "bypass", "cause", "first_cell", "latency_ticks", "least_ticks",
        "nbytes", "offset", "plans", "terms", "write",
    )  # fmt: skip

    def __init__(self, access: GmAccess, cause: str = "") -> None:
        tile = access.tile
        self.access, self.cause = access, cause
        self.write = access.write
        self.bypass = tile.region.bypass_l2
        self.offset = tile.offset
        self.terms = tuple((term.slot, term.stride_bytes) for term in tile.terms)
        self.nbytes = tile.size * tile.item_bytes
        self.latency_ticks = ticks(access.port.latency_cycles)
        self.least_ticks = self.latency_ticks + ticks(access.port.min_cycles)
        self.plans = Memo(_MAX_CACHED_PLANS)  # by the offset within a band
        self.first_cell = self.band_cells = self.band_bytes = 0  # known once the tensor has a grid


@lru_cache(maxsize=2**14)
def _requests(line_bytes: int, offset: int, run_bytes: int, axes: tuple[tuple[int, int], ...]) -> tuple[int, int, int]:
    """How many requests the bursts are cut into at line boundaries, the bytes that those move, and split lines."""
    starts = burst_starts(offset, axes)
    ends = starts + run_bytes - 1
    crossings = ends // line_bytes - starts // line_bytes
    units = ends // UNIT_BYTES - starts // UNIT_BYTES + 1
    split = sum((edges[crossings > 0] % line_bytes > 0).sum() for edges in (starts, ends + 1))
    return int((crossings + 1).sum()), int(units.sum()) * UNIT_BYTES, int(split)


@dataclass(slots=True)
class FairServer(Server):
    """Bandwidth that serves the requests of all transfers round-robin, so that a short one overtakes long ones.

    An end time cannot be changed once it is given out. So what a transfer gains is paid by those that come later.
    """

    booked: deque[int] = field(default_factory=deque)  # when each transfer would end if they went one by one

    def reserve(self, now: int, nbytes: float, link: Link = None) -> int:
        booked, service, start = self.booked, int(nbytes * self.ticks_per_byte) + 1, self.free
        if start <= now:
            booked.clear()
            start = now
        else:
            while booked[0] <= now:
                booked.popleft()
        self.free = in_order = start + service
        booked.append(in_order)
        round_robin = now + service * len(booked)
        if link:
            self.free = in_order = link(in_order, start, self.cause)
            round_robin = link(round_robin, now, self.cause)
        return round_robin if round_robin < in_order else in_order


class MemorySystem:
    """One chip's L2 and HBM."""

    def __init__(self, spec: MemorySpec) -> None:
        hbm_bytes_per_cycle = spec.hbm_gb_per_s * 1e3 / spec.clock_mhz
        self.line_bytes = spec.line_bytes
        self.hbm = Server(TICKS_PER_CYCLE / hbm_bytes_per_cycle, "hbm")
        self.l2 = L2(int(spec.l2_mib * 2**20), spec.line_bytes, self.hbm, spec.hbm_write_cost)
        self.l2_reads = FairServer(TICKS_PER_CYCLE / spec.l2_read_bytes_per_cycle, "l2_read")
        self.l2_writes = FairServer(TICKS_PER_CYCLE / spec.l2_write_bytes_per_cycle, "l2_write")
        self._hbm_latency_ticks = ticks(spec.hbm_latency_cycles)
        self._same_address_bytes = spec.same_address_cycles * hbm_bytes_per_cycle
        self._grids: dict[str, tuple[Grid, int]] = {}  # by allocation: its grid, and the number of its first cell
        self._next_cell = 0
        self._streaming: dict[tuple[int, int], int] = {}  # when each tile whose read bypasses L2 arrives
        self.reset_traffic()

    def reset_traffic(self) -> None:
        self.read_bytes = self.write_bytes = self._read_lines = self._bypass_read_bytes = self._bypass_write_bytes = 0
        self.l2.fetched_lines = self.l2.written_back_lines = 0

    def reset_clock(self) -> None:
        self.hbm.free = self.l2_reads.free = self.l2_writes.free = 0
        self.l2.reset_clock()

    def mover(self, rank: int) -> Callable[[Transfer, Sequence[Any], int, Link], Moved]:
        """The function that times the transfers of a rank's pipes."""
        return self.move

    def move(self, transfer: Transfer, registers: Sequence[Any], now: int, link: Link = None) -> Moved:
        """Starts a transfer at the chip's present time."""
        offset = transfer.offset
        for slot, stride in transfer.terms:
            offset += registers[slot] * stride
        if not transfer.band_bytes:
            self.place(transfer)
        band, phase = divmod(offset, transfer.band_bytes)
        plan = transfer.plans.get(phase) or self._plan(transfer, phase)
        first, latency = transfer.first_cell + band * transfer.band_cells, transfer.latency_ticks
        if transfer.write:
            self.write_bytes += transfer.nbytes
            served = self.l2_writes.reserve(now, plan.bus_bytes, link)
            if transfer.bypass:
                self._bypass_write_bytes += plan.bus_bytes
                missed, ready = plan.lines, self.hbm.reserve(now, plan.bus_bytes * self.l2.write_cost, link)
            else:
                missed, ready = self.l2.write(first, plan.cells, now, link)
        else:
            self.read_bytes += transfer.nbytes
            served = self.l2_reads.reserve(now, plan.bus_bytes, link)  # a miss passes through L2 as well
            if transfer.bypass:
                missed, ready = plan.lines, self._read_past_l2((first, phase), plan, now, link)
            else:
                self._read_lines += plan.lines
                missed, ready = self.l2.read(first, plan.cells, now, link)
                if missed and plan.split_lines and missed < plan.lines:
                    # A burst that straddles lines misses as a whole, so HBM serves the neighbouring line again.
                    again = min(plan.split_lines, plan.lines - missed, missed)
                    missed, ready = missed + again, self.hbm.reserve(now, again * self.line_bytes, link)
            if missed:
                latency += self._hbm_latency_ticks
        free = now + plan.hit_ticks
        if missed:
            free += plan.miss_penalty_ticks * missed // plan.lines
        if link:
            free = link(free, now, transfer.cause)
        if served > free:
            free = served
        if ready > free:
            free = ready
        return free, link(free + latency, free, "gm_latency") if link else free + latency, None

    def _read_past_l2(self, address: tuple[int, int], plan: _Plan, now: int, link: Link) -> int:
        """Requests for an address that is being read already are served one by one, while the rest of HBM is idle."""
        self._bypass_read_bytes += plan.bus_bytes
        cost_bytes: float = plan.bus_bytes
        if self.hbm.free <= now or len(self._streaming) > _MAX_CACHED_PLANS:
            self._streaming.clear()
        elif self._streaming.get(address, 0) > now:
            cost_bytes = max(cost_bytes, plan.requests * self._same_address_bytes)
        ready = self._streaming[address] = self.hbm.reserve(now, cost_bytes, link)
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
        access, port = transfer.access, transfer.access.port
        run_bytes, outer = access.tile.bursts()
        axes = tuple(outer)
        cells = cells_of(self._grids[access.tile.region.allocation][0], phase, run_bytes, axes)
        if 0 < access.row_bytes < run_bytes:
            run_bytes, axes = access.row_bytes, (*axes, (run_bytes // access.row_bytes, access.row_bytes))
        requests, bus_bytes, split_lines = _requests(self.line_bytes, phase % self.line_bytes, run_bytes, axes)
        jumps = prod(count for count, _ in outer) - 1

        def port_cycles(slower: float) -> float:
            streaming = jumps * port.burst_cycles * slower + bus_bytes / port.bytes_per_cycle
            return max(port.min_cycles, requests * port.request_cycles * slower, streaming)

        # A port has a limited number of reads in flight. So on a miss, its time grows in proportion to its latency.
        slower = 1 if access.write else 1 + self._hbm_latency_ticks / max(transfer.latency_ticks, _MIN_LATENCY_TICKS)
        hit_cycles, miss_cycles = port_cycles(1), max(port_cycles(slower), bus_bytes / port.miss_bytes_per_cycle)
        lines = sum(mask.bit_count() for _, mask in cells)
        plan = _Plan(cells, lines, split_lines, requests, bus_bytes, ticks(hit_cycles), ticks(miss_cycles - hit_cycles))
        return transfer.plans.keep(phase, plan)

    def traffic(self) -> dict[str, Any]:
        """Dirty lines that are still in L2 at the end have cost no HBM write."""
        return {
            "gm_read_bytes": self.read_bytes,
            "gm_write_bytes": self.write_bytes,
            "hbm_read_bytes": self.l2.fetched_lines * self.line_bytes + self._bypass_read_bytes,
            "hbm_write_bytes": self.l2.written_back_lines * self.line_bytes + self._bypass_write_bytes,
            "l2_hit_ratio": 1 - self.l2.fetched_lines / self._read_lines if self._read_lines else 0.0,
        }
