"""Attention for inference: one problem, and a folder for each schedule that computes it.

The problem is in `keys`, `masks`, `layouts`, `reference` and `problem`. `kernel` has the Ascend kernel, which selects
one of the Ascend schedules. `hopper` has the GPU kernel. See docs/flash-attention.md.
"""
