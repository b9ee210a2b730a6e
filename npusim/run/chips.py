"""Turns a config's `hardware` value into a chip: a preset, a file, or changes to either."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from npusim.errors import ConfigError, Key, choices, dotted
from npusim.fields import squashed
from npusim.run import bundled
from npusim.run.document import read_document
from npusim.run.validate import validated
from npusim.targets import FAMILIES, family_of
from npusim.targets.target import Hardware

FORMAT = 1
GRADES = ("spec", "measured", "fitted", "guess")


def preset_named(name: str) -> str | None:
    """A family's name stands for its reference preset, if that preset's name begins with it."""
    word = squashed(name)
    names = {key: each.reference_preset for key, each in FAMILIES.items() if each.reference_preset.startswith(key)}
    names |= {key: key for key in bundled.chips()}
    return next((preset for key, preset in names.items() if squashed(key) in (word, f"ascend{word}")), None)


def anchored(value: Any, folder: Path | None) -> Any:
    """A `hardware` value in which a file's path no longer depends on the current folder."""
    if isinstance(value, Mapping) and "base" in value and not isinstance(value["base"], Mapping):
        return {**value, "base": anchored(value["base"], folder)}
    if isinstance(value, os.PathLike) or (isinstance(value, str) and not preset_named(value)):
        path = bundled.absolute(value, folder)
        if os.path.splitext(path)[1] or os.path.isfile(path):
            return path
    return value


def resolve_chip(value: Any, reading: tuple[str, ...] = ()) -> Hardware:
    """`reading` holds the files whose `base` led here."""
    if isinstance(value, Hardware):
        return value
    value = anchored(value, None)
    if isinstance(value, Mapping):
        return _derive(value, reading)
    if isinstance(value, str) and (name := preset_named(value)):
        return preset(name)
    if not (isinstance(value, str) and os.path.isabs(value)):
        raise ConfigError(f"unknown chip; {choices(value, bundled.chips())}, or a YAML file's path", value=value)
    if not os.path.isfile(value):
        raise ConfigError(f"there is no such file; the presets are {', '.join(bundled.chips())}", value=value)
    if os.path.realpath(value) in reading:
        raise ConfigError("is its own base, directly or through other files", value=value)
    return _read(Path(value), reading)


@cache
def preset(name: str) -> Hardware:
    return _derive(_preset_file(name), (), is_preset=True).model_copy(update={"base": name})


def _preset_file(name: str) -> Any:
    # A preset needs no limits and no line numbers, and the C parser saves every run 50 ms.
    return YAML(typ="safe").load(bundled.chips()[name])


@cache
def grades(name: str) -> dict[str, str]:
    """The grade of each of a preset's constants, by dotted key."""
    data = _preset_file(name)
    flat = _flat(data)
    parts = (key.partition(".value") for key in flat if ".value" in key)  # a value may be a group of figures
    own = {constant + figure: flat[f"{constant}.grade"] for constant, _, figure in parts}
    inherited = grades(data["base"]) if "base" in data else {}
    if "family" in data:  # what is known of another family is only a guess for this one
        kept = _flat(preset(name).model_dump())
        inherited = {key: "guess" for key in inherited if key in kept}
    return inherited | own


def changes(chip: Hardware) -> dict[str, Any]:
    """The constants in which a chip differs from the preset that it derives from, by dotted key."""
    ours = _flat(chip.model_dump(exclude={"name", "base"}))
    theirs = _flat(preset(chip.base).model_dump()) if chip.base else {}
    return {key: value for key, value in ours.items() if theirs.get(key) != value}


def _read(path: Path, reading: tuple[str, ...]) -> Hardware:
    document = read_document(path, str(path))
    try:
        if not isinstance(document.data, dict):
            raise ConfigError("a hardware file must be a mapping of keys to values", value=document.data)
        data = {"name": path.stem} | anchored(document.data, path.parent)
        return _derive(data, (*reading, os.path.realpath(path)))
    except ConfigError as error:
        raise document.locate(error) from None


def _derive(data: Mapping[str, Any], reading: tuple[str, ...], is_preset: bool = False) -> Hardware:
    own = dict(data)
    if str(version := own.pop("format", FORMAT)) != str(FORMAT):
        raise ConfigError(f"this npusim reads format {FORMAT}", key=("format",), value=version)
    base = own.pop("base", None)
    if base is None:
        family = family_of(own)
        # A preset is complete. A user's file may be older than some of the family's keys.
        defaults = {} if is_preset else preset(family.reference_preset).model_dump(include={*family.inherited_keys})
        try:
            return validated(family.hardware, {"name": "custom"} | _merged(defaults, own, ()))
        except ConfigError as error:
            if error.problem == "is required":
                error.problem += ", unless `base` names a chip to take it from"
            raise
    try:
        inherited = resolve_chip(base, reading)
    except ConfigError as error:
        error.key = error.key if error.place else ("base", *error.key)
        raise
    named = family_of(own).hardware if is_preset and "family" in own else type(inherited)  # it may extend the base's
    return validated(named, _merged(inherited.model_dump(), own, ()))


def _merged(base: Mapping[str, Any], own: Mapping[str, Any], key: Key) -> dict[str, Any]:
    """`base` updated with `own`, section by section, and without each constant's grade and source."""
    merged = dict(base)
    for name, value in own.items():
        if isinstance(value, Mapping) and "value" in value:
            value = _plain_value(value, (*key, name))
        if isinstance(value, Mapping):
            inherited = base.get(name)
            value = _merged(inherited if isinstance(inherited, Mapping) else {}, value, (*key, name))
        merged[name] = value
    return merged


def _plain_value(constant: Mapping[str, Any], key: Key) -> Any:
    for name, value in constant.items():
        if name not in (allowed := ("value", "grade", "source")):
            raise ConfigError(f"unknown key; {choices(name, allowed)}", key=(*key, name), value=value)
    if (grade := constant.get("grade", "guess")) not in GRADES:
        raise ConfigError(f"unknown grade; {choices(grade, GRADES)}", key=(*key, "grade"), value=grade)
    return constant["value"]


def _flat(data: Mapping[str, Any], key: Key = ()) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in data.items():
        flat |= _flat(value, (*key, name)) if isinstance(value, Mapping) else {dotted((*key, name)): value}
    return flat
