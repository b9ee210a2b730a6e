"""What to say when a kernel uses a call that its core does not have."""

import re

from npusim.errors import choices
from npusim.lang.core import Core
from npusim.lang.cube import CubeCore
from npusim.lang.vector import VectorCore

# Ascend C's names, in snake case, where ours differ by more than their spelling.
_OURS = {
    "data_copy": "copy",
    "load_data": "copy",
    "load_data_with_transpose": "copy(..., transpose=True)",
    "pipe_barrier": "barrier",
    "cross_core_set_flag": "cross_set",
    "cross_core_wait_flag": "cross_wait",
    "get_value": "read_scalar",
    "set_value": "write_scalar",
    "and": "bit_and",
    "or": "bit_or",
    "not": "bit_not",
    "log": "ln",
    "compares": "compare_scalar",
    "init_const_value": "fill",
    "set_atomic_add": 'copy(..., atomic="add")',
    "set_atomic_max": 'copy(..., atomic="max")',
    "set_atomic_min": 'copy(..., atomic="min")',
    "set_vector_mask": "the keyword mask of each call",
    "set_mask_count": "a slice of the tile",
    "reduce_data_block": "block_reduce_sum, block_reduce_max or block_reduce_min",
    "reduce_repeat": "whole_reduce_sum, whole_reduce_max or whole_reduce_min",
    "reduce_pair_elem": "pair_reduce_sum",
    "repeat_reduce_sum": "whole_reduce_sum",
    "reinterpret_cast": "tile.view(..., dtype=...)",
    "set_deq_scale": "cast(..., scale=x)",
    "get_block_idx": "index",
    "get_sub_block_idx": "sub_index",
}


def no_such_call(core: Core, name: str) -> str:
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    problem = f"a {core._spec.kind.name} core has no call {name!r}"
    if snake in _OURS:
        return f"{problem}; use {_OURS[snake]}"
    if hasattr(type(core), snake):
        return f"{problem}; use {snake}"
    if other := next((each for each in (CubeCore, VectorCore) if hasattr(each, snake)), None):
        return f"{problem}; it belongs to {other.__name__}"
    return f"{problem}; {choices(snake, (each for each in dir(type(core)) if not each.startswith('_')))}"
