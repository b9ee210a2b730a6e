"""The chip tracks no dependence through UB inside a vector function, so each one needs a barrier."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from npusim.errors import KernelFault, fault
from npusim.isa.dtypes import ITEM_BYTES
from npusim.isa.functions.function import Function, Loop, Statement, VectorRegister, unrolled
from npusim.isa.tile import BLOCK_BYTES, Tile

_VERBS = {"load": "reads", "store": "writes"}


class _Place(NamedTuple):
    """Where an access lies. `strides` has one entry for each loop, which is 0 if the address does not depend on it."""

    offset: int
    strides: tuple[int, ...]


class _Use(NamedTuple):
    """One execution of an access, in one block."""

    byte_mask: int
    number: int  # in the order of execution
    statement: Statement


def check_hazards(function: Function, tiles: Sequence[Tile]) -> None:
    """`tiles` holds the operand of each of the function's accesses."""
    stores = [statement.operation.kind == "store" for statement, _ in function.accesses]
    spans = [(tile.offset, tile.offset + tile.span_bytes) for tile in tiles]
    # Tiles that overlap are numbered from their common start, so the result also holds for other slots of a buffer.
    overlapping: set[int] = set()
    for i, j in combinations_with_replacement(sorted(range(len(tiles)), key=spans.__getitem__), 2):
        if (stores[i] or stores[j]) and spans[j][0] < spans[i][1]:
            overlapping |= {i, j}
    places, base, end, group = {}, 0, 0, 0
    for i in sorted(overlapping, key=spans.__getitem__):
        if spans[i][0] >= end:
            base, group = spans[i][0] - spans[i][0] % BLOCK_BYTES, group + 1
        end, tile, access = max(end, spans[i][1]), tiles[i], function.accesses[i][1]
        loops = zip(tile.shape[: -len(access.shape)], tile.strides, strict=False)
        places[access.place] = _Place((group << 32) + tile.offset - base, tuple(step * (n > 1) for n, step in loops))
    if pair := _first_hazard(function, tuple(places.items())):
        raise _fault(function, tiles, *pair)


@lru_cache(maxsize=1024)
def _first_hazard(function: Function, placed: tuple[tuple[int, _Place], ...]) -> tuple[Statement, Statement] | None:
    places = dict(placed)
    uses: dict[str, dict[int, list[_Use]]] = {"load": defaultdict(list), "store": defaultdict(list)}
    fenced: dict[tuple[str, str], int] = defaultdict(int)  # by the earlier and the later kind: the latest barrier
    origins: dict[VectorRegister, int] = defaultdict(int)  # the loads behind each register's value, as bits
    for number, (statement, trips) in enumerate(unrolled(function.body)):
        if isinstance(statement, Loop):
            continue
        kind, linked = statement.operation.kind, 0
        if kind == "barrier":
            fenced |= dict.fromkeys(product(*statement.options), number)
        for register in statement.reads:
            linked |= origins[register]
        if statement.access and (place := places.get(statement.access.place)):
            for block, byte_mask in _blocks(statement, place, trips):
                for earlier in ("store", "load") if kind == "store" else ("store",):
                    for use in uses[earlier].get(block, ()):
                        ordered = use.number < fenced[earlier, kind] or linked >> use.number & 1
                        # Two stores may have predicates that exclude each other.
                        masked = (
                            earlier == kind and statement.mask and use.statement.mask and use.statement is not statement
                        )
                        if use.byte_mask & byte_mask and not (ordered or masked):
                            return use.statement, statement
                uses[kind][block].append(_Use(byte_mask, number, statement))
            linked |= 1 << number
        for register in statement.results:
            origins[register] = linked
    return None


def _blocks(statement: Statement, place: _Place, trips: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The blocks that one trip of an access touches, each with a mask of its bytes."""
    assert statement.access
    start = place.offset + sum(trip * stride for trip, stride in zip(trips, place.strides, strict=True))
    *rows, columns = statement.access.shape
    whole = (1 << BLOCK_BYTES) - 1
    for row in range(rows[0] if rows else 1):
        block, skipped = divmod(start + row * statement.access.block_stride * BLOCK_BYTES, BLOCK_BYTES)
        left = (1 << columns * ITEM_BYTES[statement.dtype]) - 1 << skipped
        while left:
            yield block, left & whole
            block, left = block + 1, left >> BLOCK_BYTES


def _fault(function: Function, tiles: Sequence[Tile], earlier: Statement, later: Statement) -> KernelFault:
    names = {statement: tile.region.name for (statement, _), tile in zip(function.accesses, tiles, strict=True)}
    kinds = earlier.operation.kind, later.operation.kind
    problem = (
        f"in vector function {function.name}, a {kinds[1]} uses bytes of UB that an earlier {kinds[0]} "
        f'{_VERBS[kinds[0]]}, and nothing orders the two; add barrier("{kinds[0]}", "{kinds[1]}") between them'
    )
    locations = (
        each.location(buffer=f"UB {names[each]}", note=f"{each.name} {_VERBS[each.operation.kind]}")
        for each in (earlier, later)
    )
    return fault("barrier", problem, *locations)
