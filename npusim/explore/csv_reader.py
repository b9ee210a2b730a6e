"""Reads a CSV file as spreadsheets and profilers save it, and records the line of each row."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from npusim.errors import ConfigError
from npusim.files import read_text

MAX_MIB = 128
_DELIMITERS = ",;\t|"
_MAX_LINES_BEFORE_HEADER = 50
_MISSING_VALUES = {"", "n/a", "na", "#n/a", "-", "nan", "null", "none"}
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 means 1234 or 1.234, depending on the country


def heading(text: str) -> str:
    """Normalises a column's name: lower case, with one underscore between words."""
    # NFKC turns full-width brackets into plain ones, and the micro sign into the Greek letter mu.
    plain = unicodedata.normalize("NFKC", text).lower().replace("\u03bc", "u")
    return re.sub(r"[\s_()-]+", "_", plain).strip("_")


@dataclass
class Record:
    """One row of the file."""

    place: str
    cells: dict[str, str]  # by heading; blank cells are left out

    def error(self, column: str, problem: str) -> ConfigError:
        value = {"value": self.cells[column]} if column in self.cells else {}
        return ConfigError(problem, key=(column,), place=self.place, **value)


class Sheet:
    """The rows of a CSV file. The header is the first line that has one of the `required` headings."""

    def __init__(self, path: Path, required: Collection[str], is_numeric: Callable[[str], bool]) -> None:
        self.columns, self.records = _table(read_text(path, MAX_MIB, str(path)), str(path), required)
        numbers = [text for each in self.records for column, text in each.cells.items() if is_numeric(column)]
        self._decimal_marks = {mark for text in numbers if (mark := _decimal_mark(_without_spacing(text)))}

    def number(self, record: Record, column: str) -> float:
        """An ambiguous number, such as 1,234, is read with the decimal mark that the file's other numbers use."""
        text = _without_spacing(record.cells[column])
        mark = _decimal_mark(text)
        if not mark and _AMBIGUOUS_NUMBER.fullmatch(text):
            if len(self._decimal_marks) > 1 or (not self._decimal_marks and "," in text):
                raise record.error(column, "could have decimals or thousands; write it as 1234 or 1.2340")
            mark = next(iter(self._decimal_marks), ".")
        grouping = "." if mark == "," else ","
        grouped = re.fullmatch(rf"\d{{1,3}}([{grouping}]\d{{3}})+([.,]\d*)?", text)
        try:
            value = float((text.replace(grouping, "") if grouped else text).replace(mark or ".", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise record.error(column, "must be a number")
        return value / 100 if record.cells[column].endswith("%") else value


def _without_spacing(text: str) -> str:
    """Removes a percent sign, and the spaces or apostrophes that separate thousands."""
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", text.removesuffix("%").strip())


def _decimal_mark(text: str) -> str:
    """The decimal mark, "." or ",", that this number implies. It is empty if the number does not tell."""
    marks = re.findall("[.,]", text)
    if not marks or _AMBIGUOUS_NUMBER.fullmatch(text):
        return ""
    return str(marks[-1]) if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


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
            if line > _MAX_LINES_BEFORE_HEADER:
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
        # A column with a dot is a config key. There a word such as `none` is a value, and not a missing one.
        given = {k: v for k, v in cells if k and v and ("." in k or v.lower() not in _MISSING_VALUES)}
        yield Record(f"{shown}:{line}", given)
