"""A core's mutexes. A lock waits for the previous unlock in program order, whichever pipe gets there first."""

from collections import deque
from collections.abc import Callable, Sequence

from npusim.engine.exchange import Timestamps
from npusim.errors import KernelFault, fault
from npusim.program.ops import Op
from npusim.program.signals import Signal


class Mutex(deque[int]):
    """Stands in for the queue of timestamps of its unlocks, and passes each one on to the queue of the next lock."""

    def __init__(self, signals: Timestamps, wake: Callable[[str], None]) -> None:
        self._signals, self._wake = signals, wake
        self.open: Op | None = None  # the lock that has been issued without its unlock
        self.holder = ""  # the pipe of the latest lock that could pass
        self._released: int | None = 0  # when it became free, or None while it is held
        self._waiting: deque[Signal] = deque()

    def request(self, lock: Signal) -> None:
        if self._released is None:
            self._waiting.append(lock)
        else:
            self._grant(lock, self._released)

    def append(self, tick: int) -> None:
        if self._waiting:
            self._grant(self._waiting.popleft(), tick)
            self._wake(self.holder)
        else:
            self._released = tick

    def _grant(self, lock: Signal, tick: int) -> None:
        """Two pairs in a row on one pipe do not order that pipe's work."""
        self._signals[lock].append(0 if lock.waiter == self.holder else tick)
        self.holder, self._released = lock.waiter, None


class Mutexes(dict[int, Mutex]):
    def __init__(self, signals: Timestamps, wake: Callable[[str], None]) -> None:
        self._signals, self._wake = signals, wake

    def __missing__(self, number: int) -> Mutex:
        self[number] = Mutex(self._signals, self._wake)
        return self[number]

    def issue(self, ops: Sequence[tuple[Op, Signal]]) -> None:
        """Takes locks and unlocks in program order, before any pipe gets them."""
        signals = self._signals
        for op, signal in ops:
            mutex = self[signal.mutex]
            if op.kind == "wait":
                if mutex.open:
                    raise self._fault(f"{signal.name} is locked twice with no unlock between", op, mutex.open)
                mutex.open = op
                mutex.request(signal)
            elif not mutex.open:
                raise self._fault(f"{signal.name} is unlocked on {op.pipe}, but it is not locked", op)
            elif mutex.open.pipe != op.pipe:
                problem = f"{signal.name} is locked on {mutex.open.pipe} and unlocked on {op.pipe}"
                raise self._fault(f"{problem}; a pair names one pipe", op, mutex.open)
            else:
                mutex.open, signals[signal] = None, mutex

    def require_unlocked(self) -> None:
        for number, mutex in self.items():
            if mutex.open:
                raise self._fault(f"mutex {number} is still locked at exit, which stops the next kernel", mutex.open)

    def _fault(self, problem: str, *ops: Op) -> KernelFault:
        notes = {"wait": "locks it", "set": "unlocks it"}
        return fault("flag", problem, *(op.location(self._signals.core.name, note=notes[op.kind]) for op in ops))
