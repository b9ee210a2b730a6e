"""A user's kernel: the schedule of TileLang-Ascend's expert-mode flash attention, on `npusim.lang` alone.

    npusim run examples/tilelang_attention.yaml

A task is 128 query rows of one head. Its keys advance 128 at a time, in rounds of `fifo_depth` steps. In a round
the cube does every Q K^T and then every P V; the vector cores do every softmax and then every update of O.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from npusim.lang import (
    Array,
    ConfigError,
    Core,
    Count,
    CubeCore,
    Index,
    Input,
    Kernel,
    Launch,
    Output,
    Program,
    Ring,
    Tile,
    VectorCore,
    stage,
)

TILE = 128  # query rows a task, keys a step, and the head size
ROWS = TILE // 2  # of each vector core
SCALE = TILE**-0.5
FLAG_COUNTS_TO = 15


class Step(NamedTuple):
    """A step's place in its round, and the flags that go with it."""

    slot: int
    opens_batch: bool  # steps share a "ready" flag in batches of sync_period
    closes_batch: bool
    closes_round: bool


class TileLangAttention(Kernel):
    """fp16 attention without a mask. Tensors are [heads, tokens, 128]."""

    q_len: Annotated[Count, Field(multiple_of=TILE)]
    kv_len: Annotated[Count, Field(multiple_of=TILE)]
    heads: Count
    kv_heads: Count | None = Field(None, description="By default heads")
    fifo_depth: Annotated[Count, Field(le=64)] = Field(14, description="Steps a round, and slots in each area")
    sync_period: Count = Field(2, description="Steps that share one ready flag")

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        self.fill_in(kv_heads=self.heads)
        if self.heads % (self.kv_heads or 1):
            raise ConfigError(f"must be a multiple of kv_heads ({self.kv_heads})", key=("heads",), value=self.heads)
        if self.fifo_depth > FLAG_COUNTS_TO * self.sync_period:
            limit = f"must be at most {FLAG_COUNTS_TO} x sync_period ({self.sync_period})"
            problem = f"{limit}: a ready flag counts to {FLAG_COUNTS_TO}"
            raise ConfigError(problem, key=("fifo_depth",), value=self.fifo_depth)
        return self

    @property
    def task_count(self) -> int:
        return self.heads * self.q_len // TILE

    def kv_head(self, head: int) -> int:
        return head * (self.kv_heads or self.heads) // self.heads

    def tasks(self, group: int, groups: int) -> Iterator[tuple[int, int]]:
        """The head and first token of each task in a core group's unbroken run."""
        each, extra = divmod(self.task_count, groups)
        first = group * each + min(group, extra)
        return (divmod(task * TILE, self.q_len) for task in range(first, first + each + (group < extra)))

    def rounds(self) -> list[list[tuple[int, Step]]]:
        """Each round's steps, with their numbers in the task."""
        steps, period, rounds = self.kv_len // TILE, self.sync_period, []
        for first in range(0, steps, self.fifo_depth):
            last = min(self.fifo_depth, steps - first) - 1
            forms = [Step(i, i % period == 0, (i + 1) % period == 0 or i == last, i == last) for i in range(last + 1)]
            rounds.append(list(enumerate(forms, first)))
        return rounds

    def inputs(self, given: Mapping[str, tuple[int, ...]]) -> Mapping[str, Input]:
        cache = Input((self.kv_heads or self.heads, self.kv_len, TILE), "fp16")
        return {"q": Input((self.heads, self.q_len, TILE), "fp16"), "k": cache, "v": cache}

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {"o": Output(inputs["q"].shape, "fp16")}

    def launch(self, launch: Launch) -> None:
        groups = min(launch.chip.cube_cores, self.task_count)
        areas = [
            Area(launch.workspace(name, (groups, self.fifo_depth, TILE, TILE), "fp16"), 2 * i, 2 * i + 1)
            for i, name in enumerate(("scores", "probabilities", "partial_out"))
        ]
        cube, vector = Cube(self, launch, groups, *areas), Vector(self, launch, groups, *areas)
        launch.require_fit(fifo_depth=self.fifo_depth)
        launch.start(cube=cube.program, vector=vector.program, groups=groups, tasks=self.task_count)

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        out = np.empty(inputs["q"].shape)
        for head in range(self.heads):
            k, v = (inputs[name][self.kv_head(head)].astype(np.float64) for name in ("k", "v"))
            for token in range(0, self.q_len, TILE):
                scores = inputs["q"][head, token : token + TILE].astype(np.float64) @ k.T * SCALE
                weights = np.exp(scores - scores.max(axis=1, keepdims=True))
                out[head, token : token + TILE] = weights @ v / weights.sum(axis=1, keepdims=True)
        return {"o": out}

    def flops(self) -> tuple[int, str]:
        return 4 * self.heads * self.q_len * self.kv_len * TILE, "fp16"

    def instruction_estimate(self) -> int:
        return 62 * self.task_count * self.kv_len // TILE


@dataclass(frozen=True)
class Area:
    """A round's tiles in GM, [group, slot, row, column], and the two cross-core flags that guard them."""

    slots: Tile
    ready_id: int
    free_id: int

    def before_write(self, core: Core, step: Step) -> None:
        if step.slot == 0:
            core.cross_wait(self.free_id)

    def after_write(self, core: Core, step: Step, pipe: str) -> None:
        if step.closes_batch:
            core.cross_set(self.ready_id, pipe)

    def before_read(self, core: Core, step: Step) -> None:
        if step.opens_batch:
            core.cross_wait(self.ready_id)

    def after_read(self, core: Core, step: Step) -> None:
        if step.closes_round:
            core.cross_set(self.free_id, "MTE2")


class Cube:
    """K, V and P have one buffer each in L1, so a load waits until the tile before it has reached L0."""

    def __init__(self, kernel: TileLangAttention, launch: Launch, groups: int, *areas: Area) -> None:
        self.kernel, self.tensors, self.groups = kernel, launch.tensors, groups
        self.scores, self.probabilities, self.partial_out = areas
        self.l1_q = launch.buffer("L1", "Q", (TILE, TILE), "fp16")
        self.l1_k, self.l1_v, self.l1_p = (
            Ring(launch.buffer("L1", name, (1, TILE, TILE), "fp16"), "MTE2", "MTE1", first_id=i)
            for i, name in enumerate("KVP")
        )
        self.l0a = launch.buffer("L0A", "Q or P", (2, TILE, TILE), "fp16")  # shares the flags of L0B
        self.l0b = Ring(launch.buffer("L0B", "K or V", (2, TILE, TILE), "fp16"), "MTE1", "M")
        self.l0c = Ring(launch.buffer("L0C", "S or O", (2, TILE, TILE), "fp32"), "M", "FIX")

    def program(self, core: CubeCore) -> Program:
        group, rounds = core.index, self.kernel.rounds()
        core.cross_set(self.probabilities.free_id, "MTE2")
        with core.flags_free(MTE1_MTE2=range(3), M_MTE1=range(2), FIX_M=range(2)):
            for head, token in self.kernel.tasks(group, self.groups):
                kv_head = self.kernel.kv_head(head)
                self.load_q(core, head, token)
                for steps in rounds:
                    for t, step in steps:
                        self.qk(core, step, t, group, kv_head)
                    for t, step in steps:
                        self.pv(core, step, t, group, kv_head)
                    yield
        core.cross_wait(self.scores.free_id)  # so that no flag is left set
        core.cross_wait(self.partial_out.free_id)

    @stage("QK")
    def load_q(self, core: CubeCore, head: Index, token: Index) -> None:
        core.copy(self.l1_q, self.tensors["q"][head, token : token + TILE])
        core.barrier("ALL")

    @stage("QK", numbered_by="t")
    def qk(self, core: CubeCore, step: Step, t: Index, group: Index, head: Index) -> None:
        half = step.slot % 2
        self.scores.before_write(core, step)
        with self.l1_k.filling(core, 0) as k:
            core.copy(k, self.tensors["k"][head, t * TILE : t * TILE + TILE])
        with self.l0b.filling(core, half) as b:
            if step.slot < 2:  # Q then stays in both halves until the round's P V
                core.copy(self.l0a[half], self.l1_q)
            with self.l1_k.draining(core, 0) as k:
                core.copy(b, k)
        self.multiply(core, step, self.scores, group)

    @stage("PV", numbered_by="t")
    def pv(self, core: CubeCore, step: Step, t: Index, group: Index, head: Index) -> None:
        half = step.slot % 2
        self.partial_out.before_write(core, step)
        with self.l1_v.filling(core, 0) as v:
            core.copy(v, self.tensors["v"][head, t * TILE : t * TILE + TILE])
        self.probabilities.before_read(core, step)
        with self.l1_p.filling(core, 0) as p:
            core.copy(p, self.probabilities.slots[group, step.slot])
        self.probabilities.after_read(core, step)
        with self.l0b.filling(core, half) as b:
            with self.l1_v.draining(core, 0) as v:
                core.copy(b, v, transpose=True)
            with self.l1_p.draining(core, 0) as p:
                core.copy(self.l0a[half], p)
        self.multiply(core, step, self.partial_out, group)

    def multiply(self, core: CubeCore, step: Step, area: Area, group: Index) -> None:
        half = step.slot % 2
        with self.l0b.draining(core, half) as b, self.l0c.filling(core, half) as c:
            core.mmad(c, self.l0a[half], b)
        with self.l0c.draining(core, half) as c:
            core.fixpipe(area.slots[group, step.slot], c)
        area.after_write(core, step, "FIX")


class Vector:
    """The running maximum is kept times -SCALE, so that one scaled add forms the exponent."""

    def __init__(self, kernel: TileLangAttention, launch: Launch, groups: int, *areas: Area) -> None:
        self.kernel, self.tensors, self.groups = kernel, launch.tensors, groups
        self.scores, self.probabilities, self.partial_out = areas
        self.input = Ring(launch.buffer("UB", "input", (1, ROWS, TILE), "fp16"), "MTE2", "V")
        self.output = Ring(launch.buffer("UB", "output", (1, ROWS, TILE), "fp16"), "V", "MTE3")
        self.work, self.spread, self.running_out = (
            launch.buffer("UB", name, (ROWS, TILE), "fp32") for name in ("work", "spread", "running_out")
        )
        self.blocks = launch.buffer("UB", "blocks", (ROWS, 8), "fp32")
        self.minus_max = launch.buffer("UB", "minus_max", (2, ROWS), "fp32")
        self.running_sum = launch.buffer("UB", "running_sum", (ROWS,), "fp32")
        self.factors = launch.buffer("UB", "factors", (kernel.fifo_depth, ROWS), "fp32")
        self.sums = launch.buffer("UB", "sums", (kernel.fifo_depth, ROWS), "fp32")

    def program(self, core: VectorCore) -> Program:
        group, row, rounds = core.index, core.sub_index * ROWS, self.kernel.rounds()
        core.cross_set(self.scores.free_id, "MTE2")
        core.cross_set(self.partial_out.free_id, "MTE2")
        with core.flags_free(V_MTE2=[0], MTE3_V=[0]):
            for head, token in self.kernel.tasks(group, self.groups):
                self.clear(core)
                for steps in rounds:
                    for t, step in steps:
                        self.softmax(core, step, t % 2, t, group, row)
                    for t, step in steps:
                        self.update(core, step, t, group, row)
                    yield
                self.finish(core, head, token + row)
        core.cross_wait(self.probabilities.free_id)

    @stage("rescale")
    def clear(self, core: VectorCore) -> None:
        core.duplicate(self.running_out, 0)
        core.duplicate(self.running_sum, 0)
        core.duplicate(self.minus_max, 3e38)
        core.barrier("V")

    @stage("softmax", numbered_by="t")
    def softmax(self, core: VectorCore, step: Step, parity: int, t: Index, group: Index, row: Index) -> None:
        new, old = self.minus_max[parity], self.minus_max[1 - parity]
        self.probabilities.before_write(core, step)
        with core.chained():
            self.load(core, step, self.scores, group, row)
            self.fold(core, core.max, core.block_max, new)
            core.muls(new, new, -SCALE)
            core.min(new, new, old)
            self.broadcast(core, new)
            core.axpy(self.spread, self.work, SCALE)
            core.exp(self.work, self.spread)
            with self.output.filling(core, 0) as narrow:
                core.cast(narrow, self.work)
            with self.output.draining(core, 0) as narrow:
                core.copy(self.probabilities.slots[group, step.slot, row : row + ROWS], narrow)
            self.probabilities.after_write(core, step, "MTE3")
            self.fold(core, core.add, core.block_sum, self.sums[step.slot])
            core.sub(self.factors[step.slot], new, old)

    @stage("rescale", numbered_by="t")
    def update(self, core: VectorCore, step: Step, t: Index, group: Index, row: Index) -> None:
        factor = self.factors[step.slot]
        with core.chained():
            core.exp(factor, factor)
            core.mul(self.running_sum, self.running_sum, factor)
            core.add(self.running_sum, self.running_sum, self.sums[step.slot])
            self.broadcast(core, factor)
            core.mul(self.running_out, self.running_out, self.spread)
            self.load(core, step, self.partial_out, group, row)
            core.add(self.running_out, self.running_out, self.work)

    @stage("rescale")
    def finish(self, core: VectorCore, head: Index, token: Index) -> None:
        with core.chained():
            self.broadcast(core, self.running_sum)
            core.div(self.running_out, self.running_out, self.spread)
        with self.output.filling(core, 0) as narrow:
            core.cast(narrow, self.running_out)
        core.barrier("ALL")
        with self.output.draining(core, 0) as narrow:
            core.copy(self.tensors["o"][head, token : token + ROWS], narrow)

    def load(self, core: VectorCore, step: Step, area: Area, group: Index, row: Index) -> None:
        """Brings this core's rows of a slot into `work`, as fp32."""
        area.before_read(core, step)
        with self.input.filling(core, 0) as narrow:
            core.copy(narrow, area.slots[group, step.slot, row : row + ROWS])
        area.after_read(core, step)
        with self.input.draining(core, 0) as narrow:
            core.cast(self.work, narrow)

    def fold(self, core: VectorCore, join: Callable[..., None], fold_blocks: Callable[..., None], out: Tile) -> None:
        """Reduces each row of `work` from 128 values to 64, to 8, to 1."""
        halves = self.spread.view(ROWS, TILE // 2)
        join(halves, self.work[:, : TILE // 2], self.work[:, TILE // 2 :])
        fold_blocks(self.blocks, halves)
        fold_blocks(out, self.blocks)

    def broadcast(self, core: VectorCore, values: Tile) -> None:
        """Fills each row of `spread` with its value."""
        core.brcb(self.blocks, values)
        core.copy(self.spread, self.blocks[:, :1])
