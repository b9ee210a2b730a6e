"""What a warpgroup's own threads compute: the parts of an online softmax, on the FP32 and exponential units."""

from collections.abc import Callable
from dataclasses import replace
from math import log

import numpy as np

from npusim.hardware import Gpu
from npusim.isa.dtypes import LARGEST, Array, narrow_into, widen
from npusim.isa.instruction import Instruction, require, ticks
from npusim.isa.tile import Tile

# The columns of a tile of statistics. FACTOR is what a row's output is next multiplied by.
MAX, SUM, FACTOR, LSE = range(4)

# Instructions an element, as counted in fmha_v2's main loop. A maximum issues at half rate.
_MAX_AND_FMA, _MASK, _CONVERT = 3, 2.25, 1


def fragment_size(tile: Tile) -> int:
    return tile.region.nbytes // tile.item_bytes


def fp32_work(
    gpu: Gpu,
    pipe: str,
    name: str,
    effect: Callable[..., object],
    operands: tuple[Tile, ...],
    work: float,
    fixed_cycles: float = 0,
    updates: bool = True,
) -> Instruction:
    busy = max(1, ticks(work / gpu.fp32_per_cycle + fixed_cycles))
    return Instruction(name, pipe, effect, operands[0], operands[1:], busy, reads_dst=updates, unit="fp32")


def _mufu(gpu: Gpu, pipe: str, name: str, effect: Callable[..., object], dst: Tile, *sources: Tile) -> Instruction:
    busy = max(1, ticks(fragment_size(dst) / gpu.mufu_per_cycle))
    return Instruction(name, pipe, effect, dst, sources, busy, reads_dst=True, unit="mufu")


def shift_of(top: Array) -> Array:
    """What a row's scores are lowered by. A row that has seen no key stays as it is."""
    return np.where(top == -np.inf, np.float32(0), top)


def store_as(out: Array, values: Array, dtype: str) -> None:
    """fp8 has no infinity, and the GPU's conversion to it saturates."""
    narrow_into(out, values.clip(-LARGEST[dtype], LARGEST[dtype]) if dtype == "fp8" else values, dtype, False)


def fill(gpu: Gpu, pipe: str, dst: Tile, value: float) -> Instruction:
    return fp32_work(gpu, pipe, "fill", lambda out: out.fill(value), (dst,), dst.size, updates=False)


def convert(gpu: Gpu, pipe: str, dst: Tile, src: Tile, gain: float) -> Instruction:
    """dst = src * gain, between registers and shared memory in any direction. The gain rides on an earlier FMA."""
    require(dst.shape == src.shape, "convert", "the shapes must match", dst, src)

    def effect(out: Array, values: Array) -> None:
        store_as(out, widen(values) * np.float32(gain), dst.dtype)

    elements = min(fragment_size(dst), fragment_size(src)) if dst.dtype != "fp32" else dst.size
    # Shared memory takes as many bytes a cycle as the FP32 unit takes elements.
    work = elements * (_CONVERT + dst.item_bytes * (dst.space == "SMEM"))
    return fp32_work(gpu, pipe, "convert", effect, (dst, src), work, updates=False)


def transpose(gpu: Gpu, pipe: str, dst: Tile, src: Tile) -> Instruction:
    """Puts 8-bit V in the order that wgmma needs, four bytes a step. Here tiles stay row-major."""
    return fp32_work(gpu, pipe, "transpose", np.copyto, (dst, src), fragment_size(src) / 4, updates=False)


def softcap(gpu: Gpu, pipe: str, scores: Tile, gain: float, cap: float) -> Instruction:
    def effect(out: Array) -> None:
        out[...] = np.float32(cap) * np.tanh(out * np.float32(gain / cap))

    return _mufu(gpu, pipe, "tanh", effect, scores)


def mask(
    gpu: Gpu, pipe: str, scores: Tile, heads: int, position: int, window: int, chunk: int, key: int
) -> Instruction:
    """Causal, within a window or a chunk unless that is 0. Each `heads` rows are one token, from `position` on."""

    def effect(out: Array) -> None:
        own, keys = position + np.arange(len(out))[:, None] // heads, key + np.arange(out.shape[1])
        hidden = keys > own
        if window or chunk:
            hidden |= keys <= own - window if window else keys < own // chunk * chunk
        out[hidden] = -np.inf

    return fp32_work(
        gpu, pipe, "mask", effect, (scores,), fragment_size(scores) * _MASK * (2 if window or chunk else 1)
    )


def row_max(gpu: Gpu, pipe: str, stats: Tile, scores: Tile, gain: float, first: bool) -> Instruction:
    """Raises each row's maximum, and notes by what its earlier terms shrink. It pays for exp's FMA too."""

    def effect(out: Array, values: Array) -> None:
        if first:
            out[:, MAX], out[:, SUM] = -np.inf, 0
        top = np.maximum(out[:, MAX], values.max(axis=1) * np.float32(gain))
        out[:, FACTOR] = np.exp(out[:, MAX] - shift_of(top))
        out[:, MAX] = top

    work = fragment_size(scores) * _MAX_AND_FMA
    return fp32_work(gpu, pipe, "row_max", effect, (stats, scores), work, gpu.softmax_fixed_cycles, not first)


def exp(gpu: Gpu, pipe: str, scores: Tile, stats: Tile, gain: float) -> Instruction:
    def effect(out: Array, rows: Array) -> None:
        out *= np.float32(gain)
        out -= shift_of(rows[:, MAX, None])
        np.exp(out, out=out)

    return _mufu(gpu, pipe, "exp", effect, scores, stats)


def row_sum(gpu: Gpu, pipe: str, stats: Tile, weights: Tile) -> Instruction:
    def effect(out: Array, values: Array) -> None:
        out[:, SUM] = out[:, SUM] * out[:, FACTOR] + values.sum(axis=1)

    return fp32_work(gpu, pipe, "row_sum", effect, (stats, weights), fragment_size(weights))


def rescale(gpu: Gpu, pipe: str, dst: Tile, stats: Tile) -> Instruction:
    def effect(out: Array, rows: Array) -> None:
        out *= rows[:, FACTOR, None]

    return fp32_work(gpu, pipe, "rescale", effect, (dst, stats), fragment_size(dst))


def fold(gpu: Gpu, pipe: str, dst: Tile, parts: Tile, largest: bool) -> Instruction:
    """The sum or the maximum over the first axis of what warpgroups left in shared memory."""

    def effect(out: Array, values: Array) -> None:
        out[...] = widen(values).max(axis=0) if largest else widen(values).sum(axis=0)

    return fp32_work(gpu, pipe, "fold", effect, (dst, parts), parts.size, updates=False)


def finish(
    gpu: Gpu, pipe: str, stats: Tile, sinks: Tile | None, sink_lead: float, gain: float, log_base: float
) -> Instruction:
    """Adds each head's sink, and leaves gain / sum as the factor. A sink far above the scores raises the maximum."""

    def effect(out: Array, logits: Array | None = None) -> None:
        top, total, shrink = out[:, MAX], out[:, SUM], np.float32(1)
        if logits is not None:
            logits = np.resize(logits, len(out))
            raised = np.where(top == -np.inf, logits, np.maximum(top, logits - np.float32(sink_lead)))
            shrink = np.exp(top - shift_of(raised))
            top, total = raised, total * shrink + np.exp(logits - shift_of(raised))
        divisor = np.where(total == 0, np.float32(1), total)
        out[:, FACTOR], out[:, LSE] = shrink * gain / divisor, (top + np.log(divisor)) / log(log_base)
        out[:, MAX], out[:, SUM] = top, total

    operands = (stats, sinks) if sinks else (stats,)
    # Mostly chains of shuffles and reciprocals, during which other warpgroups can have the unit.
    return replace(fp32_work(gpu, pipe, "finish", effect, operands, 0), latency_ticks=ticks(gpu.epilogue_fixed_cycles))
