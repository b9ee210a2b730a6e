"""Each core works alone with the same-numbered core of its partner, on one slice of every page."""

from itertools import chain, product, repeat

from npusim.lang import Index, Launch, Program, Signals, SymmetricHeap, VectorCore, ceil_div, stage

from .problem import CACHES, Problem, Transfer

BUFFER_BYTES = 32 * 1024
_PUTS_A_YIELD = 16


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
            core.scalar_work(accesses=3)  # its partner, its role and its partner's role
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
        if span:  # a tiny page leaves the last cores nothing
            yield from self.copy(core, cache, span, transfer)
        with core.labelled("done"):
            if self.problem.schedule.drain:
                core.sync("MTE3_S", 0)
            yield from self.signals.set(core, transfer.receiver, transfer.sender * self.cores + number, call)

    def copy(self, core: VectorCore, cache: int, span: range, transfer: Transfer) -> Program:
        """Upstream changes buffers each page, but waits for the store just issued, so the two never overlap.

        With `overlap`, they change each chunk, and the wait is for the store before that one.
        """
        overlap = self.problem.schedule.overlap
        parts = (
            [span[first : first + BUFFER_BYTES] for first in range(0, len(span), BUFFER_BYTES)] if overlap else [span]
        )
        entries, last_slot = zip(transfer.source, transfer.destination, strict=True), None
        for turn, (pages, part) in enumerate(product(entries, parts)):
            slot, accesses = turn % 2, 2 if part is parts[0] else 0  # the two page numbers
            awaited = last_slot if overlap else slot
            self.put(core, cache, part, slot, awaited, accesses, transfer.sender, transfer.receiver, *pages)
            last_slot = slot
            if turn % _PUTS_A_YIELD == 0:
                yield
        if overlap and last_slot is not None:
            core.wait_flag("MTE3_MTE2", 2 * cache + last_slot)

    @stage(numbered_by="source")
    def put(
        self,
        core: VectorCore,
        cache: int,
        part: range,
        slot: int,
        awaited_slot: int | None,
        accesses: int,
        sender: Index,
        receiver: Index,
        source: Index,
        destination: Index,
    ) -> None:
        pages, flag_id = self.caches[cache][:, :, part.start : part.stop], 2 * cache + slot
        core.scalar_work(accesses=accesses)
        self.heap.put(core, pages[receiver, destination], pages[sender, source], self.buffers[cache][slot], flag_id)
        core.set_flag("MTE3_MTE2", flag_id)
        if awaited_slot is not None:
            core.wait_flag("MTE3_MTE2", 2 * cache + awaited_slot)
