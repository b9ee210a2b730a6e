"""Vector functions: their values, their findings and their times."""

from statistics import fmean

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from published_functions import PUBLISHED, cycles_of
from support import ROOT, command, fault_of, sketch

import npusim
from npusim.lang import Input, Output

ROWS = 8
X, Y = np.random.default_rng(0).uniform(0.5, 2, (2, ROWS, 64)).astype(np.float32)
X[:, 1::2] *= -1


def source(body, hardware="ascend-950", outside=lambda core, x: ()):
    """`body` gets the function, X and Y in UB, and an output that starts as 0. All are fp32 [ROWS, 64]."""

    def launch(launch):
        x, y, out = (launch.buffer("UB", name, X.shape, "fp32") for name in ("x", "y", "out"))

        def program(core):
            if core.sub_index == 0:
                core.copy(x, launch.tensors["x"])
                core.copy(y, launch.tensors["y"])
                core.sync("MTE2_V", 0)
                core.duplicate(out, 0)
                more = outside(core, x)
                with core.function("f") as v:
                    body(v, x, y, out, *more)
                core.sync("V_MTE3", 0)
                core.copy(launch.tensors["out"], out)

        launch.start(vector=program, groups=1)

    kernel = sketch(launch, dict.fromkeys("xy", Input(X.shape, "fp32")), {"out": Output(X.shape, "fp32")})
    return {"hardware": hardware, "kernel": kernel, "simulation": {"trace": False}}


def computed(body, **more):
    result = npusim.simulate(source(body, **more), {"x": X, "y": Y})
    assert result.findings == []
    return result.outputs["out"]


def by_row(step):
    """`step` gets a row of X and of Y in registers, and leaves its result in the first."""

    def body(v, x, y, out):
        a, b = v.registers(2)
        for row in v.loop(ROWS):
            v.load(a, x[row])
            v.load(b, y[row])
            step(v, a, b)
            v.store(out[row], a)

    return body


def reduced(name):
    return lambda v, a, b: (getattr(v, name)(a, a), v.broadcast(a, a))


def through(dtype):
    def step(v, a, b):
        narrow = v.register(dtype)
        v.cast(narrow, a)
        v.cast(a, narrow)

    return step


def where_less(then):
    def step(v, a, b):
        v.compare(less := v.predicate(), a, "lt", b)
        then(v, a, b, less)

    return step


BOTH = np.concatenate([X, Y], axis=1)
STEPS = {
    "add": (lambda v, a, b: v.add(a, a, b), X + Y),
    "sub": (lambda v, a, b: v.sub(a, a, b), X - Y),
    "mul": (lambda v, a, b: v.mul(a, a, b), X * Y),
    "div": (lambda v, a, b: v.div(a, a, b), X / Y),
    "max": (lambda v, a, b: v.max(a, a, b), np.maximum(X, Y)),
    "mins": (lambda v, a, b: v.mins(a, a, 1), np.minimum(X, 1)),
    "abs, ln": (lambda v, a, b: (v.abs(a, a), v.ln(a, a)), np.log(abs(X))),
    "neg, relu, sqrt": (lambda v, a, b: (v.neg(a, a), v.relu(a, a), v.sqrt(a, a)), np.sqrt(np.maximum(-X, 0))),
    "exp_sub": (lambda v, a, b: v.exp_sub(a, a, b), np.exp(X - Y)),
    "mul_add": (lambda v, a, b: v.mul_add(a, a, b, b), X.astype(float) * Y + Y),
    "bit_xor": (lambda v, a, b: (v.neg(b, a), v.bit_xor(b, a, b), v.bit_or(a, a, b)), -abs(X)),
    "arange": (lambda v, a, b: v.arange(a, 3), np.arange(3, 67)),
    "reduce_max": (reduced("reduce_max"), X.max(1, keepdims=True)),
    "reduce_min": (reduced("reduce_min"), X.min(1, keepdims=True)),
    "reduce_sum": (reduced("reduce_sum"), X.sum(1, keepdims=True)),
    "bf16": (through("bf16"), X.astype(ml_dtypes.bfloat16)),
    "fp8": (through("fp8"), X.astype(ml_dtypes.float8_e4m3fn)),
    "int32": (through("int32"), np.rint(X)),
    "select": (where_less(lambda v, a, b, less: v.select(a, less, b, a)), np.maximum(X, Y)),
    "mask": (where_less(lambda v, a, b, less: v.add(a, a, b, mask=less)), np.where(X < Y, X + Y, 0)),
    "deinterleave": (lambda v, a, b: v.deinterleave(b, a, a, b), BOTH[:, 1::2]),
    "interleave": (lambda v, a, b: v.interleave(a, b, a, b), np.stack([X, Y], -1).reshape(ROWS, -1)[:, :64]),
}


@pytest.mark.parametrize("name", STEPS)
def test_an_operations_values(name):
    step, expected = STEPS[name]
    assert computed(by_row(step)) == pytest.approx(np.broadcast_to(expected, X.shape).astype(float), abs=1e-5)


@pytest.mark.parametrize(
    ("load", "expected"),
    [
        (lambda v, a, x: v.load_unaligned(a, x.view(X.size)[3:67]), X.ravel()[3:67]),
        (lambda v, a, x: v.load_broadcast(a, x[1, 5]), X[1, 5]),
        (lambda v, a, x: v.load_broadcast(a, x[1, 8:16]), np.tile(X[1, 8:16], 8)),
        (lambda v, a, x: v.load_per_block(a, x[1, :8]), X[1, :8].repeat(8)),
        (lambda v, a, x: v.load_blocks(a, x[:, 8:16]), X[:, 8:16].ravel()),
        (lambda v, a, x: v.load_deinterleaved(v.register(), a, x[:2]), X[:2].ravel()[1::2]),
    ],
)
def test_the_forms_of_a_load(load, expected):
    def body(v, x, y, out):
        load(v, a := v.register(), x)
        v.store(out[0], a)

    assert (computed(body)[0] == expected).all()


def test_a_packing_store_and_an_unpacking_load_undo_each_other():
    def body(v, x, y, out):
        wide, narrow, scratch = v.register(), v.register("fp16"), y.view(64, dtype="fp16")
        v.load(wide, x[0])
        v.cast(narrow, wide)
        v.store_packed(scratch, narrow)
        v.barrier("store", "load")
        v.load_unpacked(narrow, scratch)
        v.cast(wide, narrow)
        v.store(out[0], wide)

    assert (computed(body)[0] == X[0].astype(np.float16)).all()


def test_a_count_covers_the_first_elements_of_all_trips():
    def body(v, x, y, out):
        a, left = v.register(), v.predicate()
        for row in v.loop(ROWS):
            v.count(left, 150)
            v.load(a, x[row])
            v.store(out[row], a, mask=left)

    assert (computed(body).ravel() == np.where(np.arange(X.size) < 150, X.ravel(), 0)).all()


@pytest.mark.parametrize(
    ("make", "on"),
    [
        (lambda v, predicate, x: v.first_lanes(predicate, 3), np.arange(64) < 3),
        (lambda v, predicate, x: v.first_lanes(predicate, 32), np.arange(64) < 32),
        (
            lambda v, predicate, x: v.load_predicate(predicate, x.view(32, dtype="int8")[3:11]),
            np.unpackbits(X[0].view(np.uint8)[3:11], bitorder="little"),
        ),
    ],
)
def test_a_predicate_from_a_pattern_or_from_memory(make, on):
    def body(v, x, y, out):
        make(v, predicate := v.predicate(), x)
        v.load(a := v.register(), y[0])
        v.store(out[0], a, mask=predicate)

    assert (computed(body)[0] == np.where(on, Y[0], 0)).all()


def test_an_unaligned_store_writes_only_its_own_elements():
    def body(v, x, y, out):
        v.load(a := v.register(), x[0])
        v.store_unaligned(out.view(X.size)[3:67], a)

    assert (computed(body).ravel() == np.pad(X[0], (3, X.size - 67))).all()


def test_a_scalar_can_be_an_operand():
    def read(core, x):
        core.sync("MTE2_S", 0)
        return [core.read_scalar(x[2, 3])]

    def body(v, x, y, out, factor):
        by_row(lambda v, a, b: v.muls(a, b, factor))(v, x, y, out)

    assert (computed(body, outside=read) == Y * X[2, 3]).all()


statements = st.lists(st.tuples(st.sampled_from(["add", "max", "sub", "min"]), *[st.integers(0, 3)] * 3), max_size=4)


@settings(max_examples=15)
@given(statements, statements)
def test_loops_compute_what_plain_python_does(outer, inner):
    """Depending on the registers that they carry, the loops are computed at once, as folds, or trip by trip."""
    effects = {"add": np.add, "max": np.maximum, "sub": np.subtract, "min": np.minimum}
    held, expected = [np.full(64, n, np.float32) for n in range(4)], np.zeros((2, 4, 64), np.float32)
    for i in range(2):
        held[1] = Y[i]
        for name, dst, a, b in outer:
            held[dst] = effects[name](held[a], held[b])
        for j in range(3):
            held[0] = X[4 * i + j]
            for name, dst, a, b in inner:
                held[dst] = effects[name](held[a], held[b])
            expected[i, j] = held[2]
        expected[i, 3] = held[3]

    def body(v, x, y, out):
        registers, x, out = v.registers(4), x.reshape(2, 4, 64), out.reshape(2, 4, 64)
        for number, register in enumerate(registers):
            v.fill(register, number)
        for i in v.loop(2):
            v.load(registers[1], y[i])
            for name, *numbers in outer:
                getattr(v, name)(*(registers[n] for n in numbers))
            for j in v.loop(3):
                v.load(registers[0], x[i, j])
                for name, *numbers in inner:
                    getattr(v, name)(*(registers[n] for n in numbers))
                v.store(out[i, j], registers[2])
            v.store(out[i, 3], registers[3])

    assert (computed(body) == expected.reshape(X.shape)).all()


def running_sums(barrier):
    def body(v, x, y, out):
        a, b = v.registers(2)
        for row in v.loop(ROWS - 1):
            v.load(a, out[row])
            v.load(b, x[row])
            v.add(a, a, b)
            v.store(out[row + 1], a)
            if barrier:
                v.barrier(*barrier)

    return body


def test_a_dependence_through_ub_needs_a_barrier_of_its_direction():
    assert (computed(running_sums(("store", "load")))[1:] == X[:-1].cumsum(0)).all()
    for barrier in (None, ("load", "store")):
        [finding] = fault_of(source(running_sums(barrier))).findings
        assert finding.kind == "barrier" and 'add barrier("store", "load")' in finding.message
        assert [(each.file, each.note) for each in finding.locations[:2]] == [
            (__file__, "store writes"),
            (__file__, "load reads"),
        ]


def holding(count):
    def body(v, x, y, out):
        total, *others = registers = v.registers(count)
        for register in registers:
            v.fill(register, 1)
        for register in others:
            v.add(total, total, register)
        v.store(out[0], total)

    return body


def test_32_registers_can_be_live_and_33_cannot():
    assert computed(holding(32))[0, 0] == 32
    [finding] = fault_of(source(holding(33))).findings
    assert finding.kind == "overflow" and "keeps 33 vector registers live, and there are 32" in finding.message


def looping(trips, step):
    def body(v, x, y, out):
        a, history = v.register(), []
        for row in v.loop(trips):
            history.append(row)
            step(v, a, x, row, len(history))

    return body


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        (lambda v, x, y, out: v.store(out[0], v.register()), "uninitialized", "a register that nothing has written"),
        (lambda v, x, y, out: v.load(v.register(), x[0]), "illegal", "it stores nothing"),
        (lambda v, x, y, out: v.load(v.register(), x[0, 1:9]), "misaligned", "must be multiples of 32"),
        (lambda v, x, y, out: v.load(v.register("fp16"), x[0]), "illegal", "the register's type is fp16"),
        (lambda v, x, y, out: v.exp(*v.registers(2, "bf16")), "illegal", "exp takes fp16 or fp32, not bf16"),
        (looping(9, lambda v, a, x, row, _: v.load(a, x[row])), "out_of_bounds", "the loop has 9 trips"),
        (looping(8, lambda v, a, x, row, _: v.load(a, x[row % 2])), "illegal", "a loop's trip is not known"),
        (looping(4, lambda v, a, x, _, count: v.load(a, x[count])), "illegal", "the trips of a loop differ"),
    ],
)
def test_a_mistake_is_reported_with_its_line(body, kind, message):
    [finding] = fault_of(source(body)).findings
    assert (finding.kind, finding.locations[0].file) == (kind, __file__)
    assert message in finding.message


def test_an_earlier_chip_has_none():
    assert "ascend-910b2 has no vector function" in str(fault_of(source(holding(2), "ascend-910b2")))


def test_a_chain_of_operations_takes_its_forwarding_times():
    def chain(v, x, y, out):
        v.load(a := v.register(), x[0])
        v.exp(a, a)
        v.adds(a, a, 1)
        v.store(out[0], a)

    assert cycles_of(chain) == 23 + 2 + 6 + (16 - 3) + (7 - 2) + 9 + 12


@pytest.mark.slow
def test_published_functions_are_within_a_tenth_on_average_and_as_the_docs_say():
    page, errors = (ROOT / "docs" / "vector-functions.md").read_text(), []
    for function, arguments, published, _ in PUBLISHED:
        errors.append(cycles_of(function, *arguments) / published - 1)
        assert f"{errors[-1]:+z.0%}" in next(line for line in page.splitlines() if f" {published}" in line)
    assert fmean(map(abs, errors)) < 0.1


def test_explain_says_what_bounds_each_function():
    lines = command("explain", "fa_950", "--set", "kernel.q_len=128", "--set", "kernel.kv_len=256").out.splitlines()
    update = [line.split() for line in lines if line.startswith("update")][-1]
    assert update[1] == str(32 * 18) and update[3:6] == ["UB", "accesses", f"{32 * 14 // 2},"]
