"""The config of one run, and how it is read from a file, a bundled name or a dict."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    InstanceOf,
    PlainSerializer,
    SerializeAsAny,
    Tag,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from npusim.errors import ConfigError, Key, choices
from npusim.fields import ByShape, Count, Number, Section, Whole, squashed
from npusim.kernels import ASCEND_C, TYPES
from npusim.lang import Kernel
from npusim.lang.host import runs_on
from npusim.run import bundled, chips, kernel_types
from npusim.run.document import Document, parse, read_document
from npusim.run.steps import Step, read_steps
from npusim.run.validate import reworded, validated
from npusim.targets import DEFAULT_FAMILY, FAMILIES, target_of
from npusim.targets.target import Hardware

FORMAT = 1
SOURCE_SUFFIXES = ".cpp", ".asc", ".cc", ".cce"  # of Ascend C, which runs without a config


def _absolute(value: Any) -> Any:
    return bundled.absolute(value) if isinstance(value, str | os.PathLike) else value


FilePath = Annotated[str, BeforeValidator(_absolute)]


class TensorFile(Section):
    path: FilePath
    dtype: Literal["fp16", "bf16", "fp32", "fp64", "fp8", "int8", "int16", "int32", "int64", "bool"] | None = Field(
        None, description="Of a .bin file; by default the tensor's own"
    )
    shape: list[Count] | None = Field(None, description="Of a .bin file; by default the tensor's own")


OneTensor = Annotated[Annotated[FilePath, Tag("<scalar>")] | Annotated[TensorFile, Tag("<nested>")], ByShape]
Tensors = Annotated[Annotated[FilePath, Tag("<scalar>")] | Annotated[dict[str, OneTensor], Tag("<nested>")], ByShape]


class Inputs(Section):
    seed: Annotated[int, Field(ge=0, lt=2**64), Number] = Field(0, description="For tensors that are not given")
    files: Tensors | None = Field(None, description="One .npz or .safetensors file, or a file for each tensor")
    expected: Tensors | None = Field(None, description="Your own golden outputs, in the same forms")


class TracedCores(Section):
    cores: list[Whole] = Field(min_length=1)


Traced = Annotated[Annotated[bool, Tag("<scalar>")] | Annotated[TracedCores, Tag("<nested>")], ByShape]


class Simulation(Section):
    numerics: bool = Field(True, description="Compute values")
    check: bool = Field(True, description="Compare them with the kernel's reference")
    hazards: bool = Field(True, description="Check for races")
    trace: Traced = Field(True, description="Record a timeline, of all core groups or of those listed")
    trace_json: bool = Field(True, description="Save the trace as trace.json too; `npusim export` can write it later")
    l2: Literal["cold", "warm"] = Field("cold", description="warm: as a repeated launch finds it")
    estimate: bool = Field(False, description="Sample a long timing-only run, where that is safe")


def _any_family(schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
    return {"anyOf": [handler(family.hardware.__pydantic_core_schema__) for family in FAMILIES.values()]}


_Step = Annotated[InstanceOf[Step], PlainSerializer(Step.resolved), WithJsonSchema({"type": "object"})]


class Config(Section):
    """A validated config. It takes the keys of a config file; paths count from the current folder."""

    format: int = Field(FORMAT, description="The version of this file's layout")
    hardware: Annotated[SerializeAsAny[Hardware], GetPydanticSchema(get_pydantic_json_schema=_any_family)]
    kernel: SerializeAsAny[Kernel] | None = None
    kernels: list[_Step] = Field([], description="In place of `kernel`: several, in order")
    inputs: Inputs = Field(default_factory=Inputs)
    simulation: Simulation = Field(default_factory=Simulation)

    def __init__(self, /, **data: Any) -> None:
        try:
            super().__init__(**data)
        except ValidationError as error:
            raise reworded(error) from None

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        try:
            return super().model_validate(obj, **options)
        except ValidationError as error:
            raise reworded(error) from None

    @property
    def only_kernel(self) -> Kernel:
        """For what works on one kernel."""
        if self.kernel is None:
            raise ConfigError("this needs a config with one `kernel`; copy one of these into its own", key=("kernels",))
        return self.kernel

    def resolved(self) -> dict[str, Any]:
        """Plain data with every key, which runs as this config does, from any folder."""
        plain = self.model_dump(mode="json") | {"hardware": self.hardware.model_dump(mode="json")}
        del plain["kernels" if self.kernel else "kernel"]
        return plain | ({"kernel": self.kernel.model_dump(mode="json")} if self.kernel else {})

    @model_validator(mode="after")
    def _fitted(self) -> Self:
        def fitted(kernel: Kernel, key: Key) -> Kernel:
            try:
                with kernel_types.checking_keys(kernel.type):
                    return kernel.fitted(target_of(self.hardware).chip)
            except ConfigError as error:
                error.key = error.key if error.place else (*key, *error.key)
                raise

        if self.kernel and self.kernels:
            raise ConfigError("takes the place of `kernel`; give one or the other", key=("kernels",))
        if self.kernel:
            self.__dict__["kernel"] = fitted(self.kernel, ("kernel",))
        elif not self.kernels:
            empty = "kernels" in self.model_fields_set
            raise ConfigError("must not be empty" if empty else "is required", key=("kernels" if empty else "kernel",))
        self.__dict__["kernels"] = [
            replace(step, kernel=fitted(step.kernel, ("kernels", number))) for number, step in enumerate(self.kernels)
        ]
        return self

    @field_validator("format")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version != FORMAT:
            raise ConfigError(f"this npusim reads format {FORMAT}", value=version)
        return version

    @field_validator("hardware", mode="before")
    @classmethod
    def _chip(cls, value: Any) -> Hardware:
        return chips.resolve_chip(value)

    @field_validator("kernel", mode="before")
    @classmethod
    def _kernel(cls, value: Any, info: ValidationInfo) -> Kernel | None:
        return None if value is None else _read_kernel(value, info)

    @field_validator("kernels", mode="before")
    @classmethod
    def _kernels(cls, value: Any, info: ValidationInfo) -> list[Step]:
        return read_steps(value, partial(_read_kernel, info=info))


def _read_kernel(value: Any, info: ValidationInfo) -> Kernel:
    family = FAMILIES[info.data["hardware"].family] if "hardware" in info.data else DEFAULT_FAMILY
    if isinstance(value, Kernel):
        if runs_on(value, family):
            return value if value.type else value.model_copy(update={"type": kernel_types.name_of(type(value))})
        value = value.model_dump(exclude={"schedule"})  # a schedule belongs to one family
    if not isinstance(value, Mapping):
        raise ConfigError("must be a mapping with a `type` and the kernel's keys", value=value)
    if "type" not in value:
        raise ConfigError(f"is required: {', '.join(TYPES)}, or file.py:Class", key=("type",))
    try:
        name, kernel_class = kernel_types.kernel_class(value["type"], family.name)
    except ConfigError as error:
        error.key = () if error.place else ("type",)
        raise
    with kernel_types.checking_keys(name):
        return validated(kernel_class, {**value, "type": name})


Source = str | os.PathLike[str] | Mapping[str, Any] | Config


def load_config(source: Source | Document, settings: Sequence[str] = ()) -> tuple[Config, Document]:
    """The config with each `key=value` of `settings` applied, and the document that places its errors."""
    document = Document(source.data, dict(source.places)) if isinstance(source, Document) else read_source(source)
    try:
        if not isinstance(document.data, Mapping):
            raise ConfigError("a config must be a mapping with `hardware` and `kernel`", value=document.data)
        for setting in settings:
            _apply(document, setting)
        return Config(**{str(key): value for key, value in document.data.items()}), document
    except ConfigError as error:
        raise document.locate(error) from None


def read_source(source: Source) -> Document:
    """A config as it was written, not yet validated."""
    if isinstance(source, Config):
        return Document(dict(source))
    if not isinstance(source, str | os.PathLike):
        return Document(source)
    name = os.fspath(source)
    if name in bundled.configs() and not os.path.isfile(name):
        path = bundled.configs()[name]
    elif not os.path.exists(path := bundled.expanded(name)):
        raise ConfigError(f"no such file or bundled config; {choices(name, bundled.configs())}", place=name)
    if path.suffix.lower() in SOURCE_SUFFIXES:
        kernel = {"type": ASCEND_C, "sources": [os.path.abspath(path)]}
        return Document({"hardware": DEFAULT_FAMILY.reference_preset, "kernel": kernel})
    document = read_document(path, name)
    if isinstance(document.data, dict):
        anchor_paths(document.data, path.parent)
    return document


def anchor_paths(data: dict[str, Any], folder: Path) -> None:
    """Paths in a file count from that file's folder."""

    def anchored(files: Any) -> Any:
        if isinstance(files, dict):
            return {key: item if key in ("dtype", "shape") else anchored(item) for key, item in files.items()}
        if isinstance(files, list):
            return list(map(anchored, files))
        return bundled.absolute(files, folder) if isinstance(files, str) else files

    if "hardware" in data:
        data["hardware"] = chips.anchored(data["hardware"], folder)
    for kernel in data["kernels"] if isinstance(data.get("kernels"), list) else [data.get("kernel")]:
        if isinstance(kernel, dict) and "type" in kernel:
            kernel["type"] = kernel_types.anchored(kernel["type"], folder)
            if isinstance(kernel.get("model"), str):
                kernel["model"] = _anchored_model(kernel["model"], folder)
            if squashed(str(kernel["type"])) == ASCEND_C:
                kernel.update({key: anchored(kernel[key]) for key in ("sources", "include") if key in kernel})
                for each in kernel["arguments"] if isinstance(kernel.get("arguments"), list) else ():
                    for key in ("file", "defined_in") if isinstance(each, dict) else ():
                        each.update({key: anchored(each[key])} if key in each else {})
    if isinstance(inputs := data.get("inputs"), dict):
        inputs.update({key: anchored(inputs[key]) for key in ("files", "expected") if key in inputs})


def _anchored_model(model: str, folder: Path) -> str:
    """Any other word stays as it is: a bundled name, or whatever a user's kernel means by this key."""
    path = bundled.absolute(model, folder)
    return path if model.lower().endswith(".json") or os.path.isfile(os.path.join(path, "config.json")) else model


def _apply(document: Document, setting: str) -> None:
    name, equals, text = setting.partition("=")
    key = tuple(name.strip().split("."))
    if not equals or not all(key):
        raise ConfigError("must have the form key=value, as in kernel.kv_len=4096", value=setting, place="--set")
    if key[0] == "kernel" and document.data.get("kernels"):
        problem = "this config has `kernels`, so name one, as in kernels.NAME.batch=4, or all with kernels.*.batch=4"
        raise ConfigError(problem, value=setting, place="--set")
    if key[0] == "inputs" and key[3:] and document.data.get("kernels"):  # a tensor's name has a dot
        key = (*key[:2], ".".join(key[2:4]), *key[4:])
    for named in _in_kernels(document.data, key, setting) if key[0] == "kernels" and key[1:] else [key]:
        each = _with_indices(document.data, named, setting)
        _set(document, each, parse(text, "--set", numbered=False, key=each).data)


def _in_kernels(data: Mapping[str, Any], key: tuple[str, ...], setting: str) -> list[Key]:
    """A kernel is chosen by its name. `*` chooses all in which the config has the key."""
    entries = data["kernels"] if isinstance(data.get("kernels"), list) else []
    named = {str(entry.get("name")): number for number, entry in enumerate(entries) if isinstance(entry, Mapping)}
    if not key[2:]:
        problem = "must have the form kernels.NAME.key=value"
    elif key[1] in named:
        return [("kernels", named[key[1]], *key[2:])]
    elif key[1] != "*":
        problem = f"the config has no kernel of this name; {choices(key[1], named)}"
    elif numbers := [number for number in named.values() if key[2] in entries[number]]:
        return [("kernels", number, *key[2:]) for number in numbers]
    else:
        problem = f"no kernel of the config has the key {key[2]}; name the kernel that is to get it"
    raise ConfigError(problem, value=setting, place="--set")


def _with_indices(data: Any, key: Key, setting: str) -> Key:
    """A number chooses an entry of a list, as in kernel.arguments.3.fields.length."""
    parts = []
    for part in key:
        if isinstance(data, list) and str(part).isdecimal() and (part := int(part)) >= len(data):
            raise ConfigError(f"that list has {len(data)} entries, which count from 0", value=setting, place="--set")
        parts.append(part)
        data = data[part] if isinstance(part, int) else data.get(part) if isinstance(data, Mapping) else None
    return tuple(parts)


def _set(document: Document, key: Key, value: Any) -> None:
    section: Any = dict(document.data)
    document.data = section
    for depth, part in enumerate(key[:-1]):
        inner = section[part] if isinstance(part, int) else section.get(part)
        if key[: depth + 1] == ("hardware",) and inner is not None and not isinstance(inner, Mapping):
            inner = {"base": inner}
        if isinstance(key[depth + 1], int):
            section[part] = list(inner)
        else:
            section[part] = dict(inner) if isinstance(inner, Mapping) else {}
        section = section[part]
        document.places.setdefault(key[: depth + 1], "--set")
    section[key[-1]] = value
    document.places = {known: place for known, place in document.places.items() if known[: len(key)] != key}
    document.places[key] = "--set"
