"""Runs a kernel's Python for the engine, and reports what goes wrong at the kernel's own lines."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from types import GeneratorType
from typing import Any

from greenlet import getcurrent, greenlet

from npusim.errors import ConfigError, Finding, KernelFault, Location, fault
from npusim.lang.core import Core
from npusim.lang.generators import require_started
from npusim.lang.names import no_such_call
from npusim.lang.sources import is_kernel_module
from npusim.program.ops import Call, Program, Request

_FRAMES_SHOWN = 6


def drive(core: Core, program: Callable[[Any], Any]) -> Program:
    """Each time the program yields or reads a value, passes on the calls that it has issued, and then its request.

    It runs in a greenlet, so that it can stop at a read within any function. Close a program that does not finish.
    """

    def take(last: bool = False) -> list[Call]:
        if core._generators:
            require_started(core, last)
        return core._builder.take()

    thread = greenlet(partial(_run, core, program))
    thread.gr_context = copy_context()
    try:
        request = thread.switch()
        while not thread.dead:
            yield take()
            request = thread.switch((yield request) if isinstance(request, Request) else None)
        yield take(last=True)
    except (ConfigError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise _as_fault(error, core=core._spec.name, stage=core._builder.label or None) from error
    finally:
        if thread:  # Python's collector does not free one that is suspended
            thread.parent = getcurrent()
            with suppress(Exception):
                thread.throw()


def _run(core: Core, program: Callable[[Any], Any]) -> None:
    steps, reply, driver = program(core), None, getcurrent().parent
    assert driver is not None
    while type(steps) is GeneratorType:
        try:
            request = steps.send(reply)
        except StopIteration:
            return
        if isinstance(request, GeneratorType):
            problem = f"{request.__name__} is a generator, so it issues nothing unless it is used with `yield from`"
            steps.throw(fault("illegal", problem))  # thrown into the program, so that the fault has its line
        reply = driver.switch(request)


@contextmanager
def kernel_code() -> Iterator[None]:
    """Around a call into a kernel's host code: an exception in it is a fault of the kernel."""
    try:
        yield
    except (ConfigError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise _as_fault(error) from error


def user_frames(error: BaseException) -> traceback.StackSummary:
    """The lines of an error's traceback that are a kernel's, and not ours or a library's. Outermost first."""
    return traceback.StackSummary.extract(
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_kernel_module(frame.f_globals.get("__name__"))
    )


def _as_fault(error: BaseException, **where: Any) -> KernelFault:
    """The error as a fault at the kernel's lines, innermost first."""
    frames = user_frames(error)[-_FRAMES_SHOWN:]
    lines = [Location(file=frame.filename, line=frame.lineno, note=frame.line or None) for frame in reversed(frames)]
    findings = [Finding("exception", f"{type(error).__name__}: {error}")]
    if isinstance(error, AttributeError) and isinstance(error.obj, Core) and error.name:
        findings = [Finding("illegal", no_such_call(error.obj, error.name))]
    if isinstance(error, KernelFault):
        findings = error.findings
    return KernelFault(replace(each, locations=_joined(each.locations, lines, where)) for each in findings)


def _joined(known: tuple[Location, ...], lines: list[Location], where: dict[str, Any]) -> tuple[Location, ...]:
    """A fault may know its buffer but not its line, or its line but not its core."""
    if known and lines and not known[0].file:
        known, lines = (replace(known[0], file=lines[0].file, line=lines[0].line, note=lines[0].note),), lines[1:]
    places = [*known, *lines] or [Location()] * bool(where)
    if places:
        places[0] = replace(places[0], **{key: getattr(places[0], key) or value for key, value in where.items()})
    return tuple(places)
