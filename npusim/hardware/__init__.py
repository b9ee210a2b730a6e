"""Chip descriptions. The presets are YAML files in configs/hardware."""

from npusim.hardware.ascend import Chip, GmPort, LocalPath
from npusim.hardware.hopper import Gpu

__all__ = ["Chip", "GmPort", "Gpu", "LocalPath"]
