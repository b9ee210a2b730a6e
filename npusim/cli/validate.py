"""`validate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from npusim.cli.files import picture_format, require_writable, write_picture
from npusim.cli.progress import progress_bar


def validate(
    rows: Annotated[
        list[str] | None, typer.Argument(help="Only these groups or rows, as in 'pto_*' or catlass_tuning-01.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Draw the scatter plot: .png, .svg or .pdf.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Run the longest rows whole. That takes hours.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON, and nothing else.")] = False,
) -> None:
    """Compare simulated times with those published from real chips."""
    from npusim.explore import points, tables, validation

    if out:
        picture_format(out)
        require_writable(out)
    with progress_bar() as progress:
        report = validation.validate(points.published(rows or ()), exact, progress)
    print(json.dumps(report, indent=2) if as_json else tables.as_text(report))
    if out:
        from npusim.explore.scatter import plot

        write_picture(plot(report), out)
