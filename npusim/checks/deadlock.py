"""Explains a deadlock: who waits for which flag, who should have set it, and where the chain of waits ends."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from npusim.checks.flags import Flags
from npusim.checks.tally import Tally
from npusim.checks.word_writers import future_writers
from npusim.engine.machine import Machine
from npusim.engine.pipes import Pipe, ScalarUnit
from npusim.errors import ConfigError, Finding, KernelFault, Location
from npusim.program.ops import Op, Request
from npusim.program.signals import SCALAR, Signal, unlock

_SETTERS_SHOWN = 3
_MAX_YIELDS = 16


class _Wait:
    """A pipe that is stuck. `setter` should set its signal, and `behind` is the wait that blocks the setter."""

    def __init__(self, pipe: Pipe, op: Op, awaited: str) -> None:
        self.pipe, self.op, self.awaited = pipe, op, awaited
        request = pipe.request if isinstance(pipe, ScalarUnit) else None
        self.word_wait = request if request and request.kind == "wait_word" else None
        self.drains = bool(pipe.stuck and pipe.stuck[1].kind == "drain")
        self.polls = bool(request and request.kind == "sleep")
        self.setter: Pipe | None = None
        self.sets: list[Op] = []
        self.unused_sets: list[Op] = []  # sets of another id between the same pipes, which nothing has taken
        self.behind: _Wait | None = None

    def locations(self) -> list[Location]:
        owed = f", which {_name(self.setter)} should set" if self.setter else ""
        found = [self.op.location(self.pipe.id.core.name, note=f"waits for {self.awaited}{owed}")]
        if self.setter:
            core = self.setter.id.core.name
            found += [
                op.location(core, note=f"sets {self.word_wait.channel if self.word_wait else self.awaited}")
                for op in self.sets[:_SETTERS_SHOWN]
            ]
            for op in self.unused_sets[:_SETTERS_SHOWN]:
                found.append(op.location(core, note=f"sets {op.signal and op.signal.name}, which no wait has taken"))
        return found


def _name(pipe: Pipe) -> str:
    return f"{pipe.id.core.name} {pipe.id.name}"


def deadlocks(machine: Machine, flags: Flags) -> list[Finding]:
    """One finding for each root cause. The waits that only queue behind one are left out."""
    waits = {pipe: wait for core in machine.cores.values() for pipe in core.pipes.values() if (wait := _wait_of(pipe))}
    writers = future_writers(machine, {pipe: wait.word_wait for pipe, wait in waits.items() if wait.word_wait})
    _continue_programs(machine)
    for pipe, wait in waits.items():
        if pipe in writers:
            wait.setter, wait.sets = writers[pipe]
        elif pipe.stuck:
            wait.setter, wait.sets = _setter(machine, flags, pipe, pipe.stuck[1])
            wait.unused_sets = [] if wait.sets else _unused_sets(flags, pipe, pipe.stuck[1])
        if wait.setter:  # an idle pipe is held up by whatever stops its core's issue
            wait.behind = waits.get(wait.setter) or waits.get(_holding_issue(wait.setter))
    tally, explained = Tally(), set[_Wait]()
    # An empty channel is seldom the cause: its writer is usually stuck on a flag.
    for wait in [wait for pipe, wait in waits.items() if pipe.stuck or wait.word_wait or wait.polls] or waits.values():
        chain: list[_Wait] = []
        link: _Wait | None = wait
        while link and link not in explained:
            explained.add(link)
            chain.append(link)
            link = link.behind
        if link is None or link in chain:
            root = chain[chain.index(link) :] if link else chain[-1:]
            if link and len(on_flags := [each for each in root if not each.drains]) == 1:
                root = on_flags  # a barrier on all pipes only passes the wait on
            finding = _finding(root, bool(link), len(waits))
            key = frozenset(
                (each.op.site, each.word_wait.channel.name if each.word_wait else each.awaited) for each in root
            )
            if root[0].word_wait and not root[0].setter and (across := _across_ranks(waits.values())):
                key, finding = frozenset(), across
            tally.add(key, lambda found=finding: found)  # type: ignore[misc]
    return tally.findings()


def _holding_issue(pipe: Pipe) -> Pipe:
    """The scalar unit of a pipe's core, or the pipe whose full queue stops that unit."""
    scalar = pipe.pipes[SCALAR]
    return pipe.pipes[scalar.stuck[1].setter] if scalar.stuck and scalar.stuck[1].kind == "look_ahead" else scalar


def _continue_programs(machine: Machine) -> None:
    """Runs the stuck programs' Python a little further, because the missing set may come after their next yield."""
    for core in machine.cores.values():
        if not core.scalar.finished and not core.scalar.request:
            with suppress(KernelFault, ConfigError):  # the chip never gets that far
                any(isinstance(batch, Request) for batch in islice(core.scalar.program, _MAX_YIELDS))


def _unused_sets(flags: Flags, pipe: Pipe, awaited: Signal) -> list[Op]:
    pair = "flag", awaited.setter, awaited.waiter
    left = [each for each, sets in pipe.signals.items() if sets and (each.kind, each.setter, each.waiter) == pair]
    return [op for signal in left for op in flags.setters(pipe.id.core.kind, signal)]


def _across_ranks(waits: Iterable[_Wait]) -> Finding | None:
    """If several ranks wait for signals that nobody sets, each probably expects another to go first."""
    ranks: dict[int, _Wait] = {}
    for wait in waits:
        if wait.word_wait and not wait.setter:
            ranks.setdefault(wait.pipe.id.core.rank, wait)
    if len(ranks) < 2:
        return None
    problem = f"waits across ranks: ranks {', '.join(map(str, ranks))} each wait for a signal that no core will set"
    return Finding("deadlock", problem, tuple(at for wait in ranks.values() for at in wait.locations()))


def _wait_of(pipe: Pipe) -> _Wait | None:
    if isinstance(pipe, ScalarUnit) and (request := pipe.request):
        if request.kind == "wait_word":
            word, wanted = request.channel, f"{'at least ' * request.item.at_least}{request.item.value}"
            return _Wait(pipe, request.op, f"{word} to be {wanted} (it is {pipe.shared.exchange.word_value(word)})")
        if request.kind == "sleep":
            return _Wait(pipe, request.op, request.channel.name)
        return _Wait(pipe, request.op, f"an item from channel {request.channel.name}")
    if pipe.stuck and pipe.stuck[1].kind != "look_ahead":
        return _Wait(pipe, pipe.stuck[0].waiting_op(pipe.stuck[1]), pipe.stuck[1].name)
    return None


def _setter(machine: Machine, flags: Flags, pipe: Pipe, signal: Signal) -> tuple[Pipe | None, list[Op]]:
    core = pipe.id.core
    if signal.kind == "lock":
        holder = machine.cores[core.name].scalar.mutexes[signal.mutex].holder
        return pipe.pipes[holder], flags.setters(core.kind, unlock(signal.mutex, holder))
    if signal.kind != "cross":
        return pipe.pipes[signal.setter], flags.setters(core.kind, signal) if signal.kind != "drain" else []
    for other in machine.cores.values():
        routes = other.spec.routes
        sends = [
            op
            for sent in dict.fromkeys([signal, *(each for route in routes.values() for each in route.renamed)])
            for op in flags.setters(other.spec.kind, sent)
            if core.name in routes[op.route].receivers and routes[op.route].received_as(sent) is signal
        ]
        if sends and other.spec.name not in machine.exchange.unmatched.get(
            (other.spec.routes[sends[0].route], signal), ()
        ):
            return other.pipes[sends[0].pipe], sends
    # No core has got as far as a line that sends it. The likeliest is a partner that cannot go on.
    partners = [
        other
        for other in machine.cores.values()
        if other.spec.kind is not core.kind
        and any(core.name in route.receivers for route in other.spec.routes.values())
    ]
    return min(partners, key=lambda other: other.scalar.finished).scalar if partners else None, []


def _finding(root: list[_Wait], is_cycle: bool, stuck: int) -> Finding:
    first = root[0]
    if is_cycle and len(root) == 1:
        problem = f"{_name(first.pipe)} waits for {first.awaited}, but its own core has not set it before this wait"
    elif is_cycle:
        across = " across ranks" if any(wait.pipe.id.core.rank != first.pipe.id.core.rank for wait in root) else ""
        problem = f"a cycle of waits{across}: {' -> '.join(_name(wait.pipe) for wait in [*root, first])}"
        if all(wait.pipe.id.core is first.pipe.id.core for wait in root):
            problem += '. If one of these flags means "slot free", it needs a set before the loop: see flags_free'
    else:
        why = "no core sets it" if first.pipe.stuck else "no core puts one"
        if first.polls:
            why = "no core makes one that ends its loop"
        if first.word_wait:
            why = "no core on any rank will write that value"
        if first.setter and first.sets:
            why = f"{_name(first.setter)} has run out of sets for it"
        elif first.setter:
            why = f"{first.setter.id.core.name} never sets it"
        problem = f"{_name(first.pipe)} waits for {first.awaited}, but {why}"
    in_all = f". In all, {stuck} pipes are stuck" if stuck > len(root) else ""
    return Finding("deadlock", problem + in_all, tuple(at for wait in root for at in wait.locations()))
