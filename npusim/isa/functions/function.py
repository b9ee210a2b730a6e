"""A recorded vector function. It holds no address and no number: those are the operands of each call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from npusim.errors import Location
from npusim.isa.functions.operations import TABLE, Operation

KEY = "vector function"  # in a family's instruction table


class VectorRegister(NamedTuple):
    """A register of a vector function, with the type of its lanes; or a predicate."""

    number: int
    dtype: str


class Number(NamedTuple):
    """The call's operand `place`, plus `step` for each trip of the loop at `depth`."""

    place: int
    dtype: str
    step: int = 0
    depth: int = 0


class Access(NamedTuple):
    """The call's operand `place`. It is a tile with an axis for each enclosing loop, and then the `shape` of one trip.

    An axis has length 1 if the address does not depend on that loop.
    """

    place: int
    shape: tuple[int, ...]
    block_stride: int = 1  # from one block to the next, in blocks


class Statement(NamedTuple):
    name: str  # in the table of operations
    dtype: str
    results: tuple[VectorRegister, ...]
    operands: tuple[VectorRegister | Number, ...]
    access: Access | None
    mask: VectorRegister | None
    options: tuple[Any, ...]
    site: tuple[str, int]

    @property
    def operation(self) -> Operation:
        return TABLE[self.name]

    @property
    def reads(self) -> list[VectorRegister]:
        return [each for each in (*self.operands, self.mask) if isinstance(each, VectorRegister)]

    def location(self, **more: Any) -> Location:
        return Location(file=self.site[0], line=self.site[1], **more)


class Loop(NamedTuple):
    trips: int
    body: "Body"


Body = tuple[Statement | Loop, ...]


@dataclass(frozen=True)
class Function:
    name: str
    body: Body

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.body)

    @cached_property
    def accesses(self) -> list[tuple[Statement, Access]]:
        return [(each, each.access) for each in statements(self.body) if each.access]


def statements(body: Body) -> Iterator[Statement]:
    """Each once, in the order of the text."""
    for item in body:
        yield from statements(item.body) if isinstance(item, Loop) else (item,)


def depth_of(body: Body) -> int:
    return max((1 + depth_of(item.body) for item in body if isinstance(item, Loop)), default=0)


def length_of(body: Body) -> int:
    """The number of operations that run."""
    return sum(item.trips * length_of(item.body) if isinstance(item, Loop) else 1 for item in body)


def unrolled(body: Body, trips: Sequence[int] = ()) -> Iterator[tuple[Statement | Loop, Sequence[int]]]:
    """The operations as they run, with the trips of their loops. A Loop marks the entry into it."""
    for item in body:
        yield item, trips
        if isinstance(item, Loop):
            for trip in range(item.trips):
                yield from unrolled(item.body, (*trips, trip))
