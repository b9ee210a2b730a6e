"""The command line. docs/results.md lists its exit statuses; 1 means that the simulated kernel is faulty."""

import errno
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, NoReturn

import typer

from npusim.cli import calibrate, catalogue, explain, runs, sweep, traces, tune, validate
from npusim.cli.options import print_warnings
from npusim.errors import ConfigError, KernelFault
from npusim.report.text import printable
from npusim.version import __version__

app = typer.Typer(
    help="Simulates attention kernels on Ascend NPUs: values, timing and a timeline from one run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(runs.run)
app.command()(traces.plot)
app.command()(traces.view)
app.command()(traces.export)
app.command()(explain.explain)
app.command()(explain.report)
app.command()(explain.compare)
app.command()(sweep.sweep)
app.command()(tune.tune)
app.command("list")(catalogue.list_bundled)
app.command()(catalogue.init)
app.command()(catalogue.schema)
app.command()(validate.validate)
app.command()(calibrate.calibrate)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"npusim {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_warnings([record.getMessage()])


def main() -> None:
    logging.getLogger("npusim").handlers = [_WarningPrinter()]
    try:
        try:
            app(prog_name="npusim")
        finally:
            if sys.stdout:
                sys.stdout.flush()  # otherwise a failure to write would come after the exit status is decided
    except ConfigError as error:
        _fail(str(error), 2)
    except KernelFault as error:  # from a command that needs a run's time, and so cannot just report the findings
        _fail(f"a kernel is faulty: {error}", 1)
    except MemoryError:
        _fail("out of memory; try --timing-only, or --set simulation.trace=false", 2)
    except BrokenPipeError:
        sys.exit(141)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename
        _fail(f"the output cannot be written: {error.strerror}" if is_full else str(error), 2)


def _fail(message: str, status: int) -> NoReturn:
    with suppress(OSError):  # standard error may be on the same full disk
        print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def start() -> None:
    """The process's entry point. It skips Python's final garbage collection, which takes a tenth of a small run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may not support every character of a name
    try:
        with _termination_as_ctrl_c():
            main()
    except SystemExit as exit_:
        if isinstance(exit_.__context__, BrokenPipeError):  # typer and rich exit with 1, which means a faulty kernel
            sys.exit(141)
        raise
    finally:
        _drop_unwritable_output()
        gc.freeze()


@contextmanager
def _termination_as_ctrl_c() -> Iterator[None]:
    """Lets a command clean up after `kill` or a closed terminal. The process then ends by that signal, as usual."""
    received = []

    def interrupt(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        raise KeyboardInterrupt

    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        if received:
            signal.raise_signal(received[0])


def _drop_unwritable_output() -> None:
    """Otherwise Python would try to write it again at exit, print a second message and change the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
