"""Speed as ratios measured in one run, so that figures carry over between computers."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import simpy

import npusim

ROUNDS = 3


class Row(NamedTuple):
    case: str
    measured: float
    limit: float
    unit: str


def cpu_seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def ratio(work: Callable[[], float], yardstick: Callable[[], float], rounds: int = ROUNDS) -> float:
    """The best of each, taken in turns so that both see the same load."""
    pairs = [(work(), yardstick()) for _ in range(rounds)]
    return min(ours for ours, _ in pairs) / min(theirs for _, theirs in pairs)


def beside(arguments: list[str], yardstick: Callable[[], float]) -> tuple[Any, float]:
    """Runs a Python process that prints JSON. Returns that, and the mean of a yardstick taken all through its run.

    The speed of a shared computer drifts, so the best time of a short yardstick is not fair to a long run. Here both
    take turns on one CPU.
    """
    cpus, taken = os.sched_getaffinity(0), []
    os.sched_setaffinity(0, {max(cpus)})
    with tempfile.TemporaryFile() as output, subprocess.Popen([sys.executable, *arguments], stdout=output) as child:
        while child.poll() is None:
            taken.append(yardstick())
            time.sleep(1)
        os.sched_setaffinity(0, cpus)
        assert child.returncode == 0, arguments
        output.seek(0)
        return json.load(output), fmean(taken)


def u_seconds() -> float:
    """One `yield env.timeout()` in a bare loop of 240 SimPy processes."""
    env, processes, steps = simpy.Environment(), 240, 2000

    def loop() -> Any:
        for _ in range(steps):
            yield env.timeout(1)

    for _ in range(processes):
        env.process(loop())
    return cpu_seconds(env.run) / (processes * steps)


def config(kernel: dict[str, Any], **simulation: Any) -> dict[str, Any]:
    """Timing alone, unless `simulation` says otherwise."""
    switches = {"numerics": False, "check": False, "hazards": False, "trace": False} | simulation
    return {"hardware": "ascend-910b2", "kernel": kernel, "simulation": switches}


def seconds_an_instruction(run: dict[str, Any]) -> float:
    started = time.process_time()
    instructions = npusim.simulate(run).summary["tile_instructions"]
    return (time.process_time() - started) / instructions


def u_an_instruction(run: dict[str, Any]) -> float:
    return ratio(lambda: seconds_an_instruction(run), u_seconds)


def in_own_process(run: dict[str, Any]) -> tuple[float, float]:
    """Peak memory in MB, and CPU seconds an instruction, of a fresh Python that does only this run."""
    child = subprocess.run([sys.executable, __file__, json.dumps(run)], check=True, stdout=subprocess.PIPE)
    return tuple(json.loads(child.stdout))


def process_seconds(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


if __name__ == "__main__":
    seconds = seconds_an_instruction(json.loads(sys.argv[1]))
    # Not getrusage, whose peak starts at the parent's.
    peak_kib = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    print(json.dumps([peak_kib * 1024 / 1e6, seconds]))
