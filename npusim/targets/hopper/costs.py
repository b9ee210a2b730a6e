"""The time of each of the GPU's cost classes. The agent that issues an instruction decides its pipe."""

from functools import cache

from npusim.isa.tile import Tile, ceil_div
from npusim.program.cost import Cost, GmAccess, GmPort, ticks
from npusim.targets.hopper.gpu import Gpu
from npusim.targets.target import Rule

# Instructions per element, as counted in the main loop of fmha_v2. A maximum issues at half rate.
_MAX_AND_FMA, _MASK, _CONVERT = 3, 2.25, 1
_UNPACK = 4  # a guess: a look-up, a multiply, and two bytes to shared memory
_WGMMA_ROWS, _WGMMA_DEPTH_BYTES = 64, 32


def _fragment(tile: Tile) -> int:
    """Threads work on a whole register fragment however little of it holds data, so costs follow the allocation."""
    return tile.region.nbytes // tile.item_bytes


def _fp32(gpu: Gpu, work: float, fixed_cycles: float = 0, latency_cycles: float = 0) -> Cost:
    return Cost("", "fp32", max(1, ticks(work / gpu.fp32_per_cycle + fixed_cycles)), ticks(latency_cycles), unit="fp32")


def _convert(gpu: Gpu, dst: Tile, src: Tile, gain: float) -> Cost:
    """The gain is free, as part of an earlier FMA. SMEM takes as many bytes per cycle as the unit takes elements."""
    elements = min(_fragment(dst), _fragment(src)) if dst.dtype != "fp32" else dst.size
    return _fp32(gpu, elements * (_CONVERT + dst.item_bytes * (dst.space == "SMEM")))


def _wgmma(gpu: Gpu, d: Tile, a: Tile, b: Tile, padded_shape: tuple[int, int, int]) -> Cost:
    m, n, k = padded_shape
    columns = max(n, 32 + n / 2) if a.space == b.space else n  # with A in SMEM, a narrow wgmma waits for its operands
    count = ceil_div(m, _WGMMA_ROWS) * ceil_div(k * a.item_bytes, _WGMMA_DEPTH_BYTES)
    cycles = count * columns * _WGMMA_ROWS * _WGMMA_DEPTH_BYTES / gpu.tensor_flops_per_cycle + gpu.wgmma_gap_cycles
    return Cost("", "tensor", ticks(cycles), ticks(gpu.wgmma_latency_cycles), unit="tensor")


def _store_in_cluster(gpu: Gpu, dst: Tile, src: Tile) -> Cost:
    busy = max(1, ticks(dst.size * dst.item_bytes / gpu.cluster_bytes_per_cycle))
    return Cost("", "reg_to_cluster", busy, ticks(gpu.cluster_latency_cycles))


@cache
def _port(rate: float, least: float, latency: float) -> GmPort:
    return GmPort(
        bytes_per_cycle=rate, miss_bytes_per_cycle=rate, request_cycles=0, min_cycles=least, latency_cycles=latency
    )


def _gm(gpu: Gpu, cause: str, tile: Tile, latency_cycles: float) -> Cost:
    port = _port(gpu.copy_bytes_per_cycle, gpu.copy_issue_cycles, latency_cycles)
    return Cost("", cause, gm=GmAccess(tile, cause == "reg_to_gm", port))


RULES: dict[str, Rule] = {
    "tma": lambda gpu, dst, src: _gm(gpu, "gm_to_smem", src, gpu.tma_latency_cycles),
    "ldgsts": lambda gpu, dst, src: _gm(gpu, "gm_to_smem", src, gpu.load_latency_cycles),
    "store": lambda gpu, dst, *_: _gm(gpu, "reg_to_gm", dst, 0),  # nothing waits for a store to arrive
    "store_in_cluster": _store_in_cluster,
    # The arithmetic of a step that loads is hidden behind the load.
    "load_gm": lambda gpu, dst, src, *_: _gm(gpu, "gm_to_reg", src, gpu.load_latency_cycles),
    "load_smem": lambda gpu, dst, src, *_: _fp32(gpu, src.size * src.item_bytes),
    "wgmma": _wgmma,
    "mufu": lambda gpu, dst, *_: Cost("", "mufu", max(1, ticks(_fragment(dst) / gpu.mufu_per_cycle)), unit="mufu"),
    "fill": lambda gpu, dst, value: _fp32(gpu, dst.size),
    "convert": _convert,
    "transpose": lambda gpu, dst, src: _fp32(gpu, _fragment(src) / 4),  # four bytes per step
    "mask": lambda gpu, scores, heads, position, window, chunk, key: _fp32(
        gpu, _fragment(scores) * _MASK * (2 if window or chunk else 1)
    ),
    # It includes the FMA of the exponential that follows.
    "row_max": lambda gpu, stats, scores, gain: _fp32(gpu, _fragment(scores) * _MAX_AND_FMA, gpu.softmax_fixed_cycles),
    "row_sum": lambda gpu, stats, weights: _fp32(gpu, _fragment(weights)),
    "rescale": lambda gpu, dst, stats: _fp32(gpu, _fragment(dst)),
    "reduce_parts": lambda gpu, dst, parts, largest: _fp32(gpu, parts.size),
    # It is mostly chains of shuffles and reciprocals, during which other warpgroups can use the unit.
    "finish": lambda gpu, *_: _fp32(gpu, 0, latency_cycles=gpu.epilogue_fixed_cycles),
    "unpack_fp4": lambda gpu, dst, *_: _fp32(gpu, _fragment(dst) * _UNPACK),
    "block_scales": lambda gpu, scales, values: _fp32(gpu, _fragment(values) * (2 + _UNPACK)),  # packing included
}
