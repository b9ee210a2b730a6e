"""The tensor cores' one instruction."""

import numpy as np

from npusim.hardware import Gpu
from npusim.isa.dtypes import Array, widen
from npusim.isa.instruction import Instruction, require, require_tile, ticks
from npusim.isa.tile import Tile, ceil_div

_ROWS = 64
_DEPTH_BYTES = 32


def _overwrite(d: Array, a: Array, b: Array) -> None:
    d[...] = np.matmul(widen(a), widen(b))


def _accumulate(d: Array, a: Array, b: Array) -> None:
    d += np.matmul(widen(a), widen(b))


def wgmma(
    gpu: Gpu, pipe: str, d: Tile, a: Tile, b: Tile, shape: tuple[int, int, int], transpose: bool, accumulate: bool
) -> Instruction:
    """One committed group: d = a times b, or times its transpose. It costs what the padded (m, n, k) does."""
    require_tile("wgmma", d, "REG", ("fp32",))
    # With the operands swapped, as XQA has them, b is the hardware's A, which may be in registers.
    require_tile("wgmma", a if b.space == "REG" else b, "SMEM", ("fp16", "bf16", "fp8"))
    b = b.permute(1, 0) if transpose else b
    matching = a.dtype == b.dtype and a.shape[1] == b.shape[0] and d.shape == (a.shape[0], b.shape[1])
    require(matching, "wgmma", "the operands must be d[m, n], a[m, k] and b[k, n], of one type", d, a, b)
    m, n, k = shape
    # With A in shared memory, a narrow wgmma waits for its operands.
    columns = max(n, 32 + n / 2) if a.space == b.space else n
    count = ceil_div(m, _ROWS) * ceil_div(k * a.item_bytes, _DEPTH_BYTES)
    cycles = count * columns * _ROWS * _DEPTH_BYTES / gpu.tensor_flops_per_cycle + gpu.wgmma_gap_cycles
    effect, latency = _accumulate if accumulate else _overwrite, ticks(gpu.wgmma_latency_cycles)
    return Instruction("wgmma", pipe, effect, d, (a, b), ticks(cycles), latency, reads_dst=accumulate, unit="tensor")
