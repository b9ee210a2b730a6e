"""Validates plain data against a model, and turns pydantic's first error into a ConfigError."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from npusim.errors import NO_VALUE, ConfigError

M = TypeVar("M", bound=BaseModel)

_WORDING = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_parsing": "must be a number",
    "float_type": "must be a number",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "string_type": "must be text",
    "literal_error": "must be {expected}",
    "greater_than": "must be above {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "too_short": "must not be empty",
}


def validated(model: type[M], data: Any) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise reworded(error) from None


def reworded(error: ValidationError) -> ConfigError:
    first = error.errors(include_url=False)[0]
    key = tuple(part for part in first["loc"] if part not in ("<scalar>", "<nested>"))
    context: Mapping[str, Any] = first.get("ctx", {})
    if isinstance(ours := context.get("error"), ConfigError):
        whole_key = ours.key if ours.place else key + ours.key  # an error with a place is from another file
        return ConfigError(ours.problem, key=whole_key, value=ours.value, place=ours.place)
    if first["type"] in _WORDING:
        problem = _WORDING[first["type"]].format(**context)
    else:
        problem = first["msg"].replace("Input should", "must").removeprefix("Value error, ")
    return ConfigError(problem, key=key, value=NO_VALUE if first["type"] == "missing" else first["input"])
