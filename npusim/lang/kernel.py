"""The base class of kernels, and the tensors that they declare."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from npusim.errors import ConfigError
from npusim.fields import Section
from npusim.hardware import Chip
from npusim.isa.dtypes import Array

if TYPE_CHECKING:
    import numpy as np

    from npusim.lang.launch import Launch

Shape = tuple[int, ...]
Draw = Callable[["np.random.Generator", Shape], Array]


@dataclass(frozen=True)
class Input:
    """A tensor that the user gives, or that `draw` makes from the seed (floats: standard normal).

    Whoever gives it must also give those in `requires`.

    The user and the reference see it row-major, in `shape`. `layout` is how its last two axes lie in GM, and so
    in `Launch.tensors`: "col" swaps them, and "nz" makes them [strips, rows, 32 bytes], padded with zeros.
    """

    shape: Shape
    dtype: str
    draw: Draw | None = None
    requires: tuple[str, ...] = ()
    bypass_l2: bool = False
    layout: Literal["row", "col", "nz"] = "row"


@dataclass(frozen=True)
class Table(Input):
    """An input that steers the schedule. It exists even without values, in `Launch.tables`."""


@dataclass(frozen=True)
class Output:
    """A tensor that the kernel writes. It passes if its RMS error is within `tolerance` of the reference's RMS.

    The default tolerance follows the type: 0.2% for fp16, 1% for bf16, 0.01% for fp32, none for integers.
    """

    shape: Shape
    dtype: str
    tolerance: float | None = None
    bypass_l2: bool = False


class Kernel(Section):
    """A kernel's fields are the keys of its config block. A subclass needs `inputs`, `outputs` and `launch`."""

    type: str = ""
    _on_gpu: ClassVar[bool] = False

    def __hash__(self) -> int:
        """By identity, so that a method can be a stage even if a field is a list."""
        return id(self)

    def fitted(self, chip: Chip) -> Self:
        """The kernel with those defaults settled that depend on the chip. The resolved config states them."""
        return self

    def _lacks(self, method: str) -> ConfigError:
        problem = f"class {self.__class__.__name__} has no method {method}; a kernel needs inputs, outputs and launch"
        return ConfigError(problem, key=("type",), value=self.type)

    def inputs(self, given: Mapping[str, Shape]) -> Mapping[str, Input]:
        """`given` has the shapes of the user's tensors, for an extent that is theirs to choose."""
        raise self._lacks("inputs(self, given)")

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        """An output that has an input's name updates that input in place."""
        raise self._lacks("outputs(self, inputs)")

    def launch(self, launch: "Launch") -> None:
        """Allocates buffers and workspace, and starts the cores' programs."""
        raise self._lacks("launch(self, launch)")

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        """Raises ConfigError, with the table's name and the entry's index as its key, for a bad entry."""

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        """The outputs in float64, by the plainest method. They only check the simulated ones."""
        return {}

    def flops(self) -> tuple[int, str]:
        """Useful operations on the cube, two for each multiply-add, and their operands' type."""
        return 0, "fp16"

    def instruction_estimate(self) -> int:
        """About how many tile instructions a run takes, for the progress bar and the memory check."""
        return 0

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        """For `tune`: the values to try for keys of `schedule`. Combinations that are refused are dropped."""
        return {}

    def validation(self, chip: Chip) -> str:
        """How far this kernel and schedule have been compared with silicon."""
        return "not compared with silicon"
