"""Takes a kernel's sizes from a Hugging Face `config.json`. See docs/models.md."""

import json
import os
from collections.abc import Mapping
from importlib.resources import files
from math import log
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from npusim.lang import ConfigError, Count, Kernel, Positive, Section, Whole

_PACKAGE = Path(str(files("npusim")))  # not from __file__, since `npusim init` copies this module
# In a wheel the folder is inside the package; in a checkout it is next to the package.
_FOLDER = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs" / "models"
_LARGEST_FILE_BYTES = 2**24  # larger than any config, and smaller than a weights file given by mistake
_LAYER_MASKS = {"full_attention": "causal", "sliding_attention": "sliding_window", "chunked_attention": "chunked_local"}
# Every n-th layer is global. Older configs leave this to the model's code.
_GLOBAL_EVERY = {"gemma2": 2, "gpt_oss": 2, "gemma3_text": 6, "llama4_text": 4}


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.json"))}


class _Rope(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    factor: Positive = 1.0
    mscale_all_dim: float | None = None


class Model(BaseModel):
    """The fields of a `config.json` that affect attention, with Hugging Face's names."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False, protected_namespaces=())

    model_type: str = ""
    num_attention_heads: Count
    num_key_value_heads: Count | None = None
    num_hidden_layers: Count | None = None
    hidden_size: Count | None = None
    head_dim: Count | None = None
    query_pre_attn_scalar: Positive | None = None
    attention_multiplier: Positive | None = None
    attn_logit_softcapping: Positive | None = None
    layer_types: list[str] | None = None
    sliding_window: Whole | None = None
    use_sliding_window: bool = True
    max_window_layers: Whole = 0
    sliding_window_pattern: Count | str | None = None
    attention_chunk_size: Count | None = None
    no_rope_layers: list[int] | None = None
    q_lora_rank: Count | None = None
    kv_lora_rank: Count | None = None
    qk_nope_head_dim: Whole = 0
    qk_rope_head_dim: Whole = 0
    v_head_dim: Count | None = None
    rope_scaling: _Rope | None = None
    rope_parameters: _Rope | None = None

    @property
    def query_dim(self) -> int | None:
        if self.kv_lora_rank:
            return self.qk_nope_head_dim + self.qk_rope_head_dim
        return self.head_dim or (self.hidden_size and self.hidden_size // self.num_attention_heads)

    @property
    def scale(self) -> float | None:
        """The scale of the scores, or None if the model uses the default, 1 / sqrt(head size)."""
        if self.kv_lora_rank and self.query_dim:
            rope = self.rope_scaling or self.rope_parameters or _Rope()
            yarn = 1 + 0.1 * (rope.mscale_all_dim or 0) * log(max(1, rope.factor))
            return float(self.query_dim**-0.5 * yarn**2)
        return self.query_pre_attn_scalar**-0.5 if self.query_pre_attn_scalar else self.attention_multiplier

    def mask(self, layer: int) -> str:
        if self.layer_types:
            if self.layer_types[layer] not in _LAYER_MASKS:
                problem = f"is of type {self.layer_types[layer]} in this model; it must be {', '.join(_LAYER_MASKS)}"
                raise ConfigError(problem, key=("layer",), value=layer)
            return _LAYER_MASKS[self.layer_types[layer]]
        pattern = self.sliding_window_pattern or _GLOBAL_EVERY.get(self.model_type)
        if self.no_rope_layers:
            local = bool(self.no_rope_layers[layer])
        elif isinstance(pattern, str):  # such as LLLG
            local = pattern[layer % len(pattern)] == "L"
        else:
            local = not pattern or (layer + 1) % pattern != 0
        if local and self.attention_chunk_size:
            return "chunked_local"
        slides = self.sliding_window and self.use_sliding_window and layer >= self.max_window_layers
        return "sliding_window" if local and slides else "causal"

    def check_layer(self, layer: int) -> None:
        counts = [self.num_hidden_layers, len(self.layer_types or ()), len(self.no_rope_layers or ())]
        if layer >= (layers := min(filter(None, counts), default=layer + 1)):
            raise ConfigError(f"must be 0 to {layers - 1}: the model has {layers} layers", key=("layer",), value=layer)

    def require(self, kernel: str, **sizes: int) -> None:
        """Checks that the model has the latent sizes that a kernel is written for."""
        for name, size in sizes.items():
            if (actual := getattr(self, name)) != size:
                has = f"has {actual}" if actual else "has no latent attention; use flash_attention"
                raise ConfigError(f"{kernel} needs a model whose {name} is {size}, and this one {has}", key=("model",))


def _normalised(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "").replace(" ", "")


def read_model(name: str) -> Model:
    path = Path(os.path.expanduser(name))
    if not os.path.isfile(path):
        by_name = {_normalised(known): file for known, file in bundled_models().items()}
        path = by_name.get(_normalised(name), path / "config.json")
    try:
        with path.open("rb") as file:
            fields = json.loads(file.read(_LARGEST_FILE_BYTES))
        if not isinstance(fields, dict):
            raise ValueError("it must hold a JSON object")
        return Model.model_validate(fields.get("text_config") or fields)  # a multimodal model nests its language model
    except FileNotFoundError:
        problem = f"is not a config.json, a folder with one, or a bundled model: {', '.join(bundled_models())}"
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"has a missing or bad {'.'.join(map(str, first['loc'])) or 'text_config'}: {first['msg']}"
    except (OSError, ValueError, RecursionError) as error:
        problem = f"cannot be read as a config.json: {getattr(error, 'strerror', None) or error}"
    raise ConfigError(problem, key=("model",), value=name)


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
    """A kernel that can take its sizes from a model. On loading, the three keys below become one rank's sizes."""

    model_config = ConfigDict(json_schema_extra=_heads_or_model)

    model: str | None = Field(None, description="A Hugging Face config.json or a bundled name; your keys override it")
    layer: Whole = Field(0, description="The model's layer whose mask is used")
    tensor_parallel: Count = Field(1, description="Ranks that the heads are divided among; one rank is simulated")

    @classmethod
    def keys_of(cls, model: Model, layer: int, given: Mapping[str, Any]) -> dict[str, Any]:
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
            model = read_model(selection.model)
            model.check_layer(selection.layer)
            try:
                found = cls.keys_of(model, selection.layer, keys)
            except ConfigError as error:
                error.value = selection.model if error.key == ("model",) else error.value
                raise
            keys = {key: value for key, value in found.items() if value is not None} | keys
        elif selection.layer:
            raise ConfigError("picks a layer of `model`, which is not given", key=("layer",), value=selection.layer)
        if selection.tensor_parallel > 1:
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
