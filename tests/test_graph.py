"""The tile graph: its edges, its bundles and its scheduler."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config, fault_of, sketch

import npusim
from npusim.kernels import graph
from npusim.kernels.graph import BufferScope, Task, call
from npusim.kernels.graph.tasks import successors
from npusim.lang import Input, Launch, Output

FREE = (0, 0, 0)
SHAPE = (4, 6, 8)


def idle(core):
    pass


@pytest.fixture(scope="module")
def launch():
    chip = npusim.Config(**config({"type": "mla_prolog"})).hardware
    return Launch(chip, {"a": Output(SHAPE, "fp16"), "b": Output(SHAPE, "fp16"), "long": Output((900, 8), "fp16")}, {})


def reader(*tiles):
    return Task("read", "vector", idle, reads=tiles)


def writer(*tiles):
    return Task("write", "vector", idle, writes=tiles)


def span(extent):
    return st.integers(0, extent - 1).flatmap(
        lambda first: st.builds(slice, st.just(first), st.integers(first + 1, extent))
    )


@given(st.tuples(*map(span, SHAPE)), st.tuples(*map(span, SHAPE)), st.tuples(span(4), span(3), span(16)))
def test_an_edge_is_exact_for_slices_and_never_missing_for_reshaped_views(launch, written, read, reshaped):
    a, mask = launch.tensors["a"], np.zeros(SHAPE, bool)
    mask[written] = True
    tasks = [writer(a[written]), reader(a[read]), reader(a.reshape(4, 3, 16)[reshaped])]
    later = successors(tasks, launch)[0]
    assert (1 in later) == mask[read].any()
    assert 2 in later or not mask.reshape(4, 3, 16)[reshaped].any()


def test_a_view_that_runs_on_into_the_next_row(launch):
    a = launch.tensors["a"]
    tasks = [writer(a.reshape(192)[6:10]), reader(a[0, 1, :1]), reader(a[0, 2])]
    assert successors(tasks, launch) == [[1], [], []]


def test_writes_wait_for_reads_and_writes_but_reads_do_not_wait_for_reads(launch):
    a, b = launch.tensors["a"], launch.tensors["b"]
    assert successors([reader(a), reader(a), writer(a), writer(b), writer(b)], launch) == [[2], [2], [], [4], []]


def test_an_edge_that_two_others_imply_is_left_out(launch):
    a, b = launch.tensors["a"], launch.tensors["b"]
    assert successors([writer(a), Task("", "cube", idle, (a,), (b,)), reader(a, b)], launch) == [[1], [2], []]


def test_edges_between_distant_tasks(launch):
    long = launch.tensors["long"]
    tasks = [writer(long[row]) for row in range(900)] + [reader(long[row]) for row in reversed(range(900))]
    assert successors(tasks, launch)[:900] == [[1799 - row] for row in range(900)]


@pytest.mark.parametrize(("tiles", "tasks"), [(1, 1), (48, 48), (64, 64), (128, 64), (384, 48)])
def test_vector_bundles(tiles, tasks):
    ran = []
    bundles = graph.bundle_vector([Task("", "vector", lambda core, i=i: ran.append(i)) for i in range(tiles)])
    for bundle in bundles:
        bundle.run(None)
    assert (len(bundles), ran) == (tasks, list(range(tiles)))


@pytest.mark.parametrize(("family", "kib", "tasks"), [(24, 16, 24), (128, 160, 48), (96, 1152, 96), (200, 1024, 100)])
def test_cube_bundles(family, kib, tasks):
    assert len(graph.bundle_cube([Task("", "cube", idle)] * family, kib * 1024)) == tasks


def cycles(make_tasks, costs, groups=1):
    def start(launch):
        graph.start(launch, make_tasks(launch.workspace("w", (8,), "fp32")))

    chip = {"cube_cores": groups, "launch_us": 0, "dispatch_us": 0, "mixed_launch_us": 0, "flag_issue_cycles": 0}
    chip["ai_cpu"] = dict(zip(("dispatch_cycles", "poll_cycles", "release_cycles"), costs, strict=True))
    return npusim.simulate(config(sketch(start), chip, numerics=False)).cycles


def busy(core):
    core.scalar_work(cycles=10_000)


def test_a_chain_pays_each_cost_in_turn():
    def chain(w):
        return [Task("", "cube", busy, writes=(w,))] * 3

    assert cycles(chain, FREE) == 30_000
    assert cycles(chain, (200, 240, 390)) == 30_000 + 3 * 200 + 3 * 240 + 2 * 390


def test_a_waiting_task_starts_without_the_scheduler():
    assert cycles(lambda w: [Task("", "cube", busy)] * 2, (200, 0, 0)) == 200 + 20_000


def test_a_successor_waits_for_its_own_edge_alone():
    def fan(w):
        return [Task("", "cube", idle, writes=(w,)), Task("", "vector", busy, (w,)), *[reader(w)] * 9]

    assert cycles(fan, (0, 0, 390), groups=3) == 390 + 10_000


def test_idle_cores_are_served_first():
    assert cycles(lambda w: [Task("", "vector", busy)] * 2, FREE) == 10_000


def test_the_threads_share_what_is_ready():
    assert cycles(lambda w: [Task("", "cube", busy)] * 3, (200, 0, 0), groups=24) == 200 + 10_000


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=1, max_size=25), st.sampled_from([1, 4]), st.booleans())
def test_a_graph_gives_what_its_tasks_give_in_order(steps, groups, free):
    def start(launch):
        rows, ub = launch.tensors["rows"], BufferScope(launch, "subtract").buffer("UB", "operands", (2, 8), "fp32")

        def subtract(core, out, a, b):
            core.copy(ub[0], rows[a])
            core.copy(ub[1], rows[b])
            core.sync("MTE2_V", 0)
            core.sub(ub[0], ub[0], ub[1])
            core.sync("V_MTE3", 0)
            core.copy(rows[out], ub[0])

        tasks = [Task("", "vector", call(subtract, out, a, b), (rows[a], rows[b]), (rows[out],)) for out, a, b in steps]
        graph.start(launch, tasks)

    rows = np.random.default_rng(0).random((6, 8), np.float32)
    kernel = sketch(start, {"rows": Input((6, 8), "fp32")}, {"rows": Output((6, 8), "fp32")})
    costs = dict.fromkeys(("dispatch_cycles", "poll_cycles", "release_cycles"), 0) if free else {}
    result = npusim.simulate(config(kernel, {"cube_cores": groups, "ai_cpu": costs}), {"rows": rows})
    for out, a, b in steps:
        rows[out] = rows[a] - rows[b]
    assert np.array_equal(result.outputs["rows"], rows)


def test_a_task_that_hangs_is_a_deadlock():
    def start(launch):
        graph.start(launch, [Task("", "vector", lambda core: core.wait_flag("MTE2_V", 0))])

    assert "deadlock" in [finding.kind for finding in fault_of(config(sketch(start), {"cube_cores": 2})).findings]
