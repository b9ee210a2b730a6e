"""The schedule of CATLASS example 23, in which the cores exchange blocks through GM. See docs/flash-attention.md.

Start with `style` (the host code), `tiling`, and the two programs, `cube` and `vector`.
"""
