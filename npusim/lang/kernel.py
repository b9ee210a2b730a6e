"""The base class of kernels."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from npusim.errors import ConfigError
from npusim.fields import Section
from npusim.isa.dtypes import Array
from npusim.lang.launch import BaseLaunch, Launch
from npusim.lang.tensors import Input, Output, Shape
from npusim.targets.ascend_a2.chip import Chip


class Kernel(Section):
    """A kernel's fields are the keys of its config block. A subclass needs `inputs`, `outputs` and `launch`."""

    type: str = ""
    _launch_class: ClassVar["builtins.type[BaseLaunch[Any]]"] = Launch  # it decides which chips the kernel runs on

    def __hash__(self) -> int:
        """By identity, so that a method can be a stage even if a field is a list."""
        return id(self)

    def fitted(self, chip: Chip) -> Self:
        """The kernel with its chip-dependent defaults filled in. The resolved config states them."""
        return self

    def _missing_method(self, method: str) -> ConfigError:
        problem = f"class {self.__class__.__name__} has no method {method}; a kernel needs inputs, outputs and launch"
        return ConfigError(problem, key=("type",), value=self.type)

    def inputs(self, given: Mapping[str, Shape]) -> Mapping[str, Input]:
        """`given` has the shapes of the user's tensors, for a size that the user may choose."""
        raise self._missing_method("inputs(self, given)")

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        """An output that has an input's name updates that input in place."""
        raise self._missing_method("outputs(self, inputs)")

    def launch(self, launch: Launch) -> None:
        """Allocates buffers and workspace, and starts the cores' programs."""
        raise self._missing_method("launch(self, launch)")

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        """Raises ConfigError, with the table's name and the entry's index as its key, for a bad entry."""

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        """The outputs in float64, by the plainest method. They only check the simulated ones.

        Errors are relative to the RMS of their row. Where that is the wrong scale, as when large terms cancel, add
        the entry "NAME.scale": the size of the terms of each element, in any shape that broadcasts to the output's.

        An output of ranked positions, as from a top-k, may swap entries with nearly equal scores. Add "NAME.scores",
        the score of every position, and the entries are compared by those.

        If the method has a parameter `precision`, it is first called with `np.float32` for it, which is quicker. Only
        outputs that are not then well within their limits are checked again, with `np.float64`.
        """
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

    def warnings(self) -> Sequence[str]:
        """Warnings about input that was accepted, but may be a mistake. They go to the summary."""
        return ()

    def validation(self, chip: Chip) -> str:
        """A sentence for the summary. A built-in kernel has one where it goes beyond the schedule that was timed."""
        return "not compared with silicon"
