"""JSON Schema for configs, for editors and for looking up a kernel's keys."""

from typing import Any

from pydantic import BaseModel

from npusim.hardware import Chip, Gpu
from npusim.kernels import BUILT_IN, ON_GPU
from npusim.run import bundled
from npusim.run.config import FORMAT, Inputs, Simulation
from npusim.run.kernel_types import kernel_class

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _inlined(model: type[BaseModel]) -> dict[str, Any]:
    """With references written out, so that two kernels can each have a `Schedule`."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def expand(node: Any) -> Any:
        if isinstance(node, list):
            return [expand(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = expand(definitions[node["$ref"].rpartition("/")[2]]) if "$ref" in node else {}
        return target | {key: expand(value) for key, value in node.items() if key != "$ref"}

    return dict(expand(schema))


def _optional(schema: dict[str, Any]) -> dict[str, Any]:
    properties = {key: _optional(value) for key, value in schema.get("properties", {}).items()}
    return {key: value for key, value in schema.items() if key != "required"} | (
        {"properties": properties} if properties else {}
    )


def _kernel(name: str, on_gpu: bool = False) -> dict[str, Any]:
    spelled, kernel = kernel_class(name, on_gpu)
    schema = _inlined(kernel)
    schema["properties"]["type"] = {"const": spelled} if spelled in BUILT_IN else {"type": "string"}
    return schema | {"required": ["type", *schema.get("required", [])]}


def kernel_schema(name: str) -> dict[str, Any]:
    """Of one kernel's block."""
    return _DIALECT | _kernel(name)


def config_schema() -> dict[str, Any]:
    users_kernel = {"type": "object", "properties": {"type": {"pattern": r"\.py:\w+$"}}, "required": ["type"]}
    chip_name = {
        "type": "string",
        "description": "A preset or a YAML file",
        "examples": list(bundled.chips()),
    }
    return _DIALECT | {
        "title": "npusim config",
        "type": "object",
        "properties": {
            "format": {"const": FORMAT, "default": FORMAT},
            "hardware": {"anyOf": [chip_name, _optional(_inlined(Chip)), _optional(_inlined(Gpu))]},
            "kernel": {"anyOf": [*map(_kernel, BUILT_IN), *(_kernel(name, True) for name in ON_GPU), users_kernel]},
            "inputs": _inlined(Inputs),
            "simulation": _inlined(Simulation),
        },
        "required": ["hardware", "kernel"],
        "additionalProperties": False,
    }
