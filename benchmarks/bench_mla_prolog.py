"""The MLA prolog at DeepSeek-V3 size, on 32 tokens."""

from collections.abc import Iterator
from functools import partial
from time import process_time
from typing import Any
from unittest import mock

import numpy as np
from harness import Row, config, cpu_seconds, in_own_process, ratio, u_an_instruction
from threadpoolctl import threadpool_limits

import npusim
from npusim.run.binding import Binding

TOKENS, HEADS, CACHE_LEN = 32, 128, 256
PROLOG = {"type": "mla_prolog", "batch": TOKENS, "cache_len": CACHE_LEN}
SHAPES = {
    "x": (TOKENS, 1, 7168),
    "w_dq": (7168, 1536),
    "w_uq_qr": (1536, HEADS * 192),
    "w_uk": (HEADS, 128, 512),
    "w_dkv_kr": (7168, 576),
    "gamma_cq": (1536,),
    "gamma_ckv": (512,),
    "sin": (TOKENS, 1, 64),
    "cos": (TOKENS, 1, 64),
    "kv_cache": (TOKENS * CACHE_LEN // 128, 128, 1, 512),
    "rope_cache": (TOKENS * CACHE_LEN // 128, 128, 1, 64),
}


def plain_prolog(tensors: dict[str, np.ndarray], index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The floor: the same arithmetic on whole fp32 matrices."""

    def norm(rows: np.ndarray, gamma: np.ndarray) -> np.ndarray:
        return rows / np.sqrt((rows * rows).mean(axis=1, keepdims=True) + 1e-5) * gamma

    def rope(rows: np.ndarray) -> np.ndarray:
        even, odd = rows[..., 0::2], rows[..., 1::2]
        return np.concatenate([even, odd], 2) * tensors["cos"] + np.concatenate([-odd, even], 2) * tensors["sin"]

    x = tensors["x"][:, 0]
    q = (norm(x @ tensors["w_dq"], tensors["gamma_cq"]) @ tensors["w_uq_qr"]).reshape(TOKENS, HEADS, 192)
    kv = x @ tensors["w_dkv_kr"]
    tensors["kv_cache"].reshape(-1, 512)[index] = norm(kv[:, :512], tensors["gamma_ckv"])
    tensors["rope_cache"].reshape(-1, 64)[index] = rope(kv[:, None, 512:])[:, 0]
    return (q[..., :128].swapaxes(0, 1) @ tensors["w_uk"]).swapaxes(0, 1), rope(q[..., 128:])


def seconds_without_inputs(run: dict[str, Any], inputs: dict[str, np.ndarray]) -> float:
    """Leaves out the time in which the input tensors are made."""
    make, making = Binding.value, []

    def timed(binding: Binding, name: str) -> np.ndarray:
        started, values = process_time(), make(binding, name)
        making.append(process_time() - started)
        return values

    with mock.patch.object(Binding, "value", timed):
        return cpu_seconds(partial(npusim.simulate, run, inputs)) - sum(making)


def case_values() -> Iterator[Row]:
    import ml_dtypes

    rng = np.random.default_rng(0)
    tensors = {name: (rng.random(shape, np.float32) - 0.5) / 5 for name, shape in SHAPES.items()}
    index = rng.choice(TOKENS * CACHE_LEN, TOKENS, replace=False)
    for dtype, stored in (("bf16", ml_dtypes.bfloat16), ("fp16", np.float16)):
        inputs = {name: values.astype(stored) for name, values in tensors.items()} | {"cache_index": index[:, None]}
        ours = partial(seconds_without_inputs, config(PROLOG | {"dtype": dtype}, numerics=True), inputs)
        with threadpool_limits(1):
            floor = partial(cpu_seconds, partial(plain_prolog, tensors, index))
            measured = ratio(ours, floor, rounds=5)
        yield Row(f"values, MLA prolog, 32 tokens, {dtype}", measured, 12, "x fp32 numpy")


def case_fused() -> Iterator[Row]:
    for tokens, quant in ((TOKENS, "none"), (TOKENS, "up"), (512, "none")):
        run = config(PROLOG | {"batch": tokens, "quant": quant, "schedule": {"style": "fused"}})
        yield Row(f"timing only, fused MLA prolog, {tokens} tokens, quant {quant}", u_an_instruction(run), 4, "u")


def case_memory() -> Iterator[Row]:
    peak_mb, _ = in_own_process(config(PROLOG | {"cache_len": 4096}, numerics=True))
    yield Row("values, MLA prolog, 32 x 4096 cache rows: peak memory", peak_mb, 2000, "MB")
