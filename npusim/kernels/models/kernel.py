"""The base class of the kernels that can take their sizes from one layer of a model, on one rank."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import ConfigDict, Field, model_validator

from npusim.lang import ConfigError, Count, Kernel, Section, Whole

from .layer import Layer
from .source import read_config


class _Selection(Section):
    model: str | None = None
    layer: Whole = 0
    tensor_parallel: Count = 1
    heads: Count | None = None
    kv_heads: Count | None = None


def _heads_or_model(schema: dict[str, Any]) -> None:
    if "heads" in schema.get("required", ()):
        schema["required"].remove("heads")
        schema["anyOf"] = [{"required": ["heads"]}, {"required": ["model"]}]


class ModelKernel(Kernel):
    """A kernel that can take its sizes from a model. On loading, the first three keys become one rank's sizes."""

    model_config = ConfigDict(json_schema_extra=_heads_or_model)
    _ranks_share_heads: ClassVar[bool] = True  # otherwise each rank has all of them

    model: str | None = Field(None, description="A Hugging Face config.json or a bundled name; your keys override it")
    layer: Whole = Field(0, description="The model's layer whose sizes and mask are used")
    tensor_parallel: Count = Field(1, description="Ranks that the heads are divided among; one rank is simulated")
    # It is a key so that it stays with the sizes: in a saved config, in a sweep's workers, and on another chip.
    assumptions: list[str] = Field([], description="Filled in from `model`: what was assumed or is left out")

    def warnings(self) -> Sequence[str]:
        return self.assumptions

    @classmethod
    def keys_of(cls, layer: Layer, given: Mapping[str, Any]) -> dict[str, Any]:
        """The model's values for the kernel's keys. None means the kernel's own default."""
        raise NotImplementedError

    @model_validator(mode="before")
    @classmethod
    def _one_layer_on_one_rank(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        keys = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in data.items()}
        selection = _Selection(**{key: keys.pop(key) for key in ("model", "layer", "tensor_parallel") if key in keys})
        if selection.model is not None:
            try:
                found = cls.keys_of(Layer(read_config(selection.model), selection.layer), keys)
            except ConfigError as error:
                error.value = selection.model if error.key == ("model",) else error.value
                raise
            keys.pop("assumptions", None)  # those of a saved config concern another model
            keys = {key: value for key, value in found.items() if value is not None} | keys
        elif selection.layer:
            raise ConfigError("picks a layer of `model`, which is not given", key=("layer",), value=selection.layer)
        if selection.tensor_parallel > 1 and cls._ranks_share_heads:
            field = cls.model_fields["heads"]
            heads = keys.get("heads", None if field.is_required() else field.default)
            keys |= _heads_per_rank(_Selection(heads=heads, kv_heads=keys.get("kv_heads")), selection.tensor_parallel)
        return keys


def check_head_groups(heads: int, kv_heads: int) -> None:
    if heads % kv_heads:
        raise ConfigError(f"must be a multiple of kv_heads ({kv_heads})", key=("heads",), value=heads)


def _heads_per_rank(total: _Selection, ranks: int) -> dict[str, int]:
    """The head counts of one rank. With fewer KV heads than ranks, each KV head is replicated on several ranks."""
    per_rank = {}
    if total.heads and total.kv_heads:  # checked before dividing, so that the error shows the user's values
        check_head_groups(total.heads, total.kv_heads)
    if total.heads:
        if total.heads % ranks:
            raise ConfigError(f"must divide the {total.heads} heads", key=("tensor_parallel",), value=ranks)
        per_rank["heads"] = total.heads // ranks
    if total.kv_heads:
        if total.kv_heads % ranks and ranks % total.kv_heads:
            problem = f"must divide the {total.kv_heads} KV heads, or be a multiple of them"
            raise ConfigError(problem, key=("tensor_parallel",), value=ranks)
        per_rank["kv_heads"] = max(1, total.kv_heads // ranks)
    return per_rank
