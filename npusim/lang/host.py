"""Runs a kernel's host code, which gives the plan of its launch."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from npusim.errors import fault
from npusim.isa.dtypes import Array
from npusim.lang.driver import kernel_code
from npusim.lang.generators import tracking
from npusim.lang.kernel import Kernel
from npusim.lang.launch import BaseLaunch
from npusim.lang.stale_stages import Report, StaleStages
from npusim.lang.tensors import Input, Output
from npusim.program.plan import LaunchPlan
from npusim.targets.target import Hardware, Target


def runs_on(kernel: Kernel | type[Kernel], family: type[Target[Any]]) -> bool:
    return issubclass(family, kernel._launch_class._target_class)


def plan_launch(
    kernel: Kernel,
    chip: Hardware,
    declared: Mapping[str, Input | Output],
    tables: Mapping[str, Array],
    allocation_of: Callable[[str], str] = lambda name: name,
) -> LaunchPlan:
    """`allocation_of` gives each GM tensor its name on the device. Launches share the tensors that get one name."""
    with kernel_code():
        launch: Any = kernel._launch_class(chip, declared, tables, allocation_of)
        kernel.launch(launch)
    plan: LaunchPlan = launch._plan
    if not plan.programs:
        raise fault("illegal", "the kernel's launch method never calls launch.start")
    plan.checked = partial(_checked, launch)
    return plan


def _checked(launch: BaseLaunch[Any], report: Report) -> AbstractContextManager[None]:
    stale_stages = StaleStages(report)
    for core in launch._cores:
        core._stale_stages = stale_stages
    return tracking(launch._programs)
