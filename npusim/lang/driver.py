"""Runs a kernel's Python for the engine, and pins what goes wrong on the kernel's own lines."""

import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from npusim.engine.ops import Program, Request
from npusim.errors import ConfigError, Finding, KernelFault, Location
from npusim.lang.core import Core
from npusim.lang.recorder import is_plumbing

_FRAMES_SHOWN = 6


def drive(name: str, core: Core, program: Callable[[Any], Any]) -> Program:
    """Each time the program yields, passes on the calls that it has issued, and then its request."""
    take = core._recorder.take
    try:
        steps = program(core)
        reply = None
        while isinstance(steps, Generator):
            try:
                request = steps.send(reply)
            except StopIteration:
                break
            yield take()
            reply = (yield request) if isinstance(request, Request) else None
        yield take()
    except (ConfigError, MemoryError):
        raise
    except Exception as error:
        raise _blamed(error, core=name, stage=core._recorder.label or None) from error


@contextmanager
def kernel_code() -> Iterator[None]:
    """Around a call into a kernel's host code: an exception in it is a fault of the kernel."""
    try:
        yield
    except (ConfigError, MemoryError):
        raise
    except Exception as error:
        raise _blamed(error, skip=1) from error


def _blamed(error: Exception, skip: int = 0, **where: Any) -> KernelFault:
    """The error as a fault at the kernel's lines, innermost first. `skip` leaves out our callers."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_plumbing(frame.filename)]
    lines = tuple(
        Location(file=frame.filename, line=frame.lineno, note=frame.line or None, **(where if depth == 0 else {}))
        for depth, frame in enumerate(reversed(frames[skip:][-_FRAMES_SHOWN:]))
    )
    if isinstance(error, KernelFault):
        return KernelFault(replace(finding, locations=finding.locations + lines) for finding in error.findings)
    return KernelFault([Finding("exception", f"{type(error).__name__}: {error}", lines)])
