"""The constants of a Hopper GPU. docs/hopper.md says how each one is used."""

from typing import Literal

from pydantic import Field

from npusim.fields import Count, Cycles, Rate
from npusim.targets.target import CoreCount, Hardware, Kib


class Gpu(Hardware):
    """A Hopper GPU: SMs that share L2 and HBM."""

    family: Literal["hopper"] = "hopper"

    sms: CoreCount
    cta_start_cycles: Cycles = Field(description="Time from a free slot on an SM to a CTA's first instruction")

    smem_kib: Kib = Field(description="Shared memory per SM. 1 KiB of it is reserved for each CTA")
    register_kib: Kib

    copy_bytes_per_cycle: Rate = Field(description="Rate of one CTA's copies, and of one warpgroup's stores")
    copy_issue_cycles: Cycles = Field(description="Minimum time for which a copy occupies its queue")
    tma_latency_cycles: Cycles = Field(description="Latency of a copy from L2, until the warps on its mbarrier wake")
    load_latency_cycles: Cycles = Field(description="Latency of LDGSTS or a plain load from L2")
    cluster_bytes_per_cycle: Rate = Field(description="Rate of a warpgroup's stores to another SM's shared memory")
    cluster_latency_cycles: Cycles = Field(description="Latency of such a store, and of a cluster's barrier")

    tensor_flops_per_cycle: Count = Field(description="Per SM, for 16-bit types; fp8 doubles it")
    wgmma_gap_cycles: Cycles = Field(description="Tensor core time that is lost per group of wgmmas")
    wgmma_latency_cycles: Cycles = Field(description="Time from a group's last wgmma to the end of the wait for it")
    mufu_per_cycle: Rate = Field(description="Exponentials per SM")
    fp32_per_cycle: Rate = Field(description="Adds or multiplies that an SM sustains. A maximum counts as two")
    softmax_fixed_cycles: Cycles = Field(description="A warpgroup's shuffles, addressing and loop control per tile")
    epilogue_fixed_cycles: Cycles = Field(description="A warpgroup's stall per block of rows; it occupies no unit")

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return {"SMEM": (self.smem_kib - 1) * 1024, "REG": self.register_kib * 1024}

    def peak_tflops(self, dtype: str) -> float:
        return self.tensor_flops_per_cycle * (2 if dtype == "fp8" else 1) * self.sms * self.clock_mhz / 1e6
