"""The ops of a core's program, and the recordings and requests in which the engine gets them."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from npusim.errors import Location
from npusim.isa.instruction import Instruction
from npusim.program.cost import Cost
from npusim.program.signals import SCALAR, Signal
from npusim.program.unit_flags import Interlock

_NO_COST = Cost()


class Site(NamedTuple):
    """A line of a kernel's source."""

    file: str
    line: int

    @property
    def stack(self) -> tuple[str, ...]:
        """The calls that lead to it, if its front end records them."""
        return ()

    @property
    def polls(self) -> bool:
        """Whether it reads GM in order to wait for another core's write."""
        return False


@dataclass(slots=True, eq=False)
class Op:
    """One entry of a core's program. The scalar unit spends `issue_ticks` on it, and then `pipe` gets it."""

    kind: Literal["run", "set", "wait", "barrier", "send", "delay"]
    pipe: str
    issue_ticks: int
    site: Site
    stage: str
    signal: Signal | None = None
    number_slot: int | None = None  # the register that numbers its stage's calls in the trace
    instruction: Instruction | None = None
    cost: Cost = _NO_COST
    route: int = 0  # of a send
    follows: Interlock | None = None
    leads: Interlock | None = None

    def location(self, core: str, **more: Any) -> Location:
        (file, line), stack = self.site, self.site.stack
        return Location(file=file, line=line, core=core, pipe=self.pipe, stage=self.stage or None, stack=stack, **more)


@dataclass(slots=True, eq=False)
class Recording:
    """A sequence of ops that any core of one kind can issue many times, with different registers."""

    ops: list[Op]
    cache: dict[object, Any] = field(default_factory=dict)  # what its users derive from it; freed together with it
    tile_instructions: int = field(init=False)

    def __post_init__(self) -> None:
        self.tile_instructions = sum(op.kind == "run" and op.pipe != SCALAR for op in self.ops)


Call = tuple[Recording, Sequence[Any]]


@dataclass(eq=False)
class Watch:
    """The GM allocations that a core polls. The engine notes how many writes they had had when the core last woke."""

    name: str = ""
    allocations: set[str] = field(default_factory=set)
    writes: int = -1


class Request(NamedTuple):
    """Stops a core's program until the rest of the chip has reached the same simulated time, and then acts.

    "put" and "get" use a channel. For "write_word" and "wait_word", the channel is a signal word.
    "relaunch" ends a rank's launch, and takes the time to start the next one.
    "read" applies the instructions so far to the values, so that the program can look at its registers. It
    replies with the time. "sleep" waits for a write to the allocations of a Watch, which is its channel.
    """

    kind: Literal["catch_up", "put", "get", "write_word", "wait_word", "relaunch", "read", "sleep"]
    op: Op
    channel: Any = None
    item: Any = None


class ValuesNeeded(BaseException):
    """A program looks at a computed value in a run without values. No `except Exception` in a kernel catches it."""


Program = Generator[list[Call] | Request, Any, None]
