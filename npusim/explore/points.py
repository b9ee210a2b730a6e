"""Timings from real chips, each with the config that stands for it. The published ones are in published/."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from npusim.errors import ConfigError, choices
from npusim.fields import Count, Positive, Section
from npusim.isa.tile import ceil_div
from npusim.kernels.attention.hopper.memory_pass import MemoryPass
from npusim.run import bundled, kernel_types
from npusim.run.chips import resolve_chip
from npusim.run.config import Config
from npusim.run.document import read_document
from npusim.run.validate import validated

_PUBLISHED = Path(__file__).parent / "published"


class Shorter(Section):
    """Two runs with `keys` divided by each divisor, from which the whole is extrapolated along a line."""

    keys: list[str]
    divisors: tuple[Count, Count]


class Row(Section):
    id: str
    time_us: Positive
    ratios: dict[str, float] = Field({}, description="The published pipe ratios, those of the scalar unit left out")
    kernel: dict[str, Any] = Field({}, description="Dotted keys, on top of those of its series")
    l2: Literal["cold", "warm"] = Field("cold", description="Cold unless the source repeats a launch that fits in L2")
    per_repeat: bool = Field(False, description="The time is that of one of the kernel's `repeats`")
    pair: str | None = Field(None, description="Shared with the row that times the same problem after tuning")
    shorter: Shorter | None = Field(None, description="Only for a row that takes long to simulate")
    rounds: tuple[str, Count] | None = Field(
        None, description="A key, and how much of it gives each core one task. The whole follows from two rounds"
    )
    long: bool = Field(False, description="It takes too long for every validation, so only an exact one runs it")
    pass_bytes: tuple[Count, Count] | None = Field(
        None, description="Read and written by a second kernel that the time includes, for RoPE or the cache"
    )
    stand_in: dict[str, Any] = Field({}, description="Keys of a quick, similar run, from which a fit takes slopes")


class LeftOut(Section):
    reason: str
    ids: list[str]


class Series(Section):
    """Rows from one document, of one kernel on one chip."""

    group: str
    timed: str = Field(description="The kernel that ran on the chip")
    measured_by: str
    source: str = Field(description="repository@commit:path, a pull request, or a paper")
    licence: str
    method: str
    note: str | None = None
    use: Literal["fit", "check"] = Field(description="No constant is fitted to a check row")
    schedule: Literal["same", "related"] = Field(description="Whether the simulated schedule is the timed one")
    repeats_fit_rows: bool = Field(False, description="The same configs, so it shows noise and checks nothing")
    hardware: str | dict[str, Any]
    kernel: dict[str, Any] = Field({}, description="Dotted keys that its rows share")
    points: list[Row] = Field([])
    left_out: list[LeftOut] = Field([], description="Rows that no kernel here can express")

    @cached_property
    def family(self) -> str:
        return resolve_chip(self.hardware).family

    @property
    def on_gpu(self) -> bool:
        return self.family == "hopper"


class _File(Section):
    format: Literal[1]
    series: list[Series]


Blend = Sequence[tuple[float, Config]]  # a time is the sum of these runs' times, each with its weight


@dataclass(frozen=True, eq=False)
class Point:
    """A measurement. `runs` predict it, and `quick_runs` respond to the chip's constants much as they do."""

    id: str
    time_us: float
    ratios: Mapping[str, float]
    runs: Blend
    quick_runs: Blend = ()


@dataclass(frozen=True, eq=False)
class Published:
    series: Series
    row: Row

    @cached_property
    def keys(self) -> dict[str, Any]:
        return self.series.kernel | self.row.kernel

    def source(self, changes: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The config, as plain data."""
        kernel = nested(self.keys | dict(changes or {}))
        kernel["type"] = kernel_types.anchored(kernel["type"], bundled.EXAMPLES)
        return {"hardware": self.series.hardware, "kernel": kernel, "simulation": {"l2": self.row.l2}}

    def point(self, exact: bool = False) -> Point:
        def run(changes: Mapping[str, Any]) -> Config:
            return Config(**self.source(changes))

        row, blend = self.row, [(1.0, dict[str, Any]())]
        for line in self._lines(exact):
            blend = [(weight * other, keys | more) for weight, keys in blend for other, more in line]
        runs = [(weight, run(keys)) for weight, keys in blend]
        if row.pass_bytes:
            second = MemoryPass(type="memory_pass", read_bytes=row.pass_bytes[0], write_bytes=row.pass_bytes[1])
            runs.append((1.0, Config(**self.source() | {"kernel": second})))
        return Point(row.id, row.time_us, row.ratios, runs, [(1.0, run(row.stand_in))] if row.stand_in else ())

    def _lines(self, exact: bool) -> Iterator[list[tuple[float, dict[str, Any]]]]:
        """For each direction in which the time is extrapolated: two weights, each with its changes to the keys."""
        row, keys = self.row, self.keys
        if row.per_repeat:  # a difference, so that the launch and the kernel's first and last copies drop out
            yield [(-1 / keys["repeats"], {"repeats": 1}), (1 / keys["repeats"], {"repeats": keys["repeats"] + 1})]
        if row.shorter and not exact:
            short, long = (1 / divisor for divisor in row.shorter.divisors)
            reach = (1 - short) / (long - short)
            sizes = ({key: keys[key] // divisor for key in row.shorter.keys} for divisor in row.shorter.divisors)
            yield list(zip((1 - reach, reach), sizes, strict=True))
        if row.rounds and not exact:
            key, size = row.rounds
            later = ceil_div(keys[key], size) - 1
            yield [(1 - later, {key: size}), (later, {key: 2 * size})]


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """{"a.b": 1} as {"a": {"b": 1}}."""
    top: dict[str, Any] = {}
    for name, value in dotted.items():
        *path, last = name.split(".")
        section = top
        for part in path:
            section = section.setdefault(part, {})
        section[last] = value
    return top


@cache
def all_series() -> list[Series]:
    files = (read_document(path, str(path)).data for path in sorted(_PUBLISHED.glob("*.yaml")))
    return [series for data in files for series in validated(_File, data).series]


def published(patterns: Sequence[str] = ()) -> list[Published]:
    """The rows whose group or id matches a pattern, such as pto_* or catlass_tuning-01. By default, all."""
    rows = [Published(series, row) for series in all_series() for row in series.points]

    def matching(pattern: str) -> Iterator[Published]:
        return (each for each in rows if fnmatchcase(each.row.id, pattern) or fnmatchcase(each.series.group, pattern))

    for pattern in patterns:
        if not any(matching(pattern)):
            groups = dict.fromkeys(each.series.group for each in rows)
            raise ConfigError(f"matches no group and no row; {choices(pattern, groups)}", value=pattern)
    wanted = {each for pattern in patterns or ["*"] for each in matching(pattern)}
    return [each for each in rows if each in wanted]
