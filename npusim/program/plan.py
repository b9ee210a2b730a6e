"""One launch, as a front end describes it and a device runs it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from npusim.errors import Finding
from npusim.isa.dtypes import Array
from npusim.isa.tile import Tile
from npusim.program.buffers import Buffers
from npusim.program.cores import CoreSpec
from npusim.program.ops import Program


@dataclass
class Rounds:
    """Tasks that are assigned to the core groups round-robin. A round is one task per group."""

    tasks: int
    groups: int
    work: Callable[[int], Sequence[float]]  # amounts in which a task's time is about linear
    rereads: bool  # whether tasks of different rounds may read the same data
    selected: Sequence[int]  # the rounds to run; an estimate leaves most of them out
    on_begin: Callable[[int], None] = lambda round_number: None  # called as each core begins a round


class Host:
    """The front end's own part in a launch. One whose programs run in another process overrides these."""

    def own_gm(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        """In a run with values: the bytes of those allocations that it must hold itself, with the inputs in them."""
        return {}

    def findings(self, found: Sequence[Finding]) -> list[Finding]:
        """Those of the checks, in the front end's words, and its own."""
        return list(found)

    def facts(self) -> dict[str, Any]:
        """Keyword arguments of `summarise` that are known only after the launch."""
        return {}

    def summary_keys(self) -> dict[str, Any]:
        return {}

    def close(self) -> None:
        pass


@dataclass
class LaunchPlan:
    buffers: Buffers
    tensors: dict[str, Tile] = field(default_factory=dict)
    constants: dict[str, Callable[[], Array]] = field(default_factory=dict)  # what fills each tensor of the host's
    programs: dict[CoreSpec, Program] = field(default_factory=dict)
    ranks: int = 1
    symmetric: frozenset[str] | None = None  # with links between ranks: the allocations whose first axis is the rank
    tasks: int = 0
    flops: int | None = None
    rounds: Rounds | None = None
    warnings: Callable[[], list[str]] = list  # the chip family's, once the programs have run
    vector_functions: Callable[[], list[dict[str, Any]]] = list  # likewise
    host: Host = field(default_factory=Host)
    # Around a run, turns on the front end's own checks of the programs. Its argument collects their findings.
    checked: Callable[[Any], AbstractContextManager[None]] = lambda report: nullcontext()
