"""A token's scores for one block: its heads' rows of relu(Q K^T), weighted and summed."""

from npusim.lang import Flag, Index, Launch, Tile, VectorCore, round_up

from .problem import Problem
from .tiling import BLOCK_KEYS
from .workspace import Workspace

HEAD_GROUP = 16  # the heads in one load
IN_FREE, IN_FULL = Flag("V_MTE2", 0, 1), Flag("MTE2_V", 0, 1)

_IN_AT, _IN_BYTES, _WEIGHTS_AT = 33024, 34816, 32768


class Scores:
    def __init__(self, problem: Problem, launch: Launch, workspace: Workspace, work: Tile) -> None:
        self.heads, self.workspace, self.gm_weights = problem.heads, workspace, launch.tensors["weights"]

        def in_buffer(name: str, shape: tuple[int, ...], dtype: str, offset: int) -> list[Tile]:
            return [launch.buffer("UB", f"{name}{p}", shape, dtype, at=_IN_AT + p * _IN_BYTES + offset) for p in (0, 1)]

        self.rows = in_buffer("S", (HEAD_GROUP, BLOCK_KEYS), "fp32", 0)
        self.weights = self.loaded_weights = in_buffer("weights", (HEAD_GROUP,), "fp32", _WEIGHTS_AT)
        if self.gm_weights.dtype != "fp32":
            self.loaded_weights = in_buffer(
                "narrow weights", (HEAD_GROUP,), problem.dtype, _WEIGHTS_AT + 4 * HEAD_GROUP
            )
        self.sums = work[64:].view(HEAD_GROUP, BLOCK_KEYS)
        self.ramp = launch.buffer("UB", "ramp", (BLOCK_KEYS,), "int32", at=168192)
        # Together these two also hold a block's records, once those are sorted.
        self.block = launch.buffer("UB", "block", (2 * BLOCK_KEYS,), "fp32", at=170240)
        self.scores, self.keys = self.block[:BLOCK_KEYS], self.block[BLOCK_KEYS:].view(BLOCK_KEYS, dtype="int32")
        self.total = self.block[BLOCK_KEYS:].view(1, BLOCK_KEYS) if self.heads > 1 else self.sums
        self.weight_blocks = launch.buffer("UB", "weight blocks", (HEAD_GROUP, 8), "fp32", at=174336)

    def sum_heads(self, core: VectorCore, keys: int, slot: Index, row: Index, token: Index) -> None:
        """Fills `total`. The sums past `keys` come from whatever UB held."""
        products = self.workspace.products(slot, keys)
        for first in range(0, self.heads, HEAD_GROUP):
            p, heads = first // HEAD_GROUP % 2, min(HEAD_GROUP, self.heads - first)
            rows, padded = self.rows[p][:heads], round_up(heads, 8)
            core.wait(IN_FREE[p])
            core.copy(rows[:, : products.shape[1]], products[row + first : row + first + heads])
            core.copy(self.loaded_weights[p][:heads], self.gm_weights[token, first : first + heads])
            core.sync(IN_FULL[p])
            with core.chained():
                if self.loaded_weights is not self.weights:
                    core.cast(self.weights[p][:heads], self.loaded_weights[p][:heads])
                core.brcb(self.weight_blocks[:padded], self.weights[p][:padded])
            weighted = rows if first else self.sums
            for head in range(heads):
                at = slice(head, head + 1)
                core.mul(weighted[at], rows[at], self.weight_blocks[at, :1])
            core.barrier("V")
            if first:
                core.add(self.sums[:heads], self.sums[:heads], rows)
                core.barrier("V")
            core.set(IN_FREE[p])
        self.fold(core, min(HEAD_GROUP, self.heads))

    def fold(self, core: VectorCore, rows: int) -> None:
        """Adds the rows by halves. Those beyond a power of two go first."""
        with core.chained():
            while rows > 1:
                kept = 1 << (rows - 1).bit_length() - 1
                out = self.total if kept == 1 else self.sums
                core.add(out[: rows - kept], self.sums[: rows - kept], self.sums[kept:rows])
                rows = kept

    def mask(self, core: VectorCore, visible: int, first_key: int) -> None:
        """Fills `scores` and `keys`. A key that the token does not see gets minus infinity, and the index -1."""
        with core.chained():
            core.duplicate(self.scores, float("-inf"))
            core.adds(self.scores[:visible], self.total[0, :visible], 0)
            if visible < BLOCK_KEYS:
                core.duplicate(self.keys, -1)
            core.adds(self.keys[:visible], self.ramp[:visible], first_key)
