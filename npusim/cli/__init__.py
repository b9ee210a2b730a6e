"""The command line. Exit status 0: fine. 1: the simulated kernel is faulty. 2: bad input. 130: Ctrl-C."""

import gc
import io
import sys
from typing import Annotated

import typer

from npusim.cli import calibrate, catalogue, explain, runs, sweep, tune, validate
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
app.command()(runs.plot)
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


def main() -> None:
    try:
        app(prog_name="npusim")
    except ConfigError as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2)
    except KernelFault as error:  # from a command that needs a run's time, and so cannot just report the findings
        print(f"error: a kernel is faulty: {printable(error)}", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        print("error: out of memory; try --timing-only, or --set simulation.trace=false", file=sys.stderr)
        sys.exit(2)


def start() -> None:
    """The process's entry point. It skips Python's final garbage collection, which takes a tenth of a small run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may not support every character of a name
    try:
        main()
    except SystemExit as exit_:
        if isinstance(exit_.__context__, BrokenPipeError):  # typer and rich exit with 1, which means a faulty kernel
            sys.exit(141)
        raise
    finally:
        gc.freeze()
