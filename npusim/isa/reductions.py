"""The vector unit's reductions. Each folds a group of adjacent lanes: a pair, a block or a repeat."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from npusim.isa.arithmetic import FLOATS
from npusim.isa.dtypes import Array, bits_of, narrow, narrow_into, widen
from npusim.isa.instruction import OPTION, Definition, reads, require, require_axes, same_types, writes
from npusim.isa.lanes import REPEAT_BYTES, lanes_of, row_mask, walks
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.views import Picked, addresses_of, picked

Order = Literal["value", "value_index", "index_value", "index"]
NEUTRAL = {"sum": -0.0, "max": -np.inf, "min": np.inf}  # what a lane that is off counts as


@cache
def group_lanes(name: str, item_bytes: int) -> int:
    """`name` starts with the group, as in block_max."""
    return {"pair": 2 * item_bytes, "block": BLOCK_BYTES, "repeat": REPEAT_BYTES}[name.split("_")[0]] // item_bytes


def _groups(name: str, values: Array) -> Array:
    """As fp32 [groups, lanes], with a power of 2 as the number of lanes."""
    columns = values.shape[-1]
    lanes = min(1 << (columns - 1).bit_length(), group_lanes(name, values.itemsize))
    if missing := -columns % lanes:
        padded = np.full((*values.shape[:-1], columns + missing), NEUTRAL[name.split("_")[1]], np.float32)
        padded[..., :columns] = values
        values = padded
    return widen(values).reshape(-1, lanes)


def _sum(name: str, out: Array, values: Array, saturate: bool = False) -> None:
    """A balanced tree. Each level is rounded to the type, so fp16 can overflow on the way."""
    level = _groups(name, values).ravel()
    while level.size > out.size:
        level = level[::2] + level[1::2]
        if out.itemsize == 2:
            level = widen(narrow(level, "fp16", saturate))
    out[...] = (narrow(level, "fp16", saturate) if out.itemsize == 2 else level).reshape(out.shape)


def _accumulate(out: Array, values: Array, saturate: bool = False) -> None:
    """The sum of each repeat is added to a register. Its precision is not published, and is taken to be fp32."""
    sums = np.empty(ceil_div(values.nbytes, REPEAT_BYTES), values.dtype)
    _sum("repeat_sum", sums, values, saturate)
    narrow_into(out, np.add.accumulate(widen(sums))[-1:], saturate)


def _extremes(name: str, groups: Array) -> Array:
    largest = name.endswith("max")
    best: Array = (np.maximum if largest else np.minimum).reduce(groups.T.copy())
    if not best.all():  # +0 is above -0
        zeros = best == 0
        negative = np.signbit(groups[zeros])
        best[zeros] = np.where(negative.all(1) if largest else negative.any(1), -0.0, 0.0)
    return best


def _extreme(name: str, out: Array, values: Array, saturate: bool = False) -> None:
    best = _extremes(name, _groups(name, values))
    out[...] = (narrow(best, "fp16", saturate) if out.itemsize == 2 else best).reshape(out.shape)


def _extreme_and_index(name: str, out: Array, values: Array, order: str, first_on: int, saturate: bool = False) -> None:
    """The index is the lowest lane that has the value, as an unsigned integer."""
    groups = _groups(name, values)
    best = _extremes(name, groups)
    found = (bits_of(groups) == bits_of(best)[:, None]) | (groups != groups)
    index = np.maximum(found.argmax(1), first_on)
    if order == "index":
        out[...] = index.reshape(out.shape)
        return
    value = bits_of(narrow(best, "fp16", saturate) if out.itemsize == 2 else best)
    bits_of(out)[...] = np.stack([value, index] if order == "value_index" else [index, value], -1).reshape(out.shape)


def _check(name: str, dst: Tile, src: Tile, order: str = "value", *options: Any) -> None:
    require_axes(name, src)
    *rows, columns = src.shape
    results = ceil_div(columns, group_lanes(name, src.item_bytes)) * (2 if "_" in order else 1)
    fits = dst.shape == (*rows, results) or (results == 1 and dst.shape == tuple(rows))
    require(fits, name, f"the destination's shape must be {[*rows, results]}", dst, src)


def _check_order(name: str, dst: Tile, src: Tile, order: str, first_on: int) -> None:
    orders = "value_index", "index_value", "index"
    require(order in orders, name, f"the order is value, {', '.join(orders)}; not {order!r}", dst)
    dtype = "uint32" if order == "index" else src.dtype
    require(dst.dtype == dtype, name, f"with the order {order}, the destination's type must be {dtype}", dst, src)
    _check(name, dst, src, order)


def _starts_on(results: int, dst: Tile, src: Tile) -> str | None:
    alignment = min(results * dst.item_bytes, BLOCK_BYTES)
    if dst.offset % alignment and not isinstance(dst, Picked):  # a masked one can leave out its first results
        return f"the destination must start on a multiple of {alignment} bytes"
    return None


def _reduction(name: str, cost_class: str = "") -> Definition:
    effect: Callable[..., None] = partial(_sum if name.endswith("sum") else _extreme, name)
    results = {"pair": BLOCK_BYTES, "block": 8, "repeat": 1}[name.split("_")[0]]  # that one repeat writes together
    rules = (partial(_starts_on, results),)
    lenient = name in ("block_max", "block_sum", "repeat_max", "repeat_sum")
    roles, types = (writes("UB", aligned=False), reads("UB")), same_types(FLOATS, 2)
    return Definition(name, cost_class or name, roles, effect, types, _check, True, rules=rules, lenient=lenient)


def _with_index(name: str) -> Definition:
    roles = writes("UB", aligned=False), reads("UB"), OPTION, OPTION  # the order, and the first lane that is on
    types = [(dst, src) for src in FLOATS for dst in (src, "uint32")]
    return Definition(name, "repeat_max", roles, partial(_extreme_and_index, name), types, _check_order, True)


def masked(name: str, dst: Tile, src: Tile, on: Array, addresses: Array, walk: Any) -> tuple[Tile, Tile]:
    """The operands, given each lane of the source. A group with no lane on leaves its result unwritten."""
    lanes = group_lanes(name, src.item_bytes)
    widths = [(0, 0)] * (on.ndim - 1) + [(0, -on.shape[-1] % lanes)]
    groups = np.pad(np.where(on, addresses, -1), widths, constant_values=-1).reshape(-1, lanes)
    used = (groups >= 0).any(1)
    results = addresses_of(dst).reshape(len(groups), -1)[used]
    return picked(dst, results), picked(src, groups[used], walk, NEUTRAL[name.split("_")[1]])


def with_mask(name: str, dst: Tile, src: Tile, mask: int) -> tuple[Tile, Tile]:
    on = np.broadcast_to(row_mask(mask, lanes_of([src]), src.shape[-1]), src.shape)
    return masked(name, dst, src, on, addresses_of(src), walks([src], masked=True)[0])


TABLE = {
    **{name: _reduction(name) for name in ("repeat_max", "repeat_sum", "block_max", "block_sum", "pair_sum")},
    "repeat_min": _reduction("repeat_min", "repeat_max"),
    "accumulate": _reduction("repeat_sum")._replace(name="accumulate", effect=_accumulate, check=None),
    "block_min": _reduction("block_min", "block_max"),
    **{f"{name} with index": _with_index(name) for name in ("repeat_max", "repeat_min")},
}
