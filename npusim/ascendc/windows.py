"""Turns the child's windows of calls into recordings. runtime/recorder.h says what a window is."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from npusim.ascendc.buffers import AddressedBuffers
from npusim.ascendc.child import Message
from npusim.ascendc.gm import Allocation
from npusim.ascendc.names import buffer_name
from npusim.ascendc.operations import ops_of, synchronised
from npusim.ascendc.places import CallSite
from npusim.ascendc.session import Session
from npusim.checks.footprint import local_accesses
from npusim.errors import Finding, KernelFault, Location, fault
from npusim.isa.dtypes import ITEM_BYTES
from npusim.isa.register import Slot, slot
from npusim.isa.scalar import CACHE_LINE_BYTES
from npusim.isa.tile import BLOCK_BYTES, Region, Term, Tile, round_up
from npusim.program.builder import Builder
from npusim.program.ops import Op, Recording

INTEGER, WORD, LOCAL, GLOBAL_READ, GLOBAL_WRITE, WHOLE_NUMBER, REAL_NUMBER = range(7)  # Field::Kind in wire.h
_SPACES = "", "L1", "L0A", "L1", "L0B", "L1", "BT", "L0C", "", "UB", "UB", "UB", "FB"  # by TPosition
_UNSIGNED = "mask_low", "mask_high", "padding_bits", "deq_scalar"
_NOWHERE = Region("(no allocation)", "GM", 0, 2**62)


class Field(NamedTuple):
    name: str
    kind: int
    detail: int
    value: int
    text: str


class Access(NamedTuple):
    """An instruction's use of GM, whose byte offset is in the register `number`. It is in range up to `highest`."""

    number: int
    highest: int
    op: Op
    allocation: Allocation | None

    @property
    def nbytes(self) -> int:
        assert self.op.instruction and self.op.instruction.gm
        return self.op.instruction.gm.span_bytes

    @property
    def writes(self) -> bool:
        return bool(self.op.instruction and self.op.instruction.writes_gm)


@dataclass(slots=True)
class Stretch:
    """Some calls. The child sends `sent` registers for them. Those for results come behind."""

    ops: list[Op] = field(default_factory=list)
    sent: int = 0
    results: list[int] = field(default_factory=list)  # the registers in which the last call leaves its results
    reals: list[int] = field(default_factory=list)  # the registers that hold the bits of a double
    accesses: list[Access] = field(default_factory=list)
    flops: int = 0


class Window(NamedTuple):
    recording: Recording
    calls: Stretch
    unsent: list[None]  # the registers for results
    last_call: str
    last_site: CallSite


class _Call:
    """One call of the kernel, without its registers."""

    def __init__(self, name: str, fields: list[list[Any]], site: CallSite) -> None:
        self.name, self.site = name, site
        self.fields = [Field(*each) for each in fields if each[0]]
        self.sent = sum(each.kind >= GLOBAL_READ for each in self.fields)
        self.made: dict[tuple[str, int, int], Stretch] = {}  # by the kind of core, and its first registers


class Windows:
    """Those of one launch. Each is checked and costed when a kind of core first issues it."""

    def __init__(self, session: Session, buffers: AddressedBuffers, ratio: str, in_turn: bool) -> None:
        """`in_turn`: the launch has more blocks than cores."""
        self._has_both_kinds, self._in_turn = "0" not in ratio, in_turn
        self._places, self._gm, self._tally = session.places, session.gm, session.tally
        self._buffers, self._auto_sync = buffers, session.keys.auto_sync
        self.written: set[Allocation] = set()
        self.cube_dtype = "fp16"
        self.forget()

    def forget(self) -> None:
        self._calls: list[_Call] = []
        self._windows: list[list[int]] = []
        self.made: dict[str, dict[int, Window]] = {"cube": {}, "vector": {}}

    def define(self, message: Message) -> None:
        self._calls += [_Call(name, fields, self._places.site(stack)) for name, fields, stack in message.get("ops", ())]
        self._windows += message.get("windows", ())

    def make(self, number: int, builder: Builder, core: str) -> Window:
        calls, kind = [self._calls[each] for each in self._windows[number]], builder.kind.name
        whole, first = Stretch(sent=sum(call.sent for call in calls)), 0
        first_result = whole.sent
        for call in calls:
            part = call.made.get((kind, first * bool(call.sent), 0)) or call.made.get(
                (kind, first * bool(call.sent), first_result + 1)
            )
            if part is None:
                part = self._located(call, builder, core, first, first_result)
                call.made[kind, first * bool(call.sent), (first_result + 1) * bool(part.results)] = part
            whole.ops += part.ops
            whole.reals += part.reals
            whole.accesses += part.accesses
            whole.flops += part.flops
            whole.results = part.results
            first, first_result = first + call.sent, first_result + len(part.results)
        unsent = [None] * (first_result - whole.sent)
        self.made[kind][number] = window = Window(Recording(whole.ops), whole, unsent, calls[-1].name, calls[-1].site)
        return window

    def _located(self, call: _Call, builder: Builder, core: str, first: int, first_result: int) -> Stretch:
        try:
            return self._translated(call, builder, core, first, first_result)
        except KernelFault as error:
            here = call.site.location(core=core, stage=call.site.stage or None)
            raise KernelFault(
                replace(each, locations=_placed(each.locations, here)) for each in error.findings
            ) from None

    def _translated(self, call: _Call, builder: Builder, core: str, first: int, first_result: int) -> Stretch:
        made, site = Stretch(), call.site
        spaces = {each.name: self._space(call, each, core) for each in call.fields if each.kind == LOCAL}
        if call.name == "allocate":
            self._allocate(call, spaces["start"])
            return made
        if spaces and ("UB" in spaces.values()) != (builder.kind.name == "vector"):
            if not self._has_both_kinds:
                absent = "cube" if builder.kind.name == "vector" else "vector"
                problem = (
                    f"this call does nothing: it is for a {absent} core, and the launch has none. See kernel.cores"
                )
                self._warn(call, core, "illegal", problem)
            return made  # it is for the other kind of core

        def new_slot() -> Slot:
            made.results.append(first_result + len(made.results))
            return slot(made.results[-1])

        allocations: dict[int, Allocation | None] = {}
        fields: dict[str, Any] = {}
        room_ends: dict[str, int] = {}
        for each in call.fields:
            if each.kind in (GLOBAL_READ, GLOBAL_WRITE):
                allocations[first] = self._gm.allocations[each.value] if each.value >= 0 else None
                fields[each.name] = _gm_pointer(each, allocations[first], first)
            elif each.kind in (WHOLE_NUMBER, REAL_NUMBER):
                fields[each.name] = slot(first)
                made.reals += [first] * (each.kind == REAL_NUMBER)
            elif each.kind == LOCAL:
                room_ends[each.name], address = divmod(each.value, 2**32)
                fields[each.name] = _pointer(self._buffers.region_at(spaces[each.name], address), each.text, address)
            else:
                fields[each.name] = each.text if each.kind == WORD else self._integer(call, each, core)
            first += each.kind >= GLOBAL_READ
        if call.name == "cross_set" and fields["mode"] == 0 and self._in_turn:
            raise fault("deadlock", "a barrier of all cores hangs, because the launch has more blocks than cores")
        builder.label = site.stage
        made.ops = ops_of(builder, site, call.name, fields, new_slot)
        if call.name == "mmad" and made.ops:
            made.flops = 2 * fields["m"] * fields["n"] * fields["k"]
            self.cube_dtype = fields["a"].dtype
        if call.name == "data_copy_count" and (rest := fields["nbytes"] % BLOCK_BYTES):
            problem = f"DataCopy moves whole blocks of {BLOCK_BYTES} bytes, so it leaves the last {rest} of its"
            self._warn(call, core, "truncation", f"{problem} {fields['nbytes']} bytes behind. DataCopyPad moves all")
        if self._auto_sync:
            made.ops = synchronised(builder, made.ops)
        for op in made.ops:
            for access in local_accesses(op) if op.instruction else ():
                end = self._buffers.touch(access.tile)
                # What GatherMask writes depends on the data.
                if access.write and call.name != "gather_mask" and 0 < (room_end := room_ends.get("dst", 0)) < end:
                    problem = f"this call writes up to byte {end} of {access.tile.space}, but its tensor's buffer"
                    self._warn(
                        call, core, "out_of_bounds", f"{problem} ends at {room_end}. The chip does not check that"
                    )
        made.accesses = list(_accesses(made.ops, allocations))
        for each_access in made.accesses:
            if each_access.writes and each_access.allocation:
                self.written.add(each_access.allocation)
            elif fields.get("past_cache") or (
                each_access.nbytes <= CACHE_LINE_BYTES and self._places.is_near_while(site)
            ):
                site.polls = True  # its first read may succeed, and then polling.py cannot tell
        return made

    def _space(self, call: _Call, pointer: Field, core: str) -> str:
        if space := _SPACES[pointer.detail] if pointer.detail < len(_SPACES) else "":
            return space
        if (call.name, pointer.name) in (("mmad", "dst"), ("fixpipe", "src")):  # real kernels rely on this
            self._warn(call, core, "uninitialized", "this LocalTensor has no buffer; it is taken to start L0C")
            return "L0C"
        raise fault(
            "illegal", f"the LocalTensor for {pointer.name} is in no buffer; is InitBuffer or AllocTensor missing?"
        )

    def _allocate(self, call: _Call, space: str) -> None:
        start, nbytes, count = (each.value for each in call.fields)
        name = next(filter(None, map(buffer_name, self._places.lines(call.site))), "buffer")
        for number in range(count):
            label = f"{name}[{number}]" if count > 1 else name
            offset = start + number * nbytes
            at = call.site.location(buffer=f"{space} {label}", byte_range=(offset, offset + nbytes))
            self._buffers.note(at, space, label, offset, nbytes)

    def _integer(self, call: _Call, each: Field, core: str) -> int:
        if not each.detail:
            return each.value % 2**64 if each.name in _UNSIGNED else each.value
        if (cut := each.value % (1 << each.detail)) != each.value:
            problem = f"{each.name} is {each.value}, but its field has {each.detail} bits, so the chip takes {cut}"
            self._warn(call, core, "truncation", problem)
        return cut

    def _warn(self, call: _Call, core: str, kind: str, problem: str) -> None:
        at = call.site.location(core=core, stage=call.site.stage or None)
        self._tally.add((kind, call.site, problem.split()[0]), partial(Finding, kind, problem, (at,), "warning"))

    def beyond(self, access: Access, offset: int, core: str) -> None:
        """Faults, unless the access stays within the padding that the runtime adds to each allocation."""
        assert access.op.instruction and access.op.instruction.gm
        allocation, start = access.allocation, offset + access.op.instruction.gm.offset
        subject = f"{access.op.instruction.name} {'writes' if access.writes else 'reads'}"
        if allocation is None:
            pointer = "a null pointer" if 0 <= offset < 2**24 else "a pointer that is not from aclrtMalloc"
            raise fault("out_of_bounds", f"{subject} through {pointer}", access.op.location(core))
        end = start + access.nbytes
        at = access.op.location(core, buffer=f"GM {allocation.name}", byte_range=(start, end))
        if allocation.freed_at:
            raise fault("out_of_bounds", f"{subject} {allocation.name}, which has been freed", at, allocation.freed_at)
        problem = f"{subject} bytes {start} to {end} of {allocation.name}, which has {allocation.nbytes}"
        if start < 0 or end > (round_up(allocation.nbytes, BLOCK_BYTES) if access.writes else len(allocation.data)):
            raise fault("out_of_bounds", problem, at)
        problem += ". That is harmless only as long as the allocator pads the tensor"
        self._tally.add(("beyond", access.op.site), partial(Finding, "out_of_bounds", problem, (at,), "warning"))


def _pointer(region: Region, dtype: str, offset: int, terms: tuple[Term, ...] = ()) -> Tile:
    dtype = "int4x2" if dtype == "int4" else dtype
    size = ITEM_BYTES[dtype]
    return Tile(region, dtype, (max(region.nbytes - offset, 0) // size,), (size,), offset, terms)


def _gm_pointer(pointer: Field, allocation: Allocation | None, number: int) -> Tile:
    """It has no end, because its range is checked each time, when the offset is known."""
    region = allocation.region(bool(pointer.detail)) if allocation else _NOWHERE
    tile = _pointer(region, pointer.text, 0, (Term(number, 1, 0, region.nbytes),))
    return replace(tile, shape=(_NOWHERE.nbytes // tile.item_bytes,))


def _accesses(ops: list[Op], allocations: dict[int, Allocation | None]) -> Iterator[Access]:
    for op in ops:
        if op.instruction and (tile := op.instruction.gm):
            allocation = allocations[number := tile.terms[0].slot]
            room = allocation.nbytes if allocation and not allocation.freed_at else 0
            yield Access(number, room - tile.offset - tile.span_bytes, op, allocation)


def _placed(known: tuple[Location, ...], here: Location) -> tuple[Location, ...]:
    """A fault may know its buffer, but not its line."""
    if known and not known[0].file:
        return (replace(here, buffer=known[0].buffer, byte_range=known[0].byte_range, note=known[0].note), *known[1:])
    return known or (here,)
