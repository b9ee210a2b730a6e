"""The vector cores: the online softmax of one block, and then, `prelaunch` blocks behind, the rescaling of O.

The flags V_MTE2 3 and MTE2_V 0 guard the output tiles. Each stage's file lists its own.
"""

from typing import NamedTuple

from npusim.lang import Index, Program, VectorCore, stage

from ..idioms import by_row
from .dispatch import Dispatch
from .finish import Finish
from .layouts import POOLS
from .softmax import Softmax
from .tiling import PV_DONE, Task
from .widen import FLAG_IDS, Widener


class Share(NamedTuple):
    """The rows of a task that one vector core owns: half the heads, or half the tokens of a single head."""

    row: int
    token: int
    tokens: int
    head: int
    heads: int

    @classmethod
    def of(cls, task: Task, sub_index: int) -> "Share":
        whole = task.tokens if task.heads == 1 else task.heads
        first, count = (whole // 2, whole - whole // 2) if sub_index else (0, whole // 2)
        if task.heads == 1:
            return cls(first, first, count, 0, 1)
        return cls(first * task.tokens, 0, task.tokens, first, count)


class Vector:
    def __init__(self, dispatch: Dispatch, softmax: Softmax, finish: Finish, widener: Widener | None) -> None:
        self.dispatch, self.softmax, self.finish, self.widener = dispatch, softmax, finish, widener
        self.tiling, self.ub, self.workspace = dispatch.tiling, softmax.ub, softmax.workspace

    def program(self, core: VectorCore) -> Program:
        widening = FLAG_IDS if self.widener else ()
        with core.flags_free(MTE3_V=(*range(3), *widening), MTE3_MTE2=range(2, 6), V_MTE2=(*range(4), *widening)):
            if self.widener:
                self.widener.prepare(core)
            yield from self.dispatch.run(core, self.task)
        if self.finish.merge:
            yield from self.finish.merge.program(core)

    def task(self, core: VectorCore, task: Task) -> Program:
        share = Share.of(task, core.sub_index)
        tokens, heads = share.tokens, share.heads
        yield from self.blocks(core, task, share)
        if not tokens * heads:
            return
        if not task.blocks:
            self.finish.clear(core, tokens * heads)
        where = max(0, len(task.blocks) - 1), task.token + share.token, task.head + share.head
        if task.part is None:
            self.finish.whole(core, tokens, heads, *where)
        else:
            self.finish.part(core, tokens, heads, *where, task.part)

    def blocks(self, core: VectorCore, task: Task, share: Share) -> Program:
        group, ahead, blocks, widener = core.index, self.tiling.schedule.prelaunch, task.blocks, self.widener
        row, token, tokens, _, heads = share
        rows, softmax, pool = tokens * heads, self.softmax_of(share), POOLS[core.sub_index]
        pages = widener.layout.places(pool, task, group) if widener else []
        for j in range(-1 if widener else 0, len(blocks) + ahead):
            if widener and (early := j + 1) < len(blocks):
                slot = widener.slot(group, early)
                widener.widen(core, pool, blocks[early].form, early, slot, task.kv_head, *pages[early])
            if 0 <= j < len(blocks):
                form, slot = blocks[j].form, j % (ahead + 1)
                if form.edge:
                    top, left = self.tiling.mask.corner(task.sequence, task.q_start, blocks[j].start)
                    softmax.edge(core, tokens, heads, form.keys, j == 0, slot, j, group, row, top + token, left)
                else:
                    softmax.plain(core, rows, form.keys, j == 0, slot, j, group, row)
            if (late := j - ahead) >= 0:
                self.add_block(core, rows, late, len(blocks), group, row)
            yield

    def softmax_of(self, share: Share) -> Softmax:
        return self.softmax

    def add_block(self, core: VectorCore, rows: int, block: int, blocks: int, group: int, row: int) -> None:
        self.rescale(core, rows, block == 0, block % (self.tiling.schedule.prelaunch + 1), block, group, row)

    @stage("rescale", numbered_by="block")
    def rescale(
        self, core: VectorCore, rows: int, first: bool, slot: int, block: Index, group: Index, row: Index
    ) -> None:
        """O = O * exp(old maximum - new maximum) + this block's P V."""
        core.cross_wait(PV_DONE)
        if not rows:
            return
        out = self.ub.running_out[:rows]
        addend = self.ub.block_out.view(*out.shape)
        core.wait_flag("V_MTE2", 3)
        core.copy(out if first else addend, self.workspace.partial_out[group, slot, row : row + rows])
        core.sync("MTE2_V", 0)
        if not first:
            by_row(core, core.mul, out, self.ub.factors[slot], self.ub.scratch)
            core.add(out, out, addend)
            core.barrier("V")
        core.set_flag("V_MTE2", 3)
