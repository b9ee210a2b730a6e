"""The vector program. Each core moves one slice of every page, paired with the same core of the partner rank."""

from itertools import chain, product, repeat
from typing import NamedTuple

from npusim.lang import Flag, Index, Launch, Program, Signals, SymmetricHeap, VectorCore, ceil_div, stage

from .problem import CACHES, Problem, Transfer

BUFFER_BYTES = 32 * 1024
_PUTS_PER_YIELD = 16

BUFFER_FREE = Flag("MTE3_MTE2", 0, 1), Flag("MTE3_MTE2", 2, 3)  # indexed by the cache, and then by the slot
PUTS_FINISHED = Flag("MTE3_S", 0)


class PageMove(NamedTuple):
    sender: Index
    receiver: Index
    source: Index
    destination: Index


class Shuffler:
    """Pages move as bytes, so their element type does not matter."""

    def __init__(self, problem: Problem, launch: Launch) -> None:
        self.problem, self.cores = problem, problem.schedule.vector_cores
        self.heap = SymmetricHeap(launch, problem.ranks, *CACHES)
        # Slot (r, c) is written by core c of rank r, in its partner's memory.
        self.signals = Signals(self.heap, "handshake", problem.ranks * self.cores)
        shape = problem.ranks, problem.pages, problem.page_bytes
        self.caches = [launch.tensors[name].view(*shape, dtype="int8") for name in CACHES]
        self.buffers = [launch.buffer("UB", f"{name}_ping_pong", (2, BUFFER_BYTES), "int8") for name in "kv"]
        self.slice_bytes = ceil_div(problem.page_bytes, self.cores // 2)
        self.rounds = problem.rounds()

    def __call__(self, core: VectorCore) -> Program:
        number = 2 * core.index + core.sub_index
        for call, pairs in enumerate(chain.from_iterable(repeat(self.rounds, self.problem.calls)), 1):
            if call > 1:
                yield from self.heap.relaunch(core)
            core.scalar_work(accesses=3)  # reads its partner, its role and its partner's role
            if transfer := pairs.get(core.rank):
                role = self.send if transfer.sender == core.rank else self.receive
                yield from role(core, number, transfer, call)

    def receive(self, core: VectorCore, number: int, transfer: Transfer, call: int) -> Program:
        with core.labelled("ready"):
            yield from self.signals.set(core, transfer.sender, transfer.receiver * self.cores + number, call)
        with core.labelled("done"):
            yield from self.signals.wait(core, transfer.sender * self.cores + number, call)

    def send(self, core: VectorCore, number: int, transfer: Transfer, call: int) -> Program:
        with core.labelled("ready"):
            yield from self.signals.wait(core, transfer.receiver * self.cores + number, call)
        cache, part = divmod(number, self.cores // 2)
        first = part * self.slice_bytes
        span = range(first, min(first + self.slice_bytes, self.problem.page_bytes))
        if span:  # with a very small page, the last cores have nothing to copy
            yield from self.copy(core, cache, span, transfer)
        with core.labelled("done"):
            if self.problem.schedule.drain:
                core.sync(PUTS_FINISHED)
            yield from self.signals.set(core, transfer.receiver, transfer.sender * self.cores + number, call)

    def copy(self, core: VectorCore, cache: int, span: range, transfer: Transfer) -> Program:
        """Upstream switches buffers after each page, but waits for the store just issued, so nothing overlaps.

        With `overlap`, the buffers switch after each chunk, and the wait is for the previous store.
        """
        overlap = self.problem.schedule.overlap
        part_bytes = BUFFER_BYTES if overlap else len(span)
        parts = [span[first : first + part_bytes] for first in range(0, len(span), part_bytes)]
        pages, previous = zip(transfer.source, transfer.destination, strict=True), None
        moves = [PageMove(transfer.sender, transfer.receiver, *each) for each in pages]
        for turn, (move, part) in enumerate(product(moves, parts)):
            slot = turn % 2
            self.put(core, cache, part, part is parts[0], slot, previous if overlap else slot, move)
            previous = slot
            if turn % _PUTS_PER_YIELD == 0:
                yield
        if overlap and previous is not None:
            core.wait(BUFFER_FREE[cache][previous])

    @stage(numbered_by="source")
    def put(
        self, core: VectorCore, cache: int, part: range, new_page: bool, slot: int, awaited: int | None, move: PageMove
    ) -> None:
        """Copies these bytes of a page through one slot, and then waits until the `awaited` slot is free."""
        pages, free = self.caches[cache][:, :, part.start : part.stop], BUFFER_FREE[cache]
        source, destination = pages[move.sender, move.source], pages[move.receiver, move.destination]
        core.scalar_work(accesses=2 if new_page else 0)  # reads the two page numbers
        self.heap.put(core, destination, source, self.buffers[cache][slot], free.ids[slot])
        core.set(free[slot])
        if awaited is not None:
            core.wait(free[awaited])
