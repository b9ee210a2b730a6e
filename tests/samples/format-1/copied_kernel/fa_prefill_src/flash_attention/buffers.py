"""What the catlass schedule keeps in each buffer, and the default tiles that fit."""

from npusim.lang import Chip, ConfigError, Launch, Ring, Tile, ceil_div, round_up

from ..paging import PAGE_KEYS
from .problem import Problem
from .schedules import CHUNK_SCORES, CatlassSchedule, chunk_rows

STATISTICS = 6  # arrays with a 32-byte block for each row, which the end of a task lays over block_out
WIDEN_STEP = 4096  # elements of a quantised cache that are widened at once

# (tile_q, tile_kv, scores in a chunk of softmax), from upstream's down.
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
_DIRECT_TILES = [(q, kv, min(CHUNK_SCORES, q // 2 * kv)) for q in (128, 64, 32, 16) for kv in (512, 256, 128)]
_UPSTREAM_UB_KIB = 192


class Halves:
    """L0A or L0B as a double buffer. If two of the widest tiles do not fit, such a tile takes both halves."""

    def __init__(
        self, launch: Launch, space: str, name: str, shape: tuple[int, int], dtype: str, first_id: int
    ) -> None:
        rows, self.channels = shape
        if 2 * rows * round_up(self.channels, 16) * 2 > launch.chip.buffer_bytes[space]:
            self.channels = max(min(PAGE_KEYS, self.channels), round_up(ceil_div(self.channels, 2), 16))
        self.tiles, self.first_id = launch.buffer(space, name, (2, rows, self.channels), dtype), first_id

    def room(self, parity: int, channels: int) -> tuple[Tile, list[int]]:
        """Where a tile of this width goes, and the ids of the flags that free that room."""
        if channels > self.channels:
            return self.tiles, [self.first_id, self.first_id + 1]
        return self.tiles[parity], [self.first_id + parity]


class CubeBuffers:
    def __init__(self, problem: Problem, schedule: CatlassSchedule, launch: Launch) -> None:
        dtype, rows, dim, value_dim = problem.dtype, schedule.tile_q, problem.head_dim, problem.value_dim
        self.l1_q = launch.buffer("L1", "Q", (rows, dim), dtype)
        self.l1_k = Ring(launch.buffer("L1", "K", (2, PAGE_KEYS, dim), dtype), "MTE2", "MTE1", first_id=0)
        ring = schedule.prelaunch + 1, rows, schedule.tile_kv
        shape = ring if schedule.handoff == "direct" else (rows, max(schedule.tile_kv, 2 * PAGE_KEYS))
        self.l1_p = launch.buffer("L1", "P", shape, dtype)
        self.l1_v = Ring(launch.buffer("L1", "V", (2, PAGE_KEYS, value_dim), dtype), "MTE2", "MTE1", first_id=2)
        self.l0a = Halves(launch, "L0A", "Q or P", (rows, max(dim, PAGE_KEYS)), dtype, first_id=0)
        self.l0b = Halves(launch, "L0B", "K or V", (PAGE_KEYS, max(dim, value_dim)), dtype, first_id=2)
        self.l0c = launch.buffer("L0C", "S or O", (rows, max(value_dim, 2 * PAGE_KEYS)), "fp32")


class VectorBuffers:
    def __init__(self, problem: Problem, schedule: CatlassSchedule, launch: Launch) -> None:
        rows, dtype, masked = schedule.tile_q // 2, problem.dtype, problem.mask != "none"
        self.chunk_scores = (schedule.softmax_rows or 0) * schedule.tile_kv
        held = max(self.chunk_scores, rows * schedule.tile_q * masked)  # an edge block is one chunk
        ring = schedule.prelaunch + 1, rows, schedule.tile_kv
        self.scores = launch.buffer("UB", "scores", ring if schedule.handoff == "direct" else (2, held), "fp32")
        self.probabilities = launch.buffer("UB", "probabilities", (2, held), dtype)
        width = max(problem.value_dim, 8 * STATISTICS * (problem.needs_statistics or schedule.kv_splits != 1))
        self.block_out = launch.buffer("UB", "block_out", (rows, width), "fp32")
        self.running_out = launch.buffer("UB", "running_out", (rows, problem.value_dim), "fp32")
        # From here on the least sizes are upstream's, which keeps its addresses and so its bank conflicts.
        self.scratch = launch.buffer("UB", "scratch", (max(2048, held // 8 + 9 * rows),), "fp32")
        self.block_max, self.new_max, self.running_max, self.block_sum, self.running_sum = (
            launch.buffer("UB", name, (max(256, rows),), "fp32")
            for name in ("block_max", "new_max", "running_max", "block_sum", "running_sum")
        )
        self.factors = launch.buffer("UB", "factors", (max(6, schedule.prelaunch + 1), max(128, rows)), "fp32")
        if masked:
            self.mask = launch.buffer("UB", "mask", (rows, schedule.tile_q), dtype)
        if problem.quantised:
            piece = (PAGE_KEYS, max(problem.head_dim, problem.value_dim))
            self.stored = launch.buffer("UB", "K or V as stored", (2, *piece), "int8")
            self.widened = launch.buffer("UB", "K or V widened", (2, WIDEN_STEP), dtype)
            self.bits = launch.buffer("UB", "fp8 bit mask", (WIDEN_STEP if problem.kv_dtype == "fp8" else 1,), "int16")
            self.via_fp32 = launch.buffer("UB", "K or V in fp32", (WIDEN_STEP if dtype == "bf16" else 1,), "fp32")


def fitting_schedule(problem: Problem, given: CatlassSchedule, chip: Chip) -> CatlassSchedule:
    """The user's keys, over the largest default tiles that would fit without them. If none would, upstream's."""
    fixed = given.model_dump(include={"kv_splits", "handoff"})
    # A chunk takes 12 bytes a score: two buffers each of scores and of probabilities.
    spare_scores = max(0, chip.ub_kib - _UPSTREAM_UB_KIB) * 1024 // 12 // 4096 * 4096
    candidates = [(128, 512, min(CHUNK_SCORES + spare_scores, 64 * 512)), *_DEFAULT_TILES]
    if given.handoff == "direct":  # each slot of the ring now costs UB
        fixed["prelaunch"] = given.prelaunch if "prelaunch" in given.model_fields_set else 1
        candidates = _DIRECT_TILES

    def fits(tile_q: int, tile_kv: int, scores: int) -> bool:
        rows, launch = chunk_rows(scores, tile_kv), Launch(chip, {}, {})
        trial = CatlassSchedule(tile_q=tile_q, tile_kv=tile_kv, softmax_rows=rows, **fixed)
        CubeBuffers(problem, trial, launch)
        VectorBuffers(problem, trial, launch)
        try:
            launch.require_fit()
        except ConfigError:
            return False
        return True

    tile_q, tile_kv, scores = next((tiles for tiles in candidates if fits(*tiles)), candidates[0])
    keys = {"tile_q": tile_q, "tile_kv": tile_kv} | fixed | given.model_dump(exclude_unset=True)
    return CatlassSchedule(**{"softmax_rows": chunk_rows(scores, keys["tile_kv"])} | keys)
