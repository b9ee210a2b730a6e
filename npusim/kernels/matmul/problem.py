"""The config keys of matmul, and the tensors that they define."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from npusim.lang import ITEM_BYTES, Array, Chip, ConfigError, Count, Input, Kernel, Output, Section, Whole

MX_RUN = 32  # elements along K that share a scale
E8M0_BIAS = 127

Layout = Literal["row", "col", "nz"]
Fractals = Annotated[Count, Field(multiple_of=16, le=4080)]
Depth = Annotated[Count, Field(multiple_of=8)]


class Schedule(Section):
    tile_m: Fractals = Field(128, description="Rows of C that L0C holds")
    tile_n: Fractals = Field(256, description="Columns of C that L0C holds")
    l1_ka: Depth | None = Field(None, description="K length of one load of A into L1; by default l1_kb, or 512 bytes")
    l1_kb: Depth | None = Field(None, description="K length of one load of B into L1; by default l1_ka, or 512 bytes")
    l0_k: Annotated[Depth, Field(le=4088)] | None = Field(None, description="K length of one mmad; default 128 bytes")
    l1_stages: Annotated[Count, Field(le=2)] = Field(2, description="L1 buffers per operand")
    unit_flag: bool = Field(True, description="Let the fixpipe start while the last mmad of a tile is running")
    preload_next_tile: bool = Field(False, description="Request a tile's first loads during the previous tile")
    shuffle_k: bool = Field(False, description="Core i starts at the i-th load along K, and wraps around")
    swizzle: tuple[Count, Annotated[Whole, Field(le=1)]] | None = Field(
        None, description="[width, direction] of the bands in which tiles are assigned to cores; by default [3, 0]"
    )
    core_m: Count | None = Field(None, description="Instead of a swizzle: rows of each core's rectangle")
    core_n: Count | None = Field(None, description="Columns of each core's rectangle")
    m_passes: Count = Field(1, description="The rectangles cover this many slices of M, one after another")
    tile_order: Literal["m_outer", "n_outer"] = Field("m_outer", description="Order of the tiles within a rectangle")

    @field_validator("swizzle", mode="before")
    @classmethod
    def _require_pair(cls, value: Any) -> Any:
        if value is not None and not (isinstance(value, list | tuple) and len(value) == 2):
            raise ConfigError("must be [width, direction], as in [3, 0]", value=value)
        return value

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        if self.core_m is None and self.core_n is None:
            for key in ("m_passes", "tile_order"):
                if (value := getattr(self, key)) != Schedule.model_fields[key].default:
                    raise ConfigError("needs a rectangle for each core: core_m and core_n", key=(key,), value=value)
            return self.fill_in(swizzle=(3, 0))
        if self.core_m is None or self.core_n is None:
            missing, given = ("core_n", "core_m") if self.core_m else ("core_m", "core_n")
            raise ConfigError(f"is required with {given}", key=(missing,))
        if self.swizzle:
            problem = "cannot be used with core_m and core_n; give one or the other"
            raise ConfigError(problem, key=("swizzle",), value=list(self.swizzle))
        return self


class Problem(Kernel):
    dtype: Literal["fp16", "bf16", "fp32", "int8", "fp8"] = "fp16"
    mx_scales: bool = Field(False, description="With fp8: each run of 32 elements along K, in A and in B, has a scale")
    out_dtype: Literal["fp16", "bf16", "fp32", "int32"] | None = Field(
        None, description="By default dtype; int32 for int8, and bf16 for fp8. From int8, a float type needs scales"
    )
    m: Count
    n: Count
    k: Count
    heads: Annotated[Count, Field(le=65536)] | None = Field(
        None, description="A product for each head: A is [m, heads, k], B [heads, k, n] and C [m, heads, n]"
    )
    layout_a: Layout = Field("row", description="Layout of A in GM")
    layout_b: Layout = Field("row", description="Layout of B in GM; with col, K is contiguous")
    schedule: Schedule = Field(default_factory=Schedule)

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        self.fill_in(out_dtype={"int8": "int32", "fp8": "bf16"}.get(self.dtype, self.dtype))
        if self.out_dtype == ("fp32" if self.dtype == "int8" else "int32"):
            allowed = "int32, fp16 or bf16" if self.dtype == "int8" else "fp16, bf16 or fp32"
            raise ConfigError(f"must be {allowed} when dtype is {self.dtype}", key=("out_dtype",), value=self.out_dtype)
        given = self.schedule
        l1_k = given.l1_ka or given.l1_kb or max(16 * self.lanes, given.l0_k or 0)
        schedule = given.model_copy().fill_in(l1_ka=l1_k, l1_kb=l1_k)
        self.__dict__["schedule"] = schedule.fill_in(l0_k=min(4 * self.lanes, l1_k, given.l1_kb or l1_k))
        if self.mx_scales and (self.dtype != "fp8" or self.heads):
            raise ConfigError("needs dtype: fp8, and no heads", key=("mx_scales",), value=True)
        if self.mx_scales and self.k % (2 * MX_RUN):
            raise ConfigError(f"must be a multiple of {2 * MX_RUN} with mx_scales", key=("k",), value=self.k)
        self._check_multiples()
        if self.heads and (self.layout_a != "row" or self.dequantizes or not schedule.swizzle):
            problem = "needs layout_a: row, tiles that are assigned by a swizzle, and a C that is not dequantised"
            raise ConfigError(problem, key=("heads",), value=self.heads)
        return self

    def fitted(self, chip: Chip) -> Self:
        if self.dtype == "fp8" and not chip.has_fp8_mmad:
            problem = f"the cube of {chip.name} does not multiply fp8; use fp16, bf16, fp32 or int8, or a later chip"
            raise ConfigError(problem, key=("dtype",), value=self.dtype)
        return self

    @property
    def dequantizes(self) -> bool:
        return self.dtype == "int8" and self.out_dtype != "int32"

    def _check_multiples(self) -> None:
        schedule, block = self.schedule, f"32 bytes of {self.dtype}"
        shorter, longer = sorted(("l1_ka", "l1_kb"), key=lambda key: getattr(schedule, key))
        rules = [
            (shorter, self.lanes, block),
            ("l0_k", self.lanes, block),
            (shorter, schedule.l0_k, "l0_k"),
            (longer, getattr(schedule, shorter), shorter),
        ]
        if self.mx_scales:
            rules.append(("l0_k", 2 * MX_RUN, "two runs of MX scales"))
        if self.layout_b == "nz":
            rules += [(key, self.lanes, "a strip of an nz B") for key in ("tile_n", "core_n")]
        for key, unit, reason in rules:
            if (value := getattr(schedule, key)) and value % unit:
                raise ConfigError(f"must be a multiple of {unit} ({reason})", key=("schedule", key), value=value)

    @property
    def lanes(self) -> int:
        """Elements in 32 bytes: the width of a fractal."""
        return 32 // ITEM_BYTES[self.dtype]

    def inputs(self, given: Mapping[str, tuple[int, ...]]) -> Mapping[str, Input]:
        heads, scales = [self.heads] if self.heads else [], {"a_scale": self.m, "b_scale": self.n}
        inputs = {
            "a": Input((self.m, *heads, self.k), self.dtype, layout=self.layout_a),
            "b": Input((*heads, self.k, self.n), self.dtype, layout=self.layout_b),
        }
        if self.dequantizes or self.mx_scales:
            inputs = {name: replace(each, requires=(f"{name}_scale",)) for name, each in inputs.items()}
        if self.mx_scales:  # in GM, both have a row for each run, so that a load reads long bursts
            return inputs | {
                "a_scale": Input((self.m, self.k // MX_RUN), "uint8", _draw_exponents, layout="col"),
                "b_scale": Input((self.k // MX_RUN, self.n), "uint8", _draw_exponents),
            }
        if self.dequantizes:
            return inputs | {name: Input((length,), "fp32", _draw_scales) for name, length in scales.items()}
        if self.dtype == "int8" and (unused := sorted(scales.keys() & given.keys())):
            problem = f"gives the sums without scaling, but {unused[0]} is given; drop it, or use fp16 or bf16"
            raise ConfigError(problem, key=("out_dtype",), value=self.out_dtype)
        return inputs

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {"c": Output((*inputs["a"].shape[:-1], self.n), self.out_dtype or self.dtype)}

    def flops(self) -> tuple[int, str]:
        return 2 * self.m * self.n * self.k * (self.heads or 1), self.dtype


def _draw_exponents(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
    return E8M0_BIAS + rng.integers(-3, 1, shape)


def _draw_scales(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
    return rng.uniform(0.5, 1, shape) / 127
