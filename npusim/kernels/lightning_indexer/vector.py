"""The vector cores' program. For each block, each of a sub-core's tokens gets its scores and updates its list."""

from npusim.lang import Flag, Index, Launch, Program, VectorCore, stage

from .merge import Merge
from .problem import Problem
from .scores import IN_FREE, Scores
from .tiling import BLOCK_KEYS, TOKENS_PER_CORE, Part, Tiling, Token, half_of
from .top_k import CACHED_BLOCKS, MAX_CACHING_Q_LEN, TopK, store_best
from .workspace import PRODUCTS, SLOTS, Workspace

WORK_FREE = Flag("MTE3_V", 0)


class Vector:
    def __init__(self, problem: Problem, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.launch, self.heads = tiling, launch, problem.heads
        self.tokens_without_keys = [token for token, keys in enumerate(problem.token_keys) if not keys]
        # In turn it holds the weighted sums, a sort's scratch, and the outputs.
        self.work = launch.buffer("UB", "work", (8256,), "fp32", at=0)
        self.scores = Scores(problem, launch, workspace, self.work)
        self.top_k = TopK(launch, self.scores, self.work)
        self.merge = Merge(tiling, launch, workspace)

    def program(self, core: VectorCore) -> Program:
        core.scalar_work(accesses=self.tiling.length_reads(core.index))
        for _ in range(SLOTS):
            core.cross_set(PRODUCTS, "MTE2")
        with core.labelled("clear"):
            core.create_vec_index(self.scores.ramp, 0)
            self.merge.clear_descriptors(core, self.work)
        with core.flags_free(IN_FREE, WORK_FREE):
            self.clear(core)
            for token in self.tokens_without_keys[2 * core.index + core.sub_index :: 2 * self.tiling.groups]:
                self.output(core, 0, token)  # an empty list
                yield
            yield from self.select(core)
        yield from self.merge.program(core)

    def select(self, core: VectorCore) -> Program:
        blocks = 0
        for number, part in enumerate(self.tiling.parts(core.index)):
            if number:
                self.clear(core)
            for block in part.blocks:
                core.cross_wait(PRODUCTS)
                for token in half_of(part.tile.tokens, core.sub_index):
                    if block < token.blocks:
                        self.take_block(core, part, token, block, core.index * SLOTS + blocks % SLOTS)
                core.cross_set(PRODUCTS, "MTE2")  # the slot is free as soon as it has been read
                blocks += 1
                yield

    def take_block(self, core: VectorCore, part: Part, token: Token, block: int, slot: int) -> None:
        place, first_key = token.slot % TOKENS_PER_CORE, block * BLOCK_KEYS
        keys, visible = part.tile.block_keys(block), min(BLOCK_KEYS, token.keys - first_key)
        is_last = block + 1 in (token.blocks, part.blocks.stop)
        self.score(core, keys, block, slot, token.place * self.heads, token.number)
        self.mask(core, visible, first_key, block)
        if part.tile.q_len > MAX_CACHING_Q_LEN:
            self.sort(core, place, block)
        else:
            earlier, cached = divmod(block - part.blocks.start, CACHED_BLOCKS)
            self.sort_cached(core, place, cached, is_last or cached + 1 == CACHED_BLOCKS, not earlier, block)
        if is_last and part.blocks.start == 0 and token.blocks <= part.blocks.stop:
            self.output(core, place, token.number)
        elif is_last:
            with core.labelled("output"):
                self.merge.leave(core, part, token, self.top_k.lists[place])

    @stage()
    def clear(self, core: VectorCore) -> None:
        self.top_k.clear(core)

    @stage("scores", numbered_by="block")
    def score(self, core: VectorCore, keys: int, block: Index, slot: Index, row: Index, token: Index) -> None:
        core.wait(WORK_FREE)
        self.scores.sum_heads(core, keys, slot, row, token)

    @stage("scores", numbered_by="block")
    def mask(self, core: VectorCore, visible: int, first_key: int, block: Index) -> None:
        self.scores.mask(core, visible, first_key)

    @stage("top-k", numbered_by="block")
    def sort(self, core: VectorCore, place: int, block: Index) -> None:
        with core.chained():
            self.top_k.add_block(core, place)
        core.set(WORK_FREE)

    @stage("top-k", numbered_by="block")
    def sort_cached(self, core: VectorCore, place: int, slot: int, merges: bool, is_first: bool, block: Index) -> None:
        with core.chained():
            self.top_k.cache_block(core, place, slot)
            if merges:
                self.top_k.add_cached(core, place, slot + 1, is_first)
        core.set(WORK_FREE)

    @stage()
    def output(self, core: VectorCore, place: int, token: Index) -> None:
        core.wait(WORK_FREE)
        store_best(core, self.launch, self.top_k.lists[place], self.work, token)
        core.set(WORK_FREE)
