"""The indexer in float64: every score, and a sort."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array

from ..paging import cached_rows
from .problem import Problem


def best_keys(problem: Problem, inputs: Mapping[str, Array]) -> dict[str, Array]:
    tokens, top_k = len(problem.token_keys), problem.top_k
    indices, best = np.full((tokens, 1, top_k), -1, np.int32), np.full((tokens, 1, top_k), -np.inf)
    scores = np.full((tokens, 1, max(1, *problem.kv_lens)), np.nan, np.float32)  # NaN for a key that is hidden
    scale, first = np.zeros((tokens, 1, 1)), 0
    for pages, q_len, kv_len in zip(inputs["block_table"], problem.q_lens, problem.kv_lens, strict=True):
        keys = cached_rows(inputs["k_cache"][:, :, 0], pages, kv_len)
        key_rms = np.sqrt(np.vdot(keys, keys) / max(1, keys.size))
        for token in range(first, first + q_len):
            q, weights = (np.asarray(inputs[name][token], np.float64) for name in ("q", "weights"))
            seen = np.maximum(keys[: problem.token_keys[token]] @ q.T, 0) @ weights
            order = np.argsort(-seen, kind="stable")[:top_k]
            indices[token, 0, : len(order)], best[token, 0, : len(order)] = order, seen[order]
            scores[token, 0, : len(seen)] = seen
            scale[token] = np.linalg.norm(weights[:, None] * q) * key_rms  # the size of the terms, which can cancel
        first += q_len
    reference: dict[str, Array] = {"indices": indices, "indices.scores": scores, "indices.scale": scale}
    return reference | ({"scores": best, "scores.scale": scale * 2**-8} if problem.return_scores else {})
