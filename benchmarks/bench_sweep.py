"""How a sweep scales. It takes wall time, so it needs two idle CPU cores."""

import tempfile
from collections.abc import Iterator
from functools import partial

from harness import Row, process_seconds, ratio


def sweep_seconds(jobs: int) -> float:
    problem = "fa_prefill", "--set", "kernel.q_len=4096", "--set", "kernel.kv_len=4096"
    clocks = ",".join(str(1000 + 50 * step) for step in range(24))
    with tempfile.TemporaryDirectory() as out:
        flags = "--vary", f"hardware.clock_mhz={clocks}", "--out", out, "--jobs", str(jobs)
        return process_seconds("-m", "npusim", "sweep", *problem, *flags)


def case_jobs() -> Iterator[Row]:
    share = ratio(partial(sweep_seconds, 2), partial(sweep_seconds, 1), rounds=2)
    yield Row(f"sweep of 24 prefills: 2 jobs are {1 / share:.2f}x as fast as 1", share, 1 / 1.7, "x the wall time")
