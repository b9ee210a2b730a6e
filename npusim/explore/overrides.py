"""The points of a sweep: what `--vary` flags and a file of points change in a config."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from npusim.errors import ConfigError
from npusim.explore.csv_reader import Sheet, is_config_key
from npusim.files import read_text
from npusim.run.config import anchor_paths
from npusim.run.document import parse, thousands_problem

MAX_POINTS = 100_000
_MAX_MIB = 256
_BETWEEN_POINTS = re.compile(r"(?:[\s,\ufeff]|(?:#|//).*)*")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_FLAT_LIST = re.compile(r"\[([^][{}]*)\]")
_EXAMPLE = '{"kernel.kv_len": [512, 4096]}'


class Overrides(NamedTuple):
    """Values by dotted key: as the user wrote them, and with their paths made absolute."""

    written: dict[str, Any]
    anchored: dict[str, Any]
    place: str  # the file and line, if the point came from a file


def combined(
    varied: Sequence[str], file: Path | None, warn: Callable[[list[str]], None] = lambda sentences: None
) -> list[Overrides]:
    """Combines each point of the file with each combination of the flags' values. The last flag changes fastest."""
    if not varied and not file:
        raise ConfigError("there is nothing to vary; give --vary kernel.kv_len=1024,2048 or --points FILE")
    points = _read(file, warn) if file else [Overrides({}, {}, "")]
    axes: dict[str, list[Any]] = {}
    for key, values in map(_axis, varied):
        if key in axes or any(key in point.written for point in points):
            raise ConfigError("is varied twice; list all of its values in one place", key=(key,), place="--vary")
        axes[key] = values
    if (count := len(points) * prod(map(len, axes.values()))) > MAX_POINTS:
        raise ConfigError(f"this makes {count:,} points, and the limit is {MAX_POINTS:,}; split the sweep")
    grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return [Overrides(point.written | more, point.anchored | more, point.place) for point in points for more in grid]


def _axis(flag: str) -> tuple[str, list[Any]]:
    key, _, text = (part.strip() for part in flag.partition("="))
    values = parse(f"[{text}]", "--vary", numbered=False, key=tuple(key.split("."))).data
    if not all(key.split(".")) or not values or not isinstance(values, list):
        raise ConfigError("must have the form key=a,b,c, as in kernel.kv_len=1024,2048", value=flag, place="--vary")
    return key, values


def _read(file: Path, warn: Callable[[list[str]], None]) -> list[Overrides]:
    text = re.sub(r"\r\n?", "\n", read_text(file, _MAX_MIB, str(file))).replace("\xa0", " ")
    is_json = file.suffix.lower() in (".json", ".jsonl") or _BETWEEN_POINTS.sub("", text, count=1)[:1] in "{["
    points = []
    for place, data in _json_values(text, str(file)) if is_json else _csv_rows(file, warn):
        for point in data if isinstance(data, list) else [data]:
            if not isinstance(point, dict):
                raise ConfigError(f"a point must be an object, as in {_EXAMPLE}", value=point, place=place)
            written = _unique(list(_dotted(point)), place)
            points.append(Overrides(written, _anchored(written, file.parent), place))
    if not points:
        raise ConfigError(f"has no points; write one per line, as in {_EXAMPLE}", place=str(file))
    return points


def _csv_rows(file: Path, warn: Callable[[list[str]], None]) -> Iterator[tuple[str, Any]]:
    sheet = Sheet(file, is_config_key, f"a config key, such as kernel.kv_len, and no JSON lines, such as {_EXAMPLE}")
    if not sheet.records:
        raise ConfigError("has no rows below its header", place=str(file))
    if unused := [column for column in sheet.columns if not is_config_key(column)]:
        warn([f"Columns not used: {', '.join(unused)}. A config key needs its section, as in kernel.kv_len."])
    warn([f"{row.place} {row.shortfall}, so its last cells count as empty." for row in sheet.records if row.shortfall])
    for row in sheet.records:
        cells = sheet.settings(row).items()
        yield row.place, {key: parse(text, row.place, False, tuple(key.split("."))).data for key, text in cells}


def _json_values(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """Yields each JSON value in the text, with the place where it starts. A value may span several lines."""
    decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: _unique(pairs, f"{name}:{line}"))
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_POINTS.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except ConfigError:
            raise
        except (ValueError, RecursionError) as error:
            problem = f"not valid JSON ({getattr(error, 'msg', 'too deep or too long')}); a line looks like {_EXAMPLE}"
            written = text[start : start + 80].partition("\n")[0]
            _refuse_thousands(text[start:].partition("\n")[0], f"{name}:{line}")
            raise ConfigError(problem, value=written, place=f"{name}:{line}") from None
        _refuse_thousands(text[start:end], f"{name}:{line}")
        yield f"{name}:{line}", value


def _refuse_thousands(text: str, place: str) -> None:
    for items in _FLAT_LIST.findall(_JSON_STRING.sub('""', text)):
        if problem := thousands_problem(items):
            raise ConfigError(problem, place=place) from None


def _unique(pairs: list[tuple[str, Any]], place: str) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ConfigError("duplicate key; keep one of them", key=(key,), value=value, place=place)
        mapping[key] = value
    return mapping


def _dotted(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key.strip()}.")
        else:
            yield prefix + key.strip(), value


def _anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Makes the paths among the values absolute. They are relative to `folder`, which holds the points file."""
    anchored: dict[str, Any] = {}
    for key, value in values.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        anchor_paths(value, folder)
        anchored.update(_dotted(value))
    return anchored
