"""Cuts the problem into blocks of query rows, a block's keys into parts and steps, and a step into cube products."""

from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from math import gcd
from typing import Literal, NamedTuple

from npusim.lang import Chip, ceil_div, round_up

from ...balance import Plan, best_split, to_first_free
from ...combine import MAX_PARTS, UNIT_HEADS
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


class Rows(NamedTuple):
    """Up to `tile_q` query tokens of one sequence. Every head has the same."""

    token: int  # within the batch
    size: int
    diagonal: int  # the last key that the first row sees
    keys: int  # the number of keys that the last row sees


class Block(NamedTuple):
    """`rows` query tokens of one head, with all their keys or one part of them: one launch block."""

    sequence: int
    token: int  # within the batch
    rows: int
    head: int
    kv_head: int
    part: int | None  # None if the keys are not split
    first_key: int
    diagonal: int  # the last key that the first row sees, counted from `first_key`
    steps: list[Step]


class Tiling:
    def __init__(self, problem: Problem, schedule: PtoSchedule) -> None:
        self.problem, self.schedule = problem, schedule
        self.products = schedule.tile_kv // schedule.cube_kv
        # Softmax takes a step in as many slices as it has products. Row statistics come in blocks of 8.
        self.slice_rows = round_up(ceil_div(schedule.tile_q // 2, self.products), 8)
        # The combine stage takes these tokens together, as if they were heads of one token. They share a block.
        self.combined_tokens = gcd(schedule.tile_q, *problem.q_lens)
        combined_rows = self.combined_tokens * problem.heads
        self.combine_units = sum(problem.q_lens) // self.combined_tokens * ceil_div(combined_rows, UNIT_HEADS)

    def rows(self, sequence: int) -> Iterator[Rows]:
        problem, tile_q = self.problem, self.schedule.tile_q
        q_len, kv_len = problem.q_lens[sequence], problem.kv_lens[sequence]
        for start in range(0, q_len, tile_q):
            size, diagonal = min(tile_q, q_len - start), kv_len - q_len + start if problem.causal else kv_len - 1
            yield Rows(problem.first_tokens[sequence] + start, size, diagonal, min(kv_len, diagonal + size))

    def parts_on(self, chip: Chip) -> dict[Rows, int]:
        groups, wanted = chip.cube_cores, self.schedule.kv_splits
        if wanted != "balanced":
            return self.parts(groups, wanted)
        candidates = (self.parts(groups, count) for count in range(1, MAX_PARTS + 1))
        return best_split(chip, self.problem.balance_sizes, ((each, self.plan(each, groups)) for each in candidates))

    def plan(self, parts: Mapping[Rows, int], groups: int) -> Plan:
        work = ((block.rows, sum(step.keys for step in block.steps)) for block in self.blocks(parts))
        token_parts = [count for rows, count in parts.items() if count > 1 for _ in range(rows.size)]
        return Plan(to_first_free(work, groups), token_parts)

    def parts(self, groups: int, wanted: int | Literal["auto"]) -> dict[Rows, int]:
        """The number of parts into which the keys of each block are split, on a chip with `groups` core groups."""
        problem, tile_kv = self.problem, self.schedule.tile_kv
        all_rows = [rows for sequence in range(len(problem.q_lens)) for rows in self.rows(sequence)]
        all_keys = problem.heads * sum(rows.keys for rows in all_rows)
        # Combining costs a vector core about one step's time per unit.
        least_keys = tile_kv * ceil_div(self.combine_units, 2 * groups)

        def count(rows: Rows) -> int:
            # A block that is longer than a group's fair share of all keys would leave other groups idle.
            useful = min(rows.keys * groups // all_keys, rows.keys // least_keys, MAX_PARTS)
            return max(1, min(useful if wanted == "auto" else wanted, self.common_steps(rows)))

        return {rows: count(rows) for rows in all_rows}

    def common_steps(self, rows: Rows) -> int:
        """The number of steps in which every row sees a key. A part starts at one of them, so no row's sum is 0."""
        return rows.diagonal // self.schedule.tile_kv + 1

    def blocks(self, parts: Mapping[Rows, int]) -> Iterator[Block]:
        """In launch order: by sequence, then head, then rows, then part."""
        problem, tile_kv = self.problem, self.schedule.tile_kv
        for sequence, head in product(range(len(problem.q_lens)), range(problem.heads)):
            for rows in self.rows(sequence):
                count, place = parts[rows], (sequence, rows.token, rows.size, head, head // problem.group_heads)
                starts = [self.common_steps(rows) * part // count * tile_kv for part in range(count)]
                for part, (start, stop) in enumerate(pairwise([*starts, rows.keys])):
                    steps = self.steps(stop - start, rows.diagonal - start)
                    yield Block(*place, part if count > 1 else None, start, rows.diagonal - start, steps)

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
