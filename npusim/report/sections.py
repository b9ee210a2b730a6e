"""Sentences and tables that a terminal and a page both show. All their strings are plain text."""

from collections.abc import Sequence
from typing import NamedTuple

Cell = str | float  # a float is a share of 1, shown with a bar


class Section(NamedTuple):
    """`align` has a character for each column: < or >."""

    title: str
    sentences: Sequence[str] = ()
    headings: Sequence[str] = ()
    align: str = ""
    rows: Sequence[Sequence[Cell]] = ()
