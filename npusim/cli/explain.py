"""The commands `explain`, `report` and `compare`."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from npusim import api
from npusim.cli.options import AsJson, Settings, print_warnings, require_picture_path, write_picture
from npusim.cli.progress import progress_bar
from npusim.errors import ConfigError, KernelFault
from npusim.files import require_writable, write_file
from npusim.report.text import printable, title
from npusim.run import bundled
from npusim.run.bundled import expanded

_TRACED = "simulation.trace=true"
_TIMING_ONLY = "simulation.numerics=false"

RunArgument = Annotated[
    str, typer.Argument(metavar="CONFIG_OR_DIR", help="A config, a name from `npusim list`, or a saved run.")
]
WhatIf = Annotated[bool, typer.Option("--what-if", help="Simulate again with each resource 20% faster.")]


def explain(
    source: RunArgument,
    settings: Settings = None,
    what_if: WhatIf = False,
    as_json: AsJson = False,
) -> None:
    """Say why a kernel takes as long as it does."""
    summary = _summary(_load_or_run(source, settings or [], _TIMING_ONLY), what_if)
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        from rich.console import Console

        from npusim.report.explanation import explanation
        from npusim.report.terminal import print_explanation

        print_explanation(Console(), summary, explanation(summary))
    raise typer.Exit(summary["status"] == "fault")


def report(
    source: RunArgument,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE.html", help="The page to write.")],
    settings: Settings = None,
    what_if: WhatIf = False,
) -> None:
    """Write one self-contained page: the summary, the explanation, the plots and the findings."""
    from npusim.report.page import page

    if out.suffix.lower() not in (".html", ".htm"):
        raise ConfigError("must end in .html", value=str(out), place="--out")
    require_writable(out)
    result = _load_or_run(source, settings or [])
    write_file(out, page(_summary(result, what_if), result._run.trace).encode())
    print(printable(f"Wrote {out}"))
    raise typer.Exit(result.summary["status"] == "fault")


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A config, a saved run, or a profiler's CSV file or folder.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Any of the same kinds as A.")],
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of B, if it is a config.")
    ] = None,
    operator: Annotated[
        str | None, typer.Option("--op", metavar="NAME", help="The Op Name or OP Type, if a profile has several.")
    ] = None,
    shape: Annotated[
        str | None, typer.Option("--shape", metavar="SHAPES", help="The Input Shapes, if the operator has several.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Draw both timelines: .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed from A to B."""
    from rich.console import Console

    from npusim.explore import comparison
    from npusim.report.terminal import print_sections

    profiles = {name: comparison.read_profile(expanded(name), operator, shape) for name in (a, b) if _is_profile(name)}
    for flag, value in (("--op", operator), ("--shape", shape)):
        if value and not profiles:
            raise ConfigError("chooses rows of a profile, and neither A nor B is one", value=value, place=flag)
    if settings and b in profiles:
        raise ConfigError(f"changes B, and {b} is not a config; give the config last", value=settings[0], place="--set")
    if out:
        require_picture_path(out)
        if profiles:
            raise ConfigError("needs two runs: a profile has no timeline", value=str(out), place="--out")
    names = [f"A: {a}", " ".join([f"B: {b}", *(settings or [])])]
    results = [
        None if name in profiles else _require_finished(name, _load_or_run(name, changes, _TIMING_ONLY))
        for name, changes in ((a, []), (b, settings or []))
    ]
    sides = [result.summary if result else profiles[name] for name, result in zip((a, b), results, strict=True)]
    if out:
        _draw_both(names, [result for result in results if result], out)
    if as_json:
        print(json.dumps(comparison.compare(*sides), indent=2))
    else:
        for name, result in zip(names, results, strict=True):
            faulty = ", FAULTY" if result and result.summary["status"] == "fault" else ""
            print(printable(f"{name} ({title(result.summary) if result else 'measured'}{faulty})"))
        print_sections(Console(), comparison.sections(*sides))
        if out:
            print(printable(f"\nWrote {out}"))
    print_warnings(sentence for side in sides for sentence in side.get("warnings", ()))
    raise typer.Exit(any(side.get("status") == "fault" for side in sides))


def _is_profile(name: str) -> bool:
    from npusim.explore.profiles import files_in, is_saved_run

    if os.path.isdir(path := expanded(name)):
        return name not in bundled.configs() and not is_saved_run(path) and bool(files_in(path))
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xls")


def _load_or_run(source: str, settings: Sequence[str], *switches: str) -> api.Result:
    """Loads a saved run, or simulates a config with a trace of the whole chip."""
    folder = os.path.expanduser(source)
    if os.path.isdir(folder) and (source not in bundled.configs() or os.path.exists(Path(folder, "summary.json"))):
        if settings:
            raise ConfigError(f"changes a config, and {source} is a saved run", value=settings[0], place="--set")
        return api.load(folder)
    with progress_bar() as progress:
        return api.run_config(source, [_TRACED, *switches, *settings], progress=progress)


def _summary(result: api.Result, with_what_if: bool) -> dict[str, Any]:
    if not (with_what_if and result.cycles):
        return result.summary
    from npusim.explore.what_if import what_if

    with progress_bar() as progress:
        return result.summary | {"what_if": what_if(result, progress)}


def _require_finished(name: str, result: api.Result) -> api.Result:
    if result.time_us is None:
        print(printable(f"error: {name} did not finish, so it has no time to compare"), file=sys.stderr)
        print(printable(KernelFault(result.findings)), file=sys.stderr)
        raise typer.Exit(1)
    return result


def _draw_both(names: Sequence[str], results: Sequence[api.Result], out: Path) -> None:
    from npusim.report.timeline import plot_together

    runs = {}
    for name, result in zip(names, results, strict=True):
        if result._run.trace is None:
            raise ConfigError("has no trace to draw; run it with simulation.trace: true", place=name)
        runs[name] = result._run.trace, result.summary
    write_picture(plot_together(runs), out)
