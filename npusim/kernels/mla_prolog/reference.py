"""The reference: the prolog, computed from its definition in float64."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array

from .problem import HEAD_DIM, KV_RANK, NOPE_DIM, NZ_LANES, ROPE_DIM, Problem

_COLUMNS_AT_ONCE = 512  # a whole weight in float64 would take more memory than the run


def prolog(problem: Problem, inputs: Mapping[str, Array]) -> dict[str, Array]:
    def rounded(values: Array) -> Array:
        """A value's int8 code depends on its last bits, so values are rounded as on the chip before quantising."""
        return values.astype(inputs["x"].dtype).astype(np.float64) if problem.quantises_cq else values

    x, cos, sin = (inputs[name].reshape(problem.tokens, -1).astype(np.float64) for name in ("x", "cos", "sin"))
    c = rounded(_rms_norm(rounded(_project(x, inputs, "w_dq")), inputs["gamma_cq"], problem.eps_cq))
    q = _project(c * inputs.get("smooth_cq", 1), inputs, "w_uq_qr").reshape(-1, problem.heads, HEAD_DIM)
    absorbed = [q[:, head, :NOPE_DIM] @ w_uk.astype(np.float64) for head, w_uk in enumerate(inputs["w_uk"])]
    kv = _project(x, inputs, "w_dkv_kr")
    latents = _rms_norm(kv[:, :KV_RANK], inputs["gamma_ckv"], problem.eps_ckv)
    heads, rows = (problem.batch, problem.q_len, problem.heads), problem.cache_rows(inputs["cache_index"])
    outputs = {
        "q": np.stack(absorbed, axis=1).reshape(*heads, KV_RANK),
        "q_rope": _rope(q[..., NOPE_DIM:], cos[:, None], sin[:, None]).reshape(*heads, ROPE_DIM),
    }
    for name, values in (("kv_cache", latents), ("rope_cache", _rope(kv[:, KV_RANK:], cos, sin))):
        outputs[name] = _scatter(problem, inputs[name].astype(np.float64), rows, values)
        if problem.cache_mode == "pa_nz":  # the last axis then mixes tokens, and each has a scale of its own
            rms = np.broadcast_to(np.sqrt((values**2).mean(axis=1, keepdims=True)), values.shape)
            outputs[f"{name}.scale"] = _scatter(problem, np.zeros(inputs[name].shape, np.float32), rows, rms)
    return outputs


def _project(rows: Array, inputs: Mapping[str, Array], name: str) -> Array:
    weight = inputs[name]
    if weight.dtype == np.int8:
        rows = _quantised(rows)
    firsts = range(0, weight.shape[1], _COLUMNS_AT_ONCE)
    product = np.hstack([rows @ weight[:, first : first + _COLUMNS_AT_ONCE].astype(np.float64) for first in firsts])
    scaled: Array = product * inputs.get(f"{name}_scale", 1)
    return scaled


def _quantised(rows: Array) -> Array:
    """Rounds each row to multiples of its largest magnitude / 127. It computes in fp32, so ties match the chip's."""
    rows = rows.astype(np.float32)
    abs_max = np.abs(rows).max(axis=1, keepdims=True)
    multiplier = np.float32(127) / np.where(abs_max > 0, abs_max, np.float32(1))
    quantised: Array = np.rint(rows * multiplier).astype(np.float64) / multiplier
    return quantised


def _rms_norm(rows: Array, gamma: Array, eps: float) -> Array:
    normalised: Array = rows / np.sqrt((rows**2).mean(axis=1, keepdims=True) + eps) * gamma.astype(np.float64)
    return normalised


def _rope(rows: Array, cos: Array, sin: Array) -> Array:
    even, odd = rows[..., 0::2], rows[..., 1::2]
    rotated: Array = np.concatenate([even, odd], axis=-1) * cos + np.concatenate([-odd, even], axis=-1) * sin
    return rotated


def _scatter(problem: Problem, cache: Array, rows: Array, values: Array) -> Array:
    width = values.shape[1]
    rows, values = rows[rows >= 0], values[rows >= 0]
    if problem.cache_mode == "pa_nz":
        page, slot = np.divmod(rows, problem.page_size)
        strips = width // NZ_LANES
        cache.reshape(-1, strips, problem.page_size, NZ_LANES)[page, :, slot] = values.reshape(-1, strips, NZ_LANES)
    else:
        cache.reshape(-1, width)[rows] = values
    return cache
