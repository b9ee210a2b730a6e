"""The launch of a config's `entry`. Its tensors are those of the run, as a Python kernel's are."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from npusim.ascendc.arguments import TensorArgument, TilingArgument, WorkspaceArgument
from npusim.ascendc.child import Message
from npusim.ascendc.generated import numbers_of
from npusim.ascendc.gm import Allocation
from npusim.ascendc.kernel import AscendC
from npusim.ascendc.launch import Launch
from npusim.ascendc.session import Session
from npusim.errors import ConfigError, fault
from npusim.isa.dtypes import ITEM_BYTES, Array
from npusim.isa.tile import Tile, dense_strides
from npusim.program.plan import LaunchPlan
from npusim.targets.ascend_a2.target import AscendA2

ByName = Callable[[str], Any]


class _Session(Session):
    def __init__(self, kernel: AscendC, target: AscendA2, allocation_of: ByName, value_of: ByName) -> None:
        super().__init__(
            kernel, kernel.built(), target, [str(kernel.blocks), *(text for _, text in numbers_of(kernel))]
        )
        self._allocation_of, self._value_of = allocation_of, value_of
        self._inputs = kernel.inputs({})
        self._outputs = kernel.outputs(self._inputs)
        self.tensors: dict[str, Tile] = {}

    def allocate(self, message: Message) -> Allocation | None:
        if (place := message["place"]) < 0:
            return super().allocate(message)
        match argument := self.keys.arguments[place]:
            case TensorArgument():
                return self._add(
                    argument.name, tuple(argument.shape), argument.dtype, argument.name not in self._outputs
                )
            case WorkspaceArgument():
                return self._add(self._unused("workspace", place), (argument.workspace,), "uint8", read_only=False)
        assert isinstance(argument, TilingArgument)
        content = Path(argument.file).read_bytes() if argument.file else bytes(message["bytes"])
        if len(content) < message["bytes"]:
            problem = f"has {len(content)} bytes, and {argument.tiling} has {message['bytes']}"
            raise ConfigError(problem, key=("arguments", place, "file"), value=argument.file)
        tiling = self._add(self._unused("tiling", place), (len(content),), "uint8", read_only=True)
        tiling.fill(np.frombuffer(content, np.uint8))
        return tiling

    def _unused(self, name: str, place: int) -> str:
        return f"{name}#{place}" if name in {**self._inputs, **self._outputs, **self.tensors} else name

    def _add(self, name: str, shape: tuple[int, ...], dtype: str, read_only: bool) -> Allocation:
        allocation = self.gm.add(name, prod(shape) * ITEM_BYTES[dtype], self._allocation_of(name), read_only)
        region = replace(allocation.region(), nbytes=allocation.nbytes)
        self.tensors[name] = Tile(region, dtype, shape, dense_strides(shape, ITEM_BYTES[dtype]), 0)
        return allocation

    def provide(self, allocation: Allocation) -> None:
        """In a run without values, an input is made only if the scalar unit reads it."""
        if not allocation.filled:
            allocation.fill(self._value_of(allocation.name) if allocation.name in self._inputs else None)


class _Launch(Launch):
    def own_gm(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        self.session.with_values = True
        for allocation in self.session.gm.allocations:
            allocation.fill(inputs.get(allocation.name))
        return self.session.gm.bytes_by_name

    def summary_keys(self) -> dict[str, Any]:
        program = self.session.program()
        return {"program": program} if program["stdout"] or program["stderr"] else {}

    def close(self) -> None:
        self.session.close()


def plan_entry(kernel: AscendC, target: AscendA2, allocation_of: ByName, value_of: ByName) -> LaunchPlan:
    """`allocation_of` gives a tensor's name on the device, and `value_of` an input's values. Close the plan's host."""
    with ExitStack() as stack:
        session = _Session(kernel, target, allocation_of, value_of)
        stack.callback(session.close)
        if not (message := session.next_launch()):
            raise fault("crash", f"the program exits with status {session.exit_status} before its entry is launched")
        plan = _Launch(session, message).plan
        plan.tensors = session.tensors
        stack.pop_all()
    return plan
