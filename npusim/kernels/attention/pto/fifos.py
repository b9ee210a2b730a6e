"""The three rings in GM through which a cube core and its vector cores exchange steps."""

from dataclasses import dataclass
from typing import NamedTuple

from npusim.lang import Core, Launch, Tile

from .tiling import Block, Step, Tiling

SCORES_READY, SCORES_FREE, P_READY, P_FREE, OUT_READY, OUT_FREE = range(6)  # cross-core flags


@dataclass(frozen=True)
class Fifo:
    """Step t of a block uses `slots[group, t mod fifo_depth]`. Each direction has a cross-core flag."""

    slots: Tile
    ready_id: int
    free_id: int

    def reclaim(self, core: Core, step: Step) -> None:
        if step.reclaims:
            core.cross_wait(self.free_id)

    def publish(self, core: Core, pipe: str) -> None:
        core.cross_set(self.ready_id, pipe)

    def receive(self, core: Core) -> None:
        core.cross_wait(self.ready_id)

    def release(self, core: Core, step: Step) -> None:
        if step.frees:
            core.cross_set(self.free_id, "MTE2")

    def drain(self, core: Core, block: Block) -> None:
        """The producer waits for the remaining free flags, so that the next block starts with all slots free."""
        for _ in range(sum(step.frees - step.reclaims for step in block.steps)):
            core.cross_wait(self.free_id)


class Fifos(NamedTuple):
    """A slot of scores or probabilities is [product, row, key], so that each product's tile is contiguous."""

    scores: Fifo
    probabilities: Fifo
    partial_out: Fifo

    @classmethod
    def allocate(cls, tiling: Tiling, launch: Launch, groups: int) -> "Fifos":
        problem, schedule = tiling.problem, tiling.schedule
        slots, step_shape = (groups, schedule.fifo_depth), (tiling.products, schedule.tile_q, schedule.cube_kv)
        out_shape = (schedule.tile_q, problem.head_dim)
        return cls(
            Fifo(launch.workspace("scores", (*slots, *step_shape), "fp32"), SCORES_READY, SCORES_FREE),
            Fifo(launch.workspace("probabilities", (*slots, *step_shape), problem.dtype), P_READY, P_FREE),
            Fifo(
                launch.workspace("partial_out", (*slots, *out_shape), "fp32"),
                OUT_READY,
                OUT_FREE,
            ),
        )
