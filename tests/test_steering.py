"""Values that a kernel reads, and then branches on or indexes with."""

import math
import operator
import shutil
from functools import partial

import numpy as np
import pytest
from support import ROOT, config, fault_of, sketch

import npusim
from npusim.lang import Index, Input, Output, Table, stage

EXAMPLES = ROOT / "examples"
NUMBERS = np.array([3, 1, 0, 2, 5, 4, 7, 6], np.int32)


def source(body, kind=Input, **simulation):
    """`body` gets the core, `numbers` in UB and in GM, and the output."""

    def launch(launch):
        ub = launch.buffer("UB", "numbers", (8,), "int32")

        def program(core):
            if core.sub_index == 0:
                core.copy(ub, launch.tensors["numbers"])
                core.barrier("ALL")
                body(core, ub, launch.tensors["numbers"])
                core.barrier("ALL")
                core.copy(launch.tensors["y"], ub)

        launch.start(vector=program, groups=1)

    kernel = sketch(launch, {"numbers": kind((8,), "int32")}, {"y": Output((8,), "int32")})
    return config(kernel, **simulation)


def run(body, kind=Input, **simulation):
    return npusim.simulate(source(body, kind, **simulation), {"numbers": NUMBERS})


USES = [bool, int, float, round, abs, range, math.sqrt, np.float32, np.exp, operator.neg, lambda n: "abcd"[n]]
USES += [lambda n: n in (0, 1), lambda n: n in {3}, lambda n: max(n, 4), lambda n: np.float32(2) * n, lambda n: n == n]
USES += [lambda n: f"{n:.1f}"]
OPERATORS = "eq ne lt le gt ge add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift"
USES += [partial(getattr(operator, name), 5) for name in OPERATORS.split()]
USES += [lambda n, name=name: getattr(operator, name)(n, 2) for name in OPERATORS.split()]


def test_a_scalar_acts_as_its_number():
    seen = []

    def body(core, ub, gm):
        n = core.read_scalar(ub[0])
        seen[:] = [use(n) for use in USES], ub[n].offset, ub[:n].shape, gm[n : n + 2].offset

    run(body)
    assert seen == [[use(3) for use in USES], 12, (3,), 12]


def count_down(core, ub, gm):
    while core.read_scalar(ub[0]) > 0:
        core.adds(ub, ub, -1)
        core.sync("V_S", 0)


def test_a_loop_ends_on_a_computed_value_and_timing_alone_gives_the_same_time():
    result, timed = run(count_down), run(count_down, numerics=False)
    assert result.outputs["y"].tolist() == (NUMBERS - 3).tolist() and result.findings == []
    assert timed.cycles == result.cycles and not timed.outputs
    assert timed.summary["warnings"] == ["Values were computed, because they steer the kernel."]
    estimated = run(count_down, numerics=False, estimate=True)
    assert estimated.cycles == result.cycles and estimated.summary["sampling"].startswith("ran exactly")


def test_a_table_in_gm_steers_without_values():
    def body(core, ub, gm):
        for _ in range(core.read_scalar(gm[0])):
            core.adds(ub, ub, 1)
            core.barrier("V")

    result, timed = run(body, Table), run(body, Table, numerics=False)
    assert result.outputs["y"].tolist() == (NUMBERS + 3).tolist()
    assert timed.cycles == result.cycles and timed.summary["warnings"] == []


def test_a_count_from_the_vector_unit_steers():
    def body(core, ub, gm):
        kept = core.gather_mask(ub, ub, 2)
        core.write_scalar(ub[int(kept)], kept)

    result = run(body)
    assert result.outputs["y"].tolist() == [1, 2, 4, 6, 4, 4, 7, 6] and result.findings == []


def test_a_stage_takes_a_value_as_an_argument_but_cannot_branch_on_its_own():
    @stage()
    def load(core, ub, gm, first: Index):
        core.copy(ub[:1], gm[first : first + 1])

    @stage()
    def branch(core, ub):
        if core.read_scalar(ub[0]):
            core.barrier("V")

    assert run(lambda core, ub, gm: load(core, ub, gm, core.read_scalar(ub[4]))).outputs["y"][0] == 4
    [finding] = fault_of(source(lambda core, ub, gm: branch(core, ub)), {"numbers": NUMBERS}).findings
    assert "a stage is recorded once and then replayed" in finding.message
    assert finding.locations[0].note == "if core.read_scalar(ub[0]):"


def test_a_stage_that_uses_a_changing_scalar_is_stale():
    def body(core, ub, gm):
        @stage()
        def fill(core):
            core.duplicate(ub, held[0])

        held = [None]
        for place in range(2):
            held[0] = core.read_scalar(gm[place])
            fill(core)
            core.barrier("V")

    for numerics in (True, False):
        [finding] = fault_of(source(body, numerics=numerics), {"numbers": NUMBERS}).findings
        assert finding.kind == "stale" and "the Scalar that it first used" in finding.message


def test_a_scalar_and_its_number_are_one_argument_of_a_stage():
    @stage()
    def add(core, ub, value):
        core.adds(ub, ub, value)
        core.barrier("V")

    result = run(lambda core, ub, gm: [add(core, ub, min(core.read_scalar(gm[place]), 3)) for place in (0, 4, 1)])
    assert result.outputs["y"].tolist() == (NUMBERS + 7).tolist() and result.findings == []


def test_options_can_be_numpy_integers_or_computed():
    def body(core, ub, gm):
        core.data_copy_pad(ub, gm[4:], left=core.read_scalar(gm[0]), value=9)
        core.barrier("ALL")
        core.shift_left(ub, ub, np.int64(1), mask=np.uint64(0b11001))

    assert run(body).outputs["y"].tolist() == [18, 9, 9, 10, 8, 7, 6, 9]


def test_a_fixpipe_takes_a_scale_that_is_read_from_gm():
    def launch(launch):
        a, b, c = (launch.buffer(f"L0{name}", name, (16, 16), "fp32") for name in "ABC")

        def program(core):
            core.fill(a, 1)
            core.fill(b, 1)
            core.sync("MTE1_M", 0)
            core.mmad(c, a, b, unit_flag=3)
            scale = core.read_scalar(launch.tensors["numbers"][0])
            core.fixpipe(launch.tensors["y"], c, unit_flag=3, scale=scale, offset=np.int8(2))

        launch.start(cube=program, groups=1)

    kernel = sketch(launch, {"numbers": Input((8,), "int32")}, {"y": Output((16, 16), "int8")})
    assert (npusim.simulate(config(kernel), {"numbers": NUMBERS}).outputs["y"] == 16 * 3 + 2).all()


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("rms_norm_quant", {"rows": 5, "hidden": 200}),
        ("rms_norm_quant", {"rows": 3, "hidden": 5000}),
        ("top_k_gather", {"queries": 3, "keys": 1003, "width": 16, "k": 5}),
        ("top_k_gather", {"queries": 1, "keys": 32, "width": 48, "k": 32}),
    ],
)
def test_the_examples_are_right(name, changes):
    kernel = f"{EXAMPLES / name}.py:{name.title().replace('_', '')}"
    result = npusim.simulate(config({"type": kernel, **changes}))
    assert result.findings == [] and result.summary["numerics"]["passed"]


@pytest.mark.parametrize("name", ["rms_norm_quant", "top_k_gather"])
def test_a_missing_flag_before_a_read_is_a_race(name, tmp_path):
    """The wrong index that follows from it must not hide the race."""
    lines = (EXAMPLES / f"{name}.py").read_text().splitlines(keepends=True)
    (tmp_path / f"{name}.py").write_text("".join(line for line in lines if '"V_S"' not in line))
    finding = fault_of(shutil.copy(EXAMPLES / f"{name}.yaml", tmp_path)).findings[0]
    assert finding.kind == "race" and 'set_flag("V_S", id)' in finding.message
