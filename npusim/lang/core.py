"""What every core can do: flags, barriers and scalar work."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from npusim.engine.ops import SCALAR, Op, Signal
from npusim.errors import fault
from npusim.hardware import Chip
from npusim.isa.instruction import Instruction, ticks
from npusim.isa.register import Scalar
from npusim.lang import signals
from npusim.lang.flags import Flag
from npusim.lang.recorder import HELPER_FILES, Memos, Recorder, caller

Program = Generator[Any, Any, None]


def _no_id() -> NoReturn:
    raise fault("flag", "a flag needs an id, as in set_flag('MTE2_V', 0)")


class Core:
    """Calls on a core issue ops in program order. Each pipe then runs its own in that order."""

    _kind = "control"
    _cross_modes: tuple[int, ...] = ()
    _rank = 0

    def __init__(self, chip: Chip, group: int, memos: Memos) -> None:
        self._chip = chip
        self._group = group
        self._pipes = signals.PIPES[self._kind]
        self._recorder = Recorder(self._pipes, memos)
        self._issue_ticks = ticks(chip.issue_cycles)
        self._flag_ticks = ticks(chip.flag_issue_cycles)

    @property
    def index(self) -> int:
        """The number of the core group: a cube core and its two vector cores share it."""
        self._outside_stages("core.index")
        return self._group

    @property
    def rank(self) -> int:
        """The number of the core's chip, in a launch with a `SymmetricHeap`."""
        self._outside_stages("core.rank")
        return self._rank

    def set_flag(self, pair: str, *ids: int) -> None:
        """Sets each flag, such as ("MTE2_MTE1", 0), once the first pipe's earlier work is done."""
        for flag_id in ids or _no_id():
            self._issue(Core._flag, "set", pair, flag_id)

    def wait_flag(self, pair: str, *ids: int) -> None:
        """Holds the second pipe until each flag is set, and clears it."""
        for flag_id in ids or _no_id():
            self._issue(Core._flag, "wait", pair, flag_id)

    def set(self, *flags: Flag) -> None:
        """`set_flag` for each named flag."""
        for flag in flags:
            self.set_flag(flag.pair, *flag.ids)

    def wait(self, *flags: Flag) -> None:
        """`wait_flag` for each named flag."""
        for flag in flags:
            self.wait_flag(flag.pair, *flag.ids)

    def sync(self, pair: str | Flag, flag_id: int | None = None) -> None:
        """A set followed at once by its wait. It takes a named flag, or a pair and an id."""
        pair, ids = (pair.pair, pair.ids) if isinstance(pair, Flag) else (pair, () if flag_id is None else (flag_id,))
        self.set_flag(pair, *ids)
        self.wait_flag(pair, *ids)

    @contextmanager
    def flags_free(self, *flags: Flag, **ids_by_pair: Iterable[int]) -> Iterator[None]:
        """Sets flags on entry and waits for them on exit. Flags that mean "this buffer is free" need both."""
        flags += tuple(Flag(pair, *ids) for pair, ids in ids_by_pair.items())
        self.set(*flags)
        yield
        self.wait(*flags)

    def barrier(self, pipe: str) -> None:
        """Makes a pipe's later work wait until its earlier work is done. "ALL" holds up issue instead."""
        if pipe != "ALL":
            self._issue(Core._barrier, pipe)
            return
        for each in self._pipes:
            self._issue(Core._op, "set", each, 0, signals.drained(each))
        for each in self._pipes:
            self._issue(Core._op, "wait", SCALAR, 0, signals.drained(each))
        self._issue(Core._op, "delay", SCALAR, self._flag_ticks)

    def cross_set(self, flag_id: int, pipe: str, mode: int = 2) -> None:
        """Signals other cores once `pipe`'s earlier work is done.

        Mode 2 goes from a cube core to both its vector cores, or from both of them to it. Mode 1 joins the
        two vector cores of a group. Mode 0 joins all cores of this kind.
        """
        self._issue(Core._send, flag_id, pipe, mode)

    def cross_wait(self, flag_id: int) -> None:
        """Stops issue until the flag's counter is above 0, and takes 1 from it. Queued work goes on."""
        self._issue(Core._op, "wait", SCALAR, self._flag_ticks, signals.cross_flag(flag_id))

    def scalar_work(self, *, accesses: int = 0, cycles: float = 0) -> None:
        """Charges the scalar unit for loads and stores, such as reads of a table, and for other work."""
        if accesses < 0 or cycles < 0:
            raise fault("illegal", f"scalar_work takes 0 or more; got {accesses} accesses and {cycles} cycles")
        self._issue(Core._op, "delay", SCALAR, ticks(accesses * self._chip.scalar_access_cycles + cycles))

    @contextmanager
    def labelled(self, label: str) -> Iterator[None]:
        """Names what is issued inside, for the timeline and for findings, as a stage does."""
        outer, self._recorder.label = self._recorder.label, str(label)
        yield
        self._recorder.label = outer

    def _issue(self, build: Callable[..., Op], *arguments: Any) -> None:
        """Issues the op that `build(self, *arguments)` makes. Call it straight from a public method."""
        recorder, frame = self._recorder, sys._getframe(2)
        while frame.f_code.co_filename in HELPER_FILES and frame.f_back:
            frame = frame.f_back
        code = frame.f_code
        key = (
            code.co_filename,
            code.co_firstlineno,
            frame.f_lasti,
            recorder.label,
            recorder.number_slot,
            build,
            arguments,
        )
        op = recorder.memos.ops.get(key)
        if op is None:
            op = build(self, *arguments)
            if not any(isinstance(argument, Scalar) for argument in arguments):
                recorder.memos.ops.keep(key, op)
        draft = recorder.draft
        draft.ops.append(op)
        if draft.chained and op.pipe == "V" and op.instruction:
            barrier = recorder.memos.ops.get(op) or recorder.memos.ops.keep(op, self._barrier("V"))
            draft.ops.append(barrier)

    def _op(self, kind: Any, pipe: str, issue_ticks: int, signal: Signal | None = None) -> Op:
        recorder = self._recorder
        return Op(kind, pipe, issue_ticks, caller(), recorder.label, signal, number_slot=recorder.number_slot)

    def _flag(self, kind: str, pair: str, flag_id: int) -> Op:
        signal = signals.flag(self._kind, pair, flag_id)
        return self._op(kind, signal.setter if kind == "set" else signal.waiter, self._flag_ticks, signal)

    def _barrier(self, pipe: str) -> Op:
        return self._op("barrier", self._own_pipe(pipe, "barrier"), self._flag_ticks)

    def _send(self, flag_id: int, pipe: str, mode: int) -> Op:
        if mode not in self._cross_modes:
            raise fault("flag", f"a {self._kind} core has cross-core modes {self._cross_modes}, not {mode!r}")
        op = self._op("send", self._own_pipe(pipe, "cross_set"), self._flag_ticks, signals.cross_flag(flag_id))
        op.route = mode
        return op

    def _instruction(self, define: Callable[..., Instruction], *operands: Any) -> Op:
        """The op for one of isa's instructions, each of which is a function of the chip and its operands."""
        instruction = define(self._chip, *operands)
        if any(isinstance(each, Scalar) and each.owner is not self._recorder.draft for each in operands):
            raise fault("illegal", "a Scalar lasts only until the end of its stage, or the next stage or yield")
        if instruction.gm and instruction.gm.write and instruction.gm.tile.region.read_only:
            problem = f"{instruction.gm.tile} is an input; to update it in place, make it an output of the same name"
            raise fault("out_of_bounds", problem)
        issued = 0 if instruction.pipe == SCALAR else instruction.hardware_instructions
        op = self._op("run", instruction.pipe, issued * self._issue_ticks)
        op.instruction = instruction
        return op

    def _own_pipe(self, pipe: str, user: str) -> str:
        if pipe not in self._pipes:
            raise fault("flag", f"{user} on pipe {pipe!r}: a {self._kind} core has {', '.join(self._pipes)}")
        return pipe

    def _outside_stages(self, what: str) -> None:
        if self._recorder.in_stage:
            raise fault("illegal", f"{what} is used in a stage, which other cores replay; pass it as an argument")
