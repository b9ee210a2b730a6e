"""What the built-in GPU kernels are written with, besides `npusim.lang`. It is not public, and may change."""

from npusim.lang.gpu.cta import Agents, Cta, GpuLaunch
from npusim.lang.gpu.warpgroup import Mbarrier, Warpgroup
from npusim.targets.hopper.gpu import Gpu

__all__ = ["Agents", "Cta", "Gpu", "GpuLaunch", "Mbarrier", "Warpgroup"]
