"""Takes a kernel's sizes from a Hugging Face `config.json`. See docs/models.md."""

from .kernel import ModelKernel, check_head_groups
from .layer import Layer
from .source import bundled_models

__all__ = ["Layer", "ModelKernel", "bundled_models", "check_head_groups"]
