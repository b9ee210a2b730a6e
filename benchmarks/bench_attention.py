"""FlashAttention with 32 heads, 8 KV heads and head_dim 128."""

import compileall
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Row, config, cpu_seconds, in_own_process, process_seconds, ratio, u_an_instruction
from threadpoolctl import threadpool_limits

import npusim

LLAMA = {"type": "flash_attention", "heads": 32, "kv_heads": 8, "head_dim": 128}


def prefill(tokens: int, **more: Any) -> dict[str, Any]:
    return LLAMA | {"q_len": tokens, "kv_len": tokens, "mask": "causal"} | more


def case_prefill() -> Iterator[Row]:
    yield Row("timing only, causal 4096 tokens", u_an_instruction(config(prefill(4096))), 2, "u")


def case_decode() -> Iterator[Row]:
    decode = LLAMA | {"batch": 64, "q_len": 1, "kv_len": 4096}
    yield Row("timing only, decode of 64 x 4096 keys", u_an_instruction(config(decode)), 3, "u")


def blocked_attention(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The floor: causal online softmax in fp32, on blocks of 128 x 512, skipping what is masked."""
    out, hidden = np.empty_like(q), np.triu(np.full((128, 128), -np.inf, np.float32), 1)
    for head in range(q.shape[1]):
        keys, values = (np.ascontiguousarray(pool[:, head // 4]) for pool in (k, v))
        for row in range(0, len(q), 128):
            top, total, mixed = np.full((128, 1), -np.inf, np.float32), 0, 0
            for start in range(0, row + 128, 512):
                stop = min(start + 512, row + 128)
                scores = q[row : row + 128, head] @ keys[start:stop].T
                scores *= 128**-0.5
                if stop == row + 128:
                    scores[:, -128:] += hidden
                new_top = np.maximum(top, scores.max(axis=1, keepdims=True))
                scores -= new_top
                np.exp(scores, out=scores)
                shrink, top = np.exp(top - new_top), new_top
                total = total * shrink + scores.sum(axis=1, keepdims=True)
                mixed = mixed * shrink + scores @ values[start:stop]
            out[row : row + 128, head] = mixed / total
    return out


def times_numpy(dtype: str, gain: float, **changes: Any) -> float:
    """A causal prefill of 1024 tokens with values, against `blocked_attention`. `gain` multiplies Q."""
    import ml_dtypes

    rng, stored = np.random.default_rng(0), {"bf16": ml_dtypes.bfloat16, "fp16": np.float16}[dtype]
    q, k, v = (rng.standard_normal((1024, heads, 128), np.float32) for heads in (32, 8, 8))
    pools = {"k": k.reshape(8, 128, 8, 128).astype(stored), "v": v.reshape(8, 128, 8, 128).astype(stored)}
    inputs = pools | {"q": (q * gain).astype(stored), "block_table": np.arange(8)[None]}
    simulate = partial(npusim.simulate, config(prefill(1024, dtype=dtype), numerics=True) | changes, inputs)
    with threadpool_limits(1):
        return ratio(partial(cpu_seconds, simulate), partial(cpu_seconds, partial(blocked_attention, q * gain, k, v)))


def case_values() -> Iterator[Row]:
    for dtype, limit in (("bf16", 4), ("fp16", 5.5)):
        for name, gain in (("normal", 1), ("peaked", 8)):
            case = f"values, causal 1024 tokens, {dtype}, {name} inputs"
            yield Row(case, times_numpy(dtype, gain), limit, "x fp32 numpy")


def case_long() -> Iterator[Row]:
    _, short_seconds = in_own_process(config(prefill(8192)))
    peak_mb, long_seconds = in_own_process(config(prefill(32768)))
    yield Row("timing only, causal 32768 tokens: peak memory", peak_mb, 200, "MB")
    yield Row("  and its time an instruction", long_seconds / short_seconds, 1.25, "x that of 8192 tokens")


def case_start_up() -> Iterator[Row]:
    compileall.compile_dir(Path(npusim.__file__).parent, quiet=1)  # as an install does, and did for the yardstick
    kernel = {"type": "flash_attention", "q_len": 1024, "kv_len": 1024, "heads": 1}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "one_head.yaml")
        path.write_text(json.dumps({"hardware": "ascend-910b2", "kernel": kernel}))
        ours = partial(process_seconds, "-m", "npusim", "run", str(path), "--timing-only")
        measured = ratio(ours, partial(process_seconds, "-c", "import numpy, simpy, pydantic"), rounds=7)
    yield Row("one head, 1024 x 1024, timing only, whole process", measured, 4, "x the imports")
