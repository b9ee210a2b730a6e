"""The config keys of mla_prolog, and the tensors that they define."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from npusim.lang import Array, ConfigError, Count, Input, Output, Positive, Section, Table, Tile, ceil_div, round_up

from ..models import Layer, ModelKernel
from ..paging import cache_arrangement

KV_RANK, NOPE_DIM, ROPE_DIM = 512, 128, 64
HEAD_DIM = NOPE_DIM + ROPE_DIM
CACHE_WIDTHS = {"kv_cache": KV_RANK, "rope_cache": ROPE_DIM}
TILE_ROWS = 32  # tokens per cube tile, and per tile of the vector operations on one head
NZ_LANES = 16  # elements in 32 bytes of a cache row

_INT8_WEIGHTS = {"none": (), "up": ("w_uq_qr",), "down": ("w_dq", "w_dkv_kr"), "all": ("w_dq", "w_uq_qr", "w_dkv_kr")}
_MAX_FUSED_HEADS = 128
_MAX_ROW_TILES = 2048  # each adds about 450 tasks, and the whole graph is kept in memory
_WEIGHT_RANGE = 0.1

Shape = tuple[int, ...]
Width = Annotated[Count, Field(multiple_of=32, le=65536)]


class Schedule(Section):
    style: Literal["pypto", "fused"] = Field("pypto", description="A scheduled graph of tiles, or one fused kernel")
    tile_batch: Count | None = Field(None, description="Sequences per pass; by default all")
    tile_q: Count | None = Field(None, description="Tokens of each sequence per pass; by default all")
    split_k: bool = Field(False, description="Splits the two products of x along K; vector cores add the slices")

    @model_validator(mode="after")
    def _check_style(self) -> Self:
        for key in ("tile_batch", "tile_q", "split_k") if self.style == "fused" else ():
            if value := getattr(self, key):
                raise ConfigError("is a key of style pypto; style fused has a fixed split", key=(key,), value=value)
        return self


class Problem(ModelKernel):
    dtype: Literal["fp16", "bf16"] = "fp16"
    batch: Annotated[Count, Field(le=65536)] = 1
    q_len: Count = Field(1, description="New tokens per sequence")
    hidden: Width = 7168
    q_rank: Width = 1536
    heads: Annotated[Count, Field(le=1024)] = 128
    cache_len: Count | None = Field(None, description="Cache rows per sequence; by default q_len, in whole pages")
    page_size: Count = 128
    eps_cq: Positive = 1e-5
    eps_ckv: Positive = 1e-5
    cache_mode: Literal["pa_bsnd", "pa_nz", "bnsd"] = "pa_bsnd"
    weight_layout: Literal["nd", "nz"] | None = Field(
        None, description="Layout in GM: by default nd, and nz with style fused. Always supply row-major weights"
    )
    quant: Literal["none", "up", "down", "all"] = Field(
        "none", description="int8 for w_uq_qr (up), for w_dq and w_dkv_kr (down), or for all three"
    )
    smooth: bool = Field(False, description="Multiplies by smooth_cq before quantising for w_uq_qr")
    schedule: Schedule = Field(default_factory=Schedule)

    @classmethod
    def keys_of(cls, layer: Layer, given: Mapping[str, Any]) -> dict[str, Any]:
        layer.require("mla_prolog", kv_lora_rank=KV_RANK, qk_nope_head_dim=NOPE_DIM, qk_rope_head_dim=ROPE_DIM)
        for key, field in (("hidden", "hidden_size"), ("q_rank", "q_lora_rank")):
            if getattr(layer.keys, field) is None and key not in given:
                raise ConfigError(f"has no {field}, which mla_prolog needs; give {key}", key=("model",))
        sizes = {"heads": layer.heads, "hidden": layer.keys.hidden_size, "q_rank": layer.keys.q_lora_rank}
        return sizes | {"assumptions": list(layer.assumptions())}

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        self.fill_in(cache_len=round_up(self.q_len, self.page_size), weight_layout="nz" if self.fused else "nd")
        if self.capacity < self.q_len:
            raise ConfigError(f"must be at least q_len ({self.q_len})", key=("cache_len",), value=self.cache_len)
        if self.smooth and not self.quantises_cq:
            raise ConfigError("is part of quantisation, so it needs quant: up or all", key=("smooth",), value=True)
        if self.fused and self.quantises_x:
            problem = "must be none or up with style fused, which cannot quantise x; style pypto can"
            raise ConfigError(problem, key=("quant",), value=self.quant)
        if self.fused and self.heads > _MAX_FUSED_HEADS:
            raise ConfigError(f"must be at most {_MAX_FUSED_HEADS} with style fused", key=("heads",), value=self.heads)
        if not self.fused and self.row_tiles > _MAX_ROW_TILES:
            raise ConfigError(
                f"with q_len {self.q_len} and this schedule makes {self.row_tiles} tiles of up to {TILE_ROWS} tokens, "
                f"and the limit is {_MAX_ROW_TILES}; use fewer tokens, or raise schedule.tile_batch and tile_q",
                key=("batch",),
                value=self.batch,
            )
        return self

    @property
    def tokens(self) -> int:
        return self.batch * self.q_len

    @property
    def capacity(self) -> int:
        return self.cache_len or self.q_len

    @property
    def fused(self) -> bool:
        return self.schedule.style == "fused"

    @property
    def tiled(self) -> bool:
        """Whether this is upstream's entry point with token tiles, rather than its static one."""
        return bool(self.schedule.tile_batch or self.schedule.tile_q)

    @property
    def int8_weights(self) -> tuple[str, ...]:
        return _INT8_WEIGHTS[self.quant]

    @property
    def quantises_x(self) -> bool:
        return "w_dq" in self.int8_weights

    @property
    def quantises_cq(self) -> bool:
        return "w_uq_qr" in self.int8_weights

    @property
    def pass_shape(self) -> tuple[int, int]:
        """The sequences in a full pass, and the tokens of each."""
        sequences, tokens = self.schedule.tile_batch or self.batch, self.schedule.tile_q or self.q_len
        return min(sequences, self.batch), min(tokens, self.q_len)

    @property
    def row_tiles(self) -> int:
        """How many times the weights are loaded, if remainders are counted as full passes."""
        sequences, tokens = self.pass_shape
        return ceil_div(self.batch, sequences) * ceil_div(self.q_len, tokens) * ceil_div(sequences * tokens, TILE_ROWS)

    @property
    def weight_shapes(self) -> dict[str, Shape]:
        return {
            "w_dq": (self.hidden, self.q_rank),
            "w_uq_qr": (self.q_rank, self.heads * HEAD_DIM),
            "w_uk": (self.heads, NOPE_DIM, KV_RANK),
            "w_dkv_kr": (self.hidden, KV_RANK + ROPE_DIM),
        }

    def inputs(self, given: Mapping[str, Shape]) -> Mapping[str, Input]:
        self._reject_unused_scales(given)
        dtype, tokens = self.dtype, (self.batch, self.q_len)
        inputs = {"x": Input((*tokens, self.hidden), dtype, _uniform(-1, 1))}
        for name, shape in self.weight_shapes.items():
            nz = self.weight_layout == "nz" and not (self.fused and name == "w_uk")
            layout: Literal["row", "nz"] = "nz" if nz else "row"
            if name in self.int8_weights:
                step = _WEIGHT_RANGE / 127
                inputs[name] = Input(shape, "int8", requires=(f"{name}_scale",), layout=layout)
                inputs[f"{name}_scale"] = Input((1, shape[1]), "fp32", _uniform(step / 2, step))
            else:
                inputs[name] = Input(shape, dtype, _uniform(-_WEIGHT_RANGE, _WEIGHT_RANGE), layout=layout)
        if self.smooth:
            inputs["smooth_cq"] = Input((1, self.q_rank), "fp32", _uniform(-1, 1))
        for name, width in (("gamma_cq", self.q_rank), ("gamma_ckv", KV_RANK)):
            inputs[name] = Input((width,), dtype, _uniform(-1, 1))
        for name in ("sin", "cos"):
            inputs[name] = Input((*tokens, ROPE_DIM), dtype, _uniform(-1, 1))
        for name, width in CACHE_WIDTHS.items():
            inputs[name] = Input(
                (*self._cache_rows(given), width),
                dtype,
                requires=("cache_index",),
                arrangement=cache_arrangement(self.cache_mode),
            )
        return inputs | {"cache_index": Table(tokens, "int64", self._draw_index)}

    def _reject_unused_scales(self, given: Mapping[str, Shape]) -> None:
        for weight in _INT8_WEIGHTS["all"]:
            if f"{weight}_scale" in given and weight not in self.int8_weights:
                modes = " or ".join(mode for mode, weights in _INT8_WEIGHTS.items() if weight in weights)
                problem = f"leaves {weight} in {self.dtype}, but {weight}_scale is given; drop it or use quant: {modes}"
                raise ConfigError(problem, key=("quant",), value=self.quant)
        if "smooth_cq" in given and not self.smooth:
            problem = "but smooth_cq is given; drop it, or use smooth: true with quant: up or all"
            raise ConfigError(f"turns smoothing off, {problem}", key=("smooth",), value=False)

    def _cache_rows(self, given: Mapping[str, Shape]) -> Shape:
        """A cache's shape without its last axis. A paged cache that the user gives may have any number of pages."""
        if self.cache_mode == "bnsd":
            return self.batch, 1, self.capacity
        pages = [given[name][0] for name in CACHE_WIDTHS if given.get(name) and given[name][0]]
        return (pages[0] if pages else self.batch * ceil_div(self.capacity, self.page_size)), self.page_size, 1

    def _draw_index(self, rng: "np.random.Generator", shape: Shape) -> Array:
        if self.cache_mode == "bnsd":
            return np.array([rng.choice(self.capacity, self.q_len, replace=False) for _ in range(self.batch)])
        return rng.choice(self.batch * round_up(self.capacity, self.page_size), shape, replace=False)

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        # The results pass through several roundings to dtype. A last-bit difference before a quantisation can
        # change an int8 value by a whole step.
        plain, quantised = (0.003, 0.01) if self.dtype == "fp16" else (0.01, 0.02)
        tolerance, heads = quantised if self.quantises_cq else plain, (self.batch, self.q_len, self.heads)
        return {
            "q": Output((*heads, KV_RANK), self.dtype, tolerance),
            "q_rope": Output((*heads, ROPE_DIM), self.dtype, tolerance),
            **{name: Output(inputs[name].shape, self.dtype, plain) for name in CACHE_WIDTHS},
        }

    def cache_rows(self, index: Array) -> Array:
        """Each token's row, counted from the start of the whole cache. It is negative for a token that is skipped."""
        if self.cache_mode == "bnsd":
            index = np.where(index < 0, -1, index + np.arange(self.batch)[:, None] * self.capacity)
        return index.ravel()

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        index, pages = tables["cache_index"], inputs["kv_cache"].shape[0]
        rows, capacity = pages * self.page_size, f"the cache has {pages} pages of {self.page_size} rows"
        if self.cache_mode == "bnsd":
            rows, capacity = self.capacity, f"a sequence has {self.capacity} rows"

        def error_at(token: int, problem: str) -> ConfigError:
            return ConfigError(problem, key=("cache_index", *divmod(token, self.q_len)), value=int(index.flat[token]))

        if (index >= rows).any():
            problem = f"is out of range: {capacity}, so it must be 0 to {rows - 1}, or negative to skip the token"
            raise error_at(int((index >= rows).argmax()), problem)
        writers: dict[int, int] = {}
        for token, row in enumerate(self.cache_rows(index).tolist()):
            if row >= 0 and writers.setdefault(row, token) != token:
                sequence, position = divmod(writers[row], self.q_len)
                problem = f"repeats cache_index[{sequence}][{position}]; each token needs a row of its own"
                raise error_at(token, f"{problem}, or a negative index to skip it")

    def flops(self) -> tuple[int, str]:
        weights = sum(int(np.prod(shape)) for shape in self.weight_shapes.values())
        return 2 * self.tokens * weights, "int8" if self.quantises_cq else self.dtype


def by_token(tensor: Tile) -> Tile:
    """A view of an input or output with its batch and q_len axes merged."""
    batch, q_len, *rest = tensor.shape
    return tensor.reshape(batch * q_len, *rest)


def cache_pages(problem: Problem, cache: Tile) -> Tile:
    """A cache as [pages, strips, rows, columns]. A row-major page is one strip, and a bnsd sequence is one page."""
    pages, width = cache.shape[0], cache.shape[-1]
    columns = NZ_LANES if problem.cache_mode == "pa_nz" else width
    return cache.reshape(pages, width // columns, cache.size // (pages * width), columns)


def _uniform(low: float, high: float) -> Callable[["np.random.Generator", Shape], Array]:
    def draw(rng: "np.random.Generator", shape: Shape) -> Array:
        values = rng.random(shape, np.float32)
        values *= high - low
        values += low
        return values

    return draw
