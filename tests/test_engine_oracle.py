"""The fast engine against the naive one, to the tick."""

import random
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Oracle
from support import config, device_for, launched, sketch
from unstaged import without_stages

import npusim
from npusim.lang import Channel, TaskQueue
from npusim.observe.tracer import Tracer
from npusim.program import recorder
from npusim.run import bundled
from npusim.run.config import read_source

ATTENTION = {"type": "flash_attention", "heads": 4, "kv_heads": 2}


def assert_equal_to_oracle(source):
    oracle = Oracle(source)
    tracer = Tracer(None)
    for observers in ([], [tracer]):
        device = device_for(source)
        machine = device.launch(launched(source).programs, observers, linked=bool(observers))
        assert machine.finished
        assert machine.end_tick == oracle.ticks
        for name, core in machine.cores.items():
            assert core.done == oracle.finish[name]
            for pipe in core.pipes:
                assert core.pipes[pipe].busy_ticks == oracle.busy_ticks(name, pipe), (name, pipe)
        assert device.memory.traffic() == oracle.memory.traffic()
    trace = tracer.finish(machine, 1)
    runs = trace.spans[np.array([label.kind == "run" for label in trace.labels], bool)[trace.spans["label"]]]
    for number, lane in enumerate(trace.lanes):
        if lane.kind != "link" and lane.pipe != "S":  # a span lasts until the pipe's earlier work is done too
            in_flight, spans = oracle.in_flight[lane.core, lane.pipe], runs[runs["lane"] == number]
            assert spans["start"].tolist() == [start for start, _ in in_flight], lane
            assert spans["end"].tolist() == list(accumulate((end for _, end in in_flight), max)), lane


@pytest.mark.parametrize(
    ("kernel", "hardware"),
    [
        ({"q_len": 300, "kv_len": 1700, "mask": "causal"}, {"cube_cores": 5}),
        ({"q_len": [1, 3, 40], "kv_len": [1300, 77, 600]}, {}),
        ({"q_len": 130, "kv_len": 1500, "schedule": {"prelaunch": 0, "tile_kv": 256}}, {"cube_cores": 3, "l2_mib": 1}),
        ({"q_len": 1, "kv_len": 2100, "batch": 4}, {"cube_cores": 4, "issue_cycles": 37.3, "hbm_gb_per_s": 90}),
    ],
)
def test_attention(kernel, hardware):
    assert_equal_to_oracle(config(ATTENTION | kernel, hardware))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in bundled.configs() if "kernel" in read_source(name).data])
def test_bundled_configs(name):
    assert_equal_to_oracle(name)


def random_kernel(seed):
    """Legal but senseless programs that use every kind of op."""

    def launch(launch):
        gm = launch.workspace("gm", (512, 256), "fp32")
        ub = launch.buffer("UB", "ub", (64, 256), "fp32")
        l1, a, b, c = (launch.buffer(space, space, (64, 64), "fp32") for space in ("L1", "L0A", "L0B", "L0C"))
        queue, channel = TaskQueue(range(7)), Channel("finished")

        def flags(core, rng, pipes):
            pair = "_".join(rng.sample(pipes, 2))
            return [lambda: core.sync(pair, rng.randrange(8)), lambda: core.barrier(rng.choice([*pipes[:3], "ALL"]))]

        def vector(core):
            rng = random.Random(f"{seed} {core.index} {core.sub_index}")
            while (yield from queue.next(core)) is not None:
                core.cross_wait(1)
                for _ in range(25):
                    n, row = rng.choice([1, 2, 16, 64]), rng.randrange(448)
                    rng.choice(
                        [
                            lambda n=n, row=row: core.copy(ub[:n], gm[row : row + n]),
                            lambda n=n, row=row: core.copy(gm[row : row + n], ub[:n]),
                            lambda n=n: core.exp(ub[:n], ub[:n]),
                            lambda n=n: core.block_sum(ub[:n, :32], ub[:n]),
                            lambda: core.brcb(ub[0].view(8, 8), ub[1, :8]),
                            lambda: core.duplicate(ub[0], core.read_scalar(ub[1, :1])),
                            lambda: core.barrier("V"),
                            lambda n=n: core.scalar_work(cycles=3 * n),
                            *flags(core, rng, ["MTE2", "V", "MTE3", "S"]),
                        ]
                    )()
                core.cross_set(2, rng.choice(["V", "MTE3"]))
            for mode in (1, 0):
                core.cross_set(8 + mode, "MTE3", mode)
                core.cross_wait(8 + mode)

        def cube(core):
            rng = random.Random(f"{seed} {core.index}")
            while (task := (yield from queue.next(core))) is not None:
                for _ in range(10):
                    n = rng.choice([16, 64])
                    rng.choice(
                        [
                            lambda n=n: core.copy(l1[:n], gm[:n, :64]),
                            lambda n=n: core.copy(a[:n], l1[:n]),
                            lambda n=n: core.fixpipe(l1[:n], c[:n]),
                            lambda n=n: through_unit_flag(core, n),
                            *flags(core, rng, ["MTE2", "MTE1", "M", "FIX"]),
                        ]
                    )()
                core.cross_set(1, rng.choice(["FIX", "M"]))
                core.cross_wait(2)
                yield from channel.put(core, task)

        def through_unit_flag(core, n):
            core.mmad(c[:n], a[:n], b, unit_flag=2)
            core.mmad(c[:n], a[:n], b, accumulate=True, unit_flag=3)
            core.fixpipe(gm[:n, :64], c[:n], unit_flag=3)

        def control(core):
            for _ in range(7):
                yield from channel.get(core)
                core.scalar_work(cycles=900)

        launch.start(cube=cube, vector=vector, control=(control,), groups=3)

    return sketch(launch)


@given(st.integers(0, 10**6), st.sampled_from([0.5, 4, 30]), st.sampled_from([8, 1024]))
def test_random_programs(seed, issue_cycles, queue_depth_ops):
    chip = {"issue_cycles": issue_cycles, "queue_depth_ops": queue_depth_ops}
    assert_equal_to_oracle(config(random_kernel(seed), chip))


@pytest.mark.parametrize("stages_too", [False, True], ids=["recorded afresh", "no stages at all"])
def test_replayed_stages_equal_plain_code(stages_too, monkeypatch):
    run = config(ATTENTION | {"q_len": [140, 2], "kv_len": [1400, 700], "mask": "causal"}, {"cube_cores": 2})
    replayed = npusim.simulate(run)
    if stages_too:
        with without_stages():
            plain = npusim.simulate(run)
    else:
        monkeypatch.setattr(recorder.Memo, "keep", lambda self, key, value: value)
        plain = npusim.simulate(run)
    for result in (plain, replayed):  # the finer tables blame a step at a time, and a stage's call ends a step
        result.summary["critical_path"] = result.summary["critical_path"]["cycles_by_cause"]
    assert plain.summary == replayed.summary
    assert plain.outputs["o"].tobytes() == replayed.outputs["o"].tobytes()
