"""The table of the operations inside a vector function.

A register is an array whose last axis holds its lanes; the other axes are trips of loops. A predicate is an array of
bool. The floats that are narrower than fp32 are held as their bits, which numpy moves faster.
"""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from npusim.isa.dtypes import ITEM_BYTES, LARGEST, Array, bits_of, narrow, numpy_dtype, widen
from npusim.isa.tile import BLOCK_BYTES

REGISTER_BYTES = 256
BLOCKS = REGISTER_BYTES // BLOCK_BYTES
PREDICATE = "predicate"  # stands in for a register's type

_NARROW_FLOATS = ("fp16", "bf16", "fp8")
_INTEGERS = ("int16", "int32")
_REALS = ("fp16", "fp32")  # bf16 has no exp and no division
_FLOATS = (*_REALS, "bf16")
_NUMBERS = (*_FLOATS, *_INTEGERS)
ANY_TYPE = (*_NUMBERS, "fp8", "int8")
CASTS = {
    "fp32": ("fp16", "bf16", "fp8", "int16", "int32"),
    "fp16": ("fp32", "int8", "int16", "int32"),
    "bf16": ("fp32", "int32"),
    "fp8": ("fp32",),
    "int32": ("fp32",),
    "int16": ("fp16", "fp32"),
    "int8": ("fp16",),
}
RELATIONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
RELATIONS |= {"ge": np.greater_equal}

Effect = Callable[..., Any]


class Operation(NamedTuple):
    """`make` takes the operation's type and its options, and returns its effect.

    An effect maps its operands to one result, or to a tuple of them. That of a load gets the part of UB that it reads,
    and that of a store returns the lanes that it writes, in order.
    """

    cost_class: str
    make: Callable[..., Effect]
    types: Collection[str] = ANY_TYPE
    kind: Literal["compute", "load", "store", "barrier"] = "compute"


def lanes_of(dtype: str) -> int:
    return REGISTER_BYTES // ITEM_BYTES[dtype]


@cache
def held_as(dtype: str) -> np.dtype[Any]:
    return np.dtype(f"u{ITEM_BYTES[dtype]}") if dtype in _NARROW_FLOATS else numpy_dtype(dtype)


def as_lanes(predicate: Array, lanes: int) -> Array:
    """A predicate has one bit per byte of a register, and a lane obeys the lowest of its bits."""
    if (own := predicate.shape[-1]) >= lanes:
        return predicate[..., :: own // lanes]
    return _spread(predicate, lanes // own)


def masked(values: Array, mask: Array | None, otherwise: float = 0) -> Array:
    return values if mask is None else np.where(as_lanes(mask, values.shape[-1]), values, values.dtype.type(otherwise))


def _spread(values: Array, step: int, first: int = 0) -> Array:
    """Every `step`-th lane gets a value, and the others get 0."""
    wide = bits_of(values).astype(f"u{values.itemsize * step}", order="C")  # quicker than a strided assignment
    if first:
        wide <<= 8 * values.itemsize * first
    return wide.view(values.dtype)


def _padded(values: Array, lanes: int, byte: int) -> Array:
    """A copy, in which the lanes after `values` are filled with one byte."""
    if values.shape[-1] == lanes:
        return values.copy()
    out = np.zeros((*values.shape[:-1], lanes), values.dtype)
    if byte:
        out.view(np.uint8).fill(byte)
    out[..., : values.shape[-1]] = values
    return out


def _unwritten_after(values: Array) -> Array:
    return _padded(values, REGISTER_BYTES // values.itemsize, 0xFF)


def _numbers(dtype: str) -> Effect:
    """From a register to what numpy computes on."""
    return (lambda bits: widen(bits.view(numpy_dtype(dtype)))) if dtype in _NARROW_FLOATS else lambda values: values


def register_of(values: Any, dtype: str, saturate: bool = False) -> Array:
    """Rounds to the type."""
    if dtype in _NARROW_FLOATS:
        return narrow(np.asarray(values, np.float32), dtype, saturate).view(held_as(dtype))
    return np.asarray(values).astype(held_as(dtype), copy=False)


def _lanewise(function: Effect) -> Callable[[str], Effect]:
    """16-bit floats are computed in fp32, and then rounded."""

    def make(dtype: str) -> Effect:
        if dtype not in _NARROW_FLOATS:
            return function
        numbers = _numbers(dtype)
        return lambda *registers: register_of(function(*map(numbers, registers)), dtype)

    return make


def _bitwise(function: Effect) -> Callable[..., Effect]:
    def make(dtype: str) -> Effect:
        bits, held = np.dtype(f"u{ITEM_BYTES[dtype]}"), held_as(dtype)
        return function if bits == held else lambda *each: function(*(one.view(bits) for one in each)).view(held)

    return make


def _plain(function: Effect) -> Callable[..., Effect]:
    return lambda dtype: function


def _fused(a: Array, b: Array, c: Array) -> Array:
    """a * b + c, rounded once: float64 holds the product exactly."""
    return np.asarray(np.multiply(a, b, dtype=np.float64) + c, np.float32)


def _fill(dtype: str) -> Effect:
    return lambda value: value.repeat(lanes_of(dtype), -1)


def _arange(dtype: str) -> Effect:
    return lambda first: register_of(_numbers(dtype)(first) + np.arange(lanes_of(dtype)), dtype)


def _first_lanes(dtype: str, lanes: int) -> Effect:
    numbers = np.arange(lanes)
    return lambda count: numbers < count


def _compare(dtype: str, relation: str) -> Effect:
    numbers = _numbers(dtype)
    return lambda a, b: RELATIONS[relation](numbers(a), numbers(b))


def _select(dtype: str) -> Effect:
    return lambda predicate, a, b: np.where(as_lanes(predicate, lanes_of(dtype)), a, b)


def _cast(dtype: str, source: str, part: int, saturate: bool) -> Effect:
    """Lanes stay in place: a narrow value lies in one part of the wide value's lane."""
    numbers, narrowing = _numbers(source), ITEM_BYTES[source] // ITEM_BYTES[dtype]
    taken = slice(None) if narrowing else slice(part, None, ITEM_BYTES[dtype] // ITEM_BYTES[source])

    def effect(values: Array) -> Array:
        values = numbers(values[..., taken])
        if dtype not in LARGEST:
            limits = np.iinfo(dtype)
            values = np.nan_to_num(np.rint(values.astype(np.float64))).clip(limits.min, limits.max)
        result = register_of(values, dtype, saturate)
        return _spread(result, narrowing, part) if narrowing > 1 else result

    return effect


def _pack(values: Array) -> Array:
    return _padded(values[..., ::2], values.shape[-1], 0)


def _interleaved(even: Array, odd: Array) -> Array:
    both = np.stack(np.broadcast_arrays(even, odd), axis=-1)
    return both.reshape(*both.shape[:-2], -1)


def _interleave(a: Array, b: Array) -> tuple[Array, ...]:
    return tuple(np.split(_interleaved(a, b), 2, axis=-1))


def _deinterleave(a: Array, b: Array) -> tuple[Array, ...]:
    both = np.concatenate(np.broadcast_arrays(a, b), axis=-1)
    return both[..., ::2].copy(), both[..., 1::2].copy()


def _reduce_extreme(largest: bool) -> Callable[[str], Effect]:
    """Lane 0 gets the value, and lane 1 the bits of its first index."""

    def make(dtype: str) -> Effect:
        def effect(values: Array, mask: Array | None = None) -> Array:
            numbers = masked(_numbers(dtype)(values), mask, -np.inf if largest else np.inf)
            index = (np.argmax if largest else np.argmin)(numbers, axis=-1)[..., None]
            extreme = register_of(np.take_along_axis(numbers, index, -1), dtype)
            both = np.concatenate([extreme, index.astype(f"u{values.itemsize}").view(values.dtype)], -1)
            return _padded(both, values.shape[-1], 0)

        return effect

    return make


def _reduce_sum(dtype: str) -> Effect:
    """Neighbours are added in pairs, and each level is rounded."""
    add = _lanewise(np.add)(dtype)

    def effect(values: Array, mask: Array | None = None) -> Array:
        sums = masked(values, mask)
        while sums.shape[-1] > 1:
            sums = add(sums[..., ::2], sums[..., 1::2])
        return _padded(sums, values.shape[-1], 0)

    return effect


def _load_repeated(values: Array) -> Array:
    if values.shape[-1] == 1:
        return values.repeat(REGISTER_BYTES // values.itemsize, -1)
    return np.tile(values, BLOCKS)


def _load_deinterleaved(values: Array) -> tuple[Array, ...]:
    return _unwritten_after(values[..., ::2]), _unwritten_after(values[..., 1::2])


def _load_predicate(dtype: str, lanes: int) -> Effect:
    return lambda bits: np.unpackbits(bits.view(np.uint8), axis=-1, count=lanes, bitorder="little").astype(bool)


def _arithmetic(cost_class: str, function: Effect, types: Collection[str] = _NUMBERS) -> Operation:
    return Operation(cost_class, _lanewise(function), types)


def _load(cost_class: str, make: Callable[..., Effect]) -> Operation:
    return Operation(cost_class, make, kind="load")


def _store(cost_class: str, make: Callable[..., Effect]) -> Operation:
    return Operation(cost_class, make, kind="store")


def _same(values: Array) -> Array:
    return values


TABLE = {
    "add": _arithmetic("add", np.add),
    "sub": _arithmetic("add", np.subtract),
    "mul": _arithmetic("mul", np.multiply),
    "max": _arithmetic("max", np.maximum),
    "min": _arithmetic("max", np.minimum),
    "div": _arithmetic("div", np.divide, _REALS),
    "abs": _arithmetic("abs", np.abs, (*_REALS, *_INTEGERS)),
    "neg": _arithmetic("abs", np.negative, (*_REALS, *_INTEGERS)),
    "relu": _arithmetic("abs", lambda x: np.maximum(x, 0), (*_REALS, "int32")),
    "exp": _arithmetic("exp", np.exp, _REALS),
    "sqrt": _arithmetic("div", np.sqrt, _REALS),
    "ln": _arithmetic("ln", np.log, _REALS),
    "exp_sub": _arithmetic("exp_sub", lambda a, b: np.exp(a - b), _REALS),
    "mul_add": _arithmetic("mul_add", _fused, _FLOATS),
    "bit_and": Operation("logic", _bitwise(np.bitwise_and)),
    "bit_or": Operation("logic", _bitwise(np.bitwise_or)),
    "bit_xor": Operation("logic", _bitwise(np.bitwise_xor)),
    "bit_not": Operation("logic", _bitwise(np.invert)),
    "shift_left": Operation("logic", _plain(np.left_shift), _INTEGERS),
    "shift_right": Operation("logic", _plain(np.right_shift), _INTEGERS),
    "move": Operation("logic", _plain(_same)),
    "fill": Operation("logic", _fill),
    "arange": Operation("logic", _arange, (*_REALS, *_INTEGERS)),  # its time is not published
    "compare": Operation("logic", _compare, _NUMBERS),
    "select": Operation("logic", _select),
    "pattern": Operation("pattern", _first_lanes),
    "count": Operation("count", _first_lanes),
    "cast": Operation("cast", _cast),
    "cast slowly": Operation("slow_cast", _cast),  # to fp8 or to an integer
    "pack": Operation("pack", _plain(_pack)),
    "interleave": Operation("interleave", _plain(_interleave)),
    "deinterleave": Operation("interleave", _plain(_deinterleave)),
    "broadcast": Operation("pack", _plain(lambda values: values[..., :1].repeat(values.shape[-1], -1))),
    "reduce_max": Operation("reduce_max", _reduce_extreme(largest=True), _REALS),
    "reduce_min": Operation("reduce_max", _reduce_extreme(largest=False), _REALS),
    "reduce_sum": Operation("reduce_sum", _reduce_sum, (*_REALS, "int32")),
    "load": _load("load", _plain(_unwritten_after)),
    "load_unaligned": _load("load", _plain(_unwritten_after)),
    "load_broadcast": _load("load", _plain(_load_repeated)),
    "load_per_block": _load("load", lambda dtype: lambda values: values.repeat(lanes_of(dtype) // BLOCKS, -1)),
    "load_unpacked": _load("load", lambda dtype, step: lambda values: _unwritten_after(_spread(values, step))),
    "load_deinterleaved": _load("double_load", _plain(_load_deinterleaved)),
    "load_blocks": _load("block_load", _plain(lambda rows: _unwritten_after(rows.reshape(*rows.shape[:-2], -1)))),
    "load_predicate": _load("load", _load_predicate),
    "store": _store("store", _plain(_same)),
    "store_unaligned": _store("store", _plain(_same)),
    "store_packed": _store("store", lambda dtype, step: lambda values: values[..., ::step]),
    "store_interleaved": _store("double_store", _plain(_interleaved)),
    "store_blocks": _store("block_store", _plain(_same)),
    "barrier": Operation("barrier", lambda dtype, earlier, later: _same, kind="barrier"),
}
