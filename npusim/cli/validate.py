"""The command `validate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from npusim.cli.options import AsJson, require_picture_path, write_picture
from npusim.cli.progress import progress_bar


def validate(
    rows: Annotated[
        list[str] | None, typer.Argument(help="Only these groups or rows, as in 'pto_*' or catlass_tuning-01.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Draw the scatter plot: .png, .svg or .pdf.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Do not extrapolate long rows. This takes hours.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare simulated times with those published from real chips."""
    from npusim.explore import points, tables, validation

    if out:
        require_picture_path(out)
    with progress_bar() as progress:
        report = validation.validate(points.published(rows or ()), exact, progress)
    print(json.dumps(report, indent=2) if as_json else "\n\n".join(tables.blocks(report)))
    if out:
        from npusim.explore.scatter import plot

        write_picture(plot(report), out)
