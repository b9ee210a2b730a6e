"""Times a vector function on the 950's out-of-order vector unit. docs/vector-functions.md states the rules.

The loops are unrolled, and the operations are placed in one pass, in program order. Registers are renamed, so only
true dependences count. Times are whole cycles.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from math import gcd
from typing import NamedTuple

from npusim.isa.functions.function import Function, Loop, Statement, VectorRegister, unrolled
from npusim.isa.functions.operations import PREDICATE
from npusim.isa.tile import ceil_div
from npusim.targets.ascend_950.chip import VectorUnit
from npusim.targets.ascend_950.limits import check_limits

_PORTS = (1, 0)  # in the order in which they are tried
_PORT_0_ONLY = ("pack", "interleave", "reduce_max", "reduce_sum")
_UNITS = dict.fromkeys(("exp", "div", "ln", "exp_sub"), "exp") | {"mul_add": "mul", "count": "pattern"}
_UB_ACCESSES = 2  # per cycle; only one of them can be a store
_BANK_GROUPS = 8
_TO_START = {"compute": 4, "load": 2, "store": 2}  # cycles from dispatch
_LOAD_FORWARDING, _LEAST_FORWARDING, _RELEASE_CYCLES = 6, 2, 4


class Timing(NamedTuple):
    cycles: int
    bounds: dict[str, float]  # the cycles that each resource needs by itself, without the start and the drain


class _Cost(NamedTuple):
    kind: str
    latency: int
    interval: int  # of arithmetic: the time for which it blocks its unit. Of an access: its turns at UB
    unit: str
    ports: tuple[int, ...]


@dataclass(slots=True)
class _Value:
    """What one operation has written to one register."""

    cost: _Cost
    takes_register: bool
    users: int = 1  # its producer and its readers, while they have not been placed
    start: int = 0
    last_use: int = 0
    earliest: int = 0  # its start if there were no limit but the dependences


class _Operation(NamedTuple):
    cost: _Cost | None  # None: the entry into a loop
    sources: list[_Value]
    results: list[_Value]


@lru_cache(maxsize=1024)
def schedule(function: Function, unit: VectorUnit) -> Timing:
    check_limits(function)
    scheduler = _Scheduler(unit)
    for operation in _renamed(function, unit):
        scheduler.place(operation)
    return Timing(scheduler.end + unit.start_cycles + unit.drain_cycles, dict(scheduler.bounds))


def _cost(statement: Statement, unit: VectorUnit) -> _Cost:
    kind, cost_class = statement.operation.kind, statement.operation.cost_class
    cost, shared = getattr(unit.costs, cost_class), _UNITS.get(cost_class, cost_class)
    interval = cost.interval_cycles * (2 if shared == "exp" and statement.dtype == "fp16" else 1)
    if statement.access and len(statement.access.shape) > 1:  # blocks of one bank group take turns
        groups = _BANK_GROUPS // gcd(statement.access.block_stride, _BANK_GROUPS)
        interval = max(interval, ceil_div(statement.access.shape[0], groups))
    return _Cost(kind, cost.latency_cycles, interval, shared, (0,) if cost_class in _PORT_0_ONLY else _PORTS)


def _renamed(function: Function, unit: VectorUnit) -> list[_Operation]:
    operations, values = [], dict[VectorRegister, _Value]()
    known: dict[int, tuple[_Cost, list[VectorRegister]]] = {}
    for item, _ in unrolled(function.body):
        if isinstance(item, Loop):
            operations.append(_Operation(None, [], []))
            continue
        if id(item) not in known:
            known[id(item)] = _cost(item, unit), item.reads
            if item.name.endswith("unaligned"):  # one more access opens or closes the stream
                operations.append(_Operation(known[id(item)][0], [], []))
        cost, reads = known[id(item)]
        sources = [values[register] for register in reads]
        for source in sources:
            source.users += 1
        results = [_Value(cost, register.dtype != PREDICATE) for register in item.results]
        values.update(zip(item.results, results, strict=True))
        operations.append(_Operation(cost, sources, results))
    return operations


def _forwarding(producer: _Cost, consumer: _Cost) -> int:
    """The least time between the starts of two operations, if the second needs the result of the first."""
    if producer.kind == "load":
        return _LOAD_FORWARDING
    if consumer.kind == "store":
        return producer.latency - 2
    if "exp" in (producer.unit, consumer.unit) or producer.ports is not _PORTS:
        return producer.latency - 3
    return max(_LEAST_FORWARDING, producer.latency - 4)


class _Scheduler:
    def __init__(self, unit: VectorUnit) -> None:
        self.unit = unit
        self.clock = self.dispatched = self.end = 0  # `dispatched` counts the operations of this cycle
        self.live = 0
        self.releases: list[int] = []  # a heap: when registers that have no reader left become free
        self.waiting: list[int] = []  # a heap: the starts of dispatched arithmetic and stores
        self.accesses, self.stores = Counter[int](), set[int]()  # by cycle
        self.accesses_end = self.accesses_allowed = 0
        self.starts, self.results_due = (set[int](), set[int]()), (set[int](), set[int]())  # by port
        self.blocked: dict[tuple[int, str], set[int]] = defaultdict(set)  # by port and unit
        self.bounds: dict[str, float] = defaultdict(float)

    def place(self, operation: _Operation) -> None:
        cost, sources, results = operation
        if cost is None:
            self.clock += self.unit.loop_entry_cycles + (self.dispatched == self.unit.dispatch_width)
            self.dispatched = 0
            self.bounds["dispatch"] += self.unit.loop_entry_cycles
            return
        self.dispatch(cost, results)
        if cost.kind == "barrier":
            self.accesses_allowed = self.accesses_end + cost.latency
            return
        ready, earliest = self.clock + _TO_START[cost.kind], 0
        for source in sources:
            delay = _forwarding(source.cost, cost)
            ready, earliest = max(ready, source.start + delay), max(earliest, source.earliest + delay)
        start = self.arithmetic(cost, ready) if cost.kind == "compute" else self.access(cost, ready)
        self.end = max(self.end, start + cost.latency)
        self.bounds["dependences"] = max(self.bounds["dependences"], earliest + cost.latency)
        if cost.kind != "load":
            heappush(self.waiting, start)
        for result in results:
            result.start, result.earliest = start, earliest
        for value in (*sources, *results):
            value.users, value.last_use = value.users - 1, max(value.last_use, start)
            if value.takes_register and not value.users:
                heappush(self.releases, value.last_use + _RELEASE_CYCLES)

    def dispatch(self, cost: _Cost, results: list[_Value]) -> None:
        """Operations are dispatched in order, so one that finds no register or no room in the queue holds all."""
        unit, clock = self.unit, self.clock + (self.dispatched == self.unit.dispatch_width)
        self.live += sum(result.takes_register for result in results)
        while self.live > unit.physical_registers and self.releases:
            clock, self.live = max(clock, heappop(self.releases)), self.live - 1
        if cost.kind != "load" and len(self.waiting) >= unit.queue_depth:
            clock = max(clock, heappop(self.waiting))
        self.clock, self.dispatched = clock, 1 if clock > self.clock else self.dispatched + 1
        self.bounds["dispatch"] += 1 / unit.dispatch_width

    def access(self, cost: _Cost, ready: int) -> int:
        start, is_store = max(ready, self.accesses_allowed), cost.kind == "store"
        cycle = start
        for turn in range(cost.interval):
            while self.accesses[cycle] >= _UB_ACCESSES or (is_store and cycle in self.stores):
                cycle += 1
            start = start if turn else cycle
            self.accesses[cycle] += 1
            if is_store:
                self.stores.add(cycle)
        self.accesses_end = max(self.accesses_end, start + cost.latency)
        self.bounds["ub_accesses"] += cost.interval / _UB_ACCESSES
        self.bounds["stores"] += cost.interval * is_store
        return start

    def arithmetic(self, cost: _Cost, ready: int) -> int:
        """The first cycle in which a port starts nothing else, has the unit free, and will have no other result due."""
        ports = [(self.starts[port], self.results_due[port], self.blocked[port, cost.unit]) for port in cost.ports]
        self.bounds["arithmetic"] += 1 / len(_PORTS)
        if cost.unit == "exp" or cost.ports is not _PORTS:
            self.bounds["exp_unit" if cost.unit == "exp" else "port_0"] += cost.interval / len(ports)
        start = ready
        while True:
            for starts, due, blocked in ports:
                free = start not in starts and start + cost.latency not in due
                if free and blocked.isdisjoint(cycles := range(start, start + cost.interval)):
                    starts.add(start)
                    due.add(start + cost.latency)
                    blocked.update(cycles)
                    return start
            start += 1
