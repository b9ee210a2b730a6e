"""The constants of an Ascend A2 or A3 chip. docs/hardware.md says how each one is used."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, create_model

from npusim.fields import Count, Cycles, Rate, Section
from npusim.isa import vector
from npusim.program.cost import GmPort
from npusim.targets.target import CoreCount, Hardware, Kib


class LocalPath(Section):
    """A path between two buffers of one core."""

    bytes_per_cycle: Rate
    gap_cycles: Cycles = Field(description="Extra time per hardware load instruction")
    latency_cycles: Cycles


class VectorCost(Section):
    """Cycles per 256-byte repeat without bank conflicts, and the latency that a barrier waits for."""

    fp32_cycles: Cycles
    fp16_cycles: Cycles
    latency_cycles: Cycles


# There is a key for each cost class of the vector table.
if TYPE_CHECKING:
    VectorCosts = Any
else:
    VectorCosts = create_model(
        "VectorCosts", __base__=Section, **{d.cost_class: (VectorCost, ...) for d in vector.TABLE.values()}
    )


class AiCpu(Section):
    """The time that a scheduler thread of a tile graph spends on each action."""

    dispatch_cycles: Cycles = Field(200, description="Per task")
    poll_cycles: Cycles = Field(240, description="Per core that holds a task, in each round")
    release_cycles: Cycles = Field(390, description="Per edge of the graph")


class Links(Section):
    """How the chips of one machine reach each other's memory."""

    topology: Literal["mesh", "switch"] = Field(description="mesh: a link per pair of ranks; switch: a port per rank")
    ranks: CoreCount = Field(description="The most chips, or dies, that it joins")
    package_ranks: Count = Field(description="Ranks per package; they have a direct link, and bypass the switch")
    write_gb_per_s: Rate = Field(description="Per link or port, in one direction")
    read_gb_per_s: Rate
    round_trip_us: Cycles = Field(description="Extra latency of a remote transfer. A signal takes half of it")


class Chip(Hardware):
    """An Ascend chip: cube cores with two vector cores each, which share L2 and HBM."""

    family: Literal["ascend-a2"] = "ascend-a2"
    # What a later family changes, for the kernels that run on both.
    has_vector_functions: ClassVar[bool] = False
    has_fp8_mmad: ClassVar[bool] = False
    has_bank_conflicts: ClassVar[bool] = True

    cube_cores: CoreCount
    dispatch_us: Cycles = Field(0, description="Extra launch time of a mixed kernel per core group after the first")
    start_gap_ratio: Cycles = Field(
        1, description="Time from one core group's start to the next's, in any kernel, relative to dispatch_us"
    )
    cube_launch_ratio: Cycles = Field(
        1, description="Launch time of a kernel of cube cores alone, relative to launch_us"
    )
    mixed_launch_us: Cycles = Field(0, description="Extra launch time of a kernel with both cube and vector programs")

    l1_kib: Kib
    l0a_kib: Kib
    l0b_kib: Kib
    l0c_kib: Kib
    ub_kib: Kib
    bt_kib: Kib = Field(description="The bias table")
    fb_kib: Kib = Field(description="The buffer of fixpipe's scales")

    l2_shared_by_writes: bool = Field(False, description="Writes take their part of l2_read_bytes_per_cycle too")
    l2_partitions: CoreCount = Field(1, description="Consecutive core groups share that rate in this many equal parts")
    l2_load_slowdown: Cycles = Field(0, description="How much longer a port takes when its partition is fully loaded")
    l2_load_window_cycles: Rate = Field(1000, description="Time constant of the moving average of that load")
    l2_split_cycles: Cycles = Field(0, description="Time of all of L2 per extra piece of a burst that is not aligned")
    port_split_cycles: Cycles = Field(0, description="Time of the core's port per such piece")
    hbm_write_cost: Rate = Field(1, description="Cost of an HBM write relative to a read, while reads are under way")
    same_address_cycles: Cycles = Field(
        0, description="HBM time per request that bypasses L2 while another core reads the same tile"
    )

    gm_to_l1: GmPort
    gm_to_l1_nz: GmPort = Field(description="With conversion from ND to NZ")
    gm_to_ub: GmPort
    ub_to_gm: GmPort
    l0c_to_gm: GmPort
    l1_to_l0a: LocalPath
    l1_to_l0b: LocalPath
    l0c_to_l1: LocalPath
    l1_to_tables: LocalPath = Field(description="To the bias table, and to the buffer of fixpipe's scales")
    cube_vector_bytes_per_cycle: Cycles = Field(description="Rate of the direct paths L0C to UB and UB to L1; 0: none")

    cube_macs_per_cycle: Count = Field(description="For 16-bit types; int8 doubles it, and fp32 has a quarter")
    mmad_gap_cycles: Cycles
    mmad_latency_cycles: Cycles
    unit_flag_cycles: Annotated[Cycles, Field(gt=0)] = Field(
        description="Delay between mmad and fixpipe when the unit flag is on"
    )

    vector_bytes_per_cycle: Rate
    vector_min_cycles: Cycles = Field(description="Minimum time for which a vector instruction occupies the pipe")
    vector_write_conflict_cycles: Cycles = Field(
        description="Extra cycles per repeat when a write and a read use the same UB bank"
    )
    vector_costs: VectorCosts
    saturate: bool = Field(description="16-bit results clamp, and NaN becomes 0, as in the chip's saturating mode")

    issue_cycles: Cycles = Field(description="Scalar time to issue one hardware instruction")
    flag_issue_cycles: Cycles = Field(description="Scalar time to issue a set, a wait or a barrier")
    scalar_access_cycles: Cycles = Field(description="Time of one scalar load or store")
    cross_core_cycles: Annotated[Cycles, Field(gt=0)] = Field(description="Time from a cross-core set to its arrival")

    queue_depth_ops: Count = Field(
        1024, description="The scalar unit waits when it is one to two times this many ops ahead of its slowest pipe"
    )
    ai_cpu: AiCpu = Field(default_factory=AiCpu)

    links: Links | None = Field(None, description="Needed only by a kernel that runs on several ranks")

    @property
    def buffer_bytes(self) -> dict[str, int]:
        spaces = "L1", "L0A", "L0B", "L0C", "UB", "BT", "FB"
        return {space: getattr(self, f"{space.lower()}_kib") * 1024 for space in spaces}

    def peak_tflops(self, dtype: str) -> float:
        macs = self.cube_macs_per_cycle * {"int8": 2, "fp32": 0.25}.get(dtype, 1)
        return 2 * macs * self.cube_cores * self.clock_mhz / 1e6
