"""Finds the line of a kernel's Python that is issuing an op."""

import contextlib
import sys
from pathlib import Path
from types import FrameType

from npusim.program.ops import Site

# The files to skip on the way from a core's method up to the kernel's line.
SKIPPED_FILES = frozenset([contextlib.__file__, *map(str, Path(__file__).parent.rglob("*.py"))])


def caller() -> Site:
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_filename in SKIPPED_FILES and frame.f_back:
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)
