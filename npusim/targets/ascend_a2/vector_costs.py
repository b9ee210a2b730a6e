"""What a vector instruction costs: its repeats, and the UB bank conflicts that its addresses cause."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.vector import REPEAT_BYTES
from npusim.program.cost import Cost, ticks
from npusim.targets.ascend_a2.chip import Chip

_BANK_GROUPS = 16
_BANK_BYTES = 65536  # UB addresses further apart than this lie in different banks of a group


def _repeats(shape: tuple[int, ...], lanes: int, flat: bool) -> int:
    """Masked lanes save no time, so each row takes whole repeats unless all the operands are contiguous."""
    return ceil_div(prod(shape), lanes) if flat else prod(shape[:-1]) * ceil_div(shape[-1], lanes)


def _walk(tile: Tile, dst: Tile, flat: bool) -> tuple[int, int, int]:
    """A source's path through the bank groups: the first group, the step per repeat, and the groups per repeat."""
    first = tile.offset // BLOCK_BYTES % _BANK_GROUPS
    if flat or len(tile.shape) < 2:
        return first, 8, 8
    step = tile.strides[-2] // BLOCK_BYTES % _BANK_GROUPS if tile.shape[-2] > 1 else 0
    return first, step, 1 if tile.shape[-1] < dst.shape[-1] else 8


@lru_cache(maxsize=4096)
def _conflict_share(one: tuple[int, int, int], other: tuple[int, int, int]) -> float:
    """The share of repeats in which two sources read from a common bank group. A path has a period of 16."""

    def groups(walk: tuple[int, int, int], repeat: int) -> set[int]:
        first, step, width = walk
        return {(first + step * repeat + block) % _BANK_GROUPS for block in range(width)}

    return sum(bool(groups(one, r) & groups(other, r)) for r in range(_BANK_GROUPS)) / _BANK_GROUPS


def _conflict_cycles(chip: Chip, dst: Tile, sources: Sequence[Tile], flat: bool) -> float:
    """Cycles that bank conflicts add to each repeat of an elementwise instruction."""
    if len(sources) == 2 and sources[0].offset != sources[1].offset:
        read_conflicts = _conflict_share(_walk(sources[0], dst, flat), _walk(sources[1], dst, flat))
        if read_conflicts:
            return read_conflicts
    shifted = any(
        (source.shape, source.dtype) == (dst.shape, dst.dtype)
        and source.offset // _BANK_BYTES == dst.offset // _BANK_BYTES
        and (source.offset - dst.offset) % REPEAT_BYTES
        for source in sources
    )
    return chip.vector_write_conflict_cycles if shifted else 0


def vector_cost(chip: Chip, cost_class: str, dst: Tile, *sources: Any) -> Cost:
    tiles = [source for source in sources if isinstance(source, Tile)]
    item_bytes, conflicts = max(tile.item_bytes for tile in (dst, *tiles)), 0.0
    lanes = REPEAT_BYTES // item_bytes
    if cost_class.startswith(("block_", "repeat_")):
        repeats = _reduction_repeats(dst, tiles[0], per_block=cost_class.startswith("block_"))
    elif cost_class == "brcb":
        repeats = ceil_div(tiles[0].size, 8)
    elif cost_class == "gather":
        repeats = _repeats(dst.shape, lanes, dst.contiguous)
    else:
        flat = dst.contiguous and all(tile.shape == dst.shape and tile.contiguous for tile in tiles)
        repeats, conflicts = _repeats(dst.shape, lanes, flat), _conflict_cycles(chip, dst, tiles, flat)
    cost = getattr(chip.vector_costs, cost_class)
    repeat_cycles = cost.fp32_cycles if item_bytes == 4 else cost.fp16_cycles
    if conflicts and chip.has_bank_conflicts:  # an instruction that is slow anyway hides its conflicts
        repeat_cycles = max(repeat_cycles, 1 + conflicts)
    cycles = repeat_cycles * repeats * REPEAT_BYTES / chip.vector_bytes_per_cycle
    return Cost("V", "vector", ticks(max(cycles, chip.vector_min_cycles)), ticks(cost.latency_cycles))


def _reduction_repeats(dst: Tile, src: Tile, per_block: bool) -> int:
    *rows, columns = src.shape
    if per_block and rows and src.strides[-2] == BLOCK_BYTES:  # each row is one block, so a repeat takes 8 rows
        return ceil_div(prod(rows), 8)
    whole_groups = columns * src.item_bytes % (BLOCK_BYTES if per_block else REPEAT_BYTES) == 0
    return _repeats(src.shape, REPEAT_BYTES // src.item_bytes, src.contiguous and dst.contiguous and whole_groups)
