"""The bytes of GM and of each core's buffers, and the observer that applies instructions to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from npusim.engine.events import Executed, Observer, PipeId, Send
from npusim.engine.steps import Step
from npusim.isa.dtypes import Array, numpy_dtype
from npusim.isa.instruction import Instruction, Operand
from npusim.isa.register import Scalar
from npusim.isa.tile import Tile
from npusim.program.cores import CoreSpec
from npusim.program.ops import Request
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


class Memory:
    """What the cores share: the bytes of each GM allocation, and a number for each distinct local operand."""

    def __init__(self, gm: Mapping[str, Array], buffer_bytes: Mapping[str, int]) -> None:
        self.gm = gm
        self.buffer_bytes = buffer_bytes
        self._numbers: dict[Any, int] = {}
        self._operands: list[Any] = []

    def new_core(self, spec: CoreSpec, buffers: Buffers) -> Views:
        return Views(spec, self._operands, self.buffer_bytes, buffers)

    def effects(self, step: Step) -> list[Callable[[Views, Any], Any]]:
        return [self.bind(each) for each in _join_strips([op.instruction for op in step.runs if op.instruction])]

    def bind(self, instruction: Instruction) -> Callable[[Views, Any], Any]:
        """The instruction as a function of a core's views and a call's registers."""
        effect, destinations, sources = instruction.effect, instruction.destinations, instruction.sources
        operands = (*destinations, *sources)
        if isinstance(dst := destinations[0], Scalar):
            getters = [self.getter(source) for source in sources]
            return lambda views, registers: registers.__setitem__(
                dst.slot, effect(*[get(views, registers) for get in getters])
            )
        if len(operands) == 1 or any(isinstance(each, Scalar) or _in_gm(each) for each in operands):
            getters = [self.getter(operand) for operand in operands]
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

    def getter(self, operand: Operand) -> Callable[[Views, Any], Any]:
        if isinstance(operand, Scalar):
            return lambda views, registers: registers[operand.slot]
        if not (isinstance(operand, Tile) and operand.space == "GM"):
            number = self._number(operand)
            return lambda views, registers: views[number]
        data, dtype = self.gm[operand.region.allocation], numpy_dtype(operand.dtype)
        return lambda views, registers: np.ndarray(
            operand.shape, dtype, data, operand.address(registers), operand.strides
        )


def _in_gm(operand: Operand) -> bool:
    return isinstance(operand, Tile) and operand.space == "GM"


def _join_strips(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Instructions that have the same effect on the bytes, in fewer numpy calls.

    Kernels apply a value per row to a matrix one 256-byte strip at a time. Adjacent strips can be done as one.
    """
    joined: list[Instruction] = []
    for instruction in instructions:
        if joined and (one := _in_place_by_row(joined[-1])) and (other := _in_place_by_row(instruction)):
            (left, common), (right, its_common) = one, other
            wide = replace(left, shape=(left.shape[0], left.shape[1] + right.shape[1]))
            adjacent = left.offset + left.shape[1] * left.item_bytes == right.offset
            if common == its_common and adjacent and wide.shape[1] * wide.item_bytes <= wide.strides[0]:
                joined[-1] = replace(joined[-1], destinations=(wide,), sources=(wide, instruction.sources[1]))
                continue
        joined.append(instruction)
    return joined


def _in_place_by_row(instruction: Instruction) -> tuple[Tile, tuple[Any, ...]] | None:
    """If the instruction is x = x op column, with the column outside x: x, and what a next strip must share."""
    if instruction.name not in _BY_ROW:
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
        if request.kind in ("put", "write_word"):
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
        for step, views, registers in deferred:
            effects = step.cache.get(memory)
            if effects is None:
                effects = step.cache[memory] = memory.effects(step)
            for effect in effects:
                effect(views, registers)
        deferred.clear()
