"""The pipe and the time of each cost class."""

from math import prod
from typing import Any

from npusim.isa import vector
from npusim.isa.instruction import require
from npusim.isa.tile import BLOCK_BYTES, FRACTAL_ROWS, Tile, ceil_div
from npusim.isa.views import as_stored
from npusim.program.cost import Cost, GmAccess, ticks
from npusim.program.signals import SCALAR
from npusim.targets.ascend_a2.chip import Chip, LocalPath
from npusim.targets.ascend_a2.vector_costs import vector_cost
from npusim.targets.target import Rule

_FRACTAL_MACS = 16**3
_FRACTAL_BYTES = FRACTAL_ROWS * BLOCK_BYTES


def _gm(pipe: str, cause: str, port: str, by_row: bool = False) -> Rule:
    def rule(chip: Chip, dst: Tile, src: Tile, *others: Any) -> Cost:
        operand = dst if dst.space == "GM" else src
        tile = as_stored(operand)
        is_nz = operand.shape != tile.shape
        row_bytes = tile.shape[-1] * tile.item_bytes if by_row and not is_nz else 0
        second = next((each for each in others if isinstance(each, Tile) and each.space == "GM"), None)
        return Cost(pipe, cause, gm=GmAccess(tile, dst.space == "GM", getattr(chip, port), row_bytes, second=second))

    return rule


def _l1_to_gm(chip: Chip, dst: Tile, src: Tile) -> Cost:
    """It only copies blocks, so a row-major matrix takes one instruction for each strip. Its port is a guess: UB's."""
    strips = ceil_div(src.shape[-1] * src.item_bytes, BLOCK_BYTES) if type(src) is Tile and len(src.shape) > 1 else 1
    access = GmAccess(as_stored(dst), True, chip.ub_to_gm, BLOCK_BYTES * (strips > 1))
    return Cost("MTE3", "l1_to_gm", gm=access, hardware_instructions=strips)


def _local(pipe: str, cause: str, path: LocalPath, tile: Tile, loads: int = 1) -> Cost:
    padded_bytes = prod(tile.region.layout.padded(tile.shape, tile.dtype)) * tile.item_bytes
    busy_cycles = padded_bytes / path.bytes_per_cycle + loads * path.gap_cycles
    return Cost(pipe, cause, ticks(busy_cycles), ticks(path.latency_cycles), hardware_instructions=loads)


def _to_l0(path: str, one_load: bool = False) -> Rule:
    """L0B has the fractal order of L1, so one load fills it. Otherwise each row of fractals needs its own load."""

    def rule(chip: Chip, dst: Tile, src: Tile) -> Cost:
        loads = 1 if one_load or len(src.shape) == 1 else ceil_div(src.shape[0], FRACTAL_ROWS)
        return _local("MTE1", path, getattr(chip, path), dst, loads)

    return rule


def _window(path: str) -> Rule:
    """A load of a window. It slows down if the 16 rows of a fractal lie in several rows of the image."""

    def rule(chip: Chip, dst: Tile, src: Tile, value: Any, transposes: bool, image_rows: int) -> Cost:
        port = getattr(chip, path)
        cycles = _FRACTAL_BYTES / port.bytes_per_cycle + (image_rows if image_rows > 1 else 0)
        return _local("MTE1", path, port.model_copy(update={"bytes_per_cycle": _FRACTAL_BYTES / cycles}), dst)

    return rule


def _l1_to_table(chip: Chip, dst: Tile, src: Tile) -> Cost:
    return _local("MTE1" if dst.space == "BT" else "FIX", "l1_to_tables", chip.l1_to_tables, src)


def _fill(chip: Chip, dst: Tile, value: Any) -> Cost:
    """Its rate is not published. It is taken to be that of a load to L0A, or to L0B."""
    path = chip.l1_to_l0b if dst.space == "L0B" else chip.l1_to_l0a
    return _local("MTE2" if dst.space == "L1" else "MTE1", "fill", path, dst)


def _direct(chip: Chip, dst: Tile, src: Tile, *others: Any) -> Cost:
    """A move to the other kind of core. Its gap and latency are taken to be those from L0C to L1."""
    needed = "this chip has no direct path between cube and vector cores (cube_vector_bytes_per_cycle is 0)"
    require(chip.cube_vector_bytes_per_cycle, f"{src.space}>{dst.space}", needed, dst, src)
    path = chip.l0c_to_l1.model_copy(update={"bytes_per_cycle": chip.cube_vector_bytes_per_cycle})
    return _local("FIX", "direct", path, dst) if dst.space == "UB" else _local("MTE3", "direct", path, src)


def _mmad(fp32_cycles: int) -> Rule:
    def rule(chip: Chip, c: Tile, a: Tile, b: Tile, *bias: Tile) -> Cost:
        (m, n), k = c.shape, b.shape[1]
        fractals = ceil_div(m, 16) * ceil_div(n, 16) * ceil_div(k * a.item_bytes, BLOCK_BYTES)
        cycles = fractals * (fp32_cycles if a.dtype == "fp32" else 1) * _FRACTAL_MACS / chip.cube_macs_per_cycle
        return Cost("M", "cube", ticks(cycles + chip.mmad_gap_cycles), ticks(chip.mmad_latency_cycles))

    return rule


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
    "l1_to_l0a_fractals": _to_l0("l1_to_l0a", one_load=True),
    "l1_to_l0b_fractals": _to_l0("l1_to_l0b", one_load=True),
    "l1_to_l0a_window": _window("l1_to_l0a"),
    "l1_to_l0b_window": _window("l1_to_l0b"),
    "l1_to_gm": _l1_to_gm,
    "l1_to_table": _l1_to_table,
    "fill": _fill,
    "l0c_to_l1": lambda chip, dst, *others: _local("FIX", "l0c_to_l1", chip.l0c_to_l1, dst),
    "l0c_to_ub": _direct,
    "ub_to_l1": _direct,
    "mmad": _mmad(fp32_cycles=2),
    "mmad_hf32": _mmad(fp32_cycles=1),
    "scalar": lambda chip, *operands: Cost(SCALAR, "scalar", ticks(chip.scalar_access_cycles)),
}
