"""Inputs that are handed over row-major and lie otherwise in GM."""

import numpy as np
import pytest
from support import config, fault_of, sketch

import npusim
from npusim.lang import Input, Output


def dumping(tensor, gm_shape):
    """A kernel that copies the bytes of its input, as they lie in GM."""

    def launch(launch):
        a, out = launch.tensors["a"], launch.tensors["out"]
        assert a.shape == gm_shape
        ub = launch.buffer("UB", "bytes", (a.size,), a.dtype)

        def vector(core):
            if core.sub_index == 0:
                core.copy(ub, a.reshape(a.size))
                core.sync("MTE2_MTE3", 0)
                core.copy(out, ub)

        launch.start(vector=vector, groups=1)

    return config(sketch(launch, {"a": tensor}, {"out": Output((int(np.prod(gm_shape)),), tensor.dtype)}))


@pytest.mark.parametrize(("dtype", "lanes", "strips"), [("fp16", 16, 3), ("int8", 32, 2)])
def test_nz_is_strips_of_32_bytes_padded_with_zeros(dtype, lanes, strips):
    a = np.random.default_rng(0).integers(1, 100, (2, 3, 40)).astype(dtype.replace("fp", "float"))
    wanted = np.zeros((2, strips * 3 * lanes))
    for matrix, row, column in np.ndindex(a.shape):
        wanted[matrix, column // lanes * 3 * lanes + row * lanes + column % lanes] = a[matrix, row, column]
    run = dumping(Input(a.shape, dtype, layout="nz"), (2, strips, 3, lanes))
    assert np.array_equal(npusim.simulate(run, {"a": a}).outputs["out"], wanted.ravel())


def test_col_swaps_the_last_two_axes():
    a = np.arange(48, dtype=np.float32).reshape(2, 3, 8)
    run = dumping(Input(a.shape, "fp32", layout="col"), (2, 8, 3))
    assert np.array_equal(npusim.simulate(run, {"a": a}).outputs["out"], a.transpose(0, 2, 1).ravel())


@pytest.mark.parametrize("tensor", [Input((16,), "fp16", layout="nz"), Input((4, 4), "fp16", layout="zz")])
def test_a_layout_that_cannot_be_is_a_fault(tensor):
    assert "the layouts are row and, with two axes or more, col and nz" in str(fault_of(dumping(tensor, (16,))))
