"""Finds a model's `config.json`, and reads the section that describes its language model."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from npusim.files import read_text
from npusim.lang import ConfigError

_PACKAGE = Path(str(files("npusim")))  # not from __file__, since `npusim init` copies this module
# In a wheel the folder is inside the package; in a checkout it is next to the package.
_FOLDER = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs" / "models"
_MAX_MIB = 16  # larger than any config, and smaller than a weights file given by mistake
# The sections in which multimodal models nest their language model, from the outside in.
_NESTED = ("thinker_config", "text_config", "llm_config", "language_config")


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.json"))}


def normalised(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "").replace(" ", "")


def bad_model(problem: str) -> ConfigError:
    return ConfigError(problem, key=("model",))


def read_config(name: str) -> dict[str, Any]:
    """`name` is a file, a folder with a config.json, or a bundled model."""
    path = Path(os.path.expanduser(name))
    if not os.path.isfile(path):
        by_name = {normalised(known): file for known, file in bundled_models().items()}
        path = by_name.get(normalised(name), path / "config.json")
    if not os.path.isfile(path):
        raise bad_model(f"is not a config.json, a folder with one, or a bundled model: {', '.join(bundled_models())}")
    try:
        config = json.loads(read_text(path, _MAX_MIB, place=""))
    except (ValueError, RecursionError) as error:
        raise bad_model(f"cannot be read as a config.json: {error}") from None
    if not isinstance(config, dict):
        raise bad_model("cannot be read as a config.json: it must hold a JSON object")
    for section in _NESTED:
        if nested := config.get(section):
            if not isinstance(nested, dict):
                raise bad_model(f"has a bad {section}: it must be a JSON object")
            config = {"model_type": config.get("model_type")} | nested
    return dict(config)
