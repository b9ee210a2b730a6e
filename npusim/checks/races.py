"""Races: two accesses to one byte, at least one a write, that no flag orders."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from npusim.checks.barriers import Barriers, Stream, stream_of
from npusim.checks.data_cache import CACHE_USES, DataCaches, Use
from npusim.checks.exits import Exits
from npusim.checks.footprint import (
    CELL_BYTES,
    Access,
    Footprint,
    Footprints,
    Pattern,
    by_byte,
    byte_range,
    cell_masks,
    local_accesses,
)
from npusim.checks.order import Clock, Order
from npusim.checks.tally import Tally
from npusim.engine.events import Executed, Observer, PipeId, Send
from npusim.engine.steps import Step
from npusim.errors import Finding
from npusim.isa.dtypes import Array
from npusim.isa.tile import BLOCK_BYTES
from npusim.program.cores import CoreSpec
from npusim.program.ops import Request
from npusim.program.signals import SCALAR, Signal

Buffer = tuple[int | None, str]  # the partner core that has it, if not the issuing one, and its space
Remedy = Callable[[PipeId, PipeId], str]
_FLAG_BYTES = 64


class _Event(NamedTuple):
    """One execution of an access. Of two that race, the one that was issued first is reported as the first."""

    pipe: PipeId
    issue_tick: int
    access: Access
    stamp: Array | None = None  # of a write to GM that is small enough to be a flag: all that comes before it


@dataclass(slots=True)
class _Plan:
    """What a step touches."""

    local: list[tuple[Buffer, Footprint]]
    gm: tuple[Access, Pattern] | None
    cache_use: str  # how the scalar unit's data cache takes part: "", "through" or "clean"
    stream: Stream


@dataclass(slots=True)
class _Cell:
    """The accesses to a cell of GM that no later, ordered write has replaced.

    Each is [mask, pipe number, step, event, past]. A write's past is the (pipe number, step, is a write) of what it
    replaced. A read's is whether the bytes had been written, and whether it repeats a read of its pipe.
    """

    touched: int = 0
    writes: list[list[Any]] = field(default_factory=list)
    reads: dict[tuple[int, int], list[Any]] = field(default_factory=dict)
    atomics: dict[tuple[int, int, str], list[Any]] = field(default_factory=dict)  # like reads, none replaces another


class _Tensor(defaultdict[int, _Cell]):
    """Its cells. Their masks have a bit for each block, which is far quicker, until an access splits a block."""

    bit_bytes = BLOCK_BYTES

    def track_bytes(self) -> None:
        finer = cache(partial(by_byte, bit_bytes=self.bit_bytes))  # so that equal masks are still one object
        for cell in self.values():
            cell.touched = finer(cell.touched)
            for entry in (*cell.writes, *cell.reads.values(), *cell.atomics.values()):
                entry[0] = finer(entry[0])
            cell.reads = {(number, finer(mask)): entry for (number, mask), entry in cell.reads.items()}
            cell.atomics = {(number, finer(mask), how): entry for (number, mask, how), entry in cell.atomics.items()}
        self.bit_bytes = 1


@dataclass(slots=True, eq=False)
class _History:
    """One pipe's use of one buffer."""

    pipe: PipeId
    number: int  # the pipe's
    others: list["_History"]  # those of the buffer's other pipes
    last_step: int = 0
    uses: dict[Footprint, tuple[int, int]] = field(default_factory=dict)  # the latest step and issue, oldest first


class Races(Observer):
    """Its memory grows with the GM that can be written, and with the distinct tiles, but not with time."""

    def __init__(self, pipes: int, outputs: Collection[str], remedy: Remedy, tally: Tally) -> None:
        self._order, self._remedy = Order(pipes), remedy
        self.exits = Exits(self._order, outputs, tally)
        self._tally = tally
        self._footprints = Footprints()
        self._users: dict[tuple[str, str], dict[PipeId, _History]] = defaultdict(dict)  # by owner and space
        self._histories: list[dict[Buffer, _History]] = [{} for _ in range(pipes)]  # the same, by the pipe's number
        self._tensors: dict[str, _Tensor] = defaultdict(lambda: _Tensor(_Cell))
        self._barriers: dict[PipeId, Barriers] = {}
        self._caches = DataCaches(tally)
        self._modes: dict[tuple[CoreSpec, Signal], Send] = {}  # the latest send of each cross-core flag to each core

    def delivered(self, signal: Signal, sends: Sequence[Send], receivers: Sequence[CoreSpec]) -> None:
        self._order.delivered(signal, sends, receivers)
        for core in receivers:
            earlier, self._modes[core, signal] = self._modes.get((core, signal), sends[0]), sends[0]
            if earlier[1].route != sends[0][1].route and not self._order.follows_last_wait(core, signal):
                self._tally.add(("modes", signal), partial(_two_modes, signal, core, earlier, sends[0]))

    def requested(self, pipe: PipeId, request: Request, made: int, served: int) -> None:
        self._order.requested(pipe, request)
        if request.kind == "relaunch":
            self.exits.relaunch(pipe)

    def executed(self, event: Executed) -> None:
        pipe, step = event.pipe, event.step
        clock = self._order.advance(pipe, step)
        plan = step.cache.get(Races)
        if plan is None:
            plan = step.cache[Races] = self._plan(pipe, step)
        issue_tick = int(event.done) if pipe.name == SCALAR else event.issued  # an int keeps no Moment alive
        if plan.local:
            self._check_buffers(pipe, clock, issue_tick, plan.local)
        if plan.stream:
            (self._barriers.get(pipe) or self._barriers_of(pipe)).check(plan.stream, clock)
        if plan.cache_use or (plan.gm and self._caches.lines):
            self._check_caches(pipe, clock, issue_tick, plan, event.registers)
        if plan.gm and plan.cache_use != "clean":
            access, pattern = plan.gm
            self._check_gm(clock, _gm_event(pipe, issue_tick, access, pattern, clock), pattern, event.registers)
            if event.crossing and access.write:
                self.exits.remote_write(event, event.crossing.destination, clock)

    def _barriers_of(self, pipe: PipeId) -> Barriers:
        if pipe not in self._barriers:
            self._barriers[pipe] = Barriers(pipe.core.name, self._tally)
        return self._barriers[pipe]

    def _plan(self, pipe: PipeId, step: Step) -> _Plan:
        by_space = defaultdict(list)
        for access in (access for op in step.runs for access in local_accesses(op)):
            by_space[access.tile.region.partner, access.tile.space].append(access)
        gm, cache_use = None, ""
        if step.runs and (instruction := step.runs[0].instruction):
            if (tile := instruction.gm) and not tile.region.read_only:
                writes = instruction.writes_gm
                gm = Access(step.runs[0], tile, writes, not writes or instruction.reads_destinations), Pattern.of(tile)
            if gm or not instruction.operands:
                cache_use = CACHE_USES.get(instruction.name, "")
        local = [(space, self._footprints.of(accesses)) for space, accesses in by_space.items()]
        overlaps = pipe.name in pipe.core.kind.overlapping_pipes
        return _Plan(local, gm, cache_use, stream_of(step, self._footprints) if overlaps else [])

    def _check_caches(self, pipe: PipeId, clock: Clock, issue_tick: int, plan: _Plan, registers: Any) -> None:
        use = plan.gm and Use(pipe.core.name, plan.gm[0], registers)
        if plan.cache_use == "clean":
            for store in self._caches.clean(pipe.core.name, use, clock):  # a reader must be ordered after this too
                pattern = Pattern.of(store.access.tile)
                self._check_gm(
                    clock, _gm_event(pipe, issue_tick, store.access, pattern, clock), pattern, store.registers
                )
        elif use and plan.cache_use:
            self._caches.scalar(use, clock)
        elif use and use.access.tile.region.allocation in self._caches.lines:
            self._caches.direct(use)

    def _check_buffers(self, pipe: PipeId, clock: Clock, issue_tick: int, used: list[tuple[Buffer, Footprint]]) -> None:
        """Only another pipe's last few steps can be unordered, and each pair of footprints is compared only once."""
        histories, seen, use = self._histories[clock.number], clock.seen, (clock.steps, issue_tick)
        for buffer, footprint in used:
            history = histories.get(buffer) or self._new_history(pipe, buffer)
            for other in history.others:
                if other.last_step > (last_seen := seen[other.number]):
                    for theirs, (step, tick) in reversed(other.uses.items()):
                        if step <= last_seen:
                            break
                        if theirs not in footprint.apart:
                            for ours, access, span in footprint.conflicts(theirs):
                                self._report(_Event(other.pipe, tick, access), _Event(pipe, issue_tick, ours), span)
            history.uses.pop(footprint, None)
            history.uses[footprint], history.last_step = use, clock.steps

    def _new_history(self, pipe: PipeId, buffer: Buffer) -> _History:
        users = self._users[pipe.core.owner(buffer[0]), buffer[1]]
        if pipe not in users:  # a core can also name its own buffer as a partner's
            history = _History(pipe, pipe.number, [*users.values()])
            for other in users.values():
                other.others.append(history)
            users[pipe] = history
        return self._histories[pipe.number].setdefault(buffer, users[pipe])

    def _check_gm(self, clock: Clock, event: _Event, pattern: Pattern, registers: Any) -> None:
        tile, write, seen, number = event.access.tile, event.access.write, clock.seen, clock.number
        cells, atomic = self._tensors[tile.region.allocation], _atomic_kind(event.access) if write else ""
        replaces = write and not atomic
        first, offset = divmod(tile.address(registers), CELL_BYTES)
        if not (masks := cell_masks(pattern, offset, cells.bit_bytes)):
            cells.track_bytes()
            masks = cell_masks(pattern, offset, 1)
        for index, mask in masks:
            cell = cells[first + index]
            past: list[tuple[int, int, bool]] = []
            if touched := bool(cell.touched & mask):
                replaced = False
                entries = (*cell.writes, *cell.reads.values()) if write else cell.writes
                if cell.atomics:
                    entries = (*entries, *(entry for key, entry in cell.atomics.items() if key[2] != atomic))
                for entry in entries:
                    ordered = entry[1] == number or entry[2] <= seen[entry[1]]
                    if (write or not ordered) and (shared := entry[0] & mask):
                        if not ordered:
                            span = byte_range(shared, (first + index) * CELL_BYTES, cells.bit_bytes)
                            self._report(entry[3], event, span, _meant_first(entry, event, clock))
                            if entry[3].stamp is not None and _is_polling(event.access):
                                clock.join(entry[3].stamp)
                                clock.last_issuer = None if event.pipe.name == SCALAR else clock.last_issuer
                        elif entry[1] == number and entry[2] > seen[number] and entry[3].access.write:
                            span = byte_range(shared, (first + index) * CELL_BYTES, cells.bit_bytes)
                            self._check_overtaking(entry, event, span)
                        if replaces:  # what races with those bytes from now on races with this write
                            past.append((entry[1], entry[2], entry[3].access.write))
                            entry[0] ^= shared
                            replaced = replaced or not entry[0]
                if replaced:
                    cell.writes = [entry for entry in cell.writes if entry[0]]
                    cell.reads = cell.reads and {key: entry for key, entry in cell.reads.items() if entry[0]}
                    cell.atomics = cell.atomics and {key: entry for key, entry in cell.atomics.items() if entry[0]}
            cell.touched |= mask
            if atomic:
                cell.atomics[number, mask, atomic] = [mask, number, clock.steps, event, past]
            elif write:
                cell.writes.append([mask, number, clock.steps, event, past])
            else:
                key, reads = (number, mask), cell.reads
                reads[key] = [mask, number, clock.steps, event, (bool(cell.writes) and touched, key in reads)]

    def _check_overtaking(self, entry: list[Any], event: _Event, span: tuple[int, int]) -> None:
        """Two writes of one pipe to the same bytes of GM, where the first is not known to be done."""
        pipe = event.pipe
        if (
            pipe.name in pipe.core.kind.overlapping_pipes
            and entry[2] > (barriers := self._barriers_of(pipe)).steps_done
        ):
            barriers.report(entry[3].access, event.access, span)

    def _report(self, one: _Event, other: _Event, span: tuple[int, int], one_first: bool | None = None) -> None:
        if one_first is None:
            one_first = one.issue_tick <= other.issue_tick
        first, second = (one, other) if one_first else (other, one)
        sides = [(each.access.op.site, each.pipe.name, each.access.tile.region.name) for each in (first, second)]
        describe = partial(_finding, first, second, span, self._remedy)
        self._tally.add(("race", *sorted(sides)), describe, unless=partial(_is_polling, first.access, second.access))


def _is_polling(*accesses: Access) -> bool:
    return any(each.op.site.polls and not each.write and each.tile.space == "GM" for each in accesses)


def _gm_event(pipe: PipeId, issue_tick: int, access: Access, pattern: Pattern, clock: Clock) -> _Event:
    can_be_flag = access.write and pattern.run_bytes <= _FLAG_BYTES and access.tile.span_bytes <= _FLAG_BYTES
    return _Event(pipe, issue_tick, access, clock.stamp() if can_be_flag else None)


def _atomic_kind(access: Access) -> str:
    """Atomic writes of one kind give the same result in any order, but for rounding."""
    how = access.op.instruction and access.op.instruction.definition.atomic
    return f"{how} {access.tile.dtype}" if how else ""


def _two_modes(signal: Signal, core: CoreSpec, *sends: Send) -> Finding:
    problem = f"{signal.name} of {core.name} is in use in two modes at once. Finish its waits in one mode first"
    locations = tuple(op.location(pipe.core.name, note=f"sets it in mode {op.route}") for pipe, op, _ in sends)
    return Finding("rule", problem, locations, "warning")


def _meant_first(entry: list[Any], event: _Event, clock: Clock) -> bool | None:
    """Whether a cell's entry should come before the event that races with it, or None if the accesses do not show it.

    Two cores have no common order of issue. But a read that is ordered after an earlier write, and has not read that
    data yet, belongs before the next write. A read that has no other data to read belongs after it.
    """
    earlier, past = entry[3], entry[4]
    if earlier.pipe.core is event.pipe.core or earlier.access.write == event.access.write:
        return None
    if event.access.write:
        was_written, repeats = past
        return None if was_written and repeats else bool(was_written)
    if not any(write and step <= clock.seen[number] for number, step, write in past):
        return True
    return None if any(number == clock.number and not write for number, _, write in past) else False


def _finding(first: _Event, second: _Event, span: tuple[int, int], remedy: Remedy) -> Finding:
    space = first.access.tile.space
    names = list(dict.fromkeys(event.access.tile.region.name for event in (first, second)))
    where = f"{space} {names[0]}" if len(names) == 1 else f"{space} {' and '.join(names)}, which overlap"
    name = "write after read (WAR)"
    if first.access.write:
        name = "read after write (RAW)" if second.access.read else "write after write (WAW)"
    message = f"{name} on {where}: nothing orders these two. "
    locations = tuple(event.access.location(event.pipe.core.name, span) for event in (first, second))
    return Finding("race", message + remedy(first.pipe, second.pipe), locations)
