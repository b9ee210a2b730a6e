"""The observer that finds the critical path: the chain of events of which each one held up the next.

Every time that the engine computes is the latest of a few earlier times, plus a cost. This repeats each such
choice, and keeps with the time the link that led to it. Chains that lose are dropped, and Python frees them.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from npusim.engine.l2 import Server
from npusim.engine.links import Fabric
from npusim.engine.machine import Machine
from npusim.engine.ops import SCALAR, Op, Request, Signal
from npusim.engine.pipes import Core, Observer, Pipe
from npusim.engine.steps import Step

# (end tick, the link before it, pipe, step, cause). An empty cause stands for that of the step's instruction.
# A bare tuple, because there are two for each instruction.
Link = tuple[int, Any, Any, Any, str]

_UNITS = {"M": "cube", "V": "vector"}
_DIRECT_ROUTES = ("l0c_to_ub", "ub_to_l1")


class Stretch(NamedTuple):
    """Part of the path. The launch has no pipe and no op."""

    start: int
    end: int
    cause: str
    pipe: Pipe | None
    op: Op | None


class _Stamps(dict[Signal, deque[Link]]):
    """The links behind one core's timestamps."""

    def __init__(self, launch: Link) -> None:
        self.launch = launch

    def __missing__(self, signal: Signal) -> deque[Link]:
        self[signal] = deque([self.launch] * signal.initial)
        return self[signal]


class _Track:
    """The links behind a pipe's two times, and for each queued step its segment and that one's start."""

    __slots__ = ("done", "free", "issued", "stamps")

    def __init__(self, stamps: _Stamps) -> None:
        self.free = self.done = stamps.launch
        self.issued: deque[tuple[Link, Step]] = deque()
        self.stamps = stamps


class _Tracks(dict[Pipe, _Track]):
    def __missing__(self, pipe: Pipe) -> _Track:
        stamps = _Stamps((pipe.core.machine.start_tick, None, None, None, "launch"))
        self.update({each: _Track(stamps) for each in pipe.core.pipes.values()})
        return self[pipe]


class PathFinder(Observer):
    """All cores' steps must be unfused."""

    def __init__(self) -> None:
        self._tracks = _Tracks()
        self._queues: dict[int, Link] = {}  # each server's latest reservation, by the server's id
        self._sent: dict[tuple[Pipe, Signal | None], list[tuple[Link, Step]]] = defaultdict(list)
        self._posted: dict[Any, deque[Link]] = defaultdict(deque)

    def step(
        self,
        pipe: Pipe,
        step: Step,
        registers: Sequence[Any],
        base: int,
        cause: Signal | None,
        ready: int,
        start: int,
        done: int,
    ) -> None:
        track = self._tracks[pipe]
        stamps, began = track.stamps, track.free
        for signal in step.waits:
            stamp = stamps[signal].popleft()
            if stamp[0] > began[0]:
                began = stamp
        if pipe.name == SCALAR:
            for name, steps in step.parts:
                self._tracks[pipe.core.pipes[name]].issued.extend([(began, step)] * len(steps))
            track.free = track.done = (done, began, pipe, step, "scalar") if done > start else began
        else:
            issuing, segment = track.issued.popleft()
            if step.unit and (holder := self._queues.get(id(pipe.core.units[step.unit]))) and holder[0] == start:
                began = holder if start > began[0] else began
            if start > began[0]:
                at_barrier = step.first_barrier is not None and start == track.done[0]
                began = track.done if at_barrier else (start, issuing, pipe.core.scalar, segment, "scalar")
            if step.transfer is not None:
                free, complete = self._transfer(pipe, step, began)
            elif step.runs:
                free, complete = (start + step.busy, began, pipe, step, ""), (start + step.span, began, pipe, step, "")
                if step.unit:
                    self._queues[id(pipe.core.units[step.unit])] = free
            else:
                free = complete = began
            if step.interlocked is not None:
                free, complete = _interlock(pipe, step, stamps, began, free, complete)
            track.free = free
            if complete[0] > track.done[0]:
                track.done = complete
        for signal in step.sets:
            stamps[signal].append(track.done)
        for op in step.sends:
            self._sent[pipe, op.signal].append((track.done, step))

    def _transfer(self, pipe: Pipe, step: Step, began: Link) -> tuple[Link, Link]:
        assert step.transfer
        shared = pipe.core.machine.memory
        memory = shared.touched if isinstance(shared, Fabric) else shared
        port_end, served, ready, latency = memory.latest
        server, cause = (memory.l2_writes, "l2_write") if step.transfer.write else (memory.l2_reads, "l2_read")
        l2 = self._reserved(server, cause, pipe, step, began)
        hbm = self._reserved(memory.hbm, "hbm", pipe, step, began)
        free: Link = (port_end, began, pipe, step, "")
        if ready > max(port_end, served):
            while hbm[1][0] >= ready:  # the data may be on its way for another transfer, further up the queue
                hbm = hbm[1]
            free = (ready, *hbm[1:])
        elif served > port_end:
            free = l2 if served == server.free else (served, began, pipe, step, cause)  # it overtook the queue
        if isinstance(shared, Fabric) and shared.crossing:
            ends = [self._reserved(server, "link", pipe, step, began) for server in shared.crossing.servers]
            free = max(free, *ends, key=lambda link: link[0])
            landed = free[0] + latency, free, pipe, step, "gm_latency"
            return free, (landed[0] + shared.round_trip_ticks, landed, pipe, step, "link_latency")
        return free, (free[0] + latency, free, pipe, step, "gm_latency")

    def _reserved(self, server: Server, cause: str, pipe: Pipe, step: Step, began: Link) -> Link:
        """The end of a server's queue. A transfer that finds it busy follows the one before, whoever made that."""
        last = self._queues.get(id(server), began)
        if server.free > max(last[0], began[0]):
            before = last if last[0] > began[0] else began
            last = self._queues[id(server)] = (server.free, before, pipe, step, cause)
        return last

    def delivered(self, signal: Signal, sends: Sequence[tuple[Pipe, int]], receivers: Sequence[Core]) -> None:
        arrivals = []
        for pipe, tick in sends:
            pending = self._sent[pipe, signal]
            sent, step = pending.pop(next(i for i, (link, _) in enumerate(pending) if link[0] == tick))
            arrivals.append((int(pipe.env.now), sent, pipe, step, "cross_core"))
        arrival = max(arrivals, key=lambda link: link[1][0])
        for core in receivers:
            self._tracks[core.scalar].stamps[signal].append(arrival)

    def requested(self, pipe: Pipe, request: Request) -> None:
        track = self._tracks[pipe]
        if request.kind == "put":
            self._posted[request.channel].append(track.free)
        elif request.kind == "get" and (posted := self._posted[request.channel].popleft())[0] > track.free[0]:
            track.free = track.done = posted
        elif request.kind == "post":
            arrival = int(pipe.env.now) + request.item.latency_ticks
            self._posted[request.item].append((arrival, track.free, pipe, Step(ops=[request.op]), "signal"))
        elif request.kind == "look" and request.item.seen:
            track.free = track.done = max(track.free, self._posted[request.item.seen][0], key=lambda link: link[0])
        elif request.kind == "relaunch":
            track.free = track.done = int(pipe.env.now), track.free, pipe, Step(ops=[request.op]), "launch"

    def finish(self, machine: Machine) -> list[Stretch]:
        """The path of a run that finished, from tick 0 to its end, without a gap."""
        tracks = [self._tracks[pipe] for core in machine.cores.values() for pipe in core.pipes.values()]
        last = max((track.done for track in tracks), key=lambda link: link[0])
        for chains in (self._tracks, self._queues, self._sent, self._posted):
            chains.clear()
        return list(_walk_back(last))[::-1]


def _interlock(pipe: Pipe, step: Step, stamps: _Stamps, began: Link, free: Link, complete: Link) -> tuple[Link, Link]:
    op = step.runs[0]
    if op.follows and (ended := stamps[op.follows.ended].popleft())[0] > free[0]:
        free, complete = ended, (ended[0] + complete[0] - free[0], ended, *complete[2:])
    if op.leads:
        stamps[op.leads.started].append((began[0] + op.leads.lag_ticks, began, pipe, step, ""))
        stamps[op.leads.ended].append((complete[0] + op.leads.lag_ticks, complete, pipe, step, ""))
    return free, complete


def _walk_back(link: Link) -> Iterator[Stretch]:
    blame = cache(_blame)
    while link[1]:
        end, link, pipe, step, cause = link
        if end > link[0]:
            cause, op = blame(pipe.core.spec.kind, step, cause, end - link[0] if cause == "scalar" else 0)
            yield Stretch(link[0], end, cause, pipe, op)
    if link[0]:
        yield Stretch(0, link[0], "launch", None, None)


def _blame(core_kind: str, step: Step, cause: str, issue_ticks: int) -> tuple[str, Op]:
    """A stretch of issue covers many ops of a segment, and goes to the longest that fits in it."""
    if cause == "cross_core":
        return cause, step.sends[0]
    if cause in ("signal", "launch"):
        return cause, step.ops[0]
    if cause == "scalar":
        ops = [*step.runs, *step.ops, *(op for _, parts in step.parts for part in parts for op in part.ops)]
        longest = max(ops, key=lambda op: op.issue_ticks if op.issue_ticks <= issue_ticks else -1)
        return {"control": "ai_cpu", "cta": "cta_start"}.get(core_kind, cause), longest
    op = step.runs[0]
    assert op.instruction
    route = op.instruction.name.split()[0].lower().replace(">", "_to_")
    return cause or op.instruction.unit or _UNITS.get(op.pipe) or ("direct" if route in _DIRECT_ROUTES else route), op
