"""What ops wait for: flags and other signals within a chip, and signal words between chips."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

SCALAR = "S"  # the pipe that issues to all the others
PAIR_MODE = 4  # the cross-core mode that joins a core with one of its partners


@dataclass(frozen=True, eq=False)
class Signal:
    """Names a queue of timestamps that each core has. A set appends one, and a wait takes the oldest."""

    name: str
    kind: Literal["flag", "cross", "unit", "drain", "look_ahead", "mbarrier", "lock", "unlock"]
    setter: str  # the pipe that sets it; "" if another core does; "mutex" for a lock
    waiter: str
    initial: int = 0
    limit: int = 0  # how many sets can be pending; 0: no limit
    mutex: int = 0  # the id, of a lock or an unlock
    units: int = 0  # of a unit flag: the part of L0C that it covers, as in unit_flags.py


@cache
def flag(source: str, destination: str, flag_id: int) -> Signal:
    return Signal(f"{source}_{destination} {flag_id}", "flag", source, destination)


@cache
def cross_flag(flag_id: int, limit: int) -> Signal:
    return Signal(f"cross-core flag {flag_id}", "cross", "", SCALAR, limit=limit)


@cache
def pair_flag(flag_id: int, limit: int) -> Signal:
    """A cross-core flag of `PAIR_MODE`. Its counters are apart from those of the other modes."""
    return Signal(f"mode-{PAIR_MODE} flag {flag_id}", "cross", "", SCALAR, limit=limit)


@cache
def lock(mutex: int, pipe: str) -> Signal:
    return Signal(f"mutex {mutex}", "lock", "mutex", pipe, mutex=mutex)


@cache
def unlock(mutex: int, pipe: str) -> Signal:
    """The engine passes its timestamp on to the next lock in program order."""
    return Signal(f"mutex {mutex}", "unlock", pipe, pipe, mutex=mutex)


@cache
def drained(pipe: str) -> Signal:
    return Signal(f"the end of {pipe}'s work", "drain", pipe, SCALAR)


@cache
def caught_up(pipe: str) -> Signal:
    """It starts set, so the scalar unit waits for the previous look-ahead mark, and not for the newest."""
    return Signal(f"look-ahead of {pipe}", "look_ahead", pipe, SCALAR, initial=1)


class Word(NamedTuple):
    """An integer in a rank's memory. Any core can overwrite it, and a wait only reads it."""

    name: str
    slot: int
    rank: int

    def __str__(self) -> str:
        return f"signal {self.name}[{self.slot}] of rank {self.rank}"


@dataclass(eq=False)
class WordWrite:
    value: int
    latency_ticks: int
    arrival: int = 0  # the engine sets it


@dataclass(eq=False)
class WordWait:
    """A wait for a word to hold `value`. Afterwards, `seen` is the write that ended the wait, if it needed one."""

    value: int
    at_least: bool
    seen: WordWrite | None = None

    def accepts(self, value: int) -> bool:
        return value >= self.value if self.at_least else value == self.value
