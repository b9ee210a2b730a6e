"""The vector instructions that copy, compare, choose and rearrange elements."""

from typing import Any, Literal

import numpy as np

from npusim.errors import fault
from npusim.isa.arithmetic import FLOATS
from npusim.isa.dtypes import B16, B32, Array, as_type, assign, assign_number, assign_transposed, bits_of
from npusim.isa.instruction import (
    ANY_COPY,
    NUMBER,
    OPTION,
    RESULT,
    Definition,
    reads,
    require,
    require_axes,
    require_vectors,
    same_shapes,
    same_types,
    whole_number,
    writes,
)
from npusim.isa.lanes import (
    LANEWISE_RULES,
    REPEAT_BYTES,
    check_lanewise,
    lanewise_overlap,
    no_overlap,
    repeat_stride_limit,
)
from npusim.isa.tile import BLOCK_BYTES, Tile, ceil_div

Comparison = Literal["lt", "gt", "eq", "le", "ge", "ne"]

_DST, _SRC, _ANYWHERE = writes("UB"), reads("UB"), reads("UB", aligned=False)
_WORDS = (*B16, *B32)
_BITS = ("uint8", "uint16", "uint32", "uint64")
_COMPARISONS: dict[str, Any] = {"lt": np.less, "gt": np.greater, "eq": np.equal, "le": np.less_equal}
_COMPARISONS |= {"ge": np.greater_equal, "ne": lambda a, b: (a < b) | (a > b)}  # with NaN, even this one gives 0
# The lanes that a fixed pattern of gather_mask keeps.
PATTERNS = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}


def _words_only(dst: Tile, *sources: Any) -> str | None:
    return None if dst.dtype in _WORDS else "the chip does this only for types of 16 or 32 bits; use view(dtype=...)"


def _brcb(out: Array, values: Array) -> None:
    out[...] = values[..., None]


def _check_brcb(name: str, dst: Tile, src: Tile) -> None:
    lanes = BLOCK_BYTES // dst.item_bytes
    fits = (len(src.shape) == 1 or type(src) is not Tile) and dst.shape == (*src.shape, lanes)
    require(fits, name, f"the shapes must be [n, {lanes}] and [n]", dst, src)


def _whole_brcb_repeats(dst: Tile, src: Tile) -> str | None:
    if src.size % 8:
        return f"it has no mask, so the chip also overwrites the {-src.size % 8} rows after these. Use a multiple of 8"
    return None


def _unpacked(bits: Array) -> Array:
    """One bool for each bit of a row, lowest first."""
    return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=-1, bitorder="little").view(bool)


def _compare(bits: Array, a: Array, b: Any, comparison: str) -> None:
    holds = _COMPARISONS[comparison](a, as_type(b, a.dtype))
    bits[...] = np.packbits(holds, axis=None, bitorder="little").view(bits.dtype).reshape(bits.shape)


def _check_compare(name: str, bits: Tile, a: Tile, b: Any, comparison: str) -> None:
    allowed = ["eq"] if a.dtype == "int32" else list(_COMPARISONS)
    require(comparison in allowed, name, f"{a.dtype} is compared by {' or '.join(allowed)}, not {comparison!r}", a)
    check_lanewise(name, a, b)
    require(a.size * a.item_bytes % REPEAT_BYTES == 0, name, f"it takes whole repeats of {REPEAT_BYTES} bytes", a)
    require_vectors(name, bits)
    require(8 * bits.size * bits.item_bytes == a.size, name, "the destination has a bit for each element", bits, a)


def _select(out: Array, bits: Array, a: Array, b: Any, chosen_bits: Array | None) -> None:
    """`chosen_bits` gives each lane its bit, if they do not simply follow one another."""
    takes_a = _unpacked(bits)
    takes_a = takes_a[: out.size] if chosen_bits is None else takes_a[chosen_bits]
    out[...] = np.where(takes_a.reshape(out.shape), a, as_type(b, out.dtype))


def _check_select(name: str, dst: Tile, bits: Tile, a: Tile, b: Any, chosen_bits: Array | None) -> None:
    check_lanewise(name, dst, a, b)
    require_vectors(name, bits)
    enough = chosen_bits is not None or 8 * bits.size * bits.item_bytes >= dst.size
    require(enough, name, "it needs a bit for each element", dst, bits)


def _packed_into(out: Array, kept: Array) -> int:
    if kept.size > out.size:
        raise fault("out_of_bounds", f"gather_mask keeps {kept.size} elements, and its destination has {out.size}")
    out[: kept.size] = kept
    return int(kept.size)


def _keep_pattern(out: Array, values: Array, pattern: int) -> int:
    first, step = PATTERNS[pattern]
    return _packed_into(out, values[..., first::step].flatten())


def _keep_bits(out: Array, values: Array, bits: Array) -> int:
    return _packed_into(out, values[np.broadcast_to(_unpacked(bits)[..., : values.shape[-1]], values.shape)])


def _check_gather_mask(name: str, dst: Tile, count: Any, src: Tile, pattern: Tile | int) -> None:
    require_vectors(name, dst)
    require_axes(name, src)
    if not isinstance(pattern, Tile):
        require(pattern in PATTERNS, name, f"the pattern is 1 to 7, or a tile of bits; not {pattern!r}", src)
        return
    words = ceil_div(src.shape[-1], 8 * pattern.item_bytes)
    fits = pattern.shape and pattern.shape[:-1] in ((), src.shape[:-1]) and pattern.shape[-1] >= words
    require(fits, name, "the pattern has a bit for each column, for all rows or for each", src, pattern)


def _gather(out: Array, values: Array, offsets: Array, base: int) -> None:
    """Each offset fetches one element or, if `out` has one more axis, one block."""
    run = out.size // offsets.size
    starts, run_bytes = bits_of(offsets).astype(np.int64) + int(base), run * out.itemsize
    if (wrong := (starts % run_bytes != 0) | (starts < 0) | (starts + run_bytes > values.nbytes)).any():
        problem = f"offsets are multiples of {run_bytes} bytes, and the source has {values.nbytes}"
        raise fault("out_of_bounds", f"gather: offset {wrong.argmax()} is {starts[wrong][0]}; {problem}")
    if np.shares_memory(out[..., :1], values[:1]):  # in place
        repeats = np.arange(0, out.nbytes, run_bytes).reshape(starts.shape) // REPEAT_BYTES
        if (starts // REPEAT_BYTES < repeats).any():
            raise fault(
                "rule", "gather: in place, a repeat reads what an earlier repeat wrote. Use another destination"
            )
    out[...] = values[starts[..., None] // out.itemsize + np.arange(run)].reshape(out.shape)


def _gather_overlap(dst: Tile, src: Tile, *others: Any) -> str | None:
    """The vendor's kernels do gather in place. Whether that works depends on the offsets, so `_gather` checks it."""
    return no_overlap(dst, *[src] * (src.offset != dst.offset), *others)


def _check_gather(name: str, dst: Tile, src: Tile, offsets: Tile, base: Any) -> None:
    require_vectors(name, src)
    require_axes(name, dst)
    shape = (*offsets.shape, BLOCK_BYTES // dst.item_bytes) if name == "gatherb" else offsets.shape
    require(dst.shape == shape, name, f"for these offsets, the destination's shape must be {list(shape)}", dst, offsets)


def _check_strided_gather(name: str, dst: Tile, src: Tile) -> None:
    require_axes(name, dst)
    same_shapes(name, dst, src)


def _check_transpose(name: str, dst: Tile, src: Tile) -> None:
    fits = src.shape[-2:] == (16, 16) and dst.shape == src.shape
    require(fits, name, "both shapes must be [16, 16], or [n, 16, 16] for several squares", dst, src)


def _in_place_or_apart(dst: Tile, src: Tile) -> str | None:
    in_place = (dst.offset, dst.strides) == (src.offset, src.strides)
    return None if in_place or type(dst) is not Tile else no_overlap(dst, src)


def _transpose_words(out: Array, values: Array) -> None:
    """For trans_data_to_5hd on 32 bits: [16, 8] becomes [8, 16], and each row of that fills two blocks."""
    out[...] = values.swapaxes(-1, -2).reshape(out.shape)


def _with_bits(tiles: int, dtypes: tuple[str, ...], place: int) -> list[tuple[str, ...]]:
    return [(*each[:place], bits, *each[place:]) for each in same_types(dtypes, tiles) for bits in _BITS]


def _select_rules(dst: Tile, bits: Tile, *sources: Any) -> str | None:
    return next(filter(None, (rule(dst, *sources) for rule in LANEWISE_RULES)), None)


_COMPARED = (*FLOATS, "int32")
_GATHERED = [(dtype, dtype, offsets) for dtype in _WORDS for offsets in ("uint32", "int32")]
_BY_OFFSETS = Definition(
    "gather",
    "gather",
    (_DST, _SRC, _SRC, NUMBER),
    _gather,
    _GATHERED,
    _check_gather,
    rules=(_gather_overlap,),
    by_data=True,
)
_GATHER_MASK = Definition(
    "gather_mask", "gather_mask", (_DST, RESULT, _SRC, OPTION), _keep_pattern, same_types(_WORDS, 2), _check_gather_mask
)._replace(by_data=True)
_SELECT = Definition("select", "select", (), _select, (), _check_select, rules=(_select_rules,))
TABLE = {
    "UB>UB": Definition("UB>UB", "copy_ub", (_DST, _SRC), assign, ANY_COPY, check_lanewise, call="copy")._replace(
        rules=(lanewise_overlap,), lenient=True
    ),
    "duplicate": Definition("duplicate", "copy_ub", (_DST, NUMBER), assign_number, check=check_lanewise)._replace(
        rules=(_words_only, repeat_stride_limit, whole_number), lenient=True
    ),
    "brcb": Definition("brcb", "brcb", (_DST, _SRC), _brcb, same_types(_WORDS, 2), _check_brcb)._replace(
        rules=(no_overlap, _whole_brcb_repeats), lenient=True
    ),
    "compare": Definition(
        "compare", "compare", (_DST, _SRC, _SRC, OPTION), _compare, _with_bits(2, _COMPARED, 0), _check_compare
    ),
    "compare_scalar": Definition(
        "compare_scalar", "compare", (_DST, _SRC, NUMBER, OPTION), _compare, _with_bits(1, _COMPARED, 0), _check_compare
    )._replace(rules=(whole_number,)),
    "select": _SELECT._replace(roles=(_DST, _SRC, _SRC, _SRC, OPTION), types=_with_bits(3, FLOATS, 1)),
    "select scalar": _SELECT._replace(roles=(_DST, _SRC, _SRC, NUMBER, OPTION), types=_with_bits(2, FLOATS, 1)),
    "gather_mask": _GATHER_MASK,
    "gather_mask by bits": _GATHER_MASK._replace(
        roles=(_DST, RESULT, _SRC, _SRC), effect=_keep_bits, types=_with_bits(2, _WORDS, 2)
    ),
    "gather": Definition("gather", "gather", (_DST, _ANYWHERE), assign, ANY_COPY, _check_strided_gather)._replace(
        rules=(_words_only, no_overlap), lenient=True
    ),
    "gather by offsets": _BY_OFFSETS,
    "gatherb": _BY_OFFSETS._replace(name="gatherb", cost_class="gatherb"),
    "transpose": Definition(
        "transpose", "transpose", (_DST, _SRC), assign_transposed, same_types(B16, 2), _check_transpose
    )._replace(rules=(_in_place_or_apart,)),
    "transpose b32": Definition("transpose", "transpose", (_DST, _SRC), _transpose_words, same_types(B32, 2)),
}
