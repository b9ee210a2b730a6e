"""The constants that an Ascend 950 has besides those of an A2. docs/ascend-950.md says how each one is used."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, create_model

from npusim.fields import Count, Cycles, Rate, Section, Whole
from npusim.isa.functions.operations import TABLE
from npusim.targets.ascend_a2.chip import Chip, LocalPath
from npusim.targets.target import Kib


class QueueDepths(Section):
    """The ops that each pipe's queue holds."""

    mte1: Count
    mte2: Count
    mte3: Count
    m: Count
    fix: Count
    v: Count


class OperationCost(Section):
    latency_cycles: Annotated[Count, Field(ge=4, le=1000)]
    interval_cycles: Annotated[Count, Field(le=100)] = Field(
        description="Of arithmetic: the time for which it blocks its unit on one port. Of an access: its turns at UB"
    )


# There is a key for each cost class of the operations.
if TYPE_CHECKING:
    OperationCosts = Any
else:
    OperationCosts = create_model(
        "OperationCosts", __base__=Section, **{each.cost_class: (OperationCost, ...) for each in TABLE.values()}
    )


class VectorUnit(Section):
    """How the vector unit runs a vector function."""

    start_cycles: Whole
    drain_cycles: Whole
    loop_entry_cycles: Whole = Field(description="Time of dispatch to enter a loop, not for each trip")
    dispatch_width: Count = Field(description="Operations per cycle, in order")
    physical_registers: Annotated[Count, Field(ge=34)] = Field(description="For renaming")
    queue_depth: Count = Field(description="Arithmetic and stores that have been dispatched, but have not started")
    costs: OperationCosts


class Chip950(Chip):
    """An Ascend 950: its cube and vector cores have direct paths, and its vector unit computes in registers."""

    family: Literal["ascend-950"] = "ascend-950"  # type: ignore[assignment]
    has_vector_functions: ClassVar[bool] = True
    has_fp8_mmad: ClassVar[bool] = True
    has_bank_conflicts: ClassVar[bool] = False

    cube_vector_bytes_per_cycle: Rate = Field(description="Rate of the direct paths L0C to UB and UB to L1")
    scale_kib: Kib = Field(description="The buffer of MX scales beside L0A, and the one beside L0B")
    scale_bytes_per_cycle: Rate = Field(description="From L1 to those buffers")
    cube_vector_gap_cycles: Cycles = Field(description="Extra time per hardware instruction on a direct path")
    l0c_to_ub_latency_cycles: Cycles
    ub_to_l1_latency_cycles: Cycles
    l1_to_ub: LocalPath
    ub_same_address_share: Cycles = Field(description="The part of same_address_cycles that a read to UB pays")
    refetches_straddled_lines: bool = Field(description="A burst that straddles lines misses as a whole, as on an A2")
    fp32_mmad_cycles: Cycles = Field(description="Time of a fractal of fp32 operands, relative to that of other types")
    vector_call_cycles: Cycles = Field(description="Extra time of a vector call in the A2's style")
    vector_unit: VectorUnit
    queue_depths: QueueDepths

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return super().buffer_bytes | dict.fromkeys(("SCALE_A", "SCALE_B"), self.scale_kib * 1024)

    def peak_tflops(self, dtype: str) -> float:
        relative = {"int8": 2, "fp8": 2, "fp32": 0.5 / (self.fp32_mmad_cycles or 1)}.get(dtype, 1)
        return super().peak_tflops("fp16") * relative
