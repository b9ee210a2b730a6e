"""The command `run`."""

import json
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from npusim import api
from npusim.cli.options import AsJson, Settings
from npusim.cli.progress import progress_bar
from npusim.errors import ConfigError
from npusim.fields import squashed
from npusim.kernels import ASCEND_C
from npusim.report.text import printable
from npusim.run.bundled import expanded
from npusim.run.config import SOURCE_SUFFIXES, read_source
from npusim.run.document import Document
from npusim.run.store import check_destination


def run(
    config: Annotated[str, typer.Argument(help="A YAML or JSON file, a name from `npusim list`, or Ascend C source.")],
    argv: Annotated[
        list[str] | None, typer.Argument(help="Ascend C: more source files; after --, the arguments of its main.")
    ] = None,
    settings: Settings = None,
    timing_only: Annotated[bool, typer.Option("--timing-only", help="Skip the values. The time is the same.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the run and its timeline here.")] = None,
    as_json: AsJson = False,
    include: Annotated[
        list[str] | None, typer.Option("-I", metavar="DIR", help="Ascend C: search for headers here.")
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Ascend C: define a macro.")
    ] = None,
) -> None:
    """Simulate a config and print a summary."""
    settings = [*(settings or []), *["simulation.numerics=false"] * timing_only]
    if out:
        check_destination(out := expanded(out))
    source = _with_cpp_options(config, include or [], defines or [], argv or [])
    with progress_bar(keep_stdout=not as_json) as progress:
        result = api.run_config(source, settings, progress=progress)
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


def _with_cpp_options(config: str, include: list[str], defines: list[str], argv: list[str]) -> Document:
    """-I and -D add to the config's own. The arguments take the place of its own."""
    document = read_source(config)
    if not (given := [*include, *defines, *argv]):
        return document
    kernel = document.data.get("kernel") if isinstance(document.data, dict) else None
    if not isinstance(kernel, dict) or squashed(str(kernel.get("type"))) != ASCEND_C:
        problem = f"-I, -D and further arguments are for Ascend C, and {config} is not; to change a key, use --set"
        raise ConfigError(problem, value=given[0])
    own_folders, own_macros = kernel.get("include") or [], kernel.get("defines") or {}
    kernel["include"] = [*include, *(own_folders if isinstance(own_folders, list) else [own_folders])]
    if isinstance(own_macros, dict):
        macros = (each.partition("=") for each in defines)
        kernel["defines"] = own_macros | {name: value if equals else 1 for name, equals, value in macros}
    if Path(config).suffix.lower() in SOURCE_SUFFIXES:
        more = list(takewhile(lambda word: Path(word).suffix.lower() in SOURCE_SUFFIXES, argv))
        kernel["sources"], argv = [*kernel["sources"], *more], argv[len(more) :]
    if argv:
        kernel["argv"] = argv
    return document
