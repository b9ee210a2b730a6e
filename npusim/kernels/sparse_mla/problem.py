"""The config keys of sparse_mla, and its lists of selected keys."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from npusim.lang import Array, ConfigError, Count, Input, Table

from ..latent import LATENT, MAX_HEADS, ROPE, LatentAttention
from ..models import Layer
from ..paging import Shapes

_MAX_ENTRIES = 2**28  # of `indices`, which is in memory even in a run without values


class Problem(LatentAttention):
    top_k: Annotated[Count, Field(le=2**20)] = Field(2048, description="Entries in each token's row of `indices`")

    @classmethod
    def keys_of(cls, layer: Layer, given: Mapping[str, Any]) -> dict[str, Any]:
        layer.require("sparse_mla", kv_lora_rank=LATENT, qk_rope_head_dim=ROPE)
        sizes = {"heads": layer.heads, "top_k": layer.keys.index_topk, "scale": layer.scale, "mask": layer.mask}
        return sizes | {"assumptions": list(layer.sparse_assumptions())}

    def check_sizes(self) -> None:
        if MAX_HEADS // 2 < self.heads < MAX_HEADS:
            raise ConfigError(f"must be 1 to {MAX_HEADS // 2}, or {MAX_HEADS}", key=("heads",), value=self.heads)
        tokens = sum(q_len for q_len, _ in zip(self.q_lens, self.kv_lens, strict=True))
        if tokens * max(self.top_k, MAX_HEADS) > _MAX_ENTRIES:
            limit = _MAX_ENTRIES // max(self.top_k, MAX_HEADS)
            problem = f"makes {tokens} tokens in the batch; with top_k {self.top_k}, at most {limit} fit in memory"
            raise ConfigError(problem, key=("q_len",), value=self.q_len)

    @cached_property
    def token_sequences(self) -> list[int]:
        return [sequence for sequence, q_len in enumerate(self.q_lens) for _ in range(q_len)]

    @cached_property
    def list_lengths(self) -> list[int]:
        """How many entries of each token's list are read."""
        return [min(self.top_k, keys) for keys in self.token_keys]

    def inputs(self, given: Shapes) -> Mapping[str, Input]:
        return {**super().inputs(given), "indices": Table((sum(self.q_lens), 1, self.top_k), "int32", self._draw)}

    def _draw(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
        indices = np.full(shape, -1, np.int32)
        for row, keys, length in zip(indices[:, 0], self.token_keys, self.list_lengths, strict=True):
            row[:length] = rng.choice(keys, length, replace=False)
        return indices

    def selected(self, indices: Array, token: int) -> Array:
        """The keys that a token attends to."""
        row = indices[token, 0]
        return np.asarray(row[(row >= 0) & (row < self.token_keys[token])])

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        super().check_tables(tables, inputs)
        places = np.arange(self.top_k)
        for token, row in enumerate(tables["indices"][:, 0]):
            kv_len, seen = self.kv_lens[self.token_sequences[token]], self.token_keys[token]
            rules = {
                f"is out of range: its sequence has {kv_len} keys, so it must be below that, and at least -1": (
                    (row < -1) | (row >= kv_len)
                ),
                "follows a -1, which ends the list; put all keys first": (row >= 0) & np.logical_or.accumulate(row < 0),
                f"would be lost: the token sees {seen} keys, so only the first {seen} entries of its list are read": (
                    (row >= 0) & (row < seen) & (places >= seen)
                ),
            }
            for problem, broken in rules.items():
                if broken.any():
                    place = int(broken.argmax())
                    raise ConfigError(problem, key=("indices", token, 0, place), value=int(row[place]))

    def flops(self) -> tuple[int, str]:
        return sum(self.list_lengths) * self.flops_per_key, self.dtype

    @property
    def flops_per_key(self) -> int:
        return 2 * self.heads * (2 * LATENT + ROPE)
