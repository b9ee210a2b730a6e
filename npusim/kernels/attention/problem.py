"""What every attention kernel shares: its keys, its tensors, its reference and its count of operations."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from npusim.lang import ITEM_BYTES, Array, Input, Output, Table

from ..balance import Sizes
from ..paging import Shapes
from .keys import AttentionKeys
from .layouts import layout_of
from .masks import mask_of
from .reference import attention


class Problem(AttentionKeys):
    """A kernel adds the key `schedule` and the method `launch`."""

    @property
    def balance_sizes(self) -> Sizes:
        key_bytes = (self.head_dim + self.value_dim) * ITEM_BYTES[self.dtype]  # a quantized cache is widened first
        return Sizes(self.heads, key_bytes, self.head_dim, self.value_dim)

    def inputs(self, given: Shapes) -> dict[str, Input]:
        inputs = layout_of(self).inputs(given)
        if self.sinks:
            inputs["sinks"] = Input((self.heads,), "fp32")
        if self.mask == "custom":
            width = max(1, *self.kv_lens, *given.get("mask", ())[1:2])
            inputs["mask"] = Table((sum(self.q_lens), width), "bool")
        return inputs

    def outputs(self, inputs: Mapping[str, Input]) -> dict[str, Output]:
        # P is rounded to dtype before it is multiplied by V, so a wider output is no more exact.
        tolerance, rows = 0.01 if "bf16" in (self.dtype, self.out_dtype) else 0.002, (sum(self.q_lens), self.heads)
        outputs = {"o": Output((*rows, self.value_dim), self.out_dtype or self.dtype, tolerance)}
        if self.return_lse:
            outputs["lse"] = Output(rows, "fp32", 0.001)
        if self.return_softmax_stats:
            outputs["softmax_stats"] = Output((*rows, 2), "fp32", 0.001)
        return outputs

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        layout_of(self).check_tables(tables, inputs)

    def reference(self, inputs: Mapping[str, Array], precision: DTypeLike = np.float64) -> dict[str, Array]:
        return attention(self, inputs, precision)

    def flops(self) -> tuple[int, str]:
        return mask_of(self).flops(), self.dtype
