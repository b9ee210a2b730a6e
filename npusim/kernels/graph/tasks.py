"""Tasks, and the dependencies between them that follow from their reads and writes of GM."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from npusim.lang import Array, Launch, Tile, round_up

Unit = Literal["cube", "vector"]

_ALIGNMENT_BYTES = {"L1": 32, "L0A": 512, "L0B": 512, "L0C": 1024, "UB": 32}
_ACCESSES_AT_ONCE = 256


class Task(NamedTuple):
    """Work for one core. `reads` and `writes` cover all the GM that it shares with other tasks."""

    label: str
    unit: Unit
    run: Callable[[Any], None]
    reads: tuple[Tile, ...] = ()
    writes: tuple[Tile, ...] = ()


def call(function: Callable[..., None], *arguments: Any) -> Callable[[Any], None]:
    """A task's `run` that calls `function(core, *arguments)` on the core that gets the task."""
    return lambda core: function(core, *arguments)


class BufferScope:
    """Allocates one operation's buffers, from byte 0. Scopes may overlap, because a core drains between tasks."""

    def __init__(self, launch: Launch, label: str) -> None:
        self._launch, self._label = launch, label
        self._used_bytes: dict[str, int] = defaultdict(int)

    def buffer(self, space: str, name: str, shape: tuple[int, ...], dtype: str) -> Tile:
        at = round_up(self._used_bytes[space], _ALIGNMENT_BYTES[space])
        tile = self._launch.buffer(space, f"{self._label} {name}", shape, dtype, at=at)
        self._used_bytes[space] = at + tile.region.nbytes
        return tile


def successors(tasks: Sequence[Task], launch: Launch) -> list[list[int]]:
    """For each task, the later ones that access what it writes, or write what it reads.

    Each edge costs scheduler time, so an edge that follows from two others is left out.
    """
    accesses: dict[str, list[tuple[int, ...]]] = defaultdict(list)
    for number, task in enumerate(tasks):
        for writes, tiles in enumerate((task.reads, task.writes)):
            for tile in tiles:
                name = tile.region.name
                accesses[name].append((number, writes, *_bounding_box(tile, launch.tensors[name])))
    later: list[set[int]] = [set() for _ in tasks]
    for rows in accesses.values():
        for before, after in _conflicts(np.array(rows)):
            later[before].add(after)
    return [sorted(each.difference(*(later[number] for number in each))) for each in later]


def _bounding_box(tile: Tile, tensor: Tile) -> list[int]:
    """The tile's bounding box: the first index on each axis of the tensor, and then the last. Exact for a slice."""
    axes = list(zip(tensor.strides, tensor.shape, strict=True))
    first = [tile.offset // stride % extent for stride, extent in axes]
    last = first.copy()
    steps = (*zip(tile.shape, tile.strides, strict=True), (2, tile.item_bytes - 1))  # the last element's own bytes
    for count, step in steps:
        for axis, (stride, extent) in enumerate(axes):
            last[axis] += (count - 1) * (step // stride % extent)
    for axis in range(len(axes) - 1, 0, -1):
        if carried := last[axis] // tensor.shape[axis]:  # a reshaped view continues into the next row
            last[axis - 1] += carried
            first[axis], last[axis] = 0, tensor.shape[axis] - 1
    return first + last


def _conflicts(accesses: Array) -> Iterator[tuple[int, int]]:
    """The pairs of tasks that conflict on one tensor. Each row is (task, whether it writes, box), sorted by task."""
    task, writes = accesses[:, 0], accesses[:, 1].astype(bool)
    first, last = np.hsplit(accesses[:, 2:], 2)
    for start in range(0, len(task), _ACCESSES_AT_ONCE):
        # Neighbouring tasks work on neighbouring data, so their joint box excludes most of a large graph.
        new, seen = slice(start, start + _ACCESSES_AT_ONCE), slice(start + _ACCESSES_AT_ONCE)
        near = np.flatnonzero(((first[seen] <= last[new].max(0)) & (last[seen] >= first[new].min(0))).all(1))
        overlap = ((first[near, None] <= last[new]) & (last[near, None] >= first[new])).all(2)
        before, after = np.nonzero(overlap & (writes[near, None] | writes[new]) & (task[near, None] < task[new]))
        yield from zip(task[near[before]].tolist(), task[new][after].tolist(), strict=True)
