"""Finds stages whose replays are stale, because they depend on something besides their arguments.

A stage is recorded again when a variable that it can reach has changed. Not every change can be seen, so it is also
recorded again at its second call, and then at growing intervals. The new ops are only compared: the first
recording is always the one that runs, so the check cannot change a time.
"""

import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from types import CodeType
from typing import Any, NoReturn

from npusim.errors import Finding, KernelFault, Location
from npusim.isa.register import Slot, value_of
from npusim.isa.tile import Tile
from npusim.isa.views import Picked
from npusim.lang.core import Core
from npusim.lang.driver import kernel_code
from npusim.lang.python_state import PythonState
from npusim.lang.scalar import Scalar
from npusim.program.ops import Op
from npusim.program.recorder import Draft, Memo

# Takes a key that the repeats of a finding share, and a function that makes the finding.
Report = Callable[[Hashable, Callable[[], Finding]], None]
# Runs a stage on a core, with its arguments up to the first Index.
MakeDraft = Callable[[Core, tuple[Any, ...]], Draft]

_MAX_CHANGES = 2000  # per stage; after that many harmless changes of its variables, only the intervals are left
_ADVICE = "Pass everything that varies as an argument"


@dataclass(slots=True)
class _Reach:
    """The variables of a stage and of the objects among its arguments. Its recordings share this."""

    roots: tuple[Any, ...]
    state: PythonState
    changes: int = 0

    def refresh(self) -> None:
        if self.state.changed():
            self.state, self.changes = PythonState(self.roots), self.changes + 1


class _IteratorUsed(BaseException):
    pass


class _IteratorStandIn:
    """Takes an iterator's place while a stage is recorded again, since an iterator cannot be moved back."""

    def _stop(self, *arguments: Any) -> NoReturn:
        raise _IteratorUsed

    __iter__ = __next__ = __getattr__ = _stop


class StaleStages:
    """The check of one launch."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.reported: set[CodeType] = set()  # a stage is reported once, and then not checked again
        self._reaches = Memo(2048)

    def reach(self, function: Any, fixed: Sequence[Any]) -> _Reach:
        roots = (function, *_objects(fixed))
        key = tuple(map(id, roots))
        return self._reaches.get(key) or self._reaches.keep(key, _Reach(roots, PythonState(roots)))


class Watch:
    """The check of one recording."""

    def __init__(self, check: StaleStages, function: Any, draft: Draft, record: MakeDraft) -> None:
        self._check, self._function, self._record = check, function, record
        self._ops, self._registers = draft.ops, draft.registers
        self._code: CodeType = inspect.unwrap(function).__code__
        self._calls, self._next_call, self._changes = 1, 2, 0
        self._reach: _Reach | None = None

    def replayed(self, core: Core, fixed: tuple[Any, ...]) -> None:
        self._calls += 1
        reach = self._reach = self._reach or self._check.reach(self._function, fixed)
        if due := self._calls == self._next_call:
            self._next_call = 3 * self._calls + 1  # 2, 7, 22, 67, ...: powers of 2 would keep in step with buffers
        if self._code in self._check.reported or not (due or reach.changes < _MAX_CHANGES):
            return
        reach.refresh()
        if due or reach.changes != self._changes:
            self._changes = reach.changes
            if finding := self._compare(core, fixed, reach.state):
                self._check.reported.add(self._code)
                self._check.report(self._code, lambda: finding)

    def _compare(self, core: Core, fixed: tuple[Any, ...], state: PythonState) -> Finding | None:
        name, code = self._function.__name__, self._code
        stage = Location(file=code.co_filename, line=code.co_firstlineno, core=core._spec.name)
        restore, builder = state.saved(), core._builder
        outside = builder.draft, builder.in_stage, builder.number_slot, builder.label
        try:
            for variable in state.iterators:
                variable.write(_IteratorStandIn())
            with kernel_code():
                draft = self._record(core, fixed)
        except _IteratorUsed:
            problem = f"stage {name} takes items from an iterator, which its replays do not do. {_ADVICE}"
            return Finding("stale", problem, (stage,), "warning")
        except KernelFault as error:
            [first, *_] = error.findings
            problem = f"stage {name} is replayed as first recorded, but at call {self._calls} it would fail"
            return Finding("stale", f"{problem}: {first.message}. {_ADVICE}", first.locations)
        finally:
            restore()
            builder.draft, builder.in_stage, builder.number_slot, builder.label = outside  # the stage may have failed
        for old, new in zip_longest(self._ops, draft.ops):
            if old is not new and not (old and new and _identity(old) == _identity(new)):
                problem = (
                    f"stage {name} is replayed as first recorded, but at call {self._calls} with the same arguments "
                    f"it would issue other ops ({len(draft.ops)} for {len(self._ops)}). {_ADVICE}"
                )
                sides = (old, "is replayed"), (new, "would be issued now")
                lines = [op.location(core._spec.name, note=f"{_text(op)} {verb}") for op, verb in sides if op]
                return Finding("stale", problem, tuple(lines))
        if not all(map(_same_register, self._registers, draft.registers)):
            problem = (
                f"stage {name} is replayed with the Scalar that it first used, but at call {self._calls} it has another"
            )
            return Finding("stale", f"{problem}. {_ADVICE}", (stage,))
        return None


def _same_register(old: Any, new: Any) -> bool:
    """Scalars among a stage's arguments are equal by their values."""
    return old is new or (value_of(old) is not None and value_of(old) == value_of(new))


def _objects(arguments: Sequence[Any]) -> Iterator[Any]:
    """The arguments that can change while they stay equal."""
    for each in arguments:
        if isinstance(each, tuple):
            yield from _objects(each)
        elif not isinstance(each, int | float | str | range | Tile | Core | Scalar):
            yield each


def _operands(op: Op) -> list[Any]:
    return [*op.instruction.destinations, *op.instruction.sources] if op.instruction else []


def _identity(op: Op) -> tuple[Any, ...]:
    """All that decides an op's time and effect."""

    def of_operand(each: Any) -> Any:
        if isinstance(each, Tile):
            places = each.places.tobytes() if isinstance(each, Picked) else None
            return each.region.name, each.region.partner, repr(each), each.strides, each.offset, each.terms, places
        return repr(float(each)) if isinstance(each, int) and abs(each) < 2**53 else repr(each)

    timing = op.kind, op.pipe, op.issue_ticks, op.cost.busy_ticks, op.signal, op.route, op.follows, op.leads
    if not op.instruction:
        return timing
    return *timing, op.instruction.definition.effect, [*map(of_operand, op.instruction.operands)]


def _text(op: Op) -> str:
    def of_operand(each: Any) -> str:
        if isinstance(each, Tile):
            return f"{each} at byte {each.offset}"
        return "a Scalar" if isinstance(each, Slot) else f"{each:g}"

    if op.instruction:
        return f"{op.instruction.name}({', '.join(map(of_operand, _operands(op)))})"
    return f"{op.kind} {op.signal.name}" if op.signal else op.kind
