"""A cost model of attention on a Hopper GPU. See docs/hopper.md.

Start with `kernel` and `plan`. The styles are in `flash`, `xqa` and `short`. `selection` and `traits` are the
calculators of `npusim.hopper`.
"""
