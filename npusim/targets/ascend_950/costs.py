"""The cost rules in which the 950 differs from the A2."""

from math import prod
from typing import Any

from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.program.cost import Cost, ticks
from npusim.targets.ascend_950.chip import Chip950
from npusim.targets.ascend_a2 import costs as a2
from npusim.targets.ascend_a2.chip import LocalPath
from npusim.targets.target import Rule


def _padded_bytes(tile: Tile) -> int:
    return prod(tile.region.layout.padded(tile.shape, tile.dtype)) * tile.item_bytes


def _local(pipe: str, cause: str, path: LocalPath, nbytes: int, loads: int = 1) -> Cost:
    busy_cycles = nbytes / path.bytes_per_cycle + loads * path.gap_cycles
    return Cost(pipe, cause, ticks(busy_cycles), ticks(path.latency_cycles), hardware_instructions=loads)


def _to_l0(path: str) -> Rule:
    """One load moves a whole rectangle of fractals, and transposes it if asked."""
    return lambda chip, dst, *_: _local("MTE1", path, getattr(chip, path), _padded_bytes(dst))


def _direct(chip: Chip950, latency_cycles: float) -> LocalPath:
    rate = chip.cube_vector_bytes_per_cycle
    return LocalPath(bytes_per_cycle=rate, gap_cycles=chip.cube_vector_gap_cycles, latency_cycles=latency_cycles)


def _l0c_to_ub(chip: Chip950, dst: Tile, *_: Any) -> Cost:
    """Each UB has its own port, so a write to both takes as long as one half. 8-bit results fill half of a port."""
    nbytes = _padded_bytes(dst) * (2 if dst.item_bytes == 1 else 1)
    return _local("FIX", "direct", _direct(chip, chip.l0c_to_ub_latency_cycles), nbytes)


def _ub_to_l1(is_nz: bool) -> Rule:
    """The path only copies blocks, so a row-major tile needs one instruction for each strip of its columns."""

    def rule(chip: Chip950, dst: Tile, src: Tile) -> Cost:
        loads = 1 if is_nz else ceil_div(src.shape[-1] * src.item_bytes, BLOCK_BYTES)
        return _local("MTE3", "direct", _direct(chip, chip.ub_to_l1_latency_cycles), _padded_bytes(src), loads)

    return rule


def _l1_to_scales(chip: Chip950, dst: Tile, src: Tile) -> Cost:
    """On the chip it is part of its operand's load, so it has no gap of its own."""
    cause = "l1_to_l0a" if dst.space == "SCALE_A" else "l1_to_l0b"
    path = getattr(chip, cause).model_copy(update={"bytes_per_cycle": chip.scale_bytes_per_cycle, "gap_cycles": 0})
    return _local("MTE1", cause, path, dst.size)


def _gm_to_ub(chip: Chip950, *operands: Any) -> Cost:
    cost = a2.RULES["gm_to_ub"](chip, *operands)
    return cost._replace(gm=cost.gm and cost.gm._replace(same_address_share=chip.ub_same_address_share))


def _mmad(chip: Chip950, c: Tile, a: Tile, b: Tile, *_: Any) -> Cost:
    (m, n), k = c.shape, b.shape[1]
    fractals = ceil_div(m, 16) * ceil_div(n, 16) * ceil_div(k * a.item_bytes, BLOCK_BYTES)
    cycles = fractals * (chip.fp32_mmad_cycles if a.dtype == "fp32" else 1) * 16**3 / chip.cube_macs_per_cycle
    return Cost("M", "cube", ticks(cycles + chip.mmad_gap_cycles), ticks(chip.mmad_latency_cycles))


def as_own_function(chip: Chip950, cost: Cost) -> Cost:
    """A vector call in the A2's style becomes a function of its own, which ends before the next one starts."""
    busy_ticks = cost.busy_ticks + cost.hardware_instructions * ticks(chip.vector_call_cycles)
    return cost._replace(busy_ticks=busy_ticks, latency_ticks=0)


RULES: dict[str, Rule] = {
    **a2.RULES,
    "gm_to_ub": _gm_to_ub,
    "l1_to_l0a": _to_l0("l1_to_l0a"),
    "l1_to_l0b": _to_l0("l1_to_l0b"),
    "l1_to_l0a_transposed": _to_l0("l1_to_l0a"),
    "l1_to_l0b_transposed": _to_l0("l1_to_l0b"),
    "l1_to_ub": lambda chip, dst, src: _local("MTE1", "direct", chip.l1_to_ub, _padded_bytes(dst)),
    "l1_to_scales": _l1_to_scales,
    "l0c_to_ub": _l0c_to_ub,
    "l0c_to_both_ubs": _l0c_to_ub,
    "ub_to_l1": _ub_to_l1(is_nz=False),
    "ub_to_l1_nz": _ub_to_l1(is_nz=True),
    "mmad": _mmad,
}
