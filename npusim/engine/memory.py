"""The time of a transfer to or from GM: the core's port, L2 and HBM are each a limit."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import Any

from npusim.engine.l2 import L2, LINE_BYTES, Cells, Grid, Server, burst_starts, cells_of
from npusim.hardware import Chip
from npusim.isa.instruction import TICKS_PER_CYCLE, GmAccess, ticks

UNIT_BYTES = 128  # a request moves whole units
_PLANS_KEPT = 2**15
_LEAST_LATENCY_TICKS = ticks(50)  # L2's own, so that a port with no latency does not make misses endless


@dataclass(slots=True)
class _Plan:
    """A transfer's cost, given where in a band of cells it starts."""

    cells: Cells
    lines: int
    split_lines: int  # those that a burst covers only in part, on its way into or out of another line
    requests: int
    bus_bytes: int
    hit_ticks: int
    miss_penalty_ticks: int


class Transfer:
    """A GM access, with what can be worked out ahead of its runs."""

    __slots__ = (
        "access", "band_bytes", "band_cells", "bypass", "first_cell", "latency_ticks", "least_ticks",
        "nbytes", "offset", "plans", "terms", "write",
    )  # fmt: skip

    def __init__(self, access: GmAccess) -> None:
        tile = access.tile
        self.access = access
        self.write = access.write
        self.bypass = tile.region.bypass_l2
        self.offset = tile.offset
        self.terms = tuple((term.slot, term.stride_bytes) for term in tile.terms)
        self.nbytes = tile.size * tile.item_bytes
        self.latency_ticks = ticks(access.port.latency_cycles)
        self.least_ticks = self.latency_ticks + ticks(access.port.min_cycles)
        self.plans: dict[int, _Plan] = {}
        self.first_cell = self.band_cells = self.band_bytes = 0  # known once the tensor has a grid


@lru_cache(maxsize=2**14)
def _requests(offset: int, run_bytes: int, axes: tuple[tuple[int, int], ...]) -> tuple[int, int, int]:
    """How many requests the bursts are cut into at line boundaries, the bytes that those move, and split lines."""
    starts = burst_starts(offset, axes)
    ends = starts + run_bytes - 1
    crossings = ends // LINE_BYTES - starts // LINE_BYTES
    units = ends // UNIT_BYTES - starts // UNIT_BYTES + 1
    split = sum((edges[crossings > 0] % LINE_BYTES > 0).sum() for edges in (starts, ends + 1))
    return int((crossings + 1).sum()), int(units.sum()) * UNIT_BYTES, int(split)


@dataclass(slots=True)
class FairServer(Server):
    """Bandwidth that takes the requests of all transfers in turn, so that a short one overtakes long ones.

    Times that were given out cannot be taken back, so what a transfer gains is paid by those that come later.
    """

    booked: deque[int] = field(default_factory=deque)  # when each transfer would end if they went one by one

    def reserve(self, now: int, nbytes: float) -> int:
        booked, service = self.booked, int(nbytes * self.ticks_per_byte) + 1
        if self.free <= now:
            booked.clear()
            self.free = in_line = now + service
            booked.append(in_line)
            return in_line
        while booked[0] <= now:
            booked.popleft()
        self.free = in_line = self.free + service
        booked.append(in_line)
        in_turns = now + service * len(booked)
        return in_turns if in_turns < in_line else in_line


class MemorySystem:
    # For observers: when the port, L2 and HBM each let the latest transfer end, and its latency after that.
    latest = (0, 0, 0, 0)

    def __init__(self, chip: Chip) -> None:
        hbm_bytes_per_cycle = chip.hbm_gb_per_s * 1e3 / chip.clock_mhz
        self.hbm = Server(TICKS_PER_CYCLE / hbm_bytes_per_cycle)
        self.l2 = L2(int(chip.l2_mib * 2**20), self.hbm, chip.hbm_write_cost)
        self.l2_reads = FairServer(TICKS_PER_CYCLE / chip.l2_read_bytes_per_cycle)
        self.l2_writes = FairServer(TICKS_PER_CYCLE / chip.l2_write_bytes_per_cycle)
        self._hbm_latency_ticks = ticks(chip.hbm_latency_cycles)
        self._same_address_bytes = chip.same_address_cycles * hbm_bytes_per_cycle
        self._grids: dict[str, tuple[Grid, int]] = {}
        self._next_cell = 0
        self.settle()

    def settle(self) -> None:
        """Starts a launch. L2 keeps what an earlier one left."""
        self.hbm.free = self.l2_reads.free = self.l2_writes.free = 0
        self.read_bytes = self.write_bytes = self._read_lines = 0
        self._bypass_read_bytes = self._bypass_write_bytes = 0
        self._streaming: dict[tuple[int, int], int] = {}  # when each tile that is read past L2 arrives
        self.l2.settle()

    def move(self, transfer: Transfer, registers: Sequence[Any], now: int) -> tuple[int, int]:
        """Starts a transfer at the chip's present time. Returns when its pipe is free, and when it is done."""
        offset = transfer.offset
        for slot, stride in transfer.terms:
            offset += registers[slot] * stride
        if not transfer.band_bytes:
            self._place(transfer)
        band, phase = divmod(offset, transfer.band_bytes)
        plan = transfer.plans.get(phase) or self._plan(transfer, phase)
        first, latency = transfer.first_cell + band * transfer.band_cells, transfer.latency_ticks
        if transfer.write:
            self.write_bytes += transfer.nbytes
            served = self.l2_writes.reserve(now, plan.bus_bytes)
            if transfer.bypass:
                self._bypass_write_bytes += plan.bus_bytes
                missed, ready = plan.lines, self.hbm.reserve(now, plan.bus_bytes * self.l2.write_cost)
            else:
                missed, ready = self.l2.write(first, plan.cells, now)
        else:
            self.read_bytes += transfer.nbytes
            served = self.l2_reads.reserve(now, plan.bus_bytes)  # a miss passes through L2 as well
            if transfer.bypass:
                missed, ready = plan.lines, self._read_past_l2((first, phase), plan, now)
            else:
                self._read_lines += plan.lines
                missed, ready = self.l2.read(first, plan.cells, now)
                if missed and plan.split_lines and missed < plan.lines:
                    # A burst that straddles lines misses as a whole, so HBM serves a neighbour's line again.
                    again = min(plan.split_lines, plan.lines - missed, missed)
                    missed, ready = missed + again, self.hbm.reserve(now, again * LINE_BYTES)
            if missed:
                latency += self._hbm_latency_ticks
        free = now + plan.hit_ticks
        if missed:
            free += plan.miss_penalty_ticks * missed // plan.lines
        self.latest = free, served, ready, latency
        if served > free:
            free = served
        if ready > free:
            free = ready
        return free, free + latency

    def _read_past_l2(self, address: tuple[int, int], plan: _Plan, now: int) -> int:
        """Requests for an address that is being read already take turns, and leave the rest of HBM idle."""
        self._bypass_read_bytes += plan.bus_bytes
        cost_bytes: float = plan.bus_bytes
        if self.hbm.free <= now or len(self._streaming) > _PLANS_KEPT:
            self._streaming.clear()
        elif self._streaming.get(address, 0) > now:
            cost_bytes = max(cost_bytes, plan.requests * self._same_address_bytes)
        ready = self._streaming[address] = self.hbm.reserve(now, cost_bytes)
        return ready

    def _place(self, transfer: Transfer) -> None:
        tile = transfer.access.tile
        if tile.region.name not in self._grids:
            grid = Grid.suiting(tile)
            self._grids[tile.region.name] = grid, self._next_cell
            self._next_cell += (tile.region.nbytes // grid.band_bytes + 1) * grid.band_cells
        grid, transfer.first_cell = self._grids[tile.region.name]
        transfer.band_bytes, transfer.band_cells = grid.band_bytes, grid.band_cells

    def _plan(self, transfer: Transfer, phase: int) -> _Plan:
        access, port = transfer.access, transfer.access.port
        run_bytes, outer = access.tile.bursts()
        axes = tuple(outer)
        cells = cells_of(self._grids[access.tile.region.name][0], phase, run_bytes, axes)
        if 0 < access.row_bytes < run_bytes:
            run_bytes, axes = access.row_bytes, (*axes, (run_bytes // access.row_bytes, access.row_bytes))
        requests, bus_bytes, split_lines = _requests(phase % LINE_BYTES, run_bytes, axes)
        jumps = prod(count for count, _ in outer) - 1

        def port_cycles(slower: float) -> float:
            streaming = jumps * port.burst_cycles * slower + bus_bytes / port.bytes_per_cycle
            return max(port.min_cycles, requests * port.request_cycles * slower, streaming)

        # A port has only so many reads in flight, so on a miss each takes longer by as much as its latency grows.
        slower = 1 if access.write else 1 + self._hbm_latency_ticks / max(transfer.latency_ticks, _LEAST_LATENCY_TICKS)
        hit_cycles, miss_cycles = port_cycles(1), max(port_cycles(slower), bus_bytes / port.miss_bytes_per_cycle)
        lines = sum(mask.bit_count() for _, mask in cells)
        if len(transfer.plans) >= _PLANS_KEPT:
            transfer.plans.clear()
        plan = _Plan(cells, lines, split_lines, requests, bus_bytes, ticks(hit_cycles), ticks(miss_cycles - hit_cycles))
        transfer.plans[phase] = plan
        return plan

    def traffic(self) -> dict[str, Any]:
        """Dirty lines that are still in L2 at the end have cost no HBM write."""
        return {
            "gm_read_bytes": self.read_bytes,
            "gm_write_bytes": self.write_bytes,
            "hbm_read_bytes": self.l2.fetched_lines * LINE_BYTES + self._bypass_read_bytes,
            "hbm_write_bytes": self.l2.written_back_lines * LINE_BYTES + self._bypass_write_bytes,
            "l2_hit_ratio": 1 - self.l2.fetched_lines / self._read_lines if self._read_lines else 0.0,
        }
