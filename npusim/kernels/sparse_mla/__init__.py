"""DeepSeek-V3.2's sparse attention: MLA over the keys that an indexer chose. See docs/sparse-mla.md."""

from .kernel import SparseMla

__all__ = ["SparseMla"]
