"""The scales against which the errors of attention are judged. See `Kernel.reference`.

A row of O is a weighted sum of values, which can cancel. Its error follows the size of the terms, not of the result.
"""

import numpy as np

from npusim.lang import Array

# The largest relative error of one rounding of P, and the weight below which that error stops shrinking. fp8 kernels
# multiply P by 256 before they round it.
_ROUNDING = {"fp16": (2.0**-11, 2.0**-14), "bf16": (2.0**-8, 2.0**-126), "fp8": (2.0**-4, 2.0**-14)}
_FP32_ROUNDING = 2.0**-24
_LEAST_SCALE = 1e-30  # below this, the fp32 factors of a softmax underflow


def score_errors(queries: Array, key_squares: Array) -> Array:
    """The error that fp32 can leave in a score of each row. The queries include the scale of the scores."""
    largest_score = np.linalg.norm(queries, axis=-1) * np.sqrt(key_squares.max(initial=0))
    return np.asarray(largest_score * _FP32_ROUNDING)


def output_scale(weights: Array, totals: Array, value_squares: Array, score_error: Array, dtype: str) -> Array:
    """The scale of each element of O = weights @ values / totals. It overwrites the weights, whose maximum is 1.

    The roundings of the weights are independent, so the terms add up as a root of squares.
    """
    rounding, least_normal = _ROUNDING[dtype]
    if least_normal**2 > float(np.finfo(weights.dtype).tiny) and weights.min(initial=1) < least_normal:
        floor = np.multiply(weights, 1 / rounding)
        np.maximum(weights, np.minimum(floor, least_normal, out=floor), out=weights)
    terms = np.sqrt(np.tensordot(np.square(weights, out=weights), value_squares, 1))
    totals = np.maximum(totals, 1)
    # An error in the scores changes the weights too, except where one key has all the weight.
    factors = (1 + (1 - 1 / totals) * score_error / rounding) / totals
    return np.asarray(terms * factors[..., None] + _LEAST_SCALE)


def score_scale(score_error: Array) -> Array:
    """The scale of a row's maximum or log-sum-exp, and that of its sum relative to itself."""
    return np.asarray(1 + score_error / _ROUNDING["fp16"][0])
