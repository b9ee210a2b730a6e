"""What a transfer costs beyond its bytes, worked out on paper for a chip with round numbers."""

import pytest
from support import config, sketch

import npusim
from npusim.engine.bandwidth import FairServer, Hbm
from npusim.engine.requests import splits_of
from npusim.lang import Input, Output

FAST = 1e9
PORT = {
    "bytes_per_cycle": 128,
    "miss_bytes_per_cycle": 128,
    "request_cycles": 0,
    "burst_cycles": 0,
    "min_cycles": 0,
    "latency_cycles": 200,
}
CHIP = {
    "clock_mhz": 1000,
    "launch_us": 0,
    "dispatch_us": 0,
    "mixed_launch_us": 0,
    "hbm_gb_per_s": FAST,
    "hbm_latency_cycles": 400,
    "l2_read_bytes_per_cycle": FAST,
    "l2_write_bytes_per_cycle": FAST,
    "l2_split_cycles": 0,
    "port_split_cycles": 0,
    "issue_cycles": 0,
    "flag_issue_cycles": 0,
}
ROWS, COLUMNS = 64, 1024  # of fp32: a row is 8 lines


def cycles(copies, port=None, groups=1, bypass=False, l2="cold", write=False, **chip):
    """Each group's first vector core moves the parts of a matrix that `copies(group)` lists."""

    def launch(launch):
        matrix, ub = launch.tensors["m"], launch.buffer("UB", "ub", (32768,), "fp32")

        def program(core):
            for part in () if core.sub_index else copies(core.index):
                pair = ub.view(*matrix[part].shape), matrix[part]
                core.copy(*(pair[::-1] if write else pair))

        launch.start(vector=program, groups=groups)

    tensor = {"m": (Output if write else Input)((ROWS, COLUMNS), "fp32", bypass_l2=bypass)}
    kernel = sketch(launch, outputs=tensor) if write else sketch(launch, tensor)
    ports = dict.fromkeys(("gm_to_ub", "ub_to_gm"), PORT | (port or {}))
    return npusim.simulate(config(kernel, CHIP | ports | chip, numerics=False, hazards=False, l2=l2)).cycles


def columns(*ranges):
    return lambda group: [(slice(None), slice(*each)) for each in ranges]


def about(count):
    return pytest.approx(count, abs=1)  # a server rounds each turn up to the next tick


def test_each_jump_between_bursts_costs_the_port():
    port = {"burst_cycles": 3}
    assert cycles(columns((0, 128)), port, l2="warm") == 63 * 3 + 32768 / 128 + 200
    assert cycles(lambda group: [slice(0, 8)], port, l2="warm") == 32768 / 128 + 200


def test_a_miss_slows_requests_and_jumps_as_it_does_the_latency():
    assert cycles(columns((0, 32)), {"request_cycles": 2}) == 64 * 2 * (600 / 200) + 600
    assert cycles(columns((0, 32)), {"burst_cycles": 3}) == 63 * 3 * (600 / 200) + 8192 / 128 + 600


def test_a_burst_that_straddles_lines_fetches_its_neighbours_line_again():
    line_cycles = 512 / 16
    assert cycles(columns((0, 128), (128, 256)), hbm_gb_per_s=16) == about(2 * 64 * line_cycles + 600)
    # Three lines a row, of which the middle one is fetched twice.
    assert cycles(columns((64, 192), (192, 320)), hbm_gb_per_s=16) == about(4 * 64 * line_cycles + 600)
    # Bursts that stay within a line share one fetch, so the second costs only the port's time.
    assert cycles(columns((0, 64), (64, 128)), hbm_gb_per_s=16) == about(64 * line_cycles + 600)


@pytest.mark.parametrize("past_l2", [{"bypass": True}, {"l2_mib": 0.001}])
def test_hbm_writes_alone_at_the_rate_of_reads(past_l2):
    written = cycles(columns((0, 128)), write=True, hbm_gb_per_s=16, hbm_write_cost=1.5, **past_l2)
    assert written == about(32768 / 16 + 200)


def test_a_write_costs_hbm_more_only_while_a_read_is_under_way():
    hbm = Hbm(ticks_per_byte=1, cause="hbm", write_cost=2)  # and a tick for rounding
    assert [hbm.write(0, 99, None), hbm.read(0, 99, None), hbm.write(150, 100, None)] == [100, 200, 401]
    assert hbm.write(200, 99, None) == 501


@pytest.mark.parametrize(
    ("offset", "run_bytes", "splits"),
    [(0, 4096, 0), (256, 256, 0), (32, 64, 0), (0, 480, 2), (0, 384, 1), (256, 512, 1), (128, 512, 2), (2, 512, 3)],
)
def test_a_burst_is_cut_into_aligned_pieces(offset, run_bytes, splits):
    assert splits_of(512, offset, run_bytes, ((3, 8192),)) == 3 * splits


def test_each_split_costs_the_port_and_all_of_l2():
    partial_lines = columns((0, 120))  # 64 bursts of 480 bytes, each in three pieces
    assert cycles(partial_lines, l2="warm", port_split_cycles=3) == 32768 / 128 + 128 * 3 + 200
    assert cycles(partial_lines, l2="warm", groups=3, l2_split_cycles=2, l2_partitions=1, l2_load_slowdown=0) == about(
        3 * 128 * 2 + 200
    )


SLOW_L2 = {"l2": "warm", "l2_read_bytes_per_cycle": 64, "l2_load_slowdown": 0, "cube_cores": 4}


def test_consecutive_groups_share_a_partition_of_l2():
    times = [cycles(columns((0, 128)), groups=groups, l2_partitions=2, **SLOW_L2) for groups in (1, 2, 3, 4)]
    assert times == [about(turns * 32768 / 32 + 200) for turns in (1, 2, 2, 2)]


@pytest.mark.parametrize(("shared", "limit", "rate"), [(True, FAST, 64), (True, 16, 16), (False, FAST, 128)])
def test_writes_meet_the_shared_rate_and_their_own_limit(shared, limit, rate):
    chip = SLOW_L2 | {"l2_partitions": 1, "l2_shared_by_writes": shared, "l2_write_bytes_per_cycle": limit}
    assert cycles(columns((0, 128)), write=True, **chip) == about(32768 / rate + 200)


def test_the_load_on_l2_slows_a_port_before_the_limit_is_reached():
    chip = {"l2_read_bytes_per_cycle": 1024, "l2_partitions": 1, "l2_load_window_cycles": 128, "l2_load_slowdown": 0.5}
    load = 32768 / 1024 / 128  # what the first core's transfer leaves for the second
    assert cycles(columns((0, 128)), l2="warm", **chip) == 256 + 200
    assert cycles(columns((0, 128)), l2="warm", groups=2, **chip) == about((256 + 200) * (1 + 0.5 * load))


def test_cores_that_read_one_address_past_l2_take_turns():
    chip = {"groups": 3, "bypass": True, "hbm_gb_per_s": 32, "same_address_cycles": 10}
    alone, crowded = 8192 / 32, 64 * 10
    assert cycles(lambda group: columns((32 * group, 32 * group + 32))(group), **chip) == about(3 * alone + 600)
    assert cycles(columns((0, 32)), **chip) == about(alone + 2 * crowded + 600)


def test_core_groups_start_one_after_another():
    chip = {"groups": 5, "l2": "warm", "launch_us": 2, "dispatch_us": 0.5, "start_gap_ratio": 0.5}
    assert cycles(lambda group: [], **chip) == 3000
    # The first group has finished by the time that the last one starts.
    assert cycles(lambda group: [slice(0, 8)] * (group == 0), **chip) == 3000
    assert cycles(lambda group: [slice(0, 8)] * (group == 4), **chip) == about(3000 + 256 + 200)


def test_a_mixed_kernels_cores_start_close_together_and_late():
    def launch(launch):
        launch.start(
            cube=lambda core: core.scalar_work(cycles=1000 * (core.index == 0)), vector=lambda core: None, groups=5
        )

    chip = CHIP | {"dispatch_us": 0.4, "start_gap_ratio": 0.25}
    assert npusim.simulate(config(sketch(launch), chip)).cycles == 4 * (400 - 100) + 1000


def test_a_short_transfer_overtakes_long_ones_at_l2():
    server = FairServer(ticks_per_byte=1, cause="l2_read")  # and a tick for rounding
    assert [server.reserve(0, 999) for _ in range(3)] == [1000, 2000, 3000]
    assert server.reserve(0, 9) == 4 * 10  # one turn in four
    assert server.reserve(0, 999) == 4010  # a later one pays for it
    assert server.reserve(5000, 9) == 5010


def test_the_launch_depends_on_the_kind_of_kernel():
    def launch_cycles(*kinds):
        kernel = sketch(lambda launch: launch.start(**dict.fromkeys(kinds, lambda core: None), groups=3))
        first = {"launch_us": 1, "cube_launch_ratio": 2, "mixed_launch_us": 3}
        later = {"dispatch_us": 0.4, "start_gap_ratio": 0.25}
        return npusim.simulate(config(kernel, CHIP | first | later)).cycles

    assert [launch_cycles("cube"), launch_cycles("vector"), launch_cycles("cube", "vector")] == [2200, 1200, 4800]
