"""Each kind of order that the race checker follows, with a clean kernel and a broken twin."""

import pytest
from support import config, sketch

from npusim.api import run_config
from npusim.lang import Channel, Output


class Bench:
    def __init__(self, launch):
        self.gm = launch.workspace("gm", (64, 256), "fp32")
        self.ub = launch.buffer("UB", "tile", (64, 256), "fp32")
        self.l1, self.a, self.b, self.c = (
            launch.buffer(name, name, (64, 64), "fp32") for name in ("L1", "L0A", "L0B", "L0C")
        )
        self.channel = Channel("go")


def findings(cube=None, vector=None, groups=1, outputs=None, **simulation):
    def launch(launch):
        bench = Bench(launch)
        bench.tensors = launch.tensors
        launch.start(
            cube=cube and (lambda core: cube(core, bench)),
            vector=vector and (lambda core: vector(core, bench)),
            groups=groups,
        )

    return run_config(config(sketch(launch, outputs=outputs), numerics=False, **simulation)).findings


def kinds(**programs):
    return [finding.kind for finding in findings(**programs)]


def test_a_race_names_both_accesses_their_bytes_and_the_flag():
    def vector(core, bench, ordered=False):
        core.copy(bench.ub[:8], bench.gm[:8])
        if ordered:
            core.sync("MTE2_V", 0)
        core.scalar_work(cycles=10_000)  # long after the load has ended: lucky timing is no order
        core.exp(bench.ub[7:9], bench.ub[7:9])

    [race] = findings(vector=vector)
    assert (race.kind, race.severity) == ("race", "error")
    assert "(RAW) on UB tile" in race.message
    assert 'set_flag("MTE2_V", id)' in race.message
    assert [(at.pipe, at.byte_range, at.file) for at in race.locations] == [
        (pipe, (7168, 8192), __file__) for pipe in ("MTE2", "V")
    ]
    assert race.locations[1].line - race.locations[0].line == 4
    assert race.count == 2  # once on each vector core
    assert findings(vector=lambda core, bench: vector(core, bench, True)) == []
    assert findings(vector=vector, hazards=False) == []


@pytest.mark.parametrize(
    ("first", "second", "name"), [("load", "store", "RAW"), ("store", "load", "WAR"), ("load", "fill", "WAW")]
)
def test_a_race_is_named_by_program_order(first, second, name):
    def vector(core, bench):
        actions = {
            "load": lambda: core.copy(bench.ub[0], bench.gm[0]),
            "store": lambda: core.copy(bench.gm[1 + core.sub_index], bench.ub[0]),
            "fill": lambda: core.duplicate(bench.ub[0], 0),
        }
        actions[first]()
        actions[second]()

    [race] = findings(vector=vector)
    assert f"({name})" in race.message


@pytest.mark.parametrize(("columns", "expected"), [(slice(8, 16), []), (slice(0, 16), ["race"])])
def test_strided_tiles_race_only_if_they_share_a_byte(columns, expected):
    def in_ub(core, bench):
        core.copy(bench.ub[:, :8], bench.gm[:, :8])
        core.duplicate(bench.ub[:, columns], 0)

    def in_gm(core, bench):  # halves of one 32-byte block
        mine = slice(columns.start // 2, columns.stop // 2) if core.sub_index else slice(0, 4)
        core.copy(bench.gm[:, mine], bench.ub[:, : mine.stop - mine.start])

    assert kinds(vector=in_ub) == kinds(vector=in_gm) == expected


@pytest.mark.parametrize(("pipe", "expected"), [("FIX", []), ("M", ["race"])])
def test_a_cross_core_flag_orders_only_the_pipe_that_sets_it(pipe, expected):
    def cube(core, bench):
        core.fixpipe(bench.gm[:, :64], bench.c)
        core.cross_set(0, pipe)

    def vector(core, bench):
        core.cross_wait(0)
        core.copy(bench.ub, bench.gm)

    assert kinds(cube=cube, vector=vector) == expected


@pytest.mark.parametrize("order", ["mode 0", "channel", "mode 1", None])
def test_order_between_core_groups(order):
    def vector(core, bench):
        writer, reader = ((core.index, core.sub_index) == who for who in ((0, 0), (1, 1)))
        if writer:
            core.copy(bench.gm, bench.ub)
        if order in ("mode 0", "mode 1"):
            core.cross_set(0, "MTE3", mode=int(order[-1]))
            core.cross_wait(0)
        elif order and writer:
            core.barrier("ALL")
            yield from bench.channel.put(core, None)
        elif order and reader:
            yield from bench.channel.get(core)
        if reader:
            core.copy(bench.ub, bench.gm)

    found = findings(vector=vector, groups=2)
    assert ["mode=0" in race.message for race in found] == ([] if order in ("mode 0", "channel") else [True])


def test_the_unit_flag_is_an_order_both_ways():
    def cube(core, bench, unit_flag=3):
        for _ in range(3):
            core.mmad(bench.c, bench.a, bench.b, unit_flag=unit_flag)
            core.fixpipe(bench.gm[:, :64], bench.c, unit_flag=unit_flag)

    assert kinds(cube=cube) == []
    assert kinds(cube=lambda core, bench: cube(core, bench, 0)) == ["race"]


def test_the_simulators_own_look_ahead_limit_orders_nothing():
    def vector(core, bench):
        core.copy(bench.ub[0], bench.gm[0])
        for _ in range(2000):
            core.sync("V_MTE3", 0)
            yield
        core.duplicate(bench.ub[0], 0)

    assert kinds(vector=vector) == ["race"]


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize("between", ["nothing", "barrier", "round trip", "one way"])
def test_dependent_vector_instructions_need_a_barrier(between, trace):
    def vector(core, bench):
        core.duplicate(bench.ub[0], 1)
        core.duplicate(bench.ub[2], 1)
        if between == "barrier":
            core.barrier("V")
        elif between != "nothing":
            core.sync("V_MTE3", 0)
        if between == "round trip":
            core.sync("MTE3_V", 0)
        core.exp(bench.ub[1], bench.ub[0])

    found = [(finding.kind, finding.severity) for finding in findings(vector=vector, trace=trace)]
    assert found == ([] if between in ("barrier", "round trip") else [("barrier", "warning")])


def test_an_output_that_is_never_written_is_found_without_values():
    def vector(core, bench):
        core.copy(bench.tensors["y"][:, 128 * core.sub_index :][:63, :128], bench.ub[:63, :128])

    [finding] = findings(vector=vector, outputs={"y": Output((64, 256), "fp32")})
    assert str(finding).startswith("uninitialized: 256 of 16384 elements of y are never written; the first is y[63, 0]")


@pytest.mark.parametrize(("start", "raced"), [(3, (64, 70)), (35, None), (16, (64, 96))])
def test_a_tensor_that_was_tracked_by_block_is_exact_to_the_byte_after_an_unaligned_access(start, raced):
    """One core writes from element 32 on, and the other later writes 32 elements from `start`."""

    def launch(launch):
        row, y = launch.buffer("UB", "row", (32,), "fp16"), launch.workspace("y", (128,), "fp16")

        def program(core):
            if core.sub_index:
                core.scalar_work(cycles=5000)
                core.copy(y[start : start + 32], row)
            else:
                core.copy(y[96:], row)
                core.copy(y[32 : 35 if start == 35 else 48], row[: 3 if start == 35 else 16])

        launch.start(vector=program, groups=1)

    findings = run_config(config(sketch(launch), numerics=False, trace=False)).findings
    assert [each.locations[0].byte_range for each in findings] == [raced] * bool(raced)
