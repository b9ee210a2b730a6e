"""The constants of a Hopper GPU. docs/hopper.md says how each one is used."""

from functools import cache
from typing import Annotated, ClassVar

from pydantic import Field

from npusim.fields import Count, Cycles, Number, Rate, Section
from npusim.hardware.ascend import GmPort, Kib


class Gpu(Section):
    """A Hopper GPU: SMs that share L2 and HBM."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    base: str | None = Field(None, description="The preset that this chip derives from")

    sms: Annotated[int, Field(ge=1, le=1024), Number]
    clock_mhz: Rate = Field(description="Sustained under attention's load")
    launch_us: Cycles = Field(description="Dispatch and completion of one kernel")
    cta_start_cycles: Cycles = Field(description="From a free slot on an SM to a CTA's first instruction")

    smem_kib: Kib = Field(description="Shared memory of an SM. Each CTA gives up 1 KiB of it")
    register_kib: Kib

    hbm_gb_per_s: Rate = Field(description="Sustained, shared by reads and write-backs")
    hbm_latency_cycles: Cycles = Field(description="Added to a read that misses L2")
    l2_mib: Rate
    l2_read_bytes_per_cycle: Rate = Field(description="Whole chip")
    l2_write_bytes_per_cycle: Rate = Field(description="Whole chip")
    copy_bytes_per_cycle: Rate = Field(description="Of one CTA's copies, and of one warpgroup's stores")
    copy_issue_cycles: Cycles = Field(description="Least time that a copy takes of its queue")
    tma_latency_cycles: Cycles = Field(description="Of a copy from L2, until the warps on its mbarrier wake")
    load_latency_cycles: Cycles = Field(description="Of LDGSTS or a plain load from L2")
    cluster_bytes_per_cycle: Rate = Field(description="Of a warpgroup's stores to another SM's shared memory")
    cluster_latency_cycles: Cycles = Field(description="Of such a store, and of a cluster's barrier")

    tensor_flops_per_cycle: Count = Field(description="Of an SM, in 16-bit types; fp8 doubles it")
    wgmma_gap_cycles: Cycles = Field(description="Tensor time lost at each group of wgmmas")
    wgmma_latency_cycles: Cycles = Field(description="From a group's last wgmma to the end of the wait for it")
    mufu_per_cycle: Rate = Field(description="Exponentials of an SM")
    fp32_per_cycle: Rate = Field(description="Adds or multiplies that an SM sustains. A maximum counts as two")
    softmax_fixed_cycles: Cycles = Field(description="A warpgroup's shuffles, addresses and loop control for a tile")
    epilogue_fixed_cycles: Cycles = Field(description="Its stall at the end of a block of rows, which holds no unit")

    # What the engine asks of every chip, and this family does not have.
    dispatch_us: ClassVar[float] = 0
    mixed_launch_us: ClassVar[float] = 0
    hbm_write_cost: ClassVar[float] = 1
    same_address_cycles: ClassVar[float] = 0

    @property
    def cube_cores(self) -> int:
        """The number of core groups, under the name that it has on every chip. An SM is one."""
        return self.sms

    @property
    def buffer_bytes(self) -> dict[str, int]:
        """The most that one CTA can have."""
        return {"SMEM": (self.smem_kib - 1) * 1024, "REG": self.register_kib * 1024}

    def port(self, latency_cycles: float) -> GmPort:
        return _port(self.copy_bytes_per_cycle, self.copy_issue_cycles, latency_cycles)

    def peak_tflops(self, dtype: str) -> float:
        """What all tensor cores reach together on operands of this type."""
        return self.tensor_flops_per_cycle * (2 if dtype == "fp8" else 1) * self.sms * self.clock_mhz / 1e6


@cache
def _port(rate: float, min_cycles: float, latency_cycles: float) -> GmPort:
    return GmPort(
        bytes_per_cycle=rate,
        miss_bytes_per_cycle=rate,
        request_cycles=0,
        min_cycles=min_cycles,
        latency_cycles=latency_cycles,
    )
