"""What the race checks cost, and what a kernel without stages does, on the 4096-token prefill."""

import sys
from collections.abc import Iterator
from pathlib import Path

from bench_attention import prefill
from harness import Row, config, in_own_process, u_an_instruction

import npusim

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from unstaged import without_stages


def case_races() -> Iterator[Row]:
    added = u_an_instruction(config(prefill(4096), hazards=True)) - u_an_instruction(config(prefill(4096)))
    yield Row("race checks add, causal 4096 tokens", added, 6, "u")


def case_race_memory() -> Iterator[Row]:
    short, long = (in_own_process(config(prefill(1024, kv_len=keys), hazards=True))[0] for keys in (2048, 16384))
    yield Row("race checks: peak memory for 10x the work, same GM written", long / short, 1.25, "x")


def case_no_stages() -> Iterator[Row]:
    npusim.Config(**config(prefill(4096)))  # loads the kernel
    with without_stages():
        yield Row("no stages, causal 4096 tokens", u_an_instruction(config(prefill(4096))), 8, "u")
