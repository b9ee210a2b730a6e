"""Chooses the cores of a launch, and the blocks that each of them runs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from npusim.ascendc.ir import RATIOS
from npusim.isa.tile import ceil_div
from npusim.program.cores import CoreSpec, Route
from npusim.targets.ascend_a2.target import AscendA2

_RATIO_OF = {"vector": "0_1", "cube": "1_0", "mixed": "1_2"}


class Blocks(NamedTuple):
    """A core runs every `step`-th block from `first`. It is one of the `sub_count` cores of its kind in each."""

    first: int
    step: int
    sub_index: int = 0
    sub_count: int = 1


def ratio_of(cores: str, vector_marks: Collection[str], cube_marks: Collection[str]) -> str:
    """One of `RATIOS`. The config decides, or else the kernel's declaration, or else the calls that it can reach."""
    marks = {*vector_marks, *cube_marks}
    stated = next((ratio for how in ("keyed", "declared") for ratio in RATIOS if f"{how}_{ratio}" in marks), None)
    if cores != "auto":
        return "1_1" if (cores, stated) == ("mixed", "1_1") else _RATIO_OF[cores]
    if stated:
        return stated
    if "uses_both" in marks or ("uses_cube" in cube_marks and "uses_vector" in vector_marks):
        return _RATIO_OF["mixed"]
    return _RATIO_OF["cube" if "uses_cube" in cube_marks else "vector"]


def cores_of(target: AscendA2, ratio: str, blocks: int) -> dict[CoreSpec, Blocks]:
    chosen = dict(_chosen(target, ratio, blocks))
    names = {spec.name for spec in chosen}

    @cache  # the cores of a route must share one object
    def among_started(route: Route) -> Route:
        senders, receivers = (tuple(filter(names.__contains__, side)) for side in (route.senders, route.receivers))
        return replace(route, senders=senders, receivers=receivers)

    return {
        replace(spec, routes={mode: among_started(route) for mode, route in spec.routes.items()}): its_blocks
        for spec, its_blocks in chosen.items()
    }


def _chosen(target: AscendA2, ratio: str, blocks: int) -> Iterator[tuple[CoreSpec, Blocks]]:
    cubes, vectors = map(int, ratio.split("_"))
    if not cubes:
        count = min(blocks, 2 * target.groups)
        specs = target.cores(["vector"], ceil_div(count, 2))
        yield from ((spec, Blocks(number, count)) for number, spec in zip(range(count), specs, strict=False))
        return
    count = min(blocks, target.groups)
    for spec in target.cores(["cube", "vector"] if vectors else ["cube"], count):
        if spec.kind.name == "cube":
            yield spec, Blocks(spec.index, count)
        elif spec.sub_index < vectors:
            yield spec, Blocks(spec.index, count, spec.sub_index, vectors)
