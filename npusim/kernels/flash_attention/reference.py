"""Attention by its definition, in float64."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array

from ..paging import cached_rows
from .problem import Problem

_SCORES_AT_ONCE = 2**18  # bounds the memory, whatever the lengths


def attention(problem: Problem, inputs: Mapping[str, Array]) -> Array:
    q, group = inputs["q"], problem.group_heads
    out = np.empty(q.shape)
    first_token = 0
    for pages, q_len, kv_len in zip(inputs["block_table"], problem.q_lens, problem.kv_lens, strict=True):
        step = max(16, _SCORES_AT_ONCE // (kv_len * group))
        for kv_head in range(problem.num_kv_heads):
            k, v = (cached_rows(inputs[pool][:, :, kv_head], pages, kv_len) for pool in ("k", "v"))
            for start in range(0, q_len, step):
                stop = min(start + step, q_len)
                rows = (
                    slice(first_token + start, first_token + stop),
                    slice(kv_head * group, (kv_head + 1) * group),
                )
                last_keys = np.arange(start, stop) + kv_len - q_len if problem.causal else np.array([kv_len - 1])
                seen = last_keys[-1] + 1
                scores = np.tensordot(q[rows].astype(np.float64), k[:seen].T, 1) * (problem.scale or 1)
                scores = np.where(np.arange(seen) <= last_keys[:, None, None], scores, -np.inf)
                weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
                out[rows] = np.tensordot(weights, v[:seen], 1) / weights.sum(axis=-1, keepdims=True)
        first_token += q_len
    return out
