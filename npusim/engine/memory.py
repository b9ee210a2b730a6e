"""The time of a transfer to or from GM: the core's port, L2 and HBM are each a limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from npusim.engine.l2 import L2, LINE_BYTES, Cells, Grid, Server, burst_starts, cells_of
from npusim.hardware import Chip
from npusim.isa.instruction import TICKS_PER_CYCLE, GmAccess, ticks

UNIT_BYTES = 128  # a request moves whole units
_PLANS_KEPT = 2**15


@dataclass(slots=True)
class _Plan:
    """A transfer's cost, given where in a band of cells it starts."""

    cells: Cells
    lines: int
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
def _requests(offset: int, run_bytes: int, axes: tuple[tuple[int, int], ...]) -> tuple[int, int]:
    """How many requests the bursts are cut into at line boundaries, and the bytes that those move."""
    starts = burst_starts(offset, axes)
    ends = starts + run_bytes - 1
    requests = (ends // LINE_BYTES - starts // LINE_BYTES + 1).sum()
    return int(requests), int((ends // UNIT_BYTES - starts // UNIT_BYTES + 1).sum()) * UNIT_BYTES


class MemorySystem:
    # For observers: when the port, L2 and HBM each let the latest transfer end, and its latency after that.
    latest = (0, 0, 0, 0)

    def __init__(self, chip: Chip) -> None:
        hbm_bytes_per_cycle = chip.hbm_gb_per_s * 1e3 / chip.clock_mhz
        self.hbm = Server(TICKS_PER_CYCLE / hbm_bytes_per_cycle)
        self.l2 = L2(int(chip.l2_mib * 2**20), self.hbm)
        self.l2_reads = Server(TICKS_PER_CYCLE / chip.l2_read_bytes_per_cycle)
        self.l2_writes = Server(TICKS_PER_CYCLE / chip.l2_write_bytes_per_cycle)
        self._hbm_latency_ticks = ticks(chip.hbm_latency_cycles)
        self._grids: dict[str, tuple[Grid, int]] = {}
        self._next_cell = 0
        self.settle()

    def settle(self) -> None:
        """Starts a launch. L2 keeps what an earlier one left."""
        self.hbm.free = self.l2_reads.free = self.l2_writes.free = 0
        self.read_bytes = self.write_bytes = self._read_lines = 0
        self._bypass_read_bytes = self._bypass_write_bytes = 0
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
                missed, ready = plan.lines, self.hbm.reserve(now, plan.bus_bytes)
            else:
                missed, ready = self.l2.write(first, plan.cells, now)
        else:
            self.read_bytes += transfer.nbytes
            served = self.l2_reads.reserve(now, plan.bus_bytes)  # a miss passes through L2 as well
            if transfer.bypass:
                self._bypass_read_bytes += plan.bus_bytes
                missed, ready = plan.lines, self.hbm.reserve(now, plan.bus_bytes)
            else:
                self._read_lines += plan.lines
                missed, ready = self.l2.read(first, plan.cells, now)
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
        requests, bus_bytes = _requests(phase % LINE_BYTES, run_bytes, axes)
        hit_cycles = max(port.min_cycles, requests * port.request_cycles, bus_bytes / port.bytes_per_cycle)
        miss_cycles = max(hit_cycles, bus_bytes / port.miss_bytes_per_cycle)
        lines = sum(mask.bit_count() for _, mask in cells)
        if len(transfer.plans) >= _PLANS_KEPT:
            transfer.plans.clear()
        plan = _Plan(cells, lines, bus_bytes, ticks(hit_cycles), ticks(miss_cycles - hit_cycles))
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
