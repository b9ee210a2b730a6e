"""The GPU's instruction table. Apart from the copies and wgmma, its entries are steps of attention on a whole tile."""

from collections.abc import Callable
from math import log
from typing import Any

import numpy as np

from npusim.isa.dtypes import (
    FP4_BLOCK,
    ITEM_BYTES,
    LARGEST,
    Array,
    assign,
    float_name,
    narrow,
    narrow_into,
    pack_fp4,
    unpack_fp4,
    widen,
)
from npusim.isa.instruction import (
    NUMBER,
    OPTION,
    Definition,
    Role,
    reads,
    require,
    same_shapes,
    same_types,
    updates,
    writes,
)
from npusim.isa.tile import Tile

# The columns of a tile of statistics. FACTOR is what a row's output is next multiplied by.
MAX, SUM, FACTOR, LSE = range(4)


def _shift(top: Array) -> Array:
    """What is subtracted from a row's scores. That is 0 for a row that has seen no key."""
    return np.where(top == -np.inf, np.float32(0), top)


def _store(out: Array, values: Array) -> None:
    """fp8 has no infinity, and the GPU's conversion to it saturates."""
    narrow_into(out, values.clip(-LARGEST["fp8"], LARGEST["fp8"]) if float_name(out.dtype) == "fp8" else values)


def _wgmma(d: Array, a: Array, b: Array, padded_shape: tuple[int, int, int]) -> None:
    d[...] = np.matmul(widen(a), widen(b))


def _wgmma_accumulate(d: Array, a: Array, b: Array, padded_shape: tuple[int, int, int]) -> None:
    d += np.matmul(widen(a), widen(b))


def _check_wgmma(name: str, d: Tile, a: Tile, b: Tile, padded_shape: tuple[int, int, int]) -> None:
    # With the operands swapped, as XQA has them, b is the hardware's A, which may be in registers.
    require("SMEM" in (a.space, b.space), name, "one operand must be in SMEM", a, b)
    fits = a.shape[1] == b.shape[0] and d.shape == (a.shape[0], b.shape[1])
    require(fits, name, "the operands must be d[m, n], a[m, k] and b[k, n]", d, a, b)


def _convert(out: Array, values: Array, gain: float) -> None:
    _store(out, widen(values) * np.float32(gain))


def _softcap(scores: Array, gain: float, cap: float) -> None:
    scores[...] = np.float32(cap) * np.tanh(scores * np.float32(gain / cap))


def _mask(scores: Array, heads: int, position: int, window: int, chunk: int, key: int) -> None:
    """Causal, and within a window or a chunk unless that is 0. Each `heads` rows are one token, from `position` on."""
    own, keys = position + np.arange(len(scores))[:, None] // heads, key + np.arange(scores.shape[1])
    hidden = keys > own
    if window or chunk:
        hidden |= keys <= own - window if window else keys < own // chunk * chunk
    scores[hidden] = -np.inf


def _mask_by_table(scores: Array, table: Array) -> None:
    """`table` has one row per token. A bool table marks the visible pairs, and any other the hidden ones."""
    hidden = ~table if table.dtype == bool else table != 0
    scores[hidden.repeat(len(scores) // len(table), axis=0)] = -np.inf


def _row_max(stats: Array, scores: Array, gain: float) -> None:
    """Raises each row's maximum, and stores the factor by which the row's earlier terms shrink."""
    top = np.maximum(stats[:, MAX], scores.max(axis=1) * np.float32(gain))
    stats[:, FACTOR] = np.exp(stats[:, MAX] - _shift(top))
    stats[:, MAX] = top


def _first_row_max(stats: Array, scores: Array, gain: float) -> None:
    stats[:, MAX], stats[:, SUM] = -np.inf, 0
    _row_max(stats, scores, gain)


def _exp(scores: Array, stats: Array, gain: float) -> None:
    scores *= np.float32(gain)
    scores -= _shift(stats[:, MAX, None])
    np.exp(scores, out=scores)


def _row_sum(stats: Array, weights: Array) -> None:
    stats[:, SUM] = stats[:, SUM] * stats[:, FACTOR] + weights.sum(axis=1)


def _rescale(out: Array, stats: Array) -> None:
    out *= stats[:, FACTOR, None]


def _reduce_parts(out: Array, parts: Array, largest: bool) -> None:
    out[...] = widen(parts).max(axis=0) if largest else widen(parts).sum(axis=0)


def _finish(stats: Array, gain: float, log_base: float, shrink: Any = np.float32(1)) -> None:  # noqa: B008
    """Leaves gain / sum as each row's factor, and its log-sum-exp."""
    divisor = np.where(stats[:, SUM] == 0, np.float32(1), stats[:, SUM])
    stats[:, FACTOR], stats[:, LSE] = shrink * gain / divisor, (stats[:, MAX] + np.log(divisor)) / log(log_base)


def _finish_with_sinks(stats: Array, sinks: Array, sink_lead: float, gain: float, log_base: float) -> None:
    """Adds each head's sink first. A sink that is more than `sink_lead` above the scores raises the maximum."""
    top, logits = stats[:, MAX], np.resize(sinks, len(stats))
    raised = np.where(top == -np.inf, logits, np.maximum(top, logits - np.float32(sink_lead)))
    shrink = np.exp(top - _shift(raised))
    stats[:, MAX], stats[:, SUM] = raised, stats[:, SUM] * shrink + np.exp(logits - _shift(raised))
    _finish(stats, gain, log_base, shrink)


def _merge_stats(stats: Array, parts: Array) -> None:
    """`parts` is [parts, rows, (maximum, sum)] of a KV split."""
    stats[:, MAX] = top = parts[..., MAX].max(axis=0)
    stats[:, SUM] = (parts[..., SUM] * np.exp(parts[..., MAX] - _shift(top))).sum(axis=0)


def _merge_outputs(out: Array, parts: Array, stats: Array) -> None:
    """`parts` is [parts, rows, (maximum, sum, outputs before division)], and `stats` are merged already."""
    weights = np.exp(parts[..., MAX] - _shift(stats[:, MAX]))
    out[...] = (parts[..., 2:] * weights[..., None]).sum(axis=0)


# Hopper has no instruction for fp4 with block scales, so threads pack and unpack it in software.
def _unpack_blocks(out: Array, pairs: Array, scales: Array) -> None:
    _store(out, unpack_fp4(pairs) * widen(scales).repeat(FP4_BLOCK, axis=-1))


def _block_scales(scales: Array, values: Array) -> None:
    """The factor that brings each block's largest value to that of fp4, rounded to fp8."""
    largest = np.abs(values).reshape(len(values), -1, FP4_BLOCK).max(axis=-1)
    scales[...] = narrow(np.minimum(largest / LARGEST["fp4"], LARGEST["fp8"]), "fp8")


def _pack_blocks(out: Array, values: Array, scales: Array) -> None:
    out[...] = pack_fp4(values / np.where(scales == 0, np.inf, scales).repeat(FP4_BLOCK, axis=-1))


_OUT, _IN, _IN_OUT = writes("REG", "SMEM"), reads("REG", "SMEM"), updates("REG", "SMEM")
_WGMMA_TYPES = [("fp32", dtype, dtype) for dtype in ("fp16", "bf16", "fp8")]
_COPY = (writes("SMEM"), reads("GM")), assign, same_types(ITEM_BYTES, 2), same_shapes


def _loading(key: str, name: str, effect: Callable[..., None], dst: Role, *others: Role) -> dict[str, Definition]:
    """The two forms of a step whose first source is in memory."""
    return {
        f"{key} from GM": Definition(f"GM>REG {name}", "load_gm", (dst, reads("GM"), *others), effect),
        f"{key} from SMEM": Definition(name, "load_smem", (dst, reads("SMEM"), *others), effect),
    }


TABLE = {
    "tma": Definition("GM>SMEM TMA", "tma", *_COPY),
    "ldgsts": Definition("GM>SMEM LDGSTS", "ldgsts", *_COPY),
    "store": Definition("REG>GM", "store", (writes("GM"), reads("REG")), _store, check=same_shapes),
    "store_in_cluster": Definition("REG>CLUSTER", "store_in_cluster", (writes("SMEM"), _IN), assign, check=same_shapes),
    "wgmma": Definition("wgmma", "wgmma", (writes("REG"), _IN, _IN, OPTION), _wgmma, _WGMMA_TYPES, _check_wgmma),
    "fill": Definition("fill", "fill", (_OUT, NUMBER), assign),
    "convert": Definition("convert", "convert", (_OUT, _IN, OPTION), _convert, check=same_shapes),
    # It puts 8-bit V in the order that wgmma needs. Simulated tiles stay row-major, so it is a copy here.
    "transpose": Definition("transpose", "transpose", (_OUT, _IN), assign),
    "softcap": Definition("tanh", "mufu", (_IN_OUT, OPTION, OPTION), _softcap),
    "mask": Definition("mask", "mask", (_IN_OUT, *[OPTION] * 5), _mask),
    "first_row_max": Definition("row_max", "row_max", (_OUT, _IN, OPTION), _first_row_max),
    "row_max": Definition("row_max", "row_max", (_IN_OUT, _IN, OPTION), _row_max),
    "exp": Definition("exp", "mufu", (_IN_OUT, _IN, OPTION), _exp),
    "row_sum": Definition("row_sum", "row_sum", (_IN_OUT, _IN), _row_sum),
    "rescale": Definition("rescale", "rescale", (_IN_OUT, _IN), _rescale),
    "reduce_parts": Definition("fold", "reduce_parts", (_OUT, _IN, OPTION), _reduce_parts),
    "finish": Definition("finish", "finish", (_IN_OUT, OPTION, OPTION), _finish),
    "finish_with_sinks": Definition("finish", "finish", (_IN_OUT, _IN, *[OPTION] * 3), _finish_with_sinks),
    "unpack_fp4": Definition("widen fp4", "unpack_fp4", (_OUT, _IN, _IN), _unpack_blocks),
    "block_scales": Definition("block scales", "block_scales", (_OUT, _IN), _block_scales),
    "store_fp4": Definition("REG>GM", "store", (writes("GM"), _IN, _IN), _pack_blocks),
    **_loading("load", "load", assign, _OUT),
    **_loading("mask", "mask", _mask_by_table, _IN_OUT),
    **_loading("merge_stats", "merge", _merge_stats, _OUT),
    **_loading("merge_outputs", "merge", _merge_outputs, _OUT, _IN),
}
TABLE["wgmma_accumulate"] = TABLE["wgmma"]._replace(roles=(updates("REG"), _IN, _IN, OPTION), effect=_wgmma_accumulate)
