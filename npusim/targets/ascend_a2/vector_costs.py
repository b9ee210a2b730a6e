"""What a vector instruction costs: its repeats, and the UB bank conflicts that its addresses cause."""

from collections.abc import Sequence
from functools import lru_cache
from math import gcd, prod
from typing import Any

from npusim.isa.lanes import REPEAT_BYTES, lanes_of, tiles_among, walks
from npusim.isa.reductions import group_lanes
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.views import View, Walk
from npusim.program.cost import Cost, ticks
from npusim.targets.ascend_a2.chip import Chip

_BANK_GROUPS = 16
_BANK_BYTES = 65536  # UB addresses further apart than this lie in different banks of a group
_REDUCTIONS = ("block_", "repeat_", "pair_")


@lru_cache(maxsize=4096)
def _conflict_share(one: tuple[int, ...], other: tuple[int, ...]) -> float:
    """The share of repeats in which two sources read from a common bank group. A path has a period of 16."""

    def groups(path: tuple[int, ...], repeat: int) -> set[int]:
        first, block_stride, repeat_stride = path
        return {(first + repeat_stride * repeat + block_stride * block) % _BANK_GROUPS for block in range(8)}

    return sum(bool(groups(one, r) & groups(other, r)) for r in range(_BANK_GROUPS)) / _BANK_GROUPS


def _path(walk: Walk) -> tuple[int, ...]:
    return tuple(blocks % _BANK_GROUPS for blocks in (walk.first_block, walk.block_stride, walk.repeat_stride))


def _own_conflicts(walk: Walk) -> int:
    """A bank group serves one block a cycle, so the blocks of a repeat that share a group take turns."""
    return ceil_div(walk.blocks * gcd(walk.block_stride or 1, _BANK_GROUPS), _BANK_GROUPS) - 1


def _conflict_cycles(chip: Chip, tiles: Sequence[Tile], paths: Sequence[Walk]) -> float:
    """Cycles that bank conflicts add to each repeat of an instruction that works lane by lane."""
    dst, *sources = tiles
    if own := max(map(_own_conflicts, paths)):
        return own
    apart = len(sources) == 2 and sources[0].offset != sources[1].offset
    if apart and (read_conflicts := _conflict_share(_path(paths[1]), _path(paths[2]))):
        return read_conflicts
    shifted = any(
        (source.shape, source.dtype) == (dst.shape, dst.dtype)
        and (type(source) is Tile or (walk.block_stride and walk.repeat_stride))
        and source.offset // _BANK_BYTES == dst.offset // _BANK_BYTES
        and (source.offset - dst.offset) % REPEAT_BYTES
        for source, walk in zip(sources, paths[1:], strict=True)
    )
    return chip.vector_write_conflict_cycles if shifted else 0


def _row_repeats(tile: Tile, flat: bool) -> int:
    """Masked lanes save no time, so each row takes whole repeats unless the instruction can run on without a gap."""
    lanes = lanes_of([tile])
    return ceil_div(tile.size, lanes) if flat else prod(tile.shape[:-1]) * ceil_div(tile.shape[-1], lanes)


def _reduction_repeats(cost_class: str, dst: Tile, src: Tile) -> int:
    *rows, columns = src.shape
    if cost_class.startswith("block_") and rows and src.strides[-2] == BLOCK_BYTES:  # a repeat takes 8 such rows
        return ceil_div(prod(rows), 8)
    whole_groups = columns % group_lanes(cost_class, src.item_bytes) == 0
    return _row_repeats(src, src.contiguous and dst.contiguous and whole_groups)


def _work(chip: Chip, cost_class: str, tiles: list[Tile]) -> tuple[int, float]:
    """The repeats, and the cycles that conflicts add to each."""
    dst, first_source = tiles[0], tiles[len(tiles) > 1]
    if cost_class.startswith((*_REDUCTIONS, "gather_mask")):
        if isinstance(first_source, View) and first_source.walk:
            return first_source.walk.repeats, _own_conflicts(first_source.walk)
        if cost_class == "gather_mask":
            return _row_repeats(first_source, first_source.contiguous), 0
        return _reduction_repeats(cost_class, dst, first_source), 0
    if cost_class == "brcb":
        return ceil_div(first_source.size, 8), 0
    if cost_class in ("sort", "transpose"):  # a merge that is suspended is charged for all its lists
        return ceil_div(dst.size * dst.item_bytes, REPEAT_BYTES), 0
    if cost_class in ("gather", "gatherb"):
        flat = dst.contiguous or cost_class == "gatherb"
        return dst.walk.repeats if isinstance(dst, View) and dst.walk else _row_repeats(dst, flat), 0
    if cost_class == "compare":
        tiles = [first_source, *tiles[1:]]  # the bits are too few to matter
    elif cost_class == "select":
        tiles = [dst, *tiles[2:]]
    elif cost_class == "cast" and "int4x2" in (dst.dtype, first_source.dtype):
        tiles = [tile for tile in tiles if tile.dtype == "fp16"]
    paths = walks(tiles)
    return paths[0].repeats, _conflict_cycles(chip, tiles, paths)


def vector_cost(chip: Chip, cost_class: str, *operands: Any) -> Cost:
    tiles = tiles_among(operands)
    repeats, conflicts = _work(chip, cost_class, tiles)
    cost = getattr(chip.vector_costs, cost_class)
    is_fp32 = any(tile.item_bytes >= 4 for tile in (tiles[:1] if cost_class == "gather" else tiles))
    repeat_cycles = cost.fp32_cycles if is_fp32 else cost.fp16_cycles
    if cost_class == "mul_add" and len({tile.offset for tile in tiles}) < len(tiles):  # it has less to read
        repeat_cycles /= 2
    if conflicts and chip.has_bank_conflicts:  # an instruction that is slow anyway hides its conflicts
        repeat_cycles = max(repeat_cycles, 1 + conflicts)
    cycles = repeat_cycles * repeats * REPEAT_BYTES / chip.vector_bytes_per_cycle
    return Cost("V", "vector", ticks(max(cycles, chip.vector_min_cycles)), ticks(cost.latency_cycles))
