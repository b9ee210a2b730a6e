"""What the simulator needs to know about a family of chips."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatch
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import Field

from npusim.engine.events import PipeId
from npusim.engine.machine import Machine
from npusim.engine.memory import MemorySpec
from npusim.errors import KernelFault, fault
from npusim.fields import Cycles, Number, Rate, Section
from npusim.isa.instruction import Definition, Instruction
from npusim.isa.tile import Layout
from npusim.program.cost import TICKS_PER_CYCLE, Cost
from npusim.targets.causes import Cause

Kib = Annotated[int, Field(ge=1, le=2**20), Number]
CoreCount = Annotated[int, Field(ge=1, le=1024), Number]
Rule = Callable[..., Cost]  # of the chip and an instruction's operands
Utilisation = tuple[dict[str, float], dict[str, dict[str, list[int]]]]


class Hardware(Section):
    """The constants that every chip has. A family's subclass adds its own."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    base: str | None = Field(None, description="The preset that this chip derives from")
    family: str

    clock_mhz: Rate = Field(description="Sustained under load")
    launch_us: Cycles = Field(description="Dispatch and completion of one kernel on one core group")

    hbm_gb_per_s: Rate = Field(description="Sustained read rate; write-backs share it")
    hbm_latency_cycles: Cycles = Field(description="Extra latency of a read that misses L2")
    l2_mib: Rate
    l2_read_bytes_per_cycle: Rate = Field(description="For the whole chip; on Ascend presets, writes share it")
    l2_write_bytes_per_cycle: Rate = Field(description="Limit on writes alone, for the whole chip")

    @property
    @abstractmethod
    def buffer_bytes(self) -> dict[str, int]:
        """The capacity of each of a core's buffers."""

    @abstractmethod
    def peak_tflops(self, dtype: str) -> float:
        """What all matrix units reach together on operands of this type."""


class Ratio(NamedTuple):
    """One of a summary's `ratios`: how busy a pipe, or a unit, of one kind of core is."""

    kind: str
    pipe: str
    label: str


class Compute(NamedTuple):
    """A kind of core in a summary's `cores`."""

    kind: str
    pipe: str  # the pipe or unit that computes
    per_group: int
    noun: str


H = TypeVar("H", bound=Hardware)


class Target(ABC, Generic[H]):
    """The class describes a family. An instance applies the family's rules to one chip's constants."""

    name: ClassVar[str]  # a hardware file's `family`
    hardware: ClassVar[type[Hardware]]
    groups_key: ClassVar[str]  # the hardware key that counts core groups
    reference_preset: ClassVar[str]
    inherited_keys: ClassVar[tuple[str, ...]] = ()  # a chip file that lacks them gets those of the reference preset
    instructions: ClassVar[Mapping[str, Definition]]
    cost_rules: ClassVar[Mapping[str, Rule]]  # by cost class
    layouts: ClassVar[Mapping[str, Layout]]  # of a core's buffers
    line_bytes: ClassVar[int]  # of L2
    fitted_ranges: ClassVar[Mapping[str, tuple[float, float]]]  # the constants that `calibrate` fits

    long_us: ClassVar[int]  # below this time, a kernel is mostly its fixed costs, so its error is reported apart

    # For reports, which have only a run's summary and its trace.
    causes: ClassVar[Mapping[str, Cause]]
    ratios: ClassVar[Mapping[str, Ratio]]
    compute: ClassVar[Sequence[Compute]]
    main_pipes: ClassVar[Sequence[str]]  # where a core computes; a timeline names the stages on them
    matmul_text: ClassVar[str]
    has_msprof: ClassVar[bool] = False

    def __init__(self, chip: H) -> None:
        self.chip = chip
        self.groups: int = getattr(chip, self.groups_key)

    @classmethod
    def cause_of(cls, key: str) -> str | None:
        """The cause of the critical path that a hardware key belongs to."""
        return next((name for name, cause in cls.causes.items() if any(fnmatch(key, p) for p in cause.constants)), None)

    def instruction(self, key: str, operands: Sequence[Any]) -> tuple[Instruction, Cost]:
        definition = self.instructions.get(key)
        if definition is None:
            raise self.lacks(key)
        bound = definition.bind(operands, getattr(self.chip, "saturate", False))
        return bound, self.cost_rules[definition.cost_class](self.chip, *operands)

    def lacks(self, key: str) -> KernelFault:
        """For an instruction that only another family has."""
        return fault("illegal", f"{self.chip.name} has no {key.replace('>', ' to ')}")

    def warnings(self) -> list[str]:
        """Sentences for the summary, on the instructions that have been asked of this instance."""
        return []

    def vector_functions(self) -> list[dict[str, Any]]:
        """For the summary: the longest one of each name that has been asked of this instance, and what bounds it."""
        return []

    def launch_ticks(self, time_us: float) -> int:
        """A core starts on a whole cycle."""
        return round(time_us * self.chip.clock_mhz) * TICKS_PER_CYCLE

    @property
    def memory(self) -> MemorySpec:
        constants = {key: value for key, value in self.chip if key in MemorySpec._fields}
        return MemorySpec(self.line_bytes, self.groups, **constants)

    @abstractmethod
    def utilisation(self, machine: Machine) -> Utilisation:
        """A finished launch's `ratios` and `cores` for the summary, the second in ticks."""

    @abstractmethod
    def race_remedy(self, first: PipeId, second: PipeId) -> str:
        """How a kernel can order two accesses that race."""
