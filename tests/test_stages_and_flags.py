"""Named flags, grouped Index arguments, and the caches behind ops and stages."""

from typing import NamedTuple

import numpy as np
import pytest
from support import config, fault_of, sketch

import npusim
from npusim.lang import Flag, Index, Input, Output, stage

X = np.arange(4 * 6 * 8, dtype=np.float32).reshape(4, 6, 8)


def on_one_core(body, rows=2):
    """`body(core, ub, x)` leaves its result in `ub`."""

    def launch(launch):
        ub = launch.buffer("UB", "ub", (rows, 8), "fp32")

        def program(core):
            if core.sub_index == 0:
                body(core, ub, launch.tensors["x"])
                core.barrier("ALL")
                core.copy(launch.tensors["y"], ub)

        launch.start(vector=program, groups=1)

    return config(sketch(launch, {"x": Input(X.shape, "fp32")}, {"y": Output((rows, 8), "fp32")}))


@stage()
def fill(core, ub, value):
    core.duplicate(ub, value)


@stage()
def fill_with_first(core, ub, values):
    core.duplicate(ub, values[0])


@pytest.mark.parametrize("zeros", [(0.0, -0.0), (-0.0, 0.0), (0, -0.0), (np.float32(-0.0), 0)], ids=str)
@pytest.mark.parametrize(
    "issue",
    [
        lambda core, ub, value: core.duplicate(ub, value),
        fill,
        lambda core, ub, value: fill_with_first(core, ub, (value, 1)),
    ],
    ids=["op", "stage", "tuple"],
)
def test_a_cache_tells_the_two_zeros_apart(issue, zeros):
    def body(core, ub, x):
        for zero in zeros:
            issue(core, ub, zero)
            core.barrier("V")

    assert (np.signbit(npusim.simulate(on_one_core(body)).outputs["y"]) == np.signbit(zeros[1])).all()


class Place(NamedTuple):
    plane: Index
    row: Index


@stage("load", numbered_by="row")
def load(core, ub, x, before: Index, at: Place, *after: Index):
    core.copy(ub[0], x[at.plane, at.row])
    core.copy(ub[1], x[before, after[0]])


def test_a_named_tuple_carries_indices():
    def body(core, ub, x):
        load(core, ub, x, 0, Place(0, 0), 0)
        core.barrier("ALL")
        load(core, ub, x, 1, Place(3, 5), 2)

    result = npusim.simulate(on_one_core(body), {"x": X})
    assert (result.outputs["y"] == [X[3, 5], X[1, 2]]).all()
    assert set(result._run.trace.spans["number"].tolist()) == {-1, 0, 5}


@pytest.mark.parametrize(("at", "message"), [(Place(1, 6), "row can be 0 to 5"), ((1, 2), "load takes a Place")])
def test_a_bad_named_tuple_is_a_fault(at, message):
    assert message in str(fault_of(on_one_core(lambda core, ub, x: load(core, ub, x, 0, at, 0))))


LOADED, FREE = Flag("MTE2_V", 3, 5), Flag("V_MTE2", 0)


def test_named_flags_are_the_numbered_ones():
    def named(core, ub, x):
        with core.flags_free(FREE):
            core.wait(FREE)
            core.copy(ub, x[0, :2])
            core.sync(LOADED[1])
            core.exp(ub, ub)
            core.set(FREE)

    def numbered(core, ub, x):
        with core.flags_free(V_MTE2=[0]):
            core.wait_flag("V_MTE2", 0)
            core.copy(ub, x[0, :2])
            core.sync("MTE2_V", 5)
            core.exp(ub, ub)
            core.set_flag("V_MTE2", 0)

    one, other = (npusim.simulate(on_one_core(body))._run.trace for body in (named, numbered))
    assert (one.spans == other.spans).all()
    assert "MTE2_V 5" in [label.name for label in one.labels]
    assert "the positions are 0 to 1" in str(fault_of(on_one_core(lambda core, ub, x: core.set(LOADED[2]))))


def test_programs_on_ai_cpus_add_nothing_to_the_launch():
    def cycles(controls):
        def launch(launch):
            launch.start(vector=lambda core: None, control=(lambda core: None,) * controls, groups=1)

        return npusim.simulate(config(sketch(launch))).cycles

    assert cycles(3) == cycles(0)
