"""Cycle counts that can be worked out on paper, on a chip with round numbers."""

import pytest
from support import config, fault_of, sketch

import npusim
from npusim.lang import TaskQueue

PORT = {
    "bytes_per_cycle": 128,
    "miss_bytes_per_cycle": 64,
    "request_cycles": 1,
    "burst_cycles": 0,
    "min_cycles": 20,
    "latency_cycles": 200,
}
FAST = 1e9  # a shared limit that never binds
CHIP = {
    "cube_cores": 1,
    "clock_mhz": 1000,
    "launch_us": 0,
    "dispatch_us": 0,
    "mixed_launch_us": 0,
    "hbm_gb_per_s": FAST,
    "hbm_latency_cycles": 100,
    "l2_read_bytes_per_cycle": FAST,
    "l2_write_bytes_per_cycle": FAST,
    "l2_partitions": 1,
    "l2_load_slowdown": 0,
    "gm_to_ub": PORT,
    "ub_to_gm": PORT,
    "gm_to_l1_nz": PORT,
    "l0c_to_gm": PORT,
    "l1_to_l0a": {"bytes_per_cycle": 256, "gap_cycles": 2, "latency_cycles": 30},
    "l1_to_l0b": {"bytes_per_cycle": 128, "gap_cycles": 2, "latency_cycles": 30},
    "mmad_gap_cycles": 8,
    "mmad_latency_cycles": 50,
    "unit_flag_cycles": 10,
    "vector_costs": {"add": {"fp32_cycles": 1, "latency_cycles": 22}, "exp": {"fp32_cycles": 2, "latency_cycles": 30}},
    "issue_cycles": 0,
    "flag_issue_cycles": 0,
    "cross_core_cycles": 500,
}


class Bench:
    def __init__(self, launch, bypass_l2):
        self.gm = launch.workspace("gm", (64, 4096), "fp32", bypass_l2=bypass_l2)
        self.ub = launch.buffer("UB", "ub", (3, 4096), "fp32")
        self.l1, self.a, self.b = (launch.buffer(space, space, (128, 128), "fp16") for space in ("L1", "L0A", "L0B"))
        self.c = launch.buffer("L0C", "c", (128, 128), "fp32")
        self.scores = launch.workspace("scores", (128, 128), "fp32")


def kernel(cube=None, vector=None, both_vectors=False, bypass_l2=False):
    def launch(launch):
        bench = Bench(launch, bypass_l2)
        launch.start(
            cube=cube and (lambda core: cube(core, bench)),
            vector=vector and (lambda core: vector(core, bench) if both_vectors or core.sub_index == 0 else None),
        )

    return sketch(launch)


def summary(chip=None, l2="cold", **programs):
    run = config(kernel(**programs), CHIP | (chip or {}), numerics=False, hazards=False, l2=l2)
    return npusim.simulate(run).summary


def cycles(chip=None, **arguments):
    return summary(chip, **arguments)["cycles"]


def load(core, bench):
    core.copy(bench.ub[0], bench.gm[core.index * 2 + core.sub_index])


def test_a_load_takes_its_bytes_over_the_port_plus_latency():
    assert cycles(vector=load) == 16384 / 64 + 200 + 100
    assert cycles(vector=load, l2="warm") == 16384 / 128 + 200
    assert cycles(vector=load, l2="warm", bypass_l2=True) == 16384 / 64 + 200 + 100


def test_launch_is_part_of_the_time():
    result = summary({"launch_us": 2.5}, vector=load, l2="warm")
    assert (result["cycles"], result["time_us"]) == (2500 + 328, 2.828)


def test_latency_is_paid_once_by_loads_that_stream_and_each_time_behind_a_barrier():
    def twice(core, bench, barrier=False):
        core.copy(bench.ub[0], bench.gm[0])
        if barrier:
            core.barrier("MTE2")
        core.copy(bench.ub[1], bench.gm[1])

    assert cycles(vector=twice, l2="warm") == 128 + 128 + 200
    assert cycles(vector=lambda core, bench: twice(core, bench, True), l2="warm") == 2 * (128 + 200)


def test_short_rows_move_whole_128_byte_units():
    def column(core, bench):
        core.copy(bench.ub[0].view(64, 8), bench.gm[:, :8])

    assert cycles(vector=column, l2="warm") == 64 * 128 / 128 + 200


def test_cores_queue_for_hbm():
    # 8 loads of 16 KiB at 32 bytes a cycle. The odd cycle is the server's rounding up of each to a tick.
    assert cycles({"cube_cores": 4, "hbm_gb_per_s": 32}, vector=load, both_vectors=True) == 8 * 512 + 300 + 1


def test_cores_queue_for_l2():
    chip = {"cube_cores": 4, "l2_read_bytes_per_cycle": 256}
    assert cycles(chip, vector=load, both_vectors=True, l2="warm") == 8 * 64 + 200 + 1


def test_a_flag_carries_the_time_its_pipe_is_done():
    def load_exp_store(core, bench):
        core.copy(bench.ub[0], bench.gm[0])
        core.sync("MTE2_V", 0)
        core.exp(bench.ub[0], bench.ub[0])
        core.sync("V_MTE3", 0)
        core.copy(bench.gm[1], bench.ub[0])

    result = summary(vector=load_exp_store, l2="warm")
    assert result["cycles"] == (128 + 200) + (64 * 2 + 30) + (128 + 200)
    assert result["ratios"]["aiv_vec_ratio"] == pytest.approx(158 / 814)


@pytest.mark.parametrize(
    ("second_source", "destination", "expected"),
    [(4096 + 64, 0, 86), (4096, 0, 150), (4096 + 64, 8, 136)],
    ids=["sources 256 B apart", "sources in the same banks", "destination 32 B ahead"],
)
def test_bank_conflicts_give_the_published_cycles_for_64_repeats(second_source, destination, expected):
    def add(core, bench):  # silicon takes 86, 150 and 135
        flat = bench.ub.view(3 * 4096)
        core.add(flat[destination : destination + 4096], flat[:4096], flat[second_source : second_source + 4096])

    assert cycles(vector=add) == expected


def test_slow_issue_starves_a_pipe():
    def ten_small(core, bench):
        for _ in range(10):
            core.exp(bench.ub[0, :256], bench.ub[1, :256])

    assert cycles(vector=ten_small) == 10 * 8 + 30
    assert cycles({"issue_cycles": 13}, vector=ten_small) == 10 * 13 + 8 + 30


def multiply(core, bench, unit_flag=0):
    core.copy(bench.a, bench.l1)
    core.copy(bench.b, bench.l1)
    core.sync("MTE1_M", 0)
    core.mmad(bench.c, bench.a, bench.b, unit_flag=unit_flag)
    if not unit_flag:
        core.sync("M_FIX", 0)
    core.fixpipe(bench.scores, bench.c, unit_flag=unit_flag)


TO_L0 = (128 + 8 * 2) + (256 + 2) + 30


def test_one_tile_through_the_cube():
    assert cycles(cube=multiply, l2="warm") == TO_L0 + (512 + 8 + 50) + (65536 / 128 + 200)


def test_the_unit_flag_lets_fixpipe_trail_the_mmad():
    def trailing(core, bench):
        multiply(core, bench, unit_flag=3)

    assert cycles(cube=trailing, l2="warm") == TO_L0 + (512 + 8 + 50) + 10 + 200  # the mmad's end binds
    assert cycles(cube=trailing) == TO_L0 + 10 + 65536 / 64 + 200  # on new lines, its start does


def test_a_cross_core_wait_holds_back_every_pipe():
    def cube(core, bench):
        core.mmad(bench.c, bench.a, bench.b)
        core.cross_set(1, "M")

    def vector(core, bench):
        core.cross_wait(1)
        load(core, bench)

    assert cycles(cube=cube, vector=vector, both_vectors=True, l2="warm") == 570 + 500 + 328


def test_the_cube_needs_a_set_from_both_vector_cores():
    def vector(core, bench):
        core.scalar_work(cycles=1000 * core.sub_index)
        core.cross_set(2, "MTE3")

    def cube(core, bench):
        core.cross_wait(2)

    assert cycles(cube=cube, vector=vector, both_vectors=True) == 1000 + 500
    assert fault_of(config(kernel(cube, vector), CHIP)).findings[0].kind == "deadlock"


def test_mode_0_waits_for_the_slowest_core_of_the_chip():
    def vector(core, bench):
        core.scalar_work(cycles=100 * core.index)
        core.cross_set(8, "V", mode=0)
        core.cross_wait(8)
        core.scalar_work(cycles=1000 - 100 * core.index)

    assert cycles({"cube_cores": 4}, vector=vector, both_vectors=True) == 300 + 500 + 1000


@pytest.mark.parametrize(("sets", "overflows"), [(15, False), (16, True)])
def test_a_cross_core_counter_holds_15(sets, overflows):
    def cube(core, bench):
        for _ in range(sets):
            core.cross_set(1, "FIX")

    def late_vector(core, bench):
        core.scalar_work(cycles=5000)
        for _ in range(sets):
            core.cross_wait(1)

    run = config(kernel(cube, late_vector, both_vectors=True), CHIP)
    if overflows:
        assert "counts past 15" in str(fault_of(run))
    else:
        assert npusim.simulate(run).cycles == 5000


def test_a_task_queue_serves_whoever_is_free_first():
    taken = {}

    def launch(launch):
        queue = TaskQueue([900, 100, 200, 300, 400])

        def program(core):
            while (task := (yield from queue.next(core))) is not None:
                taken.setdefault((core.index, type(core).__name__, getattr(core, "sub_index", 0)), []).append(task)
                core.scalar_work(cycles=task)

        launch.start(cube=program, vector=program)

    assert npusim.simulate(config(sketch(launch), CHIP | {"cube_cores": 2})).cycles == 1000
    assert len(taken) == 6
    assert all(tasks == [[900], [100, 200, 300, 400]][group] for (group, *_), tasks in taken.items())


def test_issue_stays_a_bounded_way_ahead_of_the_pipes():
    issued = []

    def forever(core, bench):
        core.wait_flag("V_MTE2", 0)
        while len(issued) < 100_000:
            load(core, bench)
            issued.append(1)
            yield

    assert fault_of(config(kernel(vector=forever), CHIP, numerics=False)).findings[0].kind == "deadlock"
    assert len(issued) < 3000
