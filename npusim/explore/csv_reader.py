"""Reads a CSV file as spreadsheets and profilers save it, and records the line of each row."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from npusim.errors import ConfigError
from npusim.files import read_text

MAX_MIB = 128
_DELIMITERS = ",;\t|"
_MAX_LINES_BEFORE_HEADER = 50
_MISSING_VALUES = {"", "n/a", "na", "#n/a", "-", "nan", "null", "none"}
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 means 1234 or 1.234, depending on the country
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
_CONFIG_KEY = re.compile(r"hardware|(hardware|kernel|inputs|simulation)\.[\w.]+")
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
_PERCENT_SIGNS = ("%", "\uff05")
_QUANTITY_ENDINGS = ("_us", "_ms", "_ns", "_ratio")


def heading(text: str) -> str:
    """Normalises a column's name: lower case, with one underscore between words."""
    # NFKC turns full-width brackets into plain ones, and the micro sign into the Greek letter mu.
    plain = unicodedata.normalize("NFKC", text).lower().replace("\u03bc", "u")
    return re.sub(r"[\s_()-]+", "_", plain).strip("_")


def is_config_key(column: str) -> bool:
    return bool(_CONFIG_KEY.fullmatch(column))


@dataclass(eq=False)
class Record:
    """One row of the file."""

    place: str
    cells: dict[str, str]  # by heading; blank cells are left out
    shortfall: str = ""  # for a row with fewer cells than the header, the words that say so

    def error(self, column: str, problem: str) -> ConfigError:
        value = {"value": self.cells[column]} if column in self.cells else {}
        remark = f"; this row {self.shortfall}" if self.shortfall else ""
        return ConfigError(problem + remark, key=(column,), place=self.place, **value)


class Sheet:
    """The rows of a CSV file. The header is the first line with a required heading, which `required` describes."""

    def __init__(self, path: Path, is_required: Callable[[str], bool], required: str) -> None:
        self.place = str(path)
        text = read_text(path, MAX_MIB, self.place)
        self._delimiter, self.columns, self.records = _table(text, self.place, is_required, required)
        numeric = [column for column in self.columns if column.endswith(_QUANTITY_ENDINGS) or is_config_key(column)]
        # A timestamp has too many digits for a spreadsheet, which keeps it as text, with the profiler's decimal mark.
        cells = {each.cells.get(column, "") for each in self.records for column in numeric if "start" not in column}
        self._decimal_marks = set(map(_decimal_mark, filter(_NUMBER.fullmatch, map(_without_spacing, cells)))) - {""}

    def number(self, record: Record, column: str) -> float:
        text = self._plain_number(record, column)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise record.error(column, "must be a number")
        return value / 100 if record.cells[column].endswith(_PERCENT_SIGNS) else value

    def settings(self, record: Record) -> dict[str, str]:
        """The row's value for each column that is a config key, as YAML text."""
        cells = {column: text for column, text in record.cells.items() if is_config_key(column)}
        if broken := next((key for key, text in cells.items() if _SPREADSHEET_ERROR.fullmatch(text)), None):
            raise record.error(broken, "is a spreadsheet's error; give a value, or leave the cell empty")
        numeric = [key for key, text in cells.items() if _NUMBER.fullmatch(_without_spacing(text))]
        numeric = [key for key in numeric if not cells[key].endswith(_PERCENT_SIGNS)]
        return cells | {column: self._plain_number(record, column) for column in numeric}

    def _plain_number(self, record: Record, column: str) -> str:
        """Returns the cell with a decimal point and no thousands separators.

        An ambiguous number, such as 1,234, is read with the decimal mark that the file's other numbers use.
        """
        text = _without_spacing(record.cells[column])
        mark = _decimal_mark(text)
        if not mark and _AMBIGUOUS_NUMBER.fullmatch(text):
            # Spreadsheets separate cells with semicolons in the countries that write decimal commas.
            marks = self._decimal_marks or ({".", ","} if "," in text or self._delimiter == ";" else {"."})
            if len(marks) > 1:
                whole, part = re.split("[.,]", text)
                problem = f"could have decimals or thousands; write it as {whole}{part} or {whole}.{part}0"
                raise record.error(column, problem)
            [mark] = marks
        grouping = "." if mark == "," else ","
        if re.fullmatch(rf"[+-]?\d{{1,3}}([{grouping}]\d{{3}})+([.,]\d*)?", text):
            text = text.replace(grouping, "")
        return text.replace(",", ".") if mark == "," else text


def _without_spacing(text: str) -> str:
    """Removes a percent sign, and the spaces or apostrophes that separate thousands."""
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", unicodedata.normalize("NFKC", text).removesuffix("%").strip())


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


def _table(
    text: str, shown: str, is_required: Callable[[str], bool], required: str
) -> tuple[str, list[str], list[Record]]:
    """Returns the delimiter, the headings and the rows."""
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter, shown)
        for line, row in rows:
            columns = [heading(cell) for cell in row]
            if any(map(is_required, columns)):
                if twice := [column for column in columns if column and columns.count(column) > 1]:
                    raise ConfigError("two columns have this name", value=twice[0], place=f"{shown}:{line}")
                return delimiter, list(filter(None, columns)), list(_records(rows, columns, shown))
            if line > _MAX_LINES_BEFORE_HEADER:
                break
    found = f"starts with {text.strip()[:60]!r}" if text.strip() else "is empty"
    raise ConfigError(f"has no header with {required}; the file {found}", place=shown)


def _records(rows: Iterator[tuple[int, list[str]]], columns: list[str], shown: str) -> Iterator[Record]:
    named = max(number for number, column in enumerate(columns, 1) if column)
    for line, row in rows:
        if not any(row) or (row[0].startswith(("#", "```")) and not _SPREADSHEET_ERROR.fullmatch(row[0])):
            continue
        if heading(row[0]) == columns[0] and [heading(cell) for cell in row] == columns:
            continue
        counts = f"has {len(row)} cell{'s' * (len(row) > 1)} and the header {len(columns)}"
        if any(row[len(columns) :]):
            raise ConfigError(f"{counts}; put a cell that holds a separator in quotes", place=f"{shown}:{line}")
        cells = zip(columns, row, strict=False)
        # A column with a dot is a config key. There a word such as `none` is a value, and not a missing one.
        given = {k: v for k, v in cells if k and v and ("." in k or v.lower() not in _MISSING_VALUES)}
        # `msprof op` ends each line with a delimiter. The empty cell after it is not a value of a named column.
        filled = len(row) - (len(columns) == named + 1 and not row[-1])
        yield Record(f"{shown}:{line}", given, counts if filled < named else "")
