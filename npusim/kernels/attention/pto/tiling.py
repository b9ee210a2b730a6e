"""Cuts the problem into blocks of query rows, a block's keys into steps, and a step into cube products."""

from collections.abc import Iterator
from typing import NamedTuple

from npusim.lang import ceil_div, round_up

from ..problem import Problem
from .schedule import PtoSchedule


class Step(NamedTuple):
    """Everything that a step's instructions depend on. Equal steps share their recorded stages."""

    keys: int
    first: bool
    last: bool
    masked: bool  # some row of the block must not see some key
    reclaims: bool  # a ring's producer waits for free slots before it writes this step
    frees: bool  # a ring's consumer frees slots once it has read this step


class Block(NamedTuple):
    """`rows` query tokens of one head: one launch block."""

    sequence: int
    token: int  # within the batch
    rows: int
    head: int
    kv_head: int
    diagonal: int  # the last key that the first row sees
    steps: list[Step]


class Tiling:
    def __init__(self, problem: Problem, schedule: PtoSchedule) -> None:
        self.problem, self.schedule = problem, schedule
        self.products = schedule.tile_kv // schedule.cube_kv
        # Softmax takes a step in as many slices as it has products. Row statistics come in blocks of 8.
        self.slice_rows = round_up(ceil_div(schedule.tile_q // 2, self.products), 8)
        self.block_count = problem.heads * sum(ceil_div(q_len, schedule.tile_q) for q_len in problem.q_lens)

    def blocks(self) -> Iterator[Block]:
        """In launch order: by sequence, then head, then rows."""
        problem, tile_q, token = self.problem, self.schedule.tile_q, 0
        for sequence, (q_len, kv_len) in enumerate(zip(problem.q_lens, problem.kv_lens, strict=True)):
            for head in range(problem.heads):
                for start in range(0, q_len, tile_q):
                    rows = min(tile_q, q_len - start)
                    diagonal = kv_len - q_len + start if problem.causal else kv_len - 1
                    steps = self.steps(min(kv_len, diagonal + rows), diagonal)
                    yield Block(sequence, token + start, rows, head, head // problem.group_heads, diagonal, steps)
            token += q_len

    def steps(self, keys: int, diagonal: int) -> list[Step]:
        tile_kv, depth, period = self.schedule.tile_kv, self.schedule.fifo_depth, self.schedule.sync_period
        stops = [*range(tile_kv, keys, tile_kv), keys]
        return [
            Step(
                keys=stop - t * tile_kv,
                first=t == 0,
                last=stop == keys,
                masked=stop - 1 > diagonal,
                reclaims=t >= depth and (t - depth) % period == 0,
                frees=(t + 1) % period == 0 or stop == keys,
            )
            for t, stop in enumerate(stops)
        ]

    def product_keys(self, step: Step) -> list[int]:
        cube_kv = self.schedule.cube_kv
        return [min(cube_kv, step.keys - start) for start in range(0, step.keys, cube_kv)]
