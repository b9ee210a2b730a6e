"""FP4 with block scales. Hopper has no instruction for it, so threads pack and unpack it in software."""

import numpy as np

from npusim.hardware import Gpu
from npusim.isa.dtypes import FP4_BLOCK, LARGEST, Array, narrow, pack_fp4, unpack_fp4, widen
from npusim.isa.hopper.threads import fp32_work, fragment_size, store_as
from npusim.isa.instruction import GmAccess, Instruction
from npusim.isa.tile import Tile

_UNPACK = 4  # instructions an element, a guess: a look-up, a multiply, and two bytes to shared memory


def widen_blocks(gpu: Gpu, pipe: str, dst: Tile, packed: Tile, scales: Tile) -> Instruction:
    def effect(out: Array, pairs: Array, factors: Array) -> None:
        store_as(out, unpack_fp4(pairs) * widen(factors).repeat(FP4_BLOCK, axis=-1), dst.dtype)

    return fp32_work(gpu, pipe, "widen fp4", effect, (dst, packed, scales), fragment_size(dst) * _UNPACK, updates=False)


def block_scales(gpu: Gpu, pipe: str, scales: Tile, values: Tile) -> Instruction:
    """What brings each block's largest value to fp4's, rounded to fp8. It pays for the packing too."""

    def effect(out: Array, wide: Array) -> None:
        largest = np.abs(wide).reshape(len(wide), -1, FP4_BLOCK).max(axis=-1)
        out[...] = narrow(np.minimum(largest / LARGEST["fp4"], LARGEST["fp8"]), "fp8")

    work = fragment_size(values) * (2 + _UNPACK)
    return fp32_work(gpu, pipe, "block scales", effect, (scales, values), work, updates=False)


def store_blocks(gpu: Gpu, pipe: str, dst: Tile, values: Tile, scales: Tile) -> Instruction:
    def effect(out: Array, wide: Array, factors: Array) -> None:
        out[...] = pack_fp4(wide / np.where(factors == 0, np.inf, factors).repeat(FP4_BLOCK, axis=-1))

    return Instruction("REG>GM", pipe, effect, dst, (values, scales), gm=GmAccess(dst, True, gpu.port(0), 0))
