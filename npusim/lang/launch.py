"""What a kernel's host code works with: the chip, its tensors, and the programs to start."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np

from npusim.errors import ConfigError, fault
from npusim.isa.dtypes import FLOATS, ITEM_BYTES, Array
from npusim.isa.tile import Region, Tile, ceil_div, dense_strides
from npusim.lang.core import Core, Program
from npusim.lang.cube import CubeCore
from npusim.lang.deal import Deal
from npusim.lang.driver import drive
from npusim.lang.gm_layout import gm_shape
from npusim.lang.sources import caller
from npusim.lang.tensors import Input, Output
from npusim.lang.vector import VectorCore
from npusim.program.buffers import Buffers, check_shape
from npusim.program.plan import LaunchPlan, Rounds
from npusim.program.recorder import Memos
from npusim.targets import target_of
from npusim.targets.ascend_a2.chip import Chip
from npusim.targets.ascend_a2.target import AscendA2
from npusim.targets.target import Hardware, Target

T = TypeVar("T", bound=Target[Any])


class BaseLaunch(Generic[T]):
    """What host code can do on any chip. `tensors` has each GM tensor as a tile, and `tables` each Table's values."""

    _target_class: ClassVar[type[Target[Any]]]

    def __init__(
        self,
        chip: Hardware,
        declared: Mapping[str, Input | Output],
        tables: Mapping[str, Array],
        allocation_of: Callable[[str], str] = lambda name: name,
    ) -> None:
        self._target, self._allocation_of = cast(T, target_of(chip)), allocation_of
        buffers = Buffers(chip.buffer_bytes, self._target.layouts)
        self._plan = LaunchPlan(buffers, warnings=self._target.warnings, vector_functions=self._target.vector_functions)
        self._cores: list[Core] = []
        self._programs: list[Callable[[Any], Any]] = []
        self.tables, self.tensors = tables, self._plan.tensors
        self._readable = {  # by a scalar unit, even in a run without values
            name: np.ascontiguousarray(table)
            for name, table in tables.items()
            if isinstance(tensor := declared.get(name), Input) and tensor.layout == "row" and tensor.dtype not in FLOATS
        }
        for name, tensor in declared.items():
            dtype = "int8" if tensor.dtype == "fp4" else tensor.dtype
            self._tensor(name, gm_shape(name, tensor), dtype, tensor.bypass_l2, isinstance(tensor, Input))

    def workspace(self, name: str, shape: tuple[int, ...], dtype: str, *, bypass_l2: bool = False) -> Tile:
        """A scratch tensor in GM. It starts unwritten."""
        return self._tensor(name, shape, dtype, bypass_l2, read_only=False)

    def _tensor(self, name: str, shape: tuple[int, ...], dtype: str, bypass_l2: bool, read_only: bool) -> Tile:
        self._before_start(name)
        check_shape(name, shape, dtype)
        if name in self.tensors:
            raise fault("illegal", f"there are two GM tensors named {name!r}")
        region = Region(
            name,
            "GM",
            0,
            prod(shape) * ITEM_BYTES[dtype],
            allocation=self._allocation_of(name),
            bypass_l2=bypass_l2,
            read_only=read_only,
        )
        self.tensors[name] = Tile(region, dtype, shape, dense_strides(shape, ITEM_BYTES[dtype]), 0)
        return self.tensors[name]

    def constant(self, name: str, shape: tuple[int, ...], dtype: str, make: Callable[[], Array]) -> Tile:
        """A tensor that the host code fills, such as a mask. `make` is called only in a run with values."""
        self._plan.constants[name] = make
        return self._tensor(name, shape, dtype, bypass_l2=False, read_only=True)

    def buffer(self, space: str, name: str, shape: tuple[int, ...], dtype: str, *, at: int | None = None) -> Tile:
        """Allocates a tile in one buffer of every core: after the earlier allocations, or at byte `at`."""
        self._before_start(name)
        return self._plan.buffers.allocate(caller(), space, name, shape, dtype, at)

    def require_fit(self, **settings: Any) -> None:
        """Treats a buffer that is too full as bad input rather than a fault, and names the keys behind it."""
        if overflows := self._plan.buffers.overflows():
            named = ", ".join(f"{key} = {value}" for key, value in settings.items())
            tables = "\n".join(finding.message for finding in overflows)
            raise ConfigError(
                f"the buffers of {self._target.chip.name} do not hold {named}\n{tables}", key=("schedule",)
            )

    def count_flops(self, flops: int) -> None:
        """Corrects `Kernel.flops` where the useful work depends on a Table, such as a mask."""
        self._plan.flops = flops

    def _run(self, core: Core, program: Callable[[Any], Any]) -> None:
        core._tables = self._readable
        self._cores.append(core)
        self._programs.append(program)
        self._plan.programs[core._spec] = drive(core, program)

    def _before_start(self, what: str) -> None:
        if self._cores:
            raise fault("illegal", f"{what} comes after launch.start, which must be called once, and last")


class Launch(BaseLaunch[AscendA2]):
    """A launch on an Ascend chip."""

    _target_class = AscendA2

    @property
    def chip(self) -> Chip:
        return self._target.chip

    def deal(self, count: int, work: Callable[[int], Sequence[float]], *, rereads: bool = True) -> Deal:
        """Assigns `count` tasks to all groups round-robin, and lets `simulation.estimate` leave out whole rounds.

        So the programs must do nothing long besides these tasks, and no task may wait for another. `work` gives,
        for a task's number, a few amounts in which its time is about linear, such as its blocks and its keys.
        `rereads` says whether tasks of different rounds may read the same data.
        """
        if self._plan.rounds:
            raise fault("illegal", "a launch has one deal")
        groups = self.chip.cube_cores
        self._plan.rounds = Rounds(count, groups, work, rereads, range(ceil_div(count, groups)))
        return Deal(self._plan.rounds)

    def start(
        self,
        *,
        cube: Callable[[CubeCore], Program | None] | None = None,
        vector: Callable[[VectorCore], Program | None] | None = None,
        control: tuple[Callable[[Core], Program | None], ...] = (),
        groups: int | None = None,
        tasks: int = 0,
    ) -> None:
        """Runs `cube` on the cube core and `vector` on both vector cores of the first `groups` groups.

        A program is a function of its core. A long one should yield regularly, for example after each task, because
        the engine stores all ops that are issued between two yields. `control` programs run on AI CPUs, which have a
        scalar unit alone. `tasks` is only reported.
        """
        self._before_start("start")
        plan, count = self._plan, self.chip.cube_cores if groups is None else groups
        if count not in range(1, self.chip.cube_cores + 1) or not (cube or vector):
            raise fault("illegal", f"start needs a program, and 1 to {self.chip.cube_cores} groups; got {count!r}")
        for tile in self.tensors.values() if plan.symmetric is not None else ():
            if tile.region.allocation not in (plan.symmetric or ()) and not tile.region.read_only:
                raise fault("illegal", f"{tile} can be written, so give it an axis of ranks and name it in the heap")
        plan.tasks = tasks
        kinds = {"cube": (CubeCore, cube, Memos()), "vector": (VectorCore, vector, Memos())}
        started = [name for name, (_, program, _) in kinds.items() if program]
        for rank in range(plan.ranks):
            prefix = "" if plan.symmetric is None else f"rank{rank}."
            for spec in self._target.cores(started, count, len(control), rank, prefix):
                core_class, program, memos = kinds.get(spec.kind.name) or (Core, control[spec.index], Memos())
                assert program
                self._run(core_class(spec, memos), program)
