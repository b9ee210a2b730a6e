"""Reads a CSV file as spreadsheets and profilers save it, and remembers each row's line."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from npusim.errors import ConfigError

MAX_BYTES = 2**27
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_BLANKS = {"", "n/a", "na", "#n/a", "-", "nan", "null", "none"}
_UNCLEAR = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand to some, and about one to others


def heading(text: str) -> str:
    """A column's name without case, and with one spelling of what parts its words."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("\u03bc", "u")  # full-width brackets, and both mus
    return re.sub(r"[\s_()-]+", "_", plain).strip("_")


@dataclass
class Record:
    place: str
    cells: dict[str, str]  # by heading; blank cells are left out

    def error(self, column: str, problem: str) -> ConfigError:
        value = {"value": self.cells[column]} if column in self.cells else {}
        return ConfigError(problem, key=(column,), place=self.place, **value)


class Sheet:
    """The header is the first line that has one of the `required` headings."""

    def __init__(self, path: Path, required: Collection[str], is_numeric: Callable[[str], bool]) -> None:
        self.columns, self.records = _table(_text(path), str(path), required)
        numbers = [text for each in self.records for column, text in each.cells.items() if is_numeric(column)]
        self._marks = {mark for text in numbers if (mark := _decimal_mark(_digits(text)))}

    def number(self, record: Record, column: str) -> float:
        text = _digits(record.cells[column])
        mark = _decimal_mark(text)
        if not mark and _UNCLEAR.fullmatch(text):
            if len(self._marks) > 1 or (not self._marks and "," in text):
                raise record.error(column, "could have decimals or thousands; write it as 1234 or 1.2340")
            mark = next(iter(self._marks), ".")
        grouping = "." if mark == "," else ","
        grouped = re.fullmatch(rf"\d{{1,3}}([{grouping}]\d{{3}})+([.,]\d*)?", text)
        try:
            value = float((text.replace(grouping, "") if grouped else text).replace(mark or ".", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise record.error(column, "must be a number")
        return value / 100 if record.cells[column].endswith("%") else value


def _digits(text: str) -> str:
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", text.removesuffix("%").strip())


def _decimal_mark(text: str) -> str:
    """The mark that this number shows to be the decimal one, if it does."""
    marks = re.findall("[.,]", text)
    if not marks or _UNCLEAR.fullmatch(text):
        return ""
    return str(marks[-1]) if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot be read: {getattr(error, 'strerror', error)}", place=str(path)) from None
    if len(raw) > MAX_BYTES:
        raise ConfigError(f"is too large: the limit is {MAX_BYTES >> 20} MiB", place=str(path))
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ConfigError("is a workbook or an archive; save it as CSV", place=str(path))
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.lstrip("\ufeff").rstrip("\x1a")


def _rows(text: str, delimiter: str, shown: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip().strip("\u200b") for cell in row]
    except csv.Error as error:
        raise ConfigError(f"not valid CSV: {error}", place=f"{shown}:{reader.line_num}") from None


def _table(text: str, shown: str, required: Collection[str]) -> tuple[list[str], list[Record]]:
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter, shown)
        for line, row in rows:
            columns = [heading(cell) for cell in row]
            if any(column in required for column in columns):
                if twice := [column for column in columns if column and columns.count(column) > 1]:
                    raise ConfigError("two columns have this name", value=twice[0], place=f"{shown}:{line}")
                return [column for column in columns if column], list(_records(rows, columns, shown))
            if line > _HEADER_WITHIN_LINES:
                break
    raise ConfigError("has no header with a column time_us, or msprof's Task Duration(us)", place=shown)


def _records(rows: Iterator[tuple[int, list[str]]], columns: list[str], shown: str) -> Iterator[Record]:
    for line, row in rows:
        if not any(row) or row[0].startswith("#") or [heading(cell) for cell in row] == columns:
            continue
        if any(row[len(columns) :]):
            problem = f"has {len(row)} cells and the header {len(columns)}; put a cell that holds a separator in quotes"
            raise ConfigError(problem, place=f"{shown}:{line}")
        cells = zip(columns, row, strict=False)
        # Blank words count only among numbers: `none` is also a mask.
        yield Record(f"{shown}:{line}", {k: v for k, v in cells if k and v and ("." in k or v.lower() not in _BLANKS)})
