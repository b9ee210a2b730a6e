"""The bytes of GM and of each core's buffers, and the observer that applies instructions to them."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from npusim.engine.ops import CoreSpec, Request, Signal
from npusim.engine.pipes import Core, Observer, Pipe
from npusim.engine.steps import Step
from npusim.isa.dtypes import Array, numpy_dtype
from npusim.isa.instruction import Instruction, Operand
from npusim.isa.register import Scalar
from npusim.isa.tile import Tile
from npusim.isa.vector import join_strips

UNWRITTEN = 0xFF  # a NaN in every float type
_STEPS_DEFERRED = 4096
_VIEWS_KEPT = 8192

Buffers = dict[tuple[str, str], Array]  # a core group's, by core and space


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
        if len(self) >= _VIEWS_KEPT:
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
    """What the cores share: the bytes of each GM tensor, and a number for each distinct local operand."""

    def __init__(self, gm: Mapping[str, Array], buffer_bytes: Mapping[str, int]) -> None:
        self.gm = gm
        self.buffer_bytes = buffer_bytes
        self._numbers: dict[Any, int] = {}
        self._operands: list[Any] = []

    def new_core(self, spec: CoreSpec, buffers: Buffers) -> Views:
        return Views(spec, self._operands, self.buffer_bytes, buffers)

    def effects(self, step: Step) -> list[Callable[[Views, Any], Any]]:
        return [self.bind(each) for each in join_strips([op.instruction for op in step.runs if op.instruction])]

    def bind(self, instruction: Instruction) -> Callable[[Views, Any], Any]:
        """The instruction as a function of a core's views and a call's registers."""
        effect, dst, sources = instruction.effect, instruction.dst, instruction.sources
        if isinstance(dst, Scalar):
            getters = [self.getter(source) for source in sources]
            return lambda views, registers: registers.__setitem__(
                dst.slot, effect(*[get(views, registers) for get in getters])
            )
        if instruction.gm or not sources or any(isinstance(source, Scalar) for source in sources):
            getters = [self.getter(operand) for operand in (dst, *sources)]
            return lambda views, registers: effect(*[get(views, registers) for get in getters])
        get_all = itemgetter(*map(self._number, (dst, *sources)))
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
        data, dtype = self.gm[operand.region.name], numpy_dtype(operand.dtype)
        return lambda views, registers: np.ndarray(
            operand.shape, dtype, data, operand.address(registers), operand.strides
        )


def _neighbourhood(core: Core) -> int:
    """Its group, or on a GPU its cluster."""
    return core.spec.group if core.spec.cluster is None else core.spec.cluster


class Values(Observer):
    """Applies instructions to the bytes, each core group's in the order in which its pipes executed them.

    They are put off until their group signals outside itself, since only then can another rely on them.
    Running them in batches keeps one group's buffers in the host's cache. Call `finish` when the run ends.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._cores: dict[Core, tuple[Views, list[Any]]] = {}
        self._buffers: dict[int, Buffers] = {}
        self._deferred: dict[int, list[tuple[Step, Views, Any]]] = {}

    def step(
        self, pipe: Pipe, step: Step, registers: Any, base: int, cause: Any, ready: int, start: int, done: int
    ) -> None:
        if step.runs:
            views, deferred = self._cores.get(pipe.core) or self._add(pipe.core)
            deferred.append((step, views, registers))
            if len(deferred) >= _STEPS_DEFERRED:
                self._apply(deferred)

    def delivered(self, signal: Signal, sends: Sequence[tuple[Pipe, int]], receivers: Sequence[Core]) -> None:
        if receivers and _neighbourhood(receivers[0]) != _neighbourhood(receivers[-1]):
            self.flush()

    def requested(self, pipe: Pipe, request: Request) -> None:
        if request.kind in ("put", "post"):
            self._apply(self._deferred.get(_neighbourhood(pipe.core), []))

    def flush(self) -> None:
        for deferred in self._deferred.values():
            self._apply(deferred)

    def finish(self) -> None:
        """Applies what is left. Each group then gives its buffers back, for the next one to use."""
        self._cores.clear()
        self._buffers.clear()
        self.flush()

    def _add(self, core: Core) -> tuple[Views, list[Any]]:
        views = self._memory.new_core(core.spec, self._buffers.setdefault(_neighbourhood(core), {}))
        self._cores[core] = views, self._deferred.setdefault(_neighbourhood(core), [])
        return self._cores[core]

    def _apply(self, deferred: list[tuple[Step, Views, Any]]) -> None:
        for step, views, registers in deferred:
            if step.effects is None:
                step.effects = self._memory.effects(step)
            for effect in step.effects:
                effect(views, registers)
        deferred.clear()
