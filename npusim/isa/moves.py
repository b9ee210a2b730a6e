"""Instructions that move tiles between GM and the buffers: MTE1, MTE2, MTE3 and FIX."""

from dataclasses import replace
from math import prod
from typing import Any

from npusim.hardware import Chip, LocalPath
from npusim.isa.dtypes import Array, assign, narrow_into
from npusim.isa.instruction import GmAccess, Instruction, require, require_aligned, require_tile, ticks
from npusim.isa.tile import FRACTAL_ROWS, Tile, ceil_div, padded_shape

_FIXPIPE_TYPES = {"fp32": ("fp32", "fp16", "bf16"), "int32": ("int32",)}


def _check(name: str, dst: Tile, src: Tile, src_shape: tuple[int, ...]) -> None:
    require(dst.shape == src_shape, name, "the shapes must match", dst, src)
    require_aligned(name, dst)
    require_aligned(name, src)


def _check_copy(dst: Tile, src: Tile, src_shape: tuple[int, ...]) -> None:
    require(dst.dtype == src.dtype, "copy", "the types must match (only cast and fixpipe convert)", dst, src)
    _check("copy", dst, src, src_shape)


def _local_ticks(path: LocalPath, tile: Tile, loads: int) -> tuple[int, int]:
    padded_bytes = prod(padded_shape(tile.space, tile.shape, tile.dtype)) * tile.item_bytes
    return ticks(padded_bytes / path.bytes_per_cycle + loads * path.gap_cycles), ticks(path.latency_cycles)


def _row_bytes(tile: Tile) -> int:
    return tile.shape[-1] * tile.item_bytes


def gm_to_ub(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    _check_copy(dst, src, src.shape)
    return Instruction("GM>UB", "MTE2", assign, dst, (src,), gm=GmAccess(src, False, chip.gm_to_ub, 0))


def ub_to_gm(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    _check_copy(dst, src, src.shape)
    return Instruction("UB>GM", "MTE3", assign, dst, (src,), gm=GmAccess(dst, True, chip.ub_to_gm, 0))


def gm_to_l1(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    """Loads a row-major (ND) tile, converting it to fractals on the way."""
    _check_copy(dst, src, src.shape)
    access = GmAccess(src, False, chip.gm_to_l1_nz, _row_bytes(src))
    return Instruction("GM>L1", "MTE2", assign, dst, (src,), gm=access)


def _join_strips(dst: Array, src: Array) -> None:
    dst[...] = src.transpose(1, 0, 2).reshape(src.shape[1], -1)[:, : dst.shape[1]]


def nz_to_l1(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    """Loads [strips, rows, 32 bytes] of a tensor that is NZ in GM already into [rows, columns]."""
    require_tile("copy_nz", dst, "L1")
    require_tile("copy_nz", src, "GM", (dst.dtype,))
    lanes = 32 // dst.item_bytes
    require(
        len(dst.shape) == 2 and src.shape == (ceil_div(dst.shape[1], lanes), dst.shape[0], lanes),
        "copy_nz",
        f"[rows, columns] is loaded from [columns / {lanes}, rows, {lanes}]",
        dst,
        src,
    )
    require_aligned("copy_nz", dst)
    return Instruction("GM>L1 NZ", "MTE2", _join_strips, dst, (src,), gm=GmAccess(src, False, chip.gm_to_l1, 0))


def _transposed(dst: Array, src: Array) -> None:
    bits = f"u{src.itemsize}"  # numpy moves its own types faster than bf16
    dst.view(bits)[...] = src.view(bits).T


def l1_to_l0(chip: Chip, dst: Tile, src: Tile, transpose: bool) -> Instruction:
    require(len(src.shape) == 2, "copy", "L0 takes matrices", dst, src)
    _check_copy(dst, src, src.shape[::-1] if transpose else src.shape)
    to_a = dst.space == "L0A"
    # L0B has L1's fractal order, so one load does; otherwise each row of fractals needs its own.
    loads = ceil_div(src.shape[0], FRACTAL_ROWS) if to_a or transpose else 1
    cost = _local_ticks(chip.l1_to_l0a if to_a else chip.l1_to_l0b, dst, loads)
    effect = _transposed if transpose else assign
    return Instruction(f"L1>{dst.space}", "MTE1", effect, dst, (src,), *cost, hardware_instructions=loads)


def _direct(chip: Chip, name: str, pipe: str, effect: Any, dst: Tile, src: Tile, partner: int) -> Instruction:
    """A move to the other kind of core. Its gap and latency are taken to be those from L0C to L1."""
    needed = "this chip has no direct path between cube and vector cores (cube_vector_bytes_per_cycle is 0)"
    require(chip.cube_vector_bytes_per_cycle, name, needed, dst, src)
    path = chip.l0c_to_l1.model_copy(update={"bytes_per_cycle": chip.cube_vector_bytes_per_cycle})
    theirs = replace(dst, region=replace(dst.region, partner=partner))
    return Instruction(name, pipe, effect, theirs, (src,), *_local_ticks(path, dst if dst.space == "UB" else src, 1))


def ub_to_l1(chip: Chip, dst: Tile, src: Tile) -> Instruction:
    _check_copy(dst, src, src.shape)
    return _direct(chip, "UB>L1", "MTE3", assign, dst, src, partner=0)


def fixpipe(chip: Chip, dst: Tile, src: Tile, vector_core: int | None = None) -> Instruction:
    """Empties part of L0C into GM, L1 or a vector core's UB, narrowing fp32 if the destination asks for it."""
    space = "UB" if vector_core is not None else "L1" if getattr(dst, "space", "") == "L1" else "GM"
    require_tile("fixpipe", src, "L0C", _FIXPIPE_TYPES)
    require_tile("fixpipe", dst, space, _FIXPIPE_TYPES[src.dtype])
    _check("fixpipe", dst, src, src.shape)
    dtype, saturate = dst.dtype, chip.saturate

    def effect(out: Array, values: Array) -> None:
        narrow_into(out, values, dtype, saturate and dtype != src.dtype)

    if vector_core is not None:
        require(vector_core in (0, 1), "fixpipe", f"vector_core is 0 or 1, not {vector_core!r}", dst)
        return _direct(chip, "L0C>UB", "FIX", effect, dst, src, vector_core)
    if dst.space == "L1":
        return Instruction("L0C>L1", "FIX", effect, dst, (src,), *_local_ticks(chip.l0c_to_l1, dst, 1))
    access = GmAccess(dst, True, chip.l0c_to_gm, _row_bytes(dst))
    return Instruction("L0C>GM", "FIX", effect, dst, (src,), gm=access)
