"""The combine stage on its own, at sizes that MLA decode does not use."""

import numpy as np
import pytest
from support import config, relative_rms, sketch

import npusim
from npusim.kernels.combine import Combine
from npusim.lang import Input, Output


@pytest.mark.parametrize(("dim", "dtype", "tolerance"), [(80, "fp32", 1e-6), (1024, "fp16", 2**-11)])
def test_parts_are_weighted_by_their_log_sum_exps(dim, dtype, tolerance):
    parts, heads = [9, 1, 4], 13
    rng = np.random.default_rng(0)
    out, lse = rng.standard_normal((3, heads, 9, dim), np.float32), 3 * rng.standard_normal((3, heads, 9), np.float32)

    def launch(launch):
        combine = Combine(launch, launch.tensors["o"], parts)
        combine.part_out, combine.part_lse = launch.tensors["out"], launch.tensors["lse"]
        launch.start(vector=combine.program)

    inputs = {"out": Input(out.shape, "fp32"), "lse": Input(lse.shape, "fp32")}
    kernel = sketch(launch, inputs, {"o": Output((3, heads, dim), dtype)})
    result = npusim.simulate(config(kernel, {"cube_cores": 2}), {"out": out, "lse": lse})
    weights = np.exp(lse.astype(np.float64)) * (np.arange(9) < np.array(parts)[:, None, None])
    expected = np.einsum("thp,thpd->thd", weights / weights.sum(axis=-1, keepdims=True), out)
    assert relative_rms(result.outputs["o"], expected) < tolerance
