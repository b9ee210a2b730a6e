"""The command `run`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from npusim import api
from npusim.cli.options import AsJson, ConfigArgument, Settings
from npusim.cli.progress import progress_bar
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
