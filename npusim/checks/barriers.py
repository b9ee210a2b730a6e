"""A pipe starts its instructions in order, but they overlap. So one that depends on another can need a barrier."""

from itertools import combinations, pairwise

from npusim.checks.footprint import Access, Footprint, Footprints, local_accesses
from npusim.checks.order import Clock
from npusim.checks.tally import Tally
from npusim.engine.steps import Step
from npusim.errors import Finding
from npusim.isa.tile import FRACTAL_ROWS
from npusim.program.ops import Op

_SAFE_MMAD_FRACTALS = 10  # an mmad that writes so many is long enough to hide its latency
_COPIES = "two copies write the same bytes with no barrier between, and can finish out of order"
_PROBLEMS = {
    "V": "two vector instructions depend on each other with no barrier between",
    "M": f"an mmad of fewer than {_SAFE_MMAD_FRACTALS} fractals is followed on its L0C tile with no barrier between",
}

# A step's instructions, each with whether a later one can overtake it, and None for each barrier between them.
Stream = list[tuple[Footprint, bool] | None]


def _can_be_overtaken(op: Op) -> bool:
    if op.pipe != "M":
        return True
    assert op.instruction
    m, n = op.instruction.operands[0].shape
    return bool((m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) < _SAFE_MMAD_FRACTALS)


def stream_of(step: Step, footprints: Footprints) -> Stream:
    """Without the instructions between two barriers that do not depend on each other, which is most of them."""
    marks = [op for op in step.ops if op.kind in ("run", "barrier")]
    stream: Stream = []
    for i, op in enumerate(marks):
        if op.kind == "barrier":
            if not stream or stream[-1] is not None:
                stream.append(None)
            continue
        stands_alone = 0 < i < len(marks) - 1 and marks[i - 1].kind == marks[i + 1].kind == "barrier"
        if not stands_alone and (accesses := [each for each in local_accesses(op) if each.write or op.pipe == "V"]):
            stream.append((footprints.of(accesses), _can_be_overtaken(op)))
    barriers = [i for i, entry in enumerate(stream) if entry is None]
    for first, last in reversed(list(pairwise(barriers))):
        between = [entry[0] for entry in stream[first:last] if entry]
        if not any(later.conflicts(earlier) for earlier, later in combinations(between, 2)):
            del stream[first:last]
    return stream


class Barriers:
    """One pipe's instructions that may still be in flight."""

    def __init__(self, core: str, tally: Tally) -> None:
        self._core, self._tally = core, tally
        self._in_flight: dict[Footprint, int] = {}
        self.steps_done = 0  # those before its latest barrier

    def check(self, stream: Stream, clock: Clock) -> None:
        # A flag that went round to another pipe and back also shows that a step is done.
        in_flight, known_done = self._in_flight, clock.seen[clock.number]
        for entry in stream:
            if entry is None:
                in_flight.clear()
                self.steps_done = clock.steps - 1  # no barrier follows a transfer within its step
                continue
            footprint, can_be_overtaken = entry
            for earlier, step in [*in_flight.items()] if in_flight else ():
                if step <= known_done:
                    del in_flight[earlier]
                elif earlier not in footprint.apart:
                    for later, other, span in footprint.conflicts(earlier)[:1]:
                        self.report(other, later, span)
            if can_be_overtaken:
                in_flight[footprint] = clock.steps

    def report(self, earlier: Access, later: Access, span: tuple[int, int]) -> None:
        def describe() -> Finding:
            message = f'{_PROBLEMS.get(later.op.pipe, _COPIES)}; add core.barrier("{later.op.pipe}")'
            locations = earlier.location(self._core, span), later.location(self._core, span)
            return Finding("barrier", message, locations, "warning")

        self._tally.add(("barrier", earlier.op.site, later.op.site), describe)
