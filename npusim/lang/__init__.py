"""The kernel API: everything that a kernel, built in or a user's, is written with. See docs/kernel-api.md."""

from npusim.errors import ConfigError
from npusim.fields import Count, Lengths, LengthsOrZero, Positive, Section, Whole
from npusim.isa.dtypes import ITEM_BYTES, Array
from npusim.isa.functions.function import VectorRegister
from npusim.isa.register import Index
from npusim.isa.tile import Tile, ceil_div, round_up
from npusim.lang.core import Core, Program
from npusim.lang.cube import CubeCore
from npusim.lang.deal import Deal
from npusim.lang.dispatch import Channel, TaskQueue
from npusim.lang.flags import Flag
from npusim.lang.kernel import Kernel
from npusim.lang.launch import Launch
from npusim.lang.remote import Signals, SymmetricHeap
from npusim.lang.ring import Ring
from npusim.lang.scalar import Scalar
from npusim.lang.stages import stage
from npusim.lang.tensors import Input, Output, Table
from npusim.lang.vector import VectorCore
from npusim.lang.vector_function import VectorFunction
from npusim.targets.ascend_a2.chip import Chip

__all__ = [
    "ITEM_BYTES",
    "Array",
    "Channel",
    "Chip",
    "ConfigError",
    "Core",
    "Count",
    "CubeCore",
    "Deal",
    "Flag",
    "Index",
    "Input",
    "Kernel",
    "Launch",
    "Lengths",
    "LengthsOrZero",
    "Output",
    "Positive",
    "Program",
    "Ring",
    "Scalar",
    "Section",
    "Signals",
    "SymmetricHeap",
    "Table",
    "TaskQueue",
    "Tile",
    "VectorCore",
    "VectorFunction",
    "VectorRegister",
    "Whole",
    "ceil_div",
    "round_up",
    "stage",
]
