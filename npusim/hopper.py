"""Calculators for NVIDIA's attention kernels. They simulate nothing. See docs/hopper-selection.md."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from pydantic import create_model

from npusim.fields import Section
from npusim.kernels.attention.hopper import selection, traits
from npusim.kernels.attention.hopper.selection import KernelSelection
from npusim.kernels.attention.hopper.traits import KernelTraits, SharedMemory
from npusim.run.validate import validated

__all__ = ["KernelSelection", "KernelTraits", "SharedMemory", "kernel_traits", "select_kernel"]

_F = TypeVar("_F", bound=Callable[..., Any])


def _checked(function: _F) -> _F:
    """Holds the arguments to their annotations, with the spellings and the messages of a config's keys."""
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
    }
    model = create_model(function.__name__, __base__=Section, **fields)

    @functools.wraps(function)
    def call(**arguments: Any) -> Any:
        return function(**dict(validated(model, arguments)))

    call.__module__ = __name__  # where pickle must look for it
    return cast(_F, call)


kernel_traits = _checked(traits.kernel_traits)
select_kernel = _checked(selection.select_kernel)
