"""The vector instructions that compute lane by lane, and the reductions."""

from collections.abc import Sequence
from typing import Any

from npusim.errors import fault
from npusim.isa import casts, reductions
from npusim.isa.lanes import MAX_REPEAT_STRIDE, MAX_REPEATS, REPEAT_BYTES
from npusim.isa.native.lanes import Lanes, Strided
from npusim.isa.native.operands import MAX_16_BITS, Call, at, in_space, named, per_block, retyped, row, within
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div
from npusim.isa.views import Walk, viewed

ROUND_MODES = "none", "rint", "floor", "ceil", "round", "trunc", "odd"  # by RoundMode
ORDERS = "value_index", "index_value", "value", "index"  # by ReduceOrder
_MAX_COPY_STRIDE = 4095
_PAIR_STRIDE_BYTES = 128


def strided(call: str, fields: dict[str, Any], most_block_stride: int = MAX_16_BITS, **pointers: Tile) -> list[Strided]:
    """Takes each operand's two strides out of `fields`."""
    operands = []
    for name, pointer in pointers.items():
        block, repeat = (fields.pop(f"{name}_{each}_stride") for each in ("blk", "rep"))
        within(call, int(name == "dst"), most_block_stride, **{f"{name}_blk_stride": block})
        within(call, 0, _MAX_COPY_STRIDE if call == "copy" else MAX_REPEAT_STRIDE, **{f"{name}_rep_stride": repeat})
        operands.append(Strided(pointer, block, repeat))
    return operands


def _lanewise(key: str, operands: Sequence[Strided], lanes: Lanes, *others: Any) -> list[Call]:
    if lanes.is_empty:
        return []
    dst, *sources = operands
    rereads = any(each.pointer.offset == dst.pointer.offset and not each.repeat_stride for each in sources)
    in_turn = lanes.repeats > 1 and (rereads or not dst.repeat_stride)
    return [Call(key, (*lanes.views(*operands, in_turn=in_turn), *others))]


def unary(name: str, dst: Tile, src: Tile, **fields: Any) -> list[Call]:
    """Besides strides and lanes, it can have one of the fields scalar, bits, round_mode (with clamps) and scale."""
    key, others = name, [fields.pop(each) for each in ("scalar", "bits", "scale") if each in fields]
    if name.startswith("shift_right"):
        key, others = "shift_right", [*others, name.endswith("rounded")]
    elif name == "cast" and others:
        key = "cast scaled"
    elif name == "cast":
        key, others = (
            casts.key_for(dst.dtype, src.dtype),
            [named(name, ROUND_MODES, round_mode=fields.pop("round_mode")), bool(fields.pop("clamps", True))],
        )
    operands = strided(name, fields, dst=dst, src=src)
    lanes = Lanes.of(name, max(dst.item_bytes, src.item_bytes), **fields)
    if "int4" in key and not lanes.is_empty:
        return [Call(key, (*(_int4_operand(lanes, each) for each in operands), *others))]
    return _lanewise(key, operands, lanes, *others)


def _int4_operand(lanes: Lanes, operand: Strided) -> Tile:
    """One element of int4x2 serves two lanes."""
    on = lanes.total or lanes.leading
    if not on or on % 2:
        raise fault("rule", "cast: with int4, the lanes that are on must be an even number of leading ones")
    if operand.pointer.dtype == "int4x2":
        mask = 2 ** (lanes.mask.bit_length() // 2) - 1
        lanes = Lanes(lanes.call, lanes.width // 2, lanes.repeats, mask, lanes.total // 2)
    return lanes.scattered(operand)


def binary(name: str, dst: Tile, src0: Tile, src1: Tile, **fields: Any) -> list[Call]:
    operands = strided(name, fields, MAX_REPEAT_STRIDE, dst=dst, src0=src0, src1=src1)
    return _lanewise(name, operands, Lanes.of(name, dst.item_bytes, **fields))


def duplicate(dst: Tile, scalar: Any, **fields: Any) -> list[Call]:
    operands = strided("duplicate", fields, dst=dst)
    return _lanewise("duplicate", operands, Lanes.of("duplicate", max(dst.item_bytes, 2), **fields), scalar)


def copy(dst: Tile, src: Tile, **fields: Any) -> list[Call]:
    """In counter mode, the count applies to each repeat."""
    if dst.item_bytes not in (2, 4):
        raise fault("rule", f"copy: the chip does this only for types of 16 or 32 bits, not {dst.dtype}")
    operands = strided("copy", fields, dst=dst, src=src)
    lanes = Lanes.of("copy", dst.item_bytes, **fields)
    return _lanewise("UB>UB", operands, Lanes.whole("copy", lanes.total, fields["repeats"]) if lanes.total else lanes)


def brcb(dst: Tile, src: Tile, repeats: int, dst_blk_stride: int, dst_rep_stride: int) -> list[Call]:
    within("brcb", 0, MAX_REPEATS, repeats=repeats)
    if not repeats:
        return []
    axes = (repeats, dst_rep_stride * BLOCK_BYTES), (8, dst_blk_stride * BLOCK_BYTES), row(dst, per_block(dst))
    values = at("brcb", src, (repeats, 8 * src.item_bytes), row(src, 8))
    return [Call("brcb", (viewed(at("brcb", dst, *axes)), viewed(values)))]


def reduce(
    unit: str,
    name: str,
    dst: Tile,
    src: Tile,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    order: int = 2,
    **mask: Any,
) -> list[Call]:
    """`unit` is pair, block or repeat, and `name` is sum, max or min."""
    key, chosen, source = (
        f"{unit}_{name}",
        named(name, ORDERS, order=order),
        Strided(src, src_blk_stride, src_rep_stride),
    )
    lanes = Lanes.of(key, src.item_bytes, **mask)
    if lanes.is_empty:
        return []
    dst = retyped(dst, "uint32") if chosen == "index" else dst
    group, width = reductions.group_lanes(key, src.item_bytes), 1 + ("_" in chosen)
    unit_bytes = _PAIR_STRIDE_BYTES if unit == "pair" else lanes.width // group * width * dst.item_bytes

    def results(repeats: int, on: int) -> Tile:
        axes = (repeats, dst_rep_stride * unit_bytes), row(dst, ceil_div(on, group) * width)
        return at(key, in_space(key, dst, "UB"), *axes, alignment_bytes=min(unit_bytes, BLOCK_BYTES))

    operands: tuple[Tile, Tile]
    if rows := lanes.rows(source):
        operands = viewed(results(lanes.repeats, lanes.leading)), rows
    else:
        on = lanes.mask.bit_length()
        addresses = lanes.addresses(source)[:, :on]
        operands = reductions.masked(
            key, results(lanes.repeats, on), src, addresses >= 0, addresses, lanes.walk(source)
        )
    if chosen == "value":
        return [Call(key, operands)]
    return [Call(f"{key} with index", (*operands, chosen, (lanes.mask & -lanes.mask).bit_length() - 1))]


def accumulate(dst: Tile, src: Tile, **mask: Any) -> list[Call]:
    """The sum of a count of elements, which builds up in a register."""
    lanes = Lanes.of("accumulate", src.item_bytes, **mask)
    if lanes.is_empty:
        return []
    walk = Walk(lanes.repeats, REPEAT_BYTES // src.item_bytes, src.offset // BLOCK_BYTES)
    values = at("accumulate", src, row(src, lanes.total or lanes.repeats * lanes.width))
    total = at("accumulate", dst, row(dst, 1), alignment_bytes=dst.item_bytes)
    return [Call("accumulate", (viewed(total), viewed(values, walk)))]


CALLS = unary, binary, duplicate, copy, brcb, reduce, accumulate
