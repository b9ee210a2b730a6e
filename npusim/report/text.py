"""Keeps users' text as text."""

from pathlib import PurePath
from typing import Any


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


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
