"""JSON Schema for configs, for editors and for looking up a kernel's keys."""

from typing import Any

from pydantic import BaseModel

from npusim.kernels import BY_FAMILY, TYPES
from npusim.run import bundled
from npusim.run.config import FORMAT, Inputs, Simulation
from npusim.run.kernel_types import kernel_class
from npusim.run.steps import MAX_KERNELS, NAME_PATTERN
from npusim.targets import FAMILIES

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


def _kernel(name: str, family: str = "") -> dict[str, Any]:
    spelled, kernel = kernel_class(name, family)
    schema = _inlined(kernel)
    schema["properties"]["type"] = {"const": spelled} if spelled in TYPES else {"type": "string"}
    return schema | {"required": ["type", *schema.get("required", [])]}


def _step(kernel: dict[str, Any]) -> dict[str, Any]:
    sources = {"type": "object", "additionalProperties": {"type": "string"}, "description": "Input: KERNEL.TENSOR"}
    more = {"name": {"type": "string", "pattern": f"^{NAME_PATTERN}$"}, "from": sources}
    return kernel | {"properties": kernel["properties"] | more, "required": ["name", *kernel["required"]]}


def kernel_schema(name: str) -> dict[str, Any]:
    """Of one kernel's block."""
    return _DIALECT | _kernel(name)


def config_schema() -> dict[str, Any]:
    users_kernel = {"type": "object", "properties": {"type": {"pattern": r"\.py:\w+$"}}, "required": ["type"]}
    of_one_family = [_kernel(name, family) for family, names in BY_FAMILY.items() for name in names]
    chip_name = {
        "type": "string",
        "description": "A preset or a YAML file",
        "examples": list(bundled.chips()),
    }
    kernels = [*map(_kernel, TYPES), *of_one_family, users_kernel]
    return _DIALECT | {
        "title": "npusim config",
        "type": "object",
        "properties": {
            "format": {"const": FORMAT, "default": FORMAT},
            "hardware": {"anyOf": [chip_name, *(_optional(_inlined(family.hardware)) for family in FAMILIES.values())]},
            "kernel": {"anyOf": kernels},
            "kernels": {
                "type": "array",
                "minItems": 1,
                "maxItems": MAX_KERNELS,
                "items": {"anyOf": [*map(_step, kernels)]},
            },
            "inputs": _inlined(Inputs),
            "simulation": _inlined(Simulation),
        },
        "required": ["hardware"],
        "oneOf": [{"required": ["kernel"]}, {"required": ["kernels"]}],
        "additionalProperties": False,
    }
