"""flash_attention on a GPU: the same problem, tensors and reference, with the GPU's types and schedules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, field_validator, model_validator

from npusim.lang import Array, ConfigError, Input, Output, ceil_div
from npusim.lang.gpu import GpuLaunch

from ...paging import Shapes
from ..layouts import POOLS, layout_of
from ..masks import mask_of
from ..problem import Problem
from . import fp4
from .flash import Fa3, WarpSpecialized
from .plan import Plan
from .schedule import HopperSchedule, decodes, resolved, upstream_tiles
from .short import Short
from .xqa import Xqa

_STYLES: dict[str, type[Short | WarpSpecialized | Xqa]] = {
    "fmha_short": Short,
    "fmha_warp_specialized": WarpSpecialized,
    "fa3": Fa3,
    "xqa": Xqa,
}
_WIDEST_HEAD = 256
_FP8_TOLERANCE = 0.04  # rounding P to fp8's three bits costs 2.7% RMS
_FP4_TO_FP8_TOLERANCE = 0.069  # K and V are rounded to fp8 as well


class HopperAttention(Problem):
    """Attention on a Hopper GPU, with grouped heads and ragged batches, under any mask and cache layout."""

    _launch_class = GpuLaunch

    schedule: HopperSchedule = Field(default_factory=HopperSchedule)

    @field_validator("dtype", mode="before")
    @classmethod
    def _no_fp4_matmul(cls, value: Any) -> Any:
        if any(name in str(value).lower() for name in ("fp4", "float4", "e2m1")):
            raise ConfigError("Hopper has no fp4 matmul; use fp8, with kv_dtype or out_dtype: fp4", value=value)
        return value

    @model_validator(mode="after")
    def _resolve_schedule(self) -> Self:
        for key in ("head_dim", "head_dim_v"):
            if getattr(self, key) > _WIDEST_HEAD:
                why = "no schedule for MLA decode is simulated. On an Ascend chip, style catlass runs wider heads"
                raise self.refusal(key, f"must be at most {_WIDEST_HEAD} on a GPU: {why}")
        if self.dtype == "fp8" and self.kv_dtype == "int8":
            raise self.refusal("kv_dtype", "must be fp8 or fp4 with dtype: fp8, which cannot hold int8's values")
        if self.kv_dtype == "fp4" and self.kv_layout != "paged":
            raise self.refusal("kv_layout", "must be paged with kv_dtype: fp4, as upstream's block scales are")
        for key, dtypes in (("head_dim", [self.kv_dtype]), ("head_dim_v", [self.kv_dtype, self.out_dtype])):
            if "fp4" in dtypes and getattr(self, key) % fp4.BLOCK:
                raise self.refusal(key, f"must be a multiple of {fp4.BLOCK}, the channels that share an fp4 scale")
        self.__dict__["schedule"] = resolved(self, self.schedule)
        return self

    def inputs(self, given: Shapes) -> dict[str, Input]:
        inputs = super().inputs(given)
        if self.kv_dtype == "fp4":
            for pool, scale in (("k", self.k_scale), ("v", self.v_scale)):
                inputs |= fp4.cache_inputs(pool, inputs[pool], scale)
        return inputs

    def outputs(self, inputs: Mapping[str, Input]) -> dict[str, Output]:
        outputs = super().outputs(inputs)
        # A user's expected values may leave out the rounding of K and V. Beside a rounding to fp4, it is small.
        if self.dtype == "fp8" and self.quantized and self.out_dtype != "fp4":
            outputs = {name: replace(each, tolerance=_FP4_TO_FP8_TOLERANCE) for name, each in outputs.items()}
        elif self.dtype == "fp8":
            outputs["o"] = replace(outputs["o"], tolerance=_FP8_TOLERANCE)
        return outputs | fp4.outputs(outputs["o"]) if self.out_dtype == "fp4" else outputs

    def reference(self, inputs: Mapping[str, Array], precision: DTypeLike = np.float64) -> dict[str, Array]:
        if self.kv_dtype == "fp4":
            inputs = {**inputs, **{pool: fp4.decoded(inputs, pool, self.dtype) for pool in POOLS}}
        outputs = super().reference(inputs, precision)
        if self.out_dtype == "fp4":
            outputs |= fp4.encoded(outputs["o"], outputs["o.scale"], self.outputs({})["o"].tolerance or 0)
        return outputs

    def launch(self, launch: GpuLaunch) -> None:  # type: ignore[override]
        plan = Plan(self, self.schedule, launch.gpu, launch.tables)
        style = _STYLES[plan.style](plan, launch, layout_of(self).bind(launch.tensors, launch.tables))
        sizes = {"head_dim": self.head_dim, "head_dim_v": self.value_dim}
        sizes |= {"tile_q": plan.tile_q, "tile_kv": plan.tile_kv}
        launch.require_fit(**sizes, **({"kv_splits": plan.cluster} if plan.cluster > 1 else {}))
        launch.count_flops(plan.mask.flops())
        style.launch_ctas()

    def schedule_space(self, chip: object) -> Mapping[str, Sequence[Any]]:
        """None stands for the style's default."""
        styles = ["auto", "fa3", *["fmha_warp_specialized"] * (not decodes(self))]
        splits = {"kv_splits": (None, 1, 2, 4, 8, 16, 32, 64)} if decodes(self) else {"tile_q": (None, 64, 128, 192)}
        return {"style": styles, "tile_kv": (None, 64, 96, 128, 176, 256)} | splits

    def extensions(self) -> list[str]:
        style, plain = self.schedule.style, self.mask in ("none", "causal")
        found = {
            "decode": style == "fa3" and decodes(self),
            "prefill": style == "xqa" and not decodes(self),
            "fp8": style == "fa3" and self.dtype == "fp8",
            "fp4": "fp4" in (self.kv_dtype, self.out_dtype),
            "a cache that is dequantized on chip": self.quantized,
            f"mask {self.mask}": not plain and (style == "fmha_short" or self.mask in ("tree", "custom")),
            f"kv_layout {self.kv_layout}": style == "fmha_short" and self.kv_layout != "packed",
            "a cluster's reduction": self.schedule.reduction == "cga",
            "tiles of your own": (self.schedule.tile_q, self.schedule.tile_kv) != upstream_tiles(self, style),
        }
        return [name for name, used in found.items() if used]

    def validation(self, chip: object) -> str:
        if features := ", ".join(self.extensions()):
            return f"not compared with silicon; the schedule is our extension of {self.schedule.style} to {features}"
        return "not compared with silicon"

    def instruction_estimate(self) -> int:
        mask, rows, keys = mask_of(self), self.schedule.tile_q or 1, self.schedule.tile_kv or 1
        per_tile = 7 * ceil_div(rows, 64) + 2 * (ceil_div(keys, self.page_size) if self.kv_layout == "paged" else 1)
        heads = self.num_kv_heads if decodes(self) and self.schedule.style in ("xqa", "fa3") else self.heads
        tiles = sum(ceil_div(q_len, rows) * (mask.pairs(i) / q_len / keys + 1) for i, q_len in enumerate(self.q_lens))
        return int(heads * tiles * per_tile)
