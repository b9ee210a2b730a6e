"""FlashAttention for inference, on the schedule of CATLASS example 23. See docs/flash-attention.md."""

from .kernel import FlashAttention

__all__ = ["FlashAttention"]
