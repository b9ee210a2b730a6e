"""`run` and `plot`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from npusim import api
from npusim.cli.files import picture_format, write_picture
from npusim.cli.progress import progress_bar
from npusim.errors import ConfigError
from npusim.report.text import printable
from npusim.run.bundled import expanded
from npusim.run.store import check_destination


def run(
    config: Annotated[str, typer.Argument(help="A YAML or JSON file, or a name from `npusim list`.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in kernel.kv_len=4096."),
    ] = None,
    timing_only: Annotated[bool, typer.Option("--timing-only", help="Skip the values. The time is the same.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the run and its timeline here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON, and nothing else.")] = False,
) -> None:
    """Simulate a config and print a summary."""
    settings = [*(settings or []), *["simulation.numerics=false"] * timing_only]
    if out:
        check_destination(out := expanded(out))
    # A user's kernel may print.
    with progress_bar() as progress, contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        result = api.run_config(config, settings, progress=progress)
        if out:
            progress("saving", None)
            result.save(out)
    if as_json:
        print(json.dumps(result.summary, indent=2))
    else:
        from rich.console import Console

        from npusim.report.terminal import print_summary

        print_summary(Console(), result.summary)
        if out:
            print(
                printable(f"\nSaved in {out}: {', '.join(name for name in check_destination(out) if name[0] != '.')}")
            )
    raise typer.Exit(result.summary["status"] == "fault")


def plot(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run that `npusim run --out` saved.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")],
    cores: Annotated[str | None, typer.Option(metavar="0,1", help="Core groups to show; by default the first.")] = None,
    from_us: Annotated[float | None, typer.Option(help="Where the window starts.")] = None,
    to_us: Annotated[float | None, typer.Option(help="Where it ends.")] = None,
    critical_path: Annotated[bool, typer.Option("--critical-path", help="Highlight the critical path.")] = False,
) -> None:
    """Draw the timeline of a saved run."""
    picture_format(out)
    try:
        groups = None if cores is None else [int(core) for core in cores.split(",")]
    except ValueError:
        raise ConfigError("must be core group numbers, as in 0,1", value=cores, place="--cores") from None
    figure = api.load(folder).plot_timeline(groups, from_us=from_us, to_us=to_us, critical_path=critical_path)
    write_picture(figure, out)
    print(printable(f"Wrote {out}"))
