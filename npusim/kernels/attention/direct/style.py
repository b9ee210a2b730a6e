"""The keys and the host code of the direct schedule."""

from typing import Self

from pydantic import model_validator

from npusim.lang import Chip, ConfigError, Launch

from ...paging import PAGE_KEYS, Shapes
from ..catlass.buffers import CubeBuffers, VectorBuffers, fitting_schedule
from ..catlass.cache import Cache
from ..catlass.dispatch import dispatch_of
from ..catlass.matmuls import Matmuls
from ..catlass.schedule import CHUNK_SCORES, CatlassSchedule
from ..catlass.style import Catlass
from ..catlass.tiling import Tiling
from ..keys import StepsAhead
from .cube import Cube
from .vector import Vector

# (tile_q, tile_kv, scores per chunk of softmax), from the largest down.
_DEFAULT_TILES = [(q, kv, min(CHUNK_SCORES, q // 2 * kv)) for q in (128, 64, 32, 16) for kv in (512, 256, 128)]


class DirectSchedule(CatlassSchedule):
    prelaunch: StepsAhead = 1  # lower than with handoff gm, because each slot of the ring takes room in UB

    @model_validator(mode="after")
    def _check_tile_q(self) -> Self:
        if self.tile_q > PAGE_KEYS:
            raise ConfigError(f"must be at most {PAGE_KEYS} with handoff direct", key=("tile_q",), value=self.tile_q)
        return self


class Direct(Catlass):
    """It shares the tuning space, the list of extensions and the instruction estimate with catlass."""

    def check(self, given: Shapes) -> None:
        for key, feature in self.problem.optional_features().items():
            if key in ("mask", "kv_dtype"):
                raise self.problem.refusal(key, f"handoff direct does not do {feature}; use handoff gm")

    def fitted(self, chip: Chip) -> CatlassSchedule:
        if not chip.cube_vector_bytes_per_cycle:
            problem = f"{chip.name} has no such path; set hardware.cube_vector_bytes_per_cycle, for example to 128"
            raise ConfigError(problem, key=("schedule", "handoff"), value="direct")
        fixed_keys = {"kv_splits", "handoff", "prelaunch"}
        return fitting_schedule(self.schedule, fixed_keys, _DEFAULT_TILES, self.allocate, chip)

    def allocate(self, schedule: CatlassSchedule, launch: Launch) -> tuple[CubeBuffers, VectorBuffers]:
        slots, rows, keys = schedule.prelaunch + 1, schedule.tile_q, schedule.tile_kv
        buffers = CubeBuffers(self.problem, schedule, launch, p_shape=(slots, rows, keys))
        return buffers, VectorBuffers(self.problem, schedule, launch, scores_shape=(slots, rows // 2, keys))

    def launch(self, launch: Launch) -> None:
        tiling, cache = Tiling(self.problem, self.schedule, launch.tables), Cache(self.problem, launch)
        dispatch, (buffers, ub) = dispatch_of(tiling, launch), self.allocate(self.schedule, launch)
        cube = Cube(dispatch, Matmuls(buffers, cache.layout.q, cache), ub)
        dispatch.start(launch, cube.program, Vector(dispatch, launch, ub, buffers.l1_p).program)
