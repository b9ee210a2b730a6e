"""Computes a vector function's values. Where a loop's trips are independent, each operation runs once for them all.

Every array has one axis for each level of loops, and then its lanes. An axis has length 1 wherever its loop is not
running, is running trip by trip, or makes no difference to the array.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from npusim.isa.dtypes import Array
from npusim.isa.functions.function import (
    Body,
    Function,
    Loop,
    Number,
    Statement,
    VectorRegister,
    depth_of,
    statements,
)
from npusim.isa.functions.operations import PREDICATE, as_lanes, held_as, masked, register_of

_FOLDS = {"add": np.add, "max": np.maximum, "min": np.minimum}


@dataclass(slots=True)
class _State:
    operands: Mapping[int, Any]
    registers: dict[int, Array]
    trips: list[range]  # those that are being computed, for each open loop


_Action = Callable[[_State], None]


@lru_cache(maxsize=1024)
def evaluator(function: Function) -> Callable[[Mapping[int, Any]], None]:
    """It takes arrays for the function's accesses and numbers for the rest, by their `place`."""
    actions = _Compiler(depth_of(function.body)).body(function.body, ())

    def evaluate(operands: Mapping[int, Any]) -> None:
        state = _State(operands, {}, [])
        for action in actions:
            action(state)

    return evaluate


def _carried(body: Body) -> set[VectorRegister]:
    """The registers that pass a value from one trip to the next."""
    written, read_first = set[VectorRegister](), set[VectorRegister]()
    for statement in statements(body):
        read_first.update(each for each in statement.reads if each not in written)
        written.update(statement.results)
    return read_first & written


def _is_fold(register: VectorRegister, body: Body) -> bool:
    """Whether the loop only adds to this register, or only keeps a maximum or a minimum in it."""
    first, *others = (each for each in statements(body) if register in (*each.reads, *each.results))
    plain = first.name in _FOLDS and first.dtype == "fp32" and not first.mask and first in body
    return plain and not others and first.results == (register,) and first.operands.count(register) == 1


class _Compiler:
    def __init__(self, rank: int) -> None:
        self.rank = rank

    def body(self, body: Body, at_once: tuple[bool, ...], folds: Sequence[VectorRegister] = ()) -> list[_Action]:
        """`at_once` says, for each enclosing loop, whether all its trips are computed together."""
        actions = []
        for item in body:
            if isinstance(item, Loop):
                actions.append(self.loop(item, at_once))
            elif item.results and item.results[0] in folds:
                actions.append(self.fold(item, len(at_once) - 1))
            elif item.operation.kind != "barrier":
                actions.append(getattr(self, item.operation.kind)(item, at_once))
        return actions

    def loop(self, loop: Loop, outer: tuple[bool, ...]) -> _Action:
        """Without a barrier, no trip may depend on another through UB. hazards.py has checked that."""
        carried, inside = _carried(loop.body), list(statements(loop.body))
        at_once = all(each.name != "barrier" for each in inside) and all(_is_fold(each, loop.body) for each in carried)
        actions = self.body(loop.body, (*outer, at_once), list(carried) if at_once else ())
        batches = [range(loop.trips)] if at_once else [range(trip, trip + 1) for trip in range(loop.trips)]
        written = {register.number for each in inside for register in each.results}
        last_trip = (*[slice(None)] * len(outer), slice(-1, None))

        def run(state: _State) -> None:
            for trips in batches:
                state.trips.append(trips)
                for action in actions:
                    action(state)
                state.trips.pop()
            for number in written:
                state.registers[number] = state.registers[number][last_trip]

        return run

    def fold(self, statement: Statement, axis: int) -> _Action:
        """The trips are combined in their own order, so that a sum is rounded as on the chip."""
        [total], accumulate = statement.results, _FOLDS[statement.name]
        [term] = (self.getter(each) for each in statement.operands if each != total)
        first_trip, later_trips = ((*[slice(None)] * axis, part) for part in (slice(1), slice(1, None)))

        def run(state: _State) -> None:
            terms = term(state)
            start = accumulate(state.registers[total.number], terms[first_trip])
            steps = np.empty((*start.shape[:axis], len(state.trips[axis]), *start.shape[axis + 1 :]), start.dtype)
            steps[first_trip], steps[later_trips] = start, terms[later_trips] if terms.shape[axis] > 1 else terms
            state.registers[total.number] = accumulate.reduce(steps, axis, keepdims=True)

        return run

    def compute(self, statement: Statement, at_once: tuple[bool, ...]) -> _Action:
        return self.producer(statement, [self.getter(operand) for operand in statement.operands])

    def load(self, statement: Statement, at_once: tuple[bool, ...]) -> _Action:
        return self.producer(statement, [self.memory(statement, at_once)])

    def producer(self, statement: Statement, getters: Sequence[Callable[[_State], Array]]) -> _Action:
        effect, mask = statement.operation.make(statement.dtype, *statement.options), statement.mask
        first, *others = (each.number for each in statement.results)

        def run(state: _State) -> None:
            result = effect(*[get(state) for get in getters])
            if others:
                result, state.registers[others[0]] = result
            state.registers[first] = masked(result, state.registers[mask.number]) if mask else result

        return run

    def store(self, statement: Statement, at_once: tuple[bool, ...]) -> _Action:
        assert statement.access
        effect, mask = statement.operation.make(statement.dtype, *statement.options), statement.mask
        memory, getters = self.memory(statement, at_once), [self.getter(each) for each in statement.operands]
        shape, count = statement.access.shape, prod(statement.access.shape)

        def stored(registers: list[Array]) -> Array:
            lanes: Array = effect(*registers)
            return lanes[..., :count].reshape(*lanes.shape[:-1], *shape)

        def run(state: _State) -> None:
            registers, out = [get(state) for get in getters], memory(state)
            if not mask:
                out[...] = stored(registers)
                return
            active = as_lanes(state.registers[mask.number], registers[0].shape[-1])
            np.copyto(out, stored(registers), where=stored([active] * len(registers)))

        return run

    def memory(self, statement: Statement, at_once: tuple[bool, ...]) -> Callable[[_State], Array]:
        assert statement.access
        place, held = statement.access.place, held_as(statement.dtype)
        inner_axes = (None,) * (self.rank - len(at_once))
        if all(at_once):
            index = (*[slice(None)] * len(at_once), *inner_axes)
            return lambda state: state.operands[place].view(held)[index]

        def get(state: _State) -> Array:
            tile: Array = state.operands[place].view(held)
            pairs = zip(state.trips, tile.shape, strict=False)
            return tile[*(slice(each.start, each.stop) if n > 1 else slice(1) for each, n in pairs), *inner_axes]

        return get

    def getter(self, operand: VectorRegister | Number) -> Callable[[_State], Array]:
        if isinstance(operand, VectorRegister):
            number = operand.number
            return lambda state: state.registers[number]
        place, dtype, step, depth = operand
        shape = [-1 if axis == depth else 1 for axis in range(self.rank + 1)]

        def get(state: _State) -> Array:
            value = state.operands[place]
            if step:
                value = value + step * np.array(state.trips[depth])
            return (np.asarray(value) if dtype == PREDICATE else register_of(value, dtype)).reshape(shape)

        return get
