"""Collects the statements and the loops of a vector function, and checks their operands."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count
from numbers import Real
from typing import Any, ClassVar

from npusim.errors import KernelFault, fault
from npusim.isa.functions.function import Access, Function, Loop, Number, Statement, VectorRegister
from npusim.isa.functions.operations import ANY_TYPE, BLOCKS, PREDICATE, TABLE
from npusim.isa.instruction import checked_tile, require
from npusim.isa.register import Register
from npusim.isa.tile import BLOCK_BYTES, Tile
from npusim.lang.sources import caller
from npusim.program.recorder import Memo

_loop_slots = count()  # unique across functions, so that a trip that is used after its loop can be refused


class Trip(Register):
    """The number of a loop's trip, times a constant, plus a constant."""

    __slots__ = ()
    space: ClassVar[str] = "UB"

    def _unknown(self, other: object = None) -> Any:
        raise fault(
            "illegal",
            "a loop's trip is not known while its vector function is recorded. It can index one axis of a UB tile, or "
            "be a number operand, with a constant added or multiplied by a positive constant. For two loops, reshape "
            "the tile so that each has an axis",
        )

    __hash__ = object.__hash__
    __bool__ = __index__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown
    __mod__ = __floordiv__ = __rsub__ = __neg__ = _unknown


class FunctionRecorder:
    """`tiles` is a cache that makes equal operands one object, so that a repeated call reuses its op."""

    def __init__(self, name: str, tiles: Memo) -> None:
        self._name, self._tiles = name, tiles
        self._operands: list[Any] = []
        self._bodies: list[list[Statement | Loop]] = [[]]
        self._loops: dict[int, int] = {}  # the trips of each open loop, by its slot, outermost first
        self._declared: dict[int, VectorRegister] = {}  # by identity, since another function's may be equal
        self._next_number = 0
        self._written: set[VectorRegister] = set()

    def register(self, dtype: str = "fp32") -> VectorRegister:
        """A register of 256 bytes: 64 lanes of a 32-bit type, 128 of a 16-bit type, or 256 of an 8-bit type."""
        if dtype not in (*ANY_TYPE, PREDICATE):
            raise self._fault(f"a register has type {dtype!r}; the types are {', '.join(ANY_TYPE)}")
        register = VectorRegister(self._next_number, dtype)
        self._declared[id(register)] = register
        self._next_number += 1
        return register

    def registers(self, count: int, dtype: str = "fp32") -> list[VectorRegister]:
        return [self.register(dtype) for _ in range(count)]

    def predicate(self) -> VectorRegister:
        """A register of one bit per lane, for the keyword `mask` and for `select`."""
        return self.register(PREDICATE)

    def loop(self, trips: int) -> Iterator[Any]:
        """A hardware loop, as in `for row in v.loop(64)`. Every trip must issue the same operations."""
        if not isinstance(trips, int) or trips < 0:
            raise self._fault(f"a loop has {trips!r} trips; that must be a Python int, and 0 or more")
        if not trips:
            return
        trip, first_operand, first_number, passes = Trip(next(_loop_slots)), len(self._operands), self._next_number, []
        self._loops[trip.slot] = trips
        for _ in range(min(trips, 2)):  # the second pass shows whether the body depends on a variable of Python's
            del self._operands[first_operand:]
            self._next_number = first_number
            self._bodies.append([])
            yield trip
            self._require_innermost(trip.slot)
            passes.append((tuple(self._bodies.pop()), [*map(_identity, self._operands[first_operand:])]))
        if passes[0] != passes[-1]:
            raise self._fault("the trips of a loop differ; its body may vary only by using the loop's own variable")
        del self._loops[trip.slot]
        self._bodies[-1].append(Loop(trips, passes[0][0]))

    def _require_innermost(self, slot: int | None) -> None:
        if next(reversed(self._loops), None) != slot:
            raise self._fault("a loop was left early; a hardware loop runs all its trips")

    def _finish(self) -> tuple[Function, list[Any]]:
        self._require_innermost(None)
        function = Function(self._name, tuple(self._bodies[0]))
        if not any(statement.operation.kind == "store" for statement, _ in function.accesses):
            raise self._fault("it stores nothing, and a function can return results only through UB")
        self._declared.clear()
        return function, self._operands

    def _fault(self, problem: str, kind: str = "illegal") -> KernelFault:
        return fault(kind, f"vector function {self._name}: {problem}")

    def _record(
        self,
        name: str,
        dtype: str,
        results: Sequence[VectorRegister],
        operands: Sequence[VectorRegister | Number] = (),
        *,
        access: Access | None = None,
        mask: VectorRegister | None = None,
        options: tuple[Any, ...] = (),
    ) -> None:
        """The registers' types have been checked, with `_type_of`."""
        if dtype not in TABLE[name].types:
            raise self._fault(f"{name} takes {' or '.join(TABLE[name].types)}, not {dtype}")
        if mask is not None:
            self._predicate(name, mask)
        statement = Statement(name, dtype, tuple(results), tuple(operands), access, mask, options, caller())
        if not self._written.issuperset(statement.reads):
            raise self._fault(f"{name} reads a register that nothing has written", "uninitialized")
        self._written.update(results)
        self._bodies[-1].append(statement)

    def _own(self, name: str, register: Any) -> VectorRegister:
        if self._declared.get(id(register)) is not register or register is None:
            raise self._fault(f"{name} takes a register of this function, inside its `with` block; got {register!r}")
        return self._declared[id(register)]

    def _type_of(self, name: str, *registers: Any) -> str:
        """The one type of these vector registers."""
        first, *others = dict.fromkeys(self._own(name, register).dtype for register in registers)
        if others or first == PREDICATE:
            raise self._fault(f"{name} takes vector registers of one type; got {' and '.join([first, *others])}")
        return first

    def _predicate(self, name: str, register: Any) -> VectorRegister:
        if self._own(name, register).dtype != PREDICATE:
            raise self._fault(f"{name} needs a predicate here; got a register of {register.dtype}")
        return self._own(name, register)

    def _number(self, value: Any, dtype: str) -> Number:
        """A constant, a Scalar, or a loop's trip."""
        if isinstance(value, VectorRegister | Tile):
            raise self._fault(f"this operand must be a number, a Scalar or a loop's trip; got {value!r}")
        place = len(self._operands)
        self._operands.append(value.shift if isinstance(value, Trip) else value)
        return (
            Number(place, dtype, value.scale, self._depth(value.slot))
            if isinstance(value, Trip)
            else Number(place, dtype)
        )

    def _depth(self, slot: int) -> int:
        if slot not in self._loops:
            raise self._fault("a loop's trip is used outside that loop")
        return list(self._loops).index(slot)

    def _access(self, name: str, tile: Any, dtype: str, sizes: Collection[int], aligned: bool = True) -> Access:
        """A run of adjacent elements, whose number is one of `sizes`."""
        self._require_type(name, tile, dtype)
        allowed = f"1 to {max(sizes)}" if isinstance(sizes, range) else " or ".join(map(str, sizes))
        require(tile.contiguous and tile.size in sizes, name, f"it takes {allowed} adjacent elements", tile)
        return Access(self._place(name, tile, (tile.size,), (tile.item_bytes,), aligned), (tile.size,))

    def _block_access(self, name: str, tile: Any, dtype: str) -> Access:
        self._require_type(name, tile, dtype)
        lanes = BLOCK_BYTES // tile.item_bytes
        fits = len(tile.shape) == 2 and tile.shape[0] <= BLOCKS and tile.shape[1] == lanes
        require(fits and tile.strides[1] == tile.item_bytes, name, f"the shape must be [1 to {BLOCKS}, {lanes}]", tile)
        require(tile.strides[0] % BLOCK_BYTES == 0, name, "the rows must be a whole number of blocks apart", tile)
        return Access(
            self._place(name, tile, tile.shape, tile.strides, True), tile.shape, tile.strides[0] // BLOCK_BYTES
        )

    def _require_type(self, name: str, tile: Any, dtype: str) -> None:
        require(checked_tile(name, tile, ("UB",)).dtype == dtype, name, f"the register's type is {dtype}", tile)

    def _place(self, name: str, tile: Tile, shape: tuple[int, ...], strides: tuple[int, ...], aligned: bool) -> int:
        """Adds the operand that covers all trips of an access."""
        trips, steps = list(self._loops.values()), [0] * len(self._loops)
        for slot, stride_bytes, lowest, highest in tile.terms:
            depth = self._depth(slot)
            if lowest > 0 or highest < trips[depth] - 1:
                allowed = f"the loop has {trips[depth]} trips, and {tile} allows trips {lowest} to {highest}"
                raise self._fault(f"{name} leaves its tile: {allowed}", "out_of_bounds")
            steps[depth] += stride_bytes
        if aligned and any(each % BLOCK_BYTES for each in (tile.offset, *steps)):
            problem = f"{name} of {tile} starts at byte {tile.offset}, with steps of {steps} bytes"
            raise self._fault(f"{problem}; all must be multiples of {BLOCK_BYTES}", "misaligned")
        extents = tuple(n if step else 1 for n, step in zip(trips, steps, strict=True))
        fields = tile.region, tile.dtype, (*extents, *shape), (*steps, *strides), tile.offset
        self._operands.append(self._tiles.get(fields) or self._tiles.keep(fields, Tile(*fields)))
        return len(self._operands) - 1


def _identity(operand: Any) -> Any:
    if isinstance(operand, Tile):
        return operand.region, operand.dtype, operand.shape, operand.strides, operand.offset
    return repr(operand) if isinstance(operand, Real) else id(operand)
