"""Copies a block's selected keys from the paged caches to consecutive rows of the workspace, through UB."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from npusim.lang import Flag, Index, Launch, VectorCore, stage

from ..latent import LATENT, ROPE
from .buffers import BATCH_ROWS, Buffers
from .tiling import GATHERED, ROOM, Block, Place, Tiling, Workspace, entries_of

BATCH_FREE, BATCH_LOADED = Flag("MTE3_MTE2", 0, 1), Flag("MTE2_MTE3", 0)
BATCHES_STORED, ZEROS_READY = Flag("MTE3_V", 0), Flag("V_MTE3", 0)
COUNT_READY, ALL_STORED = Flag("S_MTE3", 1), Flag("MTE3_S", 6)

_MAX_GAP_BYTES = 2**31 - 1  # between the two bursts of one copy


class Pair(NamedTuple):
    """Two neighbouring entries of a list."""

    rows: list[int]  # the cache rows of those that are valid
    joined: bool  # whether one copy fetches both


class Gather:
    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace, ub: Buffers) -> None:
        self.tiling, self.workspace, self.ub, self.block_table = tiling, workspace, ub, launch.tables["block_table"]
        self.latent_cache, self.rope_cache = (
            cache.reshape(cache.size // cache.shape[-1], cache.shape[-1])
            for cache in (launch.tensors["kv_cache"], launch.tensors["rope_cache"])
        )

    def run(self, core: VectorCore, block: Block) -> None:
        """Valid keys are packed at the start of the core's rows, and zeros fill the rest."""
        entries = entries_of(block.keys, core.sub_index)
        half, held, row = 0, 0, entries.start
        self.begin(core)
        for rows, joined in self.pairs(block, entries):
            (self.fetch_pair if joined else self.fetch_rows)(core, half, held, *rows)
            held += len(rows)
            if held >= BATCH_ROWS - 1:
                self.store(core, half, held, block.place, row)
                half, held, row = 1 - half, 0, row + held
        if held:
            self.store(core, half, held, block.place, row)
        if missing := range(row + held, entries.stop):
            self.clear(core, missing, block.place)
        self.end(core, len(entries) - len(missing), block.place, core.sub_index)

    def pairs(self, block: Block, entries: range) -> Iterator[Pair]:
        """What the scalar unit finds as it reads the list two entries at a time."""
        problem, token = self.tiling.problem, block.token
        seen, keys = (
            problem.token_keys[token],
            self.tiling.indices[token, 0, block.start :][entries.start : entries.stop],
        )
        page, slot = np.divmod(keys.clip(0).astype(np.int64), problem.page_size)
        cache_rows = self.block_table[problem.token_sequences[token], page].astype(np.int64) * problem.page_size + slot
        listed = list(zip(keys.tolist(), cache_rows.tolist(), strict=True)) + [(-1, 0)] * (len(keys) % 2)
        for (key, row), (next_key, next_row) in zip(listed[::2], listed[1::2], strict=True):
            gap_bytes = (abs(next_row - row) - 1) * 2 * LATENT
            if 0 <= key < seen - 1 and 0 <= next_key < seen - 1 and 0 <= gap_bytes < _MAX_GAP_BYTES:
                yield Pair(sorted((row, next_row)), joined=True)  # softmax does not depend on the order of the keys
                continue
            yield Pair([each for entry, each in ((key, row), (next_key, next_row)) if 0 <= entry < seen], joined=False)
            if key < 0:
                return

    @stage("gather")
    def begin(self, core: VectorCore) -> None:
        core.cross_wait(ROOM)
        core.set(BATCH_FREE)  # this also puts the loads after the earlier stages' use of the buffers

    @stage("gather")
    def fetch_pair(self, core: VectorCore, half: int, held: int, first: Index, second: Index) -> None:
        """One copy of two bursts fetches both latent rows, and another both rope rows."""
        if not held:
            core.wait(BATCH_FREE[half])
        core.scalar_work(accesses=4)  # two entries of the list, and two of the block table
        for batches, cache in ((self.ub.inputs, self.latent_cache), (self.ub.rope, self.rope_cache)):
            core.copy_pair(batches[half, held : held + 2], cache[first], cache[second])

    @stage("gather")
    def fetch_rows(self, core: VectorCore, half: int, held: int, *rows: Index) -> None:
        if rows and not held:
            core.wait(BATCH_FREE[half])
        core.scalar_work(accesses=2 + len(rows))
        for place, row in enumerate(rows, held):
            core.copy(self.ub.inputs[half, place], self.latent_cache[row])
            core.copy(self.ub.rope[half, place], self.rope_cache[row])

    @stage("gather", numbered_by="token")
    def store(self, core: VectorCore, half: int, count: int, at: Place, row: Index) -> None:
        core.sync(BATCH_LOADED)
        core.copy(self.workspace.latent[at.group, at.kv_slot, row : row + count], self.ub.inputs[half, :count])
        core.copy(self.workspace.rope[at.group, at.kv_slot, row : row + count], self.ub.rope[half, :count])
        core.set(BATCH_FREE[half])

    def clear(self, core: VectorCore, rows: range, at: Place) -> None:
        """P is 0 for these rows, but what they held might be NaN."""
        with core.labelled("gather"):
            core.sync(BATCHES_STORED)
            core.duplicate(self.ub.inputs[0, 0], 0)
            core.sync(ZEROS_READY)
        for width in (LATENT, ROPE):
            for row in rows:
                self.clear_row(core, width, at, row)

    @stage("gather", numbered_by="token")
    def clear_row(self, core: VectorCore, width: int, at: Place, row: Index) -> None:
        gathered = self.workspace.latent if width == LATENT else self.workspace.rope
        core.copy(gathered[at.group, at.kv_slot, row], self.ub.inputs[0, 0, :width])

    @stage("gather", numbered_by="token")
    def end(self, core: VectorCore, valid: int, at: Place, sub_index: Index) -> None:
        core.wait(BATCH_FREE)
        core.write_scalar(self.ub.own_count[:1], valid)
        core.sync(COUNT_READY)
        core.copy(self.workspace.counts[at.group, at.kv_slot, sub_index], self.ub.own_count)
        core.sync(ALL_STORED)
        core.cross_set(GATHERED, "MTE3")
