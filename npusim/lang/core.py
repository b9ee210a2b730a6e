"""What every core can do: flags, barriers, and the work of its scalar unit."""

import reprlib
import sys
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import copysign
from typing import Any, NoReturn

import numpy as np

from npusim.errors import fault
from npusim.isa.dtypes import Array, numpy_dtype
from npusim.isa.tile import Tile
from npusim.lang.flags import Flag
from npusim.lang.scalar import Scalar
from npusim.lang.sources import SKIPPED_FILES
from npusim.program import signals
from npusim.program.builder import Builder
from npusim.program.cores import CoreSpec
from npusim.program.cost import ticks
from npusim.program.ops import Op, Site
from npusim.program.recorder import Memos
from npusim.program.signals import SCALAR

Program = Generator[Any, Any, None]
_FLOATS = float, np.floating


def _refuse_without_ids(pair: object) -> NoReturn:
    if isinstance(pair, Flag):
        raise fault("flag", f"set_flag and wait_flag take a pair and ids; give {pair} to set or wait")
    raise fault("flag", "a flag needs an id, as in set_flag('MTE2_V', 0)")


def _require_named(flag: object) -> Flag:
    if not isinstance(flag, Flag):
        problem = f"set, wait and flags_free take a Flag; got {flag!r}. For a pair and an id, use set_flag or wait_flag"
        raise fault("flag", problem)
    return flag


def _scalar_key(call: str, element: Tile, bypass_cache: bool) -> str:
    return f"{call} uncached" if bypass_cache else f"{call} GM" if element.region.space == "GM" else call


def atomic_key(key: str, atomic: str | None) -> str:
    """The table's key of a move that combines with what GM holds."""
    if atomic and (atomic not in ("add", "max", "min") or ">GM" not in key):
        raise fault(
            "illegal", f"only a move to GM can be atomic, as add, max or min; got {atomic!r} for {key.split()[0]}"
        )
    return f"{key} {atomic}" if atomic else key


def negative_zeros(values: Iterable[Any]) -> tuple[Any, ...]:
    """Where these values hold -0.0. It equals 0.0, so a cache needs this beside them to tell the two apart."""
    found = [
        (place, negative_zeros(each)) if isinstance(each, tuple) else place
        for place, each in enumerate(values)
        if isinstance(each, tuple) or (isinstance(each, _FLOATS) and each == 0 and copysign(1, each) < 0)
    ]
    return tuple(found)


def _plain(arguments: Sequence[Any]) -> list[Any]:
    """With Python's integers for numpy's. Waiting for a Scalar here would end the call that has the other operands."""
    if {Scalar, Tile} <= {*map(type, arguments)}:
        problem = "a Scalar can only be a call's value, as in adds. For a mask, a shift or a mode, pass int(scalar)"
        raise fault("illegal", problem)
    return [int(each) if isinstance(each, np.integer) else each for each in arguments]


def uses_zero(ops: Sequence[Op]) -> bool:
    sources = (each for op in ops if op.instruction for each in op.instruction.sources)
    return any(isinstance(each, int | float) and each == 0 for each in sources)


class Core:
    """Calls on a core issue ops in program order. Each pipe then runs its own ops in that order."""

    def __init__(self, spec: CoreSpec, memos: Memos) -> None:
        self._spec = spec
        self._builder = Builder(spec.kind, memos)
        self._generators: list[Any] = []  # called with this core, and not started yet: see generators.py
        self._tables: Mapping[str, Array] = {}  # the values of the launch's Tables, as they lie in GM
        self._stale_stages: Any = None  # the launch's StaleStages, if that check is on

    @property
    def index(self) -> int:
        """The number of the core group: a cube core and its two vector cores share it."""
        self._outside_stages("core.index")
        return self._spec.index

    @property
    def rank(self) -> int:
        """The number of the core's chip, in a launch with a `SymmetricHeap`."""
        self._outside_stages("core.rank")
        return self._spec.rank

    def set_flag(self, pair: str, *ids: int) -> None:
        """Sets each flag, such as ("MTE2_MTE1", 0), once the first pipe's earlier work is done."""
        for flag_id in ids or _refuse_without_ids(pair):
            self._issue(Builder.flag, "set", pair, flag_id)

    def wait_flag(self, pair: str, *ids: int) -> None:
        """Holds the second pipe until each flag is set, and clears it."""
        for flag_id in ids or _refuse_without_ids(pair):
            self._issue(Builder.flag, "wait", pair, flag_id)

    def set(self, *flags: Flag) -> None:
        """`set_flag` for each named flag."""
        for flag in map(_require_named, flags):
            self.set_flag(flag.pair, *flag.ids)

    def wait(self, *flags: Flag) -> None:
        """`wait_flag` for each named flag."""
        for flag in map(_require_named, flags):
            self.wait_flag(flag.pair, *flag.ids)

    def sync(self, pair: str | Flag, flag_id: int | None = None) -> None:
        """A set followed at once by its wait. It takes a named flag, or a pair and an id."""
        if isinstance(pair, Flag) and flag_id is not None:
            raise fault("flag", f"{pair} has its ids already; write sync(FLAG), or sync(FLAG[i]) for one of them")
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
        """Makes a pipe's later work wait until its earlier work is done. With "ALL", issue waits for every pipe."""
        if pipe != "ALL":
            self._issue(Builder.barrier, pipe)
            return
        self._drain(*self._spec.kind.pipes)
        self._issue(Builder.op, "delay", SCALAR, self._spec.kind.flag_issue_ticks)

    def cross_set(self, flag_id: int, pipe: str, mode: int = 2) -> None:
        """Signals other cores once `pipe`'s earlier work is done.

        Mode 2 goes from a cube core to both its vector cores, or from both of them to it. Mode 1 joins the
        two vector cores of a group. Mode 0 joins all cores of this kind. Mode 4, on a chip that has it, joins the
        cube core with one vector core: the cube core's ids i and 16 + i are id i of vector cores 0 and 1.
        """
        self._issue(Builder.cross_set, flag_id, pipe, mode)

    def cross_wait(self, flag_id: int, pipe: str = SCALAR, mode: int = 2) -> None:
        """Stops issue until the flag's counter is above 0, and takes 1 from it. Queued work goes on.

        On a chip that allows it, the wait holds only `pipe`. Modes 0 to 2 share their counters, and mode 4 has its own.
        """
        self._issue(Builder.cross_wait, flag_id, pipe, mode)

    def lock(self, pipe: str, *mutexes: int) -> None:
        """Holds `pipe` until each mutex's previous unlock in program order has taken effect. A first lock passes."""
        for mutex in mutexes:
            self._issue(Builder.mutex, "lock", pipe, mutex)

    def unlock(self, pipe: str, *mutexes: int) -> None:
        """Releases each mutex once `pipe`'s earlier work is done."""
        for mutex in mutexes:
            self._issue(Builder.mutex, "unlock", pipe, mutex)

    @contextmanager
    def locked(self, pipe: str, *mutexes: int) -> Iterator[None]:
        """Locks on entry and unlocks on exit: `pipe` uses the buffers that these mutexes guard."""
        self.lock(pipe, *mutexes)
        yield
        self.unlock(pipe, *mutexes)

    def sync_all(self, *, mixed: bool = False) -> None:
        """Stops issue until every vector core, or with `mixed` every core, has finished its work up to this call.

        All those cores must call it. It uses the cross-core flags 11 to 14.
        """
        is_vector = self._spec.kind.name == "vector"
        if not (mixed or is_vector):
            raise fault("flag", "only vector cores take part in sync_all; for both kinds, use sync_all(mixed=True)")
        self.barrier("ALL")
        if is_vector:
            self.cross_set(12 if mixed else 14, "MTE3", mode=2 if mixed else 0)
            self.cross_wait(13 if mixed else 14)
            return
        self.cross_wait(12)
        self.cross_set(11, "FIX", mode=0)
        self.cross_wait(11)
        self.cross_set(13, "MTE3" if "MTE3" in self._spec.kind.pipes else "FIX", mode=2)

    def read_scalar(self, element: Tile, *, bypass_cache: bool = False) -> Scalar:
        """The scalar unit reads one element of UB, or of GM through its data cache. Flags such as V_S order it."""
        builder, known = self._builder, None
        operand = builder.relocatable(element)
        if operand is not element and (table := self._tables.get(element.region.name)) is not None:
            known = np.ndarray((), numpy_dtype(element.dtype), table, element.offset).item()
        value = Scalar(builder, known)
        self._issue(Builder.run, _scalar_key("read_scalar", operand, bypass_cache), value._slot, operand)
        return value

    def write_scalar(self, element: Tile, value: Scalar | float, *, bypass_cache: bool = False) -> None:
        element = self._builder.relocatable(element)
        self._issue(Builder.run, _scalar_key("write_scalar", element, bypass_cache), element, self._number(value))

    def divide_scalar(self, dividend: Scalar | float, divisor: Scalar | float) -> Scalar:
        """In fp32, on the scalar unit. Unlike Python's `/`, it does not need the values yet."""
        operands = self._number(dividend), self._number(divisor)
        value = Scalar(self._builder)
        self._issue(Builder.run, "divide_scalar", value._slot, *operands)
        return value

    def data_cache_clean_and_invalid(self, element: Tile | None = None) -> None:
        """Writes back and drops the line of the scalar unit's cache that holds an element of GM, or all lines."""
        if element is None:
            self._issue(Builder.run, "clean cache")
        else:
            self._issue(Builder.run, "clean line", self._builder.relocatable(element))

    def scalar_work(self, *, accesses: int = 0, cycles: float = 0) -> None:
        """Charges the scalar unit for loads and stores, such as reads of a table, and for other work."""
        if accesses < 0 or cycles < 0:
            raise fault("illegal", f"scalar_work takes 0 or more; got {accesses} accesses and {cycles} cycles")
        self._issue(Builder.op, "delay", SCALAR, ticks(accesses * self._spec.kind.scalar_access_cycles + cycles))

    @contextmanager
    def labelled(self, label: str) -> Iterator[None]:
        """Names what is issued inside, for the timeline and for findings, as a stage does."""
        outer, self._builder.label = self._builder.label, str(label)
        yield
        self._builder.label = outer

    def _number(self, value: Scalar | float) -> Any:
        return value._operand(self._builder) if type(value) is Scalar else value

    def _drain(self, *pipes: str) -> None:
        """Stops issue until these pipes are done."""
        for each in pipes:
            self._issue(Builder.op, "set", each, 0, signals.drained(each))
        for each in pipes:
            self._issue(Builder.op, "wait", SCALAR, 0, signals.drained(each))

    def _issue(self, build: Callable[..., Op], *arguments: Any) -> None:
        """Issues the op that `build(builder, site, *arguments)` makes. A line that repeats itself reuses its op."""
        builder, frame = self._builder, sys._getframe(2)
        while frame.f_code.co_filename in SKIPPED_FILES and frame.f_back:
            frame = frame.f_back
        code, ops = frame.f_code, builder.memos.ops
        key = code.co_filename, code.co_firstlineno, frame.f_lasti, builder.label, builder.number_slot, build, arguments
        try:
            op = ops.get(key) or ops.get(signed_key := (key, negative_zeros(arguments)))
        except TypeError:
            wrong = next((each for each in arguments if not isinstance(each, Hashable)), arguments)
            raise fault("illegal", f"a call takes tiles, numbers and names; got {reprlib.repr(wrong)}") from None
        if op is None:
            op = build(builder, Site(code.co_filename, frame.f_lineno), *_plain(arguments))
            ops.keep(signed_key if uses_zero([op]) else key, op)
        draft = builder.draft
        draft.ops.append(op)
        if draft.chained and op.pipe == "V" and op.instruction:
            draft.ops.append(ops.get(op) or ops.keep(op, builder.barrier(op.site, "V")))

    def _outside_stages(self, what: str) -> None:
        if self._builder.in_stage:
            raise fault("illegal", f"{what} is used in a stage, which other cores replay; pass it as an argument")
