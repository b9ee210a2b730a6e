"""What an instruction costs, as a chip family tells the engine."""

from typing import NamedTuple

from pydantic import Field

from npusim.fields import Cycles, Rate, Section
from npusim.isa.tile import Tile

# Time is counted in whole ticks, so that adding costs in any order gives the same sum.
TICKS_PER_CYCLE = 64


def ticks(cycles: float) -> int:
    return round(cycles * TICKS_PER_CYCLE)


class GmPort(Section):
    """One core's connection to global memory, in one direction."""

    bytes_per_cycle: Rate = Field(description="Streaming rate when L2 holds the data")
    miss_bytes_per_cycle: Rate = Field(description="Streaming rate when the data misses L2")
    request_cycles: Cycles = Field(description="Minimum time per request: the part of a row that lies in one L2 line")
    burst_cycles: Cycles = Field(0, description="Extra streaming time per jump to a non-adjacent address")
    min_cycles: Cycles = Field(description="Minimum time for which an instruction occupies the pipe")
    latency_cycles: Cycles = Field(description="Time from leaving the pipe until the transfer is complete")


class GmAccess(NamedTuple):
    """An instruction's traffic to global memory. Its time is known only when it runs."""

    tile: Tile
    write: bool
    port: GmPort
    row_bytes: int = 0  # a layout conversion makes one request per row, even where rows are adjacent
    same_address_share: float = 1  # the part of `same_address_cycles` that this port's requests pay
    second: Tile | None = None  # of a read of two vectors, whose distance is known only when it runs


class Cost(NamedTuple):
    """An instruction occupies `pipe` for `busy_ticks`, and is complete `latency_ticks` later."""

    pipe: str = ""
    cause: str = ""  # what the critical path calls this time
    busy_ticks: int = 0
    latency_ticks: int = 0
    gm: GmAccess | None = None
    hardware_instructions: int = 1  # the scalar unit issues each of them
    unit: str = ""  # held while the pipe is busy; the pipes of a core group get it first come, first served
