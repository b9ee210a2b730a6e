"""The reference: attention over each token's selected keys, computed from its definition in float64."""

from collections.abc import Mapping

import numpy as np

from npusim.lang import Array

from ..latent import LATENT
from .amla import START_VALUE
from .problem import Problem

# AMLA scales earlier blocks by 2^-30 at the least, and does not start from 0. So it leaves something where the answer
# is exactly 0.
_LEFT_OVER = 2.0**-16


def attention(problem: Problem, inputs: Mapping[str, Array]) -> dict[str, Array]:
    q = problem.queries(inputs)
    out = np.zeros((len(q), problem.heads, LATENT))
    scale = np.zeros(out.shape, np.float32)
    for token, sequence in enumerate(problem.token_sequences):
        page, row = np.divmod(problem.selected(inputs["indices"], token), problem.page_size)
        if len(page):
            parts = [inputs[name][inputs["block_table"][sequence, page], row, 0] for name in ("kv_cache", "rope_cache")]
            keys = np.concatenate(parts, axis=-1).astype(np.float64)
            out[token], scale[token] = problem.attend(q[token], keys, keys * keys)
            scale[token] += _LEFT_OVER * np.abs(keys).mean() + START_VALUE / _LEFT_OVER
    return {"o": out, "o.scale": scale}
