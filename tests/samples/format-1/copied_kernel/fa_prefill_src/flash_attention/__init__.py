"""FlashAttention for inference, on the schedule of CATLASS example 23. See docs/flash-attention.md.

The folder `pto` holds a second schedule for the same problem.
"""

from .kernel import FlashAttention

__all__ = ["FlashAttention"]
