"""Chip descriptions. The presets are YAML files in configs/hardware."""

from npusim.hardware.ascend import Chip, GmPort, LocalPath

__all__ = ["Chip", "GmPort", "LocalPath"]
