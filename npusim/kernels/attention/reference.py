"""Attention by its definition. It shares no code with the kernel's masks and layouts."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from npusim.lang import Array

from ..error_scale import output_scale, score_errors, score_scale
from ..paging import cached_rows
from .keys import SINK_LEAD, AttentionKeys

_SCORES_AT_ONCE = 2**20  # bounds the memory, whatever the lengths


def attention(
    problem: AttentionKeys, inputs: Mapping[str, Array], precision: DTypeLike = np.float64
) -> dict[str, Array]:
    group, q = problem.group_heads, inputs["qkv" if problem.kv_layout == "packed" else "q"][..., : problem.head_dim]
    shape = (len(q), problem.heads)
    out, top, total = np.zeros((*shape, problem.value_dim), precision), np.zeros(shape), np.zeros(shape)
    out_scale, score_error = np.zeros(out.shape, np.float32), np.zeros(shape)
    sinks = inputs["sinks"].astype(np.float64) if problem.sinks else np.full(problem.heads, -np.inf)
    score_gain, out_gain = float(problem.score_gain), float(problem.out_gain)
    for sequence, (q_len, kv_len) in enumerate(zip(problem.q_lens, problem.kv_lens, strict=True)):
        step, first = max(16, _SCORES_AT_ONCE // max(1, kv_len * group)), problem.first_tokens[sequence]
        for kv_head in range(problem.num_kv_heads):
            k = _cache(problem, inputs, "k", sequence, kv_head, precision)[:, : problem.head_dim]
            v = _cache(problem, inputs, "v", sequence, kv_head, precision)[:, : problem.value_dim]
            key_squares, value_squares = np.einsum("kd,kd->k", k, k), v * v
            heads = slice(kv_head * group, (kv_head + 1) * group)
            for start in range(0, q_len, step):
                queries = np.arange(start, min(start + step, q_len))
                rows = slice(first + start, first + start + len(queries)), heads
                visible = _visible(problem, inputs, sequence, queries)
                keys = _span(visible)
                visible = visible[:, keys]
                scaled_q = q[rows].astype(precision) * score_gain
                scores = np.tensordot(scaled_q, k[keys].T, 1)
                if problem.softcap:
                    scores = problem.softcap * np.tanh(scores / problem.softcap)
                masked = _span(~visible)
                np.copyto(scores[..., masked], -np.inf, where=~visible[:, None, masked])
                weights, top[rows], total[rows] = _softmax(scores, sinks[heads])
                out[rows] = np.tensordot(weights, v[keys], 1)
                score_error[rows] = error = score_errors(scaled_q, key_squares[keys])
                out_scale[rows] = output_scale(weights, total[rows], value_squares[keys], error, problem.dtype)
    out *= (out_gain / np.where(total == 0, 1, total))[..., None].astype(precision)
    out_scale *= out_gain
    outputs: dict[str, Array] = {"o": out, "o.scale": out_scale}
    if problem.return_lse:
        outputs["lse"] = (top + np.log(np.where(total == 0, 1, total))) / (np.log(2) if problem.lse_base == 2 else 1)
        outputs["lse.scale"] = score_scale(score_error)
    if problem.return_softmax_stats:
        outputs["softmax_stats"] = np.stack([top, total], axis=-1)
        outputs["softmax_stats.scale"] = (
            np.stack([np.ones(shape), total], axis=-1) * score_scale(score_error)[..., None]
        )
    return outputs


def _span(flags: Array) -> slice:
    """From the first column in which a flag is set to the last."""
    places = np.flatnonzero(flags.any(axis=0))
    return slice(places[0], places[-1] + 1) if places.size else slice(0)


def _softmax(scores: Array, sinks: Array) -> tuple[Array, Array, Array]:
    """Returns the unnormalized weights, which overwrite the scores, and each row's maximum and sum with the sink."""
    top = scores.max(axis=-1, initial=-np.inf)
    top = np.where(top == -np.inf, sinks, np.maximum(top, sinks - SINK_LEAD))
    shift = np.where(top == -np.inf, 0, top)
    weights = np.exp(np.subtract(scores, shift[..., None].astype(scores.dtype), out=scores), out=scores)
    return weights, top, weights.sum(axis=-1) + np.exp(sinks - shift)


def _visible(problem: AttentionKeys, inputs: Mapping[str, Array], sequence: int, queries: Array) -> Array:
    """Which keys each query sees, as bool [queries, keys]."""
    keys, earlier = np.arange(problem.kv_lens[sequence]), problem.kv_lens[sequence] - problem.q_lens[sequence]
    if problem.mask == "none":
        return np.ones((1, keys.size), bool)
    if problem.mask == "custom":
        return np.asarray(inputs["mask"][problem.first_tokens[sequence] + queries, : keys.size])
    if problem.mask == "tree":
        parents, visible = problem.trees[sequence], np.tile(keys < earlier, (queries.size, 1))
        for row, token in enumerate(queries.tolist()):
            while token >= max(0, -earlier):
                visible[row, earlier + token], token = True, parents[token]
        return visible
    keys, positions = keys.astype(np.int32), queries[:, None].astype(np.int32) + earlier  # quicker to compare
    visible = keys <= positions
    if problem.window:
        visible &= keys > positions - problem.window
    if problem.chunk:
        visible &= keys // problem.chunk == positions // problem.chunk
    return visible


def _cache(
    problem: AttentionKeys, inputs: Mapping[str, Array], pool: str, sequence: int, head: int, precision: DTypeLike
) -> Array:
    """K or V of one sequence and head, as stored."""
    kv_len, is_v = problem.kv_lens[sequence], int(pool == "v")
    if problem.kv_layout == "paged":
        pages = inputs[pool][:, head] if problem.page_layout == "hnd" else inputs[pool][:, :, head]
        table = inputs["v_block_table" if is_v and "v_block_table" in inputs else "block_table"]
        return cached_rows(pages, table[sequence], kv_len, precision)
    if problem.kv_layout == "contiguous":
        rows = inputs["kv"][sequence, is_v, head]
    elif problem.kv_layout == "packed":
        rows = inputs["qkv"][problem.first_tokens[sequence] :, problem.heads + is_v * problem.num_kv_heads + head]
    else:
        rows = inputs[pool][sum(problem.kv_lens[:sequence]) :, head]
    return np.asarray(rows[:kv_len], precision)
