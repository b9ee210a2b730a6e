"""DeepSeek-V3.2's lightning indexer, on the schedule of vllm-ascend's operator. See docs/lightning-indexer.md."""

from .kernel import LightningIndexer

__all__ = ["LightningIndexer"]
