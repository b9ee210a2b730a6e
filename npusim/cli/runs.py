"""The commands `run` and `plot`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from npusim import api
from npusim.cli.options import AsJson, ConfigArgument, Settings, require_picture_path, write_picture
from npusim.cli.progress import progress_bar
from npusim.errors import ConfigError
from npusim.report.text import printable
from npusim.run.bundled import expanded
from npusim.run.store import check_destination


def run(
    config: ConfigArgument,
    settings: Settings = None,
    timing_only: Annotated[bool, typer.Option("--timing-only", help="Skip the values. The time is the same.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the run and its timeline here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a config and print a summary."""
    settings = [*(settings or []), *["simulation.numerics=false"] * timing_only]
    if out:
        check_destination(out := expanded(out))
    with progress_bar(keep_stdout=not as_json) as progress:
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
            names = ", ".join(name for name in check_destination(out) if not name.startswith("."))
            print(printable(f"\nSaved in {out}: {names}"))
    raise typer.Exit(result.summary["status"] == "fault")


def plot(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run that `npusim run --out` saved.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")],
    cores: Annotated[str | None, typer.Option(metavar="0,1", help="Core groups to show; by default the first.")] = None,
    from_us: Annotated[float | None, typer.Option(help="The start of the time window.")] = None,
    to_us: Annotated[float | None, typer.Option(help="The end of the time window.")] = None,
    critical_path: Annotated[bool, typer.Option("--critical-path", help="Highlight the critical path.")] = False,
) -> None:
    """Draw the timeline of a saved run."""
    require_picture_path(out)
    try:
        groups = None if cores is None else [int(core) for core in cores.split(",")]
    except ValueError:
        raise ConfigError("must be core group numbers, as in 0,1", value=cores, place="--cores") from None
    figure = api.load(folder).plot_timeline(groups, from_us=from_us, to_us=to_us, critical_path=critical_path)
    write_picture(figure, out)
    print(printable(f"Wrote {out}"))
