"""How an input that the user gives row-major is laid out in GM."""

import numpy as np

from npusim.errors import fault
from npusim.isa.dtypes import ITEM_BYTES, Array
from npusim.isa.tile import BLOCK_BYTES, ceil_div
from npusim.lang.tensors import Input, Output, Shape
from npusim.program.buffers import check_shape


def gm_shape(name: str, tensor: Input | Output) -> Shape:
    if tensor.dtype == "fp4":
        return (*tensor.shape[:-1], tensor.shape[-1] // 2)
    if isinstance(tensor, Output) or tensor.layout == "row":
        return tensor.shape
    check_shape(name, tensor.shape, tensor.dtype)
    if tensor.layout not in ("col", "nz") or len(tensor.shape) < 2:
        raise fault(
            "illegal",
            f"{name} has layout {tensor.layout!r} and shape {list(tensor.shape)}; "
            "the layouts are row and, with two axes or more, col and nz",
        )
    *outer, rows, columns = tensor.shape
    lanes = BLOCK_BYTES // ITEM_BYTES[tensor.dtype]
    return (*outer, columns, rows) if tensor.layout == "col" else (*outer, ceil_div(columns, lanes), rows, lanes)


def laid_out(values: Array, layout: str) -> Array:
    """Row-major values as a contiguous array of their `gm_shape`."""
    if layout == "row":
        return values
    if layout == "col":
        return np.ascontiguousarray(values.swapaxes(-1, -2))
    lanes = BLOCK_BYTES // values.itemsize
    if missing := -values.shape[-1] % lanes:
        values = np.concatenate([values, np.zeros((*values.shape[:-1], missing), values.dtype)], axis=-1)
    return np.ascontiguousarray(values.reshape(*values.shape[:-1], -1, lanes).swapaxes(-2, -3))
