"""Each token's running list of its best 2048 records, and the way from a list to the outputs."""

from collections.abc import Sequence

from npusim.lang import Index, Launch, Tile, VectorCore

from .problem import LIST_RECORDS
from .scores import Scores
from .tiling import BLOCK_KEYS, TOKENS_PER_CORE
from .workspace import LIST, RECORD

BLOCK = BLOCK_KEYS * RECORD
CACHED_BLOCKS = LIST // BLOCK
MAX_CACHING_Q_LEN = 4  # then a sub-core has at most two tokens, and the two other lists hold sorted blocks
_EVEN_LANES = 2**64 // 3


def rows_of(tile: Tile) -> list[Tile]:
    return [tile[row] for row in range(tile.shape[0])]


def merge(core: VectorCore, out: Tile, lists: Sequence[Tile], suspend: bool = False) -> Tile:
    """Returns the part of `out` that the lists would fill. A merge that is suspended stops when one runs out."""
    merged = out[: sum(each.size for each in lists)]
    core.mrg_sort(merged, lists, suspend=suspend)
    return merged


def store_best(core: VectorCore, launch: Launch, records: Tile, scratch: Tile, token: Index) -> None:
    """Writes a token's outputs from its list. `scratch` holds a list and a quarter."""
    scores, keys = scratch[:LIST_RECORDS], scratch[LIST_RECORDS:].view(LIST_RECORDS, dtype="int32")
    core.extract(scores, keys, records)
    core.barrier("V")
    results = {"indices": keys}
    if "scores" in launch.tensors:
        results["scores"] = scratch[LIST:].view(LIST_RECORDS, dtype=launch.tensors["scores"].dtype)
        core.cast(results["scores"], scores)
        core.barrier("V")
    core.sync("V_MTE3", 0)
    for name, values in results.items():
        out = launch.tensors[name][token, 0]
        core.copy(out, values[: out.size])


class TopK:
    """All methods but `clear` need `core.chained()`."""

    def __init__(self, launch: Launch, scores: Scores, work: Tile) -> None:
        self.scores, self.work = scores, work
        self.lists = launch.buffer("UB", "top", (TOKENS_PER_CORE, LIST), "fp32", at=102656)

    def clear(self, core: VectorCore) -> None:
        """Fills all lists with minus infinity and -1, on alternate lanes. An instruction has at most 255 repeats."""
        for lane, dtype, value in ((0, "fp32", float("-inf")), (1, "int32", -1)):
            repeats = self.lists.view(256, 64, dtype=dtype)
            for part in (repeats[:255], repeats[255:]):
                core.duplicate(part, value, mask=_EVEN_LANES << lane)
            core.barrier("V")

    def add_block(self, core: VectorCore, place: int) -> None:
        """Sorts the block, and merges it into the list at once. Of equal scores, the later block's comes first."""
        block, work, top = self.scores.block, self.work[:BLOCK], self.lists[place]
        core.sort32(work, self.scores.scores, self.scores.keys)
        self._merge_runs_of_32(core, block, work)
        merge(core, work, rows_of(block.reshape(4, BLOCK // 4)))
        core.copy(block, work)
        core.copy(top, merge(core, self.work, [block, top])[:LIST])

    def cache_block(self, core: VectorCore, place: int, slot: int) -> None:
        """Sorts the block into one of the token's four slots."""
        cached, one, other = self._cache(place)[slot], self.work[:BLOCK], self.work[BLOCK : 2 * BLOCK]
        core.sort32(cached, self.scores.scores, self.scores.keys)
        core.copy(one, cached)
        self._merge_runs_of_32(core, other, one)
        core.copy(one, other)
        merge(core, other, rows_of(one.reshape(4, BLOCK // 4)))
        core.copy(cached, other)

    def add_cached(self, core: VectorCore, place: int, count: int, list_is_empty: bool) -> None:
        """Merges the first `count` cached blocks into the list."""
        top, blocks = self.lists[place], self._cache(place)[:count]
        together = blocks.reshape(count * BLOCK)
        if list_is_empty:
            if count == 1:
                core.copy(top[:BLOCK], together)
            else:
                merge(core, top, rows_of(blocks))
            return
        if count > 1:
            core.copy(together, merge(core, self.work, rows_of(blocks)))
        core.copy(top, merge(core, self.work, [top, together], suspend=count == CACHED_BLOCKS)[:LIST])

    def _cache(self, place: int) -> Tile:
        return self.lists[2 + place].reshape(CACHED_BLOCKS, BLOCK)

    def _merge_runs_of_32(self, core: VectorCore, out: Tile, runs: Tile) -> None:
        """One instruction of four repeats, each of which makes a run of 128."""
        fours = runs.reshape(4, 4, 32 * RECORD)
        core.mrg_sort(out.reshape(4, BLOCK // 4), [fours[:, each] for each in range(4)])
