"""Finds the line of a kernel's Python that is issuing an op."""

import contextlib
import sys
from pathlib import Path
from types import FrameType

from npusim.program.ops import Site

# The files to skip on the way from a core's method up to the kernel's line.
SKIPPED_FILES = frozenset([contextlib.__file__, *map(str, Path(__file__).parent.rglob("*.py"))])
_LIBRARIES = {"npusim", "numpy", "pydantic", "pydantic_core", *sys.stdlib_module_names}


def is_kernel_module(name: str | None) -> bool:
    """Whether a module is a kernel's, built in or a user's, and not ours or a library's."""
    return str(name).partition(".")[0] not in _LIBRARIES or str(name).startswith("npusim.kernels.")


def caller() -> Site:
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_filename in SKIPPED_FILES and frame.f_back:
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)
