"""What a kernel's host code works with: the chip, its tensors, and the programs to start."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import prod
from typing import Any

from npusim.engine.ops import CoreSpec, Route
from npusim.errors import ConfigError, fault
from npusim.hardware import Chip
from npusim.isa.dtypes import ITEM_BYTES, Array
from npusim.isa.instruction import ticks
from npusim.isa.tile import Region, Tile, dense_strides
from npusim.lang.buffers import Buffers, check_shape
from npusim.lang.core import Core, Program
from npusim.lang.cube import CubeCore
from npusim.lang.deal import Deal, Work
from npusim.lang.driver import drive
from npusim.lang.kernel import Input, Output
from npusim.lang.layout import gm_shape
from npusim.lang.recorder import Memos
from npusim.lang.vector import VectorCore


class Launch:
    """`tensors` has each input and output as a GM tile, and `tables` the values of each Table."""

    def __init__(self, chip: Chip, declared: Mapping[str, Input | Output], tables: Mapping[str, Array]) -> None:
        self.chip = chip
        self.tables = tables
        self.tensors: dict[str, Tile] = {}
        self._buffers = Buffers(chip.buffer_bytes)
        self._constants: dict[str, Callable[[], Array]] = {}
        self._specs: list[CoreSpec] = []
        self._cores: dict[int, list[Core]] = defaultdict(list)  # by rank
        self._ranks = 1
        self._symmetric: frozenset[str] | None = None  # the tensors of its SymmetricHeap, if it has one
        self._tasks = 0
        self._deal: Deal | None = None
        self._flops: int | None = None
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
        region = Region(name, "GM", 0, prod(shape) * ITEM_BYTES[dtype], bypass_l2, read_only)
        self.tensors[name] = Tile(region, dtype, shape, dense_strides(shape, ITEM_BYTES[dtype]), 0)
        return self.tensors[name]

    def constant(self, name: str, shape: tuple[int, ...], dtype: str, make: Callable[[], Array]) -> Tile:
        """A tensor that the host code fills, such as a mask. `make` is called only in a run with values."""
        self._constants[name] = make
        return self._tensor(name, shape, dtype, bypass_l2=False, read_only=True)

    def buffer(self, space: str, name: str, shape: tuple[int, ...], dtype: str, *, at: int | None = None) -> Tile:
        """Room in the L1, L0A, L0B, L0C or UB of every core: after what is there already, or at byte `at`."""
        self._before_start(name)
        return self._buffers.allocate(space, name, shape, dtype, at)

    def require_fit(self, **settings: Any) -> None:
        """Treats a buffer that is too full as bad input rather than a fault, and names the keys behind it."""
        if overflows := self._buffers.overflows():
            named = ", ".join(f"{key} = {value}" for key, value in settings.items())
            tables = "\n".join(finding.message for finding in overflows)
            raise ConfigError(f"the buffers of {self.chip.name} do not hold {named}\n{tables}", key=("schedule",))

    def count_flops(self, flops: int) -> None:
        """Corrects `Kernel.flops` where the useful work depends on a Table, such as a mask."""
        self._flops = flops

    def deal(self, count: int, work: Work, *, rereads: bool = True) -> Deal:
        """Deals `count` tasks to all groups in turn, and lets `simulation.estimate` leave out whole rounds of them.

        So the programs must do nothing long besides these tasks, and no task may wait for another. `work` gives,
        for a task's number, a few amounts in which its time is about linear, such as its blocks and its keys.
        `rereads` says whether tasks of different rounds may read the same data.
        """
        if self._deal:
            raise fault("illegal", "a launch has one deal")
        self._deal = Deal(count, self.chip.cube_cores, work, rereads)
        return self._deal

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

        A program is a function of its core. A long one should yield now and then, say after each task: the
        engine holds all that is issued between two yields. `control` programs run on AI CPUs, which have a
        scalar unit alone. `tasks` is only reported.
        """
        self._before_start("start")
        count = self.chip.cube_cores if groups is None else groups
        if count not in range(1, self.chip.cube_cores + 1) or not (cube or vector):
            raise fault("illegal", f"start needs a program, and 1 to {self.chip.cube_cores} groups; got {count!r}")
        for name, tile in self.tensors.items():
            if self._symmetric is not None and name not in self._symmetric and not tile.region.read_only:
                raise fault("illegal", f"{tile} can be written, so give it an axis of ranks and name it in the heap")
        self._tasks = tasks
        memos = Memos(), Memos()
        for rank in range(self._ranks):
            self._start_rank(rank, count, cube, vector, control, *memos)

    def _start_rank(
        self, rank: int, groups: int, cube: Any, vector: Any, control: Any, cube_memos: Memos, vector_memos: Memos
    ) -> None:
        def add(name: str, core: Core, program: Callable[[Any], Any], routes: Mapping[int, Route]) -> None:
            core._rank, group = rank, rank * self.chip.cube_cores + core._group
            self._cores[rank].append(core)
            self._specs.append(CoreSpec(name, core._kind, group, core._pipes, routes, drive(name, core, program), rank))

        latency = max(1, ticks(self.chip.cross_core_cycles))
        prefix = "" if self._symmetric is None else f"rank{rank}."
        cubes = tuple(f"{prefix}cube{group}" for group in range(groups))
        pairs = [(f"{prefix}vector{group}.0", f"{prefix}vector{group}.1") for group in range(groups)]
        vectors = tuple(name for pair in pairs for name in pair)
        all_cubes, all_vectors = Route(cubes, cubes, latency), Route(vectors, vectors, latency)
        for group, (name, pair) in enumerate(zip(cubes, pairs, strict=True)):
            if cube:
                routes = {0: all_cubes, 2: Route((name,), pair, latency)}
                add(name, CubeCore(self.chip, group, cube_memos), cube, routes)
            if vector:
                routes = {0: all_vectors, 1: Route(pair, pair, latency), 2: Route(pair, (name,), latency)}
                for sub_index, sub_name in enumerate(pair):
                    add(sub_name, VectorCore(self.chip, group, vector_memos, sub_index), vector, routes)
        for index, program in enumerate(control):
            add(f"{prefix}aicpu{index}", Core(self.chip, index, Memos()), program, {})

    def _before_start(self, what: str) -> None:
        if self._specs:
            raise fault("illegal", f"{what} comes after launch.start, which must be called once, and last")
