"""The cores that programs run on, as a chip family describes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from npusim.isa.instruction import Instruction
from npusim.program.cost import Cost
from npusim.program.signals import Signal


@dataclass(frozen=True, eq=False)
class CoreKind:
    """What all cores of one kind have in common, such as all cube cores."""

    name: str
    pipes: tuple[str, ...]  # besides the scalar unit
    instruction: Callable[[str, Sequence[Any]], tuple[Instruction, Cost]]  # from a key of the table, and operands
    issue_cause: str  # what the critical path calls the scalar unit's time
    issue_ticks: int = 0  # per hardware instruction
    flag_issue_ticks: int = 0
    scalar_access_cycles: float = 0
    flag_pipes: tuple[str, ...] = ()  # a flag joins any two of them
    missing_flags: tuple[str, ...] = ()  # except these pairs
    flag_ids: int = 0
    cross_modes: tuple[int, ...] = ()
    cross_ids: int = 0
    cross_limit: int = 0  # the most that a cross-core flag counts to
    cross_wait_pipes: tuple[str, ...] = ()  # those that a cross-core wait can hold, besides the scalar unit
    pair_partners: int = 0  # the cores that it can signal one by one; each has `cross_ids` ids of its own
    mutexes: int = 0
    queue_depths: Mapping[str, int] = field(default_factory=dict)  # by pipe, in ops; they replace `queue_depth_ops`
    unit_flag_ticks: int = 0
    queue_depth_ops: int = 1024  # the scalar unit waits when it is one to two times as far ahead of its slowest pipe
    overlapping_pipes: tuple[str, ...] = ()  # their instructions overlap, so dependent ones need a barrier


@dataclass(frozen=True, eq=False)
class Route:
    """Once each of `senders` has sent a signal, each of `receivers` gets it, `latency_ticks` later."""

    senders: tuple[str, ...]
    receivers: tuple[str, ...]
    latency_ticks: int
    renamed: Mapping[Signal, Signal] = field(default_factory=dict)  # if the receivers know a signal by another id

    def received_as(self, signal: Any) -> Signal:
        return self.renamed.get(signal, signal)


@dataclass(frozen=True, eq=False)
class CoreSpec:
    """One core of a launch."""

    name: str
    kind: CoreKind
    launch_ticks: int  # from the start of the launch to the core's first op
    group: int  # cores of a group share its units; the numbers continue from one rank to the next
    cluster: int  # cores of a cluster can write to each other's buffers
    index: int  # the two numbers by which its program knows it
    sub_index: int = 0
    rank: int = 0
    routes: Mapping[int, Route] = field(default_factory=dict)  # by cross-core mode
    partners: tuple[str, ...] = ()  # the cores whose buffers it can write to

    def owner(self, partner: int | None) -> str:
        """The name of the core that owns a tile's buffer."""
        return self.name if partner is None else self.partners[partner]
