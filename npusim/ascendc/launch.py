"""One launch of an Ascend C kernel. Each core's program asks the child for that core's next calls."""

from collections.abc import Generator, Sequence
from typing import Any

from npusim.ascendc import ir
from npusim.ascendc.buffers import AddressedBuffers
from npusim.ascendc.child import ADD_CORE, END_LAUNCH, RESUME, Message
from npusim.ascendc.cores import cores_of, ratio_of
from npusim.ascendc.keys import MAX_BLOCKS
from npusim.ascendc.polling import Polling
from npusim.ascendc.session import Session
from npusim.ascendc.windows import Window, Windows
from npusim.ascendc.wording import in_cpp
from npusim.errors import Finding, fault
from npusim.isa.register import value_of
from npusim.program.builder import Builder
from npusim.program.cores import CoreSpec
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.ops import Op, Program, Request, Site, ValuesNeeded
from npusim.program.plan import Host, LaunchPlan
from npusim.program.recorder import Memos
from npusim.program.signals import SCALAR

_SYSTEM_COUNTER_MHZ = 50
_PAUSE = Op("wait", SCALAR, 0, Site("", 0), "")
_CATCH_UP, _READ = Request("catch_up", _PAUSE), Request("read", _PAUSE)

Issued = list[tuple[Window, list[Any]]]  # with the registers


class Launch(Host):
    def __init__(self, session: Session, message: Message) -> None:
        self.session, self.name = session, message["name"]
        target, blocks = session.target, message["blocks"]
        if not 1 <= blocks <= MAX_BLOCKS:
            problem = f"{self.name} is launched with {blocks} blocks; that must be 1 to {MAX_BLOCKS}"
            raise fault("illegal", problem, session.location(message))
        cube_marks = ir.marks_of(max(message["cube_marks"], 0))
        ratio = ratio_of(session.keys.cores, ir.marks_of(message["vector_marks"]), cube_marks)
        if ratio[0] == "1" and message["cube_marks"] < 0:
            problem = f"{self.name} needs cube cores, but its launch is not compiled for them; is it inside an #ifdef?"
            raise fault("illegal", problem, session.location(message))
        buffers = AddressedBuffers(target.chip.buffer_bytes, target.layouts)
        cores = cores_of(target, ratio, blocks)
        self._windows = Windows(session, buffers, ratio, in_turn=any(each.step < blocks for each in cores.values()))
        self._running: int | None = None
        self._flops = 0
        self.plan = LaunchPlan(buffers, tasks=blocks, warnings=target.warnings, host=self)
        for number, (spec, its_blocks) in enumerate(cores.items()):
            session.child.reply(ADD_CORE, spec.kind.name == "cube")
            session.child.reply(*its_blocks)
            self.plan.programs[spec] = self._program(number, spec)

    def end(self) -> None:
        """Lets the host code go on."""
        self.session.child.reply(END_LAUNCH, self.session.with_values)

    def facts(self) -> dict[str, Any]:
        """All that the cube computes counts, since the source does not say what of it is useful."""
        dtype = self._windows.cube_dtype
        return {"flops": (self._flops, "int8" if dtype == "int4x2" else dtype)}

    def findings(self, found: Sequence[Finding]) -> list[Finding]:
        return [*map(in_cpp, found), *self.session.tally.take()]

    def _program(self, number: int, spec: CoreSpec) -> Program:
        session, builder, polling, answer = self.session, Builder(spec.kind, Memos()), Polling(), 0
        while True:
            session.child.reply(RESUME, number, answer % 2**64, self._running != number)
            self._running = number
            message, data = session.child.receive()
            while session.serve(message):
                message, data = session.child.receive()
            issued = self._issue(message, data, builder, spec.name)
            if message["event"] == "ask":
                polling.note(issued)
            if calls := builder.take():
                yield calls
            match message["event"]:
                case "finished":
                    return
                case "calls":
                    yield _CATCH_UP  # so that what the other cores write before this time has been issued
                case "ask":
                    answer = yield from self._answer(*issued[-1])
                case "spin":
                    yield polling.sleep(builder)
                case "absent":
                    session.provide(session.gm.allocations[message["allocation"]])
                case "pointer":
                    yield _READ
                    self._require_values()
                case _:
                    session.judge(message, spec.name)

    def _issue(self, message: Message, data: bytes, builder: Builder, core: str) -> Issued:
        windows, issued = self._windows, []
        windows.define(message)
        words, reals = memoryview(data).cast("q").tolist(), memoryview(data).cast("d")
        made, at = windows.made[builder.kind.name], 0
        while at < len(words):
            window = made.get(words[at]) or windows.make(words[at], builder, core)
            calls, at = window.calls, at + 1
            registers: list[Any] = words[at : at + calls.sent] + window.unsent
            for each in calls.reals:
                registers[each] = reals[at + each]
            for access in calls.accesses:
                if not 0 <= registers[access.number] <= access.highest:
                    windows.beyond(access, registers[access.number], core)
            if calls.ops:
                builder.call(window.recording, registers)
            self._flops += calls.flops
            issued.append((window, registers))
            at += calls.sent
        if message.get("forget"):
            windows.forget()
        return issued

    def _answer(self, window: Window, registers: list[Any]) -> Generator[Request, Any, int]:
        """The result of a window's last call."""
        tick = yield _READ
        if window.last_call == "system_cycle":
            return int(tick / TICKS_PER_CYCLE / self.session.target.chip.clock_mhz * _SYSTEM_COUNTER_MHZ)
        if window.last_call == "load_gm":
            load = window.calls.accesses[-1]
            if load.allocation and load.allocation not in self._windows.written:
                return int.from_bytes(load.allocation.data[registers[load.number] :][: load.nbytes], "little")
        self._require_values()
        # Several results are counts of 16 bits.
        return sum(int(value_of(registers[each]) or 0) << 16 * n for n, each in enumerate(window.calls.results))

    def _require_values(self) -> None:
        if not self.session.with_values:
            raise ValuesNeeded
