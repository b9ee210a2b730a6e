"""One run of the user's program: its child process, and the answers to what its host code asks."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from npusim.ascendc.build import Build
from npusim.ascendc.child import Child, Message
from npusim.ascendc.gm import Allocation, Gm
from npusim.ascendc.keys import Keys
from npusim.ascendc.names import allocation_name
from npusim.ascendc.places import Places
from npusim.checks.tally import Tally
from npusim.errors import ConfigError, Finding, KernelFault, Location, fault
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.ops import ValuesNeeded
from npusim.targets.ascend_a2.target import AscendA2

_MAX_ALLOCATION_BYTES = 2**38  # more than any chip has
_NULL_PAGE_BYTES = 2**16
_FOR_CONSTANTS = -2  # see runtime/memory.h
_SIGNALS = {
    signal.SIGABRT: "it calls abort, as a failed assert or an uncaught exception does",
    signal.SIGILL: "it reaches code that must not be reached",
    signal.SIGTRAP: "it reaches code that must not be reached",
    signal.SIGKILL: "it is killed, perhaps because the computer has run out of memory",
}


class Session:
    """Call `close` in every case. GM's bytes outlive it."""

    def __init__(self, keys: Keys, build: Build, target: AscendA2, argv: list[str]) -> None:
        self.keys, self.target = keys, target
        self.tally = Tally()  # of warnings
        self.with_values = False
        self.now_tick = 0
        self.exit_status: int | None = None
        self.missed_values: Allocation | None = None  # the first that the host has copied, though it has no values
        self.require_room: Callable[[int], None] = lambda nbytes: None
        self._output = "", ""
        with ExitStack() as stack:
            self.gm = Gm()
            stack.enter_context(self.gm.shared.file)
            self.places = Places(build.libraries, keys.sources)
            stack.callback(self.places.close)
            self.child = Child(build, self.gm.shared, [os.path.basename(keys.sources[0]), *argv])
            stack.callback(self.child.close)
            stack.callback(self._keep_output)
            self.close = stack.pop_all().close

    def _keep_output(self) -> None:
        self._output = self.child.output()

    def program(self) -> dict[str, Any]:
        """For the summary, after `close`."""
        return {"exit_status": self.exit_status, "stdout": self._output[0], "stderr": self._output[1]}

    def next_launch(self) -> Message | None:
        """Runs the host code until it launches a kernel, or exits."""
        while True:
            message, _ = self.child.receive()
            if message["event"] == "launch":
                return message
            if message["event"] == "exit" and message["status"] >= 0:
                self.exit_status = message["status"]
                return None
            if not self.serve(message):
                self.judge(message)
                self.child.reply()

    def serve(self, message: Message) -> bool:
        """Replies to a call of the runtime. Returns whether the message is one."""
        match message["event"]:
            case "started":
                self.child.reply()
            case "constant":
                self.child.reply(self._constant(message["name"]))
            case "allocate":
                if new := self.allocate(message):
                    absent = message["place"] >= 0 and not new.filled
                    self.child.reply(len(self.gm.allocations) - 1, new.file_offset, len(new.data), absent)
                else:
                    self.child.reply(-1)
            case "free":
                self.gm.free(self.gm.allocations[message["allocation"]], self.location(message, note="frees it"))
                self.child.reply()
            case "host_read":
                self.missed_values = self.missed_values or self.gm.allocations[message["allocation"]]
                self.child.reply()
            case _:
                return False
        return True

    def allocate(self, message: Message) -> Allocation | None:
        if not 0 < message["bytes"] <= _MAX_ALLOCATION_BYTES:
            return None
        if self.with_values:
            self.require_room(self.gm.used_bytes + message["bytes"])
        if message["place"] == _FOR_CONSTANTS:
            constants = self.gm.add("(constants)", message["bytes"], read_only=True)
            constants.filled = True  # by the child
            return constants
        name = allocation_name(self.places.lines(self.places.site(message["stack"])))
        allocation = self.gm.add(name, message["bytes"])
        if self.with_values:
            allocation.fill()
        return allocation

    def provide(self, allocation: Allocation) -> None:
        """A kernel's scalar unit is about to read an allocation that may have no values."""
        raise ValuesNeeded

    def _constant(self, name: str) -> int:
        chip = self.target.chip
        return {
            "cube_cores": chip.cube_cores,
            "vector_cores": 2 * chip.cube_cores,
            "now_ns": round(self.now_tick / TICKS_PER_CYCLE / chip.clock_mhz * 1000),
            "saturate": chip.saturate,
            "L2": int(chip.l2_mib * 2**20),
            **chip.buffer_bytes,
        }.get(name, 0)

    def location(self, message: Message, **more: Any) -> Location:
        site = self.places.site(message.get("stack", ()))
        return site.location(stage=site.stage or None if more.get("core") else None, **more)

    def judge(self, message: Message, core: str | None = None) -> None:
        """Raises the error that a message reports, or notes its warning."""
        at = self.location(message, core=core)
        known = (at,) if at.file or core else ()
        match message["event"]:
            case "division":
                problem = "an integer is divided by zero. The chip goes on with some result, which is 0 here"
                self.tally.add(("division", at.file, at.line), partial(Finding, "division", problem, known, "warning"))
            case "unlinked":
                advice = "If another file defines it, name that file too"
                raise ConfigError(f"the sources do not link: {_demangled(message['message'])}. {advice}", place="clang")
            case "bad_argument":
                raise ConfigError(f"{message['place']}: {message['problem']}", key=("kernel",))
            case "fault":
                raise fault(message["kind"], message["message"], *known)
            case "host_overrun":
                raise self._host_overrun(message, at)
            case "crash":
                raise fault(
                    "crash", f"{'the kernel' if core else 'the program'} crashes: {self._cause(message)}", *known
                )
            case "exit" if message["status"] < 0:
                raise fault("crash", f"the program ends: {_cause_of(-message['status'])}", *known)
            case "exit":
                raise fault("crash", f"the program exits with status {message['status']} within a kernel", *known)

    def _host_overrun(self, message: Message, at: Location) -> KernelFault:
        allocation, start = self.gm.allocations[message["allocation"]], message["offset"]
        if allocation.freed_at:
            problem = f"{message['call']} uses {allocation.name}, which has been freed"
            return fault("out_of_bounds", problem, at, allocation.freed_at)
        span = f"bytes {start} to {start + message['bytes']} of {allocation.name}"
        return fault("out_of_bounds", f"{message['call']} uses {span}, which has {allocation.nbytes}", at)

    def _cause(self, crash: Message) -> str:
        if crash["signal"] != signal.SIGSEGV:
            return _cause_of(crash["signal"])
        if crash["allocation"] >= 0:
            allocation = self.gm.allocations[crash["allocation"]]
            state = "has been freed" if allocation.freed_at else f"has {allocation.nbytes}"
            return f"a pointer reaches byte {crash['address']} of {allocation.name}, which {state}"
        if 0 <= crash["address"] < _NULL_PAGE_BYTES:
            return "it follows a null pointer, or the address of a LocalTensor (SIGSEGV)"
        return "it follows a pointer to no memory, or overflows its stack (SIGSEGV)"


def _cause_of(number: int) -> str:
    with suppress(ValueError):
        known = signal.Signals(number)
        return f"{_SIGNALS.get(known, 'it gets a signal')} ({known.name})"
    return f"it gets signal {number}"


def _demangled(message: str) -> str:
    """The loader's message, without the path of our library."""
    text = message.partition(": ")[2]
    with suppress(OSError):
        return subprocess.run(["c++filt"], input=text, capture_output=True, text=True).stdout or text
    return text
