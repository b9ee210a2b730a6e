"""A cycle-approximate simulator of Ascend NPUs. These names and `npusim.lang` are the public ones."""

from npusim.api import Result, load, simulate
from npusim.errors import ConfigError, KernelFault
from npusim.run.config import Config
from npusim.version import __version__

__all__ = ["Config", "ConfigError", "KernelFault", "Result", "__version__", "load", "simulate"]
