"""Divides a range among cores."""

from typing import Literal

from npusim.lang import ConfigError, Launch, ceil_div


def partition(total: int, count: int) -> list[range]:
    """Divides `total` into at most `count` ranges of equal length. Only the last may be shorter."""
    length = ceil_div(total, count)
    return [range(first, min(first + length, total)) for first in range(0, total, length)]


def require_cores(cores: int, launch: Launch, kind: Literal["cube", "vector"]) -> None:
    if cores > (available := launch.chip.cube_cores * (1 if kind == "cube" else 2)):
        problem = f"must be at most {available}, the chip's {kind} cores"
        raise ConfigError(problem, key=("schedule", "cores"), value=cores)
