"""The reference: attention over the latent cache, computed from its definition in float64."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array

from ..latent import LATENT
from ..paging import PAGE_KEYS, cached_rows
from .problem import NZ_STRIP, Problem


def _row_major(problem: Problem, cache: Array) -> Array:
    pages, width = len(cache), cache.shape[-1]
    if problem.cache_mode == "pa_nz":
        cache = cache.reshape(pages, width // NZ_STRIP, PAGE_KEYS, NZ_STRIP).transpose(0, 2, 1, 3)
    return cache.reshape(pages, PAGE_KEYS, width)


def attention(problem: Problem, inputs: Mapping[str, Array]) -> dict[str, Array]:
    q = problem.queries(inputs)
    pools = [_row_major(problem, inputs[name]) for name in ("kv_cache", "rope_cache")]
    out = np.zeros((len(q), problem.heads, LATENT))
    scale, first_token = np.zeros(out.shape, np.float32), 0
    for pages, q_len, kv_len in zip(inputs["block_table"], problem.q_lens, problem.kv_lens, strict=True):
        keys = np.concatenate([cached_rows(pool, pages, kv_len) for pool in pools], axis=-1)
        squares = keys * keys
        for token in range(first_token, first_token + q_len if kv_len else 0):
            seen = problem.token_keys[token]
            out[token], scale[token] = problem.attend(q[token], keys[:seen], squares[:seen])
        first_token += q_len
    return {"o": out, "o.scale": scale}
