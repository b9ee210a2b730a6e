"""Least squares on a chip's constants, against measured times and pipe ratios."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from ruamel.yaml import YAML

from npusim.errors import ConfigError
from npusim.explore.points import Point, nested
from npusim.explore.prediction import Prediction, Predictor, constant
from npusim.isa.dtypes import Array
from npusim.run import chips
from npusim.targets import FAMILIES
from npusim.targets.target import Hardware

_RATIO_WEIGHT = 0.25  # 4 points of a pipe ratio count as 1% of a time
_OUTLIER = 0.05  # errors beyond this count linearly, so that a row which the model cannot explain bends it little
_PULL = 0.05  # towards the starting values, which settles constants that the rows leave open
_SLOPE_STEP = 0.04  # wide, because the order in which cores queue makes time a rough function of the constants
_MAX_EVALUATIONS = 6


class Error(NamedTuple):
    """Mean absolute error in time, as a fraction."""

    before: float
    after: float


@dataclass(frozen=True)
class Fit:
    chip: Hardware  # the one that the fit started from
    constants: dict[str, float]  # only those that some point responds to
    at_limit: list[str]
    error: Error

    def as_yaml(self, name: str, source: str) -> str:
        """A hardware file."""
        graded = {key: {"value": value, "grade": "fitted", "source": source} for key, value in self.constants.items()}
        head = {"format": chips.FORMAT, "name": name} | ({"base": self.chip.base} if self.chip.base else {})
        yaml, text = YAML(), io.StringIO()
        yaml.default_flow_style, yaml.width = None, 1000
        yaml.dump(head | nested(chips.changes(self.chip) | graded), text)
        return f"# Written by `npusim calibrate`\n{text.getvalue()}"


def widened(chip: Hardware) -> dict[str, tuple[float, float]]:
    """Ranges for somebody's own chip, which the published figures may not describe."""
    return {
        key: (min(low, constant(chip, key)) / 2, max(high, constant(chip, key)) * 2)
        for key, (low, high) in FAMILIES[chip.family].fitted_ranges.items()
    }


def calibrate(
    chip: Hardware,
    points: Sequence[Point],
    ranges: Mapping[str, tuple[float, float]],
    progress: Callable[[str, float | None], None] = lambda doing, share: None,
) -> Fit:
    """Starts from `chip`'s values. A point's chip takes a trial value unless it has another value of its own."""
    try:
        from scipy.optimize import least_squares
    except ImportError:
        raise ConfigError("calibration needs scipy: pip install scipy") from None
    problem = _Problem(chip, points, ranges, progress)
    origin = np.zeros(len(ranges))
    lows, highs = (problem.offsets(limits) for limits in zip(*ranges.values(), strict=True))
    stop = {"ftol": 0.01, "xtol": 0.01, "max_nfev": _MAX_EVALUATIONS}
    # dogbox, since its trust region is a box like the ranges and it may start on their edge.
    found = least_squares(
        problem.residuals, origin, problem.slopes, (lows, highs), "dogbox", loss="soft_l1", f_scale=_OUTLIER, **stop
    )
    sensitive = {key for keys in problem.sensitive.values() for key in keys}
    constants = {key: float(f"{value:.4g}") for key, value in problem.values(found.x).items() if key in sensitive}
    at_limit = [key for key, active in zip(ranges, found.active_mask, strict=True) if active and key in sensitive]
    return Fit(chip, constants, at_limit, Error(*(problem.errors[x.tobytes()] for x in (origin, found.x))))


def held_out_shifts(
    chip: Hardware, groups: Mapping[str, Sequence[Point]], ranges: Mapping[str, tuple[float, float]]
) -> dict[str, float]:
    """The factor by which each point's time changes when its group is left out of the fit, by the slopes at `chip`.

    A constant that no other group responds to keeps its value.
    """
    from scipy.optimize import least_squares

    points = [point for members in groups.values() for point in members]
    problem, origin = _Problem(chip, points, ranges, lambda doing, share: None), np.zeros(len(ranges))
    residuals, slopes = problem.residuals(origin), problem.slopes(origin)
    bounds = [problem.offsets(limits) for limits in zip(*ranges.values(), strict=True)]
    owners = [point for point in points for _ in range(1 + len(point.ratios))] + [None] * len(ranges)

    def fitted_without(members: Sequence[Point]) -> Array:
        kept = [owner not in members for owner in owners]
        found = least_squares(
            lambda x: (residuals + slopes @ x)[kept], origin, bounds=bounds, loss="soft_l1", f_scale=_OUTLIER
        )
        return np.asarray(found.x)

    with_all, shifts = fitted_without(()), dict[str, float]()
    for members in groups.values():
        change = np.exp(slopes @ (fitted_without(members) - with_all))
        shifts |= {point.id: float(change[owners.index(point)]) for point in members}
    return shifts


class _Problem:
    """The unknowns are offsets from the starting values, each in units of about its own size.

    Residuals come from the full runs. Slopes need a run for each constant, so they come from the quick ones,
    and after the first time only for the constants that a point has responded to.
    """

    def __init__(
        self,
        chip: Hardware,
        points: Sequence[Point],
        ranges: Mapping[str, tuple[float, float]],
        progress: Callable[[str, float | None], None],
    ) -> None:
        self.chip, self.points, self.keys, self.progress = chip, points, list(ranges), progress
        self.start = np.array([constant(chip, key) for key in ranges])
        self.units = np.maximum(self.start, [(high - low) / 4 for low, high in ranges.values()])
        self.sensitive = {point: set(ranges) for point in points}
        self.errors: dict[bytes, float] = {}

    def offsets(self, values: Sequence[float]) -> Array:
        offsets: Array = (np.array(values) - self.start) / self.units
        return offsets

    def values(self, x: Array) -> dict[str, float]:
        return dict(zip(self.keys, np.maximum(self.start + x * self.units, 0).tolist(), strict=True))

    def residuals(self, x: Array) -> Array:
        predict, predictions = Predictor(self.values(x), self.chip), []
        for i, point in enumerate(self.points):
            self.progress(f"trial {len(self.errors) + 1}", i / len(self.points))
            try:
                predictions.append(predict(point.runs))
            except ConfigError as error:  # such as a schedule that does not fit the chip
                error.place = point.id
                raise
        pairs = list(zip(self.points, predictions, strict=True))
        self.errors[x.tobytes()] = float(np.mean([abs(ours.time_us / point.time_us - 1) for point, ours in pairs]))
        return np.concatenate([*(_residuals(*pair) for pair in pairs), _PULL * x])

    def slopes(self, x: Array) -> Array:
        here = Predictor(self.values(x), self.chip)
        nudged = [Predictor(self.values(x + step), self.chip) for step in _SLOPE_STEP * np.eye(len(x))]
        blocks = []
        for i, point in enumerate(self.points):
            self.progress(f"slopes at trial {len(self.errors)}", i / len(self.points))
            runs = point.quick_runs or point.runs
            base = _residuals(point, here(runs))
            block = np.zeros((len(base), len(x)))
            for column, key in enumerate(self.keys):
                if key in self.sensitive[point]:
                    block[:, column] = (_residuals(point, nudged[column](runs)) - base) / _SLOPE_STEP
            if len(self.errors) == 1:
                self.sensitive[point] = {self.keys[column] for column in block.nonzero()[1]}
            blocks.append(block)
        return np.vstack([*blocks, _PULL * np.eye(len(x))])


def _residuals(point: Point, ours: Prediction) -> Array:
    ratios = [_RATIO_WEIGHT * (ours.ratios[name] - theirs) for name, theirs in point.ratios.items()]
    return np.array([np.log(ours.time_us / point.time_us), *ratios])
