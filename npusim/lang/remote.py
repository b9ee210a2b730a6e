"""Several chips, or ranks: memory that each can reach on the others, and signals between them."""

from collections.abc import Generator
from numbers import Integral
from typing import Any

from npusim.errors import ConfigError, choices, fault
from npusim.isa.instruction import checked_tile, require
from npusim.isa.tile import Tile
from npusim.lang.core import Core
from npusim.lang.dispatch import Channel, request
from npusim.lang.generators import tracked
from npusim.lang.launch import Launch
from npusim.lang.vector import VectorCore
from npusim.program.cost import ticks
from npusim.program.signals import Word, WordWait, WordWrite

Waiting = Generator[Any, Any, None]


class SymmetricHeap:
    """Makes `launch.start` run its programs on each of `ranks` chips.

    The named tensors have the rank as their first axis: `tensor[r]` lies in rank r's memory, and a copy to or
    from another rank's part crosses a link. Any other tensor must be read-only, and each rank has its own copy.
    """

    def __init__(self, launch: Launch, ranks: int, *tensors: str) -> None:
        launch._before_start("SymmetricHeap")
        chip = launch.chip
        if chip.links is None:
            raise ConfigError(f"needs links between chips, and {chip.name} has none; give it hardware.links")
        if not isinstance(ranks, int) or not 1 <= ranks <= chip.links.ranks:
            problem = f"must be 1 to {chip.links.ranks}: the {chip.links.topology} of {chip.name} joins no more"
            raise ConfigError(f"{problem} (hardware.links.ranks)", key=("ranks",), value=ranks)
        if launch._plan.symmetric is not None:
            raise fault("illegal", "a launch has one SymmetricHeap; name all its tensors there")
        for name in tensors:
            if name not in launch.tensors:
                raise fault("illegal", f"there is no GM tensor named {name!r}; {choices(name, launch.tensors)}")
            if launch.tensors[name].shape[0] != ranks:
                raise fault("illegal", f"{launch.tensors[name]} is symmetric, so its first axis must be {ranks} ranks")
        launch._plan.ranks = ranks
        launch._plan.symmetric = frozenset(launch.tensors[name].region.allocation for name in tensors)
        self.ranks = ranks
        self._launch = launch
        self._local_signal_ticks = max(1, ticks(chip.cross_core_cycles))
        self._remote_signal_ticks = max(1, ticks(chip.links.round_trip_us * chip.clock_mhz / 2))
        self._signal_names: set[str] = set()
        self._ends = [Channel[None](f"rank{rank}.launch_end") for rank in range(ranks)]
        self._starts = [Channel[None](f"rank{rank}.next_launch") for rank in range(ranks)]

    def put(self, core: VectorCore, dst: Tile, src: Tile, buffer: Tile, flag_id: int) -> None:
        """Copies a GM vector through a UB vector, a chunk at a time, with flags MTE2_MTE3 and MTE3_MTE2.

        It only issues the copies. Before the buffer is used again, or a signal is set, wait for MTE3.
        """
        for tile, space in ((dst, "GM"), (src, "GM"), (buffer, "UB")):
            checked_tile("put or get", tile, (space,))
        vectors = dst.shape == src.shape and len(src.shape) == len(buffer.shape) == 1
        require(vectors, "put or get", "each has one axis, and the first two the same length", dst, src, buffer)
        for first in range(0, src.size, buffer.size):
            count = min(buffer.size, src.size - first)
            if first:
                core.sync("MTE3_MTE2", flag_id)
            core.copy(buffer[:count], src[first : first + count])
            core.sync("MTE2_MTE3", flag_id)
            core.copy(dst[first : first + count], buffer[:count])

    get = put  # the same instructions, with the source on another rank

    @tracked
    def relaunch(self, core: Core) -> Waiting:
        """Ends this launch of the core's rank and starts the next. Each of its cores must `yield from` it."""
        core.barrier("ALL")
        first, *others = (each for each in self._launch._cores if each._spec.rank == core.rank)
        end, start = self._ends[core.rank], self._starts[core.rank]
        if core is not first:
            yield from end.put(core, None)
            yield from start.get(core)
            return
        for _ in others:
            yield from end.get(core)
        yield request(core, "relaunch", start)
        for _ in others:
            yield from start.put(core, None)


class Signals:
    """`count` integers on each rank, which start at 0. Use each method with `yield from`."""

    def __init__(self, heap: SymmetricHeap, name: str, count: int) -> None:
        if name in heap._signal_names:
            raise fault("illegal", f"there are two Signals named {name!r}")
        heap._signal_names.add(name)
        self._heap, self._name, self._count = heap, name, count

    @tracked
    def set(self, core: Core, rank: int, slot: int, value: int) -> Waiting:
        """The scalar unit overwrites a slot on `rank`. It does not wait for earlier copies."""
        word = self._word(rank, slot, value)
        latency = self._heap._local_signal_ticks if rank == core.rank else self._heap._remote_signal_ticks
        core.scalar_work(accesses=1)
        yield request(core, "write_word", word, WordWrite(value, latency))

    @tracked
    def wait(self, core: Core, slot: int, value: int, *, at_least: bool = False) -> Waiting:
        """Stops issue until a slot of the core's own rank equals `value`, and leaves it so. Queued work goes on."""
        yield request(core, "wait_word", self._word(core.rank, slot, value), WordWait(value, at_least))
        core.scalar_work(accesses=1)

    def _word(self, rank: int, slot: int, value: int) -> Word:
        for what, number, count in (("rank", rank, self._heap.ranks), ("slot", slot, self._count)):
            if number not in range(count):
                raise fault("out_of_bounds", f"signal {self._name} has {what}s 0 to {count - 1}, not {number!r}")
        if not isinstance(value, Integral):
            raise fault("illegal", f"signal {self._name} holds whole numbers, not {value!r}")
        return Word(self._name, int(slot), int(rank))
