"""The reference: attention over the latent cache, computed from its definition in float64."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array

from ..error_scale import output_scale, score_errors
from ..paging import PAGE_KEYS, cached_rows
from .problem import LATENT, NZ_STRIP, ROPE, Problem


def _row_major(problem: Problem, cache: Array) -> Array:
    pages, width = len(cache), cache.shape[-1]
    if problem.cache_mode == "pa_nz":
        cache = cache.reshape(pages, width // NZ_STRIP, PAGE_KEYS, NZ_STRIP).transpose(0, 2, 1, 3)
    return cache.reshape(pages, PAGE_KEYS, width)


def attention(problem: Problem, inputs: Mapping[str, Array]) -> dict[str, Array]:
    q = np.concatenate(
        [inputs["q"].reshape(-1, problem.heads, LATENT), inputs["q_rope"].reshape(-1, problem.heads, ROPE)], axis=-1
    )
    pools = [_row_major(problem, inputs[name]) for name in ("kv_cache", "rope_cache")]
    out = np.zeros((len(q), problem.heads, LATENT))
    scale, first_token = np.zeros(out.shape, np.float32), 0
    for pages, q_len, kv_len in zip(inputs["block_table"], problem.q_lens, problem.kv_lens, strict=True):
        keys = np.concatenate([cached_rows(pool, pages, kv_len) for pool in pools], axis=-1)
        squares = keys * keys
        for i in range(q_len if kv_len else 0):
            seen = keys[: kv_len - q_len + i + 1] if problem.causal else keys
            queries = q[first_token + i].astype(np.float64) * problem.scale
            scores = queries @ seen.T
            weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
            totals, error = weights.sum(axis=-1), score_errors(queries, squares[: len(seen)].sum(axis=-1))
            out[first_token + i] = weights @ seen[:, :LATENT] / totals[:, None]
            scale[first_token + i] = output_scale(weights, totals, squares[: len(seen), :LATENT], error, problem.dtype)
        first_token += q_len
    return {"o": out, "o.scale": scale}
