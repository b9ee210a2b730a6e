"""The chip families. Each is a folder with a subclass of Target, and a line here. Presets are in configs/hardware."""

from collections.abc import Mapping
from typing import Any

from npusim.errors import ConfigError, choices
from npusim.fields import squashed
from npusim.targets.ascend_950.target import Ascend950
from npusim.targets.ascend_a2.target import AscendA2
from npusim.targets.causes import Cause
from npusim.targets.hopper.target import Hopper
from npusim.targets.target import Hardware, Target

FAMILIES: dict[str, type[Target[Any]]] = {family.name: family for family in (AscendA2, Ascend950, Hopper)}
DEFAULT_FAMILY = AscendA2


def family_of(constants: Mapping[str, Any]) -> type[Target[Any]]:
    """The family that a hardware block names. Without `family`, it is known by its key for the number of cores."""
    if "family" not in constants:
        return next((family for family in FAMILIES.values() if family.groups_key in constants), DEFAULT_FAMILY)
    for name, family in FAMILIES.items():
        if squashed(name) == squashed(str(constants["family"])):
            return family
    problem = f"unknown family; {choices(constants['family'], FAMILIES)}"
    raise ConfigError(problem, key=("family",), value=constants["family"])


def family_of_run(summary: Mapping[str, Any]) -> type[Target[Any]]:
    return family_of(summary["config"]["hardware"])


def target_of(chip: Hardware) -> Target[Any]:
    return FAMILIES[chip.family](chip)


def cause(key: str) -> Cause:
    """The first family that has this cause describes it. A saved run may have one that none has."""
    known = (family.causes[key] for family in FAMILIES.values() if key in family.causes)
    return next(known, Cause(key.replace("_", " "), "#444444"))
