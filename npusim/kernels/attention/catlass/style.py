"""The host code of the catlass schedule: it chooses the tiles, allocates the buffers and starts the programs."""

from collections.abc import Mapping, Sequence
from typing import Any

from npusim.lang import Chip, Launch, ceil_div

from ...paging import Shapes
from ..problem import Problem
from .buffers import CubeBuffers, VectorBuffers, fitting_schedule
from .cache import Cache
from .cube import Cube
from .dequantize import Dequantizer
from .dispatch import dispatch_of
from .matmuls import Matmuls
from .schedule import CHUNK_SCORES, CatlassSchedule, piece_keys
from .tiling import Tiling
from .vector import Vector

_UPSTREAM_UB_KIB = 192
# (tile_q, tile_kv, scores per chunk of softmax). The first entry is upstream's, and the later ones need less room.
_DEFAULT_TILES = [
    (128, 512, CHUNK_SCORES),
    (128, 512, 4096),
    (64, 512, CHUNK_SCORES),
    (64, 512, 4096),
    (32, 512, 4096),
    (32, 256, 2048),
    (16, 256, 2048),
    (16, 128, 1024),
]


class Catlass:
    upstream = "CATLASS"

    def __init__(self, problem: Problem, schedule: CatlassSchedule) -> None:
        self.problem, self.schedule = problem, schedule

    def check(self, given: Shapes) -> None:
        """This schedule runs every problem."""

    def fitted(self, chip: Chip) -> CatlassSchedule:
        # A chunk takes 12 bytes per score: two buffers of fp32 scores, and two of 16-bit probabilities.
        spare_scores = max(0, chip.ub_kib - _UPSTREAM_UB_KIB) * 1024 // 12 // 4096 * 4096
        candidates = [(128, 512, min(CHUNK_SCORES + spare_scores, 64 * 512)), *_DEFAULT_TILES]
        return fitting_schedule(self.schedule, {"kv_splits", "handoff"}, candidates, self.allocate, chip)

    def allocate(self, schedule: CatlassSchedule, launch: Launch) -> tuple[CubeBuffers, VectorBuffers]:
        return CubeBuffers(self.problem, schedule, launch), VectorBuffers(self.problem, schedule, launch)

    def allocate_workspace(self, launch: Launch) -> None:
        """The GM tensors through which the cores exchange blocks. Each is [core group, slot, row, column].

        Block j of a task uses slot j mod (prelaunch + 1). No flag says that a slot is free: the chain of QK, softmax
        and PV flags orders each write after the last read.
        """
        problem, schedule = self.problem, self.schedule
        slots = (launch.chip.cube_cores, schedule.prelaunch + 1, schedule.tile_q)
        # An edge block's last piece writes surplus columns after its own.
        columns = max(schedule.tile_kv, 2 * schedule.tile_q * (problem.mask != "none"))
        launch.workspace("scores", (*slots, columns), "fp32")
        launch.workspace("probabilities", (*slots, columns), problem.dtype)
        launch.workspace("partial_out", (*slots, problem.value_dim), "fp32")

    def launch(self, launch: Launch) -> None:
        tiling, cache = Tiling(self.problem, self.schedule, launch.tables), Cache(self.problem, launch)
        dispatch, (buffers, ub) = dispatch_of(tiling, launch), self.allocate(self.schedule, launch)
        self.allocate_workspace(launch)
        dequantizer = Dequantizer(tiling, launch, cache, ub) if self.problem.quantized else None
        cube = Cube(dispatch, launch, Matmuls(buffers, cache.layout.q, dequantizer or cache))
        dispatch.start(launch, cube.program, Vector(dispatch, launch, ub, dequantizer).program)

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        q_lens, group_heads = self.problem.q_lens, self.problem.group_heads
        # Each part's output goes through GM, so a KV split helps only when there are few query rows.
        splits = (
            (1, "auto", "balanced", 2, 3, 4, 6, 8, 12, 24) if sum(q_lens) <= 128 * chip.cube_cores // 8 else (1, "auto")
        )
        return {
            "kv_splits": splits,
            "tile_kv": (512, 128, 256, 1024, 2048),
            "tile_q": (128, *(rows for rows in (16, 32, 64, 96) if rows < max(q_lens) * group_heads)),
            "prelaunch": (2, 0, 1, 3, 4),
            "softmax_rows": (None, 8, 16, 32, 64),
            "scheduler": ("static", "persistent"),
        } | ({"handoff": ("gm", "direct")} if chip.cube_vector_bytes_per_cycle else {})

    def extensions(self) -> list[str]:
        found = {
            f"head size {self.problem.head_dim}": self.problem.head_dim > 128,
            "a direct handoff": self.schedule.handoff == "direct",
            "a KV split": self.schedule.kv_splits != 1,
            "the persistent scheduler": self.schedule.scheduler == "persistent",
        }
        features = [*self.problem.optional_features().values(), *(name for name, used in found.items() if used)]
        return list(dict.fromkeys(features))

    def instruction_estimate(self) -> int:
        problem, tiling, total = self.problem, Tiling(self.problem, self.schedule), 0.0
        per_piece = 6.25 + 2 * ceil_div(piece_keys(problem), problem.page_keys) + problem.quantized * 32
        for sequence, q_len in enumerate(problem.q_lens):
            rows, keys = min(q_len, tiling.tile_q) * tiling.head_tile(q_len), tiling.mask.pairs(sequence) / q_len
            chunks = ceil_div(rows, 2 * (self.schedule.softmax_rows or 1))
            per_key = min(2, rows) * (26 * chunks + 5) / tiling.tile_kv + per_piece / piece_keys(problem)
            total += tiling.tasks_of_sequence(q_len) * (per_key * keys + 50 * (problem.mask != "none") + 20)
        return int(total)
