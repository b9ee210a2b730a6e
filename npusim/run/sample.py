"""Picks the rounds of tasks that represent a whole run, and scales their time up. See docs/estimate.md.

The first and last rounds are always simulated and count once, so that filling and draining are never scaled.
"""

from collections.abc import Sequence

import numpy as np

from npusim.isa.dtypes import Array

# A short run has short rounds, whose times vary more, and it has little time to save.
_MIN_ROUNDS, _MIN_ROUNDS_IF_LONG, _LONG_INSTRUCTIONS = 40, 14, 2_000_000
_ROUNDS_PER_PICK, _MIN_PICKED, _MAX_PICKED = 12, 5, 48
_ENOUGH_INSTRUCTIONS = 1_000_000
_RESTARTS, _PASSES, _MAX_CANDIDATES = 8, 6, 256
_MAX_ERROR = 0.01  # of the time, for each thing that is checked


class Unsafe(Exception):
    """Sampling cannot be trusted here. The message says why."""


class Sample:
    """`work` is [round, group, measure]: amounts in which a task's time is about linear, whatever their weights."""

    def __init__(self, work: Array, instructions: int) -> None:
        rounds, needed = len(work), _MIN_ROUNDS_IF_LONG if instructions >= _LONG_INSTRUCTIONS else _MIN_ROUNDS
        if rounds < needed:
            raise Unsafe(f"sampling needs {needed} rounds of tasks, and this run has {rounds}")
        self._work = work = work[..., work.any((0, 1))] / work[..., work.any((0, 1))].mean((0, 1))
        enough = _ENOUGH_INSTRUCTIONS * rounds // instructions if instructions else rounds
        count = max(_MIN_PICKED, min(rounds // _ROUNDS_PER_PICK, enough, _MAX_PICKED))
        picked = [1 + index for index in _pick_representative(work[1:-1], count)]
        self.rounds = [0, *picked, rounds - 1]
        self._inner_scale = _common_value(_ratios(work[1:-1], work[picked]), "the rounds differ too much to sample")
        self.scale = float(_ratios(work, work[self.rounds])[work.shape[2] > 1 :].mean())

    def ticks(self, picked_ticks: Array, group_ticks: Sequence[int]) -> float:
        """The whole run's length, from a group's mean time in each picked round and each group's time in all."""
        mean = float(np.mean(group_ticks))
        whole = mean + (self._inner_scale - 1) * float(picked_ticks.sum())
        if not abs(whole - mean * self.scale) < 6 * _MAX_ERROR * whole:
            raise Unsafe("the sampled rounds ran at a different speed from the first and the last")
        if self._standard_error(picked_ticks) > 2.5 * _MAX_ERROR * picked_ticks.mean():
            raise Unsafe("the sampled rounds' times do not follow their work closely enough")
        # The busiest group ends the run. As others finish it gains their bandwidth, which the sample shows.
        excess = _common_value(_imbalance(self._work), "it is unclear which core has the most work") - 1
        sample_excess = float(_imbalance(self._work[self.rounds]).mean()) - 1
        sensitivity = min(1, (max(group_ticks) / mean - 1) / sample_excess) if sample_excess > _MAX_ERROR else 1
        if (
            min(excess, abs(excess - sample_excess)) * (1 - sensitivity) > _MAX_ERROR
            or excess > 2 * sample_excess + 0.02
        ):
            raise Unsafe("the cores' loads are uneven in a way that a few rounds do not show")
        return whole * (1 + excess * sensitivity)

    def _standard_error(self, picked_ticks: Array) -> float:
        """Of the mean time of a round, from how far the picked ones lie off the best linear fit to their work."""
        work = self._work[self.rounds[1:-1]].mean(1)
        weights, _, rank, _ = np.linalg.lstsq(work, picked_ticks, rcond=1e-6)
        return float(np.linalg.norm(picked_ticks - work @ weights) / np.sqrt(max(1, len(work) - rank) * len(work)))


def _pick_representative(work: Array, count: int) -> list[int]:
    """One round from each of `count` ranges, chosen so that together they load the groups as all rounds do."""
    mean_round = work.mean(0)
    wanted = np.sort(mean_round, 0)  # groups are alike, so it does not matter which has which load

    def misfit(totals: Array) -> Array:
        error = np.sort(totals / count, -2) - wanted
        return (error**2).mean((-2, -1)) + 4 * (error.mean(-2) ** 2).mean(-1)  # type: ignore[no-any-return]

    rng = np.random.default_rng(0)
    ranges = [rng.permutation(each)[:_MAX_CANDIDATES] for each in np.array_split(np.arange(len(work)), count)]
    tries = []
    for _ in range(_RESTARTS):
        picked = [int(rng.choice(candidates)) for candidates in ranges]
        for i, candidates in _PASSES * list(enumerate(ranges)):
            picked[i] = int(candidates[misfit(work[picked].sum(0) - work[picked[i]] + work[candidates]).argmin()])
        tries.append(picked)
    return min(tries, key=lambda picked: float(misfit(work[picked].sum(0))))


def _ratios(whole: Array, part: Array) -> Array:
    return whole.sum((0, 1)) / part.sum((0, 1))  # type: ignore[no-any-return]


def _imbalance(work: Array) -> Array:
    """The busiest group's load over the mean one, by each measure. The count of tasks decides only if it is alone."""
    loads = work.sum(0)[:, work.shape[2] > 1 :]
    return loads.max(0) / loads.mean(0)  # type: ignore[no-any-return]


def _common_value(by_measure: Array, otherwise: str) -> float:
    mean = float(by_measure.mean())
    if not np.abs(by_measure / mean - 1).max() <= 1.5 * _MAX_ERROR:
        raise Unsafe(otherwise)
    return mean
