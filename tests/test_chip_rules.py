"""Each rule of the chip has a program that breaks it, and a twin that keeps it and has no finding."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import config, sketch

import npusim
from npusim.lang import Input, Output

X = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7


def outcome(body, *arguments, kind="vector", cores=1, written=False, **simulation):
    """`body` gets a core, the tiles and `arguments`. UB's a and b, and L1, L0A and L0B, hold X when it starts."""

    def launch(launch):
        tiles = SimpleNamespace(**launch.tensors, gm=launch.workspace("gm", (64, 64), "fp32"))
        tiles.wide = launch.workspace("wide", (2, 65536), "fp32")
        for name, space in {"a": "UB", "b": "UB", "l1": "L1", "l0a": "L0A", "l0b": "L0B", "c": "L0C"}.items():
            setattr(tiles, name, launch.buffer(space, name, (64, 64), "fp32"))

        def vector(core):
            if core.sub_index < cores:
                core.copy(tiles.a, tiles.x)
                core.copy(tiles.b, tiles.x)
                core.barrier("ALL")
                body(core, tiles, *arguments)

        def cube(core):
            core.copy(tiles.l1, tiles.x)
            core.sync("MTE2_MTE1", 0)
            core.copy(tiles.l0a, tiles.l1)
            core.copy(tiles.l0b, tiles.l1)
            core.barrier("ALL")
            body(core, tiles, *arguments)

        launch.start(cube=None if kind == "vector" else cube, vector=None if kind == "cube" else vector, groups=1)

    kernel = sketch(launch, {"x": Input((64, 64), "fp32")}, {"y": Output((64, 64), "fp32")} if written else {})
    try:
        return npusim.simulate(config(kernel, **simulation), {"x": X})
    except npusim.KernelFault as fault:
        return fault.result


def two_loads(core, t, clean):
    core.copy(t.a[0], t.x[0])
    if clean:
        core.barrier("MTE2")
    core.copy(t.a[0, 8:], t.x[1, 8:])


def two_stores(core, t, clean):
    core.copy(t.gm[0], t.a[0])
    if clean:
        core.barrier("MTE3")
    core.copy(t.gm[0], t.a[1])


def small_mmads(core, t, clean):
    """Ten fractals hide the latency."""
    rows = 48 if clean else 32
    core.mmad(t.c[:rows], t.l0a[:rows], t.l0b)
    core.mmad(t.c[:rows], t.l0a[:rows], t.l0b, accumulate=True)


def shifted_in_place(core, t, clean):
    core.adds(*((t.a[:8], t.a[1:9]) if clean else (t.a[1:9], t.a[:8])), 1)


def cast_in_place(core, t, clean):
    wide, narrow = t.a.reshape(4096), t.a.view(4096, dtype="fp16")
    core.cast(*((narrow, wide) if clean else (wide, narrow)))


def new_call_in_place(core, t, clean):
    core.rsqrt(t.a[0, :32], t.a[0, :32] if clean else t.a[0, 8:40])


def brcb_in_place(core, t, clean):
    core.brcb(t.a.view(8, 8), (t.b if clean else t.a)[0, :8])


def short_brcb(core, t, clean):
    rows = 8 if clean else 3
    core.brcb(t.a.view(rows, 8), t.b[0, :rows])


def column_source(core, t, clean):
    if clean:
        core.brcb(t.b.view(8, 8), t.a[0, :8])
        core.barrier("V")
    core.add(t.a[:8], t.a[:8], t.b.view(8, 8)[:, :1])


def ragged_load(core, t, clean):
    core.duplicate(t.a[0], -np.inf)
    core.sync("V_MTE2", 0)
    if clean:
        core.data_copy_pad(t.a[0, :8], t.x[0, :5], right=3, value=-np.inf)
    else:
        core.copy(t.a[0, :5], t.x[0, :5])
    core.sync("MTE2_V", 0)
    core.whole_reduce_max(t.b[0, :1], t.a[0])


def mmad_off_a_fractal(core, t, clean):
    first = 16 if clean else 1
    core.mmad(t.c[:16], t.l0a[first : first + 16], t.l0b)


def mmad_on_some_columns(core, t, clean):
    rows = 16 if clean else 32
    core.mmad(t.c[:rows], t.l0a[:rows, :32], t.l0b[:, :32])


def fixpipe_off_a_strip(core, t, clean):
    first = 16 if clean else 8
    core.fixpipe(t.gm[:, :16], t.c[:, first : first + 16])


def wide_fixpipe_to_l1(core, t, clean):
    core.fixpipe(t.l1.view(64, 64, dtype="fp16") if clean else t.l1, t.c)


def duplicate_bytes(core, t, clean):
    core.duplicate(t.a.view(64, dtype="int16" if clean else "int8"), 0)


def block_sum_off_a_block(core, t, clean):
    first = 8 if clean else 1
    core.block_reduce_sum(t.b[0, first : first + 8], t.a[0])


def far_rows(core, t, clean):
    rows = t.a[:: 31 if clean else 32]
    core.abs(rows, rows)


def far_rows_in_gm(core, t, clean):
    core.copy(t.l1[:2], (t.gm[:2] if clean else t.wide)[:, :64])


def rows_straight_to_l0(core, t, clean):
    columns = 8 if clean else 16
    core.copy(t.l0a.view(16, columns), t.x[:16, :columns])


def half_drained(core, t, clean):
    for _ in range(2):
        core.mmad(t.c, t.l0a, t.l0b, unit_flag=3)
        for columns in [np.s_[:, :32], np.s_[:, 32:]][: 1 + clean]:
            core.fixpipe(t.gm[columns], t.c[columns], unit_flag=3)


def two_modes(core, t, clean):
    if isinstance(core, npusim.lang.CubeCore):
        core.cross_set(3, "FIX")
    else:
        core.cross_set(4 if clean else 3, "MTE3", mode=1)
        core.cross_wait(4 if clean else 3)
        core.cross_wait(3)


def plain_and_atomic(core, t, clean):
    core.copy(t.gm, t.a, atomic="add" if clean or core.sub_index else None)


def unclean_store(core, t, clean):
    core.write_scalar(t.gm[0, 0], 1)
    if clean:
        core.data_cache_clean_and_invalid(t.gm[0, 0])
    core.copy(t.a[0], t.gm[0])


def stale_load(core, t, clean):
    core.read_scalar(t.gm[0, 0])
    core.copy(t.gm[0], t.a[0])
    core.sync("MTE3_S", 0)
    core.read_scalar(t.gm[0, 1], bypass_cache=clean)


def shared_line(core, t, clean):
    core.write_scalar(t.gm[0, core.sub_index * (16 if clean else 1)], 1)


def no_sync_all(core, t, clean):
    is_cube = isinstance(core, npusim.lang.CubeCore)
    if is_cube:
        core.copy(t.gm, t.l1)
    if clean:
        core.sync_all(mixed=True)
    if not is_cube:
        core.copy(t.a, t.gm)


def far_rows_with_a_mask(core, t, clean):
    rows = t.a[:: 31 if clean else 32]
    core.abs(rows, rows, mask=1)


def sort_in_place(core, t, clean):
    core.sort32(t.a.view(128), t.a[2 if clean else 0], t.b.view(64, dtype="int32"))


def shifted_transpose(core, t, clean):
    rows = t.a.view(17, 16, dtype="fp16")
    core.transpose(rows[:16] if clean else rows[1:], rows[:16])


def fraction_of_an_integer(core, t, clean):
    words = t.a.view(64, dtype="int32")
    core.muls(words, words, 2.0 if clean else 0.5)


def infinite_integer_padding(core, t, clean):
    tiles = (each.view(size, dtype="int32") for each, size in ((t.a, 8), (t.x, 5)))
    core.data_copy_pad(*tiles, right=3, value=-1 if clean else -np.inf)


def fill_part_of_a_block(core, t, clean):
    core.fill(t.l1[:3, : 8 if clean else 5], 0)


def fill_part_of_a_fractal(core, t, clean):
    core.fill(t.l0a[: 16 if clean else 3], 0)


def store_part_of_a_block(core, t, clean):
    columns = 8 if clean else 5
    core.copy(t.gm[:4, :columns], t.l1[:4, :columns])


def vector_from_a_matrix(core, t, clean):
    if clean:
        core.copy(t.l0a[0], t.l1[0])
        core.sync("MTE1_M", 0)
    core.mmad(t.c[:1], t.l0a[0], t.l0b)


CUBE, PAIR, ALL = {"kind": "cube"}, {"cores": 2}, {"kind": "both", "cores": 2}
RULES = [
    (two_loads, {}, "barrier warning", 'add core.barrier("MTE2")'),
    (two_stores, {}, "barrier warning", 'add core.barrier("MTE3")'),
    (small_mmads, CUBE, "barrier warning", 'add core.barrier("M")'),
    (shifted_in_place, {}, "rule warning", "a repeat reads what an earlier repeat wrote"),
    (cast_in_place, {}, "rule warning", "a repeat reads what an earlier repeat wrote"),
    (new_call_in_place, {}, "rule error", "must coincide or be disjoint"),
    (brcb_in_place, {}, "rule warning", "must not overlap"),
    (short_brcb, {}, "rule warning", "also overwrites the 5 rows"),
    (column_source, {}, "rule warning", "brcb"),
    (ragged_load, {}, "rule warning", "Use data_copy_pad"),
    (mmad_off_a_fractal, CUBE, "rule warning", "fractal"),
    (mmad_on_some_columns, CUBE, "rule warning", "only some of the loaded columns"),
    (fixpipe_off_a_strip, CUBE, "rule warning", "multiple of 16 columns"),
    (wide_fixpipe_to_l1, CUBE, "rule warning", "only a narrower type"),
    (duplicate_bytes, {}, "rule warning", "16 or 32 bits"),
    (block_sum_off_a_block, {}, "rule warning", "multiple of 32 bytes"),
    (far_rows, {}, "rule warning", "a repeat stride is at most 255"),
    (far_rows_with_a_mask, {}, "rule error", "a repeat stride is at most 255"),
    (sort_in_place, {}, "rule error", "a repeat reads what an earlier repeat wrote"),
    (shifted_transpose, {}, "rule error", "must not overlap"),
    (fraction_of_an_integer, {}, "rule warning", "0.5 is not a whole number"),
    (infinite_integer_padding, {}, "rule error", "-inf is not a whole number"),
    (fill_part_of_a_block, CUBE, "rule error", "whole blocks"),
    (fill_part_of_a_fractal, CUBE, "rule error", "whole fractals"),
    (store_part_of_a_block, CUBE, "rule warning", "whole blocks"),
    (vector_from_a_matrix, CUBE, "rule warning", "a vector where a matrix was loaded"),
    (far_rows_in_gm, CUBE, "rule warning", "its field holds 65535"),
    (rows_straight_to_l0, CUBE, "rule warning", "does not convert rows to fractals"),
    (half_drained, CUBE, "rule warning", "unit flag"),
    (two_modes, ALL, "rule warning", "two modes at once"),
    (plain_and_atomic, PAIR, "race error", "GM gm"),
    (unclean_store, {}, "cache error", "stays in its core's data cache"),
    (stale_load, {}, "cache error", "before the load"),
    (shared_line, PAIR, "cache error", "two cores store to one line"),
    (no_sync_all, ALL, "race error", "GM gm"),
]


@pytest.mark.parametrize(("body", "where", "kind", "words"), RULES, ids=lambda each: getattr(each, "__name__", ""))
def test_a_broken_rule_is_found_and_its_twin_is_clean(body, where, kind, words):
    findings = outcome(body, False, **where).findings
    assert {f"{each.kind} {each.severity}" for each in findings} == {kind}
    assert words in str(findings[0]) and findings[0].locations[0].file == __file__
    assert outcome(body, True, **where).findings == []


LEFT, RIGHT, TOP, BOTTOM = np.s_[:, :32], np.s_[:, 32:], np.s_[:32], np.s_[32:]


def two_fixpipes(core, t):
    core.mmad(t.c, t.l0a, t.l0b, unit_flag=3)
    for part in (LEFT, RIGHT):
        core.fixpipe(t.y[part], t.c[part], unit_flag=3)


def read_twice(core, t):
    core.mmad(t.c, t.l0a, t.l0b, unit_flag=3)
    core.fixpipe(t.gm, t.c, unit_flag=2)
    core.fixpipe(t.y, t.c, unit_flag=3)


def two_mmads(core, t):
    for part in (TOP, BOTTOM):
        core.mmad(t.c[part], t.l0a[part], t.l0b, unit_flag=3)
    core.fixpipe(t.y, t.c, unit_flag=3)


def the_second_mmad_waits_for_the_first_fixpipe(core, t):
    core.mmad(t.c, t.l0a, t.l0b, unit_flag=3)
    core.mmad(t.c, t.l0a, t.l0b, accumulate=True, unit_flag=3)
    core.fixpipe(t.y, t.c, unit_flag=3)
    core.fixpipe(t.gm, t.c, unit_flag=3)


@pytest.mark.parametrize("body", [two_fixpipes, read_twice, two_mmads, the_second_mmad_waits_for_the_first_fixpipe])
def test_the_unit_flag_is_kept_by_address(body):
    result = outcome(body, kind="cube", written=True)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], X @ X.T)


def test_one_row_of_l0c_can_be_drained_as_a_vector():
    def body(core, t):
        for row in range(64):
            core.copy(t.l0a[0], t.l1[row])
            core.sync("MTE1_M", 0)
            core.mmad(t.c[:1], t.l0a[0], t.l0b, unit_flag=3)
            core.sync("M_MTE1", 0)
            core.fixpipe(t.y[row], t.c[0], unit_flag=3)

    result = outcome(body, kind="cube", written=True)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], X @ X.T)


def test_reductions_and_copies_have_longer_strides():
    def body(core, t):
        core.whole_reduce_min(t.b[0, :2], t.a[::32])
        core.copy(t.b[1:3], t.a[::32])

    assert outcome(body).findings == []


def test_a_masked_call_repeats_a_columns_whole_block():
    def body(core, t):
        core.add(t.b, t.b, t.a[:, :1], mask=2**64 - 1)
        core.sync("V_MTE3", 0)
        core.copy(t.y, t.b)

    np.testing.assert_array_equal(outcome(body, written=True).outputs["y"], X + np.tile(X[:, :8], 8))


@pytest.mark.parametrize(
    ("kind", "body", "words"),
    [
        ("vector", lambda core, t: core.abs(t.a, t.a, mask=[1, 0]), "tiles, numbers and names; got [1, 0]"),
        ("vector", lambda core, t: core.whole_reduce_sum(t.b[0, :1], t.a[0], mask=6.0), "a mask is one integer"),
        ("vector", lambda core, t: core.abs(t.a, t.a, mask=core.read_scalar(t.a[0, 1])), "pass int(scalar)"),
        ("vector", lambda core, t: t.a[core.read_scalar(t.a[0, 1])], "this Scalar is the float 1"),
        ("vector", lambda core, t: int(core.read_scalar(t.gm[0, 0])), "Unwritten memory reads as nan"),
        ("vector", lambda core, t: core.gather(t.b[0], t.a[0], base=4), "a base needs offsets"),
        ("vector", lambda core, t: core.create_vec_index(t.a.view(8, dtype="uint8")), "the type must be fp16"),
        ("cube", lambda core, t: core.fixpipe(t.gm, t.c, scale=2), "it scales only from int32"),
        ("cube", lambda core, t: core.fixpipe(t.gm.view(64, 64, dtype="int8"), t.c, scale=np.inf), "finite"),
    ],
)
def test_a_bad_argument_is_explained(kind, body, words):
    [finding] = outcome(body, kind=kind, numerics=False).findings
    assert finding.kind == "illegal" and words in finding.message


def test_atomics_of_two_cores_all_count():
    def body(core, t):
        if core.sub_index == 0:
            core.copy(t.y, t.a)
        core.sync_all()
        core.copy(t.y, t.a, atomic="add")

    result = outcome(body, cores=2, written=True)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], 3 * X)


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        ("vector", "rsqr", "did you mean rsqrt"),
        ("vector", "MrgSort", "mrg_sort"),
        ("vector", "SetAtomicAdd", 'use copy(..., atomic="add")'),
        ("vector", "mmad", "it belongs to CubeCore"),
        ("vector", "Mmad", "it belongs to CubeCore"),
        ("vector", "ReduceDataBlock", "use block_reduce_sum"),
        ("cube", "exp", "it belongs to VectorCore"),
    ],
)
def test_a_call_that_does_not_exist(kind, name, advice):
    [finding] = outcome(lambda core, t: getattr(core, name)(t.a), kind=kind).findings
    assert f"a {kind} core has no call {name!r}" in finding.message and advice in finding.message.replace("'", "")
