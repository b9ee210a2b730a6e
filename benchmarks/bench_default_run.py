"""What users type: whole commands with values, checks and a trace. One F is `blocked_attention` at 4096 tokens."""

import compileall
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import commands
import numpy as np
from bench_attention import blocked_attention, prefill
from harness import ROUNDS, Row, config, cpu_seconds, u_an_instruction
from threadpoolctl import threadpool_limits

import npusim
from npusim.engine.device import Device
from npusim.observe.path import critical_path
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.run.binding import bind
from npusim.run.execution import prepare
from npusim.targets import target_of


def f_seconds() -> float:
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((4096, heads, 128), np.float32) for heads in (32, 8, 8))
    with threadpool_limits(1):
        return cpu_seconds(partial(blocked_attention, q, k, v))


def measured(command: str, rounds: int = ROUNDS) -> tuple[float, float, str]:
    """The best time in F, the highest peak in MB, and the output."""
    compileall.compile_dir(Path(npusim.__file__).parent, quiet=1)  # as an install does
    arguments = [sys.executable, commands.__file__, command]
    runs = [(*json.loads(subprocess.check_output(arguments)), f_seconds()) for _ in range(rounds)]
    seconds, peaks_mb, outputs, yardsticks = zip(*runs, strict=True)
    return min(seconds) / min(yardsticks), max(peaks_mb), outputs[0]


def case_run() -> Iterator[Row]:
    cost, peak_mb, _ = measured(commands.LONG_RUN)
    yield Row("run --out, 4096 tokens", cost, 14, "F")
    yield Row("  its peak memory", peak_mb, 500, "MB")
    yield Row("the demo's peak memory", measured(commands.DEMO, rounds=1)[1], 220, "MB")


def case_checked() -> Iterator[Row]:
    cost = u_an_instruction(config(prefill(4096), trace=True, hazards=True))
    yield Row("trace, path and race checks, 4096 tokens", cost, 10, "u")


def case_explained_estimate() -> Iterator[Row]:
    yield Row("explain of an estimate, 32768 tokens", measured(commands.LONG_EXPLAIN)[0], 10, "F")


def exact_causes(run: npusim.Config) -> Counter[str]:
    """The ticks of the critical path by cause. It records no trace, which would take several GB."""
    binding = bind(run, {})
    machine = Device(target_of(run.hardware).memory).launch(prepare(binding, binding.tables()).programs, linked=True)
    ticks = Counter[str]()
    for stretch in critical_path(machine.end_tick):
        ticks[stretch.cause] += stretch.end - stretch.start
    return ticks


def case_estimated_causes() -> Iterator[Row]:
    summary = json.loads(commands.measured(commands.LONG_EXPLAIN)[2])
    guess, exact = (
        Counter(summary["critical_path"]["cycles_by_cause"]),
        exact_causes(npusim.Config(**summary["config"])),
    )
    for name, causes in (("estimated", guess), ("exact", exact)):
        print(f"{name}:", ", ".join(f"{key} {each / causes.total():.1%}" for key, each in causes.most_common(5)))
    print(f"the estimate's time is {summary['cycles'] * TICKS_PER_CYCLE / exact.total() - 1:+.2%} off")
    rank = [key for key, _ in exact.most_common()].index(guess.most_common(1)[0][0]) + 1
    yield Row("32768 tokens: the estimate's largest cause is number", rank, 1, "in the exact run")
