"""What users type: whole commands with values, checks and a trace. One F is `blocked_attention` at 4096 tokens."""

import compileall
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import commands
import harness
import numpy as np
from bench_attention import blocked_attention, prefill
from harness import Row, config, cpu_seconds, u_seconds
from threadpoolctl import threadpool_limits

import npusim
from npusim.engine.device import Device
from npusim.observe.path import critical_path
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.run.binding import bind
from npusim.run.execution import prepare
from npusim.targets import target_of


def measured(command: str) -> tuple[float, float]:
    """Its CPU time in F, and its peak memory in MB."""
    compileall.compile_dir(Path(npusim.__file__).parent, quiet=1)  # as an install does
    rng = np.random.default_rng(0)
    tensors = [rng.standard_normal((4096, heads, 128), np.float32) for heads in (32, 8, 8)]
    with threadpool_limits(1):
        yardstick = partial(cpu_seconds, partial(blocked_attention, *tensors))
        (seconds, peak_mb, _), f_seconds = harness.beside([commands.__file__, command], yardstick)
    print(f"{seconds:.1f} s and {peak_mb:.0f} MB, where F is {f_seconds:.2f} s")
    return seconds / f_seconds, peak_mb


def case_run() -> Iterator[Row]:
    cost, peak_mb = measured(commands.LONG_RUN)
    yield Row("run --out, 4096 tokens", cost, 14, "F")
    yield Row("  its peak memory", peak_mb, 500, "MB")
    yield Row("the demo's peak memory", measured(commands.DEMO)[1], 220, "MB")


def case_checked() -> Iterator[Row]:
    run = config(prefill(4096), trace=True, hazards=True)
    (_, seconds), u = harness.beside([harness.__file__, json.dumps(run)], u_seconds)
    print(f"{seconds * 1e6:.1f} us, where u is {u * 1e6:.2f} us")
    yield Row("trace, path and race checks, 4096 tokens", seconds / u, 10, "u")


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
