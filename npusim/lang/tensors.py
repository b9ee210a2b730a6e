"""The tensors that a kernel declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from npusim.isa.dtypes import Array

Shape = tuple[int, ...]
Draw = Callable[["np.random.Generator", Shape], Array]


@dataclass(frozen=True)
class Input:
    """A tensor that the user gives, or that `draw` makes from the seed (floats: standard normal).

    Whoever gives it must also give those in `requires`.

    The user and the reference see it row-major, in `shape`. `layout` is how its last two axes lie in GM, and so
    in `Launch.tensors`: "col" swaps them, and "nz" makes them [strips, rows, 32 bytes], padded with zeros.

    `arrangement` names a special order in which the user supplies the elements, such as NZ pages. Nothing is moved for
    it, but a tensor passes from one kernel to another only if both name the same.
    """

    shape: Shape
    dtype: str
    draw: Draw | None = None
    requires: tuple[str, ...] = ()
    bypass_l2: bool = False
    layout: Literal["row", "col", "nz"] = "row"
    arrangement: str = "row-major"


@dataclass(frozen=True)
class Table(Input):
    """An input that steers the schedule. It exists even without values, in `Launch.tables`."""


@dataclass(frozen=True)
class Output:
    """A tensor that the kernel writes. `tolerance` bounds its RMS error, relative to the reference's RMS.

    Each row and each element has a limit too, which follows from it: see docs/debugging.md. The default tolerance
    follows the type: 0.2% for fp16, 1% for bf16, 0.01% for fp32. For the other types it is 0, which means exact.
    """

    shape: Shape
    dtype: str
    tolerance: float | None = None
    bypass_l2: bool = False
