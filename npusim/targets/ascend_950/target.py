"""The 950's cores: the A2's, with waits that hold one pipe, mode 4, mutexes and a queue for each pipe."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from npusim.engine.events import PipeId
from npusim.isa.instruction import Instruction
from npusim.isa.tile import Layout
from npusim.program.cores import CoreKind, CoreSpec, Route
from npusim.program.cost import Cost
from npusim.program.signals import PAIR_MODE, pair_flag
from npusim.targets.ascend_950 import instructions
from npusim.targets.ascend_950.chip import Chip950
from npusim.targets.ascend_950.costs import RULES, as_own_function
from npusim.targets.ascend_a2.target import AscendA2

_MUTEXES = 28  # of 32; the library reserves the others
_FITTED_RANGES: dict[str, tuple[float, float]] = {
    "cross_core_cycles": (200, 500),
}


class Ascend950(AscendA2):
    name = "ascend-950"
    hardware = Chip950
    reference_preset = "ascend-950pr"
    instructions = AscendA2.instructions | instructions.TABLE
    cost_rules = RULES
    layouts = AscendA2.layouts | {"SCALE_A": Layout(32), "SCALE_B": Layout(32)}
    fitted_ranges = _FITTED_RANGES

    chip: Chip950

    def __init__(self, chip: Chip950) -> None:
        super().__init__(chip)
        self._has_own_instructions = self._has_older_calls = False
        self.cube = replace(self._extended(self.cube, partners=2), missing_flags=())
        self.vector = self._extended(self.vector, partners=1)

    def _extended(self, kind: CoreKind, partners: int) -> CoreKind:
        return replace(
            kind,
            cross_modes=(*kind.cross_modes, PAIR_MODE),
            cross_wait_pipes=kind.pipes,
            pair_partners=partners,
            mutexes=_MUTEXES,
            queue_depths={pipe: getattr(self.chip.queue_depths, pipe.lower()) for pipe in kind.pipes},
            overlapping_pipes=tuple(pipe for pipe in kind.overlapping_pipes if pipe != "V"),
        )

    def instruction(self, key: str, operands: Sequence[Any]) -> tuple[Instruction, Cost]:
        instruction, cost = super().instruction(key, operands)
        self._has_own_instructions |= key in instructions.TABLE
        if cost.pipe != "V":
            return instruction, cost
        self._has_older_calls = True
        return instruction, as_own_function(self.chip, cost)

    def warnings(self) -> list[str]:
        if self._has_own_instructions:
            return []
        sentence = "The kernel was not written for the Ascend 950: it uses none of the instructions that are new on it."
        if self._has_older_calls:
            cycles = self.chip.vector_call_cycles
            sentence += f" Each of its vector calls runs as a function of its own, which adds {cycles:g} cycles."
        return [sentence]

    def cores(
        self, kinds: Collection[str], groups: int, controls: int = 0, rank: int = 0, prefix: str = ""
    ) -> Iterator[CoreSpec]:
        """In mode 4, the cube core knows the flags of its second vector core by ids that start at `cross_ids`."""
        ids, limit = self.cube.cross_ids, self.cube.cross_limit
        up = {pair_flag(each, limit): pair_flag(ids + each, limit) for each in range(ids)}
        down = {high: low for low, high in up.items()}
        for core in super().cores(kinds, groups, controls, rank, prefix):
            routes = dict(core.routes)
            for number, partner in enumerate(core.partners):
                renamed = down if number else up if core.sub_index else {}
                routes[PAIR_MODE + number * ids] = Route((core.name,), (partner,), routes[2].latency_ticks, renamed)
            yield replace(core, routes=routes)

    def race_remedy(self, first: PipeId, second: PipeId) -> str:
        remedy = super().race_remedy(first, second)
        if first.core is second.core:
            return f"{remedy}, or lock one mutex around each"
        return remedy.replace("cross_wait(id)", f'cross_wait(id, "{second.name}")')
