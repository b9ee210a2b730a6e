"""Vector instructions start in order but overlap, so one that depends on another needs a barrier."""

from npusim.checks.footprint import Conflict, Footprint, Footprints, local_accesses
from npusim.checks.order import Clock
from npusim.checks.tally import Tally
from npusim.engine.steps import Step
from npusim.errors import Finding

# A step's instructions, with None for each barrier between them.
Stream = list[Footprint | None]


def stream_of(step: Step, footprints: Footprints) -> Stream:
    """Without the instructions that stand alone between two barriers, which is most of them."""
    marks = [op for op in step.ops if op.kind in ("run", "barrier")]
    stream: Stream = []
    for i, op in enumerate(marks):
        if op.kind == "barrier":
            if not stream or stream[-1] is not None:
                stream.append(None)
        elif not (0 < i < len(marks) - 1 and marks[i - 1].kind == marks[i + 1].kind == "barrier"):
            stream.append(footprints.of(local_accesses(op)))
    return stream


class Barriers:
    """One vector pipe's instructions that may still be in flight."""

    def __init__(self, core: str, tally: Tally) -> None:
        self._core, self._tally = core, tally
        self._in_flight: dict[Footprint, int] = {}

    def check(self, stream: Stream, clock: Clock) -> None:
        in_flight, known_done = self._in_flight, clock.seen[clock.number]
        for footprint in stream:
            if footprint is None:
                in_flight.clear()
                continue
            for earlier, step in in_flight.items():
                # A flag that went round to another pipe and back also shows that a step is done.
                if step > known_done and footprint.known.get(earlier, True):
                    for conflict in footprint.conflicts(earlier)[:1]:
                        self._report(conflict)
            in_flight[footprint] = clock.steps

    def _report(self, conflict: Conflict) -> None:
        later, earlier, span = conflict
        message = 'two vector instructions depend on each other with no barrier between; add core.barrier("V")'
        locations = earlier.location(self._core, span), later.location(self._core, span)
        self._tally.add(
            ("barrier", earlier.op.site, later.op.site), lambda: Finding("barrier", message, locations, "warning")
        )
