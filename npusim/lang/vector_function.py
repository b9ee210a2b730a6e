"""The operations of a vector function, on a chip whose vector unit computes in registers."""

from collections.abc import Sequence
from typing import Any, Literal

from npusim.isa.dtypes import ITEM_BYTES
from npusim.isa.functions.function import VectorRegister
from npusim.isa.functions.operations import BLOCKS, CASTS, PREDICATE, RELATIONS, lanes_of
from npusim.isa.tile import Tile
from npusim.lang.function_recorder import FunctionRecorder

Mask = VectorRegister | None
Value = Any  # a number, a Scalar, or a loop's trip
Accesses = Literal["load", "store", "all"]
_KINDS = {"load": ("load",), "store": ("store",), "all": ("load", "store")}


class VectorFunction(FunctionRecorder):
    """What `VectorCore.function` gives. The destination comes first.

    With `mask`, arithmetic sets the other lanes to 0, and a store skips them. A tile that is shorter than a register
    is its first lanes. After such a load, the other lanes count as unwritten memory.
    """

    def load(self, dst: VectorRegister, src: Tile) -> None:
        self._load("load", [dst], src, _up_to(self._lanes("load", dst)))

    def load_unaligned(self, dst: VectorRegister, src: Tile) -> None:
        """From any address, through a staging register."""
        self._load("load_unaligned", [dst], src, _up_to(self._lanes("load_unaligned", dst)), aligned=False)

    def load_broadcast(self, dst: VectorRegister, src: Tile) -> None:
        """One element to all lanes, or one block of 32 bytes to all 8 blocks."""
        sizes = 1, self._lanes("load_broadcast", dst) // BLOCKS
        self._load("load_broadcast", [dst], src, sizes, aligned=getattr(src, "size", 1) > 1)

    def load_per_block(self, dst: VectorRegister, src: Tile) -> None:
        """Each of 8 elements fills one block."""
        self._load("load_per_block", [dst], src, [BLOCKS], aligned=False)

    def load_unpacked(self, dst: VectorRegister, src: Tile, step: int = 2) -> None:
        """To every second or fourth lane, with 0 between, as a cast to a wider type needs."""
        lanes = self._lanes("load_unpacked", dst) // self._step(dst, step)
        self._load("load_unpacked", [dst], src, _up_to(lanes), options=(step,))

    def load_deinterleaved(self, even: VectorRegister, odd: VectorRegister, src: Tile) -> None:
        """Up to two registers of elements."""
        self._load("load_deinterleaved", [even, odd], src, _up_to(2 * self._lanes("load_deinterleaved", even)))

    def load_blocks(self, dst: VectorRegister, src: Tile) -> None:
        """From up to 8 rows of 32 bytes, at any pitch."""
        dtype = self._type_of("load_blocks", dst)
        self._record("load_blocks", dtype, [dst], access=self._block_access("load_blocks", src, dtype))

    def load_predicate(self, dst: VectorRegister, src: Tile) -> None:
        """From 8, 16 or 32 bytes of int8: one bit for each of 64, 128 or 256 lanes, the lowest bit first."""
        access = self._access("load_predicate", src, "int8", (8, 16, 32), aligned=False)
        results = [self._predicate("load_predicate", dst)]
        self._record("load_predicate", "int8", results, access=access, options=(8 * src.size,))

    def store(self, dst: Tile, src: VectorRegister, *, mask: Mask = None) -> None:
        """A single element, which is lane 0, may have any address."""
        self._store("store", dst, [src], self._lanes("store", src), mask, aligned=getattr(dst, "size", 1) > 1)

    def store_unaligned(self, dst: Tile, src: VectorRegister) -> None:
        """To any address, through a staging register."""
        self._store("store_unaligned", dst, [src], self._lanes("store_unaligned", src), None, aligned=False)

    def store_packed(self, dst: Tile, src: VectorRegister, step: int = 2, *, mask: Mask = None) -> None:
        """Every second or fourth lane, where a cast to a narrower type leaves its results."""
        lanes = self._lanes("store_packed", src) // self._step(src, step)
        self._store("store_packed", dst, [src], lanes, mask, options=(step,))

    def store_interleaved(self, dst: Tile, even: VectorRegister, odd: VectorRegister) -> None:
        self._store("store_interleaved", dst, [even, odd], 2 * self._lanes("store_interleaved", even), None)

    def store_blocks(self, dst: Tile, src: VectorRegister, *, mask: Mask = None) -> None:
        """To up to 8 rows of 32 bytes. With a pitch of an odd number of blocks, they fall into different banks."""
        dtype = self._type_of("store_blocks", src)
        self._record("store_blocks", dtype, [], [src], access=self._block_access("store_blocks", dst, dtype), mask=mask)

    def barrier(self, earlier: Accesses = "all", later: Accesses = "all") -> None:
        """Orders accesses to UB, as in `barrier("store", "load")`. Arithmetic goes on."""
        if earlier not in _KINDS or later not in _KINDS:
            raise self._fault(f"barrier takes two of {', '.join(_KINDS)}; got {earlier!r} and {later!r}")
        self._record("barrier", "fp32", [], options=(_KINDS[earlier], _KINDS[later]))

    def first_lanes(self, dst: VectorRegister, lanes: int, dtype: str = "fp32") -> None:
        """A predicate of a fixed pattern: the first 1, 2, 3 or 4 lanes of this type, or a larger power of 2."""
        patterns = [n for n in (1, 2, 3, 4, 8, 16, 32, 64, 128, 256) if n <= self._lanes_of_type(dtype)]
        if lanes not in patterns:
            raise self._fault(f"first_lanes takes one of {patterns}, not {lanes!r}; count takes any number")
        number = self._number(lanes, PREDICATE)
        self._record("pattern", dtype, [self._predicate("first_lanes", dst)], [number], options=(lanes_of(dtype),))

    def count(self, dst: VectorRegister, elements: Value, dtype: str = "fp32") -> None:
        """A predicate of the first `elements` lanes. Each trip of the innermost loop uses up one register of them."""
        lanes, number = self._lanes_of_type(dtype), self._number(elements, PREDICATE)
        if number.step:
            raise self._fault("count follows its loop by itself, so it takes the number of elements in all trips")
        if self._loops:
            number = number._replace(step=-lanes, depth=len(self._loops) - 1)
        self._record("count", dtype, [self._predicate("count", dst)], [number], options=(lanes,))

    def compare(
        self, dst: VectorRegister, a: VectorRegister, relation: str, b: VectorRegister | Value, *, mask: Mask = None
    ) -> None:
        """A predicate of the lanes in which the relation holds: eq, ne, lt, le, gt or ge."""
        if relation not in RELATIONS:
            raise self._fault(f"compare has relation {relation!r}; the relations are {', '.join(RELATIONS)}")
        dtype = self._type_of("compare", a, b if isinstance(b, VectorRegister) else a)
        other = b if isinstance(b, VectorRegister) else self._number(b, dtype)
        self._record("compare", dtype, [self._predicate("compare", dst)], [a, other], mask=mask, options=(relation,))

    def select(self, dst: VectorRegister, predicate: VectorRegister, a: VectorRegister, b: VectorRegister) -> None:
        """`a` where the predicate is set, and `b` elsewhere."""
        self._record("select", self._type_of("select", dst, a, b), [dst], [self._predicate("select", predicate), a, b])

    def fill(self, dst: VectorRegister, value: Value, *, mask: Mask = None) -> None:
        dtype = self._type_of("fill", dst)
        self._record("fill", dtype, [dst], [self._number(value, dtype)], mask=mask)

    def arange(self, dst: VectorRegister, first: Value = 0) -> None:
        """Lane i gets `first` + i."""
        dtype = self._type_of("arange", dst)
        self._record("arange", dtype, [dst], [self._number(first, dtype)])

    def add(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("add", dst, (a, b), mask)

    def sub(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("sub", dst, (a, b), mask)

    def mul(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("mul", dst, (a, b), mask)

    def div(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("div", dst, (a, b), mask)

    def max(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("max", dst, (a, b), mask)

    def min(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("min", dst, (a, b), mask)

    def exp_sub(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        """exp(a - b)."""
        self._lanewise("exp_sub", dst, (a, b), mask)

    def mul_add(
        self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, c: VectorRegister, *, mask: Mask = None
    ) -> None:
        """a * b + c, rounded once. The instruction has three operands, so `dst` must be `a` or `c`."""
        if dst not in (a, c):
            raise self._fault("mul_add overwrites its first factor or its addend, so the destination must be a or c")
        self._lanewise("mul_add", dst, (a, b, c), mask)

    def adds(self, dst: VectorRegister, src: VectorRegister, value: Value, *, mask: Mask = None) -> None:
        self._with_number("add", dst, src, value, mask)

    def muls(self, dst: VectorRegister, src: VectorRegister, value: Value, *, mask: Mask = None) -> None:
        self._with_number("mul", dst, src, value, mask)

    def maxs(self, dst: VectorRegister, src: VectorRegister, value: Value, *, mask: Mask = None) -> None:
        self._with_number("max", dst, src, value, mask)

    def mins(self, dst: VectorRegister, src: VectorRegister, value: Value, *, mask: Mask = None) -> None:
        self._with_number("min", dst, src, value, mask)

    def abs(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("abs", dst, (src,), mask)

    def neg(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("neg", dst, (src,), mask)

    def relu(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("relu", dst, (src,), mask)

    def exp(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("exp", dst, (src,), mask)

    def ln(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("ln", dst, (src,), mask)

    def sqrt(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("sqrt", dst, (src,), mask)

    def move(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("move", dst, (src,), mask)

    def bit_not(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("bit_not", dst, (src,), mask)

    def bit_and(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("bit_and", dst, (a, b), mask)

    def bit_or(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("bit_or", dst, (a, b), mask)

    def bit_xor(self, dst: VectorRegister, a: VectorRegister, b: VectorRegister, *, mask: Mask = None) -> None:
        self._lanewise("bit_xor", dst, (a, b), mask)

    def shift_left(self, dst: VectorRegister, src: VectorRegister, value: Value, *, mask: Mask = None) -> None:
        self._with_number("shift_left", dst, src, value, mask)

    def shift_right(self, dst: VectorRegister, src: VectorRegister, value: Value, *, mask: Mask = None) -> None:
        self._with_number("shift_right", dst, src, value, mask)

    def cast(
        self, dst: VectorRegister, src: VectorRegister, part: int = 0, *, saturate: bool = False, mask: Mask = None
    ) -> None:
        """Rounds to nearest, with ties to even. The lanes stay in place, so the narrower type uses only some lanes.

        Between 32 and 16 bits, `part` 0 means the even lanes, and 1 the odd. A narrowing cast sets the others to 0.
        """
        dtype, source = self._type_of("cast", dst), self._type_of("cast", src)
        if dtype not in CASTS[source]:
            raise self._fault(f"cast converts {source} to {' or '.join(CASTS[source])}, not to {dtype}")
        narrow, wide = sorted((ITEM_BYTES[dtype], ITEM_BYTES[source]))
        if part not in range(wide // narrow):
            raise self._fault(f"cast from {source} to {dtype} has parts 0 to {wide // narrow - 1}, not {part!r}")
        name = "cast" if dtype in ("fp16", "bf16", "fp32") else "cast slowly"
        self._record(name, dtype, [dst], [src], mask=mask, options=(source, part, bool(saturate)))

    def pack(self, dst: VectorRegister, src: VectorRegister) -> None:
        """The even lanes go to the low half, and the high half becomes 0."""
        self._lanewise("pack", dst, (src,), None)

    def interleave(self, low: VectorRegister, high: VectorRegister, even: VectorRegister, odd: VectorRegister) -> None:
        self._record("interleave", self._type_of("interleave", low, high, even, odd), [low, high], [even, odd])

    def deinterleave(
        self, even: VectorRegister, odd: VectorRegister, low: VectorRegister, high: VectorRegister
    ) -> None:
        self._record("deinterleave", self._type_of("deinterleave", low, high, even, odd), [even, odd], [low, high])

    def broadcast(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        """Lane 0 to all lanes."""
        self._lanewise("broadcast", dst, (src,), mask)

    def reduce_max(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        """Lane 0 gets the largest of the lanes in `mask`, and lane 1 the bits of its index. The others get 0."""
        self._reduce("reduce_max", dst, src, mask)

    def reduce_min(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._reduce("reduce_min", dst, src, mask)

    def reduce_sum(self, dst: VectorRegister, src: VectorRegister, *, mask: Mask = None) -> None:
        self._reduce("reduce_sum", dst, src, mask)

    def _lanewise(self, name: str, dst: VectorRegister, sources: Sequence[VectorRegister], mask: Mask) -> None:
        self._record(name, self._type_of(name, dst, *sources), [dst], sources, mask=mask)

    def _with_number(self, name: str, dst: VectorRegister, src: VectorRegister, value: Value, mask: Mask) -> None:
        dtype = self._type_of(name, dst, src)
        self._record(name, dtype, [dst], [src, self._number(value, dtype)], mask=mask)

    def _reduce(self, name: str, dst: VectorRegister, src: VectorRegister, mask: Mask) -> None:
        operands = [src] if mask is None else [src, self._predicate(name, mask)]
        self._record(name, self._type_of(name, dst, src), [dst], operands)

    def _load(
        self,
        name: str,
        results: list[VectorRegister],
        src: Tile,
        sizes: Sequence[int],
        aligned: bool = True,
        options: tuple[int, ...] = (),
    ) -> None:
        dtype = self._type_of(name, *results)
        self._record(name, dtype, results, access=self._access(name, src, dtype, sizes, aligned), options=options)

    def _store(
        self,
        name: str,
        dst: Tile,
        sources: list[VectorRegister],
        most: int,
        mask: Mask,
        aligned: bool = True,
        options: tuple[int, ...] = (),
    ) -> None:
        dtype = self._type_of(name, *sources)
        access = self._access(name, dst, dtype, _up_to(most), aligned)
        self._record(name, dtype, [], sources, access=access, mask=mask, options=options)

    def _lanes(self, name: str, register: VectorRegister) -> int:
        return lanes_of(self._type_of(name, register))

    def _lanes_of_type(self, dtype: str) -> int:
        return self._lanes("a predicate", self.register(dtype))

    def _step(self, register: VectorRegister, step: int) -> int:
        if step not in (2, 4) or step * ITEM_BYTES[register.dtype] > 4:
            raise self._fault(f"step {step!r} with {register.dtype}: it is 2 for 16 bits, and 2 or 4 for 8 bits")
        return step


def _up_to(lanes: int) -> range:
    return range(1, lanes + 1)
