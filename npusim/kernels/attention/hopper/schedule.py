"""The keys of `schedule` on a GPU, and the style and tiles that upstream would pick for a problem."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from npusim.lang import ConfigError, Count, Section, round_up

from ...combine import KvSplits
from ..problem import Problem
from .selection import LARGEST_CLUSTER

Style = Literal["auto", "fmha_short", "fmha_warp_specialized", "fa3", "xqa"]

ROWS = 64  # query rows per warpgroup
SHORT_KEYS = (64, 128, 256, 384, 512)  # the lengths that the short kernel is built for
# FlashAttention-3's (rows, keys) without and with a mask, by the head size that it is built for.
_FA3_TILES = {
    64: ((192, 192), (192, 128)),
    96: ((192, 144), (192, 144)),
    128: ((128, 176), (128, 128)),
    192: ((128, 112), (128, 112)),
    256: ((128, 80), (128, 80)),
}


class HopperSchedule(Section):
    style: Style = Field("auto", description="auto picks as TensorRT-LLM does")
    tile_q: Annotated[Count, Field(multiple_of=8, le=192)] | None = Field(None, description="Query rows per CTA")
    tile_kv: Annotated[Count, Field(multiple_of=16, le=512)] | None = Field(None, description="Keys per softmax step")
    kv_splits: KvSplits | None = Field(None, description="For xqa and fa3; by default auto in decode, else 1")
    reduction: Literal["gmem", "cga", "none"] = Field(
        "gmem", description="A split merges through global memory, or a cluster's shared memory; none allows no split"
    )

    @model_validator(mode="before")
    @classmethod
    def _no_ascend_style(cls, keys: Any) -> Any:
        if isinstance(keys, Mapping) and keys.get("style") in ("catlass", "pto"):
            problem = "is for Ascend; a GPU has auto, fmha_short, fmha_warp_specialized, fa3 and xqa"
            raise ConfigError(problem, key=("style",), value=keys["style"])
        return keys

    def refusal(self, key: str, problem: str) -> ConfigError:
        return ConfigError(problem, key=("schedule", key), value=getattr(self, key))


def padded_dim(style: str, dim: int, item_bytes: int) -> int:
    """The head size that the kernel computes with."""
    if style == "fa3":
        return min(size for size in _FA3_TILES if size >= dim)
    return max(32, min(round_up(dim, 128 // item_bytes), 1 << (dim - 1).bit_length()))


def decodes(problem: Problem) -> bool:
    """Whether a sequence's queries, of all the heads of a group, are few enough to be one warpgroup's rows."""
    tokens = max(problem.q_lens)
    return tokens == 1 or (tokens * problem.group_heads <= ROWS and problem.q_lens != problem.kv_lens)


def _auto(problem: Problem) -> Style:
    if decodes(problem):
        return "xqa"
    plain = problem.kv_layout == "packed" and problem.mask in ("none", "causal") and problem.dtype != "fp8"
    small = problem.head_dim == problem.value_dim in (32, 64) and max(problem.kv_lens) <= 256
    return "fmha_short" if plain and small else "fmha_warp_specialized"


def _short_keys(problem: Problem) -> tuple[int, ...]:
    """Upstream's transposer of 8-bit V does not compile at 64 keys."""
    return SHORT_KEYS[1:] if problem.dtype == "fp8" else SHORT_KEYS


def upstream_tiles(problem: Problem, style: Style) -> tuple[int, int]:
    dim, fp8 = max(problem.head_dim, problem.value_dim), problem.dtype == "fp8"
    if style == "xqa":
        return min(ROWS, round_up(max(problem.q_lens) * problem.group_heads, 8)), 64
    if style == "fmha_short":
        long_enough = [keys for keys in _short_keys(problem) if keys >= max(problem.kv_lens)]
        return ROWS, min(long_enough, default=SHORT_KEYS[-1])
    if style == "fa3":
        rows, keys = _FA3_TILES[padded_dim(style, dim, 2)][problem.mask != "none"]
        rows = ROWS if decodes(problem) else rows
    elif fp8:
        rows, keys = 128, 256 if dim <= 128 else 128
    else:
        rows, keys = 128, 256 if dim <= 64 else 128 if dim <= 192 and problem.value_dim <= 128 else 64
    # A quantized cache also needs scratch tiles in shared memory.
    return rows, min(keys, 64 if dim > 128 else 128) if problem.quantized else keys


def resolved(problem: Problem, given: HopperSchedule) -> HopperSchedule:
    """Fills in every key. Raises ConfigError if the style cannot run the problem."""
    style = _auto(problem) if given.style == "auto" else given.style
    rows, keys = upstream_tiles(problem, style)
    can_split = style in ("xqa", "fa3")
    schedule = HopperSchedule(
        style=style,
        tile_q=given.tile_q or rows,
        tile_kv=given.tile_kv or keys,
        kv_splits=given.kv_splits or ("auto" if can_split and decodes(problem) and given.reduction != "none" else 1),
        reduction=given.reduction,
    )
    rows, keys = schedule.tile_q or rows, schedule.tile_kv or keys
    if schedule.kv_splits not in (1, "auto") and not can_split:
        raise schedule.refusal("kv_splits", f"must be 1 with style {style}; xqa and fa3 can split")
    if schedule.reduction == "none" and schedule.kv_splits != 1:
        raise schedule.refusal("reduction", f"must be gmem or cga with kv_splits: {schedule.kv_splits}")
    if schedule.reduction == "cga" and isinstance(schedule.kv_splits, int) and schedule.kv_splits > LARGEST_CLUSTER:
        limit = f"must be at most {LARGEST_CLUSTER}, the largest cluster, with reduction cga"
        raise schedule.refusal("kv_splits", limit)
    if style == "xqa" and rows > ROWS:
        raise schedule.refusal("tile_q", f"must be at most {ROWS} with style xqa")
    if style != "xqa" and (rows % ROWS or (style == "fmha_short" and rows != ROWS)):
        allowed = "64" if style == "fmha_short" else "64, 128 or 192"
        raise schedule.refusal("tile_q", f"must be {allowed} with style {style}: a warpgroup has {ROWS} rows")
    if style == "fmha_short":
        _check_short(problem, schedule, keys)
    elif keys > 256:
        raise schedule.refusal("tile_kv", f"must be at most 256, the widest wgmma, with style {style}")
    return schedule


def _check_short(problem: Problem, schedule: HopperSchedule, keys: int) -> None:
    needs = {
        f"at most {SHORT_KEYS[-1]} keys": max(problem.kv_lens) <= SHORT_KEYS[-1],
        "head_dim and head_dim_v both 32 or both 64": problem.head_dim == problem.value_dim in (32, 64),
        "one type for Q, K and V": not problem.quantized,
        "head_dim 64 in fp8": problem.dtype != "fp8" or problem.head_dim == 64,
    }
    for need, met in needs.items():
        if not met:
            raise schedule.refusal("style", f"needs {need}; use fmha_warp_specialized")
    if keys not in _short_keys(problem) or keys < max(problem.kv_lens):
        built = ", ".join(map(str, _short_keys(problem)))
        raise schedule.refusal("tile_kv", f"must be one of {built} and hold all keys, with style fmha_short")
