"""The vector cores' program. Round g is gather(g), softmax(g - 1), rescale(g - 1) and finish(g - 2)."""

from itertools import cycle

from npusim.lang import Index, Launch, Program, VectorCore, round_up, stage

from ..idioms import strips
from ..latent import LATENT
from .buffers import CHUNK_VALUES, DELTA_FREE, IN_FREE, IN_LOADED, OUT_FREE, OUT_READY, Buffers
from .gather import Gather
from .softmax import Softmax
from .tiling import ADDED, KV_SLOTS, PV_DONE, QK_DONE, RESCALED, ROOM, SOFTMAX_DONE, Place, Tiling, Workspace

OUT_ROWS = CHUNK_VALUES // LATENT
_LARGEST_VALUE = 1e10  # a larger value of the accumulator is one whose exponent has wrapped


class Vector:
    def __init__(self, tiling: Tiling, launch: Launch, workspace: Workspace) -> None:
        self.tiling, self.workspace, self.o = tiling, workspace, launch.tensors["o"]
        self.ub = Buffers(launch, tiling.problem.dtype)
        self.gather, self.softmax = Gather(tiling, launch, workspace, self.ub), Softmax(tiling, workspace, self.ub)

    def program(self, core: VectorCore) -> Program:
        """A core with no heads still gathers, and passes every flag."""
        tiling, heads, halves = self.tiling, self.tiling.heads_of(core.sub_index), cycle((0, 1))
        out_rows = [range(row, min(row + OUT_ROWS, len(heads))) for row in range(0, len(heads), OUT_ROWS)]
        with core.flags_free(IN_FREE, OUT_FREE, DELTA_FREE):
            self.softmax.prepare(core)
            for token in tiling.tokens_of(core.index):
                for rows in () if tiling.key_counts[token] else out_rows:
                    self.store_zeros(core, len(rows), token, heads[rows.start])
            for new, previous, oldest in tiling.rounds(core.index):
                if new:
                    self.gather.run(core, new)
                if previous:
                    core.cross_wait(QK_DONE)
                    for chunk in self.softmax.chunks(previous, len(heads)):
                        self.softmax.run(core, chunk, next(halves), previous.place, heads[chunk.rows.start])
                    core.cross_set(SOFTMAX_DONE, "MTE3")
                    self.rescale(core, heads, previous.first, previous.place)
                if oldest:
                    core.cross_wait(PV_DONE)
                    for rows in out_rows if oldest.last else ():
                        self.finish(core, rows, oldest.parity, next(halves), oldest.place, heads[rows.start])
                yield
            core.cross_wait(ADDED)
            for _ in range(KV_SLOTS):
                core.cross_wait(ROOM)

    @stage(numbered_by="token")
    def rescale(self, core: VectorCore, heads: range, first: bool, at: Place) -> None:
        amla, rows = self.softmax.amla, slice(heads.start, round_up(heads.stop, 16))
        core.cross_wait(ADDED)
        if heads and first:
            amla.start(core, self.workspace.accumulator(at)[rows])
        elif heads:
            amla.rescale(core, self.workspace.accumulator(at, "int32")[rows])
        core.cross_set(RESCALED, "MTE3")

    @stage(numbered_by="token")
    def finish(self, core: VectorCore, rows: range, parity: int, half: int, at: Place, head: Index) -> None:
        """O = the accumulator / the denominator."""
        ub, count = self.ub, len(rows)
        values, scratch = ub.inputs[half].view(count, LATENT, dtype="fp32"), ub.scratch.view(count, LATENT)
        finite, blocks = ub.finite[: values.size // 8], ub.blocks[: round_up(count, 8)]
        core.wait(IN_FREE[half])
        core.copy(values, self.workspace.accumulator(at)[head : head + count])
        core.sync(IN_LOADED)
        with core.chained():
            core.abs(scratch, values)
            core.compare_scalar(finite, scratch, _LARGEST_VALUE, "le")
            core.select(values, finite, values, 0)
            core.brcb(blocks, ub.denominator[parity, rows.start : rows.start + blocks.shape[0]])
        for quotient, strip in zip(strips(scratch), strips(values), strict=True):
            core.div(quotient, strip, blocks[:count, :1])
        core.barrier("V")
        core.set(IN_FREE[half])
        out = ub.out.view(count, LATENT, dtype=self.o.dtype)
        core.wait(OUT_FREE)
        core.cast(out, scratch, rounding="round" if out.dtype == "fp16" else "rint")
        core.barrier("V")
        core.sync(OUT_READY)
        core.copy(self.o[at.token, head : head + count], out)
        core.set(OUT_FREE)

    @stage("finish", numbered_by="token")
    def store_zeros(self, core: VectorCore, count: int, token: Index, head: Index) -> None:
        out = self.ub.out.view(count, LATENT, dtype=self.o.dtype)
        core.wait(OUT_FREE)
        core.duplicate(out, 0)
        core.sync(OUT_READY)
        core.copy(self.o[token, head : head + count], out)
        core.set(OUT_FREE)
