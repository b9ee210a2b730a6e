"""The 950's cores: the A2's, with waits that hold one pipe, mode 4, mutexes and a queue for each pipe."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from npusim.engine.events import PipeId
from npusim.errors import KernelFault, fault
from npusim.isa.functions.binding import bind
from npusim.isa.functions.function import KEY, Function, length_of
from npusim.isa.functions.operations import REGISTER_BYTES
from npusim.isa.instruction import Instruction
from npusim.isa.tile import Layout
from npusim.program.cores import CoreKind, CoreSpec, Route
from npusim.program.cost import Cost, ticks
from npusim.program.signals import PAIR_MODE, SCALAR, pair_flag
from npusim.targets.ascend_950.chip import Chip950
from npusim.targets.ascend_950.costs import RULES, as_own_function
from npusim.targets.ascend_950.instructions import CHANGED, NEW, REMOVED, SCALE_SPACES
from npusim.targets.ascend_950.scheduler import Timing, schedule
from npusim.targets.ascend_a2.causes import CAUSES
from npusim.targets.ascend_a2.target import AscendA2

_KEPT = {key: each for key, each in AscendA2.instructions.items() if not key.startswith((*REMOVED,))}
_MUTEXES = 28  # of 32; the library reserves the others
_FITTED_RANGES: dict[str, tuple[float, float]] = {
    "cross_core_cycles": (200, 500),
    "hbm_latency_cycles": (100, 500),
    "same_address_cycles": (0, 1),
    "l2_load_slowdown": (0, 1),
    "gm_to_l1_nz.latency_cycles": (200, 500),
    "gm_to_l1_nz.burst_cycles": (0, 8),
    "gm_to_ub.latency_cycles": (200, 500),
}
_OWN_CONSTANTS = {  # by the cause that they are behind
    "vector": ("vector_unit.*", "vector_call_cycles"),
    "direct": ("l0c_to_ub_*", "ub_to_l1_*", "l1_to_ub.*"),
}


class Ascend950(AscendA2):
    name = "ascend-950"
    hardware = Chip950
    reference_preset = "ascend-950pr"
    instructions = _KEPT | CHANGED | NEW
    cost_rules = RULES
    layouts = AscendA2.layouts | {"L0A": AscendA2.layouts["L0B"], **dict.fromkeys(SCALE_SPACES.values(), Layout(32))}
    fitted_ranges = _FITTED_RANGES
    causes = CAUSES | {
        key: CAUSES[key]._replace(constants=(*CAUSES[key].constants, *own)) for key, own in _OWN_CONSTANTS.items()
    }

    chip: Chip950

    def __init__(self, chip: Chip950) -> None:
        super().__init__(chip)
        self._has_own_instructions = self._has_older_calls = False
        self._functions: dict[Function, Timing] = {}
        pipes = tuple(pipe for pipe in self.cube.pipes if pipe != "MTE3")
        cube = replace(self.cube, pipes=pipes, flag_pipes=(*pipes, SCALAR), missing_flags=())
        self.cube = self._extended(cube, partners=2)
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
        if key == KEY:
            return self._vector_function(operands[0], operands[1:])
        instruction, cost = super().instruction(key, operands)
        self._has_own_instructions |= key in NEW or (cost.pipe == "M" and operands[1].dtype == "fp8")
        if cost.pipe != "V":
            return instruction, cost
        self._has_older_calls = True
        return instruction, as_own_function(self.chip, cost)

    def _vector_function(self, function: Function, operands: Sequence[Any]) -> tuple[Instruction, Cost]:
        timing = self._functions[function] = schedule(function, self.chip.vector_unit)
        cycles = timing.cycles * REGISTER_BYTES / self.chip.vector_bytes_per_cycle
        return bind(function, operands), Cost("V", "vector", ticks(cycles))

    def lacks(self, key: str) -> KernelFault:
        remedy = "".join(f"; {each}" for start, each in REMOVED.items() if key.startswith(start))
        return fault("illegal", super().lacks(key).findings[0].message + remedy)

    def vector_functions(self) -> list[dict[str, Any]]:
        by_length = sorted(self._functions.items(), key=lambda pair: pair[1].cycles)
        longest = {function.name: (function, timing) for function, timing in by_length}.values()
        slower = REGISTER_BYTES / self.chip.vector_bytes_per_cycle
        return [
            {
                "name": function.name,
                "operations": length_of(function.body),
                "cycles": round(timing.cycles * slower),
                "bound_cycles": {name: round(cycles * slower) for name, cycles in Counter(timing.bounds).most_common()},
            }
            for function, timing in sorted(longest, key=lambda pair: -pair[1].cycles)
        ]

    def warnings(self) -> list[str]:
        if self._has_own_instructions or self._functions:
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
