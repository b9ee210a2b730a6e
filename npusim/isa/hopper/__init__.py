"""A Hopper GPU's instructions, a tile at a time. Each is a function of the GPU, its pipe and its operands.

Threads work on a whole register fragment however little of it holds data, so costs follow the allocation.
"""
