"""The pipe and the time of each cost class."""

from math import prod

from npusim.isa import vector
from npusim.isa.instruction import require
from npusim.isa.tile import BLOCK_BYTES, FRACTAL_ROWS, Tile, ceil_div
from npusim.program.cost import Cost, GmAccess, ticks
from npusim.program.signals import SCALAR
from npusim.targets.ascend_a2.chip import Chip, LocalPath
from npusim.targets.ascend_a2.vector_costs import vector_cost
from npusim.targets.target import Rule

_FRACTAL_MACS = 16**3


def _gm(pipe: str, cause: str, port: str, by_row: bool = False) -> Rule:
    def rule(chip: Chip, dst: Tile, src: Tile) -> Cost:
        tile = dst if dst.space == "GM" else src
        row_bytes = tile.shape[-1] * tile.item_bytes if by_row else 0
        return Cost(pipe, cause, gm=GmAccess(tile, tile is dst, getattr(chip, port), row_bytes))

    return rule


def _local(pipe: str, cause: str, path: LocalPath, tile: Tile, loads: int = 1) -> Cost:
    padded_bytes = prod(tile.region.layout.padded(tile.shape, tile.dtype)) * tile.item_bytes
    busy_cycles = padded_bytes / path.bytes_per_cycle + loads * path.gap_cycles
    return Cost(pipe, cause, ticks(busy_cycles), ticks(path.latency_cycles), hardware_instructions=loads)


def _to_l0(path: str, one_load: bool = False) -> Rule:
    """L0B has the fractal order of L1, so one load fills it. Otherwise each row of fractals needs its own load."""
    return lambda chip, dst, src: _local(
        "MTE1", path, getattr(chip, path), dst, 1 if one_load else ceil_div(src.shape[0], FRACTAL_ROWS)
    )


def _direct(chip: Chip, dst: Tile, src: Tile) -> Cost:
    """A move to the other kind of core. Its gap and latency are taken to be those from L0C to L1."""
    needed = "this chip has no direct path between cube and vector cores (cube_vector_bytes_per_cycle is 0)"
    require(chip.cube_vector_bytes_per_cycle, f"{src.space}>{dst.space}", needed, dst, src)
    path = chip.l0c_to_l1.model_copy(update={"bytes_per_cycle": chip.cube_vector_bytes_per_cycle})
    return _local("FIX", "direct", path, dst) if dst.space == "UB" else _local("MTE3", "direct", path, src)


def _mmad(chip: Chip, c: Tile, a: Tile, b: Tile) -> Cost:
    (m, k), n = a.shape, b.shape[0]
    fractals = ceil_div(m, 16) * ceil_div(n, 16) * ceil_div(k * a.item_bytes, BLOCK_BYTES)
    cycles = fractals * (2 if a.dtype == "fp32" else 1) * _FRACTAL_MACS / chip.cube_macs_per_cycle
    return Cost("M", "cube", ticks(cycles + chip.mmad_gap_cycles), ticks(chip.mmad_latency_cycles))


def _vector(cost_class: str) -> Rule:
    return lambda chip, *operands: vector_cost(chip, cost_class, *operands)


RULES: dict[str, Rule] = {
    **{each.cost_class: _vector(each.cost_class) for each in vector.TABLE.values()},
    "gm_to_ub": _gm("MTE2", "gm_to_ub", "gm_to_ub"),
    "ub_to_gm": _gm("MTE3", "ub_to_gm", "ub_to_gm"),
    "gm_to_l1": _gm("MTE2", "gm_to_l1", "gm_to_l1"),
    "gm_to_l1_nz": _gm("MTE2", "gm_to_l1", "gm_to_l1_nz", by_row=True),
    "l0c_to_gm": _gm("FIX", "l0c_to_gm", "l0c_to_gm", by_row=True),
    "l1_to_l0a": _to_l0("l1_to_l0a"),
    "l1_to_l0b": _to_l0("l1_to_l0b", one_load=True),
    "l1_to_l0a_transposed": _to_l0("l1_to_l0a"),
    "l1_to_l0b_transposed": _to_l0("l1_to_l0b"),
    "l0c_to_l1": lambda chip, dst, src: _local("FIX", "l0c_to_l1", chip.l0c_to_l1, dst),
    "l0c_to_ub": _direct,
    "ub_to_l1": _direct,
    "mmad": _mmad,
    "scalar": lambda chip, *operands: Cost(SCALAR, "scalar", ticks(chip.scalar_access_cycles)),
}
