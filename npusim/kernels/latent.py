"""What mla_decode and sparse_mla share: query tokens that attend to a paged latent cache, which all heads read."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from npusim.lang import Array, Count, Input, Output, Positive

from .error_scale import output_scale, score_errors
from .paging import PAGE_KEYS, Shapes, block_table, check_block_table, pool_pages
from .queries import Queries

LATENT, ROPE = 512, 64  # the two parts of a key. The latent part is also the value
MAX_HEADS = 128


class LatentAttention(Queries):
    heads: Annotated[Count, Field(le=MAX_HEADS)]
    scale: Positive = Field((LATENT + ROPE) ** -0.5, description="Multiplies the scores; by default 1 / sqrt(576)")
    page_size: Annotated[Count, Field(multiple_of=16)] = PAGE_KEYS

    @property
    def arrangement(self) -> str:
        """That of both caches."""
        return Input.arrangement

    def inputs(self, given: Shapes) -> Mapping[str, Input]:
        pages = pool_pages(self.kv_lens, given, ("kv_cache", "rope_cache"), self.page_size)

        def query(name: str, width: int) -> Input:
            by_sequence = len(given.get(name, ())) == 4 and len(set(self.q_lens)) == 1  # as the prolog writes it
            tokens = (len(self.q_lens), self.q_lens[0]) if by_sequence else (sum(self.q_lens),)
            return Input((*tokens, self.heads, width), self.dtype)

        def cache(name: str, width: int) -> Input:
            shape = pages[name], self.page_size, 1, width
            return Input(shape, self.dtype, requires=("block_table",), arrangement=self.arrangement)

        return {
            "q": query("q", LATENT),
            "q_rope": query("q_rope", ROPE),
            "kv_cache": cache("kv_cache", LATENT),
            "rope_cache": cache("rope_cache", ROPE),
            "block_table": block_table(self.kv_lens, given, self.page_size),
        }

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {"o": Output((sum(self.q_lens), self.heads, LATENT), self.dtype)}

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        pages = min(inputs["kv_cache"].shape[0], inputs["rope_cache"].shape[0])
        check_block_table(tables["block_table"], self.kv_lens, pages, self.page_size)

    def queries(self, inputs: Mapping[str, Array]) -> Array:
        """For a reference: [tokens, heads, 576]."""
        parts = inputs["q"].reshape(-1, self.heads, LATENT), inputs["q_rope"].reshape(-1, self.heads, ROPE)
        return np.concatenate(parts, axis=-1)

    def attend(self, query: Array, keys: Array, key_squares: Array) -> tuple[Array, Array]:
        """For a reference: one token's output over `keys` [n, 576] in float64, and the scale of its errors."""
        scaled = query.astype(np.float64) * self.scale
        scores = scaled @ keys.T
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        totals, error = weights.sum(axis=-1), score_errors(scaled, key_squares.sum(axis=-1))
        out = weights @ keys[:, :LATENT] / totals[:, None]
        return out, output_scale(weights, totals, key_squares[:, :LATENT], error, self.dtype)
