"""The contents of each on-chip buffer, the flags that mark them free, and the search for tiles that fit."""

from collections.abc import Callable, Sequence

from npusim.lang import Chip, ConfigError, Flag, Launch, Ring, Tile, ceil_div, round_up

from ...paging import PAGE_KEYS
from ..problem import Problem
from .schedule import CatlassSchedule, chunk_rows, piece_keys

Shape = tuple[int, ...]

STATISTICS = 6  # arrays with a 32-byte block per row. At the end of a task they reuse block_out
DEQUANTIZE_STEP = 4096  # elements of a quantized cache that are converted at once

# A flag with two ids has one for each half of a double buffer. These are the cube core's.
L0A_FREE, L0B_FREE, L0C_FREE = Flag("M_MTE1", 0, 1), Flag("M_MTE1", 2, 3), Flag("FIX_M", 0, 1)
K_FREE, V_FREE, P_FREE = Flag("MTE1_MTE2", 0, 1), Flag("MTE1_MTE2", 2, 3), Flag("MTE1_MTE2", 4, 5)
# These are a vector core's.
SCORES_FREE, MASK_FREE, PARTIAL_OUT_FREE = Flag("V_MTE2", 0, 1), Flag("V_MTE2", 2), Flag("V_MTE2", 3)
PROBABILITIES_FREE = Flag("MTE3_V", 0, 1)
QUANTIZED_FREE, DEQUANTIZED_FREE = Flag("V_MTE2", 4, 5), Flag("MTE3_V", 4, 5)
# Upstream also sets these when a program starts, and waits for them when it ends. They guard nothing.
_UNUSED_M_MTE1, _UNUSED_MTE1_MTE2 = Flag("M_MTE1", 4, 5, 6, 7), Flag("MTE1_MTE2", 6, 7)
_UNUSED_MTE3_V, _UNUSED_MTE3_MTE2 = Flag("MTE3_V", 2), Flag("MTE3_MTE2", 2, 3, 4, 5)


class Halves:
    """L0A or L0B as a double buffer. If two of the widest tiles do not fit, such a tile takes both halves."""

    def __init__(self, launch: Launch, space: str, name: str, shape: tuple[int, int], dtype: str, free: Flag) -> None:
        rows, self.channels = shape
        if 2 * rows * round_up(self.channels, 16) * 2 > launch.chip.buffer_bytes[space]:
            self.channels = max(min(PAGE_KEYS, self.channels), round_up(ceil_div(self.channels, 2), 16))
        self.tiles, self.free = launch.buffer(space, name, (2, rows, self.channels), dtype), free

    def place(self, parity: int, channels: int) -> tuple[Tile, Flag]:
        """Where a tile of this width goes, and the flag that marks that place free."""
        return (self.tiles, self.free) if channels > self.channels else (self.tiles[parity], self.free[parity])


class CubeBuffers:
    """`p_shape` replaces the default shape of P in L1. `free_flags` are the flags that a program starts with."""

    free_flags = L0A_FREE, L0B_FREE, _UNUSED_M_MTE1, L0C_FREE, K_FREE, V_FREE, P_FREE, _UNUSED_MTE1_MTE2

    def __init__(self, problem: Problem, schedule: CatlassSchedule, launch: Launch, p_shape: Shape = ()) -> None:
        dtype, rows, dim, value_dim = problem.dtype, schedule.tile_q, problem.head_dim, problem.value_dim
        self.dim, self.value_dim, keys = dim, value_dim, piece_keys(problem)
        self.l1_q = launch.buffer("L1", "Q", (rows, dim), dtype)
        self.l1_k = Ring(launch.buffer("L1", "K", (2, keys, dim), dtype), "MTE2", "MTE1", K_FREE.ids[0])
        self.l1_p = launch.buffer("L1", "P", p_shape or (rows, max(schedule.tile_kv, 2 * PAGE_KEYS)), dtype)
        self.l1_v = Ring(launch.buffer("L1", "V", (2, keys, value_dim), dtype), "MTE2", "MTE1", V_FREE.ids[0])
        self.l0a = Halves(launch, "L0A", "Q or P", (rows, max(dim, PAGE_KEYS)), dtype, L0A_FREE)
        self.l0b = Halves(launch, "L0B", "K or V", (keys, max(dim, value_dim)), dtype, L0B_FREE)
        self.l0c = launch.buffer("L0C", "S or O", (rows, max(value_dim, 2 * PAGE_KEYS)), "fp32")


class VectorBuffers:
    """`scores_shape` replaces the double buffer of scores. `free_flags` are the flags that a program starts with."""

    def __init__(self, problem: Problem, schedule: CatlassSchedule, launch: Launch, scores_shape: Shape = ()) -> None:
        rows, dtype, masked = schedule.tile_q // 2, problem.dtype, problem.mask != "none"
        self.chunk_scores = (schedule.softmax_rows or 0) * schedule.tile_kv
        held = max(self.chunk_scores, rows * schedule.tile_q * masked)  # an edge block is one chunk
        self.scores = launch.buffer("UB", "scores", scores_shape or (2, held), "fp32")
        self.probabilities = launch.buffer("UB", "probabilities", (2, held), dtype)
        width = max(problem.value_dim, 8 * STATISTICS * (problem.needs_statistics or schedule.kv_splits != 1))
        self.block_out = launch.buffer("UB", "block_out", (rows, width), "fp32")
        self.running_out = launch.buffer("UB", "running_out", (rows, problem.value_dim), "fp32")
        # The minimum sizes below are upstream's, so that the addresses, and thus the bank conflicts, are the same.
        self.scratch = launch.buffer("UB", "scratch", (max(2048, held // 8 + 9 * rows),), "fp32")
        self.block_max, self.new_max, self.running_max, self.block_sum, self.running_sum = (
            launch.buffer("UB", name, (max(256, rows),), "fp32")
            for name in ("block_max", "new_max", "running_max", "block_sum", "running_sum")
        )
        self.factors = launch.buffer("UB", "factors", (max(6, schedule.prelaunch + 1), max(128, rows)), "fp32")
        if masked:
            self.mask = launch.buffer("UB", "mask", (rows, schedule.tile_q), dtype)
        stores = [PROBABILITIES_FREE, _UNUSED_MTE3_V]
        loads = [_UNUSED_MTE3_MTE2, SCORES_FREE, MASK_FREE, PARTIAL_OUT_FREE]
        self.free_flags = [*stores, DEQUANTIZED_FREE, *loads, QUANTIZED_FREE] if problem.quantized else stores + loads
        if problem.quantized:
            piece, step = (piece_keys(problem), max(problem.head_dim, problem.value_dim)), DEQUANTIZE_STEP
            self.quantized = launch.buffer("UB", "K or V as stored", (2, *piece), "int8")
            self.dequantized = launch.buffer("UB", "K or V widened", (2, step), dtype)
            self.bits = launch.buffer("UB", "fp8 bit mask", (step if problem.kv_dtype == "fp8" else 1,), "int16")
            self.via_fp32 = launch.buffer("UB", "K or V in fp32", (step if dtype == "bf16" else 1,), "fp32")


def fitting_schedule(
    given: CatlassSchedule,
    fixed_keys: set[str],
    candidates: Sequence[tuple[int, int, int]],
    allocate: Callable[[CatlassSchedule, Launch], object],
    chip: Chip,
) -> CatlassSchedule:
    """Fills in the tiles that the user left out, from the first candidate that fits, or else from the first of all.

    A candidate is (tile_q, tile_kv, scores per chunk of softmax). Of the user's keys, only `fixed_keys` affect the
    choice.
    """
    schedule, fixed = type(given), given.model_dump(include=fixed_keys)

    def fits(tile_q: int, tile_kv: int, scores: int) -> bool:
        launch = Launch(chip, {}, {})
        allocate(schedule(tile_q=tile_q, tile_kv=tile_kv, softmax_rows=chunk_rows(scores, tile_kv), **fixed), launch)
        try:
            launch.require_fit()
        except ConfigError:
            return False
        return True

    tile_q, tile_kv, scores = next((tiles for tiles in candidates if fits(*tiles)), candidates[0])
    keys = {"tile_q": tile_q, "tile_kv": tile_kv} | fixed | given.model_dump(exclude_unset=True)
    return schedule(**{"softmax_rows": chunk_rows(scores, keys["tile_kv"])} | keys)
