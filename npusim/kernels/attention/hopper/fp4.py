"""The tensors of FP4: E2M1 values, with an fp8 scale for each 16 channels. real = value * block scale * scale."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from npusim.lang import Array, Input, Output

BLOCK = 16
_LARGEST, _LARGEST_SCALE = 6, 448
# Values are compared after rounding, where a small error can flip one by a step of up to a half.
_TOLERANCE, _SCALES_TOLERANCE = 0.2, 0.08


def _scales_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:-1], shape[-1] // BLOCK)


def cache_inputs(pool: str, cache: Input, scale: float) -> dict[str, Input]:
    """The real values that are drawn are about standard normal, within the range of the types."""

    def values(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
        return (3 * rng.standard_normal(shape, np.float32)).clip(-_LARGEST, _LARGEST)

    def scales(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
        return np.minimum(rng.uniform(0.2, 0.5, shape) / scale, 64)  # so that a product still fits fp8

    name = f"{pool}_block_scales"
    return {
        pool: replace(cache, draw=values, requires=(*cache.requires, name)),
        name: Input(_scales_shape(cache.shape), "fp8", scales, requires=(pool,)),
    }


def outputs(o: Output) -> dict[str, Output]:
    scales = Output(_scales_shape(o.shape), "fp8", _SCALES_TOLERANCE)
    return {"o": replace(o, tolerance=_TOLERANCE), "o_block_scales": scales}


def decoded(inputs: Mapping[str, Array], pool: str) -> Array:
    """Dequantizes K or V for the reference. Each product is exact in fp32."""
    scales = inputs[f"{pool}_block_scales"].astype(np.float32)
    return np.asarray(inputs[pool].astype(np.float32) * scales.repeat(BLOCK, axis=-1))


def encoded(o: Array) -> dict[str, Array]:
    """Quantizes the reference's O."""
    import ml_dtypes

    largest = np.abs(o).reshape(*_scales_shape(o.shape), BLOCK).max(axis=-1)
    scales = np.minimum(largest / _LARGEST, _LARGEST_SCALE).astype(ml_dtypes.float8_e4m3fn).astype(np.float64)
    values = (o / np.where(scales == 0, np.inf, scales).repeat(BLOCK, axis=-1)).clip(-_LARGEST, _LARGEST)
    return {"o": values.astype(ml_dtypes.float4_e2m1fn).astype(np.float64), "o_block_scales": scales}
