"""Small kernels that measure the memory system. See docs/microbenchmarks.md."""

from .add import Add
from .copy import Copy

__all__ = ["Add", "Copy"]
