"""The bytes of GM and of each core's buffers, and the observer that applies instructions to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from npusim.engine.events import Executed, Observer, PipeId, Send
from npusim.engine.steps import Step
from npusim.errors import KernelFault
from npusim.isa.dtypes import Array, numpy_dtype
from npusim.isa.instruction import Instruction, Operand
from npusim.isa.register import Slot, value_of
from npusim.isa.tile import Tile
from npusim.program.cores import CoreSpec
from npusim.program.ops import Op, Request
from npusim.program.signals import Signal

UNWRITTEN = 0xFF  # a NaN in every float type
_MAX_DEFERRED_STEPS = 4096
_MAX_CACHED_VIEWS = 8192
_BY_ROW = ("add", "sub", "mul", "div", "max", "min")

Buffers = dict[tuple[str, str], Array]  # those of one cluster, by core and space


def unwritten(nbytes: int) -> Array:
    return np.full(nbytes, UNWRITTEN, np.uint8)


class Views(dict[int, Any]):
    """One core's numpy views of its buffers, by operand number."""

    def __init__(
        self, spec: CoreSpec, operands: Sequence[Any], buffer_bytes: Mapping[str, int], buffers: Buffers
    ) -> None:
        self.spec, self.core = spec, spec.name
        self._operands = operands
        self._buffer_bytes = buffer_bytes
        self._buffers = buffers

    def __missing__(self, number: int) -> Any:
        if len(self) >= _MAX_CACHED_VIEWS:
            self.clear()
        view = self._operands[number]
        if isinstance(view, tuple):
            partner, space, shape, dtype, offset, strides = view
            buffer = self.spec.owner(partner), space
            if buffer not in self._buffers:
                self._buffers[buffer] = unwritten(self._buffer_bytes[space])
            view = np.ndarray(shape, dtype, self._buffers[buffer], offset, strides)
        self[number] = view
        return view


Effect = Callable[[Views, Any], Any]  # of a core's views and a call's registers


class Memory:
    """What the cores share: the bytes of each GM allocation, and a number for each distinct local operand."""

    def __init__(self, gm: Mapping[str, Array], buffer_bytes: Mapping[str, int]) -> None:
        self.gm = gm
        self.buffer_bytes = buffer_bytes
        self._numbers: dict[Any, int] = {}
        self._operands: list[Any] = []

    def new_core(self, spec: CoreSpec, buffers: Buffers) -> Views:
        return Views(spec, self._operands, self.buffer_bytes, buffers)

    def effects(self, step: Step) -> list[Effect]:
        return [self.bind(op, instruction) for op, instruction in join_strips(step.runs)]

    def bind(self, op: Op, instruction: Instruction) -> Effect:
        """The instruction as a function of a core's views and a call's registers."""
        effect = self._bound(instruction)
        return partial(_located, op, effect) if instruction.definition.by_data else effect

    def _bound(self, instruction: Instruction) -> Effect:
        effect, destinations, sources = instruction.effect, instruction.destinations, instruction.sources
        results = [each.number for each in destinations if isinstance(each, Slot)]
        operands = (*(each for each in destinations if isinstance(each, Tile)), *sources)
        if results or len(operands) < 2 or any(isinstance(each, Slot) or _in_gm(each) for each in operands):
            getters = [self.getter(operand) for operand in operands]
            if results:
                return partial(_with_results, effect, getters, results)
            return lambda views, registers: effect(*[get(views, registers) for get in getters])
        get_all = itemgetter(*map(self._number, operands))
        return lambda views, registers: effect(*get_all(views))

    def _number(self, operand: Operand) -> int:
        key: Any = repr(operand) if isinstance(operand, float | int) else None  # 0.0 is not -0.0
        if isinstance(operand, Tile):
            key = (
                operand.region.partner,
                operand.space,
                operand.shape,
                numpy_dtype(operand.dtype),
                operand.offset,
                operand.strides,
            )
        if key not in self._numbers:
            self._numbers[key] = len(self._operands)
            self._operands.append(key if isinstance(operand, Tile) else operand)
        return self._numbers[key]

    def getter(self, operand: Operand) -> Effect:
        if isinstance(operand, Slot):
            return lambda views, registers: value_of(registers[operand.number])
        if not (isinstance(operand, Tile) and operand.space == "GM"):
            number = self._number(operand)
            return lambda views, registers: views[number]
        data, dtype = self.gm[operand.region.allocation], numpy_dtype(operand.dtype)
        return lambda views, registers: np.ndarray(
            operand.shape, dtype, data, operand.address(registers), operand.strides
        )


def _in_gm(operand: Operand) -> bool:
    return isinstance(operand, Tile) and operand.space == "GM"


def _with_results(effect: Any, getters: Sequence[Effect], results: Sequence[int], views: Views, registers: Any) -> None:
    values = effect(*[get(views, registers) for get in getters])
    for number, value in zip(results, values if isinstance(values, list) else [values], strict=True):
        registers[number] = value


def _located(op: Op, effect: Effect, views: Views, registers: Any) -> None:
    """Effects run long after their line has, so a fault that the data causes gets its place here."""
    try:
        effect(views, registers)
    except KernelFault as error:
        raise KernelFault(replace(each, locations=(op.location(views.core),)) for each in error.findings) from None


def join_strips(ops: Sequence[Op]) -> list[tuple[Op, Instruction]]:
    """Instructions that have the same effect on the bytes, in fewer numpy calls.

    Kernels apply a value per row to a matrix one 256-byte strip at a time. Adjacent strips can be done as one.
    """
    joined: list[tuple[Op, Instruction]] = []
    for op in ops:
        assert op.instruction
        if joined and (one := _in_place_by_row(joined[-1][1])) and (other := _in_place_by_row(op.instruction)):
            (left, common), (right, its_common) = one, other
            wide = replace(left, shape=(left.shape[0], left.shape[1] + right.shape[1]))
            adjacent = left.offset + left.shape[1] * left.item_bytes == right.offset
            if common == its_common and adjacent and wide.shape[1] * wide.item_bytes <= wide.strides[0]:
                sources = wide, op.instruction.sources[1]
                joined[-1] = joined[-1][0], replace(op.instruction, destinations=(wide,), sources=sources)
                continue
        joined.append((op, op.instruction))
    return joined


def _in_place_by_row(instruction: Instruction) -> tuple[Tile, tuple[Any, ...]] | None:
    """If the instruction is x = x op column, with the column outside x: x, and what a next strip must share."""
    if instruction.name not in _BY_ROW or not instruction.plain:
        return None
    x, column = instruction.sources
    if x is not instruction.destinations[0] or not isinstance(x, Tile) or not isinstance(column, Tile):
        return None
    apart = column.offset >= x.offset + x.span_bytes or x.offset >= column.offset + column.span_bytes
    if len(x.shape) != 2 or column.shape != (x.shape[0], 1) or not apart:
        return None
    return x, (instruction.name, x.dtype, x.shape[0], x.strides, column.offset, column.strides)


class Values(Observer):
    """Applies instructions to the bytes. Those of a cluster keep the order in which its pipes executed them.

    They are deferred until the cluster signals to a core outside it, because only then can that core rely on them.
    Running them in batches keeps one cluster's buffers in the host's cache. Call `finish` when the run ends.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._cores: dict[CoreSpec, tuple[Views, list[Any]]] = {}
        self._buffers: dict[int, Buffers] = {}
        self._deferred: dict[int, list[tuple[Step, Views, Any]]] = {}

    def executed(self, event: Executed) -> None:
        if event.step.runs:
            views, deferred = self._cores.get(event.pipe.core) or self._add(event.pipe.core)
            deferred.append((event.step, views, event.registers))
            if len(deferred) >= _MAX_DEFERRED_STEPS:
                self._apply(deferred)

    def delivered(self, signal: Signal, sends: Sequence[Send], receivers: Sequence[CoreSpec]) -> None:
        if receivers and receivers[0].cluster != receivers[-1].cluster:
            self.flush()

    def requested(self, pipe: PipeId, request: Request, made: int, served: int) -> None:
        if request.kind == "read":
            self.flush()
        elif request.kind in ("put", "write_word"):
            self._apply(self._deferred.get(pipe.core.cluster, []))

    def flush(self) -> None:
        for deferred in self._deferred.values():
            self._apply(deferred)

    def finish(self) -> None:
        """Applies what is left. Each cluster's buffers are freed as it ends, so that the next can use the memory."""
        self._cores.clear()
        self._buffers.clear()
        self.flush()

    def _add(self, core: CoreSpec) -> tuple[Views, list[Any]]:
        views = self._memory.new_core(core, self._buffers.setdefault(core.cluster, {}))
        self._cores[core] = views, self._deferred.setdefault(core.cluster, [])
        return self._cores[core]

    def _apply(self, deferred: list[tuple[Step, Views, Any]]) -> None:
        memory = self._memory
        steps, deferred[:] = deferred[:], []  # an effect can fault
        for step, views, registers in steps:
            effects = step.cache.get(memory)
            if effects is None:
                effects = step.cache[memory] = memory.effects(step)
            for effect in effects:
                effect(views, registers)
