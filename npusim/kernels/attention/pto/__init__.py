"""The schedule of PTO-ISA's manual flash attention. See docs/pto-attention.md.

Start with `style` (the host code), `tiling`, and the two programs, `cube` and `vector`.
"""
