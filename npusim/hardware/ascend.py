"""The constants of an Ascend A2 or A3 chip. docs/hardware.md says how each one is used."""

from typing import Annotated, Literal

from pydantic import Field

from npusim.fields import Count, Cycles, Number, Rate, Section

Kib = Annotated[int, Field(ge=1, le=2**20), Number]


class GmPort(Section):
    """One core's connection to global memory, in one direction."""

    bytes_per_cycle: Rate = Field(description="Streaming rate when L2 holds the data")
    miss_bytes_per_cycle: Rate = Field(description="Streaming rate when it does not")
    request_cycles: Cycles = Field(description="Least time for each part of a row that lies in one L2 line")
    burst_cycles: Cycles = Field(0, description="Added to the streaming time at each jump to another address")
    min_cycles: Cycles = Field(description="Least time an instruction occupies the pipe")
    latency_cycles: Cycles = Field(description="From leaving the pipe to being complete")


class LocalPath(Section):
    """A path between two buffers of one core."""

    bytes_per_cycle: Rate
    gap_cycles: Cycles = Field(description="Added to each hardware load")
    latency_cycles: Cycles


class VectorCost(Section):
    """Cycles a 256-byte repeat without bank conflicts, and the fixed part that a barrier exposes."""

    fp32_cycles: Cycles
    fp16_cycles: Cycles
    latency_cycles: Cycles


class VectorCosts(Section):
    add: VectorCost
    mul: VectorCost
    max: VectorCost
    div: VectorCost
    adds: VectorCost
    muls: VectorCost
    maxs: VectorCost
    axpy: VectorCost
    abs: VectorCost
    exp: VectorCost
    ln: VectorCost
    sqrt: VectorCost
    cast: VectorCost
    repeat_max: VectorCost
    repeat_sum: VectorCost
    block_max: VectorCost
    block_sum: VectorCost
    brcb: VectorCost
    copy_ub: VectorCost
    gather: VectorCost


class Links(Section):
    """How the chips of one machine reach each other's memory."""

    topology: Literal["mesh", "switch"] = Field(description="A link for each pair, or one port for each rank")
    ranks: Annotated[int, Field(ge=1, le=1024), Number] = Field(description="The most chips, or dies, that it joins")
    package_ranks: Count = Field(description="Neighbours in one package have a link of their own, past the switch")
    write_gb_per_s: Rate = Field(description="Of a link or a port, in one direction")
    read_gb_per_s: Rate
    round_trip_us: Cycles = Field(description="Added to a remote transfer's latency. A signal takes half of it")


class Chip(Section):
    """An Ascend chip: cube cores with two vector cores each, sharing L2 and HBM."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    base: str | None = Field(None, description="The preset that this chip derives from")

    cube_cores: Annotated[int, Field(ge=1, le=1024), Number]
    clock_mhz: Rate
    launch_us: Cycles = Field(description="Dispatch and completion of one kernel on one core group")
    dispatch_us: Cycles = Field(0, description="Added to the launch for each further core group")
    mixed_launch_us: Cycles = Field(0, description="Added to it for a kernel that has both cube and vector programs")

    l1_kib: Kib
    l0a_kib: Kib
    l0b_kib: Kib
    l0c_kib: Kib
    ub_kib: Kib

    hbm_gb_per_s: Rate = Field(description="Sustained by reads; write-backs take their time from it too")
    hbm_latency_cycles: Cycles = Field(description="Added to a read that misses L2")
    hbm_write_cost: Rate = Field(1, description="HBM time of a byte written, in that of a byte read")
    same_address_cycles: Cycles = Field(
        0, description="HBM time of each request that bypasses L2 while another core reads the same tile"
    )
    l2_mib: Rate
    l2_read_bytes_per_cycle: Rate = Field(description="Whole chip")
    l2_write_bytes_per_cycle: Rate = Field(description="Whole chip")

    gm_to_l1: GmPort
    gm_to_l1_nz: GmPort = Field(description="With conversion from ND to NZ")
    gm_to_ub: GmPort
    ub_to_gm: GmPort
    l0c_to_gm: GmPort
    l1_to_l0a: LocalPath
    l1_to_l0b: LocalPath
    l0c_to_l1: LocalPath
    cube_vector_bytes_per_cycle: Cycles = Field(description="A direct path from L0C to UB and UB to L1; 0: none")

    cube_macs_per_cycle: Count = Field(description="16-bit; int8 doubles it and fp32 quarters it")
    mmad_gap_cycles: Cycles
    mmad_latency_cycles: Cycles
    unit_flag_cycles: Annotated[Cycles, Field(gt=0)] = Field(description="How far a follower trails")

    vector_bytes_per_cycle: Rate
    vector_min_cycles: Cycles = Field(description="Least time a vector instruction occupies the pipe")
    vector_write_conflict_cycles: Cycles = Field(description="Added a repeat when a write meets a read's bank")
    vector_costs: VectorCosts
    saturate: bool = Field(description="16-bit results clamp, and NaN becomes 0, as in the chip's default mode")

    issue_cycles: Cycles = Field(description="Scalar time to issue one hardware instruction")
    flag_issue_cycles: Cycles = Field(description="Scalar time to issue a set, a wait or a barrier")
    scalar_access_cycles: Cycles = Field(description="One scalar load or store")
    cross_core_cycles: Annotated[Cycles, Field(gt=0)] = Field(description="From a cross-core set to its arrival")

    links: Links | None = Field(None, description="Needed only by a kernel that runs on several ranks")

    @property
    def buffer_bytes(self) -> dict[str, int]:
        sizes_kib = {
            "L1": self.l1_kib,
            "L0A": self.l0a_kib,
            "L0B": self.l0b_kib,
            "L0C": self.l0c_kib,
            "UB": self.ub_kib,
        }
        return {space: kib * 1024 for space, kib in sizes_kib.items()}

    def peak_tflops(self, dtype: str) -> float:
        """What all cube cores reach together on operands of this type."""
        macs = self.cube_macs_per_cycle * {"int8": 2, "fp32": 0.25}.get(dtype, 1)
        return 2 * macs * self.cube_cores * self.clock_mhz / 1e6
