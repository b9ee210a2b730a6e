"""Explains a deadlock: who waits for which flag, who should have set it, and where the chain of waits ends."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from npusim.checks.flags import Flags
from npusim.checks.posts import future_posts
from npusim.checks.tally import Tally
from npusim.engine.machine import Machine
from npusim.engine.ops import SCALAR, Op, Request, Signal
from npusim.engine.pipes import Pipe
from npusim.engine.trace import waiting_op
from npusim.errors import ConfigError, Finding, KernelFault, Location

_SETTERS_SHOWN = 3
_YIELDS_READ_ON = 16


class _Wait:
    """A pipe that is stuck. `setter` is the pipe that owes it a set, and `behind` the wait that holds that up."""

    def __init__(self, pipe: Pipe, op: Op, awaited: str) -> None:
        self.pipe, self.op, self.awaited = pipe, op, awaited
        request = pipe.core.scalar.request if pipe.name == SCALAR else None
        self.look = request if request and request.kind == "look" else None  # at a signal word
        self.setter: Pipe | None = None
        self.sets: list[Op] = []
        self.strays: list[Op] = []  # sets of another id between the same pipes, which nothing has taken
        self.behind: _Wait | None = None

    def locations(self) -> list[Location]:
        owed = f", which {_name(self.setter)} should set" if self.setter else ""
        found = [self.op.location(self.pipe.core.name, note=f"waits for {self.awaited}{owed}")]
        if self.setter:
            core = self.setter.core.name
            found += [
                op.location(core, note=f"sets {self.look.channel if self.look else self.awaited}")
                for op in self.sets[:_SETTERS_SHOWN]
            ]
            for op in self.strays[:_SETTERS_SHOWN]:
                found.append(op.location(core, note=f"sets {op.signal and op.signal.name}, which no wait has taken"))
        return found


def _name(pipe: Pipe) -> str:
    return f"{pipe.core.name} {pipe.name}"


def deadlocks(machine: Machine, flags: Flags) -> list[Finding]:
    """One finding for each root cause. The waits that only queue behind one are left out."""
    waits = {pipe: wait for core in machine.cores.values() for pipe in core.pipes.values() if (wait := _wait_of(pipe))}
    posts = future_posts(machine, {pipe: wait.look for pipe, wait in waits.items() if wait.look})
    _read_on(machine)
    for pipe, wait in waits.items():
        if pipe in posts:
            wait.setter, wait.sets = posts[pipe]
        elif pipe.stuck:
            wait.setter, wait.sets = _setter(machine, flags, pipe, pipe.stuck[1])
            wait.strays = [] if wait.sets else _strays(flags, pipe, pipe.stuck[1])
        if wait.setter:  # an idle pipe is held up by whatever stops its core's issue
            wait.behind = waits.get(wait.setter) or waits.get(wait.setter.core.scalar)
    tally, explained = Tally(), set[_Wait]()
    # An empty channel is seldom the cause: its writer is usually stuck on a flag.
    for wait in [wait for pipe, wait in waits.items() if pipe.stuck or wait.look] or waits.values():
        chain: list[_Wait] = []
        link: _Wait | None = wait
        while link and link not in explained:
            explained.add(link)
            chain.append(link)
            link = link.behind
        if link is None or link in chain:
            root = chain[chain.index(link) :] if link else chain[-1:]
            finding = _finding(root, bool(link), len(waits))
            key = frozenset((each.op.site, each.look.channel.name if each.look else each.awaited) for each in root)
            if root[0].look and not root[0].setter and (across := _across_ranks(waits.values())):
                key, finding = frozenset(), across
            tally.add(key, lambda found=finding: found)  # type: ignore[misc]
    return tally.findings()


def _read_on(machine: Machine) -> None:
    """Runs the stuck programs' Python a little further, since a set that is owed may lie past their next yield."""
    for core in machine.cores.values():
        if not core.scalar.finished and not core.scalar.request:
            with suppress(KernelFault, ConfigError):  # the chip never gets that far
                any(isinstance(batch, Request) for batch in islice(core.spec.program, _YIELDS_READ_ON))


def _strays(flags: Flags, pipe: Pipe, awaited: Signal) -> list[Op]:
    pair = "flag", awaited.setter, awaited.waiter
    left = [each for each, sets in pipe.core.signals.items() if sets and (each.kind, each.setter, each.waiter) == pair]
    return [op for signal in left for op in flags.setters(pipe.core.spec.kind, signal)]


def _across_ranks(waits: Iterable[_Wait]) -> Finding | None:
    """If several ranks wait for signals that nobody sets, each probably expects another to go first."""
    ranks: dict[int, _Wait] = {}
    for wait in waits:
        if wait.look and not wait.setter:
            ranks.setdefault(wait.pipe.core.spec.rank, wait)
    if len(ranks) < 2:
        return None
    problem = f"waits across ranks: ranks {', '.join(map(str, ranks))} each wait for a signal that no core will set"
    return Finding("deadlock", problem, tuple(at for wait in ranks.values() for at in wait.locations()))


def _wait_of(pipe: Pipe) -> _Wait | None:
    if pipe.name == SCALAR and (request := pipe.core.scalar.request):
        if request.kind == "look":
            word, wanted = request.channel, f"{'at least ' * request.item.at_least}{request.item.value}"
            return _Wait(pipe, request.op, f"{word} to be {wanted} (it is {pipe.core.machine.words.value(word)})")
        return _Wait(pipe, request.op, f"an item from channel {request.channel.name}")
    if pipe.stuck and pipe.stuck[1].kind != "look_ahead":
        return _Wait(pipe, waiting_op(*pipe.stuck), pipe.stuck[1].name)
    return None


def _setter(machine: Machine, flags: Flags, pipe: Pipe, signal: Signal) -> tuple[Pipe | None, list[Op]]:
    core = pipe.core
    if signal.kind != "cross":
        return core.pipes[signal.setter], flags.setters(core.spec.kind, signal) if signal.kind != "drain" else []
    for other in machine.cores.values():
        sends = [
            op for op in flags.setters(other.spec.kind, signal) if core.name in other.spec.routes[op.route].receivers
        ]
        if sends and other.name not in machine.unmatched.get((other.spec.routes[sends[0].route], signal), ()):
            return other.pipes[sends[0].pipe], sends
    # No core has got as far as a line that sends it. The likeliest is a partner that cannot go on.
    partners = [
        other
        for other in machine.cores.values()
        if other.spec.kind != core.spec.kind
        and any(core.name in route.receivers for route in other.spec.routes.values())
    ]
    return min(partners, key=lambda other: other.scalar.finished).scalar if partners else None, []


def _finding(root: list[_Wait], is_cycle: bool, stuck: int) -> Finding:
    first = root[0]
    if is_cycle and len(root) == 1:
        problem = f"{_name(first.pipe)} waits for {first.awaited}, but its own core has not set it before this wait"
    elif is_cycle:
        across = " across ranks" if any(wait.pipe.core.spec.rank != first.pipe.core.spec.rank for wait in root) else ""
        problem = f"a cycle of waits{across}: {' -> '.join(_name(wait.pipe) for wait in [*root, first])}"
        if all(wait.pipe.core is first.pipe.core for wait in root):
            problem += '. If one of these flags means "slot free", it needs a set before the loop: see flags_free'
    else:
        why = "no core sets it" if first.pipe.stuck else "no core puts one"
        if first.look:
            why = "no core of any rank is going to make it so"
        if first.setter and first.sets:
            why = f"{_name(first.setter)} has run out of sets for it"
        elif first.setter:
            why = f"{first.setter.core.name} never sets it"
        problem = f"{_name(first.pipe)} waits for {first.awaited}, but {why}"
    in_all = f". In all, {stuck} pipes are stuck" if stuck > len(root) else ""
    return Finding("deadlock", problem + in_all, tuple(at for wait in root for at in wait.locations()))
