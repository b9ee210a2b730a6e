"""Keeps users' text as text."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def spreadsheet_text(text: object) -> str:
    """A spreadsheet takes text that starts like a formula for one, unless an apostrophe comes first."""
    line = printable(text).replace("\n", r"\n")
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line


def columns(alignments: str, rows: Iterable[Sequence[str]]) -> str:
    """Plain columns, each aligned by its "<" or ">", so that a row stays on one line."""
    cells = [[printable(cell).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(f"{cell:{a}{w}}" for cell, a, w in zip(row, alignments, widths, strict=True)) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def title(summary: dict[str, Any]) -> str:
    config = summary["config"]
    modified = " (modified)" if summary["hardware_changes"] else ""
    return printable(f"{PurePath(config['kernel']['type']).name} on {config['hardware']['name']}{modified}")


def size(nbytes: float) -> str:
    """In decimal units, as bandwidths are."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if nbytes >= scale:
            return f"{nbytes / scale:.1f} {unit}"
    return f"{nbytes:.0f} B"
