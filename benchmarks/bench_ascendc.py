"""Ascend C sources, with the child's CPU time. The attention case needs the paths that tests/catlass_cases.py names."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Row, config, ratio, u_seconds

import npusim
from npusim.run.config import load_config

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))
import catlass_cases  # noqa: E402


def all_cpu_seconds() -> float:
    """Of this process and of the children that have ended, the compiler's included."""
    return sum(os.times()[:4])


def seconds_of(run: dict[str, Any]) -> float:
    started = all_cpu_seconds()
    npusim.simulate(run)
    return all_cpu_seconds() - started


def build_seconds(run: dict[str, Any]) -> float:
    kernel, started = load_config(run)[0].kernel, all_cpu_seconds()
    kernel.built()
    return all_cpu_seconds() - started


def case_changing_scalar() -> Iterator[Row]:
    instructions = 200_000
    kernel = {"type": "ascendc", "sources": [ROOT / "benchmarks" / "changing_scalar.cpp"], "argv": [instructions]}
    build_seconds(run := config(kernel))
    measured = ratio(lambda: seconds_of(run) / instructions, u_seconds)
    yield Row("timing only, Ascend C with a new scalar each time", measured, 6, "u")
    yield Row("  and its cached build", min(build_seconds(run) for _ in range(3)), 1, "s")


def case_catlass_attention() -> Iterator[Row]:
    if not (catlass_cases.INCLUDE and catlass_cases.ATTENTION):
        return
    keys = {"type": "flash_attention", "q_len": 4096, "kv_len": 4096, "heads": 32, "kv_heads": 8, "mask": "causal"}
    table = npusim.simulate(port := config(keys)).tables["block_table"]
    with tempfile.TemporaryDirectory() as folder:
        real = config(catlass_cases.attention(Path(folder), load_config(port)[0].kernel, table))
        build_seconds(real)
        measured = ratio(lambda: seconds_of(real), lambda: seconds_of(port))
        yield Row("timing only, CATLASS's prefill of 4096, against its port", measured, 2, "x")
        alone = subprocess.run(
            [sys.executable, __file__, json.dumps(real, default=str)], check=True, capture_output=True
        )
        yield Row("  and its peak memory, with the largest child's", float(alone.stdout), 300, "MB")
        yield Row("  and its cached build", min(build_seconds(real) for _ in range(3)), 1, "s")


if __name__ == "__main__":
    npusim.simulate(json.loads(sys.argv[1]))
    own_kib = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    print((own_kib + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e6)
