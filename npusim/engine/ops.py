"""What a core's program hands to the engine."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from npusim.errors import Location
from npusim.isa.instruction import Instruction

SCALAR = "S"  # the pipe that issues to all the others


@dataclass(frozen=True, eq=False)
class Signal:
    """Names a queue of timestamps that each core has: a set appends one, and a wait takes the oldest."""

    name: str
    kind: Literal["flag", "cross", "unit", "drain", "look_ahead", "mbarrier"]
    setter: str  # the pipe that sets it, if that is always one of the same core
    waiter: str
    initial: int = 0
    limit: int = 0  # of sets pending at once; 0: none


class Interlock(NamedTuple):
    """Two signals by which one instruction trails another: one bounds its start, the other its end."""

    started: Signal
    ended: Signal
    lag_ticks: int


class Site(NamedTuple):
    file: str
    line: int


@dataclass(slots=True, eq=False)
class Op:
    """One entry of a core's program. The scalar unit spends `issue_ticks` before `pipe` gets it."""

    kind: Literal["run", "set", "wait", "barrier", "send", "delay"]
    pipe: str
    issue_ticks: int
    site: Site
    stage: str
    signal: Signal | None = None
    instruction: Instruction | None = None
    number_slot: int | None = None  # the register that numbers its stage's calls, in the trace
    route: int = 0  # of a send
    follows: Interlock | None = None
    leads: Interlock | None = None

    def location(self, core: str, **more: Any) -> Location:
        file, line = self.site
        return Location(file=file, line=line, core=core, pipe=self.pipe, stage=self.stage or None, **more)


@dataclass(slots=True, eq=False)
class Recording:
    """A run of ops that can be issued many times, by any core of one kind, with different registers."""

    ops: list[Op]
    # Its steps, and its effect on flags. They are kept here so that they go when this does.
    compiled: dict[bool, Any] = field(default_factory=dict)
    flags: Any = None
    tile_instructions: int = field(init=False)

    def __post_init__(self) -> None:
        self.tile_instructions = sum(op.kind == "run" and op.pipe != SCALAR for op in self.ops)


Call = tuple[Recording, Sequence[Any]]


class Request(NamedTuple):
    """Makes a core catch up with the rest of the chip, and then perhaps put to or get from a channel.

    "post" and "look" have a signal word for their channel. "relaunch" ends a rank's launch, and takes the time
    to start the next.
    """

    kind: Literal["catch_up", "put", "get", "post", "look", "relaunch"]
    op: Op
    channel: Any = None
    item: Any = None


Program = Generator[list[Call] | Request, Any, None]


@dataclass(frozen=True, eq=False)
class Route:
    """Once each of `senders` has sent a signal, each of `receivers` gets it, `latency_ticks` later."""

    senders: tuple[str, ...]
    receivers: tuple[str, ...]
    latency_ticks: int


@dataclass(frozen=True, eq=False)
class CoreSpec:
    name: str
    kind: str
    group: int
    pipes: tuple[str, ...]  # besides the scalar unit
    routes: Mapping[int, Route]
    program: Program
    rank: int = 0  # groups count on from rank to rank: the first of this one is rank * cube_cores
    cluster: int | None = None  # on a GPU, the cores that reach each other's buffers are not those of a group

    def owner(self, partner: int | None) -> str:
        """The core whose buffer a tile is in: this one, or one of those that it signals in mode 2."""
        return self.name if partner is None else self.routes[2].receivers[partner]
