"""The lists of a token whose keys lie in several groups: each is left in GM, and the first group merges them."""

from npusim.lang import Index, Launch, Program, Tile, VectorCore, stage

from .tiling import BLOCK_KEYS, TILE_TOKENS, TOKENS_PER_CORE, Part, Tiling, Token, half_of
from .top_k import merge, rows_of, store_best
from .workspace import DESCRIPTOR_WORDS, HEAD, LIST, TAIL, Workspace

WAYS = 4  # the lists of one merge


class Merge:
    """A descriptor tells the merging core about a list. Its reads are charged, but the program follows the tiling."""

    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.launch, self.workspace = tiling, launch, workspace
        self.descriptor = launch.buffer("UB", "descriptor", (DESCRIPTOR_WORDS,), "int64", at=174848)
        # These take the place of all other buffers.
        self.lists = launch.buffer("UB", "lists", (WAYS, LIST), "fp32", at=0)
        self.merged = launch.buffer("UB", "merged", (WAYS * LIST,), "fp32", at=65536)
        self.extracted = launch.buffer("UB", "extracted", (LIST + LIST // 4,), "fp32", at=131072)

    def clear_descriptors(self, core: VectorCore, scratch: Tile) -> None:
        first = core.sub_index * TOKENS_PER_CORE
        own = self.workspace.descriptors[core.index, first : first + TOKENS_PER_CORE]
        core.duplicate(scratch.view(2 * own.size, dtype="int32"), -1)
        core.sync("V_MTE3", 0)
        core.copy(own.reshape(own.size), scratch.view(own.size, dtype="int64"))

    def leave(self, core: VectorCore, part: Part, token: Token, records: Tile) -> None:
        """Stores a list that covers only a part of the token's keys."""
        tile, where = part.tile, (core.index, token.slot, HEAD if part.blocks.start else TAIL)
        keys = part.blocks.start * BLOCK_KEYS, min(token.keys, part.blocks.stop * BLOCK_KEYS)
        valid, ends_here = 1, int(keys[1] == token.keys)
        words = valid, ends_here, token.number, tile.sequence, token.place, tile.q_len, tile.kv_len, *keys
        core.sync("MTE3_S", 0)
        for place, word in enumerate(words):
            core.write_scalar(self.descriptor[place], word)
        core.sync("S_MTE3", 0)
        core.copy(self.workspace.descriptors[where], self.descriptor)
        core.sync("V_MTE3", 0)
        core.copy(self.workspace.lists[where], records)
        core.sync("MTE3_V", 1)

    def program(self, core: VectorCore) -> Program:
        """All vector cores meet, even if no token is split."""
        with core.labelled("merge"):
            core.sync_all()
            if tokens := self.tiling.tokens_to_merge(core.index):
                core.scalar_work(accesses=TILE_TOKENS)
        for token, later_groups in half_of(tokens, core.sub_index):
            self.load(core, 0, TAIL, 0, core.index, token.slot)
            held = 1
            for group in later_groups:
                self.load(core, held, HEAD, 4 if group == later_groups[0] else 2, group, token.slot)
                held += 1
                if held == WAYS or group == later_groups[-1]:
                    self.keep_best(core, held)
                    held = 1
            self.finish(core, token.number)
            yield

    @stage("merge")
    def load(self, core: VectorCore, place: int, end: int, descriptor_reads: int, group: Index, slot: Index) -> None:
        core.scalar_work(accesses=descriptor_reads)
        core.sync("V_MTE2", 0)
        core.sync("S_MTE2", 0)
        core.copy(self.lists[place], self.workspace.lists[group, slot, end])

    @stage("merge")
    def keep_best(self, core: VectorCore, held: int) -> None:
        core.sync("MTE2_V", 0)
        with core.chained():
            core.copy(self.lists[0], merge(core, self.merged, rows_of(self.lists[:held]), suspend=True)[:LIST])

    @stage("output")
    def finish(self, core: VectorCore, token: Index) -> None:
        core.sync("S_MTE3", 0)
        store_best(core, self.launch, self.lists[0], self.extracted, token)
        core.sync("MTE3_V", 0)
