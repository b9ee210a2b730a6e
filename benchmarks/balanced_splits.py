"""How far `kv_splits: balanced` is from the best split of a sweep, on decode shapes that are drawn from a seed.

python benchmarks/balanced_splits.py [SEED [SHAPES]]
"""

import sys
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np
from harness import config

import npusim

SWEEP = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24)
MAX_KEYS = 300_000  # of all sequences and KV heads, so that a sweep takes seconds
LIMIT_PERCENT = 5


def shapes(seed: int) -> Iterator[dict[str, Any]]:
    """GQA and MLA in turn, with up to 96 sequences of 1024 to 16,384 keys. A third of the batches are ragged."""
    rng = np.random.default_rng(seed)
    for number in count():
        kv_heads = 1 if number % 2 else int(rng.choice([1, 2, 4, 8]))
        longest = int(2 ** rng.uniform(10, 14))
        batch = int(rng.integers(1, min(96, MAX_KEYS // (longest * kv_heads)) + 1))
        kv_len = rng.integers(longest // 4, longest + 1, batch).tolist() if rng.random() < 1 / 3 else longest
        if number % 2:
            sizes = {"type": "mla_decode", "heads": int(rng.choice([16, 32, 64, 128]))}
        else:
            sizes = {"type": "flash_attention", "heads": kv_heads * int(rng.choice([4, 8, 16])), "kv_heads": kv_heads}
        yield sizes | {"batch": batch, "q_len": 1, "kv_len": kv_len}


def time_us(kernel: dict[str, Any], kv_splits: int | str) -> float:
    return npusim.simulate(config(kernel | {"schedule": {"kv_splits": kv_splits}})).time_us


def main(seed: int = 0, wanted: int = 10) -> int:
    missed = 0
    for kernel in islice(shapes(seed), wanted):
        best_us, best = min((time_us(kernel, parts), parts) for parts in SWEEP)
        auto, balanced = (100 * (time_us(kernel, rule) / best_us - 1) for rule in ("auto", "balanced"))
        missed += balanced > LIMIT_PERCENT
        keys = f"{'up to ' * isinstance(kernel['kv_len'], list)}{np.max(kernel['kv_len'])} keys"
        shape = f"{kernel['type']}, {kernel['heads']}/{kernel.get('kv_heads', 1)} heads, {kernel['batch']} x {keys}"
        print(f"{shape:<58}best {best:2} {best_us:6.1f} us  auto {auto:+5.1f}%  balanced {balanced:+5.1f}%", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
