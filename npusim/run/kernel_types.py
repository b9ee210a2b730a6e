"""Finds the class behind a config's `kernel.type`: a built-in name, or file.py:Class."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from npusim.errors import ConfigError, choices
from npusim.fields import squashed
from npusim.kernels import BY_FAMILY, TYPES
from npusim.lang import Kernel
from npusim.lang.driver import user_frames
from npusim.run import bundled


def anchored(name: Any, folder: Path | None) -> Any:
    """A type in which a file's path no longer depends on the current folder."""
    file, _, class_name = str(name).rpartition(":")
    return f"{bundled.absolute(file, folder)}:{class_name}" if file.endswith(".py") else name


def name_of(kernel: type[Kernel]) -> str:
    """The type by which a config finds this class again, if it was defined in a file."""
    file = getattr(sys.modules.get(kernel.__module__), "__file__", None)
    return f"{file}:{kernel.__name__}" if file else kernel.__name__


def kernel_class(name: Any, family: str = "") -> tuple[str, type[Kernel]]:
    """The type as the resolved config spells it, and its class."""
    for known, target in BY_FAMILY.get(family, TYPES).items():
        if squashed(known) == squashed(str(name)):
            module, _, class_name = target.partition(":")
            return known, getattr(importlib.import_module(module), class_name)
    if family in BY_FAMILY:
        problem = f"must be {', '.join(BY_FAMILY[family])}: the {family} family runs no other kernel"
        raise ConfigError(problem, value=name)
    file, _, class_name = str(anchored(name, None)).rpartition(":")
    if not file.endswith(".py"):
        raise ConfigError(f"unknown kernel; {choices(name, TYPES)}, or file.py:Class", value=name)
    if not os.path.isfile(file):
        raise ConfigError(f"there is no file {file}", value=name)
    classes = {
        key: value
        for key, value in vars(_load(file)).items()
        if isinstance(value, type) and issubclass(value, Kernel) and value is not Kernel
    }
    if class_name not in classes:
        raise ConfigError(f"the file has no such subclass of Kernel; {choices(class_name, classes)}", value=name)
    return f"{file}:{class_name}", classes[class_name]


def _load(file: str) -> ModuleType:
    from npusim.run import user_code

    try:
        return user_code.load(Path(file))
    except (Exception, SystemExit) as error:
        raise _as_config_error(error, "cannot be loaded", file) from None


@contextmanager
def checking_keys(kernel_type: str) -> Iterator[None]:
    """Around a kernel's validators. pydantic handles their ValueErrors, and passes on all else."""
    try:
        yield
    except (ValueError, MemoryError):
        raise
    except Exception as error:
        raise _as_config_error(error, "cannot check its keys", kernel_type) from error


def _as_config_error(error: BaseException, problem: str, kernel_type: str) -> ConfigError:
    """An exception from a kernel's code before any run, placed at the last of the kernel's lines."""
    places = [f"{frame.filename}:{frame.lineno}" for frame in user_frames(error)]
    if isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
        places.append(f"{error.filename}:{error.lineno or 1}")
    return ConfigError(f"{problem}: {type(error).__name__}: {error}", place=places[-1] if places else kernel_type)
