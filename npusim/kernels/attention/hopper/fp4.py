"""The tensors of FP4: E2M1 values, with an fp8 scale for each 16 channels. real = value * block scale * scale."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from npusim.lang import Array, Input, Output

BLOCK = 16
_LARGEST, _LARGEST_FP8 = 6, 448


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
    return {"o": o, "o_block_scales": Output(_scales_shape(o.shape), "fp8", o.tolerance)}


def decoded(inputs: Mapping[str, Array], pool: str, dtype: str) -> Array:
    """Dequantizes K or V for the reference, to the type of the matmul. Each product is exact, except in fp8."""
    scales = inputs[f"{pool}_block_scales"].astype(np.float32)
    values = np.asarray(inputs[pool].astype(np.float32) * scales.repeat(BLOCK, axis=-1))
    return _rounded_to_fp8(values) if dtype == "fp8" else values


def encoded(o: Array, error_scale: Array, tolerance: float) -> dict[str, Array]:
    """The reference's O and its block scales, before their last rounding, with the scales of their errors."""

    def per_block(values: Array) -> Array:
        return np.asarray(np.abs(values).reshape(*_scales_shape(o.shape), BLOCK).max(axis=-1) / _LARGEST)

    def divided(values: Array, scales: Array) -> Array:
        scales = _rounded_to_fp8(scales)
        return np.asarray(values / np.where(scales <= 0, np.inf, scales).repeat(BLOCK, axis=-1))

    scales, scales_scale = np.minimum(per_block(o), _LARGEST_FP8), per_block(error_scale)
    # An error within the tolerance can round a block's scale the other way, which changes all its values.
    margin = 2 * tolerance * np.maximum(scales, scales_scale)
    values, *others = (
        divided(o, each).clip(-_LARGEST, _LARGEST) for each in (scales, scales - margin, scales + margin)
    )
    change = np.maximum(*(np.abs(each - values) for each in others))
    return {
        "o": values,
        "o.scale": divided(error_scale, scales + margin) + change / (2 * tolerance),
        "o_block_scales": scales,
        "o_block_scales.scale": scales_scale,
    }


def _rounded_to_fp8(values: Array) -> Array:
    import ml_dtypes

    return np.asarray(values.clip(-_LARGEST_FP8, _LARGEST_FP8).astype(ml_dtypes.float8_e4m3fn).astype(np.float32))
