"""Searches a kernel's schedule space for the fastest schedule. See docs/sweep-and-tune.md."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any

from npusim.errors import ConfigError, KernelFault
from npusim.explore.workers import Outcome, Plain, Pool
from npusim.lang.driver import kernel_code
from npusim.run.config import Config, Source, load_config
from npusim.targets import target_of

Space = dict[str, list[Any]]

_MAX_CHECKED_SCHEDULES = 5
# Illegal schedules cost no budget. This limit ends the search of a huge space in which few schedules are legal.
_MAX_TRIES_PER_BUDGETED_RUN = 50
_TIMED = {"numerics": False, "hazards": False, "trace": False, "estimate": False}
_CHECKED = _TIMED | {"numerics": True, "check": True, "hazards": True}


@dataclass(eq=False)
class Trial:
    """One schedule, and the outcome of timing it."""

    config: Plain  # the resolved config, or empty if the schedule is illegal
    outcome: Outcome
    check: Outcome | None = None  # the outcome of a second run, with values and race checks

    @property
    def time_us(self) -> float:
        return self.outcome.figures["time_us"] if self.outcome.status == "ok" else inf

    @property
    def schedule(self) -> Plain:
        return self.config["kernel"]["schedule"] if self.config else {}

    @property
    def dropped(self) -> bool:
        """Whether the schedule is illegal or does not fit the buffers. Both are found without a simulation."""
        return self.outcome.status == "invalid" or self.outcome.reason.startswith("overflow:")


class Tuning:
    """The state of one search. `choices` maps keys of the space to values; a key that is absent has its default."""

    def __init__(self, source: Source, settings: Sequence[str] = ()) -> None:
        self.config, document = load_config(source, settings)
        self._written, space = dict(document.data), _space(self.config)
        schedule = dict(self._written["kernel"].get("schedule") or {})
        named = {setting.partition("=")[0].strip() for setting in settings}
        self._unsearched = {key: value for key, value in schedule.items() if key not in space}
        self._given = {key: value for key, value in schedule.items() if key in space}
        self._pinned = {key: value for key, value in self._given.items() if f"kernel.schedule.{key}" in named}
        self.space = space | {key: [value] for key, value in self._pinned.items()}
        self.trials: dict[str, Trial] = {}  # by resolved config, since different choices can mean one schedule
        self._tried: dict[str, Trial] = {}  # by choices
        self._eligible: dict[Trial, None] = {}  # the trials with the values that --set pins, in the order found
        self.complete = False

    @property
    def size(self) -> int:
        return prod(map(len, self.space.values()))

    @property
    def runs(self) -> int:
        return sum(not trial.dropped for trial in self.trials.values())

    @property
    def default(self) -> Trial:
        return self._tried[_identity({})]

    @property
    def given(self) -> Trial:
        return self._tried[_identity(self._given)]

    @property
    def ranked(self) -> list[Trial]:
        """The trials, fastest first. In a tie the earlier one wins, so a default is changed only for a gain."""
        return sorted((trial for trial in self._eligible if trial.time_us < inf), key=lambda trial: trial.time_us)

    def search(self, pool: Pool, budget: int, progress: Callable[[int, int], None]) -> None:
        """`budget` counts simulations. The result does not depend on the number of workers."""
        progress(0, budget)
        self._try(pool, [{}, self._given])
        for batch in self._batches():
            while batch := [choices for choices in batch if _identity(choices) not in self._tried]:
                if self.runs >= budget or len(self._tried) > _MAX_TRIES_PER_BUDGETED_RUN * budget:
                    return
                self._try(pool, batch[: budget - self.runs])
                progress(self.runs, min(budget, self.size + 2))
        self.complete = True

    def _batches(self) -> Iterator[list[Plain]]:
        """A coordinate search. Each batch is the best schedule so far, with every value of one key in turn.

        Once all neighbours of the best are tried, it continues from the next best, so a large budget covers the space.
        """
        start = min(self._eligible, key=lambda trial: trial.time_us).schedule
        first = {  # None lets the kernel derive the key from the other keys
            key: None if None in values else start[key] if start.get(key) in values else values[0]
            for key, values in self.space.items()
        }
        yield [first]
        keys, seen, frontier = list(self.space), {_identity(first)}, {_identity(first): first}
        while frontier:
            name = min(frontier, key=lambda name: self._tried[name].time_us)
            for _ in self.space:
                keys.append(key := keys.pop(0))
                batch = {_identity(choices := frontier[name] | {key: value}): choices for value in self.space[key]}
                if unseen := {name: choices for name, choices in batch.items() if name not in seen}:
                    yield list(unseen.values())
                    seen.update(unseen)
                    frontier |= unseen
                    break
            else:
                del frontier[name]

    def _try(self, pool: Pool, batch: Sequence[Plain]) -> None:
        names, configs = [], {}
        for choices in batch:
            try:
                config = _with_switches(load_config(self.written(self._unsearched | choices))[0].resolved(), _TIMED)
                configs[name := _identity(config)] = config
            except ConfigError as error:
                self.trials[name := _identity(choices)] = Trial({}, Outcome("invalid", str(error), {}))
            names.append(name)
        new = {name: config for name, config in configs.items() if name not in self.trials}
        outcomes = dict(pool.run(new))
        self.trials |= {name: Trial(config, outcomes[name]) for name, config in new.items()}
        for choices, name in zip(batch, names, strict=True):
            self._tried[_identity(choices)] = self.trials[name]
            if choices | self._pinned == choices:
                self._eligible[self.trials[name]] = None

    def winner(self, pool: Pool) -> Trial | None:
        """The fastest schedule that passes with values and race checks on."""
        for trial in self.ranked[:_MAX_CHECKED_SCHEDULES]:
            [(_, trial.check)] = pool.run({"": _with_switches(trial.config, _CHECKED)})
            if trial.check.status != "fault":  # other failures are not caused by the schedule, so stop trying
                return trial if trial.check.status == "ok" else None
        return None

    def written(self, schedule: Plain) -> Plain:
        """The user's config, with this schedule."""
        return self._written | {"kernel": {**self._written["kernel"], "schedule": schedule}}


def _space(config: Config) -> Space:
    def refusal(problem: str) -> ConfigError:
        return ConfigError(problem, key=("kernel", "type"), value=config.only_kernel.type)

    try:
        with kernel_code():
            space = config.only_kernel.schedule_space(target_of(config.hardware).chip)
    except KernelFault as error:
        raise refusal(f"its schedule_space failed: {error}") from None
    if not space:
        raise refusal("has nothing to tune; a kernel lists what to try in its schedule_space method")
    schedule = config.only_kernel.model_dump().get("schedule")
    try:
        lists: Space = json.loads(json.dumps({key: list(values) for key, values in space.items()}))
    except (TypeError, AttributeError):
        lists = {"": []}
    if not isinstance(schedule, Mapping) or not all(values and key in schedule for key, values in lists.items()):
        raise refusal("its schedule_space must map keys of its `schedule` section to lists of plain values")
    return lists


def _with_switches(config: Plain, switches: Plain) -> Plain:
    return config | {"simulation": config["simulation"] | switches}


def _identity(data: Plain) -> str:
    return json.dumps(data, sort_keys=True)
