"""copy_pair: one load of two vectors whose distance is known only when it runs."""

import numpy as np
import pytest
from support import config, fault_of, sketch

import npusim
from npusim.lang import Index, Input, Output, stage

ROWS = 600


def gathering(load, pairs, width=64, updates=False):
    def launch(launch):
        x, y, ub = launch.tensors["x"], launch.tensors["y"], launch.buffer("UB", "rows", (len(pairs), 2, width), "fp32")

        def program(core):
            if core.sub_index == 0:
                for number, pair in enumerate(pairs):
                    load(core, ub[number], x, *pair)
                core.sync("MTE2_MTE3", 0)
                core.copy(y, ub)

        launch.start(vector=program, groups=1)

    outputs = {"y": Output((len(pairs), 2, width), "fp32")} | ({"x": Output((ROWS, width), "fp32")} if updates else {})
    return config(sketch(launch, {"x": Input((ROWS, width), "fp32")}, outputs))


def paired(core, dst, x, first: Index, second: Index):
    core.copy_pair(dst, x[first], x[second])


def strided(core, dst, x, first, second):
    core.copy(dst, x[first : second + 1 : second - first])


@pytest.mark.parametrize("width", [8, 40, 256])
@pytest.mark.parametrize("load", [paired, stage()(paired)])
def test_it_has_the_values_time_and_traffic_of_the_strided_copy(load, width):
    pairs, x = [(0, 599), (3, 130), (130, 301), (77, 500)], np.arange(ROWS * width, dtype="f").reshape(ROWS, width)
    ours, plain = (npusim.simulate(gathering(each, pairs, width), {"x": x}) for each in (load, strided))
    assert (ours.outputs["y"] == x[pairs]).all()
    for key in ("time_us", "memory", "tile_instructions"):
        assert ours.summary[key] == plain.summary[key]


def test_the_second_index_is_checked_too():
    assert "with second = 600" in fault_of(gathering(stage()(paired), [(0, 1), (0, ROWS)])).findings[0].message


def test_a_source_that_can_change_is_refused():
    assert "which the kernel does not update" in fault_of(gathering(paired, [(0, 1)], updates=True)).findings[0].message
