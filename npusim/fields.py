"""Building blocks for every validated section of a config."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from npusim.errors import ConfigError, choices

_TYPE_ALIASES = {
    "float16": "fp16", "half": "fp16", "f16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32", "float": "fp32", "f32": "fp32",
    "float64": "fp64", "double": "fp64", "f64": "fp64",
    "float8e4m3fn": "fp8", "fp8e4m3": "fp8", "e4m3": "fp8", "float8": "fp8",
    "float4e2m1fn": "fp4", "fp4e2m1": "fp4", "e2m1": "fp4", "float4": "fp4",
    "i8": "int8", "i32": "int32", "i64": "int64",
}  # fmt: skip


def squashed(name: str) -> str:
    """A name without case or separators, so that Ascend910B2 and ascend-910b2 compare equal."""
    return re.sub(r"[\s_-]", "", name.lower())


def _plain(value: Any) -> Any:
    """numpy scalars and arrays as Python numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") else value


def _not_bool(value: Any) -> Any:
    if isinstance(_plain(value), bool):
        raise ConfigError("must be a number", value=value)
    return _plain(value)


def _options(annotation: Any) -> list[Any]:
    """Every literal that a field's annotation admits."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [option for part in get_args(annotation) for option in _options(part)]


class Section(BaseModel):
    """A frozen mapping of known keys. Choices are matched without regard to case or separators."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if data is None:  # a heading with nothing under it
            return {}
        if isinstance(data, Mapping):
            for key, value in data.items():
                if key not in cls.model_fields:
                    problem = f"unknown key; {choices(key, cls.model_fields)}"
                    raise ConfigError(problem, key=(str(key),), value=value)
        return data

    @field_validator("*", mode="before")
    @classmethod
    def _spelling(cls, value: Any, info: ValidationInfo) -> Any:
        options = _options(cls.model_fields[str(info.field_name)].annotation)
        if not options or not isinstance(value, str):
            return value
        word = squashed(value.removeprefix("torch."))
        word = _TYPE_ALIASES.get(word, word)
        return next((option for option in options if squashed(str(option)) == word), value)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Without the cached properties, which were worked out from the old values."""
        copy = super().model_copy(update=update, deep=deep)
        for name in copy.__dict__.keys() - type(self).model_fields.keys():
            del copy.__dict__[name]
        return copy

    def fill_in(self, **values: Any) -> Self:
        """For validators: sets keys that were left null, so that the resolved config states them."""
        self.__dict__.update({key: value for key, value in values.items() if getattr(self, key) is None})
        return self


def _shape_tag(value: Any) -> str:
    return "<nested>" if isinstance(value, list | tuple | Mapping | BaseModel) else "<scalar>"


# Picks a union's member by the value's shape, so that an error speaks of that member alone.
ByShape = Discriminator(_shape_tag)
Number = BeforeValidator(_not_bool)
Count = Annotated[int, Field(ge=1, le=2**31 - 1), Number]
Whole = Annotated[int, Field(ge=0, le=2**31 - 1), Number]
Positive = Annotated[float, Field(gt=0), Number]
Rate = Annotated[float, Field(ge=1e-3, le=1e9), Number]
Cycles = Annotated[float, Field(ge=0, le=1e7), Number]
Lengths = Annotated[
    Annotated[Count, Tag("<scalar>")] | Annotated[list[Count], Field(min_length=1), Tag("<nested>")],
    ByShape,
    BeforeValidator(_plain),
]
LengthsOrZero = Annotated[
    Annotated[Whole, Tag("<scalar>")] | Annotated[list[Whole], Field(min_length=1), Tag("<nested>")],
    ByShape,
    BeforeValidator(_plain),
]
