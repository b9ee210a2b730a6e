"""The entries of a config's `arguments`: what is passed to a kernel that has no `main`."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, StrictBool, StrictFloat, StrictInt, Tag, model_validator

from npusim.errors import ConfigError, Key
from npusim.fields import Count, Number, Positive, Section

# For each type of a tensor: its name in C++, and the value of ORIG_DTYPE_NAME.
CPP_TYPES = {
    "fp16": ("half", "DT_FLOAT16"),
    "bf16": ("bfloat16_t", "DT_BF16"),
    "fp32": ("float", "DT_FLOAT"),
    "bool": ("bool", "DT_BOOL"),
    **{f"{u}int{n}": (f"{u}int{n}_t", f"DT_{u.upper()}INT{n}") for u in ("", "u") for n in (8, 16, 32, 64)},
}
Name = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
_MAX_TILING_VALUES = 2**14


class TensorArgument(Section):
    """A tensor that is updated in place has the same name as `input` and as `output`."""

    input: Name | None = None
    output: Name | None = None
    shape: list[Count] = Field(min_length=1)
    dtype: Literal[
        "fp16", "bf16", "fp32", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"
    ]
    tolerance: Positive | None = Field(None, description="Of an output's relative RMS error; by default its type's")
    partial: bool = Field(False, description="An output that starts as zeros, and need not be written completely")

    @property
    def name(self) -> str:
        return self.input or self.output or ""

    @model_validator(mode="after")
    def _one_name(self) -> Self:
        if not self.name or (self.input and self.output and self.input != self.output):
            raise ConfigError("needs one name, as `input`, as `output`, or the same as both", key=("output",))
        return self


class WorkspaceArgument(Section):
    workspace: Annotated[int, Field(ge=0, le=2**40, description="Its size in bytes"), Number]


class TilingArgument(Section):
    tiling: Annotated[str, Field(pattern=r"^[A-Za-z_][\w:]*$", description="The name of the struct")]
    fields: dict[Name, Any] | None = Field(None, description="Numbers, lists and mappings. Fields left out are 0")
    file: str | None = Field(None, description="The struct's bytes, in place of `fields`")
    defined_in: str | list[str] | None = Field(None, description="Files of the host code with BEGIN_TILING_DATA_DEF")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.fields is None) == (self.file is None):
            raise ConfigError("needs either `fields` or `file`", key=("tiling",), value=self.tiling)
        for count, _ in enumerate(self.values()):
            if count >= _MAX_TILING_VALUES:
                raise ConfigError(f"has more than {_MAX_TILING_VALUES} numbers; give a `file`", key=("fields",))
        return self

    def values(self) -> Iterator[tuple[Key, float]]:
        """Each number of `fields`, with its path."""
        return _leaves((), self.fields or {})


def _leaves(path: Key, value: Any) -> Iterator[tuple[Key, float]]:
    if isinstance(value, int | float):
        yield path, value
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _leaves((*path, index), each)
    elif isinstance(value, Mapping) and all(isinstance(key, str) and key.isidentifier() for key in value):
        for key, each in value.items():
            yield from _leaves((*path, key), each)
    else:
        raise ConfigError("must be a number, a list, or a mapping of field names", key=("fields", *path), value=value)


def _kind_of(value: Any) -> str:
    keys = value if isinstance(value, Mapping) else vars(value) if isinstance(value, Section) else None
    if keys is None:
        if value is None or isinstance(value, int | float):
            return "<number>"
    elif tags := [tag for key, tag in _TAGS.items() if key in keys]:
        return tags[0]
    return ""


_TAGS = {"input": "<tensor>", "output": "<tensor>", "workspace": "<workspace>", "tiling": "<tiling>"}
Argument = Annotated[
    Annotated[TensorArgument, Tag("<tensor>")]
    | Annotated[WorkspaceArgument, Tag("<workspace>")]
    | Annotated[TilingArgument, Tag("<tiling>")]
    | Annotated[StrictBool | StrictInt | StrictFloat | None, Tag("<number>")],
    Discriminator(
        _kind_of,
        custom_error_type="argument",
        custom_error_message="must be a number, null, or a mapping with `input`, `output`, `workspace` or `tiling`",
    ),
]
