"""Attention problems of just over 3 million instructions, drawn from a seed. See bench_estimate.py."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
from harness import config

import npusim

INSTRUCTIONS = 3_400_000  # by the kernel's own estimate, which can be a tenth too high
CHIPS = "ascend-910b2", "ascend-910b2", "ascend-910b3", "ascend-910b4"
HEADS = (32, 8), (64, 8), (16, 2), (32, 32), (28, 4), (40, 8), (8, 1)

Sized = Callable[[int], dict[str, Any]]  # a kernel's keys, from a length or a batch size


def _lengths(rng: np.random.Generator, typical: int) -> list[int]:
    """All equal, or spread over a factor of six."""
    spread = rng.choice([0, 0.9])
    return (typical * np.exp(rng.uniform(-spread, spread, 50_000))).astype(int).tolist()


def _attention(rng: np.random.Generator) -> dict[str, Any]:
    heads, kv_heads = HEADS[rng.integers(len(HEADS))]
    head_dim = int(rng.choice([64, 128, 128, 128]))
    return {"type": "flash_attention", "heads": heads, "kv_heads": kv_heads, "head_dim": head_dim}


def one_prompt(rng: np.random.Generator) -> Sized:
    window = {"mask": "sliding_window", "window": int(rng.choice([1024, 4096]))}
    keys = _attention(rng) | [{"mask": "causal"}, {"mask": "causal"}, {"mask": "none"}, window][rng.integers(4)]
    return lambda tokens: keys | {"q_len": tokens, "kv_len": tokens}


def prompts(rng: np.random.Generator) -> Sized:
    keys, lengths = _attention(rng) | {"mask": "causal"}, _lengths(rng, int(rng.integers(800, 4000)))
    return lambda batch: keys | {"q_len": lengths[:batch], "kv_len": lengths[:batch]}


def chunks(rng: np.random.Generator) -> Sized:
    keys = _attention(rng) | {"mask": "causal", "q_len": int(rng.choice([256, 512, 1024]))}
    lengths = _lengths(rng, int(rng.integers(3000, 12000)))
    return lambda batch: keys | {"kv_len": lengths[:batch]}


def decode(rng: np.random.Generator) -> Sized:
    keys = _attention(rng) | {"mask": "causal", "q_len": int(rng.choice([1, 1, 2, 4]))}
    lengths = _lengths(rng, int(rng.integers(2000, 24000)))
    return lambda batch: keys | {"kv_len": lengths[:batch]}


def mla_decode(rng: np.random.Generator) -> Sized:
    keys = {"type": "mla_decode", "heads": int(rng.choice([16, 32, 64, 128]))}
    lengths = _lengths(rng, int(rng.integers(2000, 12000)))
    return lambda batch: keys | {"kv_len": lengths[:batch]}


def _large_enough(chip: str, sized: Sized) -> dict[str, Any]:
    size = 1
    while True:
        run = config(sized(size)) | {"hardware": chip}
        if (instructions := npusim.Config(**run).kernel.instruction_estimate()) >= INSTRUCTIONS:
            return run
        size = int(size * min(2, max(1.01, (INSTRUCTIONS / instructions) ** 0.4))) + 1


def drawn(seed: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Names and configs without end, of the five kinds in turn."""
    kinds = one_prompt, prompts, chunks, decode, mla_decode
    for number in count():
        rng, kind = np.random.default_rng([seed, number]), kinds[number % len(kinds)]
        yield f"{number} {kind.__name__}", _large_enough(str(rng.choice(CHIPS)), kind(rng))
