"""Formats text for output. A user's text is never interpreted as markup, a formula or a terminal command."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from npusim.kernels import ASCEND_C

_NAMES_SHOWN = 6


def printable(text: object) -> str:
    """Escapes control characters, so that a name cannot send commands to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def one_line(text: object) -> str:
    """Like `printable`, and it escapes line breaks too."""
    return printable(text).replace("\n", r"\n")


def spreadsheet_text(text: object) -> str:
    """Puts an apostrophe before text that a spreadsheet would otherwise evaluate as a formula."""
    line = one_line(text)
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line


def columns(alignments: str, *rows: Sequence[str]) -> str:
    """Lays out a table, with "<" or ">" for each column. A row stays on one line, however narrow the terminal is."""
    from rich.console import Console
    from rich.table import Column, Table

    table = Table.grid(*(Column(justify="right" if each == ">" else "left") for each in alignments), padding=(0, 2))
    for row in rows:
        table.add_row(*map(one_line, row))
    lines = Console(width=10**9, markup=False, emoji=False).render_lines(table, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


def _name_of(kernel: dict[str, Any]) -> str:
    return PurePath(kernel["sources"][0] if kernel["type"] == ASCEND_C else kernel["type"]).name


def title(summary: dict[str, Any]) -> str:
    config = summary["config"]
    modified = " (modified)" if summary["hardware_changes"] else ""
    names = [kernel["name"] for kernel in config.get("kernels", ())] or [_name_of(config["kernel"])]
    subject = ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{len(names)} kernels"
    return printable(f"{subject} on {config['hardware']['name']}{modified}")


def several_launches(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """If a run has more than one launch: for each, a summary of the kind that a run of it alone has."""
    launches = summary.get("launches", ())
    return [summary | launch | {"launches": [launch]} for launch in launches] if len(launches) > 1 else []


def size(nbytes: float) -> str:
    """Formats a size in decimal units, which bandwidths use too."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if nbytes >= scale:
            return f"{nbytes / scale:.1f} {unit}"
    return f"{nbytes:.0f} B"
