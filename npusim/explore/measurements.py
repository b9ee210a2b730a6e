"""A user's own timings: a CSV of configs and times, or an op_summary that msprof wrote."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from npusim.errors import ConfigError, choices
from npusim.explore.csv_reader import Record, Sheet
from npusim.explore.points import Point
from npusim.run import bundled, chips
from npusim.run.config import Config, load_config
from npusim.targets import FAMILIES
from npusim.targets.ascend_a2.target import RATIOS
from npusim.targets.target import Hardware

_TIMES = ("time_us", "task_duration_us")
_RATIOS = [name for name, (_, pipe, _) in RATIOS.items() if pipe != "S"]  # scalar work is barely modelled
_SECTIONS = ("hardware.", "kernel.", "inputs.", "simulation.")


class Measurements(NamedTuple):
    chip: Hardware
    points: list[Point]
    ignored_columns: list[str]


def read_measurements(path: Path, configs: Sequence[str] = ()) -> Measurements:
    """`configs` serve rows that name none: one CONFIG for all, or OP=CONFIG for those with that Op Name.

    Rows with the same config are repeats, and count once, with their median.
    """
    sheet = Sheet(path, _TIMES, lambda column: column in (*_TIMES, *_RATIOS))
    time = next(column for column in _TIMES if column in sheet.columns)
    keys = [column for column in sheet.columns if column.startswith(_SECTIONS)]
    repeats = defaultdict(list)
    for record, source in _with_configs(sheet, path, configs):
        repeats[source, tuple(f"{key}={record.cells[key]}" for key in keys if key in record.cells)].append(record)
    if not repeats:
        raise ConfigError("has no rows below its header", place=str(path))
    points = [_point(sheet, time, records, _config(records[0], *run)) for run, records in repeats.items()]
    chip, *others = (point.runs[0][1].hardware for point in points)
    for point, other in zip(points[1:], others, strict=True):
        if _identity(other) != _identity(chip):
            problem = f"its chip differs from that of {points[0].id}; one fit takes one chip, whatever its cube_cores"
            raise ConfigError(problem, place=point.id)
    known = {"config", "op_name", time, *keys, *_RATIOS}
    profile = time != "time_us"  # whose other columns are no slip
    return Measurements(chip, points, [] if profile else [name for name in sheet.columns if name not in known])


def _identity(chip: Hardware) -> object:
    return chip.base, chips.changes(chip) | {"cube_cores": None}


def _with_configs(sheet: Sheet, path: Path, configs: Sequence[str]) -> list[tuple[Record, str]]:
    if "config" in sheet.columns:
        if configs:
            raise ConfigError(f"is not needed: {path} has a column config", value=configs[0], place="--config")
        return [(record, _named_config(record, path.parent)) for record in sheet.records]
    if not configs:
        problem = "has no column config; add one, or say what was timed with --config FILE or --config OP=FILE"
        raise ConfigError(problem, place=str(path))
    operators = list(dict.fromkeys(record.cells.get("op_name", "") for record in sheet.records))
    by_operator = {}
    for given in configs:
        operator, _, source = ("", "", given) if os.path.isfile(given) else given.rpartition("=")
        if not operator and (len(operators) > 1 or len(configs) > 1):
            problem = f"must have the form OP=FILE, with an Op Name of {path}: {', '.join(operators[:30])}"
            raise ConfigError(problem, value=given, place="--config")
        if operator and operator not in operators:
            problem = f"{path} has no such Op Name; {choices(operator, operators[:30])}"
            raise ConfigError(problem, value=operator, place="--config")
        by_operator[operator] = source
    sources = (by_operator.get(record.cells.get("op_name", ""), by_operator.get("")) for record in sheet.records)
    chosen = [(record, source) for record, source in zip(sheet.records, sources, strict=True) if source]
    shapes: dict[str, Record] = {}
    for record, source in chosen:
        first = shapes.setdefault(source, record)
        if record.cells.get("input_shapes") != first.cells.get("input_shapes"):
            raise record.error("input_shapes", f"differs from {first.place}; add a column config, with one for each")
    return chosen


def _named_config(record: Record, folder: Path) -> str:
    if "config" not in record.cells:
        raise record.error("config", "is required: a config file, or a name from `npusim list`")
    name = record.cells["config"]
    beside = bundled.absolute(name, folder)
    return name if name in bundled.configs() and not os.path.isfile(beside) else beside


def _config(record: Record, source: str, settings: Sequence[str]) -> Config:
    try:
        return load_config(source, settings)[0]
    except ConfigError as error:
        error.place = record.place if error.place.startswith("--set") else f"{record.place}: {error.place}"
        raise


def _point(sheet: Sheet, time: str, records: Sequence[Record], config: Config) -> Point:
    values = defaultdict(list)
    for record in records:
        if time not in record.cells or record.cells[time].endswith("%") or sheet.number(record, time) <= 0:
            raise record.error(time, "must be a time in microseconds, above 0")
        for column in (time, *_RATIOS):
            if column in record.cells:
                if column != time and column not in FAMILIES[config.hardware.family].ratios:
                    raise record.error(column, "is a ratio of Ascend's profiler, which this row's chip does not have")
                values[column].append(value := sheet.number(record, column))
                if column != time and not 0 <= value <= 1:
                    raise record.error(column, "must be 0 to 1, or have a percent sign")
    medians = {column: median(each) for column, each in values.items()}
    return Point(records[0].place, medians.pop(time), medians, [(1.0, config)])
