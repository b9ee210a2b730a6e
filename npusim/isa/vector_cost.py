"""What a vector instruction costs: its repeats, and the UB bank conflicts that its addresses cause."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

from npusim.hardware import Chip
from npusim.isa.instruction import ticks
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div

REPEAT_BYTES = 256
_BANK_GROUPS = 16
_BANK_BYTES = 65536  # UB addresses further apart than this lie in different banks of a group


def repeats_of(shape: tuple[int, ...], lanes: int, flat: bool) -> int:
    """Masked lanes save nothing, so a row takes whole repeats unless the operands form one run."""
    return ceil_div(prod(shape), lanes) if flat else prod(shape[:-1]) * ceil_div(shape[-1], lanes)


def _walk(tile: Tile, dst: Tile, flat: bool) -> tuple[int, int, int]:
    """A source's path through the bank groups: first group, step a repeat, groups a repeat."""
    first = tile.offset // BLOCK_BYTES % _BANK_GROUPS
    if flat or len(tile.shape) < 2:
        return first, 8, 8
    step = tile.strides[-2] // BLOCK_BYTES % _BANK_GROUPS if tile.shape[-2] > 1 else 0
    return first, step, 1 if tile.shape[-1] < dst.shape[-1] else 8


@lru_cache(maxsize=4096)
def _clash_share(one: tuple[int, int, int], other: tuple[int, int, int]) -> float:
    """The share of repeats in which two sources read from a common bank group. Walks recur every 16."""

    def groups(walk: tuple[int, int, int], repeat: int) -> set[int]:
        first, step, width = walk
        return {(first + step * repeat + block) % _BANK_GROUPS for block in range(width)}

    return sum(bool(groups(one, r) & groups(other, r)) for r in range(_BANK_GROUPS)) / _BANK_GROUPS


def conflict_cycles(chip: Chip, dst: Tile, sources: Sequence[Tile], flat: bool) -> float:
    """Cycles that bank conflicts add to each repeat of an elementwise instruction."""
    if len(sources) == 2 and sources[0].offset != sources[1].offset:
        read_clashes = _clash_share(_walk(sources[0], dst, flat), _walk(sources[1], dst, flat))
        if read_clashes:
            return read_clashes
    out_of_step = any(
        (source.shape, source.dtype) == (dst.shape, dst.dtype)
        and source.offset // _BANK_BYTES == dst.offset // _BANK_BYTES
        and (source.offset - dst.offset) % REPEAT_BYTES
        for source in sources
    )
    return chip.vector_write_conflict_cycles if out_of_step else 0


def vector_ticks(chip: Chip, cost_key: str, item_bytes: int, repeats: int, conflicts: float = 0) -> tuple[int, int]:
    """Busy and latency ticks. An instruction that is slow anyway hides its conflicts."""
    cost = getattr(chip.vector_costs, cost_key)
    slope = cost.fp32_cycles if item_bytes == 4 else cost.fp16_cycles
    if conflicts:
        slope = max(slope, 1 + conflicts)
    cycles = slope * repeats * REPEAT_BYTES / chip.vector_bytes_per_cycle
    return ticks(max(cycles, chip.vector_min_cycles)), ticks(cost.latency_cycles)
