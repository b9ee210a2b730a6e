"""Finds the class behind a config's `kernel.type`: a built-in name, or file.py:Class."""

import importlib
import os
import sys
import traceback
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from npusim.errors import ConfigError, choices
from npusim.fields import squashed
from npusim.kernels import BUILT_IN
from npusim.lang import Kernel
from npusim.run import bundled


def anchored(name: Any, folder: Path | None) -> Any:
    """A type in which a file's path no longer depends on the current folder."""
    file, _, class_name = str(name).rpartition(":")
    return f"{bundled.absolute(file, folder)}:{class_name}" if file.endswith(".py") else name


def kernel_class(name: Any) -> tuple[str, type[Kernel]]:
    """The type as the resolved config spells it, and its class."""
    for known, target in BUILT_IN.items():
        if squashed(known) == squashed(str(name)):
            module, _, class_name = target.partition(":")
            return known, getattr(importlib.import_module(module), class_name)
    file, _, class_name = str(anchored(name, None)).rpartition(":")
    if not file.endswith(".py"):
        raise ConfigError(f"unknown kernel; {choices(name, BUILT_IN)}, or file.py:Class", value=name)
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
    """Runs the file afresh each time, so that edits show in a running notebook."""
    module = ModuleType(f"_npusim_kernel_{sha256(os.fsencode(file)).hexdigest()[:12]}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    try:
        exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        line = lines[-1] if lines else getattr(error, "lineno", None) or 1
        raise ConfigError(f"cannot be loaded: {type(error).__name__}: {error}", place=f"{file}:{line}") from None
    return module
