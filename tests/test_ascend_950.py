"""The Ascend 950: its paths, its synchronisation, fp8, and the kernels that were not written for it."""

import ml_dtypes
import numpy as np
import pytest
from support import ROOT, fault_of, refusal, relative_rms, sketch
from test_engine_oracle import assert_equal_to_oracle

import npusim
from npusim.explore.what_if import faster
from npusim.lang import Input, Output
from npusim.run.chips import grades, preset

FREE = dict.fromkeys(("launch_us", "dispatch_us", "mixed_launch_us", "issue_cycles", "flag_issue_cycles"), 0)
MMAD, LOAD = 512 + 4, 128 + 2  # cycles of 128 cubed, and of its operand's move to L0
LATENCY = 300


def on_950(kernel, hardware=None, **simulation):
    return {"hardware": {"base": "ascend-950pr", **(hardware or {})}, "kernel": kernel, "simulation": simulation}


class Bench:
    def __init__(self, launch):
        self.l1, self.a, self.b = (launch.buffer(space, space, (128, 128), "fp16") for space in ("L1", "L0A", "L0B"))
        self.c, self.ub = (launch.buffer(space, space, (128, 128), "fp32") for space in ("L0C", "UB"))
        self.gm = launch.workspace("gm", (128, 128), "fp16")
        self.scales = [launch.buffer(f"SCALE_{side}", "scales", (4096,), "uint8") for side in "AB"]


def programs(cube=None, vector=None):
    def launch(launch):
        bench = Bench(launch)
        launch.start(
            cube=cube and (lambda core: cube(core, bench)), vector=vector and (lambda core: vector(core, bench))
        )

    return on_950(sketch(launch), FREE | {"cube_cores": 1, "cross_core_cycles": LATENCY}, numerics=False)


def cycles(cube=None, vector=None):
    source = programs(cube, vector)
    assert_equal_to_oracle(source)
    return npusim.simulate(source).cycles


def multiply(core, bench, dtype="fp16"):
    k = {"fp16": 128, "fp8": 256, "fp32": 64}[dtype]
    core.mmad(bench.c, bench.a.view(128, k, dtype=dtype), bench.b.view(128, k, dtype=dtype))


def mx(core, bench, k=128, first_row=0, scales_at=0):
    a, b = bench.a.view(256, 128, dtype="fp8")[first_row : first_row + 128, :k], bench.b.view(128, k, dtype="fp8")
    core.mmad_mx(bench.c, a, b, *(each[scales_at:].view(k // 32, 128) for each in bench.scales))


@pytest.mark.parametrize(
    ("cube", "expected"),
    [
        (multiply, MMAD + 55),
        (lambda core, b: multiply(core, b, "fp8"), MMAD + 55),
        (lambda core, b: multiply(core, b, "fp32"), 8 * 512 + 4 + 55),
        (mx, 256 + 4 + 55),
        (lambda core, b: core.copy(b.a, b.l1), LOAD + 30),
        (lambda core, b: core.copy(b.b, b.l1, transpose=True), LOAD + 30),
        (lambda core, b: core.copy_scales(b.scales[0].view(4, 128), b.l1.view(4, 128, dtype="uint8")), 512 / 32 + 30),
    ],
)
def test_the_time_of_one_instruction(cube, expected):
    assert cycles(cube) == expected


@pytest.mark.parametrize(
    ("cube", "expected"),
    [
        (lambda core, b: core.fixpipe(b.ub, b.c, vector_core=1), 512 + 2 + 26),
        (lambda core, b: core.fixpipe_split(b.ub[:64], b.c, "rows"), 256 + 2 + 26),
        (lambda core, b: core.copy_to_ub(b.ub.view(128, 128, dtype="fp16"), b.l1, 0), 256 + 2 + 30),
    ],
)
def test_the_time_of_a_move_to_ub(cube, expected):
    assert cycles(cube, lambda core, b: None) == expected


def test_a_lock_waits_for_the_previous_unlock_in_program_order():
    def cube(core, bench):
        for _ in range(2):
            with core.locked("MTE1", 5):
                core.copy(bench.a, bench.l1)
            with core.locked("M", 5):
                multiply(core, bench)

    assert cycles(cube) == 2 * (LOAD + 30 + MMAD + 55)


@pytest.mark.parametrize(("pipe", "expected"), [("S", LATENCY + MMAD + 55), ("MTE1", MMAD + 55)])
def test_a_cross_core_wait_holds_only_its_pipe(pipe, expected):
    def cube(core, bench):
        core.cross_wait(0, pipe)
        multiply(core, bench)

    assert cycles(cube, lambda core, b: core.cross_set(0, "V")) == expected


@pytest.mark.parametrize("first", [0, 1])
def test_mode_4_joins_the_cube_core_with_one_vector_core(first):
    def cube(core, bench):
        core.cross_wait(16 * first + 3, "M", mode=4)
        core.cross_set(16 * (1 - first) + 3, "M", mode=4)

    def vector(core, bench):
        core.cross_set(3, "V", mode=4) if core.sub_index == first else core.cross_wait(3, "V", mode=4)

    assert cycles(cube, vector) == 2 * LATENCY


def test_a_full_queue_stops_issue():
    def cube(mmads, core, bench):
        core.cross_wait(0, "M")
        for _ in range(mmads):
            multiply(core, bench)
            yield
        core.cross_set(1, "FIX")

    def vector(core, bench):
        core.cross_wait(1, "V")
        core.cross_set(0, "V")

    assert npusim.simulate(programs(lambda *each: cube(8, *each), vector)).cycles == 2 * LATENCY + 8 * MMAD + 55
    assert fault_of(programs(lambda *each: cube(40, *each), vector)).findings[0].kind == "deadlock"


def test_all_cores_can_meet():
    assert cycles(*[lambda core, b: core.sync_all(mixed=True)] * 2) == 3 * LATENCY


@pytest.mark.parametrize(
    ("cube", "message"),
    [
        (lambda core, b: core.copy(b.a, b.gm), "ascend-950pr has no GM to L0A; load the tile into L1 first"),
        (lambda core, b: core.copy(b.gm, b.l1), "has no L1 to GM; its cube core has no MTE3"),
        (lambda core, b: core.fill(b.b, 0), "has no fill L0B"),
        (lambda core, b: core.sync("MTE2_MTE3", 0), "a cube core has no flag 'MTE2_MTE3'"),
        (lambda core, b: core.mmad(b.c, *(x.view(128, 64, dtype="int4x2") for x in (b.a, b.b))), "or int8 or fp8"),
        (lambda core, b: core.fixpipe_split(b.ub[:, :8], b.c[:, :16], "columns"), "a multiple of 32 columns"),
        (lambda core, b: core.fixpipe_split(b.ub.view(64, 128, dtype="fp16"), b.c, "rows"), "cannot convert"),
        (lambda core, b: mx(core, b, k=96), "k must be a multiple of 64"),
        (lambda core, b: mx(core, b, first_row=4), "a multiple of 1024 bytes, not at byte 512"),
        (lambda core, b: mx(core, b, scales_at=32), "address / 16, which is byte 0, not 32"),
        (lambda core, b: core.lock("M", 28), "ids are 0 to 27"),
        (lambda core, b: core.lock("M", 1, 1), "mutex 1 is locked twice"),
        (lambda core, b: core.unlock("M", 1), "but it is not locked"),
        (lambda core, b: (core.lock("M", 1), core.unlock("FIX", 1)), "a pair names one pipe"),
        (lambda core, b: core.lock("M", 1), "still locked at exit"),
    ],
)
def test_what_the_chip_cannot_do_is_refused_by_name(cube, message):
    assert message in str(fault_of(programs(cube)))


def test_a_slice_of_k_in_l0a_is_whole_and_a_slice_of_m_is_not():
    def findings(rows, k):
        def cube(core, bench):
            core.copy(bench.a, bench.l1)
            core.sync("MTE1_M", 0)
            core.mmad(bench.c.view(rows, 128), bench.a[:rows, :k], bench.b.view(128, k))

        return [each.kind for each in npusim.simulate(programs(cube)).findings]

    assert (findings(128, 64), findings(64, 128)) == ([], ["rule"])


def test_l1_reaches_the_ub_of_the_vector_core_that_is_named():
    def launch(launch):
        l1, ub = (launch.buffer(space, "tile", (2, 16, 32), "fp16") for space in ("L1", "UB"))

        def cube(core):
            core.copy(l1, launch.tensors["x"])
            core.sync("MTE2_MTE1", 0)
            for number in (0, 1):
                core.copy_to_ub(ub[0], l1[1 - number], number)
            core.cross_set(0, "MTE1")

        def vector(core):
            core.cross_wait(0, "MTE3")
            core.copy(launch.tensors["y"][core.sub_index], ub[0])

        launch.start(cube=cube, vector=vector, groups=1)

    x = np.arange(1024, dtype=np.float16).reshape(2, 16, 32)
    result = npusim.simulate(
        on_950(sketch(launch, {"x": Input(x.shape, "fp16")}, {"y": Output(x.shape, "fp16")})), {"x": x}
    )
    assert (result.outputs["y"] == x[::-1]).all() and result.findings == []


@pytest.mark.parametrize("mx_scales", [False, True])
@pytest.mark.parametrize(("layout_a", "layout_b"), [("row", "col"), ("col", "nz"), ("nz", "row")])
def test_an_fp8_matmul(layout_a, layout_b, mx_scales):
    rng, (m, n, k) = np.random.default_rng(0), (70, 130, 448)
    a, b = (rng.standard_normal(shape).astype(ml_dtypes.float8_e4m3fn) for shape in ((m, k), (k, n)))
    inputs, factors = {"a": a, "b": b}, (1, 1)
    if mx_scales:
        a_scale, b_scale = (rng.integers(120, 135, shape).astype(np.uint8) for shape in ((m, k // 32), (k // 32, n)))
        inputs |= {"a_scale": a_scale, "b_scale": b_scale}
        factors = 2 ** (a_scale - 127.0).repeat(32, 1), 2 ** (b_scale - 127.0).repeat(32, 0)
    kernel = {"type": "matmul", "m": m, "n": n, "k": k, "dtype": "fp8", "out_dtype": "fp32", "mx_scales": mx_scales}
    kernel |= {"layout_a": layout_a, "layout_b": layout_b}
    kernel["schedule"] = {"tile_m": 48, "tile_n": 96, "l1_ka": 256, "l1_kb": 128, "l0_k": 64, "preload_next_tile": True}
    result = npusim.simulate(on_950(kernel, {"cube_cores": 2}, trace=False), inputs)
    assert relative_rms(result.outputs["c"], (a.astype(float) * factors[0]) @ (b.astype(float) * factors[1])) < 1e-6
    assert (result.findings, result.summary["warnings"]) == ([], [])
    assert result.summary["tile_instructions"] == npusim.Config(**on_950(kernel)).kernel.instruction_estimate()


@pytest.mark.parametrize(
    ("chip", "keys", "message"),
    [
        ("ascend-910b2", {}, "kernel.dtype = 'fp8': the cube of ascend-910b2 does not multiply fp8"),
        ("ascend-950", {"mx_scales": True, "dtype": "fp16"}, "mx_scales = True: needs dtype: fp8"),
        ("ascend-950", {"mx_scales": True, "k": 96}, "kernel.k = 96: must be a multiple of 64 with mx_scales"),
        ("ascend-950", {"mx_scales": True, "schedule": {"l0_k": 32}}, "l0_k = 32: must be a multiple of 64"),
    ],
)
def test_an_fp8_matmul_that_cannot_run_is_refused(chip, keys, message):
    kernel = {"type": "matmul", "m": 64, "n": 64, "k": 64, "dtype": "fp8"} | keys
    assert message in refusal({"hardware": chip, "kernel": kernel})


def test_a_call_in_the_older_style_is_a_function_of_its_own():
    assert cycles(vector=lambda core, b: (core.exp(b.ub, b.ub), core.add(b.ub, b.ub, b.ub))) == 2 * 60 + 256 * (2 + 1.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kernel",
    [
        {"type": "matmul", "m": 100, "n": 300, "k": 300},
        {"type": "add", "length": 9000},
        {"type": "copy", "path": "gm_to_gm", "rows": 64, "cols": 100},
        {"type": "mla_decode", "kv_len": 200, "heads": 16},
        {"type": "mla_prolog", "batch": 2, "heads": 2, "hidden": 256, "cache_len": 16, "schedule": {"style": "fused"}},
        {"type": "flash_attention", "q_len": 40, "kv_len": 600, "heads": 1, "schedule": {"style": "catlass"}},
        {"type": "flash_attention", "q_len": 128, "kv_len": 512, "heads": 1, "schedule": {"style": "pto"}},
    ],
    ids=lambda kernel: kernel["type"],
)
def test_earlier_kernels_run_unchanged_and_say_so(kernel):
    result = npusim.simulate(on_950(kernel, {"cube_cores": 4}, trace=False))
    assert result.summary["numerics"]["passed"] and result.findings == []
    assert "was not written for the Ascend 950" in result.summary["warnings"][-1]


def test_unaligned_rows_cost_less_than_on_an_a2():
    def slowdown(chip):
        copy = {"type": "copy", "path": "gm_to_l1", "rows": 2048, "schedule": {"tile_rows": 64, "tile_cols": 256}}
        runs = (
            {"hardware": chip, "kernel": copy | {"cols": n}, "simulation": {"numerics": False}} for n in (4095, 4096)
        )
        return np.divide(*(npusim.simulate(run).time_us for run in runs))

    assert slowdown("ascend-950pr") < 1.25 < 1.5 < slowdown("ascend-910b2")


@pytest.mark.parametrize(
    ("name", "bf16"), [("ascend-950pr", 432.5), ("ascend-950pr-28", 378.5), ("ascend-950dt", 432.5)]
)
def test_a_presets_peak_and_grades(name, bf16):
    peaks = [preset(name).peak_tflops(dtype) for dtype in ("bf16", "fp8", "fp32")]
    assert peaks == pytest.approx([bf16, 2 * bf16, bf16 / 16], rel=1e-3)
    assert [*grades(name).values()].count("fitted") <= 8
    assert grades(name)["issue_cycles"] == grades(name)["gm_to_ub.burst_cycles"] == "guess"


def test_a_faster_vector_unit_shortens_vector_functions():
    kernel = {"type": "flash_attention", "q_len": 16, "kv_len": 16, "heads": 1}
    before = npusim.simulate(on_950(kernel, numerics=False)).summary
    after = npusim.simulate(before["config"] | {"hardware": faster(before["config"]["hardware"], "vector")}).summary
    assert after["vector_functions"][0]["cycles"] == round(before["vector_functions"][0]["cycles"] / 1.2)


def test_only_its_own_files_and_the_registry_name_it():
    package = ROOT / "npusim"
    naming = {path.relative_to(package).as_posix() for path in package.rglob("*.py") if "950" in path.read_text()}
    own = "targets/ascend_950/", "kernels/attention/lite/"
    assert {name for name in naming if not name.startswith(own)} == {"targets/__init__.py"}
