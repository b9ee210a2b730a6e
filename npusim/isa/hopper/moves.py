"""Copies to shared memory, and a warpgroup's own loads and stores."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from npusim.hardware import Gpu
from npusim.isa.dtypes import Array, assign
from npusim.isa.hopper.threads import MAX, SUM, fp32_work, shift_of, store_as
from npusim.isa.instruction import GmAccess, Instruction, require, require_tile, ticks
from npusim.isa.tile import Tile


def copy(gpu: Gpu, pipe: str, dst: Tile, src: Tile, tma: bool) -> Instruction:
    name = "TMA" if tma else "LDGSTS"
    require_tile(name, dst, "SMEM")
    require_tile(name, src, "GM", (dst.dtype,))
    require(dst.shape == src.shape, name, "the shapes must match", dst, src)
    port = gpu.port(gpu.tma_latency_cycles if tma else gpu.load_latency_cycles)
    return Instruction(f"GM>SMEM {name}", pipe, assign, dst, (src,), gm=GmAccess(src, False, port, 0))


def store(gpu: Gpu, pipe: str, dst: Tile, src: Tile) -> Instruction:
    """Rounds fp32 registers to the destination's type. Nothing waits for a store to arrive."""
    require_tile("store", dst, "GM")
    require_tile("store", src, "REG", ("fp32",))
    require(dst.shape == src.shape, "store", "the shapes must match", dst, src)

    def effect(out: Array, values: Array) -> None:
        store_as(out, values, dst.dtype)

    return Instruction("REG>GM", pipe, effect, dst, (src,), gm=GmAccess(dst, True, gpu.port(0), 0))


def store_in_cluster(gpu: Gpu, pipe: str, dst: Tile, src: Tile, cluster_rank: int) -> Instruction:
    require_tile("store", dst, "SMEM", ("fp32",))
    require(dst.shape == src.shape, "store", "the shapes must match", dst, src)
    theirs = replace(dst, region=replace(dst.region, partner=cluster_rank))
    busy = max(1, ticks(dst.size * dst.item_bytes / gpu.cluster_bytes_per_cycle))
    return Instruction("REG>CLUSTER", pipe, assign, theirs, (src,), busy, ticks(gpu.cluster_latency_cycles))


def _reading(
    gpu: Gpu, pipe: str, name: str, effect: Callable[..., object], operands: tuple[Tile, ...], updates: bool = False
) -> Instruction:
    """One whose first source is in memory. The load is its cost: the arithmetic hides behind it."""
    dst, src, *_ = operands
    if src.space == "SMEM":  # it gives as many bytes a cycle as the FP32 unit takes elements
        return fp32_work(gpu, pipe, name, effect, operands, src.size * src.item_bytes, updates=updates)
    require_tile(name, src, "GM")
    access = GmAccess(src, False, gpu.port(gpu.load_latency_cycles), 0)
    return Instruction(f"GM>REG {name}", pipe, effect, dst, operands[1:], gm=access, reads_dst=updates)


def load(gpu: Gpu, pipe: str, dst: Tile, src: Tile) -> Instruction:
    return _reading(gpu, pipe, "load", assign, (dst, src))


def mask_by_table(gpu: Gpu, pipe: str, scores: Tile, table: Tile) -> Instruction:
    """`table` has a row a token. One of bool marks the visible pairs, and any other the hidden ones."""

    def effect(out: Array, marks: Array) -> None:
        hidden = ~marks if table.dtype == "bool" else marks != 0
        out[hidden.repeat(len(out) // len(marks), axis=0)] = -np.inf

    return _reading(gpu, pipe, "mask", effect, (scores, table), updates=True)


def merge_stats(gpu: Gpu, pipe: str, stats: Tile, parts: Tile) -> Instruction:
    """From [parts, rows, (maximum, sum)] of a KV split."""

    def effect(out: Array, values: Array) -> None:
        out[:, MAX] = top = values[..., MAX].max(axis=0)
        out[:, SUM] = (values[..., SUM] * np.exp(values[..., MAX] - shift_of(top))).sum(axis=0)

    return _reading(gpu, pipe, "merge", effect, (stats, parts))


def merge_outputs(gpu: Gpu, pipe: str, o: Tile, parts: Tile, stats: Tile) -> Instruction:
    """From [parts, rows, (maximum, sum, outputs before division)], once `stats` are merged."""

    def effect(out: Array, values: Array, rows: Array) -> None:
        weights = np.exp(values[..., MAX] - shift_of(rows[:, MAX]))
        out[...] = (values[..., 2:] * weights[..., None]).sum(axis=0)

    return _reading(gpu, pipe, "merge", effect, (o, parts, stats))
