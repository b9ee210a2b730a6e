"""The reference: attention over the latent cache, computed from its definition in float64."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array

from ..paging import PAGE_KEYS, cached_rows
from .problem import LATENT, NZ_STRIP, ROPE, Problem


def _row_major(problem: Problem, cache: Array) -> Array:
    pages, width = len(cache), cache.shape[-1]
    if problem.cache_mode == "pa_nz":
        cache = cache.reshape(pages, width // NZ_STRIP, PAGE_KEYS, NZ_STRIP).transpose(0, 2, 1, 3)
    return cache.reshape(pages, PAGE_KEYS, width)


def attention(problem: Problem, inputs: Mapping[str, Array]) -> Array:
    q = np.concatenate(
        [inputs["q"].reshape(-1, problem.heads, LATENT), inputs["q_rope"].reshape(-1, problem.heads, ROPE)], axis=-1
    )
    pools = [_row_major(problem, inputs[name]) for name in ("kv_cache", "rope_cache")]
    out = np.zeros((len(q), problem.heads, LATENT))
    first_token = 0
    for pages, q_len, kv_len in zip(inputs["block_table"], problem.q_lens, problem.kv_lens, strict=True):
        keys = np.concatenate([cached_rows(pool, pages, kv_len) for pool in pools], axis=-1)
        for i in range(q_len if kv_len else 0):
            seen = keys[: kv_len - q_len + i + 1] if problem.causal else keys
            scores = q[first_token + i].astype(np.float64) @ seen.T * problem.scale
            weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
            out[first_token + i] = weights @ seen[:, :LATENT] / weights.sum(axis=-1, keepdims=True)
        first_token += q_len
    return out
