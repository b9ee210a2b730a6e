"""Reads each core's flags in program order: which are set twice, which are left set, and by what lines."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from npusim.checks.tally import Tally
from npusim.engine.machine import Machine
from npusim.errors import Finding, Location
from npusim.program.cores import CoreKind, CoreSpec
from npusim.program.ops import Op, Program, Recording, Request, Site
from npusim.program.signals import Signal

_SETTERS_SHOWN = 3


class _Effect(NamedTuple):
    """What a recording does to the flags that are set, in program order. Each flag is one bit of a mask."""

    opens: dict[int, Op]  # flags whose first op here is a set
    opens_mask: int
    kept_mask: int
    left_set_mask: int
    doubled: list[Op]


class Flags:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._bits: dict[Signal, int] = {}
        self._setters: dict[tuple[CoreKind, Signal | str], dict[Site, Op]] = defaultdict(dict)

    def setters(self, core_kind: CoreKind, signal: Signal) -> list[Op]:
        """One op for each line, so far, by which a core of this kind sets or sends the signal."""
        return list(self._setters[core_kind, _family(signal)].values())

    def watched(self, spec: CoreSpec, program: Program) -> Program:
        """The same program, whose flags are checked as the engine takes its calls."""
        is_set, reply = 0, None
        while True:
            try:
                calls = program.send(reply)
            except StopIteration:
                return
            for recording, _ in () if isinstance(calls, Request) else calls:
                effect = recording.cache.get(Flags) or self._effect(spec.kind, recording)
                if effect.doubled or is_set & effect.opens_mask:
                    for op in effect.doubled + [op for bit, op in effect.opens.items() if is_set & bit]:
                        self._report_double(spec, op)
                is_set = is_set & effect.kept_mask | effect.left_set_mask
            reply = yield calls

    def _effect(self, core_kind: CoreKind, recording: Recording) -> _Effect:
        opens, doubled, touched, left_set = {}, [], 0, 0
        for op in recording.ops:
            signal = op.leads.signal if op.leads else op.signal
            if signal and op.kind != "wait":
                self._setters[core_kind, _family(signal)].setdefault(op.site, op)
            if not signal or signal.kind != "flag":
                continue
            bit = self._bits.setdefault(signal, 1 << len(self._bits))
            if op.kind == "set" and left_set & bit:
                doubled.append(op)
            elif op.kind == "set" and not touched & bit:
                opens[bit] = op
            touched |= bit
            left_set = left_set | bit if op.kind == "set" else left_set & ~bit
        effect = recording.cache[Flags] = _Effect(opens, sum(opens), ~touched, left_set, doubled)
        return effect

    def _report_double(self, spec: CoreSpec, op: Op) -> None:
        def describe() -> Finding:
            assert op.signal
            problem = f"{op.signal.name} is set twice with no wait between; it is one bit, so the chip can lose a set"
            others = [other for other in self.setters(spec.kind, op.signal) if other.site != op.site]
            return Finding(
                "flag", problem, (op.location(spec.name, note="sets it again"), *_sets(spec.name, others)), "warning"
            )

        self._tally.add(("set twice", op.signal, op.site), describe)

    def check_exit(self, machine: Machine) -> None:
        """A flag that is still set would let the next kernel's first wait through too early."""
        for core, signal, count, setter in _left_set(machine):
            problem = f"{signal.name} is left set at exit: {count} of its sets on {core} met no wait"
            locations = _sets(setter.name, self.setters(setter.kind, signal))
            finding = Finding("flag", problem, locations)
            self._tally.add(("left set", setter.kind, signal), partial(replace, finding))
        self._check_unit_flags(machine)

    def _check_unit_flags(self, machine: Machine) -> None:
        rule = "The chip keeps that flag for each 512 bytes of L0C, so fixpipes must drain all that an mmad hands over"
        for name, op in machine.forced:
            problem = f"the chip hangs here, since the unit flag is ready for only a part of this tile. {rule}"
            finding = Finding("rule", problem, (op.location(name),), "warning")
            self._tally.add(("unit flag", op.site), partial(replace, finding))
        for name, core in machine.cores.items():
            for signal, whole in core.signals.unit_flags.left_set():
                problem = f"{signal.name} is left set at exit, which stops the next kernel's mmad. {rule}"
                locations = _sets(name, self.setters(core.spec.kind, signal))
                finding = Finding("flag" if whole else "rule", problem, locations, "error" if whole else "warning")
                self._tally.add(("left set", signal), partial(replace, finding))


def _family(signal: Signal) -> Signal | str:
    """Any hand-over by one pipe can be the one that a wait for the unit flag needs."""
    return signal.setter if signal.units else signal


def _sets(core: str, ops: list[Op]) -> tuple[Location, ...]:
    return tuple(op.location(core, note="sets it") for op in ops[:_SETTERS_SHOWN])


def _left_set(machine: Machine) -> Iterator[tuple[str, Signal, int, CoreSpec]]:
    """The core on which a signal is left, how many times, and a core that set it."""
    for core in machine.cores.values():
        for signal, timestamps in core.signals.items():
            if (extra := len(timestamps) - signal.initial) > 0:
                setter = core.signals.last_senders.get(signal, core.spec)
                yield core.spec.name, signal, extra, setter
    for (_, signal), waiting in machine.exchange.unmatched.items():
        for name, sends in waiting.items():
            yield name, signal, len(sends), machine.cores[name].spec
