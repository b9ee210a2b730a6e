"""`simulation.estimate` against exact runs."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from bench_attention import LLAMA, prefill
from fresh_shapes import drawn
from harness import Row, config, ratio, u_seconds

import npusim

FRESH_SEED, FRESH_SHAPES = 4711, 30


def lengths(count: int, shortest: int, longest: int) -> list[int]:
    """Spread evenly on a logarithmic scale, in random order."""
    return np.exp(np.random.default_rng(1).uniform(np.log(shortest), np.log(longest), count)).astype(int).tolist()


def decode(kv_len: int | list[int], **more: Any) -> dict[str, Any]:
    return LLAMA | {"q_len": 1, "kv_len": kv_len} | more


# Each takes 1 to 3 million instructions. The second item changes the chip.
PROBLEMS = {
    "causal prefill, 6656 tokens": (prefill(6656), {}),
    "sliding window, 14336 tokens": (prefill(14336, mask="sliding_window", window=1024), {}),
    "ragged prefill, 10 prompts": (prefill(1) | dict.fromkeys(("q_len", "kv_len"), lengths(10, 500, 4000)), {}),
    "decode, 220 x 8192 keys (HBM-bound)": (decode(8192, batch=220), {}),
    "ragged decode on a 910B4 (HBM-bound)": (decode(lengths(280, 1000, 16000)), {"base": "ascend-910b4"}),
    "ragged decode of 4 tokens (HBM-bound)": (decode(lengths(240, 2000, 8000), q_len=4, heads=64, mask="causal"), {}),
    "ragged decode, int8 cache": (decode(lengths(240, 500, 4000), kv_dtype="int8"), {}),
    "MLA decode, 128 heads, 1536 x 1500 keys": (
        {"type": "mla_decode", "heads": 128, "batch": 1536, "kv_len": 1500},
        {},
    ),
    "ragged MLA decode, 16 heads": ({"type": "mla_decode", "heads": 16, "kv_len": lengths(1500, 1000, 3000)}, {}),
    "ragged decode (HBM-bound)": (decode(lengths(280, 1000, 16000)), {}),
}


def timed(kernel: dict[str, Any], chip: dict[str, Any], estimate: bool) -> tuple[dict[str, Any], float]:
    started = time.process_time()
    run = config(kernel, estimate=estimate) | {"hardware": {"base": "ascend-910b2"} | chip}
    return npusim.simulate(run).summary, time.process_time() - started


def case_accuracy() -> Iterator[Row]:
    timed(prefill(128), {}, False)  # so that no problem pays for the imports
    unsampled = 0
    for name, problem in PROBLEMS.items():
        guess, guess_seconds = timed(*problem, estimate=True)
        if not guess["estimated"]:
            unsampled += 1
            print(f"{name}: {guess['sampling']}")
            continue
        exact, exact_seconds = timed(*problem, estimate=False)
        error = 100 * (guess["time_us"] / exact["time_us"] - 1)
        yield Row(f"{name}: {error:+.2f}%", abs(error), 2, "% error")
        cheaper = f"  {exact_seconds / guess_seconds:.1f}x cheaper than its {exact['tile_instructions']:,} instructions"
        yield Row(cheaper, guess_seconds / exact_seconds, 0.2, "x the CPU time")
    yield Row("problems that ran exactly", unsampled, 3, f"of {len(PROBLEMS)}")


def case_fresh_shapes() -> Iterator[Row]:
    """No threshold of the estimate was chosen on this seed. After changing one, judge it on a new seed."""
    errors, savings = [], []
    for name, run in islice(drawn(FRESH_SEED), FRESH_SHAPES):
        guess, guess_seconds = timed(run["kernel"], chip := {"base": run["hardware"]}, estimate=True)
        print(f"{name}, {guess['tile_instructions']:,} instructions: {guess['sampling']}", flush=True)
        if guess["estimated"]:
            exact, exact_seconds = timed(run["kernel"], chip, estimate=False)
            errors.append(100 * (guess["time_us"] / exact["time_us"] - 1))
            savings.append(exact_seconds / guess_seconds)
            print(f"  {errors[-1]:+.2f}%, and {savings[-1]:.1f}x cheaper than {exact['tile_instructions']:,}")
    print(f"mean error {np.abs(errors).mean():.2f}%; cheaper by", np.percentile(savings, (0, 50, 100)).round(1))
    yield Row("fresh shapes that ran exactly", FRESH_SHAPES - len(errors), FRESH_SHAPES // 3, f"of {FRESH_SHAPES}")
    yield Row("  the worst error of the others", np.abs(errors).max(), 3, "%")


def case_long_context() -> Iterator[Row]:
    cost = ratio(lambda: timed(prefill(131072), {}, True)[1], u_seconds, rounds=1)
    yield Row("estimate, causal 131072 tokens", cost / 1e6, 20, "million u")
