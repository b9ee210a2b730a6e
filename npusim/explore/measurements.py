"""A user's own timings, for `calibrate`: the launches of a profile or a CSV of times, each with its config."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from npusim.errors import ConfigError
from npusim.explore.csv_reader import Record, is_config_key
from npusim.explore.points import Point
from npusim.explore.profiles import Launch, Profile
from npusim.run import bundled, chips
from npusim.run.config import Config, load_config
from npusim.targets import FAMILIES
from npusim.targets.target import Hardware


class Measurements(NamedTuple):
    chip: Hardware
    points: list[Point]
    notes: list[str]  # sentences on what was ignored or assumed


def read_measurements(path: Path, configs: Sequence[str] = (), shapes: Sequence[str] = ()) -> Measurements:
    """`configs` serve rows that name none: one CONFIG for all, or OP=CONFIG for those of that operator.

    With `shapes`, only the rows with one of those input shapes count. Rows with the same config are repeats, and
    count once, with their median.
    """
    profile = Profile(path)
    sources = _sources(profile, configs)
    repeats = defaultdict(list)
    for launch in profile.of_shapes(profile.whole(list(sources)), shapes):
        settings = sorted(launch.sheet.settings(launch.record).items())  # `hardware` comes before its constants
        source = sources[launch] or _named_config(launch.record, path.parent)
        repeats[source, tuple(f"{key}={value}" for key, value in settings)].append(launch)
    if unused := set(sources.values()) - {"", *(source for source, _ in repeats)}:
        problem = "none of its operator's rows is left; give a --shape for each operator"
        raise ConfigError(problem, value=min(unused), place="--config")
    points = [_point(profile, launches, _config(launches[0].record, *run)) for run, launches in repeats.items()]
    chip, *others = (point.runs[0][1].hardware for point in points)
    for point, other in zip(points[1:], others, strict=True):
        if _identity(other) != _identity(chip):
            problem = f"its chip differs from that of {points[0].id}; one fit takes one chip, whatever its cube_cores"
            raise ConfigError(problem, place=point.id)
    notes = list(dict.fromkeys(profile.warnings))
    if ignored := [column for column in profile.unused_columns() if column != "config" and not is_config_key(column)]:
        notes.append(f"Columns not used: {', '.join(ignored)}. A config key needs its section, as in kernel.length.")
    return Measurements(chip, points, notes)


def _identity(chip: Hardware) -> object:
    return chip.base, chips.changes(chip) | {"cube_cores": None}


def _sources(profile: Profile, configs: Sequence[str]) -> dict[Launch, str]:
    """The launches to use, each with the config that --config gives it. That is empty if the row names its own."""
    if "config" in profile.columns:
        if configs:
            raise ConfigError(f"is not needed: {profile.path} has a column config", value=configs[0], place="--config")
        return dict.fromkeys(profile.launches, "")
    if not configs:
        problem = "has no column config; add one, or say what was timed with --config FILE or --config OP=FILE"
        raise ConfigError(problem, place=str(profile.path))
    sources: dict[Launch, str] = {}
    for given in configs:
        operator, _, source = ("", "", given) if os.path.isfile(given) else given.rpartition("=")
        if not source or (not operator and (len(profile.operators()) > 1 or len(configs) > 1)):
            problem = f"must have the form OP=FILE, with an Op Name of {profile.path}: {profile.listed_operators()}"
            raise ConfigError(problem, value=given, place="--config")
        launches = profile.of_operator(operator, "--config") if operator else profile.launches
        if any(launch in sources for launch in launches):
            problem = "these rows already have a config; to fit several shapes of one operator, add a column config"
            raise ConfigError(problem, value=given, place="--config")
        sources |= dict.fromkeys(launches, source)
    return sources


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


def _point(profile: Profile, launches: Sequence[Launch], config: Config) -> Point:
    time_us, ratios, _ = profile.timing(launches)
    place, known = launches[0].record.place, FAMILIES[config.hardware.family].ratios
    if time_us is None:
        problem = "has pipe ratios but no time; give the folder that `msprof op` wrote, with its OpBasicInfo.csv"
        raise ConfigError(problem, place=str(profile.path))
    if foreign := [name for name in ratios if name not in known]:
        problem = "is a ratio of Ascend's profiler, which this row's chip does not have"
        raise ConfigError(problem, key=(foreign[0],), place=place)
    # Scalar work is barely modelled, so its ratios would mislead the fit.
    return Point(
        place, time_us, {name: ratio for name, ratio in ratios.items() if known[name].pipe != "S"}, [(1.0, config)]
    )
