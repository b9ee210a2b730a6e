"""A rank's exit counts as reading its outputs, so another rank's write to them must be ordered with it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from npusim.checks.footprint import Access
from npusim.checks.order import Clock, Order
from npusim.checks.tally import Tally
from npusim.engine.events import Executed, PipeId
from npusim.engine.machine import Machine
from npusim.errors import Finding, Location
from npusim.isa.dtypes import Array


class _Write(NamedTuple):
    step: int
    access: Access
    address: int


class Exits:
    def __init__(self, order: Order, outputs: Collection[str], tally: Tally) -> None:
        self._order, self._outputs, self._tally = order, outputs, tally
        self._exits: dict[int, list[tuple[int, Array]]] = defaultdict(list)  # by rank: a pipe's number, and its stamp
        # A pipe's latest write to a rank, by the first exit of that rank which the write does not come after.
        self._writes: dict[tuple[PipeId, int, int], _Write] = {}

    def relaunch(self, pipe: PipeId) -> None:
        self._exits[pipe.core.rank].append((pipe.number, self._order.clock(pipe).stamp()))

    def remote_write(self, event: Executed, rank: int, clock: Clock) -> None:
        step = event.step
        if step.transfer and (tile := step.transfer.access.tile).region.name in self._outputs:
            after = bisect_left(self._exits[rank], True, key=lambda each: clock.seen[each[0]] < each[1][each[0]])
            access = Access(step.runs[0], tile, write=True, read=False)
            self._writes[event.pipe, rank, after] = _Write(clock.steps, access, tile.address(event.registers))

    def check(self, machine: Machine) -> None:
        """Call it when the run has finished."""
        last: dict[int, list[Array]] = defaultdict(list)
        for core in machine.cores.values():
            last[core.spec.rank] += [self._order.clock(pipe.id).stamp() for pipe in core.pipes.values()]
        exits = {rank: [*(stamp for _, stamp in self._exits[rank]), np.max(last[rank], axis=0)] for rank in last}
        for (pipe, rank, after), write in self._writes.items():
            if write.step > exits[rank][after][pipe.number]:
                self._report(pipe, rank, write)

    def _report(self, pipe: PipeId, rank: int, write: _Write) -> None:
        tile = write.access.tile
        name, span = tile.region.name, (write.address, write.address + tile.span_bytes)
        message = (
            f"read after write (RAW) on GM {name}: rank {rank} can exit before this write to its output lands. "
            f'Use barrier("ALL") after the write, and then set a signal that rank {rank} waits for'
        )
        reader = Location(core=f"rank{rank}", buffer=f"GM {name}", byte_range=span, note="its exit counts as a read")
        finding = Finding("race", message, (write.access.location(pipe.core.name, span), reader))
        self._tally.add(("exit", write.access.op.site, name), lambda: finding)
