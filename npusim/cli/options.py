"""What several commands share: options, warnings, and the picture file that `--out` names."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from npusim.errors import ConfigError
from npusim.files import require_writable, write_file
from npusim.report.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ConfigArgument = Annotated[str, typer.Argument(help="A YAML or JSON file, or a name from `npusim list`.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in kernel.kv_len=4096.")
]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Processes to run; by default one per CPU core.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]


def print_warnings(sentences: Iterable[str]) -> None:
    """Prints each distinct sentence once, on standard error."""
    for sentence in dict.fromkeys(sentences):
        print(f"warning: {printable(sentence)}", file=sys.stderr)


def require_picture_path(out: Path) -> None:
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ConfigError("must end in .png, .svg or .pdf", value=str(out), place="--out")
    require_writable(out)


def write_picture(figure: "Figure", out: Path) -> None:
    write_file(out, lambda path: figure.savefig(path, format=out.suffix[1:].lower()))
